"""The machine code of a `CompiledGame`'s methods, made from its rules.

The caches here are unbounded, because machine code must outlive every game that holds its address.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mcps_adapters.frame import DEFAULT_HORIZON, Frame
from mcps_envs.checks import STUCK
from mcps_envs.native.compiler import as_record, checked, copy_bytes, entry, kernel
from mcps_envs.native.random import Random, below, hash_of, mix
from mcps_envs.native.structs import array_at
from mcps_envs.native.vectors import LANES, load, lowest_bit, store, to_bits, zero_bytes
from mcps_envs.rules import GAME_OVER, Observer, Rules, State

if TYPE_CHECKING:
    from mcps_adapters.compiled.game import CompiledGame


@functools.cache
def compile_moves(
    rules: Rules,
    coding: Callable[..., int] | None,
    dtype: np.dtype,
    observer: Observer | None,
    forbid: Callable[..., None],
) -> tuple[Any, Any]:
    """The entries `restart` and `play` of one game. It has an `observer` if it hides anything."""
    move, code, list_moves, chance = _mover(rules), _coder(coding), rules.list_moves, rules.chance
    hides, (redraw, view_key) = observer is not None, _secrets(rules, observer)

    @kernel
    def describe(game: "CompiledGame", state: State) -> None:
        frame = game.frame
        frame.player = state.player
        if frame.coded and state.player != GAME_OVER:
            for place in range(_list_legal(frame)):
                action = frame.listed[place]
                frame.codes[action] = code(game, state, action)

    @entry
    def restart(game: "CompiledGame") -> None:
        frame = game.frame
        copy_bytes(game.state, game.root)
        copy_bytes(frame.legal, game.root_legal)
        game.moves, frame.weight, frame.certain = 0, 1.0, True
        for player in range(frame.num_players):
            frame.returns[player] = 0.0
        if hides:
            redraw(game, as_record(game.state, dtype))
        describe(game, as_record(game.state, dtype))

    @entry
    def play(game: "CompiledGame", action: int) -> None:
        frame, state, dice = game.frame, as_record(game.state, dtype), game.frame.rng.state
        move(game, state, action)
        list_moves(state, frame.legal, frame.num_actions)
        forbid(game.state, game.history, game.turn + game.moves, frame.legal)
        describe(game, state)
        if hides:
            frame.outcome = view_key(game, state)
        elif chance:
            frame.outcome = _digest(game.state)
            frame.certain &= frame.rng.state == dice

    return restart, play


@functools.cache
def compile_playout(
    rules: Rules,
    coding: Callable[..., int] | None,
    dtype: np.dtype,
    informed: bool,
    policy: Callable[..., int] | None,
    chooser: Any,
) -> Any:
    """The entry `playout`. `Settings` explains the last three arguments."""
    move, code, known = _mover(rules), _coder(coding), rules.knowledge
    source: Any = known if informed and (known.random_move or known.finish) else rules
    cuts_off, cutoff = informed and known.evaluate is not None, int(known.cutoff)
    skips = source.finish and not (coding or chooser or policy or cuts_off)
    finish = checked(source.finish) if skips else _decline
    draw = _asker(rules, policy) if policy else _drawer(rules, source.random_move)
    if chooser:
        choose = chooser(draw, code, True)
    else:
        choose = kernel(lambda game, state, player: draw(game, state))

    @entry
    def playout(game: "CompiledGame") -> None:
        frame, state = game.frame, as_record(game.state, dtype)
        may_finish = frame.discount == 1.0 and frame.horizon >= DEFAULT_HORIZON
        last = game.moves + cutoff
        while state.player != GAME_OVER:
            if cuts_off and game.moves == last:
                game.cut_off()
                return
            if may_finish and finish(state, frame.rng, frame.played):
                _collect(frame, state)
                return
            action = choose(game, state, state.player)
            frame.played[state.player, code(game, state, action)] = 1
            move(game, state, action)

    return playout


@functools.cache
def compile_cut_off(rules: Rules, dtype: np.dtype) -> Any:
    """The entry `cut_off`, which ends a simulation with the game's estimate of the rest."""
    evaluate: Any = checked(rules.knowledge.evaluate)  # type: ignore[type-var]
    most = rules.max_return or 1e18

    @entry
    def cut_off(game: "CompiledGame") -> None:
        frame, state, players = game.frame, as_record(game.state, dtype), game.frame.num_players
        values = array_at(game.values.ctypes.data, (players,), np.float64)
        for player in range(players):
            values[player] = 0.0
        if evaluate(state, values) is not None:
            raise ValueError("The game's evaluate() must fill its values, and return nothing.")
        for player in range(players):
            if not abs(values[player]) <= most:
                raise ValueError(
                    "The game's evaluate() must give finite numbers within max_return."
                )
            earned, bound = frame.returns[player], frame.max_return
            total = earned + frame.weight * values[player]
            # An estimate may overshoot. Only real rewards may show that `max_return` is wrong.
            frame.returns[player] = max(min(earned, -bound), min(total, max(earned, bound)))
        frame.certain, state.player = False, GAME_OVER

    return cut_off


@functools.cache
def compile_rating(rules: Rules, dtype: np.dtype) -> Any:
    rate_moves: Any = checked(rules.knowledge.rate_moves)  # type: ignore[type-var]
    writes_vectors = hasattr(rate_moves, "trusted")  # only our own may touch the padding

    @entry
    def rate(game: "CompiledGame") -> None:
        ratings, actions = game.frame.ratings, game.frame.num_actions
        for first in range(0, actions, LANES):
            store(ratings, first, 0)
        state = as_record(game.state, dtype)
        if state.player != GAME_OVER:
            rate_moves(state, ratings[: len(ratings) if writes_vectors else actions])
        for action in range(0 if writes_vectors else actions):
            if not abs(ratings[action]) <= 1e6:
                raise ValueError("The game's rate_moves() must give numbers within 1e6 of zero.")

    return rate


