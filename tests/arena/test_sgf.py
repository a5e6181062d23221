import pytest

from mcps_agents.arena.replay import Replay
from mcps_agents.arena.sources import read_all
from mcps_agents.gtp import positions
from mcps_agents.play.sgf import files as sgf_files
from tests.arena.tools import play


@pytest.fixture
def read(tmp_path):
    def games(content, game=None):
        file = tmp_path / "game.SGF"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_all(file, game, None, None)

    return games


def followed(transcript):
    """Each move with its colour, and the last position's rows."""
    moves, env = [], transcript.make_env()
    for action, table in zip([*transcript.actions, None], transcript.positions(env), strict=True):
        if action is not None:
            moves.append(f"{'BW'[table.mover]}:{table.to_text(action)}")
    stones, size = positions.stones(env), env.board_size
    rows = ("".join("XO."[stones.get(r * size + c, 2)] for c in range(size)) for r in range(size))
    return " ".join(moves), " ".join(rows)


@pytest.mark.parametrize(
    ("record", "moves", "rows"),
    [
        ("(;SZ[3]HA[2]AB[aa][cc];W[bb];B[ab])", "W:B2 B:A2", "X.. XO. ..X"),
        ("(;SZ[3];B[aa];B[cc];W[bb])", "B:A3 B:C1 W:B2", "X.. .O. ..X"),
        ("(;SZ[3:3]AB[aa:ba]AW[cc];B[bb];AE[aa];W[ac])", "B:B2 W:A1", ".X. .X. O.O"),
        ("(;SZ[3];B[];W[bb];B[tt];W[];B[aa])", "B:pass W:B2 B:pass W:pass B:A3", "X.. .O. ..."),
        ("(;SZ[3];B[aa](;W[bb](;B[cc])(;B[ca]))(;W[ab]))", "B:A3 W:B2 B:C1", "X.. .O. ..X"),
        ("Mail:\r\n\r\n( ;SiZe[3]\r\n ;Black [aa]\r\n)\r\n--", "B:A3", "X.. ... ..."),
        ("(;GM[11]SZ[3];B[B1];W[swap-pieces];B[c3];W[resign])", "B:b1 W:swap B:c3", "... O.. ..X"),
        ("(;GM[11]SZ[3];B[b1];W[swap-sides];W[a2])", "B:b1 W:a2", ".X. O.. ..."),
        ("(;GM[11]SZ[3];B[b1];W[swap-pieces];W[a2])", "B:b1 W:a2", ".X. O.. ..."),
        ("(;GM[11]SZ[3];AB[a1][b2]AW[c1]PL[W];W[a3])", "W:a3", "X.O .X. O.."),
        ("(;EV[hex]SZ[3]SO[littlegolem];W[ba];B[swap];W[cc])", "B:b1 W:swap B:c3", "... O.. ..X"),
        # The stones are as they were two moves before, which only the simple ko rule allows.
        (
            "(;SZ[2];B[aa];W[bb];B[ba];W[ab];B[aa];W[ba];B[aa])",
            "B:A2 W:B1 B:B2 W:A1 B:A2 W:B2 B:A2",
            "X. ..",
        ),
        # The players agreed that White's stones are dead.
        ("(;SZ[3]KM[0.5]RE[B+8.5];B[bb];W[aa];B[];W[])", "B:B2 W:A3", "O.. .X. ..."),
    ],
)
def test_records_as_programs_write_them(read, record, moves, rows):
    assert followed(*read(record)) == (moves, rows)


@pytest.mark.parametrize("game", ["go:komi=2.5", "hex:swap=true", "nogo", "atari_go"])
def test_our_own_export_comes_back(read, game, tmp_path):
    game += ",board_size=5" if ":" in game else ":board_size=5"
    (row,) = play(game, games=1, names=["é]\\", "囲碁"], out=tmp_path / "log").rows()
    (transcript,) = read(Replay.from_log(tmp_path / "log", 0, 0).to_sgf(game))
    assert (transcript.actions, transcript.names) == (row["actions"], ["é]\\", "囲碁"])
    assert transcript.make_env().name == game.partition(":")[0]
    assert transcript.make_env().settings.get("komi", 2.5) == 2.5
    assert transcript.position(transcript.make_env(), len(row["actions"])).over


@pytest.mark.parametrize(
    ("declared", "encoding", "name"),
    [
        ("CA[Shift_JIS]", "shift_jis", "能"),  # its second byte is a backslash
        ("CA[gb2312]", "gbk", "黑喆"),
        ("CA[UTF-8]", "utf-16", "é"),
        ("", "utf-8-sig", "é"),
        ("", "latin-1", "é"),
        ("CA[zlib]", "utf-8", "é"),
    ],
)
def test_names_are_read_in_the_files_encoding(read, declared, encoding, name):
    (transcript,) = read(f"(;SZ[3]PB[{name}]{declared};B[aa]C[{name}])".encode(encoding))
    assert (transcript.names[0], transcript.comments) == (name, {1: name})


def test_each_game_of_a_collection_has_its_own_rules_and_encoding(read):
    first = "(;CA[koi8-r]SZ[3]PB[чёрный];B[aa])\n".encode("koi8-r")
    games = read(first + "(;CA[utf-8]GM[11]PB[é];B[k11])".encode())
    assert [(game.names[0], game.actions) for game in games] == [("чёрный", [0]), ("é", [120])]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("", "no SGF data"),
        ("(;SZ[5];B[aa]", "unexpected end"),
        ("(;GM[3])", r"GM\[3\]"),
        ("(;SZ[5:7])", "square"),
        ("(;SZ[25])", "board_size"),
        ("(;SZ[5]KM[inf])", "no number"),
        ("(;SZ[5])(;SZ[5];B[aa];W[aa])", r"game 1: move 2, W\[aa\]: .* the point is taken"),
        ("(;SZ[5]AB[ab][ba];W[aa])", r"move 1, W\[aa\]: .* suicide"),
        ("(;SZ[5]AB[zz])", "setup before move 1: no such point"),
        ("(;GM[11]SZ[3];B[d1])", r"move 1, B\[d1\]: 'd1' is no move"),
        ("(;GM[11]SZ[3];B[a1];W[a2];B[swap])", "only the second move can swap"),
        pytest.param("(;" * 50_000 + ")" * 50_000, "nested 5,000 deep", id="nesting"),
        pytest.param("(" + ";" * 5001 + ")", "5,000 nodes", id="length"),
    ],
)
def test_a_file_that_we_cannot_follow_says_where_and_why(read, record, message):
    with pytest.raises(ValueError, match=f"game.SGF.*{message}"):
        read(record)


def test_a_file_too_large_is_refused(read):
    with pytest.raises(ValueError, match="10,000,000 bytes"):
        read(b"(;)".ljust(sgf_files.MOST_BYTES + 1))
