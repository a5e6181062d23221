"""The live board's server, as the page and as strangers meet it."""

import io
import json
import re
import signal
import subprocess
import time

import chess.pgn
import numpy as np
import pytest
from sgfmill import sgf

from mcps_agents import make_agent, review
from mcps_agents.arena.reading import read_results
from mcps_agents.arena.review.judge import judge
from mcps_agents.arena.sources import Reader
from mcps_agents.live.networks import Opinion, named_network
from mcps_agents.live.room import Abandoned
from mcps_agents.live.server import LARGEST_REQUEST, listening
from mcps_agents.play.games import make_game
from tests.arena.tools import MCPS_COMMAND
from tests.web.tools import HEX, Client, table, texts

SCRIPT = "script:d1 d2 d3 d4"


@pytest.fixture
def client():
    with table(player=SCRIPT) as client:
        yield client


def test_a_game_is_played_undone_and_won(client):
    assert texts(client.play("a1", "b1")) == ["a1", "d1", "b1", "d2"]
    client.ask("undo", game=0)
    game = client.game()
    assert texts(game) == ["a1", "d1"]
    game = client.play(4, "A3", "a4")
    assert (game["outcome"], game["score"], game["turn"]) == ("You won.", 1, None)


def test_a_double_click_plays_once(client):
    client.play("a1")
    with pytest.raises(ValueError, match="not your turn"):
        client.ask("play", game=0, played=0, move="a2")


def test_a_line_that_is_tried_changes_no_game_until_it_is_played_on(client):
    client.play("a1", "a2")
    place = {"game": 0, "played": 1, "line": ["b2"]}
    [step] = client.ask("try", place=place, moves=["c3"])["steps"]
    [(changed, _)] = step["frame"]["changes"]
    assert (step["side"], step["to"], changed) == (0, 10, 10)
    assert len(client.look(1, "b2", "c3")["legal"]) == 13
    level = client.until("settings")["opponents"].index("level2")
    assert client.ask("new", side=0, opponent=level, start=place) == {"game": 1}
    assert texts(client.game(1)) == ["a1", "b2"] and not client.game(1)["can_undo"]
    assert client.game(1)["players"] == ["You", "level2"]
    assert texts(client.game(0)) == ["a1", "d1", "a2", "d2"] and client.game(0)["turn"] is None


def test_the_analysis_finds_a_win_in_one_and_the_review_that_it_was_missed(client):
    client.play("a1", "a2", "a3")
    found = client.analysis(6)
    assert (found["rows"][0]["line"], found["value"]) == ([[12, "a4"]], 1)
    assert found["search"][0]["to"] == 12
    client.play("b1")
    client.ask("judge", game=0)
    game = client.until("game 0", lambda game: not game["is_being_judged"])
    assert [verdict["missed_win"] for verdict in game["verdicts"]] == [False] * 6 + [True, False]
    assert client.posts["summary"]["players"][0]["missed_wins"] == 1
    client.ask("undo", game=0)
    assert len(client.game()["verdicts"]) == 6


def test_a_review_that_commands_keep_interrupting_still_gets_on(client, monkeypatch):
    def one_at_a_time(*arguments):
        yield next(judge(*arguments))
        raise Abandoned

    monkeypatch.setattr("mcps_agents.live.table.judge", one_at_a_time)
    client.play("a1", "a2")
    client.ask("judge", game=0)
    assert len(client.until("game 0", lambda game: not game["is_being_judged"])["verdicts"]) == 4


def test_a_command_abandons_a_long_search_at_once():
    with table("hex:board_size=9", "mcps:seconds=1000") as client:
        client.look(0, depth="full")
        client.until("analysis")
        began = time.monotonic()
        client.ask("play", game=0, played=0, move="e5")
        time.sleep(0.1)
        client.ask("undo", game=0)
        assert time.monotonic() - began < 10 and client.game()["steps"] == []


def rising(observations, masks):
    return np.arange(1.0, 17)[None] * masks, np.array([0.25])


def test_a_networks_priors_stand_beside_the_search(monkeypatch):
    agent = make_agent("puct", evaluator=rising)
    monkeypatch.setitem(globals(), "with_network", lambda: agent)
    with table(network=named_network("tests.web.test_server:with_network")) as client:
        found = client.analysis(0, "d4")
    priors = {row["text"]: row["prior"] for row in found["rows"]}
    assert (priors["c4"], found["network_value"]) == (pytest.approx(15 / 120), 0.25)
    assert [move["text"] for move in found["network"][:2]] == ["c4", "b4"]


def test_a_networks_favourite_that_the_search_passes_over_still_gets_its_value():
    """Whoever takes a4 wins, so the search of the position ends as soon as it finds that."""

    def likes_the_corner(session):
        return Opinion(np.eye(16)[3], None)

    with table(network=likes_the_corner) as client:
        rows = client.analysis(0, "a1", "b4", "a2", "c4", "a3", "d4")["rows"]
    assert [(row["line"], row["value"]) for row in rows if row["prior"]] == [
        ([[3, "d1"], [12, "a4"]], -1)
    ]


