"""One thing's results are never reported as another's, and the same thing always resumes."""

import json
import random
import sys
import types

import gymnasium
import numpy as np
import pytest
from pettingzoo.utils import OrderEnforcingWrapper

import mcps_envs
from mcps_agents import BatchPolicy, MCPSAgent, make_agent, rate, read_results
from mcps_agents.arena import fingerprints
from mcps_agents.arena.rating import ladder
from mcps_agents.arena.rating.result import ratings_in
from mcps_agents.arena.reading import read_logs
from mcps_agents.play.entrants import freeze
from tests.arena.players import Bids, Masked, Pick, draws_from_numpy, first_legal
from tests.arena.tools import HEX, logged_games, play

HEX_7 = "hex:board_size=7"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


@pytest.fixture
def edit(monkeypatch):
    """Gives the module `mine` new code, as editing its file between two runs does."""

    def run(code):
        monkeypatch.setitem(sys.modules, "mine", module := types.ModuleType("mine"))
        exec(code, vars(module))

    return run


def wrapped(size):
    return OrderEnforcingWrapper(mcps_envs.make("hex", board_size=size))


def quick(policy, game=HEX_7, **options):
    return rate(policy, game, **{"max_games": 16, "workers": 0, "progress": False} | options)


def refused(log, message, run):
    content = log.read_bytes()
    with pytest.raises(ValueError, match=message):
        run()
    assert log.read_bytes() == content


class Corridor(gymnasium.Env):
    """Pays for ten steps to the right in a row, which random play hardly ever takes."""

    action_space, observation_space, prize = gymnasium.spaces.Discrete(4), None, 1

    def reset(self, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += 1
        has_won = action == 0 and self.place == 10
        return 0, self.prize * has_won, has_won or action != 0, False, {}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda: wrapped(3), lambda: wrapped(9)),
        (lambda: Bids(2), lambda: Bids(3)),
        (
            lambda: gymnasium.make("CartPole-v1", max_episode_steps=200),
            lambda: gymnasium.make("CartPole-v1", max_episode_steps=300),
        ),
    ],
)
def test_a_game_that_is_described_alike_does_not_resume_anothers_log(log, before, after):
    assert play(before(), out=log) == play(before(), out=log)
    refused(log, "game was", lambda: play(after(), out=log))


def test_rules_that_were_edited_beyond_the_reach_of_random_play_are_seen(log, monkeypatch):
    game = "tests.arena.test_identity:Corridor"
    rules = fingerprints.of_rules(freeze(game))
    play(game, first_legal, out=log)
    monkeypatch.setattr("tests.arena.test_identity.Corridor.prize", -1)
    assert fingerprints.of_rules(freeze(game)) == rules
    refused(log, "other rules", lambda: play(game, first_legal, out=log))


def test_fingerprints_stay_as_logs_hold_them():
    assert fingerprints.of_rules(freeze(wrapped(3))) == ("beca697b388293e5", "2f7b811ea8a40a9a")


@pytest.mark.parametrize("source", [random, random.SystemRandom()], ids=["global", "unseeded"])
def test_a_game_whose_chance_ignores_its_seed_resumes(log, source, monkeypatch):
    def step(self, action):
        return 0, source.random(), True, False, {}

    monkeypatch.setattr(Masked, "step", step)
    play(Masked, first_legal, out=log)
    assert play(Masked, first_legal, out=log, games=6).games == 6


def test_a_ladder_serves_only_the_game_that_it_was_measured_on(tmp_path, monkeypatch):
    def rating(size, cache):
        monkeypatch.setattr(ladder, "cache_folder", lambda: tmp_path / cache)
        return [row["opponent_elo"] for row in quick("random", wrapped(size), max_games=18).rows()]

    monkeypatch.setattr(ladder, "GAMES_A_MEMBER", 3)
    small = rating(3, "shared")
    assert rating(4, "shared") == rating(4, "own") != small
    step = next(tmp_path.glob("own/ladders/*.jsonl"))
    honest = logged_games(step)
    step.write_text(step.read_text().replace('"returns":[1.0,-1.0]', '"returns":[2.0,-2.0]'))
    rating(4, "own")
    assert logged_games(step) == honest


