"""An information state: all that one player has observed at their turns, and the moves they made.

Stored tables are looked up by the hashes here, so those are part of the weights' format.
"""

import functools
import hashlib
import zlib
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

FIRST = 0  # stands for both the key and the action before a player's first turn
_WORDS = 64  # places in a bag
_64_BITS, _ODD = 2**64 - 1, 0x9E3779B97F4A7C15


@dataclass(eq=False)
class InformationState:
    player: int
    seen: object
    """The observation, without its mask."""
    legal: Sequence[int]
    """The indices of the legal actions, in rising order."""
    before: "InformationState | None" = None
    """The same player's last turn."""
    action: int = FIRST
    """The index of the move that they made there."""
    inputs: np.ndarray | None = None
    """A network keeps its summary of the state here, to build the next turn's on."""

    @functools.cached_property
    def view(self) -> int:
        return view_of(self.player, self.seen, self.legal)

    @functools.cached_property
    def key(self) -> int:
        return key_after(self.before.key if self.before else FIRST, self.action, self.view)


def view_of(player: int, seen: object, legal: Sequence[int]) -> int:
    """A 64-bit hash of one turn, which does not depend on the types of an observation's numbers."""
    head = array("d", (player, len(legal), *legal)).tobytes()
    return int.from_bytes(hashlib.blake2b(head + _bytes_of(seen), digest_size=8).digest())


def key_after(key: int, action: int, view: int) -> int:
    """The hash of an information state, from that of the player's last one."""
    return (((key ^ key >> 29) + action) * _ODD + view) & _64_BITS


def numbers_of(seen: object) -> np.ndarray:
    """An observation as one flat array, in which text counts as a bag of words."""
    if isinstance(seen, np.ndarray | np.number | np.bool_ | int | float):
        return np.asarray(seen, np.float32).ravel()
    if isinstance(seen, str):
        return _bag_of(seen)
    if (parts := _parts_of(seen)) is None:
        raise TypeError(f"An observation must hold numbers or text, not a {type(seen).__name__}.")
    return np.concatenate([np.zeros(0, np.float32), *map(numbers_of, parts)])


@functools.lru_cache(maxsize=256)
def _bag_of(text: str) -> np.ndarray:
    places = np.array([zlib.crc32(word.encode()) % _WORDS for word in text.split()], int)
    return np.bincount(places, minlength=_WORDS).astype(np.float32)


def _bytes_of(seen: object) -> bytes:
    if isinstance(seen, str):
        return seen.encode()
    if (parts := _parts_of(seen)) is not None:
        return b"|".join(map(_bytes_of, parts))
    numbers = seen if isinstance(seen, np.ndarray | np.number | int | float) else numbers_of(seen)
    return (np.asarray(numbers, np.float64) + 0.0).tobytes()  # the sum turns -0.0 into 0.0


def _parts_of(seen: object) -> Sequence[object] | None:
    if isinstance(seen, Mapping):
        return [seen[name] for name in sorted(seen, key=str)]
    return seen if isinstance(seen, tuple | list) else None
