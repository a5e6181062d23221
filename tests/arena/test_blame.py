"""A fault of the env or of ours is an error, and never a player's loss."""

import os
import time
import traceback
from concurrent.futures import BrokenExecutor

import numpy as np
import pytest

from mcps_agents import BatchPolicy, MCPSAgent, RandomAgent, play_tournament, rate
from tests.arena.players import Bids, Pick, first_legal
from tests.arena.tools import HEX, play

HEX_7 = "hex:board_size=7"


class Faulty(Bids):
    """Its fault shows when the second seat is to move."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def observe(self, agent):
        if self.fault == "observe" and agent == 1:
            raise ValueError("no view")
        has_moves = self.fault != "no move" or agent == 0
        return {"observation": 0, "action_mask": np.full(3, has_moves, np.int8)}

    def step(self, action):
        if self.fault == "step" and action == 3:
            raise KeyError("no such bid")
        super().step(action)


@pytest.mark.parametrize(
    ("fault", "player", "message"),
    [
        ("no move", "random", "no legal"),
        ("no move", lambda observation, mask: 1, "no legal"),
        ("observe", lambda observation, mask: 1, "no view"),
        ("step", Pick(place=-1), "no such bid"),
        ("step", "uct:playouts=20", "no such bid"),  # in the planner's copy
    ],
)
def test_a_fault_of_the_env_stops_the_match(fault, player, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        play(lambda: Faulty(fault), player, player, out=tmp_path / "log")
    assert not any('"type":"game"' in log.read_text() for log in tmp_path.glob("log"))


def test_a_fault_inside_our_agent_stops_the_match_even_if_a_users_agent_wraps_it(monkeypatch):
    class Wrapper:
        def act(self, env):
            return RandomAgent().act(env)

    monkeypatch.setattr("mcps_agents.agents.random.open_actions", lambda env: 1 / 0)
    for player in ("random", Wrapper):
        with pytest.raises(ValueError, match=r"nobody's loss.*ZeroDivisionError"):
            play(HEX, Pick(), player)


@pytest.mark.parametrize("evaluator", [lambda seen, masks: {}["layer"], lambda *_: (None, [])])
def test_a_users_evaluator_that_fails_inside_our_search_forfeits(evaluator):
    assert play(HEX, MCPSAgent(playouts=2, evaluator=evaluator)).players[0].forfeits == 4


def test_a_crash_of_the_env_under_our_agent_is_no_forfeit():
    class Crashes(Bids):
        def observe(self, agent):
            if any(frame.name == "act" for frame in traceback.extract_stack()):
                os._exit(1)
            return 0

    with pytest.raises(BrokenExecutor, match="nobody's loss: 'random"):
        play(Crashes, games=1, move_timeout=60)


def wrong_shape(observations, masks):
    return (np.reshape(observations, (-1, 147)) @ np.ones((75, 25))).argmax(-1)


@pytest.mark.parametrize("policy", [wrong_shape, BatchPolicy(wrong_shape)])
def test_a_network_of_the_wrong_shape_is_an_error_and_leaves_its_name_free(policy, tmp_path):
    options = {"name": "net", "out": tmp_path / "log", "workers": 0, "max_games": 16}
    with pytest.raises(ValueError, match=r"cannot be rated.*75 is different from 147"):
        rate(policy, HEX_7, **options)
    assert rate(first_legal, HEX_7, **options).games == 16
    with pytest.raises(ValueError, match=r"cannot play.*75 is different from 147"):
        play(HEX_7, policy, games=100, out=tmp_path / "match")
    assert (tmp_path / "match").read_bytes() == b""
    assert "openings" not in str(play(HEX_7, policy, Pick(), games=6))


def test_one_broken_player_does_not_stop_a_tournament():
    players = {"random": "random", "first": first_legal, "broken": wrong_shape}
    results = play_tournament({"game": HEX, "players": players, "games": 10}, workers=0)
    assert [(r.games, r.players[1].forfeits) for r in results] == [(10, 0), (10, 10), (10, 10)]


def test_a_batched_policy_forfeits_only_the_games_that_it_fails_in():
    def single(observation, mask):
        assert mask[-1] or mask.sum() < 40, "The corner was taken early."
        return mask.argmax()

    batched = BatchPolicy(lambda seen, masks: np.array([*map(single, seen, masks)]))
    alone, in_batch = (rate(p, HEX_7, max_games=16, workers=0).rows() for p in (single, batched))
    assert 0 < alone[0]["forfeits"] == in_batch[0]["forfeits"] < 16


def test_every_player_is_timed_by_the_wall_clock():
    def sleeps(observations, masks):
        time.sleep(0.01)
        return masks / masks.sum(axis=1, keepdims=True), np.zeros(len(masks))

    result = play(HEX, MCPSAgent(playouts=2, clock="cpu", evaluator=sleeps), games=1)
    assert result.players[0].seconds >= 0.01 * result.players[0].moves
