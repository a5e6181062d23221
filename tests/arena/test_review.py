import json
from dataclasses import replace

import gymnasium
import pytest

from mcps_agents import make_agent, play_match, review
from mcps_agents.arena.review import run
from mcps_agents.arena.review.analyst import Analyst, make_judge
from mcps_agents.arena.review.page import to_posts
from mcps_agents.pages.pictures import Pictures
from mcps_agents.play.games import make_game
from tests.adapters.toys import Nim
from tests.arena.tools import HEX, play
from tests.envs.playing import start
from tests.envs.referees import referee_for
from tests.search.brute_force import after, move_values, wins_in_one

QUICK = {"agent": "mcps:playouts=100", "workers": 0}
MISSED = ["a1", "d1", "a2", "d2", "a3", "d3", "b1", "d4"]  # Black misses a4, which wins


@pytest.mark.parametrize("game", ["hex", "nogo"])
def test_blunders_agree_with_brute_force(game):
    """From the eighth move. The plain referee takes minutes to solve the first ones."""
    rows = review(play(f"{game}:board_size=4", games=6), workers=0).rows()
    checked = []
    for row in rows:
        if row["number"] == 1:
            referee = referee_for(start(game, board_size=4))
        if row["number"] > 7:
            values, wins = move_values(referee), wins_in_one(referee)
            assert row["blunder"] == (values[row["action"]] < max(values.values()))
            assert row["missed_win"] == (bool(wins) and row["action"] not in wins)
            if row["blunder"]:
                assert values[start(game, board_size=4).text_to_action(row["best"])] == 1
            checked.append(row["blunder"])
        referee = after(referee, row["action"])
    assert 0 < sum(checked) < len(checked)


def test_the_hottest_move_is_the_best_and_none_is_better_by_a_hair():
    found = review(play("hex:board_size=5", games=2), **QUICK)
    posts = to_posts(found, Pictures())
    verdicts = [*posts["game 0"]["verdicts"], *posts["game 1"]["verdicts"]]
    for verdict, row in zip(verdicts, found.rows(), strict=True):
        hottest = max(verdict["heat"], key=lambda move: move["share"])
        assert (
            hottest["text"] == row["best"] and 0.8 < sum(m["share"] for m in verdict["heat"]) < 1.02
        )
        assert bool(verdict["better"]) == (row["loss"] >= 0.1 or row["missed_win"])


def test_a_decided_game_is_judged_by_the_search_that_strong_plays_with():
    """To wind down is to pass in a lost game. Turning that off must change no other choice."""
    [row] = review(
        ["c3"], game="go:board_size=5,komi=20", agent="strong:playouts=400", workers=0
    ).rows()
    assert row["best"] != "pass"
    (env := make_game("connect_four_v3")).reset()
    planners = (make("strong:playouts=9").search(env).planner for make in (make_judge, make_agent))
    assert len(set(planners)) == 1


def test_games_and_players_of_the_same_name_are_told_apart(tmp_path):
    paths = [tmp_path / "a" / "m.jsonl", tmp_path / "b" / "m.jsonl", tmp_path / "twins.sgf"]
    for path in paths[:2]:
        path.parent.mkdir()
        play(games=1, out=path)
    paths[2].write_text("(;GM[11]SZ[4]PB[x]PW[x];B[a1])(;GM[11]SZ[4]PB[?]PW[?];B[a1])")
    games = review(paths, **QUICK).to_dict()["games"]
    titles = [
        f"{paths[0]}, game 0",
        f"{paths[1]}, game 0",
        "twins.sgf, game 0",
        "twins.sgf, game 1",
    ]
    assert [game["title"] for game in games] == titles
    assert [game["players"] for game in games[2:]] == [["x (1)", "x (2)"], ["Black", "White"]]
    assert len(review(paths[2], player="x", **QUICK).to_dict()["games"]) == 1


def test_a_win_in_one_is_found_whatever_the_budget():
    rows = review(MISSED, game=HEX, agent="mcps:playouts=1", workers=0).rows()
    assert [(row["number"], row["best"]) for row in rows if row["missed_win"]] == [(7, "a4")]
    assert rows[6]["value"] == 1


def test_a_move_that_the_root_never_tried_has_a_value():
    rows = review(["a1", "g7"], game="hex:board_size=7", agent="mcps:playouts=5", workers=0).rows()
    assert all(-1 <= row["played_value"] <= row["value"] <= 1 for row in rows)


