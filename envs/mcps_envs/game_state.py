"""A game in progress as plain data, and the checks on what comes in from outside."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

STATE_VERSION = 1

Origin = tuple[bytes, bytes]  # an observation's planes and mask
_KEYS = ("observation", "action_mask")


@dataclass(frozen=True, kw_only=True)
class GameState:
    """A game in progress, as its moves, so that no change to the compiled layout outdates it."""

    version: int = STATE_VERSION
    game: str
    settings: tuple[tuple[str, Any], ...]
    moves: tuple[int, ...]
    origin: Origin | None = None
    """The planes and mask that play began from, after `load_observation`."""
    deal: int | None = None
    """In a game whose start varies, the seed of this one."""
    forfeited: bool = False
    departed: int = 0
    """How many agents have taken their final `step(None)`."""
    draws: tuple[int, ...] = ()
    """In a game of chance, the seed of each move so far."""
    generator: str | None = None
    """In a game of chance, the state of `np_random`, as JSON."""


class FinishedError(ValueError):
    """An observation shows a game that is over."""

    def __str__(self) -> str:
        return "The observation shows a finished game."


def check_belongs(state: GameState, game: str, settings: Mapping[str, Any]) -> None:
    if not isinstance(state, GameState):
        raise TypeError(f"Expected a state from clone_state(), not {type(state).__name__}.")
    if state.version > STATE_VERSION:
        raise ValueError(f"This state has format {state.version}: update mcps-agents.")
    if (state.game, dict(state.settings)) != (game, settings):
        raise ValueError(
            f"This state is from {state.game} with {dict(state.settings)}, "
            f"but the env is {game} with {settings}."
        )


def damaged(reason: str) -> ValueError:
    return ValueError(f"The state is damaged: {reason}.")


def pack_origin(space: Mapping[str, Any], observation: Mapping[str, Any]) -> Origin:
    if not isinstance(observation, Mapping) or not observation.keys() >= set(_KEYS):
        raise TypeError("Expected a dict with 'observation' and 'action_mask'.")
    planes, mask = (_within(space, key, np.asarray(observation[key])) for key in _KEYS)
    return planes.tobytes(), mask.tobytes()


def unpack_origin(space: Mapping[str, Any], origin: Origin) -> list[np.ndarray]:
    """The planes and the mask. They are checked again, as a state may have come from a file."""
    arrays = []
    for key, stored in zip(_KEYS, origin, strict=True):
        box = space[key]
        if len(stored) != box.low.nbytes:
            raise damaged(f"its {key} has the wrong size")
        arrays.append(_within(space, key, np.frombuffer(stored, box.dtype).reshape(box.shape)))
    return arrays


def _within(space: Mapping[str, Any], key: str, given: np.ndarray) -> np.ndarray:
    """`given` in the type of `space[key]`. Whole numbers may come as floats, as learners use."""
    box = space[key]
    if given.shape != box.shape:
        raise ValueError(f"{key!r} has shape {given.shape}; this game's is {box.shape}.")
    if given.dtype.kind in "biuf" and np.all((box.low <= given) & (given <= box.high)):
        converted = given.astype(box.dtype)
        if box.dtype.kind == "f" or np.array_equal(converted, given):
            return converted
    raise ValueError(f"{key!r} has values outside the game's observation space.")