@pytest.mark.parametrize("game", ["hex:board_size=7", "connect_four_v3"])
def test_the_priors_of_policy_are_the_odds_of_its_moves(game):
    (env := make_game(game)).reset()
    agent = make_agent("policy:temperature=1", seed=0)
    draws = np.bincount([agent.act(env) for _ in range(400)], minlength=49) / 400
    with table(game, "policy") as client:
        heat = client.analysis(0)["network"]
    assert [move["share"] for move in heat] == pytest.approx(
        [draws[move["action"]] for move in heat], abs=0.08
    )


@pytest.mark.parametrize("moves", [["a1"], ["a1", "a2", "a3", "a4"]])
def test_a_saved_game_reads_back(client, tmp_path, moves):
    game = client.play(*moves)
    for kind in ("log", "SGF"):
        file = client.ask("save", game=0, format=kind)
        (path := tmp_path / file["name"]).write_text(file["text"], "utf-8")
        assert [
            row["move"] for row in review(path, agent="mcps:playouts=9", workers=0).rows()
        ] == texts(game)
    assert Reader().one(path, 0, 0).score == game["score"]
    assert read_results(tmp_path / "game-1.jsonl")[0].wins == len(moves) // 4
    assert sgf.sgf_grammar.parse_sgf_game(path.read_bytes()).sequence[0]["PB"] == [b"You"]


def test_chess_is_seen_from_ones_own_side_and_saved_as_pgn():
    with table("chess_v6", "script:e4 Qh5", second=True) as client:
        game = client.play("e7e5")
        record = chess.pgn.read_game(io.StringIO(client.ask("save", game=0, format="PGN")["text"]))
    board = client.posts["boards"][game["start"]["board"]]
    assert ("".join(board["columns"]), "".join(board["rows"])) == ("hgfedcba", "12345678")
    assert [(step["from"], step["to"]) for step in game["steps"][:2]] == [(11, 27), (51, 35)]
    assert (record.headers["Result"], record.headers["Black"]) == ("*", "You")
    assert str(record.mainline_moves()) == "1. e4 e5 2. Qh5"


def test_an_opponent_that_fails_loses_nothing_and_can_be_asked_again():
    with table(player="script:a1 d2") as client:
        assert "a1 is illegal" in client.play("a1")["fault"]
        client.ask("retry", game=0)
        assert texts(client.game()) == ["a1", "d2"] and not client.game()["fault"]


def test_a_move_that_fails_in_the_env_or_is_undone_leaves_no_trace(client, monkeypatch):
    client.play("a1", "b1")
    client.ask("undo", game=0)
    env = client.room.games[0].session.env

    def step_and_fail(action):
        monkeypatch.undo()
        env.step(action)
        raise RuntimeError("A fault in the rules.")

    monkeypatch.setattr(env, "step", step_and_fail)
    with pytest.raises(ValueError, match="A fault in the rules"):
        client.play("b2")
    assert texts(client.play("a2")) == ["a1", "d1", "a2", "d3"]
    record = json.loads(client.ask("save", game=0, format="log")["text"].splitlines()[1])
    assert record["moves"] == "a1 d1 a2 d3"
    assert [effort["moves"] for effort in record["efforts"]] == [2, 2]


def test_what_a_browser_gets_does_not_depend_on_the_opponents_secrets():
    """Deals that give the person the same card and the opponent another must look the same."""
    deals = {}
    for seed in range(12):
        (env := make_game("leduc_holdem_v4")).reset(seed=seed)
        own, other = (env.unwrapped.env.get_state(seat)["raw_obs"]["hand"] for seat in (0, 1))
        if env.agent_selection == "player_0":
            deals.setdefault(own, {})[other] = seed
    seeds = next([*each.values()][:2] for each in deals.values() if len(each) > 1)
    heard = []
    for seed in seeds:
        with table("leduc_holdem_v4", "script:raise", seed=seed) as client:
            client.look(0)
            game = client.play("raise")
            place = {"game": 0, "played": 1}
            for command, fields in [
                ("try", {"place": place, "moves": ["call"]}),
                ("new", {"side": 0, "opponent": 0, "start": place}),
                ("save", {"game": 0, "format": "log"}),
                ("judge", {"game": 0}),
            ]:
                with pytest.raises(ValueError, match=r"secrets|could not know"):
                    client.ask(command, **fields)
            assert client.look(1, "call", depth="full")["legal"] == []
            heard.append([client.look(1), client.posts, client.room.pictures.images])
            assert texts(game) == ["raise"] and "Your hand" in game["steps"][0]["frame"]["text"]
            assert all(len(row["line"]) == 1 for row in client.analysis(1)["rows"])
            del client.posts["analysis"]
    assert heard[0] == heard[1]


