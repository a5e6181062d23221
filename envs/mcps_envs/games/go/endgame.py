"""Ending a game of Go: playouts tell who owns each point, and so which stones are dead."""

from collections.abc import Sequence

import numpy as np

from mcps_envs.games.go.chains import beside, capturing_moves
from mcps_envs.games.go.knowledge import SMALL_SACRIFICE, informed_move, is_sane
from mcps_envs.games.go.rules import area, black_lead, play, playout_moves
from mcps_envs.games.go.tactics import self_ataris
from mcps_envs.native.bitboards import add_at, nth_point, pack, read, single, some, to_flags, unpack
from mcps_envs.native.compiler import entry
from mcps_envs.native.random import Random
from mcps_envs.rules import GAME_OVER, State, new_flags

_PLAYOUTS = 48
_SETTLED = 0.85  # the share of playouts that must agree on a point's owner
_CAUTION = 0.1  # the share of playouts that a winner lets the new komi turn into losses
_JUDGING_PLAYOUTS = 200  # with each side moving first
_DEAD = 0.6  # the share of playouts in which the opponent must get a chain's points


def wind_down(state: State, mask: np.ndarray, rng: np.random.Generator) -> None:
    """Give a game whose winner is no longer in doubt a goal that is still open.

    Once every move wins, or none does, a search for the win plays noise. So the komi moves until
    points matter again, and the moves that change no point's owner are ruled out. With none left,
    the mover passes.
    """
    mover, passing = int(state["player"]), int(state["board_size"]) ** 2
    owned, leads = _ownership(state, rng, _PLAYOUTS)
    mine, theirs = owned[[mover, 1 - mover]]
    unsettled = np.maximum.reduce([mine, theirs, 1 - mine - theirs]) < _SETTLED
    useful = _useful(state, mask, np.flatnonzero(unsettled), np.flatnonzero(mine > 0.5))

    side = 1 - 2 * mover
    margins, is_ahead = side * leads, side * black_lead(state) > 0
    is_winning = np.median(margins) > 0
    if useful.any():
        mask[:] = useful
    elif mask[passing] and (is_ahead or not is_winning):
        mask[:passing] = 0
    goal = np.quantile(margins, _CAUTION if is_winning else 0.5, method="lower")
    state["komi"] += side * (max(goal - 0.5, 0) if is_winning else goal - 0.5)


def final_owners(state: State, rng: np.random.Generator) -> np.ndarray:
    """By point, from 1 if it is surely Black's to -1 if it is surely White's."""
    black, white = _ownership(state, rng, _PLAYOUTS // 2)[0]
    return black - white


def judge_chains(states: Sequence[State], rng: np.random.Generator) -> dict[str, list[list[int]]]:
    """The chains that are alive, dead and in seki. `states` is one board with each side to move."""
    for state in states:  # the move cap must not cut the playouts short
        state["max_moves"] = state["moves"] + 4 * state["board_size"] ** 2
    owned = np.mean([_ownership(state, rng, _JUDGING_PLAYOUTS)[0] for state in states], axis=0)
    stays_neutral = owned.sum(axis=0) < 0.5
    board = states[0]
    chains: dict[str, list[list[int]]] = {"alive": [], "dead": [], "seki": []}
    for player in (0, 1):
        stones = np.array(unpack(board["stones"][player]), int)
        labels = board["chain_at"][player, stones]
        for label in dict.fromkeys(labels):
            chain = stones[labels == label]
            if owned[1 - player, chain].mean() > _DEAD:
                status = "dead"
            else:
                status = "seki" if stays_neutral[board["neighbours"][chain]].any() else "alive"
            chains[status].append(chain.tolist())
    return chains


def cleanup_moves(state: State, mask: np.ndarray, dead: Sequence[int]) -> list[int]:
    """The moves of `mask` that help to capture the opponent's stones on the points `dead`.

    A sacrifice is offered only when no liberty can be filled safely.
    """
    targets = np.intersect1d(unpack(state["stones"][1 - state["player"]]), dead).astype(int)
    beside_targets, nowhere = np.unique(state["neighbours"][targets]).astype(int), targets[:0]
    safe = _useful(state, mask, beside_targets, nowhere)
    return np.flatnonzero(safe if safe.any() else _useful(state, mask, nowhere, targets)).tolist()


def _ownership(
    state: State, rng: np.random.Generator, playouts: int
) -> tuple[np.ndarray, np.ndarray]:
    """The share of playouts in which each player gets each point, and Black's lead in each."""
    points = int(state["board_size"]) ** 2
    owned, leads = new_flags(2, points, dtype=np.float32), np.zeros(playouts)
    _play_out(np.repeat(state.base, 2), Random(state=rng.integers(2**63)), owned, leads)
    return owned[:, :points] / playouts, leads


def _useful(state: State, mask: np.ndarray, unsettled: np.ndarray, mine: np.ndarray) -> np.ndarray:
    """The part of `mask` that is worth playing, given the unsettled points and the mover's own."""
    useful, words = new_flags(int(state["board_size"]) ** 2), len(state["points"])
    outlook = np.zeros(2, [("points", np.uint64, words)])
    outlook["points"] = [pack(unsettled, words), pack(mine, words)]
    _useful_moves(state.base, outlook, useful)
    return useful[: len(mask)] & mask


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
