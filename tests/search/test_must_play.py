"""Hex's must-play regions, against searches that know nothing of them."""

import numpy as np
import pytest

from mcps_agents import make_agent
from mcps_envs.games.hex.connections import must_play
from mcps_envs.native.compiler import entry
from mcps_envs.rules import new_flags
from tests.envs.playing import start
from tests.search.brute_force import move_values, random_positions
from tests.search.planning import position_of


@entry
def _fill(base, mask):
    must_play(base[0], mask)


def region(env):
    mask = new_flags(env.board_size**2)
    _fill(position_of(env).position.state.base, mask)
    return set(np.flatnonzero(mask).tolist())


@pytest.mark.kernels
def test_every_move_outside_the_region_loses():
    left_out = 0
    for env, referee in random_positions("hex", 4, 150, 5, 11):
        values = move_values(referee)
        outside = values.keys() - region(env)
        assert all(values[move] == -1 for move in outside)
        left_out += len(outside)
    assert left_out > 300


def test_proofs_on_a_larger_board_are_those_without_it():
    agents = [
        make_agent("mcps:solver=true,transpositions=true,playouts=3000000", must_play_after=after)
        for after in (0, 1)
    ]
    for env, _ in random_positions("hex", 6, 40, 20, 24):
        plain, helped = (agent.search(env) for agent in agents)
        assert plain.proven and helped.proven and plain.value == helped.value


@pytest.mark.kernels
@pytest.mark.parametrize("size", [3, 8, 11, 19])
def test_a_wall_with_one_gap_must_be_blocked_there(size):
    env, gap = start("hex", board_size=size), size // 2
    for row in range(size):
        if row != gap:
            env.step(row * size)
            if row < size - 1:
                env.step(row * size + size - 1)
    assert region(env) <= {gap * size, gap * size + 1, (gap - 1) * size + 1, (gap + 1) * size + 1}


def test_a_looser_bound_on_returns_is_not_taken_for_a_win():
    result = make_agent("strong:max_return=5,seed=0").search(start("hex", board_size=4))
    assert result.value <= 1


def test_strong_proves_the_first_moves_of_hex_5():
    agent, winners = make_agent("strong:playouts=2000000,seed=0"), set()
    for action in range(13):  # the others are these, turned round
        env = start("hex", board_size=5)
        env.step(action)
        result = agent.search(env)
        assert result.proven
        winners |= {env.action_to_text(action)} if result.value == -1 else set()
    assert winners == {"e1", "b2", "c2", "d2", "e2", "b3", "c3"}
