"""The agents as users meet them, on our own games."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import mcps_envs
from mcps_agents import GRAVEAgent, MCPSAgent, RandomAgent, RAVEAgent, UCTAgent, make_agent
from tests.search.toys import Bandit, Maze

SEARCHES = ["mcps", "grave", "rave", "uct"]


def game(name, moves="", **options):
    env = mcps_envs.make(name, **options)
    env.reset(seed=0)
    for move in moves.split():
        env.step(env.text_to_action(move))
    return env


def play_out(env, *agents):
    while not any(env.terminations.values()):
        env.step(agents[len(env.moves) % len(agents)].act(env))
    return env.moves


def choice(env, spec):
    return env.action_to_text(make_agent(spec).act(env))


@pytest.mark.parametrize("name", mcps_envs.GAMES)
@pytest.mark.parametrize("agent", SEARCHES)
@pytest.mark.kernels
def test_a_result_adds_up_and_the_env_is_untouched(name, agent):
    env = game(name, board_size=7, illegal_action="raise")
    for _ in range(6):
        env.step(RandomAgent(seed=3).act(env))
    before, mask = env.clone_state(), env.last()[0]["action_mask"]
    result = make_agent(agent, playouts=500, seed=0).search(env)
    assert env.clone_state() == before
    assert np.array_equal(env.last()[0]["action_mask"], mask)
    assert result.playouts == result.visits.sum() == 500
    assert result.visits.shape == mask.shape and not result.visits[mask == 0].any()
    assert result.visits[result.action] == result.visits.max()
    assert result.value == result.direct.mean[result.action]
    assert result.compiled and result.route == "compiled"
    assert result.mean_depth >= 1 and result.seconds > 0
    assert result.principal_variation[0] == result.action
    for action in result.principal_variation:
        env.step(action)


@pytest.mark.parametrize("name", mcps_envs.GAMES)
@pytest.mark.kernels
def test_whole_games_are_legal_and_mcps_beats_random(name):
    for seat in (0, 1):
        env = game(name, board_size=7, illegal_action="raise")
        agents = [RandomAgent(seed=seat)] * 2
        agents[seat] = MCPSAgent(playouts=1000, seed=seat)
        play_out(env, *agents)
        assert env.rewards[f"player_{seat}"] == 1


@pytest.mark.parametrize("agent", SEARCHES)
@pytest.mark.parametrize(
    ("moves", "wins"), [("a1 b1 a2 b2 a3 b3", {"a4"}), ("d4 a1 c4 b1 b4 c1 d2", {"d1"})]
)
def test_a_win_in_one_is_played_from_either_seat(agent, moves, wins):
    env = game("hex", moves, board_size=4)
    result = make_agent(agent, playouts=2000, seed=0).search(env)
    assert env.action_to_text(result.action) in wins
    assert result.value == 1


@pytest.mark.parametrize(
    ("name", "size", "winning"),
    [("hex", 3, "c1 a2 b2 c2 a3"), ("hex", 4, "d1 c2 b3 a4"), ("atari_go", 3, "B2 A2 B1 B3 C2")],
)
def test_the_first_move_is_a_known_winner(name, size, winning):
    for seed in range(3):
        assert choice(game(name, board_size=size), f"mcps:playouts=20000,seed={seed}") in winning


def test_go_5x5_starts_in_the_centre():
    assert choice(game("go", board_size=5, komi=24.5), "mcps:playouts=100000,seed=0") == "C3"


@pytest.mark.parametrize("playouts", [1, 10, 1000])
def test_go_passes_when_that_wins_and_not_when_it_loses(playouts):
    for seed in range(10):
        spec = f"mcps:playouts={playouts},seed={seed}"
        assert choice(game("go", "C3 pass", board_size=5), spec) == "pass"
        # Black is far ahead, but behind until White's dead stone is captured.
        wall = "C1 A1 C2 pass C3 pass C4 pass C5 pass"
        assert choice(game("go", wall, board_size=5, komi=14.5), spec) != "pass"


def test_go_plays_on_where_the_mask_bars_the_winning_pass():
    env = game("go", "C3 pass", board_size=5)
    seen = env.last()[0]
    seen["action_mask"][-1] = 0
    env.load_observation(seen)
    assert seen["action_mask"][MCPSAgent(playouts=5).act(env)]


def test_the_move_obeys_superko_though_playouts_do_not():
    for seed in range(30):
        env = game("go", board_size=2, komi=0, illegal_action="raise")
        assert play_out(env, MCPSAgent(playouts=5, seed=seed))


def test_a_seed_gives_the_same_game_in_another_process():
    code = """
