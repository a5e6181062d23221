"""Simulation of a compiled game, all in native code.

The search reaches the game's functions through their addresses. So it is compiled once for all
games, and a new game, move coding or playout policy compiles only its part of `moves.py`.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np

from mcps_adapters.compiled.moves import (
    compile_cut_off,
    compile_key,
    compile_moves,
    compile_must_play,
    compile_playout,
    compile_rating,
)
from mcps_adapters.frame import MAX_MARKS, Explored, Frame, Line, code_column, is_duel, new_frame
from mcps_adapters.settings import Settings
from mcps_envs.native.compiler import as_record, checked, copy_bytes, entry, kernel
from mcps_envs.native.structs import Method, Struct, address_of, bind
from mcps_envs.native.vectors import aligned
from mcps_envs.rules import GAME_OVER, NO_REFEREE, Position, Rules, new_flags

if TYPE_CHECKING:
    from mcps_adapters.compiled.root import CompiledRoot

_MAX_TRIES = 48  # lines played out to find a later position
_WORTH_A_TRY = 5  # visits


class CompiledGame(Struct):
    """A `Game`, as `mcps_adapters/game.py` describes it."""

    compiled = True
    frame: Frame
    root: Annotated[np.ndarray, np.uint8, 1]  # the bytes of a state
    root_legal: Annotated[np.ndarray, np.int8, 1]
    state: Annotated[np.ndarray, np.uint8, 1]
    moves: int  # since the root
    history: Annotated[np.ndarray, np.uint8, 1]  # the bytes of the referee's, if proofs need it
    turn: int  # the root's row in that
    chooser_state: int  # the address of the struct that `Settings.chooser` works with
    planes: Annotated[np.ndarray, np.uint64, 1]  # room for a view, if the game hides anything
    offered: Annotated[np.ndarray, np.int8, 1]  # the mask that a user's policy is given
    marked_states: Annotated[np.ndarray, np.uint8, 2]  # [slot]
    marked_returns: Annotated[np.ndarray, np.float64, 2]  # [slot, player]
    marked_progress: Annotated[np.ndarray, np.float64, 2]  # [slot] -> moves, weight, certain
    narrows: bool  # whether there is a `narrow`
    narrow: Method  # clears the root's moves that the planner is not to return
    cuts_off: bool  # whether there is a `cut_off`
    cut_off: Method  # ends a simulation, with `Knowledge.evaluate` for the rest of the game
    values: Annotated[np.ndarray, np.float64, 1]  # [player], which that fills
    restart: Method
    play: Method
    playout: Method
    mark: Method
    rewind: Method
    find_key: Method
    publish: Method

    def __init__(self, root: "CompiledRoot", settings: Settings) -> None:
        position = root.position
        rules, coding, state, mask = position[:4]
        players, slots = len(state["rewards"]), MAX_MARKS * settings.proves
        frame = new_frame(players, len(mask), coding.size if coding.function else None)
        settings.apply(frame, rules.max_return)
        observer = position.observer if rules.resample_hidden else None
        referee = position.referee if settings.proves else NO_REFEREE
        view_bytes = math.prod(observer.shape) * observer.dtype.itemsize if observer else 0
        super().__init__(
            frame=frame,
            root=aligned((state.itemsize,), np.uint8),
            root_legal=new_flags(len(mask)),
            state=aligned((state.itemsize,), np.uint8),
            history=aligned((referee.history.nbytes,), np.uint8),
            planes=np.zeros(-(-view_bytes // 8), np.uint64),
            offered=new_flags(len(mask)),
            values=np.zeros(players),
            marked_states=aligned((slots, state.itemsize), np.uint8),
            marked_returns=np.zeros((slots, players)),
            marked_progress=np.zeros((slots, 3)),
        )
        self.root_record, self.root_mask = self.root.view(state.dtype), self.root_legal[: len(mask)]
        self._record = self.state.view(state.dtype)[0]
        self._rows, forbid = self.history.view(referee.history.dtype), referee.compile(state.dtype)
        restart, play = compile_moves(rules, coding.function, state.dtype, observer, forbid)
        self.restart, self.play = bind(restart, self), bind(play, self, 0)
        self.publish = bind(_publish, self)
        self._compile(rules, coding.function, state.dtype, settings)
        self.load(root)

    def load(self, root: "CompiledRoot") -> None:
        position = root.position
        self.root_record[0] = position.state
        self.root_mask[:] = self._all_moves = position.mask.copy()
        if self._rows.size:
            _, history, self.turn = position.referee
            self._rows[: self.turn + 1] = history[: self.turn + 1]
        self._planes: Any = position.planes
        if self.narrows:
            self.narrow()

    def omits_nothing_above(self, value: float) -> bool:
        omitted = np.flatnonzero((self._all_moves != 0) & (self.root_mask == 0)).tolist()
        with self.searching():
            return value >= self.frame.max_return or all(self._most(a) <= value for a in omitted)

    def _most(self, action: int) -> float:
        """What a move at the root earns at most, by a look two moves ahead."""
        frame, mover = self.frame, self.root_record[0]["player"]
        self.restart()
        self.play(action)
        if frame.player == GAME_OVER and frame.certain:
            return frame.returns[mover]
        if is_duel(frame) and frame.player == 1 - mover:
            self.mark(0)
            for reply in np.flatnonzero(frame.legal).tolist():
                self.rewind(0)
                self.play(reply)
                is_won = frame.returns[1 - mover] >= frame.max_return * frame.discount
                if frame.player == GAME_OVER and frame.certain and is_won:
                    return frame.returns[mover]
        return math.inf

    def observe(self) -> np.ndarray:
        return np.array(self._planes(self._record, self.frame.player))  # never a view of the state

    def searching(self) -> Self:
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self.restart()

    def until(self, clock: object, deadline: float) -> contextlib.AbstractContextManager[None]:
        """Compiled moves take too little time to look at a clock between them."""
        return contextlib.nullcontext()

    def method(
        self, function: Callable[..., object], struct: Struct, *arguments: object
    ) -> Callable[..., Any]:
        return bind(function, struct, self, *arguments)

    def equip_chooser(self, state: Struct) -> None:
        self.chooser_state = address_of(state)

    def line_to(self, root: "CompiledRoot", played: int, explored: Explored) -> Line | None:
        likely = (actions for actions, _, _ in explored(_MAX_TRIES, _WORTH_A_TRY))
        frame, codes = self.frame, []
        for actions in itertools.chain(likely, self._replies(played)):
            if self._leads_to(actions, root.position):
                self.restart()
                for action in actions:
                    codes.append(code_column(frame, action))
                    self.play(action)
                return Line(actions, np.array(codes, np.uint32))
        return None

    def _replies(self, played: int) -> Iterator[tuple[int, int]]:
        self.restart()
        if self.frame.legal[played]:
            self.play(played)
            yield from ((played, reply) for reply in np.flatnonzero(self.frame.legal).tolist())

    def _leads_to(self, actions: tuple[int, ...], goal: Position) -> bool:
        frame = self.frame
        self.restart()
        for action in actions:
            if frame.player == GAME_OVER or not frame.legal[action]:  # chance went another way
                return False
            self.play(action)
        if not frame.certain or self.state.tobytes() != goal.state.tobytes() or frame.returns.any():
            return False
        past, ours = goal.referee.history[: goal.referee.turn + 1], self.turn + self.moves + 1
        return not self._rows.size or self._rows[:ours].tobytes() == past.tobytes()

    def _compile(
        self, rules: Rules, coding: Callable[..., int] | None, dtype: np.dtype, settings: Settings
    ) -> None:
        how = settings.informed, settings.policy, settings.chooser
        self.playout = bind(compile_playout(rules, coding, dtype, *how), self)
        if settings.informed and rules.knowledge.evaluate:
            self.cut_off, self.cuts_off = bind(compile_cut_off(rules, dtype), self), True
        if rules.narrow:
            self.narrow, self.narrows = bind(_narrow(rules, dtype), self), True
        if settings.rates and rules.knowledge.rate_moves:
            self.frame.rate, self.frame.rated = bind(compile_rating(rules, dtype), self), True
        if settings.keys:
            # Under a rule such as superko, a proof holds only for the line that led to it.
            self.find_key = bind(_no_key if self._rows.size else compile_key(rules, dtype), self)
        frame = self.frame
        if settings.must_play and rules.knowledge.must_play and is_duel(frame):
            frame.must_play = bind(compile_must_play(rules, dtype), self)
            frame.knows_must_play = frame.discount == 1 and frame.max_return == rules.max_return
        if settings.proves:
            self.mark, self.rewind = bind(_mark, self, 0), bind(_rewind, self, 0)


@functools.cache
def _narrow(rules: Rules, dtype: np.dtype) -> Any:
    rule: Any = checked(rules.narrow)  # type: ignore[type-var]

    @entry
    def narrow(game: CompiledGame) -> None:
        rule(as_record(game.root, dtype), game.root_legal[: game.frame.num_actions])

    return narrow


@kernel
def load_root(game: CompiledGame, state: np.ndarray, mask: np.ndarray) -> None:
    """`load` for compiled code, given the bytes of a state and its padded mask."""
    copy_bytes(game.root, state)
    copy_bytes(game.root_legal, mask)
    if game.narrows:
        game.narrow()


@entry
def _publish(game: CompiledGame) -> None:
    """The frame always has the rewards so far."""


@entry
def _no_key(game: CompiledGame) -> None:
    game.frame.key = np.uint64(0)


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
