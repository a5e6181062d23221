"""What a network sees of Go, AtariGo and NoGo: also the liberties and ladders."""

import itertools

import numpy as np

from mcps_envs.games.go.chains import reach_at
from mcps_envs.games.go.endgame import final_owners
from mcps_envs.games.go.ladders import is_caught
from mcps_envs.games.go.rules import black_lead, legal_points
from mcps_envs.games.go.tactics import last_stone, self_ataris
from mcps_envs.games.stones import empty_points
from mcps_envs.native.bitboards import add_at, count, nth_point, read, single, some
from mcps_envs.native.compiler import kernel
from mcps_envs.rules import Features, State

# Each of the first three is two planes: the mover's, then the opponent's.
STONES, IN_ATARI, TWO_LIBERTIES = range(0, 6, 2)
LIBERTIES, CHAIN_SIZE, LEGAL, LAST_MOVE, SELF_ATARI, RISKY_FOR_OPPONENT = range(6, 12)
IN_LADDER, STARTS_LADDER = range(12, 14)
KOMI, PASSED = range(14, 16)  # of Go alone. PASSED is negative if a second pass would lose.
_MANY = 8  # liberties or stones, beyond which more make no difference


@kernel
def draw_chains(state: State, player: int, planes: np.ndarray) -> None:
    empty = empty_points(state)
    add_at(planes[LAST_MOVE], last_stone(state), 1.0)
    for side in range(2):
        owner = player ^ side
        stones = read(state.stones, owner)
        add_at(planes[STONES + side], stones, 1.0)
        add_at(planes[SELF_ATARI + side], self_ataris(state, owner, empty), 1.0)
        while some(stones):
            point = nth_point(stones, 0)
            reach = reach_at(state, owner, point)
            chain, liberties = reach & stones, count(reach & empty)
            stones ^= chain
            add_at(planes[LIBERTIES], chain, min(liberties / _MANY, 1.0))
            add_at(planes[CHAIN_SIZE], chain, min(count(chain) / _MANY, 1.0))
            if liberties > 2:
                continue
            add_at(planes[(IN_ATARI if liberties == 1 else TWO_LIBERTIES) + side], chain, 1.0)
            for index in range(liberties):
                atari = single(empty, nth_point(reach & empty, index) if liberties == 2 else -1)
                if is_caught(state, owner, point, atari):
                    add_at(planes[IN_LADDER], chain, 1 / liberties)
                    add_at(planes[STARTS_LADDER], atari, 1.0 if side else -1.0)


@kernel
def draw_placement(state: State, player: int, planes: np.ndarray) -> None:
    draw_chains(state, player, planes)
    add_at(planes[LEGAL], read(state.legal, 0), 1.0)


@kernel
def draw_go(state: State, player: int, planes: np.ndarray) -> None:
    draw_chains(state, player, planes)
    add_at(planes[LEGAL], legal_points(state), 1.0)
    points, sign = read(state.points, 0), 2 * player - 1
    add_at(planes[KOMI], points, sign * state.komi / 7.5)
    if state.passes:
        add_at(planes[PASSED], points, -sign * np.sign(black_lead(state)))


_ALL_TURNS = tuple(itertools.product((0, 1), (0, 1), (0, 1)))[1:]
FEATURES = Features(draw_go, PASSED + 1, _ALL_TURNS, final_owners)
PLACEMENT_FEATURES = Features(draw_placement, KOMI, _ALL_TURNS)
