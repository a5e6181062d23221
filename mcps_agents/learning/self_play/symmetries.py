"""Finding which rotations and reflections of the board leave a game's rules as they are.

Each candidate is tried on random games: with the moves mapped, a second env must show the mapped
observations and masks, with the same movers and rewards.
"""

import copy
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.reading import turns
from mcps_agents.models.planes import turn
from mcps_agents.play.observations import view

_GAMES, _MOST_MOVES = 20, 2_000  # that a candidate must get through


class Symmetry(NamedTuple):
    cells: np.ndarray  # an observation whose items are their flat places in the original
    actions: np.ndarray  # [action] -> the original that becomes this one
    steps: tuple[int, ...]  # as `turn` takes them

    def observations(self, batch: np.ndarray) -> np.ndarray:
        return batch.reshape(len(batch), -1)[:, self.cells]

    def moves(self, played: np.ndarray | int) -> np.ndarray:
        return np.argsort(self.actions)[played]


def find_symmetries(env: AECEnv) -> list[Symmetry]:
    """All but the identity."""
    first, second = copy.deepcopy(env), copy.deepcopy(env)
    first.reset(seed=0)
    seen = view(first)
    shape = seen.observation.shape if isinstance(seen.observation, np.ndarray) else ()
    found = [each for each in _candidates(shape, len(seen.mask)) if _holds(each, first, second)]
    if not found:
        raise ValueError(
            "This game has no symmetry that can be found. That takes planes over a grid, an action "
            "for each cell or column, and a start and rules that look the same when turned."
        )
    return found


def _candidates(shape: tuple[int, ...], actions: int) -> Iterator[Symmetry]:
    grids = [(0, 1), (1, 2)][: max(len(shape) - 1, 0)]  # with the planes last, or first
    for axes, steps in itertools.product(grids, list(itertools.product((0, 1), repeat=3))[1:]):
        rows, columns = (shape[axis] for axis in axes)
        if min(rows, columns) == 1 or (steps[2] and rows != columns):
            continue
        if actions >= rows * columns or (actions == columns and steps == (0, 1, 0)):
            yield _turned(shape, axes, steps, actions)


def _turned(
    shape: tuple[int, ...], axes: tuple[int, int], steps: tuple[int, ...], actions: int
) -> Symmetry:
    cells = turn(np.arange(np.prod(shape)).reshape(shape), axes, *steps)
    rows, columns = (shape[axis] for axis in axes)
    if actions == columns:
        return Symmetry(cells, np.arange(actions)[::-1], steps)
    grid = turn(np.arange(rows * columns).reshape(rows, columns), (0, 1), *steps)
    extras = np.arange(grid.size, actions)  # a pass stays a pass
    return Symmetry(cells, np.append(grid, extras), steps)


def _holds(symmetry: Symmetry, env: AECEnv, image: AECEnv) -> bool:
    rng, moves = np.random.default_rng(0), itertools.count()
    for seed in range(_GAMES):
        env.reset(seed=seed)
        image.reset(seed=seed)
        while env.agents and next(moves) < _MOST_MOVES:
            if not image.agents or image.agent_selection != env.agent_selection:
                return False
            seen, mapped = view(env), view(image)
            if not (
                np.array_equal(symmetry.observations(seen.observation[None])[0], mapped.observation)
                and np.array_equal(seen.mask[symmetry.actions], mapped.mask)
            ):
                return False
            action = int(rng.choice(np.flatnonzero(seen.mask)))
            gains = turns.play(env, action, wait_for=())
            if gains != turns.play(image, int(symmetry.moves(action)), wait_for=()):
                return False
    return True