import mcps_envs, mcps_agents
env, agent = mcps_envs.make("hex", board_size=5), mcps_agents.MCPSAgent(playouts=300, seed=7)
env.reset()
while not any(env.terminations.values()):
    env.step(agent.act(env))
print(env.moves)
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed.strip() == str(
        play_out(game("hex", board_size=5), MCPSAgent(playouts=300, seed=7))
    )


def test_nothing_but_the_seed_carries_over_between_searches():
    used, fresh = MCPSAgent(playouts=400), MCPSAgent(playouts=400, seed=5)
    used.search(game("hex", board_size=7), playouts=30_000)
    used.reseed(5)
    assert np.array_equal(*(a.search(game("hex", board_size=7)).visits for a in (used, fresh)))


def test_act_and_search_agree_move_after_move():
    env, agents = game("nogo", board_size=5), [MCPSAgent(playouts=50, seed=1) for _ in range(2)]
    while not any(env.terminations.values()):
        action = agents[0].act(env)
        assert action == agents[1].search(env).action
        env.step(action)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))])
def test_a_copied_agent_plays_on_as_the_original(duplicate):
    agent = MCPSAgent(playouts=100, seed=2, temperature=1.0)
    agent.act(game("hex", board_size=5))
    twin = duplicate(agent)
    assert play_out(game("hex", board_size=5), agent) == play_out(game("hex", board_size=5), twin)
    assert len(pickle.dumps(agent)) < 2000


@pytest.mark.kernels
def test_one_agent_serves_games_in_turn():
    agent = MCPSAgent(playouts=64, seed=0)
    for name, size in [("hex", 5), ("go", 19), ("hex", 6), ("wargame", 7), ("go", 3)]:
        assert agent.search(game(name, board_size=size)).visits.sum() == 64
        assert agent.act(Bandit([0, 1, 0])) == 1


def test_an_agent_is_stored_without_our_private_classes_and_shows_its_options():
    agent = make_agent("strong:seed=1,playouts=20")
    assert repr(pickle.loads(pickle.dumps(agent))) == "StrongAgent(playouts=20, seed=1)"
    assert b"mcps_" not in pickle.dumps(agent.__getstate__())
    with pytest.raises(ValueError, match="format 3"):
        agent.__setstate__({"version": 3})


def test_an_agent_refuses_a_second_search_at_once():
    class Meddling(Maze):
        def step(self, action):
            agent.act(game("hex"))

    agent = MCPSAgent(playouts=5)
    with pytest.raises(RuntimeError, match="searching already"):
        agent.act(Meddling(0))
    assert agent.search(game("hex")).playouts == 5


def test_ties_break_uniformly():
    agent, env = MCPSAgent(playouts=1, seed=0), game("hex", board_size=6)
    counts = np.bincount([agent.act(env) for _ in range(7200)], minlength=36)
    assert ((counts - 200) ** 2 / 200).sum() < 66.6  # chi-squared, 35 degrees, p = 0.001


def test_move_randomness():
    def shares(**options):
        agent = UCTAgent(playouts=40, seed=0, exploration=1.5, **options)
        visits = agent.search(Bandit([0, 1, 0.5])).visits
        return visits / 40, np.bincount([agent.act(Bandit([0, 1, 0.5])) for _ in range(300)]) / 300

    visits, played = shares(temperature=1)
    assert played == pytest.approx(visits, abs=0.08)
    assert shares(random_moves=0.6)[1] == pytest.approx([0.2, 0.6, 0.2], abs=0.08)
    assert shares(temperature=1e-300)[1].tolist() == [0, 1]


