"""Particular positions of the stone games."""

import numpy as np
import pytest

from mcps_agents import MCPSAgent
from tests.envs.playing import contents, is_over, legal, start, stone_position

KO = "B3 C3 A2 D2 B1 C1 C2 B2"  # on 4x4: White has just taken at B2, and C2 would take back


def allows(env, move):
    return env.text_to_action(move) in legal(env)


@pytest.mark.parametrize(
    ("game", "names"),
    [("hex", "a1 i1 a9 i9"), ("go", "A9 J9 A1 J1"), ("nogo", "A9 J9 A1 J1")],
)
def test_the_corners_names(game, names):
    env = start(game, board_size=9)
    assert [env.action_to_text(action) for action in (0, 8, 72, 80)] == names.split()


def test_hex_connects_along_one_diagonal_only():
    assert start("hex", "c1 a1 b2 b1 a3", board_size=3).rewards == {"player_0": 1, "player_1": -1}
    assert not is_over(start("hex", "a1 c1 b2 b1 c3", board_size=3))


def test_a_hex_swap_transposes_and_recolours():
    env = start("hex", "b1 swap", board_size=3, swap=True)
    assert contents(env) == ({}, {env.text_to_action("a2"): 1})
    assert env.agent_selection == "player_0" and allows(env, "b1") and not allows(env, "swap")


@pytest.mark.parametrize("ko", ["positional", "simple"])
def test_a_ko_is_shown_and_can_be_retaken_only_after_other_moves(ko):
    env = start("go", KO, board_size=4, ko=ko)
    assert not allows(env, "C2")
    assert np.argwhere(env.last()[0]["observation"][..., 3]).tolist() == [[2, 2]]
    assert allows(start("go", f"{KO} A4 D4", board_size=4, ko=ko), "C2")


@pytest.mark.parametrize("ko", ["positional", "simple"])
def test_a_capture_that_only_looks_like_a_ko(ko):
    env = start("go", board_size=5, ko=ko, illegal_action="raise")
    opening = [1, 16, 9, 11, 14, 6, 24, 4, 25, 17, 21, 18, 13, 23]
    for action in [*opening, 8, 0, 5, 25, 15, 19, 22, 25, 12, 10, 2, 25, 3, 20]:
        env.step(action)
    assert 21 in legal(env)


def test_only_superko_bars_a_longer_cycle():
    moves = "A2 B1 B2 A1 A2 B2"  # A2 would now take three and leave the board of move 1
    assert allows(start("go", moves, board_size=2, ko="simple"), "A2")
    assert not allows(start("go", moves, board_size=2), "A2")


@pytest.mark.parametrize(
    ("game", "suicide", "capture"),
    [("go", False, True), ("atari_go", False, True), ("nogo", False, False)],
)
def test_suicide_and_capture(game, suicide, capture):
    env = stone_position(game, ".O.. O... ...X ...O")
    assert (allows(env, "A4"), allows(env, "C1")) == (suicide, capture)


@pytest.mark.parametrize(("komi", "result"), [(7.5, 1), (25, 0), (25.5, -1)])
def test_go_is_scored_by_area_after_two_passes(komi, result):
    env = start("go", "C3 pass", board_size=5, komi=komi)
    assert not is_over(env) and env.last()[0]["observation"][..., 4].all()
    env.step(env.text_to_action("pass"))
    assert is_over(env) and env.score() == 25 - komi
    assert env.rewards == {"player_0": result, "player_1": -result}


def test_go_is_scored_at_its_move_cap():
    env = start("go", "A1 B2 C3", board_size=3, komi=0.5, max_moves=3)
    assert is_over(env) and env.score() == 0.5 and env.rewards["player_0"] == 1


def planned(env, playouts=1):
    return {env.action_to_text(MCPSAgent(playouts=playouts, seed=s).act(env)) for s in range(20)}


def test_the_planner_passes_when_that_wins():
    assert planned(start("go", "C3 pass", board_size=5)) == {"pass"}


def test_the_planner_does_not_pass_while_behind():
    assert "pass" not in planned(start("go", "A1 B2", board_size=3))
    assert "pass" not in planned(start("go", "A1 B2 A2 pass", board_size=3))


def test_the_planner_passes_rather_than_fill_its_own_eyes():
    assert planned(stone_position("go", ".XX XXX XX.", komi=20)) == {"pass"}


def test_the_planner_obeys_superko():
    assert planned(start("go", "A2 B1 B2 A1 A2 B2", board_size=2), playouts=50) == {"pass"}