FIRST = "def policy(observation, mask): return mask.argmax()"
LAST = "def policy(observation, mask): return mask.nonzero()[0][-1]"
RAISES = "def policy(observation, mask): raise KeyError"
DRAWS = """import numpy
rng = numpy.random.default_rng()
def policy(observation, mask): return rng.choice(mask.nonzero()[0][::{}])
"""
SEARCH = "from mcps_agents import MCPSAgent\npolicy = lambda: MCPSAgent(playouts={})"
BATCH = "from mcps_agents import BatchPolicy\npolicy = BatchPolicy(lambda seen, masks: {})"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (FIRST, LAST),
        (DRAWS.format(1), DRAWS.format(3)),
        (FIRST, RAISES),
        (SEARCH.format(5), SEARCH.format(20)),
        (BATCH.format("masks.argmax(1)"), BATCH.format("masks.cumsum(1).argmax(1)")),
    ],
    ids=["other moves", "draws", "raises", "search", "batch"],
)
def test_a_player_that_was_edited_does_not_get_its_old_results(tmp_path, edit, before, after):
    runs = {
        tmp_path / "match": lambda: play(first="mine:policy", out=tmp_path / "match"),
        tmp_path / "rating": lambda: quick("mine:policy", out=tmp_path / "rating"),
    }
    for log, run in runs.items():
        edit(before)
        assert run() == run()
        edit(after)
        refused(log, "'mine:policy' no longer makes the moves", run)


def test_a_generator_in_a_players_module_follows_the_seed_and_is_put_back(edit):
    edit(DRAWS.format(1))
    state = (rng := sys.modules["mine"].rng).bit_generator.state
    first = play(first="mine:policy", second=Pick())
    assert rng.bit_generator.state == state and first.distinct_games == 4
    rng.random()
    assert play(first="mine:policy", second=Pick()).rows() == first.rows()


def test_a_generator_that_the_env_may_draw_from_is_left_to_it(edit, log):
    edit(
        "import random\nfrom tests.arena.test_identity import Corridor\nrng = random.Random()\n"
        "class Lottery(Corridor):\n"
        " def reset(self, seed=None, options=None): return rng.seed(seed) or 0, {}\n"
        " def step(self, action): return 0, rng.random(), True, False, {}\n" + FIRST
    )
    assert play("mine:Lottery", "mine:policy", out=log).draws == 4
    assert play("mine:Lottery", "mine:policy", out=log, games=6).draws == 6


def test_a_mended_player_does_not_keep_its_forfeits(log, edit):
    edit(RAISES)
    assert play(first="mine:policy", out=log) == play(first="mine:policy", out=log)
    edit(FIRST)
    refused(log, "no longer makes", lambda: play(first="mine:policy", out=log))


def test_a_second_network_under_a_used_name_is_refused_even_if_it_draws_unseeded(log):
    torch = pytest.importorskip("torch")

    def network(seed):
        torch.manual_seed(seed)
        layer = torch.nn.Linear(147, 49)

        def policy(observations, masks):
            logits = layer(torch.tensor(observations).float().flatten(1)).detach().numpy()
            noise = np.random.default_rng().gumbel(size=masks.shape)
            return np.where(masks, logits + noise, -np.inf).argmax(1)

        return BatchPolicy(policy)

    assert quick(network(0), name="net", out=log) == quick(network(0), name="net", out=log)
    refused(log, "other weights", lambda: quick(network(1), name="net", out=log))


def test_a_file_of_weights_that_changed_is_seen(log, tmp_path, edit):
    edit("def policy(observation, mask, file): return mask.argmax()")
    (file := tmp_path / "net.pt").write_text("old")
    play(first=f"mine:policy:file={file}", out=log)
    file.write_text("new")
    refused(log, "other weights", lambda: play(first=f"mine:policy:file={file}", out=log))


def unseeded(observation, mask):
    return np.random.default_rng().choice(np.flatnonzero(mask))


@pytest.mark.parametrize("player", [unseeded, draws_from_numpy, MCPSAgent(seconds=0.0005)])
def test_a_player_that_draws_or_has_a_time_budget_resumes(log, player):
    play(first=player, second=draws_from_numpy, out=log)
    assert play(first=player, second=draws_from_numpy, out=log, games=6).games == 6


