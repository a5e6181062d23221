"""Playouts draw each allowed move equally often. Seeded chi-squared tests."""

import collections
import functools
import math

import numpy as np
import pytest
from scipy import stats

from mcps_envs.games.go import playout as go_playout
from mcps_envs.games.hex.rules import finish
from mcps_envs.native.compiler import entry
from mcps_envs.native.random import Random
from mcps_envs.rules import copy_state, new_flags
from tests.envs import referees
from tests.envs.playing import GAMES, contents, is_over, legal, play_on, start
from tests.envs.test_bitboards import draw_subset, scratch

pytestmark = pytest.mark.kernels

SIGNIFICANCE = 1e-6  # there are some hundreds of tests in all


def assert_uniform(counts):
    assert len(counts) == 1 or stats.chisquare(list(counts)).pvalue > SIGNIFICANCE


@functools.cache
def sampler(random_move):
    @entry
    def sample(state, rng, draws):
        for index in range(len(draws)):
            draws[index] = random_move(state, rng)

    return sample


def playout_moves(env):
    """Any legal move, except that Go fills no true eye and passes only when it must."""
    if env.name != "go":
        return legal(env)
    *points, passing = legal(env)
    stones = [set(side) for side in contents(env)]
    player = env.agents.index(env.agent_selection)
    eyes = referees.true_eyes(env.board_size, stones[player], stones[1 - player])
    return [point for point in points if point not in eyes] or [passing]


@pytest.mark.parametrize("size", [7, 12, 19])
@pytest.mark.parametrize("game", GAMES)
def test_random_move(game, size):
    options = {"hex": {"swap": True}, "go": {"ko": "simple"}}.get(game, {})
    env, rng = start(game, board_size=size, **options), Random(state=size)
    while not is_over(env):
        rules, _, state, *_ = env.compiled_position()
        moves = playout_moves(env)
        draws = np.zeros(1000 * len(moves), np.int64)
        sampler(rules.random_move)(state, rng, draws)
        counts = np.bincount(draws)
        assert np.flatnonzero(counts).tolist() == moves
        assert_uniform(counts[moves])
        play_on(env, 2 * size + 1 if env.moves else 1, seed=len(env.moves))


@entry
def finish_go(states, rng, played, boards):
    """Each playout begins from `states[0]`, and leaves its stones in a row of `boards`."""
    for index in range(len(boards)):
        states[1] = states[0]
        go_playout.finish(states[1], rng, played)
        for player in range(2):
            boards[index, player] = states[1].stones[player, 0]


def go_endings(env, moves, count):
    """Who played where, and how often each board came up, in playouts of so many moves."""
    states = np.repeat(env.compiled_position().state.base, 2)
    states["max_moves"] = states["moves"] + moves
    played, boards = new_flags(2, env.board_size**2 + 1), np.zeros((count, 2), np.uint64)
    finish_go(states, Random(state=moves), played, boards)
    return played, collections.Counter(map(tuple, boards.tolist()))


def odds_of_boards(env, moves):
    """The same odds exactly, by playing every line in the env."""
    if moves == 0 or is_over(env):
        return {tuple(sum(1 << point for point in side) for side in contents(env)): 1}
    odds, state, choices = collections.Counter(), env.clone_state(), playout_moves(env)
    for move in choices:
        env.step(move)
        odds.update({k: p / len(choices) for k, p in odds_of_boards(env, moves - 1).items()})
        env.restore_state(state)
    return odds


@pytest.mark.parametrize("opening", ["b1 a1", "a2 c3 b1 b3 b2 pass", "b1 c2 a2 b2 pass c1"])
def test_a_whole_go_playout_has_the_odds_of_single_moves(opening):
    env = start("go", opening, board_size=3, ko="simple")
    (_, seen), odds = go_endings(env, 4, 30_000), odds_of_boards(env, 4)
    assert seen.keys() == odds.keys()
    expected = [30_000 * odds[board] for board in seen]
    assert stats.chisquare([*seen.values()], expected).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("size", [7, 19])
def test_a_whole_go_playout_begins_with_any_move_but_an_eye(size):
    env = start("go", board_size=size, ko="simple")
    for _ in range(4):
        played, _ = go_endings(env, 1, 20 * size**2)
        player = env.agents.index(env.agent_selection)
        assert np.flatnonzero(played[player]).tolist() == playout_moves(env)
        assert not played[1 - player].any()
        if is_over(play_on(env, size**2 // 4 | 1, seed=size)):
            break


@pytest.mark.parametrize("size", [1, 3, 4, 6])
@pytest.mark.parametrize("words", [2, 4, 8])
def test_random_subset(words, size):
    points = np.linspace(0, 64 * words - 1, 7).astype(int)
    state, rng, seen = scratch(points, words), Random(state=size), collections.Counter()
    subset = state.out[0]
    for _ in range(10_000):
        draw_subset(state, size, rng)
        seen[subset.tobytes()] += 1
    assert len(seen) == math.comb(7, size)
    assert_uniform(seen.values())


@entry
def fill(state, rng, played):
    return finish(state, rng, played)


def fills(env, count):
    """Each fill's flags of who played where, and Black's reward."""
    root, rng = env.compiled_position().state, Random(state=1)
    state, played = copy_state(root), new_flags(2, env.board_size**2)
    for _ in range(count):
        state.base[0], played[:] = root, 0
        assert fill(state, rng, played)
        yield played, state["rewards"][0]


@pytest.mark.parametrize("moves", ["", "b2", "b2 a1"])
def test_a_hex_fill_is_any_way_to_share_the_empty_cells(moves):
    env = start("hex", moves, board_size=3)
    seen = collections.Counter(played.tobytes() for played, _ in fills(env, 10_000))
    assert len(seen) == math.comb(len(legal(env)), len(legal(env)) // 2)
    assert_uniform(seen.values())


@pytest.mark.parametrize("size", [11, 16, 19])
def test_a_hex_fill_favours_no_cell_of_a_large_board(size):
    total = sum(played[0].astype(int) for played, _ in fills(start("hex", board_size=size), 4000))
    # Each cell's count is binomial with p near 1/2, which has half a Poisson count's variance.
    statistic = 2 * stats.chisquare(total[: size**2]).statistic
    assert stats.chi2.sf(statistic, size**2 - 1) > SIGNIFICANCE


@pytest.mark.parametrize("moves", [0, 1, 2])
@pytest.mark.parametrize("size", [2, 5, 11, 12, 16, 17, 19])
def test_a_hex_fill_alternates_and_names_the_winner(size, moves):
    env = play_on(start("hex", board_size=size), moves)
    for played, reward in fills(env, 30):
        black, white = (set(np.flatnonzero(flags).tolist()) for flags in played)
        assert sorted([*black, *white]) == legal(env)
        black |= contents(env)[0].keys()
        assert len(black) == (size**2 + 1) // 2
        assert reward == (1 if referees.hex_connected(size, 0, black) else -1)


@pytest.mark.parametrize(("moves", "fills"), [("", False), ("a1", False), ("a1 swap", True)])
def test_hex_is_not_filled_while_a_swap_may_come(moves, fills):
    state = copy_state(start("hex", moves, board_size=3, swap=True).compiled_position().state)
    assert fill(state, Random(), new_flags(2, 10)) == fills
