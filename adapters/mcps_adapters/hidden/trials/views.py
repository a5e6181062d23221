"""What the players of a game are shown at one turn, in a form that can be compared."""

import enum
import numbers
import zlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

_RELATIVE, _ABSOLUTE = 2e-3, 1e-5  # floats that are so close may differ only by their rounding
_DEEPEST = 8


class View(NamedTuple):
    """What one player is given to choose a move by."""

    parts: list[np.ndarray]  # of the observation
    observed: bytes  # all of those
    legal: Sequence[int]

    @classmethod
    def of(cls, observation: object, legal: Sequence[int]) -> "View":
        parts = [*_arrays(observation, _DEEPEST)]
        observed = b",".join([part.tobytes() for part in parts])
        return cls(parts, observed, legal if isinstance(legal, range) else tuple(legal))

    def key(self) -> Hashable:
        return self.observed, self.legal

    def signs(self, other: "View") -> np.ndarray:
        """The sign of each difference between the observations that is more than rounding."""
        if [part.shape for part in self.parts] != [part.shape for part in other.parts]:
            return np.sign([len(self.observed) - len(other.observed)])
        return np.concatenate([[0], *map(_signs, self.parts, other.parts)])


class Turn(NamedTuple):
    views: dict[int, View]
    """Those of the players who move now. There are none once the game is over."""
    rewards: Sequence[float]
    """What each player gained by the last move."""

    def key(self) -> Hashable:
        return tuple((player, view.key()) for player, view in self.views.items())

    def looks_like(self, other: "Turn", player: int) -> bool:
        """Whether nothing at all lets the player tell the two apart."""
        if self.views.keys() != other.views.keys() or self.rewards[player] != other.rewards[player]:
            return False
        return player not in self.views or self.views[player].key() == other.views[player].key()

    def signs(self, other: "Turn", knower: int | None) -> np.ndarray:
        """The same for who may do what, the rewards, and the observations of all but `knower`."""
        outline = np.sign(self._outline() - other._outline())
        rewards = _signs(np.array(self.rewards, float), np.array(other.rewards, float))
        players = sorted(self.views.keys() & other.views.keys() - {knower})
        observed = [self.views[player].signs(other.views[player]) for player in players]
        return np.concatenate([[outline], rewards, *observed])

    def has_outcome_of(self, other: "Turn") -> bool:
        """Whether the two differ at most in their observations."""
        rewards = _signs(np.array(self.rewards, float), np.array(other.rewards, float))
        return self._outline() == other._outline() and not rewards.any()

    def float_gap(self, other: "Turn") -> float:
        """The widest gap between the observations. It is infinite unless only floats differ."""
        widest = 0.0
        for player in self.views.keys() & other.views.keys():
            for one, two in zip(self.views[player].parts, other.views[player].parts, strict=False):
                if not np.array_equal(one, two):
                    is_float = one.dtype.kind == "f" and one.shape == two.shape
                    widest = max(widest, float(np.max(abs(one - two))) if is_float else np.inf)
        return widest or np.inf

    def _outline(self) -> int:
        return hash(tuple((player, view.legal) for player, view in self.views.items())) % 2**62


def _signs(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    signs = np.ravel(own > theirs).astype(int) - np.ravel(own < theirs)
    if "f" in (own.dtype.kind, theirs.dtype.kind) and signs.any():
        signs[np.isclose(own, theirs, _RELATIVE, _ABSOLUTE).ravel()] = 0
    return signs


def _arrays(value: object, depth: int) -> Iterator[np.ndarray]:
    """Copies of all the numbers and texts in a value."""
    if isinstance(value, np.ndarray | int | numbers.Real) or hasattr(value, "__array__"):
        if (array := np.asarray(value).copy()).dtype.kind in "biuf":
            yield array
        else:
            yield from _arrays(repr(value) if array.ndim == 0 else array.tolist(), depth)
    elif isinstance(value, str | bytes | enum.Enum | None):
        yield np.array(zlib.crc32(ascii(value).encode()))
    elif depth and isinstance(value, Mapping):
        for name, item in value.items():
            if name != "action_mask":  # which a view has as its legal moves
                yield from _arrays((name, item), depth - 1)
    elif depth and isinstance(value, Sequence | set | frozenset):
        for item in value if isinstance(value, Sequence) else sorted(value, key=repr):
            yield from _arrays(item, depth - 1)
    elif depth and hasattr(value, "__dict__") and not callable(value):
        yield from _arrays(vars(value), depth - 1)
    elif depth and type(value).__repr__ is not object.__repr__:
        yield from _arrays(repr(value), depth)
