"""The machine code that takes each slot from its order to the learner's next turn.

A slot's phase says what comes next. So the code can leave a slot to Python, for a deal or for an
opponent's move, and can stop anywhere when its fuel is spent. It is compiled once for all games.
"""

from typing import Annotated

import numpy as np

from mcps_adapters.compiled.boards import NO_MOVE, Boards, begin, generator_of, restart
from mcps_agents.rl.opposition import MOST_STARTS
from mcps_agents.rl.vector.results import REST, START, STEP, Results
from mcps_envs.native.atomics import atomic_add
from mcps_envs.native.compiler import copy_bytes, fixed_entry, kernel
from mcps_envs.native.random import below, next_word, random_flag, uniform
from mcps_envs.native.structs import Method, Struct, struct_at
from mcps_envs.native.vectors import zero_bytes
from mcps_envs.rules import GAME_OVER

# The phases besides the orders. In the last three, a slot waits for Python.
NEW_GAME, DEALT, ANSWERED, PLAYING, AWAITS_DEAL, AWAITS_ANSWER, GAVE_UP = range(3, 10)

RANDOM, IN_PYTHON = 0, 1  # the opponents that have no `Replier`
CLAIMED, WAITING = 0, 8  # counters of slots, a cache line apart


class Replier(Struct):
    """An opponent in machine code."""

    reply: Method  # (thread): work on its slot, and set its action unless the fuel runs out


_REPLIER = Replier._numba_type_


class Episodes(Struct):
    """What all threads share."""

    boards: Boards
    results: Results
    seats: Annotated[np.ndarray, np.int64, 1]  # that the learner may draw
    pool: Annotated[np.ndarray, np.int64, 1]  # the opponents that it may draw
    thresholds: Annotated[np.ndarray, np.float64, 1]  # the running sums of their chances
    has_all_seats: bool  # whether the learner makes every move
    opening_moves: int
    forfeit_reward: float
    forfeit_gift: float  # to each of the others
    forfeit_truncates: bool
    deals: bool
    planes: int  # the address of the observations, or 0 if Python draws them
    plane_bytes: int  # of each

    phases: Annotated[np.ndarray, np.int8, 1]  # [slot]
    actions: Annotated[np.ndarray, np.int64, 1]  # [slot] -> to play next, or a seed for Python
    opponents: Annotated[np.ndarray, np.int64, 1]  # [slot] -> its place in `Thread.repliers`
    gains: Annotated[np.ndarray, np.float64, 2]  # [slot, seat] -> rewards not yet reported
    starts: Annotated[np.ndarray, np.int32, 1]  # [slot] -> games begun; 0 once the learner moves
    counters: Annotated[np.ndarray, np.int64, 1]
    share: int  # of the slots, that a thread claims at a time


class Thread(Struct):
    repliers: Annotated[np.ndarray, np.int64, 1]  # [opponent] -> RANDOM, IN_PYTHON or an address
    slot: int  # that it works on
    end: int  # of the slots that it has claimed
    fuel: int  # in moves
    action: int  # a replier's answer, or NO_MOVE
    playouts_left: int  # of a search that ran out of fuel


@fixed_entry
def work(episodes: Episodes, thread: Thread, fuel: int) -> bool:
    """Serve slots until the fuel is spent. Were there none left?"""
    thread.fuel, count = fuel, len(episodes.phases)
    while thread.fuel > 0:
        if thread.slot == thread.end:
            thread.slot = min(atomic_add(episodes.counters, CLAIMED, episodes.share), count)
            thread.end = min(thread.slot + episodes.share, count)
            if thread.slot == count:
                return True
        phase = episodes.phases[thread.slot] = _serve(episodes, thread, thread.slot)
        if phase >= AWAITS_DEAL:
            atomic_add(episodes.counters, WAITING, 1)
        thread.slot += phase == REST or phase >= AWAITS_DEAL
    return False


@kernel
def _serve(episodes: Episodes, thread: Thread, slot: int) -> int:
    """Take a slot through its next phase, and return the one after."""
    boards, phase, action = episodes.boards, episodes.phases[slot], episodes.actions[slot]
    if phase in (STEP, ANSWERED):
        if phase == STEP:
            episodes.starts[slot] = 0
            if boards.players[slot] == GAME_OVER:  # the learner was idle: see `Opposition`
                return _report(episodes, slot)
        if not boards.masks[slot, action]:
            return _forfeit(episodes, slot)
        _play(episodes, slot, action)
    elif phase == START:
        return _draw_players(episodes, slot)
    elif phase == NEW_GAME:
        return _set_up(episodes, slot)
    elif phase == DEALT:
        begin(boards, slot)
    elif phase != PLAYING:
        return phase
    return _play_others(episodes, thread, slot)


