"""Choosing a move from an evaluator's priors, with no search."""

import math
from typing import Annotated

import numpy as np

from mcps_adapters.compiled.game import CompiledGame, load_root
from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.settings import Settings
from mcps_agents.models.evaluator import Evaluator, evaluate_shown
from mcps_agents.models.model import Model
from mcps_envs.checks import STUCK
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random, uniform
from mcps_envs.native.structs import Struct

_MOST_OVERLOOKED = 0.9  # the chance that a player with no skill overlooks a move
_EVEN_STEPS = 1.5  # the power at which equal steps of skill are about equal in Elo
_TINY = 1e-300  # so that every number has a logarithm


class Sampler(Struct):
    """It ranks the moves by their priors, with noise, and plays the first that it notices.

    So a mistake is the model's second or third choice, and never one from the worse half.
    """

    evaluator: Evaluator
    game: CompiledGame  # if it is one
    temperature: float
    overlooks: float  # the chance for each move
    scores: Annotated[np.ndarray, np.float64, 1]  # [action], as scratch space
    action: int  # that was drawn

    def __init__(self, evaluator: Evaluator, temperature: float, skill: float) -> None:
        evaluator.even_share, evaluator.is_repeatable = 0.0, True
        super().__init__(
            evaluator=evaluator,
            temperature=temperature,
            overlooks=_MOST_OVERLOOKED * (1 - skill) ** _EVEN_STEPS,
            scores=np.zeros(evaluator.masks.shape[1]),
        )


def compiled_sampler(model: Model, root: CompiledRoot, temperature: float, skill: float) -> Sampler:
    """One that can `draw_in` any position of this game."""
    if root.traits.secrets:
        raise ValueError("policy plays only games with nothing hidden.")
    game = root.new_game(Settings(observes=True))
    sampler = Sampler(model.evaluator(root, game, 1), temperature, skill)
    sampler.game = game
    return sampler


@entry
def draw_in(sampler: Sampler, state: np.ndarray, mask: np.ndarray, rng: Random) -> None:
    """Draw a move in a compiled game, given the bytes of its state and its mask."""
    game = sampler.game
    load_root(game, state, mask)
    game.restart()
    sampler.evaluator.show(game, np.int64(0))
    evaluate_shown(sampler.evaluator, game.frame)
    draw(sampler, rng)


@entry
def draw(sampler: Sampler, rng: Random) -> None:
    """Draw a move by the priors in the evaluator's first row."""
    moves, overlooked = _score(sampler, rng), 0
    if moves == 0:
        raise ValueError(STUCK)
    while sampler.overlooks and uniform(rng) < sampler.overlooks:
        overlooked += 1
    scores = sampler.scores
    for _ in range(1 + overlooked % ((moves + 1) // 2)):
        best = 0
        for action, score in enumerate(scores):
            best = action if score > scores[best] else best
        sampler.action, scores[best] = best, -np.inf


@kernel
def _score(sampler: Sampler, rng: Random) -> int:
    """Add Gumbel noise to the logits, which turns a maximum into a draw. Count the legal moves."""
    priors, moves = sampler.evaluator.priors[0], 0
    for action, is_legal in enumerate(sampler.evaluator.masks[0]):
        sampler.scores[action] = -np.inf
        if is_legal:
            noise = -math.log(-math.log(uniform(rng) + _TINY))
            sampler.scores[action] = math.log(priors[action] + _TINY) + sampler.temperature * noise
            moves += 1
    return moves
