"""Bad input gets an error that names the cause, and leaves the env as it was."""

import contextlib
import dataclasses
import math

import numba
import numpy as np
import pytest

import mcps_envs
from mcps_agents import MCPSAgent
from tests.envs.playing import GAMES, legal, midgame, play_on, start, stone_position, view

every_game = pytest.mark.parametrize("game", GAMES)


@contextlib.contextmanager
def refused(env, message):
    before = view(env), env.clone_state()
    with pytest.raises((TypeError, ValueError), match=message):
        yield
    assert (view(env), env.clone_state()) == before


@every_game
@pytest.mark.parametrize("method", ["step", "move_code", "action_to_text", "action_cell"])
def test_actions(game, method):
    env = midgame(game)
    for action in (-1, env.action_space("player_0").n, 2**70):
        with refused(env, "action must be from 0 to"):
            getattr(env, method)(action)
    for action in (None, 1.0, math.nan, "a1", True, [1], np.array([1]), np.float32(1)):
        with refused(env, "action must be an integer"):
            getattr(env, method)(action)


@every_game
def test_sizes(game):
    for size in (6 if game == "wargame" else 1, 0, -9, 20, 10**12, 9.0, "9", None, True):
        with pytest.raises((TypeError, ValueError), match="board_size must be"):
            mcps_envs.make(game, board_size=size)


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("hexx", {}, "Did you mean 'hex'"),
        (None, {}, "Unknown game"),
        ("hex", {"boardsize": 5}, "Did you mean 'board_size'"),
        ("hex", {"komi": 5}, "Unknown hex option 'komi'"),
        ("hex", {"swap": "no"}, "swap must be true or false"),
        ("hex", {"render_mode": "rgb"}, "Unknown render_mode"),
        ("hex", {"illegal_action": "ignore"}, "Unknown illegal_action"),
        ("hex", {"move_coding": "exact"}, "Unknown move_coding"),
        ("hex", {"move_coding": 3}, "Unknown move_coding"),
        ("hex", {"num_move_codes": 3}, "goes with a move_coding function"),
        ("hex", {"move_coding": max, "num_move_codes": 0}, "num_move_codes must be"),
        ("hex", {"move_coding": max, "num_move_codes": 10**9}, "num_move_codes must be"),
        ("go", {"komi": math.nan}, "komi must be"),
        ("go", {"komi": "7.5"}, "komi must be"),
        ("go", {"ko": "situational"}, "Unknown ko"),
        ("go", {"max_moves": 0}, "max_moves must be"),
        ("wargame", {"map_seed": -1}, "map_seed must be"),
        ("wargame", {"scenario": "rade"}, "raid"),
        ("wargame", {"map_seed": 1.5}, "map_seed must be"),
    ],
)
def test_options(game, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mcps_envs.make(game, **options)


@every_game
def test_agents_seeds_and_notation(game):
    env = midgame(game)
    with refused(env, "Unknown agent 'black'"):
        env.observe("black")
    for seed in (-1, 0.5, "1"):
        with refused(env, "seed must be"):
            env.reset(seed=seed)
    for text in ("", "z9", "a0", "a20", "swap", "3", None):
        with refused(env, "is no move"):
            env.text_to_action(text)


@every_game
def test_a_game_never_reset(game):
    env = mcps_envs.make(game, render_mode="ansi")
    for call in (
        lambda: env.step(0),
        lambda: env.observe("player_0"),
        lambda: env.move_code(0),
        lambda: next(iter(env.agent_iter())),
        lambda: MCPSAgent().act(env),
        env.last,
        env.render,
        env.clone_state,
    ):
        with pytest.raises(ValueError, match=r"reset\(\)"):
            call()


@every_game
def test_a_finished_game(game):
    env = play_on(start(game))
    for call in (lambda: env.step(0), lambda: env.move_code(0), lambda: MCPSAgent().act(env)):
        with refused(env, "game is over"):
            call()
    env.step(None)
    env.step(None)
    with refused(env, "game is over"):
        env.step(None)


@every_game
def test_a_state_from_another_game_or_size(game):
    env = midgame(game)
    others = [start(name, board_size=env.board_size) for name in GAMES if name != game]
    for other in (*others, start(game, board_size=8)):
        with refused(env, f"state is from {other.name}"):
            env.restore_state(other.clone_state())
    with refused(env, "from clone_state"):
        env.restore_state(env.moves)


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("hex", {"swap": True}),
        ("go", {"komi": 0}),
        ("wargame", {"map_seed": 1}),
        ("wargame", {"scenario": "raid"}),
    ],
)
def test_a_state_under_other_rules(game, options):
    env = midgame(game)
    with refused(env, next(iter(options))):
        env.restore_state(start(game, **options).clone_state())


