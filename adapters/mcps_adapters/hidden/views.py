"""What the players of a game are shown at one turn, in a form that can be compared."""

import enum
import numbers
import zlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

_RELATIVE, _ABSOLUTE = 2e-3, 1e-5  # floats that are so close may differ only by their rounding


class View(NamedTuple):
    """What one player is given to choose a move by."""

    observation: list[np.ndarray]
    info: bytes
    legal: Sequence[int]

    @classmethod
    def of(cls, observation: object, info: object, legal: Sequence[int]) -> "View":
        """It raises `TypeError` if the observation holds an object that no space describes."""
        notes = b",".join(part.tobytes() for part in _arrays(info, strict=False))
        legal = legal if isinstance(legal, range) else tuple(legal)
        return cls([*_arrays(observation, strict=True)], notes, legal)

    def observed(self) -> bytes:
        return b",".join(part.tobytes() for part in self.observation)

    def key(self) -> Hashable:
        return self.observed(), self.info, self.legal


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
        """The sign of each difference that is more than rounding.

        They are in who may do what, in the rewards, and in the observations of all but `knower`.
        """
        own, theirs = (
            [part for p, view in turn.views.items() if p != knower for part in view.observation]
            for turn in (self, other)
        )
        shapes = [[part.shape for part in parts] for parts in (own, theirs)]
        outline = self._outline(shapes[0]) - other._outline(shapes[1])
        rewards = _signs(np.array(self.rewards, float), np.array(other.rewards, float))
        observed = map(_signs, own, theirs) if shapes[0] == shapes[1] else ()
        return np.concatenate([[np.sign(outline)], rewards, *observed])

    def _outline(self, shapes: list[tuple[int, ...]]) -> int:
        moves = {player: view.legal for player, view in self.views.items()}
        return zlib.crc32(repr((moves, shapes)).encode())


def _signs(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    signs = np.ravel(own > theirs).astype(int) - np.ravel(own < theirs)
    if "f" in (own.dtype.kind, theirs.dtype.kind):
        signs[np.isclose(own, theirs, _RELATIVE, _ABSOLUTE).ravel()] = 0
    return signs


def _arrays(value: object, strict: bool) -> Iterator[np.ndarray]:
    """Copies of all the numbers and texts in a value."""
    if isinstance(value, np.ndarray | np.generic | numbers.Real):
        if (array := np.array(value)).dtype.kind in "biuf":
            yield array
        else:
            yield from _arrays(repr(value) if array.ndim == 0 else array.tolist(), strict)
    elif isinstance(value, str | bytes | enum.Enum | None):
        yield np.array(zlib.crc32(ascii(value).encode()))
    elif isinstance(value, Mapping):
        for name, item in value.items():
            if name != "action_mask":  # which a view has as its legal moves
                yield from _arrays((name, item), strict)
    elif isinstance(value, Sequence | set | frozenset):
        for item in value if isinstance(value, Sequence) else sorted(value, key=repr):
            yield from _arrays(item, strict)
    elif strict:
        raise TypeError(f"An observation that holds a {type(value).__name__} cannot be compared.")
