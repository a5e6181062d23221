"""Each game in words: names that read back, drawings, and views that keep the secrets."""

import random

import numpy as np
import pytest
from pettingzoo.utils import BaseWrapper

import mcps_envs
from mcps_adapters.reading.stock import facts
from mcps_agents.play.games import make_game
from mcps_agents.play.session import Session
from mcps_agents.players.named import ScriptedAgent
from mcps_agents.players.text.replies import find_move
from mcps_agents.specs import split_moves

CARDS = ["leduc_holdem_v4", "texas_holdem_v4", "texas_holdem_no_limit_v6", "hanabi_v5"]
SPIEL = ["chess", "go:board_size=5", "tic_tac_toe", "mancala", "backgammon", "goofspiel", "hearts"]
GAMES = [
    *mcps_envs.GAMES,
    *("connect_four_v3", "tictactoe_v3", "rps_v2:num_actions=7", *CARDS),
    "pettingzoo.classic.go.go:env:board_size=9",
    *(f"openspiel:{name}" for name in SPIEL),
]


@pytest.mark.parametrize("game", GAMES)
def test_a_game_has_rules_and_a_view_and_its_names_read_back(game):
    session, rng = Session(make_game(game), 1), random.Random(0)
    assert session.notation.rules().startswith("This is")
    while not session.over and len(session.actions) < 8:
        legal, notation = session.legal_actions().tolist(), session.notation
        assert sorted(notation.choices().values()) == legal
        assert notation.position() and not notation.position().startswith("Observation: [")
        action = rng.choice(legal)
        assert session.to_action(notation.to_text(action)) == action
        session.play(action)
    again = Session(make_game(game), 1)
    again.play_all(split_moves(" ".join(session.moves)))
    assert again.actions == session.actions


def test_connect_four_has_letters_and_numbers_stay_actions():
    session = Session(make_game("connect_four_v3"))
    session.play_all(["d", "3", "A"])
    assert (session.actions, session.moves) == ([3, 3, 0], ["d", "d", "a"])
    assert session.draw().split("\n")[-3:] == [
        "2  . . . O . . .  2",
        "1  X . . X . . .  1",
        "   a b c d e f g",
    ]


def test_tic_tac_toe_is_drawn_as_the_env_renders_it():
    session = Session(make_game("tictactoe_v3"))
    empty = session.image()
    session.play_all(["c3"])
    rows, columns = np.nonzero((session.image() != empty).any(axis=2))
    assert rows.mean() < len(empty) / 3 and columns.mean() > 2 * len(empty) / 3
    assert session.draw().split("\n")[1] == "3  . . X  3"


def test_pettingzoos_go_is_named_and_drawn_as_ours():
    ours, theirs = Session(make_game("go")), Session(make_game(GAMES[-len(SPIEL) - 1]))
    for session in (ours, theirs):
        session.play_all(["J1", "A9", "H2", "B3", "pass"])
    assert (ours.actions, ours.describe("AB")) == (theirs.actions, theirs.describe("AB"))


@pytest.mark.parametrize("game", CARDS)
def test_a_view_does_not_change_with_the_hidden_cards(game):
    views = set()
    for seed in range(4):
        session = Session(make_game(game), seed)
        session.play(int(session.legal_actions()[0]))
        views.add(before := session.notation.position())
        for deal in range(4):
            facts(session.env.unwrapped).redraw(session.env.unwrapped, np.random.default_rng(deal))
            assert session.notation.position() == before
    assert len(views) > 1


@pytest.mark.parametrize("game", ["rps_v2", "openspiel:matrix_rps", "openspiel:dark_hex"])
def test_a_view_does_not_change_with_a_hidden_move(game):
    views = set()
    for action in range(3):
        (session := Session(make_game(game))).play(action)
        views.add((session.notation.position(), *session.notation.choices()))
    assert len(views) == 1


def test_the_rules_of_rock_paper_scissors_are_those_that_are_played():
    session = Session(make_game("rps_v2:num_actions=5"))
    told = session.notation.rules().partition("at once: ")[2].partition(".")[0]
    for clause in told.split("; "):
        winner, _, losers = clause.partition(" beats ")
        for loser in losers.split(" and "):
            session.play_all([winner, loser])
    assert session.returns == [10, -10]


def test_an_env_speaks_for_itself_and_changed_rules_are_not_vouched_for():
    class Told(BaseWrapper):
        def position_text(self, agent):
            return f"It is dark, {agent}."

        def step(self, action):
            super().step(action)

    notation = Session(Told(make_game("tictactoe_v3"))).notation
    assert notation.position() == "It is dark, player_1."
    assert notation.rules().endswith("This version may differ from that.")
    for options, is_told in [("board_size=3", True), ("swap=true", False)]:
        rules = Session(make_game(f"openspiel:hex:{options}")).notation.rules()
        assert ("take turns" in rules) == is_told


def test_chess_offers_only_what_the_mask_allows():
    e4 = Session(make_game("chess_v6")).to_action("e4")

    class NoKingsPawn(BaseWrapper):
        def observe(self, agent):
            seen = super().observe(agent)
            seen["action_mask"][e4] = 0
            return seen

    notation = Session(NoKingsPawn(make_game("chess_v6"))).notation
    assert len(notation.choices()) == 19 and "e4" not in notation.choices()
    with pytest.raises(ValueError, match="e2e4 is not"):
        find_move("Move: e2e4", notation)


def test_an_envs_own_names_read_back_though_they_are_numbers_or_not_yet_legal():
    class Named(type(make_game("tictactoe_v3").unwrapped)):
        def action_to_text(self, action):
            return "last" if action == 8 else str(action + 1)

    (session := Session(Named())).play_all(["1", "last"])
    assert (session.actions, session.moves) == ([0, 8], ["1", "last"])
    with pytest.raises(ValueError, match="no legal move"):
        session.to_action("1")
    ScriptedAgent(["last"]).prepare(session.env)  # which must not judge it by this position
