"""Learning games with secrets that have no redraw, and playing by what was learned."""

import dataclasses
import itertools
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import pyspiel
import pytest
from gymnasium import spaces
from pettingzoo import AECEnv
from pettingzoo.utils.conversions import parallel_to_aec

from mcps_adapters import twins
from mcps_adapters.information.recall import recall
from mcps_adapters.information.state import InformationState, numbers_of
from mcps_agents import OpponentEnv, exploit, learn, make_agent, play_match
from mcps_agents.learning.secrets import gradients, mirror_descent, sampling
from mcps_agents.learning.secrets.episodes import Episodes
from mcps_agents.learning.secrets.mirror_descent import MirrorDescentLearner
from mcps_agents.learning.secrets.regrets import RegretLearner
from mcps_agents.learning.secrets.sampling import Played, Sample, Turn
from mcps_agents.models import weights as files
from mcps_agents.models.strategies.following import Follower
from mcps_agents.models.strategies.network import Network
from mcps_agents.models.strategies.strategy import Mixture
from mcps_agents.models.strategies.table import Table
from mcps_agents.play.entrants import freeze
from mcps_agents.play.games import make_game
from tests.adapters.toys import begun, stock
from tests.search.test_information_sets import Matrix

QUICK = {"minutes": 0.005, "workers": 0, "games": 0}


class Kuhn(AECEnv):
    """A player sees their card and whether there is a bet, but not whether they have passed."""

    metadata = {"name": "kuhn"}  # noqa: RUF012
    possible_agents = ("first", "second")

    def observation_space(self, agent):
        return spaces.MultiDiscrete([3, 2])

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.cards = (options or {}).get("cards") or self.rng.permutation(3).tolist()
        self.agents, self.bets, self.agent_selection = [*self.possible_agents], "", "first"
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, value) for value in (0, 0, False, False)
        )
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        return np.array([self.cards[agent == "second"], "b" in self.bets])

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self.bets += "pb"[action]
        shown = 1 if self.cards[0] > self.cards[1] else -1
        if won := {"pp": shown, "bb": 2 * shown, "pbb": 2 * shown, "bp": 1, "pbp": -1}.get(
            self.bets
        ):
            self.rewards = {"first": won, "second": -won}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        self.agent_selection = self.possible_agents[len(self.bets) % 2]
        return None


