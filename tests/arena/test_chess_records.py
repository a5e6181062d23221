"""Chess by its own names: SAN, a start from a FEN, PGN, and UCI engines."""

import copy
import io
import json
import random
import shlex
import sys
from pathlib import Path

import chess
import chess.pgn
import pytest
from pettingzoo.classic.chess import chess_utils

from mcps_adapters.offers import RouteOptions
from mcps_adapters.reading.unwrapping import unwrap
from mcps_adapters.twins import route as twin_route
from mcps_agents import make_agent
from mcps_agents.arena.sources import Reader, replays_in
from mcps_agents.cli import analysis
from mcps_agents.play.games import make_game
from mcps_agents.play.session import Session
from tests.arena.tools import eventually, is_gone, logged_games, play

# Either side can castle both ways and promote, with a capture or without.
BUSY = "r3k2r/1P6/8/3pP3/8/8/1p6/R3K2R {} KQkq {} 0 1"
MATE_IN_ONE = "chess_v6:fen=r5k1/8/8/8/8/8/5PPP/6K1 b - - 0 30"
PGN = '[White "Anna"]\n[Black "Bo"]\n[Result "0-1"]\n\n1. Nf3 e5 2. Nxe5 {Greedy.} Qe7 0-1\n'


def session_at(fen):
    return Session(make_game(f"chess_v6:fen={fen}"))


def read(tmp_path, text, **options):
    (path := tmp_path / "games.pgn").write_bytes(text if type(text) is bytes else text.encode())
    return Reader(**options).all(path, None, None)


def moves_of(transcript):
    return " ".join(transcript.position(transcript.make_env(), len(transcript.actions)).moves)


@pytest.mark.parametrize("fen", [BUSY.format("w", "d6"), BUSY.format("b", "-")])
def test_every_name_is_that_of_the_move_that_the_env_plays(fen):
    session, board = session_at(fen), chess.Board(fen)
    actions = session.legal_actions().tolist()
    assert len(actions) == board.legal_moves.count() and session.mover == (not board.turn)
    for action in actions:
        move = chess_utils.action_to_move(board, action, session.mover)
        assert session.to_text(action) == board.san(move)
        for text in (board.san(move), move.uci(), str(action)):
            assert session.to_action(text) == action


def test_a_line_is_named_move_by_move():
    session, rng = Session(make_game("chess_v6")), random.Random(0)
    for _ in range(30):
        session.play(rng.choice(session.legal_actions().tolist()))
    assert Session(make_game("chess_v6")).notation.line(session.actions) == session.moves


@pytest.mark.parametrize(
    ("move", "message"),
    [("Nd2", "Two pieces"), ("e5", "e5 is illegal"), ("Sf3", "no chess move"), ("0000", "illegal")],
)
def test_a_bad_move_is_explained(move, message):
    with pytest.raises(ValueError, match=message):
        session_at("4k3/8/8/8/8/5N2/4P3/1N2K3 w - - 0 1").to_action(move)


def test_a_fen_is_seen_kept_by_copies_and_played_by_the_twin():
    session = Session(make_game(MATE_IN_ONE))
    assert session.observe()["observation"][:, :, 7:19].sum() == 6
    assert hasattr(twin_route.offer(unwrap(session.env), RouteOptions(), {}), "open")
    other = Session(copy.deepcopy(session.env))
    other.play_all(["a8a1"])
    assert (other.moves, other.winner, other.over) == (["Ra1#"], 1, True)
    assert other.image().shape == (480, 480, 3)


@pytest.mark.parametrize(
    ("fen", "message"),
    [
        ("nonsense", "no position"),
        ("8/8/8/8/8/8/8/K7 w - - 0 1", "no legal position: .*king"),
        ("7k/5Q2/6K1/8/8/8/8/8_b_-_-_0_1", "game is over"),
    ],
)
def test_a_bad_fen_is_refused(fen, message):
    with pytest.raises(ValueError, match=message):
        session_at(fen)


def test_an_analysis_is_in_san_and_strict_json():
    session = Session(make_game("chess_v6"))
    session.play_all(["e4", "e5", "Nf3", "Qh4"])
    result = make_agent("strong", playouts=300, seed=0).search(session.env)
    found = json.loads(json.dumps(analysis.summary(session, result, 50, None), allow_nan=False))
    assert found["move"] == found["principal_variation"][0] == "Nxh4"
    session.play_all(found["principal_variation"])


