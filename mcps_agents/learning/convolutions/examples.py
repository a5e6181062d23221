"""The games of `strong` against itself, as examples to learn from."""

import dataclasses
import functools
import time
from collections.abc import Mapping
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
from mcps_agents.models.convolutions.layout import OWNERSHIP, VALUE, Geometry
from mcps_agents.models.convolutions.model import Convolutions
from mcps_agents.models.convolutions.network import Network
from mcps_agents.models.weights import Weights
from mcps_agents.play.entrants import thaw
from mcps_agents.play.games import make_game
from mcps_envs.rules import Position, copy_state

QUANTUM = 127  # an input of 1, as it is stored
ILLEGAL = -1.0
_PLAYOUTS, _EAGER_PLAYOUTS = 160, 80  # a move, and where the network sees every new node
_OPENINGS = range(7)  # the numbers of random moves that most games begin with
_TEMPERATURE, _BLUNDERS = 0.5, 0.02
_FLATTER = 1.3  # divides the teacher's logits, or each round would only sharpen the last one's
_LAMBDA = 0.9  # of TD(λ): how far a value looks past the next search
_STRAY = 0.3  # A move with under this share of the best one's visits says little of its position.
_FADING = 0.9  # for each move until a cell is played on
_DECIDED, _AGREED = 0.9, 4  # a game stops once so many searches in a row give such a value,
_PLAYED_OUT = 10  # except for one game in so many


class Examples(NamedTuple):
    inputs: np.ndarray  # [example, cell, plane]
    policies: np.ndarray  # [example, action], or ILLEGAL
    values: np.ndarray  # [example], the mover's, from -1 to 1
    owners: np.ndarray  # [example, cell], from QUANTUM if it is to be the mover's to -QUANTUM


def play(game: bytes, weights: Weights, seconds: float, seed: int) -> list[Examples]:
    """Play for about so many seconds of CPU time, and return each game's examples."""
    with closing(make_game(thaw(game, seed))) as env:
        env.reset(seed=seed)
        model = weights.model
        assert isinstance(model, Convolutions)
        watcher, first, found = _Watcher(env, model), seed % _PLAYED_OUT, []
        teacher = _teacher(weights, model, watcher.position.rules.knowledge.tuning or {})
        teacher.prepare(env)
        schedule = Schedule(
            encoding=Encoding(watcher.space, watcher.encode),
            max_moves=MOST_MOVES,
            openings=_openings(watcher.space.shape[0]),
            resigns=functools.partial(_is_decided, model.max_return),
        )
        deadline, rng = time.thread_time() + seconds, np.random.default_rng(seed)
        for played in record(env, teacher, schedule, range(first, 2**62), seed):
            owners = _owners(played, model.board(last := watcher.position), last, rng)
            found.append(examples_of(played, owners, model.max_return))
            if time.thread_time() >= deadline:
                break
    return found


def examples_of(game: Columns, owners: np.ndarray, max_return: float) -> Examples:
    """Each value is the TD(λ) mean of its own search's value, the later ones' and the outcome.

    The mean stops at a move that was only played to explore. `owners` is the first player's view.
    """
    searched, rewards = _searched(game) / max_return, game["rewards"][:, 0] / max_return
    policies, sides = game["policies"], 1 - 2 * game["players"]
    shares = policies[np.arange(len(policies)), game["actions"]] / policies.max(1)
    ahead, values = searched[-1] - rewards[-1] if game["truncated"][0] else 0.0, []
    for value, reward, share in zip(searched[::-1], rewards[::-1], shares[::-1], strict=True):
        ahead = value + _LAMBDA * (share >= _STRAY) * (reward + ahead - value)
        values.append(ahead)
    return Examples(
        game["observations"],
        np.where(game["masks"], policies, ILLEGAL).astype(np.float16),
        np.clip(sides * values[::-1], -1, 1).astype(np.float32),
        np.rint(QUANTUM * sides[:, None] * owners).astype(np.int8),
    )


def _openings(cells: int) -> list[int]:
    """One game in four begins with more, or the network would never see weak players' boards."""
    return [*_OPENINGS] * 3 + [max(moves, moves * cells // 24) for moves in _OPENINGS]


def _owners(game: Columns, board: Geometry, last: Position, rng: np.random.Generator) -> np.ndarray:
    """`[move, cell]`: whose it will be, or unless the game says that, who plays there soon.

    One game gives the value a single outcome to learn from, and this gives it one for each cell.
    """
    features, owners = last.rules.knowledge.features, np.zeros((len(game["actions"]), board.cells))
    if features and features.ownership:
        return owners + features.ownership(last.state, rng)
    readout, later = board.readout(), np.zeros(board.cells)
    for move, action in reversed([*enumerate(game["actions"])]):
        later *= _FADING
        if action < board.on_grid:
            later[readout.cells[readout.actions == action]] = 1 - 2 * game["players"][move]
        owners[move] = later
    return owners


def _searched(game: Columns) -> np.ndarray:
    """Each search's value for the first player."""
    return (1 - 2 * game["players"]) * game["values"]


def _is_decided(max_return: float, number: int, game: Columns) -> bool:
    standing = _searched(game)[-_AGREED:].sum() / (_AGREED * max_return)
    return number % _PLAYED_OUT > 0 and abs(standing) > _DECIDED


def _teacher(weights: Weights, model: Convolutions, tuning: Mapping[str, object]) -> StrongAgent:
    head = model.layers[-1].copy()
    head[:, VALUE + 1 : OWNERSHIP] /= _FLATTER
    model = dataclasses.replace(model, layers=(*model.layers[:-1], head))
    # A search's values are the next network's targets, so calibrating them would compound.
    learned = {"weights": dataclasses.replace(weights, model=model), "value_temperature": 1}
    options: dict[str, Any] = learned if weights.positions else {"weights": False}
    return StrongAgent(
        playouts=_EAGER_PLAYOUTS if tuning.get("evaluate_after") == 1 else _PLAYOUTS,
        temperature=_TEMPERATURE,
        random_moves=_BLUNDERS,
        **options,
    )


class _Watcher:
    """Records what the network sees, which may be more than the env's observation."""

    def __init__(self, env: AECEnv, model: Convolutions) -> None:
        self._router = Router(RouteOptions(observes=True))
        self._look_at(env)
        self._network = Network(model, self.position, 1)
        self.space = Box(-QUANTUM, QUANTUM, self._network.places.shape, np.int8)

    def encode(self, env: AECEnv) -> tuple[np.ndarray, np.ndarray]:
        self._look_at(env)
        inputs = np.rint(QUANTUM * self._network.inputs(self.position)).astype(np.int8)
        return inputs, self.position.mask != 0

    def _look_at(self, env: AECEnv) -> None:
        root = self._router.open(env)
        assert isinstance(root, CompiledRoot), "the survey has seen to that"
        self.position = root.position._replace(state=copy_state(root.position.state))
