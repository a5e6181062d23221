"""A first model for a game, shaped by its observation space and by some random games."""

import contextlib
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from gymnasium import Space
from pettingzoo import AECEnv

from mcps_adapters.game import Game
from mcps_adapters.python.glancing import can_glance, should_glance
from mcps_adapters.reading.moves import MASKED_KEYS
from mcps_adapters.settings import Settings
from mcps_agents.learning.learner import Unsuited
from mcps_agents.learning.ntuples import grids, inputs
from mcps_agents.learning.ntuples.games import Dealer
from mcps_agents.models.ntuples.features import flatten
from mcps_agents.models.ntuples.model import MAX_FEATURES, NTuples
from mcps_agents.models.ntuples.perceptron import Layers
from mcps_agents.models.ntuples.tuples import Tables
from mcps_agents.models.weights import MAX_BYTES
from mcps_agents.play.games import Env
from mcps_envs.rules import GAME_OVER

_SECONDS, _GAMES, _POSITIONS, _MOST_MOVES = 2.0, 300, 10_000, 1_000  # of the random games
_MOST_NUMBERS = 2**25  # in all of their observations, so that large ones do not fill the memory
_UNITS = 128
_LOSS_OF_A_GAME = 0.1  # what discounting takes off over a random game for one player


class Step(NamedTuple):
    numbers: np.ndarray  # the flat observation before it
    mover: int
    action: int
    rewards: np.ndarray


class Sample(NamedTuple):
    """Random games."""

    numbers: np.ndarray  # [position] -> its flat observation
    movers: np.ndarray  # [position]
    returns: np.ndarray  # [game, player]
    pays_on_the_way: bool
    has_idle_moves: bool


def first_model(dealer: Dealer, rng: np.random.Generator) -> NTuples:
    space, frame = observation_space(dealer.env), dealer.game.frame
    players, actions, parts = frame.num_players, frame.num_actions, inputs.parts_of(space)
    if max(size := sum(part.size for part in parts), actions) > MAX_FEATURES:
        raise Unsuited(
            f"its observations have {size:,} numbers and it has {actions:,} actions, where "
            f"the limit for each is {MAX_FEATURES:,}"
        )
    sample = _random_games(dealer, size, rng)
    features, grid = inputs.choose_features(parts, sample.numbers, actions)
    starts, strides, entries = grids.choose_tuples(dealer.env, features, grid, sample)
    # Games in which nobody earned anything do not show that the two are opponents.
    is_duel = players == 2 and sample.returns.any() and not sample.returns.sum(1).any()
    outputs, units = 1 if is_duel else players, _UNITS
    weights = players * (outputs * entries + (2 * features.bits + outputs + actions) * units)
    if 2 * weights + 4 * strides.size > 0.9 * MAX_BYTES:  # a file has two bytes for each weight
        raise Unsuited(f"it would need {weights:,} weights, which no file of weights can hold")

    def layers(count: int) -> Layers:
        on = inputs.switched_on(features, sample.numbers[:100]).sum(1).mean() + min(actions, 16)
        hidden = rng.normal(0, 0.5 / np.sqrt(on), (players, features.bits, units))
        output = rng.normal(0, 0.3 / np.sqrt(units), (players, count, units))
        return Layers(hidden.astype(np.float32), output.astype(np.float32))

    scale, is_bounded = _scale(sample, dealer.game)
    length = len(sample.movers) / len(sample.returns)
    return NTuples(
        features=features,
        tables=Tables(starts, strides, np.zeros((players, outputs, entries), np.float32)),
        value=layers(outputs),
        policy=layers(actions),
        scale=scale,
        is_bounded=is_bounded,
        discount=1 - _LOSS_OF_A_GAME / max(length, 10) if players == 1 else 1.0,
        error=0.5,
        has_idle_moves=sample.has_idle_moves,
        glances=_glances(dealer, rng),
    )


def _glances(dealer: Dealer, rng: np.random.Generator) -> bool:
    if not can_glance(dealer.root):
        return False
    game = dealer.root.new_game(Settings(proves=True, observes=True, glances=True))
    game.load(dealer.root)
    with contextlib.suppress(Exception):  # an env need not observe for one who is not to move
        return should_glance(game, rng)
    return False


def observation_space(env: Env) -> Space:
    """That of all players, without the mask."""
    if isinstance(env, AECEnv):
        spaces = [env.observation_space(agent) for agent in env.possible_agents]
    else:
        spaces = [env.observation_space]
    spaces = [
        s["observation"] if set(getattr(s, "keys", set)()) == MASKED_KEYS else s for s in spaces
    ]
    if any(each != spaces[0] for each in spaces):
        raise Unsuited("its players have different observation spaces")
    return spaces[0]


def _random_games(dealer: Dealer, size: int, rng: np.random.Generator) -> Sample:
    games, positions, deadline = list[list[Step]](), 0, time.thread_time() + _SECONDS
    is_enough = False
    while len(games) < 3 or not is_enough:
        games.append([*_random_game(dealer, deadline + _SECONDS, rng)])
        positions += len(games[-1])
        is_enough = len(games) >= _GAMES and positions >= _POSITIONS
        is_enough |= time.thread_time() > deadline or positions * size > _MOST_NUMBERS
    steps = [step for game in games for step in game]
    if sizes := {len(step.numbers) for step in steps} - {size}:
        raise Unsuited(f"an observation has {min(sizes):,} numbers, where its space has {size:,}")
    repeats = [
        _is_idle(second, third)
        for game in games
        for first, second, third in zip(game, game[1:], game[2:], strict=False)
        if _is_idle(first, second) and first.action == second.action
    ]
    return Sample(
        numbers=np.nan_to_num([step.numbers for step in steps]),
        movers=np.array([step.mover for step in steps]),
        returns=np.array([sum(step.rewards for step in game) for game in games]),
        pays_on_the_way=any(step.rewards.any() for game in games for step in game[:-1]),
        has_idle_moves=len(repeats) > 0 and all(repeats),
    )


def _random_game(dealer: Dealer, deadline: float, rng: np.random.Generator) -> Iterator[Step]:
    game, frame, first = dealer.game, dealer.game.frame, dealer.deal(rng)
    with game.searching():
        game.restart()
        earned = np.zeros(frame.num_players)
        for _ in range(_MOST_MOVES):
            numbers, mover = flatten(game.observe() if first is None else first), frame.player
            action, first = int(rng.choice(np.flatnonzero(frame.legal))), None
            game.play(action)
            game.publish()
            yield Step(numbers, mover, action, frame.returns - earned)
            earned[:] = frame.returns
            if frame.player == GAME_OVER or time.thread_time() > deadline:
                return


def _is_idle(step: Step, following: Step) -> bool:
    is_same = step.mover == following.mover and np.array_equal(step.numbers, following.numbers)
    return is_same and not step.rewards.any()


def _scale(sample: Sample, game: Game) -> tuple[float, bool]:
    """The return that an output of 1 is to stand for, and whether none can be larger."""
    sizes = abs(sample.returns)
    most = float(sizes.max())
    is_won_or_lost = not sample.pays_on_the_way and np.isin(sizes, (0, most)).all()
    if most and is_won_or_lost and (game.frame.num_players > 1 or most == game.frame.max_return):
        return most, True
    return float(np.sqrt(np.mean(sizes**2))) or 1.0, False
