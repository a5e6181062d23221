"""Ending a game of Go whose winner is no longer in doubt.

Once every move wins, or none does, a search for the win plays noise. So the komi moves until points
matter again, and the moves that change no point's owner are ruled out. With none left, it passes.
"""

import numpy as np

from mcps_envs.games.chains import beside, capturing_moves
from mcps_envs.games.go_knowledge import SMALL_SACRIFICE, informed_move, is_sane
from mcps_envs.games.go_rules import area, black_lead, play, playout_moves
from mcps_envs.games.tactics import self_ataris
from mcps_envs.native.bitboards import add_at, nth_point, pack, read, single, some, to_flags
from mcps_envs.native.compiler import entry
from mcps_envs.native.random import Random
from mcps_envs.rules import GAME_OVER, State, new_flags

_PLAYOUTS = 48
_SETTLED = 0.85  # the share of playouts that must agree on a point's owner
_CAUTION = 0.1  # the share of playouts that a winner lets the new komi turn into losses


def wind_down(state: State, mask: np.ndarray, rng: np.random.Generator) -> None:
    mover, passing = int(state["player"]), int(state["board_size"]) ** 2
    owned, leads = new_flags(2, passing, dtype=np.float32), np.zeros(_PLAYOUTS)
    _play_out(np.repeat(state.base, 2), Random(state=rng.integers(2**63)), owned, leads)
    mine, theirs = owned[[mover, 1 - mover], :passing] / _PLAYOUTS
    unsettled = np.maximum.reduce([mine, theirs, 1 - mine - theirs]) < _SETTLED

    useful, words = new_flags(passing), len(state["points"])
    outlook = np.zeros(2, [("points", np.uint64, words)])
    outlook["points"] = [pack(np.flatnonzero(each), words) for each in (unsettled, mine > 0.5)]
    _useful_moves(state.base, outlook, useful)
    useful = useful[: len(mask)] & mask

    side = 1 - 2 * mover
    margins, is_ahead = side * leads, side * black_lead(state) > 0
    is_winning = np.median(margins) > 0
    if useful.any():
        mask[:] = useful
    elif mask[passing] and (is_ahead or not is_winning):
        mask[:passing] = 0
    goal = np.quantile(margins, _CAUTION if is_winning else 0.5, method="lower")
    state["komi"] += side * (max(goal - 0.5, 0) if is_winning else goal - 0.5)


@entry
def _play_out(states: np.ndarray, rng: Random, owned: np.ndarray, leads: np.ndarray) -> None:
    """Count how often each side ends up with each point, from `states[0]`."""
    for playout in range(len(leads)):
        states[1] = states[0]
        state = states[1]
        state.passes = 0  # or a pass by the last player would leave dead stones on the board
        while state.player != GAME_OVER:
            play(state, informed_move(state, rng))
        black, white = area(state, 0), area(state, 1)
        add_at(owned[0], black & ~white, 1.0)
        add_at(owned[1], white & ~black, 1.0)
        leads[playout] = black_lead(state)


@entry
def _useful_moves(base: np.ndarray, outlook: np.ndarray, useful: np.ndarray) -> None:
    """Those on unsettled points, and those that help to take dead stones off the board."""
    state, player = base[0], base[0].player
    moves = playout_moves(state)
    unsettled = moves & read(outlook[0].points, 0)
    dead = read(state.stones, 1 - player) & read(outlook[1].points, 0)
    to_flags(unsettled & ~self_ataris(state, player, unsettled), useful, 0)
    attacks, captures = moves & beside(state, dead), capturing_moves(state, player)
    while some(attacks):
        point = nth_point(attacks, 0)
        useful[point] |= is_sane(state, point, captures, SMALL_SACRIFICE)
        attacks ^= single(attacks, point)