def test_a_game_for_three_names_your_seats_and_is_not_reviewed():
    pytest.importorskip("pyspiel")
    with table("openspiel:pig:players=3") as client:
        assert client.play("stop")["rules"] == "you move for player_0 and player_2"
        with pytest.raises(ValueError, match="one or two players"):
            client.ask("judge", game=0)


def test_a_hint_in_poker_begins_with_the_likeliest_move_of_the_mixture():
    """After a pass, Kuhn's second player bluffs with the lowest card one time in three."""
    pytest.importorskip("pyspiel")
    with table("openspiel:kuhn_poker", "script:Pass", "strong", second=True) as client:
        assert client.game()["start"]["text"].endswith("0p")
        found = client.analysis(0)
    assert found["mixes"] and [(row["text"], row["share"]) for row in found["rows"]] == [
        ("Pass", pytest.approx(2 / 3, abs=0.05)),
        ("Bet", pytest.approx(1 / 3, abs=0.05)),
    ]


def test_an_analyst_that_peeks_gives_no_hint():
    with table("rps_v2", analyst="mcps:allow_peeking=true", second=True) as client:
        assert client.game()["steps"] == []
        assert client.analysis(0).keys() == {"error", "look", "is_done"}


def test_only_its_own_page_is_answered(client):
    root, undo = client.address.rsplit("/", 2)[0], b'{"command": "undo", "game": 0}'
    assert root.startswith("http://127.0.0.1:")
    client.play("a1")
    for path, headers, status in [
        (f"{root}/command", {}, 403),
        (f"{root}/{'x' * 24}/command", {}, 403),
        (f"{root}/%C3%A9/command", {}, 403),
        ("command", {"Host": "example.test"}, 400),
        ("command", {"Origin": "http://example.test"}, 403),
        ("command", {"Origin": "http://127.0.0.1:1"}, 403),
        ("command", {"Origin": "null"}, 403),
        ("command", {"Sec-Fetch-Site": "cross-site"}, 403),
    ]:
        assert client.request(path, undo, **headers)[0] == status
    assert not any(client.address.split("/")[-2].encode() in each for each in client.heard)
    assert len(client.game()["steps"]) == 2
    assert client.request("command", undo, Origin=root)[0] == 200


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"\xff{", "malformed"),
        (b"[" * 30_000, "Expected `object`"),
        (b" " * (LARGEST_REQUEST + 1), "64,000 bytes"),
        ({"command": "quit"}, "Invalid value 'quit'"),
        ({"command": "undo", "game": 7}, "no game 7"),
        ({"command": "undo", "game": -1}, ">= 0"),
        ({"command": "new", "side": 0, "opponent": "gtp:ls"}, "Expected `int`"),
        ({"command": "new", "side": 0, "opponent": 99}, "no opponent 99"),
        ({"command": "save", "game": 0, "format": "log", "name": "x"}, "unknown field `name`"),
        ({"command": "save", "game": 0, "format": "PGN"}, "PGN is for chess"),
        ({"command": "play", "game": 0, "played": 2, "move": "a1"}, "a1 is illegal"),
        ({"command": "play", "game": 0, "played": 2, "move": 2**62}, "illegal"),
        ({"command": "look", "place": {"game": 0, "played": 3}}, "only 2 moves"),
        ({"command": "try", "place": {"game": 0, "played": 0}, "moves": [0] * 1001}, "<= 1000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_and_the_game_goes_on(client, body, cause):
    client.play("a1")
    status, answer = client.request(
        "command", body if type(body) is bytes else json.dumps(body).encode()
    )
    assert status in (400, 413) and cause in json.loads(answer)["error"]
    assert texts(client.play("a2")) == ["a1", "d1", "a2", "d2"]


def test_a_port_that_is_taken_is_named(client):
    port = int(re.search(r":(\d+)/", client.address)[1])
    with pytest.raises(ValueError, match=f"port {port}"), listening(client.room, port):
        pass


def test_the_command_serves_until_ctrl_c_and_then_prints_the_moves():
    command = [*MCPS_COMMAND, "play", HEX, "--agent", SCRIPT, "--web"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            client = Client(None, re.search(r"http\S+", server.stdout.readline())[0])
            assert texts(client.play("a1")) == ["a1", "d1"]
            assert client.request("images/0")[1].startswith(b"<svg")
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.stdout.read().strip(), server.wait()) == ("Game 1: a1 d1", 0)


def test_a_game_that_cannot_be_played_again_refuses_to_undo_and_goes_on():
    with table("tests.arena.players:UnseededDice") as client:
        client.play(0, 1)
        with pytest.raises(ValueError, match="does not follow the seed"):
            client.ask("undo", game=0)
        assert client.look(1)["legal"] == [] and texts(client.play(0)) == ["0", "1", "0"]