@kernel
def _draw_players(episodes: Episodes, slot: int) -> int:
    rng, results = generator_of(episodes.boards, slot), episodes.results
    results.seats[slot] = episodes.seats[below(rng, len(episodes.seats))]
    drawn, number = 0, uniform(rng)
    while drawn + 1 < len(episodes.pool) and number >= episodes.thresholds[drawn]:
        drawn += 1
    results.opponents[slot], episodes.opponents[slot] = drawn, episodes.pool[drawn]
    episodes.starts[slot] = 0
    return NEW_GAME


@kernel
def _set_up(episodes: Episodes, slot: int) -> int:
    if episodes.starts[slot] == MOST_STARTS:
        return GAVE_UP
    episodes.starts[slot] += 1
    for seat in range(episodes.gains.shape[1]):
        episodes.gains[slot, seat] = episodes.results.returns[slot, seat] = 0.0
    if episodes.deals:
        return _leave_to_python(episodes, slot, AWAITS_DEAL)
    restart(episodes.boards, slot)
    return DEALT


@kernel
def _leave_to_python(episodes: Episodes, slot: int, phase: int) -> int:
    episodes.actions[slot] = next_word(generator_of(episodes.boards, slot)) >> np.uint64(1)
    return phase


@kernel
def _play_others(episodes: Episodes, thread: Thread, slot: int) -> int:
    """Play the opening and the opponent's moves."""
    boards, seat = episodes.boards, episodes.results.seats[slot]
    while thread.fuel > 0:
        player, is_opening = boards.players[slot], boards.turns[slot] < episodes.opening_moves
        replier = RANDOM if is_opening else thread.repliers[episodes.opponents[slot]]
        if player == GAME_OVER and boards.turns[slot] <= episodes.opening_moves:
            return NEW_GAME
        if player == GAME_OVER or ((player == seat or episodes.has_all_seats) and not is_opening):
            return _report(episodes, slot)
        if replier == IN_PYTHON:
            return _leave_to_python(episodes, slot, AWAITS_ANSWER)
        if replier == RANDOM:
            rng = generator_of(boards, slot)
            thread.action = random_flag(boards.masks[slot], boards.num_actions, rng)
        else:
            struct_at(replier, _REPLIER).reply(thread)
        if thread.action != NO_MOVE:
            _play(episodes, slot, thread.action)
        thread.fuel -= 1
    return PLAYING


@kernel
def _play(episodes: Episodes, slot: int, action: int) -> None:
    episodes.boards.move(slot, action)
    for seat in range(episodes.gains.shape[1]):
        episodes.gains[slot, seat] += episodes.boards.rewards[slot, seat]


@kernel
def _forfeit(episodes: Episodes, slot: int) -> int:
    for seat in range(episodes.gains.shape[1]):
        is_loser = seat == episodes.results.seats[slot]
        episodes.gains[slot, seat] += episodes.forfeit_reward if is_loser else episodes.forfeit_gift
    zero_bytes(np.int64(episodes.boards.masks[slot].ctypes.data), episodes.boards.num_actions)
    episodes.boards.players[slot] = GAME_OVER
    _report(episodes, slot)
    episodes.results.truncated[slot] = episodes.forfeit_truncates
    return REST


@kernel
def _report(episodes: Episodes, slot: int) -> int:
    """Show the learner its turn. Gains before its first move come with its first step."""
    boards, results = episodes.boards, episodes.results
    is_over = boards.players[slot] == GAME_OVER
    has_moved = episodes.starts[slot] == 0
    is_idle = is_over and not has_moved
    results.terminated[slot] = is_over and not is_idle
    for seat in range(episodes.gains.shape[1]):
        paid = results.all_rewards[slot, seat] = episodes.gains[slot, seat] if has_moved else 0.0
        results.returns[slot, seat] += paid
        episodes.gains[slot, seat] -= paid
    results.rewards[slot] = results.all_rewards[slot, results.seats[slot]]
    results.truncated[slot] = False
    if episodes.has_all_seats and not is_over:
        results.seats[slot] = boards.players[slot]
    copy_bytes(results.masks[slot], boards.masks[slot][: boards.num_actions])
    for action in range(boards.num_actions if is_idle else 0):
        results.masks[slot, action] = 1
    if episodes.planes:
        boards.draw(slot, results.seats[slot], episodes.planes + slot * episodes.plane_bytes)
    return REST
