"""Counts of positions and solved games, by brute force over the compiled rules."""

import collections
import contextlib
import functools
import itertools

import numpy as np
import pytest

from mcps_envs import GAME_OVER, stone_at
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random
from mcps_envs.rules import copy_state, new_flags
from tests.envs.playing import start, stone_position

UNKNOWN, WON, LOST = range(3)  # for the player to move


def count_boards(env):
    """Breadth first, saving the state's bytes, which is faster than an env going back."""
    rules, _, root, mask, *_ = env.compiled_position()
    state, flags, rng = copy_state(root), new_flags(len(mask)), Random()
    memory, stones = state.base.view(np.uint8).data, state["stones"]
    seen, queue = {(stones.tobytes(), 0)}, collections.deque([(bytes(memory), mask.nonzero()[0])])
    while queue:
        saved, actions = queue.popleft()
        for action in actions.tolist():
            memory[:] = saved
            player, _ = rules.advance(state.base, rng, flags, len(mask), action)
            if (stones.tobytes(), player) not in seen:
                seen.add((stones.tobytes(), player))
                queue.append((bytes(memory), flags.nonzero()[0]))
    return len({board for board, _ in seen})


@kernel
def ternary(state):
    number = 0
    for point in range(state.board_size * state.board_size):
        number = 3 * number + stone_at(state, point) + 1
    return number


@kernel
def most_promising(mask, merit):
    best = -1
    for action in range(len(merit)):
        if mask[action] and (best < 0 or merit[action] > merit[best]):
            best = action
    return best


@functools.cache
def solver(rules):
    step, list_moves = rules.step, rules.list_moves

    @entry
    def solve(path, untried, merit, known, rng):
        """The verdict on `path[0]`. Moves that won elsewhere are tried first."""
        depth, points = 0, merit.shape[1]
        list_moves(path[0], untried[0], points)
        while depth >= 0:
            player = path[depth].player
            action = most_promising(untried[depth], merit[player])
            if action >= 0:
                path[depth + 1] = path[depth]
                child = path[depth + 1]
                step(child, action, rng)
                verdict = known[ternary(child)]
                if child.player == GAME_OVER:
                    verdict = LOST if child.rewards[player] > 0 else WON
                if verdict == UNKNOWN:  # solve it, and then come to this move again
                    depth += 1
                    list_moves(child, untried[depth], points)
                    continue
                if verdict == WON:
                    untried[depth, action] = 0
                    continue
                merit[player, action] += 1 << points - depth
            known[ternary(path[depth])] = WON if action >= 0 else LOST
            depth -= 1
        return known[ternary(path[0])]

    return solve


def winning_first_moves(game, size):
    points, winners = size * size, set()
    known, merit = np.zeros(3**points, np.int8), np.zeros((2, points), np.int64)
    for action in range(points):
        env = start(game, board_size=size)
        env.step(action)
        rules, _, state, *_ = env.compiled_position()
        path, untried = np.repeat(state.base, points + 1), new_flags(points + 1, points)
        if solver(rules)(path, untried, merit, known, Random()) == LOST:
            winners.add(env.action_to_text(action))
    return winners


@pytest.mark.parametrize(
    ("game", "size", "boards"),
    [("hex", 2, 32), ("hex", 3, 5_514), ("go", 2, 57), ("go", 3, 12_675)],  # Go: OEIS A094777
)
def test_reachable_boards(game, size, boards):
    assert count_boards(start(game, board_size=size)) == boards


def test_exactly_the_legal_go_boards_can_be_loaded():
    loaded = 0
    for a, b, c, d in itertools.product(".XO", repeat=4):
        with contextlib.suppress(ValueError):
            stone_position("go", f"{a}{b} {c}{d}")
            loaded += 1
    assert loaded == 57


@pytest.mark.parametrize(
    ("game", "size", "winners"),
    [
        ("hex", 3, "c1 a2 b2 c2 a3"),
        ("hex", 4, "d1 c2 b3 a4"),
        ("atari_go", 2, ""),
        ("atari_go", 3, "B1 A2 B2 C2 B3"),
        ("nogo", 3, "A1 B1 C1 A2 B2 C2 A3 B3 C3"),  # NoGo: Martin Müller's pages
        ("nogo", 4, ""),
    ],
)
def test_solved_games(game, size, winners):
    assert winning_first_moves(game, size) == set(winners.split())