class Doors(gymnasium.Env):
    """A light names the door that pays, but it goes out two steps before the choice."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(3)

    def __init__(self, steps=3):
        self.steps = steps

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.door, self.left = int(self.np_random.integers(3)), self.steps
        return self.door + 1, {}

    def step(self, action):
        self.left -= 1
        return 0, float(not self.left and action == self.door), not self.left, False, {}


class DarkDoors(Doors):
    """There is no light, and every step pays."""

    def reset(self, *, seed=None, options=None):
        return 0 * super().reset(seed=seed)[0], {}

    def step(self, action):
        return 0, float(action == self.door), *super().step(action)[2:]


def trained(kind, game, rounds, path):
    """By a fixed number of episodes, where `learn` would go by the clock."""
    frozen, env = freeze(game), make_game(game)
    learner = kind(env, None, 0, np.random.default_rng(0))
    with mock.patch(f"{kind.__module__}.time", monotonic=itertools.count().__next__):
        for done in range(rounds):
            learner.add(learner.job(frozen, 300)(done))  # each episode takes a tick
            learner.train(1 - (done + 1) / rounds, 0.0, np.inf)
    env.reset(seed=0)
    name, settings = files.name_of(env), files.settings_of(env)
    files.Weights(game=name, settings=settings, model=learner.model(), search="mixture").save(path)
    return path


@pytest.fixture(scope="module", params=["table", "network"])
def kuhn(request, tmp_path_factory):
    kind = RegretLearner if request.param == "table" else MirrorDescentLearner
    return trained(
        kind,
        Kuhn,
        40 if request.param == "network" else 10,
        tmp_path_factory.mktemp("kuhn") / "kuhn.npz",
    )


def test_a_users_card_game_is_learned_close_to_its_equilibrium(kuhn):
    """The agent follows real games, and OpenSpiel judges the mixtures that it finds there."""
    agent, env, policy = make_agent("strong", weights=kuhn), Kuhn(), {}
    for card, bets in itertools.product(range(3), ["pb", "b", "p"]):
        seat = len(bets) % 2
        env.reset(options={"cards": np.roll([card, (card + 1) % 3], seat).tolist()})
        for turn in range(len(bets) + 1):
            if turn % 2 == seat:
                policy[f"{card}{bets[:turn]}"] = [*enumerate(agent.search(env).policy)]
            if turn < len(bets):
                env.step("pb".index(bets[turn]))
    most = 0.04 if files.load(kuhn).model.name == "table" else 0.15  # random play gives up 0.46
    assert pyspiel.exploitability(pyspiel.load_game("kuhn_poker"), policy) < most


@pytest.mark.parametrize("name", ["strong", "policy"])
def test_two_deals_that_look_the_same_get_the_same_mixture(kuhn, name):
    found = []
    for cards in [1, 0], [1, 2]:
        agent, env, moves = make_agent(name, weights=kuhn, seed=0), Kuhn(), []
        for _ in range(20):
            env.reset(options={"cards": cards})
            moves += [agent.act(env), env.step(0), env.step(1), agent.act(env)]
        found.append((moves, name == "strong" and agent.search(env).policy.tolist()))
    assert found[0] == found[1]


def test_an_agent_follows_many_games_and_notices_a_reset_or_a_second_question(kuhn):
    agent, envs = make_agent("strong", weights=kuhn), [Kuhn(), Kuhn()]

    def turns(env):
        state = agent.searcher.decide(env).planner.root.state
        return [each.seen.tolist() for each in (state.before, state) if each]

    for card, env in enumerate(envs):
        env.reset(options={"cards": [card, 2]})
        assert turns(env) == turns(env) == [[card, 0]]
    for card, env in enumerate(envs):
        env.step(0), env.step(1)
        assert turns(env) == turns(env) == [[card, 0], [card, 1]]
        env.reset(options={"cards": [2, 0]})
        assert turns(env) == [[2, 0]]


@pytest.mark.parametrize(
    "make", [lambda: parallel_to_aec(Matrix(np.eye(2), 3)), lambda: stock("rps", max_cycles=3)]
)
def test_a_round_of_simultaneous_moves_is_not_taken_for_a_reset(make):
    learner = MirrorDescentLearner(env := make(), None, 0, np.random.default_rng(0))
    follower, depths = Follower(), []
    for _ in range(2):
        env.reset()
        for _ in range(6):
            state = follower.read(env, learner.model())
            follower.note(0)
            env.step(0)
            depths.append(bool(state.before) + bool(state.before and state.before.before))
    assert depths == [0, 0, 1, 1, 2, 2] * 2


def test_an_env_whose_resets_cannot_be_told_is_learned_with_no_memory():
    class Restless(Kuhn):
        def step(self, action):
            super().step(action)
            self.agents, self._cumulative_rewards = [*self.agents], {**self._cumulative_rewards}

    with pytest.raises(ValueError, match="cannot tell its resets"):
        RegretLearner(Restless(), None, 0, rng := np.random.default_rng(0))
    with pytest.warns(UserWarning, match="no memory"):
        assert not MirrorDescentLearner(Restless(), None, 0, rng).model().memory.remembers


def test_it_is_an_opponent_in_training_and_in_a_match(kuhn):
    env, won = OpponentEnv(Kuhn(), f"policy:weights={kuhn}"), 0.0
    for seed in range(300):
        over = env.reset(seed=seed) is None
        while not over:
            _, reward, over, *_ = env.step(0)
            won += reward / 300
    assert won < -0.1
    result = play_match(Kuhn, f"strong:weights={kuhn}", "random", games=10, workers=0)
    assert not result.players[0].forfeits


def test_exploit_estimates_the_odds_of_a_game_that_does_not_tell_them():
    found = exploit(Kuhn, "random", games=3_000)
    assert (found.states, found.games) == (12, 3_000)
    assert found.exploitability == pytest.approx(11 / 24, abs=0.05)


@pytest.mark.kernels
@pytest.mark.parametrize("kind", [RegretLearner, MirrorDescentLearner])
def test_a_gymnasium_env_is_played_from_memory(kind, tmp_path):
    path = trained(kind, Doors, 15, tmp_path / "doors.npz")
    result = play_match(
        Doors, f"strong:weights={path}", f"policy:weights={path}", games=20, workers=0
    )
    assert min(player.mean_return for player in result.players) >= 0.9
    agent = make_agent("strong", weights=path, seed=0)
    for door in range(3):
        moves = [agent.choose(seen, episode_start=seen > 0) for seen in (door + 1, 0, 0)]
        assert moves[-1] == door
    with pytest.raises(TypeError, match="episode_start=True"):
        agent.choose(0)
    with pytest.raises(TypeError, match=r"agent\.choose"):
        agent.act(begun(Doors()))
    varied = exploit(Doors, f"strong:weights={path},temperature=0.01", games=100, samples=1)
    assert varied.responses == pytest.approx((1,)) and varied.samples == 1


@pytest.mark.filterwarnings("ignore:This table has never met")
@pytest.mark.parametrize("kind", [RegretLearner, MirrorDescentLearner])
def test_an_endless_episode_is_remembered_in_full_without_keeping_its_turns(kind):
    strategy, follower = kind(Doors(), None, 0, np.random.default_rng(0)).model(), Follower()
    whole = None
    for turn in range(30):
        state = follower.take(5 + turn % 3, None, 0, turn == 0, strategy)
        whole = InformationState(0, 5 + turn % 3, [0, 1, 2], whole, 0)
        if turn % 4:  # a random move does not ask the strategy
            assert strategy.mixture(state).odds.tolist() == strategy.mixture(whole).odds.tolist()
        follower.note(0)
    assert state.key == whole.key and state.before.before.before is None


def test_a_table_that_has_met_every_deal_refuses_another_at_once():
    table = RegretLearner(Doors(), None, 0, np.random.default_rng(0)).model()
    with pytest.raises(ValueError, match="other settings or wrappers"):
        table.mixture(InformationState(0, 7, [0, 1]))


def test_a_table_of_a_game_with_rare_deals_bears_as_many_as_chance_explains():
    sample = Sample(1)
    for view in [1] * 49 + [2]:
        sample.add(Played([Turn(0, view, [0], 0)], np.zeros(1)))
    table = RegretLearner(Doors(), None, 0, np.random.default_rng(0)).model()
    table = Table.from_arrays(
        {k: np.array(v) for k, v in table.to_arrays().items()}
        | {"new_deals": np.array(sample.new_deals)}
    )
    assert table.new_deals == 0.02
    with pytest.warns(UserWarning, match="never met what the player sees"):
        for seen in [7, 7, 7, 1, 8, 9]:
            assert table.mixture(InformationState(0, seen, [0, 1, 2])).odds.sum() == pytest.approx(
                1
            )
    with pytest.raises(ValueError, match="other settings or wrappers"):
        table.mixture(InformationState(0, 7, [0, 1, 2]))


def test_the_refusal_offers_learn_which_solves_a_small_game_and_stops(tmp_path):
    with pytest.raises(ValueError, match="`mcps learn`"):
        make_agent("strong").act(begun(Kuhn()))
    out, game = tmp_path / "kuhn.npz", "openspiel:kuhn_poker"
    result = learn(game, out=out, minutes=60, workers=0, games=2, plot=tmp_path / "kuhn.png")
    assert [player.name for player in result.players] == ["learned", "random"]
    found = exploit(game, f"policy:weights={out}")
    assert found.exploitability == pytest.approx(files.load(out).model.exploitability, abs=1e-6)
    assert found.exploitability < 1e-4 and found.returns[0] == pytest.approx(-1 / 18, abs=1e-3)
    assert exploit(game, f"policy:weights={out},temperature=0").exploitability > 0.1
    with pytest.raises(ValueError, match="with the settings"):
        make_agent("strong", weights=out).act(begun(make_game(f"{game}:players=3")))


def test_weights_refuse_a_pettingzoo_env_with_other_arguments_and_a_mask_with_other_actions():
    weights = Path(twins.__file__).with_name("leduc.npz")
    agent = make_agent("policy", weights=weights)
    assert agent.act(begun(make_game("leduc_holdem_v4:screen_height=50"))) in range(4)
    assert files.settings_of(make_game("hanabi_v5:colors=2")) == '{"colors": 2}'
    other = dataclasses.replace(files.load(weights), settings='{"num_players": 3}')
    with pytest.raises(ValueError, match='"num_players": 3'):
        other.check_game(make_game("leduc_holdem_v4"))
    with pytest.raises(ValueError, match="each of 4 actions"):
        agent.choose(np.zeros(36), np.ones(5), episode_start=True)


def test_a_game_too_large_for_a_table_gets_a_network_and_says_so(tmp_path, capsys):
    learn(lambda: DarkDoors(40), out=(out := tmp_path / "long.npz"), **QUICK)
    assert "cannot be learned with a table" in capsys.readouterr().err
    before = files.load(out)
    learn(lambda: DarkDoors(40), out=out, **QUICK | {"minutes": 0.02})
    assert before.model.name == "network" and files.load(out).positions > before.positions


def test_a_sample_stops_growing_at_its_limit(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_LEAVES", 50)
    sample, episodes = sampling.Sample(1), Episodes(begun(Doors(8)), False)
    for seed in range(200):
        sample.add(sampling.play(episodes, None, np.random.default_rng(seed)))
    assert 50 < len(sample.form().lasts) == sample.leaves < 70


def test_the_gradient_is_that_of_the_stated_loss_and_the_compiled_network_agrees():
    rng = np.random.default_rng(0)
    network = MirrorDescentLearner(Doors(), None, 0, rng).model()
    network.layers[-1] *= 100
    state = InformationState(0, 0, [0, 2], InformationState(0, 2, [0, 1, 2]), 2)
    mixture = network.mixture(state)
    logs, values = gradients.forward(network, state.inputs[None] * network.gains)[1:]
    assert np.exp(logs[0]) == pytest.approx(np.insert(mixture.odds, 1, 0), abs=1e-5)
    assert values[0] * network.scale == pytest.approx(mixture.value, abs=1e-5)

    turns = mirror_descent._play(freeze(Doors(12)), network, 0.0, 0)
    network.layers = [layer.astype(float) for layer in network.layers]
    old = gradients.forward(network, turns.inputs).logs + rng.normal(0, 0.2, (12, 3))
    batch = gradients.Batch(turns.inputs, turns.actions, old, *rng.normal(size=(2, 12)))

    def loss():
        _, logs, values = gradients.forward(network, batch.inputs)
        ratios = np.exp(logs - old)[range(12), batch.actions]
        gain = np.minimum(ratios * batch.advantages, ratios.clip(0.8, 1.2) * batch.advantages)
        costs = (np.exp(logs) * (0.3 * logs + 0.05 * (logs - old))).sum(1)
        return np.mean(costs - gain + 0.25 * (values - batch.targets) ** 2)

    for layer, slope in zip(
        network.layers,
        gradients.gradients(network, batch, gradients.Restraint(0.3, 0.05, 0.2)),
        strict=True,
    ):
        before, step = loss(), rng.normal(0, 1e-8, layer.shape)
        layer += step
        assert loss() - before == pytest.approx((slope * step).sum(), rel=1e-3)


def test_damaged_arrays_are_refused(kuhn, tmp_path):
    with np.load(kuhn) as file:
        arrays = dict(file)
    names = ["keys", "firsts", "views", "levels", "lows", "gains", "layer0", "layer1", "layer2"]
    for name in arrays.keys() & names:
        np.savez(path := tmp_path / f"{name}.npz", **arrays | {name: arrays[name][1:]})
        with pytest.raises(ValueError, match="damaged"):
            files.load(path)


class Telling(Network):
    """Its moves give its card away."""

    def mixture(self, state):
        odds = np.ones(len(state.legal))
        odds[min(2 * np.argmax(state.seen[2:5]) if len(odds) > 1 else 0, len(odds) - 1)] = 10
        return Mixture(odds / odds.sum(), 0.0)


@pytest.mark.parametrize("name", ["kuhn_poker", "liars_dice(dice_sides=3)"])
def test_search_weighs_deals_by_the_networks_moves_and_reads_no_secret(name):
    """The first game has a redraw of its own, and the second the filter."""
    env = make_game(f"openspiel:{name}")
    first = MirrorDescentLearner(env, None, 0, np.random.default_rng(0)).model()
    network = Telling(first.memory, first.gains, first.layers, first.scale, first.repeats)
    env.reset(seed=0)
    weights = files.Weights(game=files.name_of(env), settings=files.settings_of(env), model=network)

    def odds(state):
        return network.mixture(recall(state, True)).odds

    def value(state):
        if state.is_terminal():
            return state.returns()[1]
        return odds(state) @ [value(state.child(move)) for move in state.legal_actions()]

    start, move = env.game.new_initial_state(), 1 if name == "kuhn_poker" else 4
    deals = [start.child(card) for card in range(3) if 1 in start.child(card).legal_actions()]
    deals = [deal.child(1) for deal in deals]
    likely, states = [odds(deal)[move] for deal in deals], [deal.child(move) for deal in deals]
    values = [[value(state.child(move)) for move in state.legal_actions()] for state in states]
    found = [make_agent("strong", weights=weights, seed=0).search(state) for state in states[:2]]
    legal, expected = states[0].legal_actions(), np.average(values, 0, likely)
    assert abs(expected - np.mean(values, 0)).max() > 0.2
    assert found[0].direct.mean[legal] == pytest.approx(expected, abs=0.12)
    assert found[0].policy.tolist() == found[1].policy.tolist()
    assert found[0].policy[legal] @ expected > odds(states[0]) @ expected


def test_an_observation_may_have_parts_and_text():
    seen = {"mission": "open the door", "image": np.ones((2, 2), np.uint8), "keys": (1, True)}
    assert numbers_of(seen)[:6].tolist() == [1] * 6 and numbers_of(seen)[6:].sum() == 3
    same = dict(reversed(seen.items())) | {"image": np.ones((2, 2))}
    views = [InformationState(0, each, [0]).view for each in (seen, same, seen | {"keys": (0, 1)})]
    assert views[0] == views[1] != views[2]
    # Stored tables are looked up by these hashes.
    assert (
        InformationState(1, 2, [0, 1], InformationState(1, "a", [3]), 3).key == 0xF187E037B6BBE7B4
    )
