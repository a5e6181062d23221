"""The panel stays as it is, and its ladders are fitted from all their games."""

import gymnasium
import numpy as np
import pytest
from scipy import optimize

import mcps_envs
from mcps_agents import make_agent, rate, read_results
from mcps_agents.arena.plan import Match, MatchOptions
from mcps_agents.arena.rating import ladder
from mcps_agents.arena.rating.panel import PANELS, PLAYERS, Member, Panel, style_of
from mcps_agents.arena.rating.survey import JointFit
from mcps_agents.arena.records import Rung
from mcps_agents.arena.statistics import expected_score
from mcps_agents.play.games import full_name
from mcps_envs.games import tunings
from tests.arena.tools import HEX

TRUTH = {"random": 0, "a1": 150, "b1": 220, "a2": 500, "b2": 640, "a3": 900}


def panel_of(game):
    return Panel(Match(ladder.standard_form(game), MatchOptions()))


@pytest.mark.parametrize("name", mcps_envs.GAMES)
def test_every_member_has_games_in_the_shipped_ladders(name):
    """If this fails, a member has changed: run benchmarks/levels.py, as CONTRIBUTING.md says."""
    for env in (mcps_envs.make(name), mcps_envs.make(name, board_size=7)):
        counts = ladder.shipped_counts(panel_of(full_name(env)))
        assert {member for pairing in counts for member in pairing} == PLAYERS.keys()
        rungs = JointFit(list(PLAYERS), counts).rungs()
        assert 0 < rungs["level2"].elo < rungs["level5"].elo < rungs["strong1000"].elo


def test_no_member_follows_a_clock_or_a_change_to_strong(monkeypatch):
    def members():
        return {name: each.player for name, each in panel_of(HEX).entrants.items()}

    before = members()
    assert " ".join(PANELS[2].tiers).split() == list(before)[1:] and "seconds" not in str(before)
    monkeypatch.setitem(tunings.HEX, "policy_weight", 9.0)
    monkeypatch.setitem(tunings.HEX, "weights", tunings.GO["weights"])  # which Hex would refuse
    assert members() == before
    (env := mcps_envs.make("hex", board_size=4)).reset()
    for member in before["strong30"], before["policy100"]:
        member.reseed(0)
        member.prepare(env)
        assert 0 <= member.act(env) < 16


@pytest.mark.parametrize(
    ("game", "styles", "openings"),
    [
        ("tictactoe_v3", "alphabeta strong", 2),
        ("connect_four_v3", "alphabeta policy strong", 2),
        ("leduc_holdem_v4", "policy strong", 0),
        ("FrozenLake-v1", "strong", 0),
    ],
)
def test_a_game_has_the_members_that_can_play_it(game, styles, openings):
    panel = panel_of(game)
    assert set(map(style_of, panel.entrants)) == {"random", "level", "uct", *styles.split()}
    assert panel.openings == openings


def test_the_ladder_is_the_likeliest_for_all_games_together():
    counts = {("a1", "random"): (40, 28), ("b1", "a1"): (30, 11), ("b1", "random"): (50, 45)}

    def surprise(elos):
        elo = dict(zip(("random", "a1", "b1"), (0, *elos), strict=True))
        drawn = [((name, "random"), (0.2, 0.1)) for name in ("a1", "b1")]
        return -sum(
            points * np.log(score := expected_score(elo[a] - elo[b]))
            + (games - points) * np.log(1 - score)
            for (a, b), (games, points) in [*counts.items(), *drawn]
        )

    best = optimize.minimize(surprise, (100, 100), method="Nelder-Mead").x
    rungs = JointFit(["random", "a1", "b1"], counts).rungs()
    assert (rungs["a1"].elo, rungs["b1"].elo) == pytest.approx(best, abs=0.1)
    known = {"random": Rung(0, 0), "a1": Rung(300, 70)}
    later = JointFit(["random", "a1", "b1"], counts, known).rungs()
    assert later["a1"] == known["a1"] and later["b1"].elo > rungs["b1"].elo


def test_games_are_added_until_every_gap_is_known():
    rng, counts, costs = np.random.default_rng(0), {}, dict.fromkeys(TRUTH, 1)
    while games := (found := JointFit(list(TRUTH), counts)).next_round(costs).games:
        for (a, b), number in games.items():
            played, points = counts.get((a, b), (0, 0))
            points += rng.binomial(number, expected_score(TRUTH[a] - TRUTH[b]))
            counts[a, b] = played + number, points
    assert 45 < max(found.neighbour_margins().values()) <= 50
    assert np.abs(np.diff(found.elos) - np.diff(list(TRUTH.values()))).max() < 75


def test_another_games_ladder_is_measured_once_and_only_as_far_as_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(ladder, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(ladder, "GAMES_A_MEMBER", 12)
    first = rate("random", HEX, max_games=32, workers=0)
    (kept,) = tmp_path.glob("ladders/*.jsonl")
    counts = {
        tuple(player.name for player in match.players): (match.games, match.wins)
        for match in read_results(kept)
    }
    rungs = JointFit(["random", *PANELS[2].tiers[0].split()], counts).rungs()
    assert len(first.rows()) > 2
    assert all(row["opponent_elo"] == rungs[row["opponent"]].elo for row in first.rows())
    before = kept.read_bytes()
    assert rate("random", HEX, max_games=32, workers=0).elo == first.elo
    assert kept.read_bytes() == before


def test_alpha_beta_plays_on_where_it_meets_chance():
    (env := gymnasium.make("FrozenLake-v1")).reset(seed=0)
    with pytest.raises(ValueError, match="without chance"):
        make_agent(PLAYERS["alphabeta2"]).act(env)
    (member := Member(PLAYERS["alphabeta2"])).reseed(0)
    member.prepare(env)
    assert member.act(env) in range(4)
