"""Random games agree, move by move, with the plain referees."""

import random

import pytest

from mcps_agents import MCPSAgent
from tests.envs.playing import SIZES, contents, is_over, legal, start
from tests.envs.referees import referee_for

pytestmark = pytest.mark.kernels


def compare(env, choose, every=1):
    """Play one game. Listing a referee's moves is slow, so large boards skip some turns."""
    env.reset()
    referee = referee_for(env)
    while referee.result is None:
        assert not is_over(env) and env.agent_selection == f"player_{referee.player}"
        assert not any(env.rewards.values())
        if len(env.moves) % every == 0:
            assert set(legal(env)) == referee.legal(), env.moves
        action = choose(env)
        env.step(action)
        referee.play(action)
        assert contents(env) == referee.contents(), env.moves
    assert is_over(env)
    assert env.rewards == {"player_0": referee.result, "player_1": -referee.result}
    return referee


def at_random(seed):
    generator = random.Random(seed)
    return lambda env: generator.choice(legal(env))


@pytest.mark.parametrize("size", [3, *SIZES])
@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("hex", {"swap": True}),
        ("go", {"ko": "positional", "komi": 0}),
        ("go", {"ko": "simple"}),
        ("atari_go", {}),
        ("nogo", {}),
    ],
    ids=["hex", "superko", "simple_ko", "atari_go", "nogo"],
)
def test_stone_games(game, options, size):
    env = start(game, board_size=size, **options)
    for seed in range(max(400 // size**2, 1)):
        referee = compare(env, at_random(seed), every=1 + 2 * (size**2 // 100))
        if game == "go":
            assert env.score() == referee.score()


@pytest.mark.parametrize("size", [2, 3, 4])
def test_superko_in_games_full_of_captures(size):
    env, generator, barred = start("go", board_size=size, max_moves=150), random.Random(0), 0
    simple = start("go", board_size=size, ko="simple", max_moves=150)

    def rarely_pass(env):
        nonlocal barred
        if not env.moves:
            simple.reset()
        barred += legal(simple) != legal(env)
        action = generator.choice(legal(env)[:-1] * 10 + legal(env)[-1:])
        simple.step(action)
        return action

    for _ in range(30):
        compare(env, rarely_pass)
    assert barred, "these games never met a repetition that simple ko allows"


@pytest.mark.parametrize("size", range(7, 20))
def test_random_wargames(size):
    for seed, scenario in enumerate(["classic", "classic", "raid", "siege"]):
        compare(
            start("wargame", board_size=size, map_seed=seed, scenario=scenario), at_random(seed)
        )


def test_hard_fought_wargames():
    agent, dead = MCPSAgent(playouts=100, seed=0), [0, 0]
    for seed in range(30):
        referee = compare(start("wargame", board_size=7, map_seed=seed), agent.act)
        dead = [dead[0] + 4 - len(referee.armies[0]), dead[1] + 3 - len(referee.armies[1])]
    assert min(dead) > 0, "these games never tested the death of one side's units"
