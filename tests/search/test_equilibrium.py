"""Solving small games with secrets, and `exploit`. OpenSpiel's best response is the oracle."""

import json

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability

from mcps_adapters.information.recall import recall, tree_of
from mcps_adapters.reading.turns import is_over
from mcps_agents import OpponentVectorEnv, cli, exploit, make_agent
from mcps_agents.play.games import make_game
from mcps_agents.search.equilibrium import cfr
from mcps_agents.search.equilibrium.sequence_form import TooLarge, listed
from tests.adapters.toys import begun, stock


def tabulated(game, odds_in):
    table = spiel_policy.TabularPolicy(game)
    for state, row in zip(table.states, table.action_probability_array, strict=True):
        row[:] = odds_in(state)
    return table


def dealt(name, *actions):
    state = pyspiel.load_game(name).new_initial_state()
    for action in actions:
        state.apply_action(action)
    return state


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["kuhn_poker(players=3)", "tiny_hanabi", "leduc_poker"])
def test_a_best_response_gains_what_openspiels_does(name):
    game, form = pyspiel.load_game(name), listed(tree_of(begun(make_game(f"openspiel:{name}"))))
    profile = form.normalised(np.random.default_rng(0).random(len(form.actions)) ** 3)
    table = form.table(profile)
    policy = {
        state.information_state_string(): list(
            zip(state.legal_actions(), table.mixture(recall(state, False)).odds, strict=True)
        )
        for state in spiel_policy.TabularPolicy(game).states
    }
    assert np.subtract(*cfr.responses(form, profile)).sum() == pytest.approx(
        pyspiel.nash_conv(game, policy), abs=1e-5
    )


def test_unlearned_strong_nears_an_equilibrium_of_leduc_as_its_playouts_grow():
    game, gaps = pyspiel.load_game("leduc_poker"), []
    for playouts in 400, 10_000:
        agent = make_agent("strong", playouts=playouts)
        table = tabulated(game, lambda state, agent=agent: agent.search(state).policy)
        gaps.append(pyspiel.exploitability(game, table.to_dict()))
    assert gaps[1] < 0.001 and 10 * gaps[1] < gaps[0] < 0.1


def test_the_move_is_drawn_from_the_mixture_and_its_value_is_kuhns():
    agent, jack = make_agent("strong:seed=0"), dealt("kuhn_poker", 2, 0, 0)
    assert np.mean([agent.act(jack) for _ in range(400)]) == pytest.approx(1 / 3, abs=0.07)
    values = [agent.search(dealt("kuhn_poker", card, (card + 1) % 3)).value for card in range(3)]
    assert np.mean(values) == pytest.approx(-1 / 18, abs=1e-3)
    assert agent.search(jack).planner == "regret minimisation"


def test_moves_at_once_are_solved_too():
    state = dealt("matrix_brps")  # biased rock-paper-scissors
    for player in range(2):
        found = make_agent("strong").search(state, player=player)
        assert found.policy == pytest.approx([1 / 16, 10 / 16, 5 / 16], abs=0.01)


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("strong:playouts=20", ("leduc_poker", 0, 1)),
        ("strong:playouts=20,exploration=1", ("kuhn_poker", 0, 1)),
        ("mcps:playouts=20", ("kuhn_poker", 0, 1)),
        ("strong:playouts=20", ("kuhn_poker(players=3)", 0, 1, 2)),
    ],
)
def test_other_games_and_options_get_a_tree(text, state):
    assert make_agent(text).search(dealt(*state)).planner == "tree search"


def test_threads_are_not_worth_a_player_who_is_easy_to_exploit():
    with pytest.warns(UserWarning, match="threads has no effect"):
        found = make_agent("strong:threads=2").search(stock("leduc_holdem"))
    assert found.planner == "learned mixture"


def test_a_large_game_is_refused_at_once():
    with pytest.raises(TooLarge):
        listed(tree_of(begun(make_game("openspiel:hearts"))))
    with pytest.raises(ValueError, match=r"too large for an exact best response.*--minutes"):
        exploit("openspiel:goofspiel", "random")


class Stubborn:
    """It bets a king, and calls every other time that it is asked in a second turn."""

    def __init__(self):
        self.turns = 0

    def act(self, env):
        seen = env.game_state.information_state_string()
        self.turns += len(seen) == 3
        return self.turns % 2 if len(seen) == 3 else int(seen[0] == "2")


def test_exploit_asks_any_player(capsys):
    def odds(state):
        seen = state.information_state_string()
        return [0.5, 0.5] if len(seen) == 3 else np.eye(2)[int(seen[0] == "2")]

    game = pyspiel.load_game("kuhn_poker")
    found = exploit("openspiel:kuhn_poker", Stubborn, samples=2)
    assert (found.samples, found.games, found.states) == (2, 0, 12)
    expected = exploitability.exploitability(game, tabulated(game, odds))
    assert found.exploitability == pytest.approx(expected)
    with pytest.raises(SystemExit, match="0"):
        cli.main(["exploit", "openspiel:kuhn_poker", "random", "--json"])
    told = json.loads(capsys.readouterr().out)
    assert told["exploitability"] == pytest.approx(11 / 24) and not told["samples"]


def test_the_leduc_twins_tree_and_memory_are_the_stock_envs():
    env, rng = stock("leduc_holdem"), np.random.default_rng(0)
    form = listed(tree_of(env))
    assert cfr.responses(form, form.normalised(np.ones(len(form.actions))))[1] == pytest.approx(0)
    for _ in range(100):
        env.reset()
        turns = {agent: [] for agent in env.agents}
        while not is_over(env):
            state, own = recall(env, False), turns[env.agent_selection]
            assert np.uint64(state.key) in form.keys
            seen = env.last()[0]
            own.append([seen["observation"].tolist(), np.flatnonzero(seen["action_mask"]).tolist()])
            for then in reversed(own):
                assert [state.seen.tolist(), state.legal] == then[:2]
                state, action = state.before, state.action
                assert state is None or action == own[own.index(then) - 1][2]
            own[-1].append(action := int(rng.choice([a for a in own[-1][1] if a != 2])))
            env.step(action)


@pytest.mark.parametrize(("text", "most"), [("strong", 1e-4), ("strong:weights=false", 0.02)])
def test_strong_is_sound_in_pettingzoos_leduc(text, most):
    form, agent, env = (
        listed(tree_of(stock("leduc_holdem"))),
        make_agent(text),
        stock("leduc_holdem"),
    )
    found = agent.search(env)
    assert found.planner == ("learned mixture" if text == "strong" else "regret minimisation")
    table = agent.searcher.decide(env).planner._strategy
    profile = np.ones(len(form.actions))
    for key, first, end in zip(form.keys, form.firsts, form.firsts[1:], strict=False):
        profile[first:end] = table.odds[table.firsts[table.keys == key][0] :][: end - first]
    assert np.subtract(*cfr.responses(form, profile)).mean() < most


@pytest.mark.filterwarnings("ignore:OpponentVectorEnv steps its games one by one")
@pytest.mark.parametrize("opponent", ["strong", "policy"])
def test_the_shipped_mixture_is_an_opponent_in_the_vector_env(opponent):
    envs, won = OpponentVectorEnv(stock("leduc_holdem"), 8, opponent=opponent), 0.0
    info, rng = envs.reset(seed=0)[1], np.random.default_rng(0)
    for _ in range(60):
        _, rewards, *_, info = envs.step((info["action_mask"] * rng.random((8, 4))).argmax(1))
        won += rewards.sum()
    assert won < -100
