"""Numbering the actions of a space from 0, which is how the search knows them."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from mcps_adapters.errors import EnvError
from mcps_envs.rules import MAX_ACTIONS

_STUCK = "The env gives the turn to an agent that has no legal move: its action mask is all zero."


class Numbering:
    """That of a `Discrete` space."""

    def __init__(self, size: int, start: int) -> None:
        self.size, self.start = size, start

    def action(self, index: int) -> Any:
        """As the env's `step` takes it."""
        return self.start + int(index)

    def allowed(self, mask: object) -> Sequence[int]:
        """The indices that a mask allows. No mask allows all."""
        if mask is None:
            return range(self.size)
        if not (legal := self._flags(mask).nonzero()[0].tolist()):
            raise EnvError(_STUCK)
        return legal

    def _flags(self, mask: object) -> np.ndarray:
        if type(mask) is not np.ndarray:
            mask = np.asarray(mask)
        if mask.shape != (self.size,):
            raise EnvError(
                f"The action mask has shape {mask.shape}, but there are {self.size} actions."
            )
        return mask


class Combinations(Numbering):
    """Those of a `MultiDiscrete` or `MultiBinary` space, in which the last part changes fastest."""

    def __init__(self, space: spaces.MultiDiscrete | spaces.MultiBinary) -> None:
        self._space, self._is_binary = space, isinstance(space, spaces.MultiBinary)
        sizes = np.broadcast_to(getattr(space, "nvec", 2), space.shape)
        self._sizes: list[int] = sizes.ravel().tolist()
        if math.prod(map(float, self._sizes)) > MAX_ACTIONS:
            raise ValueError(
                f"{space} has over {MAX_ACTIONS:,} combinations, which is the most actions that "
                "a search takes. Wrap the env to offer only those worth trying."
            )
        super().__init__(math.prod(self._sizes), 0)
        self._strides = self.size // np.cumprod(self._sizes).reshape(space.shape)
        self._radixes, self._lowest = sizes, getattr(space, "start", 0)

    def action(self, index: int) -> np.ndarray:
        return (index // self._strides % self._radixes + self._lowest).astype(self._space.dtype)

    def index(self, action: object) -> int:
        parts = np.asarray(action)
        if parts.shape == self._space.shape and parts.dtype.kind in "biu":
            parts = parts.astype(np.int64) - self._lowest
            if np.all((parts >= 0) & (parts < self._radixes)):
                return int(np.sum(parts * self._strides))
        raise ValueError(f"The action {action!r} is not in {self._space}.")

    def _flags(self, mask: object) -> np.ndarray:
        """From a flag for each value of each part, or from the mask of `MultiBinary.sample`."""
        flags = _joined(mask)
        if self._is_binary and len(flags) == len(self._sizes):  # 0 or 1 forces that, 2 leaves both
            flags = np.column_stack([flags != 1, flags != 0]).ravel()
        if len(flags) != sum(self._sizes):
            raise EnvError(
                f"The action mask has {len(flags)} entries, but {self._space} needs one for each "
                f"value of each part, which makes {sum(self._sizes)}."
            )
        parts = np.split(flags != 0, np.cumsum(self._sizes)[:-1])
        return functools.reduce(lambda a, b: np.logical_and.outer(a, b).ravel(), parts)


def _joined(mask: object) -> np.ndarray:
    if isinstance(mask, tuple | list) and any(isinstance(p, Sequence | np.ndarray) for p in mask):
        return np.concatenate([_joined(part) for part in mask])
    return np.asarray(mask).ravel()


def numbering(space: object) -> Numbering:
    if isinstance(space, spaces.Discrete):
        return Numbering(int(space.n), int(space.start))
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return Combinations(space)
    if isinstance(space, spaces.Box) and space.dtype.kind == "f":
        raise TypeError(
            f"Planning needs discrete actions, and {space} is continuous. Wrap the env in "
            "gymnasium.wrappers.DiscretizeAction(env, bins=3), which Gymnasium has from 1.2.1."
        )
    raise TypeError(
        f"Planning needs discrete actions, as Discrete, MultiDiscrete or MultiBinary, not {space}. "
        "Wrap the env to number the actions to try."
    )