@pytest.mark.parametrize("agent", SEARCHES)
@pytest.mark.parametrize("scale", [1e-12, 1, 1e15])
def test_values_are_in_the_units_of_the_rewards(agent, scale):
    result = make_agent(agent, playouts=200, seed=0).search(Bandit([-3 * scale, 2 * scale, scale]))
    assert (result.action, result.value) == (1, pytest.approx(2 * scale))


def test_the_horizon_and_discount_apply_to_compiled_games():
    env = game("hex", "a1 b1 a2 b2 a3", board_size=4)
    assert MCPSAgent(playouts=300, horizon=1).search(env).value == 0
    result = UCTAgent(playouts=3000, horizon=2, discount=0.5, seed=0).search(env)
    assert env.action_to_text(result.action) == "a4"
    assert -0.5 < np.nanmin(result.direct.mean) < 0 == result.value


@pytest.mark.kernels
def test_more_outcomes_than_the_tree_tells_apart_share_a_node():
    agent = MCPSAgent(playouts=2000, seed=0)
    result = agent.search(Maze(0, players=1, actions=2, dice=10**9, length=3, rewards=None))
    assert result.visits.sum() == 2000
    assert result.mean_depth > 1.5


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: MCPSAgent(playouts=0), ValueError, "playouts"),
        (lambda: MCPSAgent(playouts=10**12), ValueError, "playouts"),
        (lambda: MCPSAgent(playouts=2.5), TypeError, "playouts"),
        (lambda: MCPSAgent(playouts=True), TypeError, "playouts"),
        (lambda: MCPSAgent(seconds=0), ValueError, "seconds"),
        (lambda: MCPSAgent(seconds=float("nan")), ValueError, "seconds"),
        (lambda: MCPSAgent(seconds=float("inf")), ValueError, "seconds"),
        (lambda: MCPSAgent(seconds=10**400), ValueError, "seconds"),
        (lambda: MCPSAgent(seconds="1"), TypeError, "seconds"),
        (lambda: MCPSAgent(rho=0), ValueError, "rho"),
        (lambda: MCPSAgent(window=-1), ValueError, "window"),
        (lambda: MCPSAgent(seed=-1), ValueError, "seed"),
        (lambda: MCPSAgent(exploration=-1), ValueError, "exploration"),
        (lambda: MCPSAgent(clock="sun"), ValueError, "clock"),
        (lambda: MCPSAgent(playout=5), ValueError, "Did you mean 'playouts'"),
        (lambda: GRAVEAgent(window=5), ValueError, "window"),
        (lambda: RAVEAgent(rho=5), ValueError, "rho"),
        (lambda: make_agent("mpcs"), ValueError, "Did you mean 'mcps'"),
        (lambda: make_agent("mcps:playouts"), ValueError, "option=value"),
        (lambda: make_agent("mcps:seed=1,seed=2"), ValueError, "twice"),
        (lambda: make_agent("random:playouts=5"), ValueError, "playouts"),
        (lambda: make_agent(None), TypeError, "text"),
        (lambda: MCPSAgent().act(mcps_envs.make("hex")), ValueError, "reset"),
        (lambda: MCPSAgent().act(game("hex", "a1 b1 a2", board_size=2)), ValueError, "over"),
        (lambda: RandomAgent().act(game("hex", "a1 b1 a2", board_size=2)), ValueError, "over"),
        (lambda: MCPSAgent(max_memory=1000).act(game("hex")), ValueError, "max_memory"),
        (lambda: MCPSAgent().search(game("hex"), playouts=-1), ValueError, "playouts"),
        (lambda: MCPSAgent().act(Bandit([1e300])), ValueError, "rewards"),
    ],
)
def test_bad_input_names_its_cause(build, error, cause):
    with pytest.raises(error, match=cause):
        build()


@pytest.mark.parametrize("seed", range(3))
def test_the_principal_variation_keeps_to_superko(seed):
    env, agent = game("go", board_size=3, komi=0.5), MCPSAgent(playouts=5000, seed=seed)
    env.illegal_action, lengths = "raise", []
    while not any(env.terminations.values()):
        found, trial = agent.search(env), copy.deepcopy(env)
        for action in found.principal_variation:
            trial.step(action)
        lengths.append(len(found.principal_variation))
        env.step(found.action)
    assert min(lengths) >= 1 and max(lengths) > 5