@every_game
def test_a_damaged_or_newer_state(game):
    env = midgame(game)
    running, finished = env.clone_state(), play_on(start(game)).clone_state()
    planes, mask = env.last()[0].values()
    for state, changes, message in [
        (running, {"version": 2}, "format 2"),
        (running, {"moves": (10**6,)}, "action must be"),
        (finished, {"moves": (*finished.moves, 0)}, "damaged"),
        (running, {"departed": 1}, "damaged"),
        (finished, {"departed": 3}, "damaged"),
        (finished, {"forfeited": True}, "damaged"),
        (running, {"origin": (b"", b"")}, "damaged"),
        (running, {"origin": ((planes + 99).tobytes(), mask.tobytes())}, "outside"),
    ]:
        with refused(env, message):
            env.restore_state(dataclasses.replace(state, **changes))


def test_a_refused_state_leaves_a_new_env_new():
    env = mcps_envs.make("hex")
    with pytest.raises(ValueError, match="move 2 is illegal"):
        env.restore_state(dataclasses.replace(start("hex").clone_state(), moves=(0, 0)))
    with pytest.raises(ValueError, match="reset"):
        env.last()


@every_game
def test_observations(game):
    env = midgame(game)
    good = env.last()[0]
    planes, crowded = good["observation"], good["observation"].copy()
    crowded[0, 0, :2] = 1
    for observation, message in [
        (planes, "Expected a dict"),
        ({"observation": planes}, "Expected a dict"),
        (start(game, board_size=8).last()[0], "shape"),
        ({**good, "observation": planes + 99}, "outside"),
        ({**good, "observation": planes * math.nan}, "outside"),
        ({**good, "observation": planes / 2}, "outside"),
        ({**good, "observation": planes.astype(str)}, "outside"),
        ({**good, "observation": crowded}, "two stones|another unit"),
        (env.observe("player_0"), "no legal move"),
    ]:
        with refused(env, message):
            env.load_observation(observation)


@every_game
def test_an_observation_in_floats_or_lists_is_fine_and_its_mask_allows_nothing_illegal(game):
    env, other = midgame(game), mcps_envs.make(game)
    planes, mask = env.last()[0].values()
    other.load_observation({"observation": planes / 1, "action_mask": [True] * len(mask)})
    assert view(other) == view(env)


@pytest.mark.parametrize(
    ("game", "rows", "message"),
    [
        ("go", "XO. O.. ...", "no liberty"),
        ("nogo", "OX. X.. ...", "no liberty"),
        ("hex", "X.. X.. XOO", "finished game"),
    ],
)
def test_impossible_positions(game, rows, message):
    with pytest.raises(ValueError, match=message):
        stone_position(game, rows)


@pytest.mark.parametrize(
    ("rows", "player", "may_swap"),
    [("X. ..", 1, True), (".. ..", 1, False), ("X. ..", 0, False), ("O. ..", 0, False)],
)
def test_hex_offers_a_swap_only_to_white_and_of_a_lone_black_stone(rows, player, may_swap):
    env = stone_position("hex", rows, player, swap=True)
    assert (4 in legal(env)) == may_swap
    assert 4 not in legal(play_on(env, 1))


@pytest.mark.parametrize("code", [-1, 4, 1.5, None])
def test_a_move_code_out_of_range(code):
    env = midgame("hex", move_coding=lambda state, action: code, num_move_codes=4)
    with refused(env, "code from move_coding must be"):
        env.move_code(0)


def test_a_jitted_move_code_out_of_range_stops_the_search():
    env = start("hex", move_coding=numba.njit(lambda state, action: action), num_move_codes=4)
    with refused(env, "move_coding"):
        MCPSAgent(playouts=10).act(env)
