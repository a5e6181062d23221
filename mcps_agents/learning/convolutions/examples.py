"""The games of `strong` against itself, as examples to learn from."""

import dataclasses
import functools
import time
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import AECEnv

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.routes import RouteOptions, Router
from mcps_agents.agents.strong import StrongAgent
from mcps_agents.learning.convolutions.survey import MOST_MOVES
from mcps_agents.learning.self_play.games import Columns, Encoding
from mcps_agents.learning.self_play.recording import Schedule, record
from mcps_agents.models.convolutions.layout import VALUE
from mcps_agents.models.convolutions.model import Convolutions
from mcps_agents.models.convolutions.network import Network
from mcps_agents.models.weights import Weights
from mcps_agents.play.entrants import thaw
from mcps_agents.play.games import make_game
from mcps_envs.rules import Position

QUANTUM = 127  # an input of 1, as it is stored
ILLEGAL = -1.0
_PLAYOUTS = 160  # a move
_OPENINGS = range(7)  # the numbers of random moves that a game may begin with
_TEMPERATURE, _BLUNDERS = 0.5, 0.02
_FLATTER = 1.3  # divides the teacher's logits, or each round would only sharpen the last one's
_LAMBDA = 0.9  # of TD(λ): how far a value looks past the next search
_DECIDED, _AGREED = 0.9, 4  # a game stops once so many searches in a row give such a value,
_PLAYED_OUT = 10  # except for one game in so many


class Examples(NamedTuple):
    inputs: np.ndarray  # [example, cell, plane]
    policies: np.ndarray  # [example, action], or ILLEGAL
    values: np.ndarray  # [example], the mover's, from -1 to 1


def play(game: bytes, weights: Weights, seconds: float, seed: int) -> list[Examples]:
    """Play for about so many seconds of CPU time, and return each game's examples."""
    with closing(make_game(thaw(game, seed))) as env:
        env.reset(seed=seed)
        model = weights.model
        assert isinstance(model, Convolutions)
        teacher, first, found = _teacher(weights, model), seed % _PLAYED_OUT, []
        teacher.prepare(env)
        schedule = Schedule(
            encoding=_as_inputs(env, model),
            max_moves=MOST_MOVES,
            openings=_OPENINGS,
            resigns=functools.partial(_is_decided, model.max_return),
        )
        deadline = time.thread_time() + seconds
        for played in record(env, teacher, schedule, range(first, 2**62), seed):
            found.append(examples_of(played, model.max_return))
            if time.thread_time() >= deadline:
                break
    return found


def examples_of(game: Columns, max_return: float) -> Examples:
    """Each value is the TD(λ) mean of its own search's value, the later ones' and the outcome."""
    searched, rewards = _searched(game) / max_return, game["rewards"][:, 0] / max_return
    ahead, values = searched[-1] - rewards[-1] if game["truncated"][0] else 0.0, []
    for value, reward in zip(searched[::-1], rewards[::-1], strict=True):
        values.append(ahead := (1 - _LAMBDA) * value + _LAMBDA * (reward + ahead))
    return Examples(
        game["observations"],
        np.where(game["masks"], game["policies"], ILLEGAL).astype(np.float16),
        np.clip((1 - 2 * game["players"]) * values[::-1], -1, 1).astype(np.float32),
    )


def _searched(game: Columns) -> np.ndarray:
    """Each search's value for the first player. The network may see what playouts never do."""
    values, by_model = game["values"], game["model_values"]
    return (1 - 2 * game["players"]) * np.where(np.isnan(by_model), values, (values + by_model) / 2)


def _is_decided(max_return: float, number: int, game: Columns) -> bool:
    standing = _searched(game)[-_AGREED:].sum() / (_AGREED * max_return)
    return number % _PLAYED_OUT > 0 and abs(standing) > _DECIDED


def _teacher(weights: Weights, model: Convolutions) -> StrongAgent:
    head = model.layers[-1].copy()
    head[:, VALUE + 1 :] /= _FLATTER
    model = dataclasses.replace(model, layers=(*model.layers[:-1], head))
    flatter: Any = dataclasses.replace(weights, model=model)
    return StrongAgent(
        weights=flatter if weights.positions else False,
        playouts=_PLAYOUTS,
        temperature=_TEMPERATURE,
        random_moves=_BLUNDERS,
    )


def _as_inputs(env: AECEnv, model: Convolutions) -> Encoding:
    """Record what the network sees, which may be more than the env's observation."""
    router = Router(RouteOptions(observes=True))

    def position_of(env: AECEnv) -> Position:
        root = router.open(env)
        assert isinstance(root, CompiledRoot), "the survey has seen to that"
        return root.position

    def encode(env: AECEnv) -> tuple[np.ndarray, np.ndarray]:
        position = position_of(env)
        return np.rint(QUANTUM * network.inputs(position)).astype(np.int8), position.mask != 0

    network = Network(model, position_of(env), 1)
    return Encoding(Box(-QUANTUM, QUANTUM, network.places.shape, np.int8), encode)
