"""How `strong` adapts to a game, and how it behaves once the game is decided."""

import numpy as np
import pytest

from mcps_adapters import Simulator
from mcps_agents import RandomAgent, make_agent, play_match
from mcps_agents.search.extensions.trust import Evidence
from mcps_agents.search.result import Estimate
from mcps_agents.search.rules import grave
from tests.adapters.toys import stock
from tests.envs.playing import GAMES, is_over, start, stone_position

SEKI = ".XO.XO. XXO.XOO .XOOXO." + " XXXOXOO" * 4


def finish(env, black, white):
    while not is_over(env):
        env.step((black if env.agent_selection == "player_0" else white).act(env))
    return env


@pytest.mark.parametrize("game", GAMES)
def test_it_beats_the_papers_settings_at_equal_playouts(game):
    players = "strong:playouts=200", "mcps:playouts=200"
    assert play_match(f"{game}:board_size=7", *players, games=30, workers=0).score > 0.6


@pytest.mark.parametrize("komi", [0.5, 20.5])
def test_a_decided_game_of_go_ends_soon_and_at_its_true_score(komi):
    """In about one game of a hundred, the winner gives away points that it does not need."""
    are_right = []
    for seed in range(8):
        env = stone_position("go", " ".join(["...XO.."] * 7), komi=komi)
        finish(env, *(make_agent("strong", playouts=2000, seed=seed + side) for side in (0, 9)))
        assert (env.score() > 0) == (komi < 7)
        are_right.append(env.score() == 7 - komi and len(env.moves) <= 20)
    assert sum(are_right) >= 7


def test_far_ahead_in_go_it_captures_dead_stones_and_then_passes():
    env = stone_position("go", "....XO. .O..XO. ....XO. ....XO. ..O.XO. ....XO. ....XO.", komi=18.5)
    agent = make_agent("strong", playouts=2000, seed=0)
    while not is_over(env):
        env.step(agent.act(env) if env.agent_selection == "player_0" else 49)
    assert env.score() > 0 and len(env.moves) <= 50


def test_far_ahead_it_does_not_dawdle():
    def moves(seed):
        agent = make_agent("strong", playouts=1000, seed=seed)
        return len(finish(start("hex", board_size=7), agent, RandomAgent(seed=seed)).moves)

    assert np.mean([moves(seed) for seed in range(10)]) < 16  # the shortest game has 13 moves


def test_it_trusts_shared_statistics_more_in_hex_than_in_connect_four():
    def bias(env):  # 1 / trust
        searcher, biases = make_agent("strong:knowledge=false,seed=0").searcher, []
        for _ in range(5):
            env.reset()
            for _ in range(12):
                decision = searcher.decide(env)
                env.step(decision.action)
                biases.append(decision.planner.find(grave.Parameters)[0].bias)
        return np.median(biases)

    assert 1 / 500 < bias(stock("connect_four")) < 1 / 20 and bias(start("hex")) == 0


@pytest.mark.parametrize("spread", [0.0, 0.1, 0.2])
def test_evidence_recovers_a_known_disagreement(spread):
    rng, evidence, count = np.random.default_rng(0), Evidence(), np.full(200, 400)
    for _ in range(30):
        direct = rng.binomial(count, np.clip(rng.normal(0.5, spread, len(count)), 0, 1))
        amaf = Estimate((direct + rng.binomial(count, 0.5)) / (2 * count), 2 * count)
        evidence.add(Estimate(direct / count, count), amaf, 0, 1)
    trust = evidence.trust(legal_moves=200)
    assert trust == (pytest.approx(1 / (4 * spread**2 - 0.01), rel=0.2) if spread else np.inf)


def test_shared_statistics_that_go_against_the_direct_ones_count_for_one_playout():
    """As in Mancala, every playout holds every move, and only the first decides."""

    class Everything(Simulator):
        num_players, num_actions = 1, 4

        def restart(self, rng):
            self.rng, self.player, self.left = rng, 0, [0, 1, 2, 3]

        def legal_actions(self):
            return self.left

        def step(self, action):
            is_first = len(self.left) == 4
            self.left = [each for each in self.left if each != action]
            self.player = 0 if self.left else -1
            return [self.rng.random() < 0.4 + 0.06 * action] if is_first else None

    searcher, biases = make_agent("mcps:trust=auto,exploration=1,playouts=300,seed=0").searcher, []
    for _ in range(6):
        biases.append(searcher.decide(Everything()).planner.find(grave.Parameters)[0].bias)
    assert biases[0] < 0.1 and biases[-1] == 1


def test_reseed_also_resets_the_search_of_a_decided_game():
    def game(agent):
        agent.reseed(1)
        return finish(start("go", board_size=7), agent, RandomAgent(seed=0)).moves

    agent = make_agent("strong:playouts=600,trust=auto")
    assert game(agent) == game(agent)


def test_a_lost_game_of_go_does_not_cost_it_a_seki():
    rows = (
        "XO...O..O XOOOOOOOO XXXOXOXOX XOXOXXXXX XOXXX.XX. OOOX.XX.X OOOX.XXXX OXOOXX..X .X.OOXXXX"
    )
    for seed in range(4):
        env = stone_position("go", rows, komi=7.5)
        env.step(env.text_to_action("G2"))
        action = make_agent("strong", playouts=10_000, seed=seed).act(env)
        assert env.action_to_text(action) not in ("A1", "C1")


@pytest.mark.parametrize(("player", "value"), [(0, -1), (1, 1)])
def test_it_values_a_seki_as_a_win_for_the_side_ahead(player, value):
    env = stone_position("go", SEKI, player=player, komi=3.5)
    found = make_agent("strong", playouts=2000, seed=0).search(env)
    assert found.value == pytest.approx(value, abs=0.1)
    assert player == 0 or found.action == env.text_to_action("pass")


@pytest.mark.parametrize("threads", ["threads=1", "threads=2,parallel=root"])
@pytest.mark.parametrize("seed", range(4))
def test_a_result_speaks_of_the_move_that_ends_a_decided_game(seed, threads):
    env = stone_position("go", SEKI, player=1, komi=3.5)
    found = make_agent(f"strong:{threads}", playouts=2000, seed=seed).search(env)
    action, proof = found.action, found.proven_values[found.action]
    assert found.principal_variation[0] == action and found.policy[action] == found.policy.max()
    # The playouts and the model agree on a decided game.
    assert found.value == (
        pytest.approx(found.direct.mean[action], abs=0.05) if np.isnan(proof) else proof
    )
    assert found.visits.sum() == found.playouts <= 2000