@functools.cache
def compile_key(rules: Rules, dtype: np.dtype) -> Any:
    """The entry `find_key`. By default a key is of all the game's own fields."""
    own_key: Any = rules.key and checked(rules.key)
    words = dtype.fields["rewards"][1] // 8  # type: ignore[index]

    @entry
    def by_rule(game: "CompiledGame") -> None:
        game.frame.key = mix(np.uint64(own_key(as_record(game.state, dtype)))) | np.uint64(1)

    @entry
    def by_fields(game: "CompiledGame") -> None:
        game.frame.key = hash_of(array_at(game.state.ctypes.data, (words,), np.uint64))

    return by_rule if own_key else by_fields


@functools.cache
def compile_must_play(rules: Rules, dtype: np.dtype) -> Any:
    rule: Any = checked(rules.knowledge.must_play)  # type: ignore[type-var]
    writes_vectors = hasattr(rule, "trusted")

    @entry
    def must_play(game: "CompiledGame") -> None:
        needed, actions = game.frame.needed, game.frame.num_actions
        copy_bytes(needed, game.frame.legal)
        rule(as_record(game.state, dtype), needed[: len(needed) if writes_vectors else actions])

    return must_play


def _secrets(rules: Rules, observer: Observer | None) -> tuple[Any, Any]:
    """Kernels that redraw what the mover cannot see, and that give a number for what it can."""
    if observer is None:
        return _no_secret, _no_secret
    (draw, shape, dtype), resample = observer, checked(rules.resample_hidden)  # type: ignore[type-var]

    @kernel
    def view_key(game: "CompiledGame", state: State) -> int:
        zero_bytes(np.int64(game.planes.ctypes.data), 8 * len(game.planes))
        if state.player != GAME_OVER:
            draw(state, state.player, array_at(game.planes.ctypes.data, shape, dtype))
        return _digest(game.planes)

    @kernel
    def redraw(game: "CompiledGame", state: State) -> None:
        mover, before, game.frame.certain = state.player, view_key(game, state), False
        resample(state, mover, game.frame.rng)  # type: ignore[misc]
        if state.player != mover or view_key(game, state) != before:
            raise ValueError("The game's resample_hidden() changed what the mover observes.")

    return redraw, view_key


@kernel
def _no_secret(game: "CompiledGame", state: State) -> int:
    return 0


@functools.cache
def _mover(rules: Rules) -> Any:
    step, can_evaluate = rules.step, rules.knowledge.evaluate is not None

    @kernel
    def move(game: "CompiledGame", state: State, action: int) -> None:
        frame = game.frame
        step(state, action, frame.rng)
        _collect(frame, state)
        game.moves += 1
        frame.weight *= frame.discount
        if game.moves >= frame.horizon:
            if can_evaluate and game.cuts_off and state.player != GAME_OVER:
                game.cut_off()
            frame.certain &= state.player == GAME_OVER
            state.player = GAME_OVER

    return move


@functools.cache
def _coder(coding: Callable[..., int] | None) -> Any:
    code_of = checked(coding) if coding else kernel(lambda state, action: action)

    @kernel
    def code(game: "CompiledGame", state: State, action: int) -> int:
        value = code_of(state, action)
        if not 0 <= value < game.frame.num_codes:
            raise ValueError("move_coding returned a code outside range(num_move_codes).")
        return value

    return code


def _drawer(rules: Rules, random_move: Callable[..., int] | None) -> Any:
    list_moves, random_move = rules.list_moves, random_move or rules.random_move
    draw: Any = random_move and checked(random_move)

    @kernel
    def drawn_move(game: "CompiledGame", state: State) -> int:
        action = draw(state, game.frame.rng)
        if not 0 <= action < game.frame.num_actions:
            raise ValueError("The game's random_move() returned no action of the game.")
        return action

    @kernel
    def any_legal_move(game: "CompiledGame", state: State) -> int:
        frame = game.frame
        list_moves(state, frame.legal, frame.num_actions)
        return frame.listed[below(frame.rng, _list_legal(frame))]

    return drawn_move if draw else any_legal_move


def _asker(rules: Rules, policy: Callable[..., int]) -> Any:
    list_moves, ask, draw = rules.list_moves, checked(policy), _drawer(rules, None)

    @kernel
    def users_move(game: "CompiledGame", state: State) -> int:
        frame = game.frame
        list_moves(state, frame.legal, frame.num_actions)
        copy_bytes(game.offered, frame.legal)
        action = ask(state, game.offered[: frame.num_actions], frame.rng)
        if action == -1:
            return draw(game, state)
        if not (0 <= action < frame.num_actions and frame.legal[action]):
            raise ValueError("playout_policy returned no legal action.")
        return action

    return users_move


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
        raise ValueError(STUCK)
    frame.num_listed = count
    return count


@kernel
def _digest(memory: np.ndarray) -> int:
    return np.int64(hash_of(memory) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def _decline(state: State, rng: Random, played: np.ndarray) -> bool:
    return False


@kernel
def _collect(frame: Frame, state: State) -> None:
    for player in range(len(state.rewards)):
        frame.returns[player] += frame.weight * state.rewards[player]
