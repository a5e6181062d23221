import hashlib

import numpy as np
import pytest

from benchmarks.wargame_balance import balance
from mcps_envs.games.wargame.battlefield import CLASSIC, SCENARIOS, new_battlefield
from tests.envs.playing import contents, is_over, legal, start
from tests.envs.referees import flood


def position(attackers, defenders, player=0, moves_left=20):
    """The default map, with hit points by square. e6 is the objective, e5 a rock, e4 cover."""
    env = start("wargame", illegal_action="raise")
    planes, mask = env.last()[0].values()
    planes[..., :2], planes[..., 5], planes[..., 6] = 0, player, moves_left
    for side, army in enumerate([attackers, defenders]):
        for square, hit_points in army.items():
            planes[(*divmod(cell(env, square), 9), side ^ player)] = hit_points
    env.load_observation({"observation": planes, "action_mask": np.ones_like(mask)})
    return env


def cell(env, square):
    return env.text_to_action(f"{square}H") // 5


def after(env, move):
    env.step(env.text_to_action(move))
    return env


@pytest.mark.parametrize("size", range(7, 20))
def test_every_map_is_playable(size):
    for seed in [*range(50), 2**64 - 1]:
        field = new_battlefield(size, seed, SCENARIOS[CLASSIC])
        passable = set(np.flatnonzero(~field.rock).tolist())
        assert flood(size, {field.objective[0] * size + field.objective[1]}, passable) == passable
        attackers, defenders = field.armies
        units = {row * size + column for row, column in attackers + defenders}
        assert units <= passable and len(units) == len(attackers) + len(defenders)
        assert len(attackers) > len(defenders) and field.objective[0] < (size - 1) / 2


def test_maps_depend_on_the_seed_and_never_change():
    """Stored games name only their map's size and seed."""
    fields = [
        new_battlefield(size, seed, SCENARIOS[CLASSIC]) for size in (7, 9, 19) for seed in range(5)
    ]
    maps = [field.rock.tobytes() + field.cover.tobytes() for field in fields]
    assert len(set(maps)) == len(maps)
    assert hashlib.sha256(b"".join(maps)).hexdigest()[:16] == "2725e636c73eda6b"


def test_attackers_only_close_in_and_defenders_go_anywhere():
    def moves(env):
        return set(map(env.action_to_text, legal(env)))

    assert moves(position({"e4": 5}, {"f4": 6})) == {"e4H", "e4W"}  # round the rock
    assert moves(position({"e4": 5}, {"f4": 6}, player=1)) == {"f4H", "f4N", "f4E", "f4S"}


@pytest.mark.parametrize(
    ("attackers", "target", "move", "damage"),
    [
        (["c1"], "c3", "c1N", 2),
        (["c2"], "c3", "c2H", 2),
        (["c1", "d3"], "c3", "c1N", 3),
        (["c1", "d3", "b3"], "c3", "c1N", 4),
        (["e2"], "e4", "e2N", 1),
        (["e2", "d4"], "e4", "e2N", 2),
        (["c1", "d3"], "c3", "c1H", 0),
    ],
)
def test_damage_counts_support_and_cover(attackers, target, move, damage):
    env = after(position(dict.fromkeys(attackers, 5), {target: 6}), move)
    assert contents(env)[1] == {cell(env, target): 6 - damage}
    assert set(contents(env)[0].values()) == {5}


@pytest.mark.parametrize(
    ("attackers", "defenders", "player", "moves_left", "move", "winner"),
    [
        ({"d6": 5}, {"a1": 6}, 0, 20, "d6E", 0),
        ({"d6": 5}, {"a1": 6}, 0, 1, "d6E", 0),
        ({"c1": 5}, {"b2": 2, "d2": 1}, 0, 20, "c1N", 0),
        ({"c1": 2}, {"c3": 6}, 1, 20, "c3S", 1),
        ({"d6": 5}, {"a1": 6}, 1, 1, "a1H", 1),
    ],
)
def test_ways_to_win(attackers, defenders, player, moves_left, move, winner):
    env = after(position(attackers, defenders, player, moves_left), move)
    assert is_over(env) and env.rewards[f"player_{winner}"] == 1


@pytest.mark.parametrize(
    ("attackers", "defenders", "moves_left", "message"),
    [
        ({"e5": 5}, {"a9": 6}, 20, "on a rock"),
        ({f"{column}1": 5 for column in "abcde"}, {"a9": 6}, 20, "more units"),
        ({"e6": 5}, {"a9": 6}, 20, "finished"),
        ({"a1": 5}, {}, 20, "finished"),
        ({"a1": 5}, {"a9": 6}, 0, "finished"),
    ],
)
def test_impossible_positions_are_refused(attackers, defenders, moves_left, message):
    with pytest.raises(ValueError, match=message):
        position(attackers, defenders, moves_left=moves_left)


def test_an_observation_of_another_map_is_refused():
    with pytest.raises(ValueError, match="map_seed"):
        start("wargame").load_observation(start("wargame", map_seed=1).last()[0])


@pytest.mark.parametrize("size", [7, 9, 13])
def test_balance(size):
    """So few games show only a gross imbalance. The benchmark measures the real bounds."""
    shares = balance(start("wargame", board_size=size), games=20, playouts=200)
    assert 0.2 <= shares["random"] <= 0.8
    assert 0.1 <= shares["self-play"] <= 0.9
    assert min(shares["attacks random"], shares["defends random"]) >= 0.8
    assert (shares["10x attacks"] + shares["10x defends"]) / 2 >= 0.6


@pytest.mark.parametrize(
    ("scenario", "attacker", "defender", "moves"),
    [("classic", 5, 6, 64), ("raid", 5, 4, 50), ("siege", 6, 5, 96)],
)
def test_a_scenario_sets_the_armies_and_the_time_as_the_manual_says(
    scenario, attacker, defender, moves
):
    env = start("wargame", scenario=scenario)
    planes = env.observe("player_0")["observation"]
    assert [planes[..., plane].max() for plane in (0, 1, 6)] == [attacker, defender, moves]
    assert env.observation_space("player_0").contains(env.observe("player_0"))
    assert env.settings.get("scenario", "classic") == scenario
