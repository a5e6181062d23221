"""Finding a game's material in the first player's observations, with no knowledge of its rules.

The candidates are the counts of each kind of piece, and the entries of small vectors. One of them
is material if it changes now and then, seldom changes back, and is pushed one way by one player
more than by the other. Each player is taken to gain by their own push, unless the games that were
seen to end say otherwise.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcps_envs.rules import GAME_OVER

_MOST_ENTRIES, _MOST_COUNTS, _MOST_CELLS = 32, 256, 100_000
_KINDS = np.array([*range(-8, 0), *range(1, 9)])  # of pieces, on a board that numbers them
_FILLED = 2  # counts that rise from 0 in one move, which then only fills planes of history
_RARE = 0.15  # of moves: a count that changes less often may go both ways, as that of kings does
_ONE_SIDED = 0.4  # of a count's changes, by which one player's must outweigh the other's
_IRREGULAR = 0.5  # the least deviation of a player's changes, over their mean
_AGREEMENT = 0.3  # between the lead in material and the result, on a scale from -1 to 1
_DOUBT = 4  # games, for which the first guess at that agreement counts


@dataclass(frozen=True, eq=False)
class Prospects:
    """The first player's prospects in a simulator's position. They stay well short of a win."""

    weights: np.ndarray
    at_root: float  # the first player's lead
    stake: float

    def __call__(self, simulator: Any) -> float:
        counts = count(simulator.view(0))[0]
        gain = (
            float(counts @ self.weights) - self.at_root if len(counts) == len(self.weights) else 0
        )
        return self.stake * (0.6 * gain / (abs(gain) + 2) + 0.3 * np.tanh(self.at_root / 4))


class Material:
    def __init__(self) -> None:
        self._changes: deque[tuple[int, np.ndarray]] = deque(maxlen=2_000)  # each with its mover
        self._ends: deque[tuple[np.ndarray, float]] = deque(maxlen=50)  # each with its result
        self._first: np.ndarray | None = None
        self._weights: np.ndarray | None = None

    def begin(self, simulator: Any) -> None:
        """Note the position from which a game is played."""
        self._last, self._on_board = count(simulator.view(0))
        if self._first is None or len(self._first) != len(self._last):
            self._first, self._weights = self._last, None
            # [a, b]: whether count b has always been what a was a move before, as history is
            self._follows = np.ones((len(self._last),) * 2, bool)
            self._changes.clear()
            self._ends.clear()

    def see(self, simulator: Any, mover: int, lead: float) -> None:
        """Note the position after a move. `lead` is the first player's in rewards."""
        if simulator.player == GAME_OVER:  # an env need not give an observation any more
            if lead:
                self._ends.append((self._last, lead))
        elif len(counts := count(simulator.view(0))[0]) == len(self._last):
            if np.count_nonzero(counts[(self._last == 0) & self._on_board]) < _FILLED:
                self._changes.append((mover, counts - self._last))
            self._follows &= self._last[:, None] == counts
            self._last = counts

    def learn(self) -> None:
        if self._changes:
            movers, changes = map(np.array, zip(*self._changes, strict=True))
            weights = _weights(movers, changes) * ~self._follows.any(0)
            has_captures = ((weights != 0) & self._on_board & (changes.sum(0) < 0)).any()
            agreed = sum(np.sign((end - self._first) @ weights * lead) for end, lead in self._ends)
            agreement = (agreed + (3 if has_captures else -1)) / (len(self._ends) + _DOUBT)
            self._weights = weights if agreement >= _AGREEMENT else None

    def estimate(self, simulator: Any, stake: float) -> Prospects | None:
        """For a search from the simulator's position, if any material has been found."""
        if self._weights is None or len(counts := count(simulator.view(0))[0]) != len(
            self._weights
        ):
            return None
        return Prospects(self._weights, float(counts @ self._weights), stake)


def _weights(movers: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """For each count, what one more is worth to the first player. `changes` is [move, count]."""
    sides = changes[movers == 0], changes[movers == 1]
    if not all(map(len, sides)):
        return np.zeros(changes.shape[1])
    rises, falls, size = (changes > 0).sum(0), (changes < 0).sum(0), np.abs(changes).sum(0)
    push = sides[0].sum(0) - sides[1].sum(0)
    is_material = (np.minimum(rises, falls) == 0) | (rises + falls < _RARE * len(changes))
    is_material &= np.abs(push) > _ONE_SIDED * size
    for side in sides:  # a stone that is placed with every move is no gain
        is_material &= side.std(0) >= _IRREGULAR * np.abs(side.mean(0))
    smallest = np.where(changes != 0, np.abs(changes), np.inf).min(0)
    return np.where(is_material, np.sign(push) / np.minimum(smallest, 1), 0.0)


def count(observation: object) -> tuple[np.ndarray, np.ndarray]:
    """The candidates for material, and whether each is a count of pieces on a board."""
    parts = [part for array in _arrays(observation) for part in _counts_in(array)]
    counts = np.concatenate([np.zeros(0), *(counts for counts, _ in parts)])[:_MOST_COUNTS]
    on_board = np.repeat([flag for _, flag in parts], [len(counts) for counts, _ in parts])
    return np.nan_to_num(counts, posinf=0, neginf=0), on_board[:_MOST_COUNTS].astype(bool)


def _arrays(observation: object) -> Iterator[np.ndarray]:
    if isinstance(observation, Mapping):
        for name, part in observation.items():
            if "mask" not in str(name):
                yield from _arrays(part)
    elif isinstance(observation, tuple):
        for part in observation:
            yield from _arrays(part)
    elif isinstance(observation, np.ndarray | np.number | int | float):
        array = np.asarray(observation)
        if array.dtype.kind in "biuf" and 0 < array.size <= _MOST_CELLS:
            yield array


def _counts_in(array: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    if array.ndim == 3:
        height, width, depth = array.shape
        if height != width and width == depth:  # the planes come first
            planes = array.reshape(height, -1).T
        else:
            planes = array.reshape(-1, depth)
        is_varied = (planes != planes[0]).any(0)  # an even plane shows a flag or a stock
        yield planes.sum(0, dtype=np.float64) * is_varied, True
    elif array.ndim <= 1 and array.size <= _MOST_ENTRIES:
        yield array.ravel().astype(np.float64), False
    else:
        yield (array.reshape(-1, 1) == _KINDS).sum(0, dtype=np.float64), True
