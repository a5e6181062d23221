"""Simulation of a compiled game, all in native code.

The search reaches the game's functions through their addresses. So it is compiled once for all
games, and a new game, move coding or playout policy compiles only its part of `compiled_moves.py`.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np

from mcps_adapters.compiled_moves import compile_moves, compile_playout, compile_rating
from mcps_adapters.frame import MAX_MARKS, Frame, new_frame
from mcps_adapters.learning import Lessons
from mcps_adapters.settings import Settings
from mcps_envs.native.compiler import checked, copy_bytes, entry
from mcps_envs.native.structs import Method, Struct
from mcps_envs.native.vectors import aligned
from mcps_envs.rules import Position, Rules, new_flags


class CompiledGame(Struct):
    frame: Frame
    root: Annotated[np.ndarray, np.uint8, 1]  # the bytes of a state
    root_legal: Annotated[np.ndarray, np.int8, 1]
    state: Annotated[np.ndarray, np.uint8, 1]
    moves: int  # since the root
    lessons: Lessons
    offered: Annotated[np.ndarray, np.int8, 1]  # the mask that a user's policy is given
    marked_states: Annotated[np.ndarray, np.uint8, 2]  # [slot]
    marked_returns: Annotated[np.ndarray, np.float64, 2]  # [slot, player]
    marked_progress: Annotated[np.ndarray, np.float64, 2]  # [slot] -> moves, weight, certain
    restart: Method
    play: Method
    playout: Method
    rate: Method
    mark: Method
    rewind: Method

    def __init__(self, position: Position, settings: Settings) -> None:
        rules, coding, state, mask, _ = position
        players, slots = len(state["rewards"]), MAX_MARKS * settings.proves
        frame = new_frame(players, len(mask), coding.size if coding.function else None)
        settings.apply(frame)
        frame.max_return = settings.bound(rules.max_return)
        super().__init__(
            frame=frame,
            root=aligned((state.itemsize,), np.uint8),
            root_legal=new_flags(len(mask)),
            state=aligned((state.itemsize,), np.uint8),
            lessons=settings.new_lessons(frame),
            offered=new_flags(len(mask)),
            marked_states=aligned((slots, state.itemsize), np.uint8),
            marked_returns=np.zeros((slots, players)),
            marked_progress=np.zeros((slots, 3)),
        )
        self._kind = (rules, coding, len(mask), state.dtype)
        self.root_record, self.root_mask = self.root.view(state.dtype), self.root_legal[: len(mask)]
        self._record = self.state.view(state.dtype)[0]
        self._compile(rules, coding.function, state.dtype, settings)
        self.load(position)  # compiles `narrow`

    def suits(self, position: Position) -> bool:
        rules, coding, state, mask, _ = position
        return self._kind == (rules, coding, len(mask), state.dtype)

    def load(self, position: Position) -> None:
        """Make a position that `suits` this game its root."""
        self.root_record[0] = position.state
        self.root_mask[:] = position.mask
        self._planes: Any = position.planes
        if position.rules.narrow is not None:
            _narrow(position.rules)(self.root_record, self.root_mask)

    def observe(self) -> np.ndarray:
        return np.array(self._planes(self._record, self.frame.player))  # never a view of the state

    def publish(self) -> None:
        """The frame always has the rewards so far."""

    def searching(self) -> Self:
        """Hold this around a search. It leaves the root in the frame."""
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self.restart()

    def until(self, clock: object, deadline: float) -> contextlib.AbstractContextManager[None]:
        """Compiled moves take too little time to look at a clock between them."""
        return contextlib.nullcontext()

    def _compile(self, rules: Rules, coding: Any, dtype: np.dtype, settings: Settings) -> None:
        restart, play = compile_moves(rules, coding, dtype)
        self.bind("restart", restart)
        self.bind("play", play, 0)
        policy = settings.playout_policy
        informed = settings.knowledge and policy != "random"
        own = policy if callable(policy) else None
        self.bind("playout", compile_playout(rules, coding, dtype, informed, settings.learns, own))
        if settings.rates and rules.knowledge.rate_moves:
            self.bind("rate", compile_rating(rules, dtype))
            self.frame.rated = True
        if settings.proves:
            self.bind("mark", _mark, 0)
            self.bind("rewind", _rewind, 0)


@functools.cache
def _narrow(rules: Rules) -> Callable[[np.ndarray, np.ndarray], None]:
    rule = checked(rules.narrow)  # type: ignore[type-var]

    @entry
    def narrow(base: np.ndarray, mask: np.ndarray) -> None:
        rule(base[0], mask)  # type: ignore[misc]

    return narrow


@entry
def _mark(game: CompiledGame, slot: int) -> None:
    frame, progress = game.frame, game.marked_progress[slot]
    copy_bytes(game.marked_states[slot], game.state)
    copy_bytes(game.marked_returns[slot], frame.returns)
    progress[0], progress[1], progress[2] = game.moves, frame.weight, frame.certain


@entry
def _rewind(game: CompiledGame, slot: int) -> None:
    frame, progress = game.frame, game.marked_progress[slot]
    copy_bytes(game.state, game.marked_states[slot])
    copy_bytes(frame.returns, game.marked_returns[slot])
    game.moves, frame.weight, frame.certain = int(progress[0]), progress[1], progress[2] != 0
