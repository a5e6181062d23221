"""What the games know about good play, against plain versions of the same ideas."""

import itertools

import numpy as np
import pytest

from mcps_envs.games.go import rules as go_rules
from mcps_envs.games.go import shapes as go_shapes
from mcps_envs.games.go import tactics
from mcps_envs.games.hex import knowledge as hex_knowledge
from mcps_envs.native.bitboards import to_flags
from mcps_envs.native.compiler import entry
from mcps_envs.rules import new_flags
from tests.envs import referees
from tests.search.brute_force import random_positions

# MoGo's shapes, for a move in the centre. X and O are the two colours, either way round.
SHAPES = [
    *["XOX ... ???", "XO. ... ???", "XO? X.. ?.?"],  # hane
    "?X? O.O ooo",  # wedge
    *["X.? O.? ###", "?X? O.o ###", "?XO ?.x ###", "?XO O.? ###"],  # on the edge
]
CUT, NO_CUT = "XO? O.? ???", ["XO? O.O ?.?", "XO? O.. ?O?"]
MEANING = {"?": "XO.#", "x": "O.#", "o": "X.#"}


def fits(shape, square):
    return all(
        seen in MEANING.get(wanted, wanted) for wanted, seen in zip(shape, square, strict=True)
    )


def is_good_shape(square):
    for turns, flip, swap in itertools.product(range(4), (1, -1), ("XO", "OX")):
        text = " ".join(map("".join, np.rot90(square, turns)[::flip]))
        text = text.translate(str.maketrans("XO", swap))
        is_cut = fits(CUT, text) and not any(fits(shape, text) for shape in NO_CUT)
        if is_cut or any(fits(shape, text) for shape in SHAPES):
            return True
    return False


@entry
def go_features(base, flags):
    state = base[0]
    to_flags(go_shapes.good_shapes(state), flags[0], 0)
    to_flags(tactics.self_ataris(state, state.player, go_rules.legal_points(state)), flags[1], 0)


@entry
def bridge_answers(base, flags):
    to_flags(hex_knowledge.answers(base[0]), flags[0], 0)


def features(function, env):
    flags = new_flags(2, 512)
    function(env.compiled_position().state.base, flags)
    return [set(np.flatnonzero(row).tolist()) for row in flags]


@pytest.mark.parametrize("size", [5, 11])
def test_go_shapes_match_their_diagrams(size):
    for env, referee in random_positions("go", size, 12, size, size * size // 2):
        board = np.full(size * size, ".")
        board[list(referee.stones[0])], board[list(referee.stones[1])] = "X", "O"
        board = np.pad(board.reshape(size, size), 1, constant_values="#")
        squares = np.lib.stride_tricks.sliding_window_view(board, (3, 3)).reshape(-1, 3, 3)
        expected = {point for point in referee.empty() if is_good_shape(squares[point])}
        assert features(go_features, env)[0] == expected


def test_self_ataris_are_the_quiet_moves_that_leave_one_liberty():
    for env, referee in random_positions("go", 7, 30, 15, 50):

        def liberties(point, referee=referee):
            chain = referees.flood(7, {point}, referee.stones[referee.player])
            return {near for stone in chain for near in referees.around(7, stone)} - chain

        quiet = [point for point in referee.legal() - {49} if not referee.captures(point)]
        expected = {point for point in quiet if len(liberties(point) & referee.empty()) == 1}
        assert features(go_features, env)[1] == expected


def test_hex_answers_an_intrusion_into_a_bridge():
    ring, size, answered = [(-1, 0), (-1, 1), (0, 1), (1, 0), (1, -1), (0, -1)], 6, 0
    for env, referee in random_positions("hex", size, 150, 2, 20):
        row, column = divmod(env.moves[-1], size)
        cells = [(row + down, column + right) for down, right in ring]
        points = [r * size + c if 0 <= r < size and 0 <= c < size else None for r, c in cells]
        own = [
            point in referee.stones[referee.player] or not 0 <= cell[referee.player] < size
            for point, cell in zip(points, cells, strict=True)
        ]
        expected = {points[i - 1] for i in range(6) if own[i - 2] and own[i]} & referee.empty()
        assert features(bridge_answers, env)[0] == expected
        answered += bool(expected)
    assert answered > 10
