"""Simulation of a compiled game, all in native code.

The search reaches the game's three functions through their addresses. So it is compiled once for
all games, and a new game or move coding compiles only these.
"""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from mcps_adapters.frame import DEFAULT_HORIZON, Frame, new_frame
from mcps_envs.native.compiler import (
    as_record,
    checked,
    copy_bytes,
    entry,
    kernel,
)
from mcps_envs.native.random import below, mix
from mcps_envs.native.structs import Method, Struct
from mcps_envs.native.vectors import (
    LANES,
    aligned,
    load,
    lowest_bit,
    to_bits,
)
from mcps_envs.rules import GAME_OVER, Position, Rules, State, new_flags


class CompiledGame(Struct):
    frame: Frame
    root: Annotated[np.ndarray, np.uint8, 1]  # the bytes of a state
    root_legal: Annotated[np.ndarray, np.int8, 1]
    state: Annotated[np.ndarray, np.uint8, 1]
    moves: int  # since the root
    weight: float  # what discounting leaves of the next reward
    restart: Method
    play: Method
    playout: Method

    def __init__(self, position: Position) -> None:
        rules, coding, state, mask = position
        frame = new_frame(
            len(state["rewards"]), len(mask), coding.size if coding.function else None
        )
        super().__init__(
            frame=frame,
            root=aligned((state.itemsize,), np.uint8),
            root_legal=new_flags(len(mask)),
            state=aligned((state.itemsize,), np.uint8),
        )
        self._kind = (rules, coding, len(mask), state.dtype)
        self._root_record, self._root_mask = (
            self.root.view(state.dtype),
            self.root_legal[: len(mask)],
        )
        restart, play, playout = _compile(rules, coding.function, state.dtype)
        self.bind("restart", restart)
        self.bind("play", play, 0)
        self.bind("playout", playout)
        self.load(position)  # compiles `narrow`

    def suits(self, position: Position) -> bool:
        rules, coding, state, mask = position
        return self._kind == (rules, coding, len(mask), state.dtype)

    def load(self, position: Position) -> None:
        """Make a position that `suits` this game its root."""
        self._root_record[0] = position.state
        self._root_mask[:] = position.mask
        if position.rules.narrow is not None:
            _narrow(position.rules)(self._root_record, self._root_mask)


@functools.cache
def _narrow(rules: Rules) -> Callable[[np.ndarray, np.ndarray], None]:
    rule = checked(rules.narrow)  # type: ignore[type-var]

    @entry
    def narrow(base: np.ndarray, mask: np.ndarray) -> None:
        rule(base[0], mask)  # type: ignore[misc]

    return narrow


@kernel
def _list_legal(frame: Frame) -> int:
    """Fill `frame.listed` from `frame.legal`, reading 64 flags at a time, and return how many."""
    count, flags, listed = 0, frame.legal, frame.listed
    for first in range(0, frame.num_actions, 64):
        legal = np.int64(0)
        for part in range(0, 64, LANES):
            legal |= np.int64(to_bits(load(flags, first + part) != 0)) << part
        while legal:
            listed[count] = first + lowest_bit(legal)
            count, legal = count + 1, legal & (legal - 1)
    if count == 0:
        raise ValueError("The game is not over, but the player to move has no legal move.")
    frame.num_listed = count
    return count


@kernel
def _digest(memory: np.ndarray) -> int:
    digest = np.uint64(0)
    for byte in memory:
        digest = mix(digest + byte + np.uint64(1))
    return np.int64(digest >> np.uint64(32))  # type: ignore[return-value]


@kernel
def _decline(state: State, rng: Any, played: np.ndarray) -> bool:
    return False


@kernel
def _collect(game: CompiledGame, state: State) -> None:
    for player in range(len(state.rewards)):
        game.frame.returns[player] += game.weight * state.rewards[player]


# Unbounded, because machine code must outlive every game that holds its address.
@functools.cache
def _compile(rules: Rules, coding: Any, dtype: np.dtype) -> tuple[Any, Any, Any]:
    """The entries `restart`, `play` and `playout` of one game with one move coding."""
    step, list_moves, chance = rules.step, rules.list_moves, rules.chance
    code_of = checked(coding) if coding else kernel(lambda state, action: action)
    finish = checked(rules.finish) if rules.finish and not coding else _decline
    draw = rules.random_move and checked(rules.random_move)

    @kernel
    def random_move(frame: Frame, state: State) -> int:
        action = draw(state, frame.rng)  # type: ignore[misc]
        if not 0 <= action < frame.num_actions:
            raise ValueError("The game's random_move() returned no action of the game.")
        return action

    @kernel
    def any_legal_move(frame: Frame, state: State) -> int:
        list_moves(state, frame.legal, frame.num_actions)
        return frame.listed[below(frame.rng, _list_legal(frame))]

    choose = random_move if draw else any_legal_move

    @kernel
    def code(frame: Frame, state: State, action: int) -> int:
        value = code_of(state, action)
        if not 0 <= value < frame.num_codes:
            raise ValueError("move_coding returned a code outside range(num_move_codes).")
        return value

    @kernel
    def move(game: CompiledGame, state: State, action: int) -> None:
        step(state, action, game.frame.rng)
        _collect(game, state)
        game.moves += 1
        game.weight *= game.frame.discount
        if game.moves >= game.frame.horizon:
            state.player = GAME_OVER

    @kernel
    def describe(frame: Frame, state: State) -> None:
        frame.player = state.player
        if frame.coded and state.player != GAME_OVER:
            for place in range(_list_legal(frame)):
                action = frame.listed[place]
                frame.codes[action] = code(frame, state, action)

    @entry
    def restart(game: CompiledGame) -> None:
        copy_bytes(game.state, game.root)
        copy_bytes(game.frame.legal, game.root_legal)
        game.moves, game.weight = 0, 1.0
        describe(game.frame, as_record(game.state, dtype))

    @entry
    def play(game: CompiledGame, action: int) -> None:
        frame, state = game.frame, as_record(game.state, dtype)
        move(game, state, action)
        list_moves(state, frame.legal, frame.num_actions)
        describe(frame, state)
        if chance:
            frame.outcome = _digest(game.state)

    @entry
    def playout(game: CompiledGame) -> None:
        frame, state = game.frame, as_record(game.state, dtype)
        may_finish = frame.discount == 1.0 and frame.horizon >= DEFAULT_HORIZON
        while state.player != GAME_OVER:
            if may_finish and finish(state, frame.rng, frame.played):
                _collect(game, state)
                return
            action = choose(frame, state)
            frame.played[state.player, code(frame, state, action)] = 1
            move(game, state, action)

    return restart, play, playout
