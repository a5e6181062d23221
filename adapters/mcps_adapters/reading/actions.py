"""Numbering the actions of a space from 0, which is how the search knows them."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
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
        self._sizes = [size]  # how many values each part of an action has

    def action(self, index: int) -> Any:
        """As the env's `step` takes it."""
        return self.start + int(index)

    def index(self, action: object) -> int:
        """The inverse of `action`. It raises `ValueError` for what is not in the space."""
        value, last = np.asarray(action), self.start + self.size - 1
        if value.ndim or value.dtype.kind not in "iu" or not self.start <= int(value) <= last:
            raise ValueError(f"The action {action!r} is no integer from {self.start} to {last}.")
        return int(value) - self.start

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
    """That of a space whose actions have several parts, of which the last changes fastest."""

    def __init__(self, space: spaces.Space, sizes: list[int]) -> None:
        if math.prod(map(float, sizes)) > MAX_ACTIONS:
            raise ValueError(
                f"{space} has over {MAX_ACTIONS:,} combinations, which is the most actions that "
                "a search takes. Wrap the env to offer only those worth trying."
            )
        super().__init__(math.prod(sizes), 0)
        self._space, self._sizes = space, sizes

    def _flags(self, mask: object) -> np.ndarray:
        """From a flag for each value of each part, or else from one for each combination."""
        flags, sizes = _joined(mask) != 0, self._sizes
        has_an_axis_for_each_part = getattr(mask, "shape", ()) == tuple(sizes)
        if len(flags) == sum(sizes) and not has_an_axis_for_each_part:
            return _product(np.split(flags, np.cumsum(sizes)[:-1]))
        if len(flags) != self.size:
            raise EnvError(
                f"The action mask has {len(flags)} entries, but {self._space} needs one for each "
                f"value of each part, which makes {sum(sizes)}, or one for each of its "
                f"{self.size} combinations."
            )
        return flags


class Arrays(Combinations):
    """That of a `MultiDiscrete` or `MultiBinary` space."""

    def __init__(self, space: spaces.MultiDiscrete | spaces.MultiBinary) -> None:
        sizes = np.broadcast_to(getattr(space, "nvec", 2), space.shape)
        super().__init__(space, sizes.ravel().tolist())
        self._strides = self.size // np.cumprod(self._sizes).reshape(space.shape)
        self._radixes, self._lowest = sizes, getattr(space, "start", 0)
        self._is_binary = isinstance(space, spaces.MultiBinary)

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
        """Also from the mask of `MultiBinary.sample`: 0 or 1 forces that, and 2 leaves both."""
        if self._is_binary and len(flags := _joined(mask)) == len(self._sizes):
            return _product(np.column_stack([flags != 1, flags != 0]))
        return super()._flags(mask)


class Parts(Combinations):
    """That of a `Tuple` or `Dict` space of discrete spaces."""

    def __init__(self, space: spaces.Tuple | spaces.Dict) -> None:
        self._keys = list(space.keys()) if isinstance(space, spaces.Dict) else None
        self._parts = [numbering(space[key]) for key in self._keys or range(len(space))]  # type: ignore[index]
        super().__init__(space, [size for part in self._parts for size in part._sizes])

    def action(self, index: int) -> tuple | dict:
        values: list[Any] = []
        for part in reversed(self._parts):
            index, own = divmod(index, part.size)
            values.insert(0, part.action(own))
        return tuple(values) if self._keys is None else dict(zip(self._keys, values, strict=True))

    def index(self, action: object) -> int:
        if (values := self._split(action)) is None:
            raise ValueError(f"The action {action!r} is not in {self._space}.")
        index = 0
        for part, value in zip(self._parts, values, strict=True):
            index = index * part.size + part.index(value)
        return index

    def _flags(self, mask: object) -> np.ndarray:
        """Also from what the space's `sample` takes: a mask or `None` for each part."""
        masks = None if isinstance(mask, np.ndarray) else self._split(mask)
        if masks is None or any(map(np.isscalar, masks)):
            return super()._flags(mask)
        return _product(
            np.ones(part.size, bool) if own is None else part._flags(own) != 0
            for part, own in zip(self._parts, masks, strict=True)
        )

    def _split(self, whole: object) -> list[Any] | None:
        """What an action or a mask holds for each part, if it is laid out as the space is."""
        if self._keys is not None:
            fits = isinstance(whole, Mapping) and whole.keys() == set(self._keys)
            return [whole[key] for key in self._keys] if fits else None  # type: ignore[index]
        if isinstance(whole, tuple | list) or (isinstance(whole, np.ndarray) and whole.ndim):
            return list(whole) if len(whole) == len(self._parts) else None
        return None


def _product(flags: Iterable[np.ndarray]) -> np.ndarray:
    """A flag for each combination, from those of each part."""
    return functools.reduce(lambda a, b: np.logical_and.outer(a, b).ravel(), flags)


def _joined(mask: object) -> np.ndarray:
    if isinstance(mask, tuple | list) and any(isinstance(p, Sequence | np.ndarray) for p in mask):
        return np.concatenate([_joined(part) for part in mask])
    return np.asarray(mask).ravel()


def numbering(space: object) -> Numbering:
    if isinstance(space, spaces.Discrete):
        return Numbering(int(space.n), int(space.start))
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return Arrays(space)
    if isinstance(space, spaces.Tuple | spaces.Dict) and len(space):
        return Parts(space)
    if isinstance(space, spaces.Box) and space.dtype.kind == "f":
        raise TypeError(
            f"Planning needs discrete actions, and {space} is continuous. Wrap the env in "
            "gymnasium.wrappers.DiscretizeAction(env, bins=3), which Gymnasium has from 1.2.1."
        )
    raise TypeError(
        "Planning needs discrete actions, as Discrete, MultiDiscrete, MultiBinary or a Tuple or "
        f"Dict of those, not {space}. Wrap the env to number the actions to try."
    )


def team_reward(reward: Any, space: spaces.Space) -> float:
    """A step's reward. Whoever moves all the agents of a team gains the sum of their rewards."""
    shares = list(reward.values()) if isinstance(reward, Mapping) else reward
    if isinstance(space, spaces.Tuple | spaces.Dict) and np.shape(shares) == (len(space),):
        return float(sum(shares))
    return float(reward)