def test_players_are_summed_up_without_their_openings(tmp_path):
    result = play(openings=2, games=6, names=["a", "b"], out=tmp_path / "log")
    found = review(tmp_path / "log", **QUICK)
    assert found.rows() == review(result, **QUICK).rows()
    for number, player in enumerate(found.players()):
        own = [
            r for r in found.rows() if r["number"] > 2 and (r["number"] + r["index"]) % 2 != number
        ]
        losses = sorted((row["value"] - row["played_value"] for row in own), reverse=True)
        assert player["moves"] == result.players[number].moves == len(own)
        assert player["mean_loss"] == pytest.approx(sum(losses) / len(own))
        assert [row["loss"] for row in player["worst"]] == [x for x in losses[:10] if x > 0]
        by_phase = sum(player[f"{phase}_blunders"] for phase in ("opening", "middle", "end"))
        assert player["blunders"] == by_phase == sum(loss >= 0.5 for loss in losses)
    assert len(json.loads(json.dumps(found.to_dict(), allow_nan=False))["games"]) == 6


def test_verdicts_do_not_depend_on_how_the_work_is_spread(monkeypatch):
    whole = review(MISSED, game=HEX, **QUICK).rows()
    monkeypatch.setattr(run, "MOVES_A_TASK", 3)
    assert review(MISSED, game=HEX, **QUICK | {"workers": 2}).rows() == whole


def test_a_favourite_that_its_own_search_refutes_gets_a_closer_look(monkeypatch):
    """Black is winning until a1, and only with the whole budget does the search prefer b2."""
    search, a1, b2 = Analyst.search, 0, 5

    def scripted(analyst, session, seed, share=1):
        played, found = list(session.actions), search(analyst, session, seed, share)
        line = found.principal_variation if played else (b2 if share == 1 else a1,)
        return replace(found, value=-0.9 if played == [b2] else 0.9, principal_variation=line)

    monkeypatch.setattr(Analyst, "search", scripted)
    [row] = review(["a1"], game=HEX, **QUICK).rows()
    assert row["blunder"] and row["best"] == "b2"


def test_a_move_limit_is_not_taken_for_the_end():
    cut = review(play(HEX, MISSED[::2], MISSED[1::2], games=1, max_moves=6), **QUICK)
    assert cut.rows()[-1]["played_value"] == -1


def test_a_game_for_one_counts_each_episode_by_itself():
    lake = "FrozenLake-v1:is_slippery=false"
    result = play(lake, [1, 1, 2, 1, 2, 2], [1, 1, 2, 1, 0, 0], games=1)
    rows = review(result, agent="mcps:playouts=30,horizon=4", workers=0).rows()
    assert [row["seat"] for row in rows] == [0] * 6 + [1] * 5
    assert (rows[5]["played_value"], rows[5]["loss"], rows[-1]["played_value"]) == (1, 0, 0)


class Wager(gymnasium.Env):
    """Action 0 pays 0.2. Action 1 pays 1 four times in five, and else -1, so it is worth 0.6."""

    action_space, observation_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        reward = (1 if self.np_random.random() < 0.8 else -1) if action else 0.2
        return 0, reward, True, False, {}


def test_bad_luck_is_no_blunder_and_good_luck_no_excuse():
    result = play(Wager, [1], [0], games=24)
    assert result.wins and result.losses
    rows = review(result, game=Wager, **QUICK).rows()
    gambles = [row for row in rows if row["action"] == 1]
    assert all(row["played_value"] == pytest.approx(0.6, abs=0.3) for row in gambles)
    assert not any(row["loss"] for row in gambles)
    assert all(row["loss"] == pytest.approx(0.4, abs=0.3) for row in rows if row["action"] == 0)


def test_a_move_in_blackjack_is_not_judged_by_the_dealers_hidden_card():
    """Whatever the dealer's hidden card is, standing wins sometimes and loses sometimes."""
    rows = review(play("Blackjack-v1", [0], [0], games=6), **QUICK).rows()
    assert all(-1 < row["played_value"] < 1 for row in rows)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (["a1", "a1"], {"game": HEX}, "Move 2: The move a1 is illegal"),
        (["a1"], {}, "needs its game"),
        (["a1"], {"game": HEX, "agent": "random"}, "no search agent"),
        (["a1"], {"game": HEX, "player": "Frist"}, "Did you mean 'First'"),
        (["a1"], {"game": HEX, "blunder": 0}, "blunder"),
        ([], {"game": HEX}, "no game to review"),
        (7, {}, "Expected a file"),
    ],
)
def test_mistakes_are_named(source, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        review(source, **QUICK | options)


class Generous(Nim):
    def step(self, action):
        super().step(action)
        self.rewards = dict.fromkeys(self.agents, 1)


@pytest.mark.parametrize(
    ("game", "reason"), [("rps_v2:max_cycles=1", "hides cards or moves"), (Generous, "zero-sum")]
)
def test_a_game_whose_moves_it_cannot_value_is_refused(game, reason):
    with pytest.raises(ValueError, match=reason):
        review(play_match(game, "random", "random", games=2, workers=0), game=game, **QUICK)