def test_a_logged_game_comes_back_from_pgn(tmp_path):
    log = tmp_path / "log.jsonl"
    play(MATE_IN_ONE, "script:h6", "script:Ra1#", names=['A "1"', "B"], games=2, out=log)
    text = b"".join(each.to_pgn() for each in replays_in(log)).decode()
    first = chess.pgn.read_game(io.StringIO(text))
    assert first.end().board().is_checkmate() and not first.errors
    assert [first.headers[key] for key in ("White", "Black", "Result")] == ["A '1'", "B", "0-1"]
    mate, forfeit = read(tmp_path, text)
    assert (moves_of(mate), mate.outcome) == ("Ra1#", "B won (0-1).")
    assert forfeit.outcome == "B won (1-0)." and "h6 is illegal" in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("[White", "\ufeff[White"),
        ("\n\n", "\n"),
        ("e5 2.", "e5\n\n\n2."),
        ("]\n[", "]\n\n\n["),
        ("1. Nf3 e5 2. Nxe5", "1.\u2658f3!? 1...e5 $2 2.\u2658xe5 +-"),
        ("e5 2.", "e5 (1... d5 (1... Sf6) 2. d4 {not this}) 2."),
        ("Nf3", "Ng1-f3"),
        ("Qe7 0-1", "Qe7 0\u20131"),
        (" 0-1\n", ""),
        ("{Greedy.}", "; Greedy.\n"),
    ],
)
def test_pgn_as_people_save_it(tmp_path, old, new):
    games = read(tmp_path, (PGN.replace(old, new) + "\n") * 2)
    assert len(games) == 2
    for game in games:
        assert (moves_of(game), game.outcome) == ("Nf3 e5 Nxe5 Qe7", "Bo won (0-1).")
        assert game.comments == {3: "Greedy."}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Nf3", "Sf3", "line 5 has 'Sf3'"),
        ("Nf3", "nf3", "line 5 has 'nf3'"),
        ("Qe7", "Qe6", r"the move 2\.\.\. Qe6 is illegal"),
        ("e5 2.", "-- 2.", "null move"),
        ("e5 2.", "e5 (1... d5 2.", "variation never ends"),
        ("Qe7", "(2... d6 {", "comment never ends"),
        ("Greedy.}", "Greedy.", "comment never ends"),
        ("{Greedy.} Qe7 0-1\n", "{Greedy. Qe7 0-1\n" + PGN, "runs into the next game"),
        ("[Result", '[Variant "Atomic"]\n[Result', "Atomic, not standard chess"),
        ('"Bo"', "Bo", "line 2 has a tag"),
        (PGN, "\n", "no PGN data"),
    ],
)
def test_pgn_is_never_misread(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, PGN.replace(old, new))


def test_another_encoding_must_be_named(tmp_path):
    data = PGN.replace("Anna", "Réti").encode("cp1252")
    with pytest.raises(ValueError, match="--encoding"):
        read(tmp_path, data)
    assert read(tmp_path, data, encoding="cp1252")[0].names == ["Réti", "Bo"]


def test_a_record_goes_on_where_its_players_claimed_no_draw(tmp_path):
    moves = "Nf3 Nf6 Ng1 Ng8 Nf3 Nf6 Ng1 e5 e4"
    (game,) = read(tmp_path, moves)
    assert moves_of(game) == moves
    with pytest.raises(ValueError, match="game is over"):
        Session(make_game("chess_v6")).play_all(moves.split())


def test_openings_come_from_pgn(tmp_path):
    (book := tmp_path / "book.pgn").write_text("1. e4 e5 *\n1. d4 d5 *\n")
    rows = play("chess_v6", openings=book, max_moves=2).rows()
    assert [row["moves"] for row in rows] == ["e4 e5", "e4 e5", "d4 d5", "d4 d5"]
    with pytest.raises(ValueError, match="another position"):
        play(MATE_IN_ONE, openings=book)
    book.write_text("Nf3 Nf6 Ng1 Ng8 Nf3 Nf6 Ng1 Ng8 *")
    with pytest.raises(ValueError, match="over before the move 'Ng8'"):
        play("chess_v6", openings=book)


def engine(notes, *moves):
    program = Path(__file__).with_name("uci_engine.py")
    return "uci:" + shlex.join([sys.executable, "-S", str(program), str(notes), *moves])


def test_an_engine_gets_its_options_and_the_game(tmp_path):
    notes, log = tmp_path / "notes", tmp_path / "log.jsonl"
    player = engine(notes, "e7e5", "d8h4") + ":nodes=5,UCI_Elo=1200,Skill Level=3"
    play("chess_v6", "script:f3 g4", player, games=1, out=log)
    assert logged_games(log)[0]["moves"] == "f3 e5 g4 Qh4#"
    assert set(notes.read_text().split("\n")) >= {
        "setoption name UCI_Elo value 1200",
        "setoption name UCI_LimitStrength value true",
        "setoption name Skill Level value 3",
        "position startpos moves f2f3 e7e5 g2g4",
        "go nodes 5",
    }
    told = notes.read_text()
    assert moves_of(Reader().one(log, 0, 0)) == "f3 e5 g4 Qh4#" and notes.read_text() == told


@pytest.mark.parametrize(
    ("move", "reason"),
    [("e2e5", "illegal"), ("(none)", "no move"), ("die", "died"), ("hang", "did not answer 'go'")],
)
def test_a_broken_engine_forfeits_and_is_stopped(tmp_path, move, reason):
    notes, seconds = tmp_path / "notes", 2 if move == "hang" else 60
    (row,) = play("chess_v6", engine(notes, move), games=1, engine_timeout=seconds).rows()
    assert (row["score"], row["ending"]) == (0, "forfeit") and reason in row["reason"]
    pids = [line[4:] for line in notes.read_text().split("\n") if line.startswith("pid")]
    eventually(lambda: all(map(is_gone, pids)))


def test_an_engine_that_cannot_start_says_why(tmp_path):
    for game, player, message in [
        ("chess_v6", engine(tmp_path / "notes") + ":Skil=3", "Unknown UCI option 'Skil'"),
        ("chess_v6", engine(tmp_path / "notes") + ":UCI_Elo=5", "at least 1000"),
        ("chess_v6", "uci:no-such-engine", "no program on PATH"),
        ("tictactoe_v3", engine(tmp_path / "notes"), "play chess_v6"),
    ]:
        with pytest.raises(ValueError, match=message):
            play(game, player)
