"""A Gymnasium id may come with the module that registers it."""

import json

import pytest

from mcps_agents import play_match

QUIET = {"games": 2, "workers": 0, "progress": False, "seed": 0}


def test_the_module_and_the_options_are_both_taken(tmp_path):
    game = "gymnasium.envs:MountainCar-v0:max_episode_steps=3"
    play_match(game, "random", "random", out=tmp_path / "log", **QUIET)
    last = json.loads((tmp_path / "log").read_text().splitlines()[-1])
    assert last["returns"] == [-3, -3]


@pytest.mark.parametrize(
    ("game", "cause"),
    [("gymnasium.envs:FrozenLak-v1", "FrozenLake"), ("no_such:Lake-v1", "No module named")],
)
def test_a_wrong_id_or_module_is_named(game, cause):
    with pytest.raises(ValueError, match=cause):
        play_match(game, "random", "random", **QUIET)
