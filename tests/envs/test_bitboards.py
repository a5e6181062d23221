"""Each bit trick against its plain twin, at every width."""

import random

import numpy as np
import pytest

from mcps_envs.games.go import rules as go_rules
from mcps_envs.games.go.chains import beside
from mcps_envs.games.hex.grid import grow
from mcps_envs.games.stones import empty_points
from mcps_envs.native import bitboards as bits
from mcps_envs.native.bitboards import pack, read, unpack
from mcps_envs.native.compiler import entry
from mcps_envs.native.random import Random
from mcps_envs.native.vectors import store, where
from mcps_envs.rules import copy_state, new_flags, new_state
from tests.envs import referees
from tests.envs.playing import SIZES, start

pytestmark = pytest.mark.kernels

every_width = pytest.mark.parametrize("words", [2, 4, 8])


def point_sets(points):
    """Sets of every density, with the empty and the full one and those at a word's ends."""
    generator = random.Random(points)
    sizes = [0, points, *(generator.randrange(points) for _ in range(40))]
    ends = [{point} for point in range(points) if point % 64 in (0, 63)]
    return [set(generator.sample(range(points), size)) for size in sizes] + ends


def scratch(points, words):
    state = new_state(
        1,
        given=(np.uint64, (words,)),
        out=(np.uint64, (4, words)),
        labels=(np.uint16, (64 * words,)),
    )
    state.given = pack(sorted(points), words)
    return state


def as_set(board):
    return set(unpack(board).tolist())


@entry
def apply_all(state, distance, point, flags):
    board = read(state.given, 0)
    store(state.out, 0, bits.forward(board, distance))
    store(state.out, 1, bits.backward(board, distance))
    store(state.out, 2, bits.single(board, point))
    store(state.out, 3, ~board)
    bits.to_flags(board, flags, 0)
    bits.label(state.labels, 0, board, 300)
    return bits.count(board), bits.some(board), bits.width(board)


@entry
def place_and_test(state, shape, point):
    board = read(state.given, 0)
    store(state.out, 0, bits.placed(board, shape, point))
    store(state.out, 1, where(bits.is_thin(board), ~(board ^ board), 0))


@entry
def list_points(state, points):
    for n in range(len(points)):
        points[n] = bits.nth_point(read(state.given, 0), n)


@entry
def draw_subset(state, size, rng):
    store(state.out, 0, bits.random_subset(read(state.given, 0), size, rng))


@entry
def hex_neighbourhood(state, out):
    store(out.out, 0, grow(state, read(out.given, 0)) & read(state.points, 0))


@entry
def go_neighbourhood(state, out):
    store(out.out, 0, beside(state, read(out.given, 0)) & read(state.points, 0))


@entry
def find_eyes(state, player, out):
    store(out.out, 0, go_rules.true_eyes(state, player) & empty_points(state))


def test_a_bitboard_is_the_narrowest_that_fits():
    assert [bits.words_for(size**2) for size in SIZES] == [2, 2, 2, 2, 4, 4, 8, 8]


@every_width
def test_shapes_are_placed_and_thin_sets_are_told(words):
    everything, generator = set(range(64 * words)), random.Random(0)
    twins = [{5 + 64 * a, 5 + 64 * b} for a in range(words) for b in range(a)]
    for points in point_sets(64 * words) + twins:
        state, point = scratch(points, words), generator.randrange(64 * words)
        shape = generator.sample(range(64), 9)
        place_and_test(state, np.uint64(sum(1 << bit for bit in shape)), point)
        assert as_set(state.out[0]) == {point + bit - bits.MIDDLE for bit in shape} & everything
        assert as_set(state.out[1]) == (everything if len(points) <= 1 else set())


@every_width
def test_set_operations(words):
    everything, generator = set(range(64 * words)), random.Random(0)
    for points in point_sets(64 * words):
        state, flags = scratch(points, words), new_flags(64 * words)
        state.labels, flags[:] = 7, 7
        distance, point = generator.randrange(64), generator.choice([-1, *points])
        assert apply_all(state, distance, point, flags) == (len(points), bool(points), words)
        assert list(map(as_set, state.out)) == [
            {p + distance for p in points} & everything,
            {p - distance for p in points} & everything,
            {point} & everything,
            everything - points,
        ]
        assert flags.tolist() == [1 if p in points else 7 for p in range(len(flags))]
        assert state.labels.tolist() == [300 if p in points else 7 for p in range(64 * words)]


@every_width
def test_nth_point_counts_in_order(words):
    for points in point_sets(64 * words):
        listed = np.zeros(len(points), np.int64)
        list_points(scratch(points, words), listed)
        assert listed.tolist() == sorted(points)


@every_width
def test_a_random_subset_is_a_subset_of_that_size(words):
    rng = Random()
    for points in point_sets(64 * words):
        for size in {0, len(points) // 3, (len(points) + 1) // 2, len(points)}:
            state = scratch(points, words)
            draw_subset(state, size, rng)
            assert as_set(state.out[0]) <= points and len(as_set(state.out[0])) == size


@pytest.mark.parametrize("size", SIZES)
def test_neighbours_do_not_wrap_round_the_board(size):
    hex_state, go_state = (
        start(game, board_size=size).compiled_position().state for game in ("hex", "go")
    )
    for points in [*point_sets(size**2), *({point} for point in range(size**2))]:
        out = scratch(points, bits.words_for(size**2))
        hex_neighbourhood(hex_state, out)
        six = [referees.around(size, point, referees.HEXAGONAL) for point in points]
        assert as_set(out.out[0]) == points.union(*six)
        go_neighbourhood(go_state, out)
        assert as_set(out.out[0]) == set().union(*(referees.around(size, p) for p in points))


@pytest.mark.parametrize("size", [3, *SIZES])
def test_true_eyes(size):
    state, generator = (
        copy_state(start("go", board_size=size).compiled_position().state),
        random.Random(0),
    )
    words, eyes = bits.words_for(size**2), 0
    for trial in range(100):
        owners = generator.choices(["mine", "theirs", "empty"], [6, 2, 2], k=size**2)
        mine, theirs = ({p for p, o in enumerate(owners) if o == x} for x in ("mine", "theirs"))
        player, out = trial % 2, scratch((), words)
        state.stones[player], state.stones[1 - player] = (
            pack(sorted(s), words) for s in (mine, theirs)
        )
        find_eyes(state, player, out)
        assert as_set(out.out[0]) == referees.true_eyes(size, mine, theirs)
        eyes += len(as_set(out.out[0]))
    assert eyes