def test_another_build_may_change_the_moves_of_our_agents_but_not_a_users(log, edit, monkeypatch):
    wrapper = "import mcps_agents\nclass A:\n def act(self, env): return {}.act(env)\n"
    policy = "\nclass B:\n def act(self, env): return env.last()[0]['action_mask'].{}argmax()"
    players = {"first": "mine:A", "second": "mine:B", "out": log}
    edit(wrapper.format("mcps_agents.MCPSAgent(playouts=5, seed=1)") + policy.format(""))
    play(**players)
    monkeypatch.setattr(fingerprints, "of_build", lambda: "later")
    later = wrapper.format("mcps_agents.MCPSAgent(playouts=5, seed=2)")
    edit(later + policy.format("cumsum()."))
    refused(log, "'mine:B' no longer", lambda: play(**players))
    edit(later + policy.format(""))
    assert play(**players, games=6).games == 6


def test_a_class_of_ours_keeps_the_name_that_version_0_2_logged(log):
    play(first=MCPSAgent, games=1, max_moves=1, out=log)
    header = json.loads(log.read_text().splitlines()[0])
    assert header["matches"][0]["players"][0] == "mcps_agents.variants.MCPSAgent"


def test_version_0_2_may_have_described_our_functions_otherwise_but_not_a_users(log):
    def as_in_0_2():
        header, *lines = map(json.loads, log.read_text().splitlines())
        del header["matches"][0]["fingerprints"]
        header["matches"][0]["players"][0] = f"{player.__qualname__} #0badc0de"
        log.write_text("".join(json.dumps(entry) + "\n" for entry in (header, *lines)))

    play(first=(player := lambda: make_agent("random")), out=log)
    as_in_0_2()
    assert len(play(first=player, out=log, games=6).rows()) == 6
    log.unlink()
    play(first=(player := lambda: Pick()), out=log)
    as_in_0_2()
    refused(log, "players was", lambda: play(first=player, out=log))


def sampling(observations, masks):
    return (np.random.random(masks.shape) * masks).argmax(axis=1)


@pytest.mark.parametrize("policy", ["level1", BatchPolicy(sampling)], ids=["agent", "batch"])
def test_a_rating_cut_anywhere_resumes_to_the_same_games(log, policy):
    whole = quick(policy, "hex:board_size=5", name="a", max_games=34, out=log)
    lines, games = log.read_bytes().splitlines(keepends=True), logged_games(log)
    for kept in (8, 21, 24, 26, 33):  # also among the lines that plan the second round
        log.write_bytes(b"".join(lines[:kept]))
        assert quick(policy, "hex:board_size=5", name="a", max_games=34, out=log).elo == whole.elo
        assert logged_games(log) == games


def test_two_logs_of_one_seed_count_their_games_once(tmp_path):
    short, long, other, test = (tmp_path / name for name in "abcd")
    play(out=short)
    play(mcps_envs.make("hex", board_size=4), out=long, games=6)  # logged with all its options
    play(out=other, seed=1)
    assert [result.games for result in read_logs([short, long, other])] == [6, 4]
    play(out=test, sprt=(0, 10))
    with pytest.raises(ValueError, match="would count twice"):
        read_logs([short, test])


def test_two_players_under_one_name_in_two_logs_keep_their_ratings(tmp_path):
    logs = tmp_path / "a", tmp_path / "b"
    ratings = [quick(Pick(place=n), name="final", out=log) for n, log in enumerate(logs)]
    assert (
        ratings_in(read_logs(logs)) == ratings == [*ratings_in(read_results(logs[0])), ratings[1]]
    )


@pytest.mark.parametrize("holds", ["generator", "agent"])
def test_a_class_that_seeds_itself_varies_its_games(holds):
    class Fixed:
        def __init__(self):
            self.rng, self.agent = np.random.default_rng(0), MCPSAgent(playouts=5, seed=0)

        def act(self, env):
            legal = np.flatnonzero(env.last()[0]["action_mask"])
            return self.agent.act(env) if holds == "agent" else self.rng.choice(legal)

    assert play(HEX, Fixed, Fixed, games=10).distinct_games == 10
