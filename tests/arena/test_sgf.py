import pytest

from mcps_agents import review
from mcps_agents.arena.replay import Replay
from mcps_agents.arena.sources import Reader
from mcps_agents.play import positions
from mcps_agents.play.games import make_game
from mcps_agents.play.sgf import files as sgf_files
from tests.arena.tools import play


@pytest.fixture
def read(tmp_path):
    def games(content, **overrides):
        file = tmp_path / "game.SGF"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Reader(**overrides).all(file, None, None)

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
        (
            "(;FF[4]EV[null]SZ[3]SO[https://www.littlegolem.net];W[ba];B[swap])",
            "B:b1 W:swap",
            "... O.. ...",
        ),
        ("(;EV[go3.ch.1]SZ[3]SO[littlegolem];B[ba];W[tt])", "B:B3 W:pass", ".X. ... ..."),
        ("(;EV[null]KM[6.5]SZ[3]SO[littlegolem];B[ba])", "B:B3", ".X. ... ..."),
        ("(;GM[11]SZ[3];B[a1];W[pass];B[b2])", "B:a1 B:b2", "X.. .X. ..."),
        ("(;GM[11]SZ[3]AB[a1:b2];W[c3])", "W:c3", "XX. XX. ..O"),
        ("(;sz[3];b[aa];w[BB]c[a b[c\\]];B[pass])", "B:A3 W:B2 B:pass", "X.. .O. ..."),
        ("(SZ[3];B[aa](;W[bb])(;W[cc]))", "B:A3 W:B2", "X.. .O. ..."),
        ("(;SZ[3];W[aa]B[bb])", "W:A3 B:B2", "O.. .X. ..."),
        ("(;;SZ[3];B[aa])", "B:A3", "X.. ... ..."),
        # The stones are as they were two moves before, which only the simple ko rule allows.
        (
            "(;SZ[2];B[aa];W[bb];B[ba];W[ab];B[aa];W[ba];B[aa])",
            "B:A2 W:B1 B:B2 W:A1 B:A2 W:B2 B:A2",
            "X. ..",
        ),
        # The players agreed that White's stones are dead.
        ("(;SZ[3]KM[0.5]RE[B+8.5];B[bb];W[aa];B[];W[])", "B:B2 W:A3", "O.. .X. ..."),
        ("(;SZ[3]KM[0.5]RE[B+];B[bb];W[aa];B[];W[cc];B[tt];W[])", "B:B2 W:A3 W:C1", "O.. .X. ..O"),
    ],
)
def test_records_as_programs_write_them(read, record, moves, rows):
    assert followed(*read(record)) == (moves, rows)


@pytest.mark.parametrize("game", ["go:komi=2.75", "hex:swap=true", "nogo", "atari_go"])
def test_our_own_export_comes_back(read, game, tmp_path):
    game += ",board_size=5" if ":" in game else ":board_size=5"
    (row,) = play(game, games=1, names=["é]\\", "囲碁"], out=tmp_path / "log").rows()
    (transcript,) = read(Replay.from_log(tmp_path / "log", 0, 0).to_sgf(game))
    assert (transcript.actions, transcript.names) == (row["actions"], ["é]\\", "囲碁"])
    assert transcript.make_env().name == game.partition(":")[0]
    assert transcript.make_env().settings == make_game(game).settings
    assert transcript.position(transcript.make_env(), len(row["actions"])).over


@pytest.mark.parametrize(
    ("declared", "encoding", "name"),
    [
        ("CA[Shift_JIS]", "shift_jis", "能"),  # its second byte is a backslash
        ("CA[gb2312]", "gbk", "黑喆"),
        ("CA[ISO-8859-1]", "latin-1", "é"),
        ("", "utf-8-sig", "é"),
        ("CA[zlib]", "utf-8", "é"),
    ],
)
def test_names_are_read_in_the_files_encoding(read, declared, encoding, name):
    (transcript,) = read(f"(;SZ[3]PB[{name}]{declared};B[aa]C[{name}])".encode(encoding))
    assert (transcript.names[0], transcript.comments) == (name, {1: name})


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("shift_jis", "可能"), ("gbk", "柯洁"), ("latin-1", "é"), ("utf-16", "é")],
)
@pytest.mark.parametrize("declared", ["", "CA[UTF-8]"])
def test_an_encoding_that_the_file_does_not_name_must_be_given(read, declared, encoding, name):
    record = f"(;{declared}SZ[9]PB[{name}];B[ee]C[{name}];W[cc];B[gg])".encode(encoding)
    with pytest.raises(ValueError, match=r"not in the encoding utf-8.*--encoding"):
        read(record)
    (game,) = read(record, encoding=encoding)
    assert (game.names[0], len(game.actions)) == (name, 3)


def test_each_game_of_a_collection_has_its_own_rules(read):
    games = read("(;SZ[3]PB[чёрный];B[aa])\n-- [sent by mail]\n(GM[11]PB[é];B[k11])")
    assert [(game.names[0], game.actions) for game in games] == [("чёрный", [0]), ("é", [120])]


@pytest.mark.parametrize(
    ("header", "komi"),
    [
        ("KM[375]RU[Chinese]AP[foxwq]", 7.5),
        ("KM[650]", 6.5),
        ("KM[750]RU[Chinese]", 7.5),
        ("KM[350]RU[Chinese]", 7),
        ("KM[3.75]RU[Chinese]", 7.5),
        ("KM[2.75]", 5.5),
        ("KM[50]RU[Japanese]AP[GNU Go:3.8]AP[foxwq]", 0.5),
        ("KM[0]HA[0]RU[Japanese]AP[foxwq]", 6.5),
        ("KM[0]HA[1]RU[Japanese]AP[foxwq]", 0),
        ("KM[0]RU[Chinese]", 0),
        ("KM[3.5]RU[Chinese]", 3.5),
        ("KM[-50]", -50),
        ("KM[3.75]RU[Chinese]AP[mcps-agents]", 3.75),
        (";KM[6.5]", 6.5),
        ("", 0),
    ],
)
def test_the_komi_is_read_in_points(read, header, komi):
    (game,) = read(f"(;GM[1]SZ[9]{header};B[ee])")
    assert game.komi == game.make_env().settings["komi"] == komi


@pytest.mark.parametrize("override", [{"komi": 5.5}, {"game": "go:komi=5.5"}])
def test_the_user_overrides_the_komi(read, override):
    (game,) = read("(;SZ[9]KM[six];B[ee])", **override)
    assert (game.make_env().settings["komi"], game.rules) == (5.5, "go 9x9, komi 5.5")


@pytest.mark.parametrize(("rules", "komi"), [("", 0.5), ("Chinese", 4.5), ("Japanese", 3.5)])
def test_a_handicap_without_stones_goes_on_the_star_points(read, rules, komi):
    (game,) = read(f"(;SZ[19]HA[4]KM[0.5]RU[{rules}];W[jj])")
    start = game.position(env := game.make_env(), 0)
    stones = {start.to_text(point): who for point, who in positions.stones(env).items()}
    assert stones == dict.fromkeys(["D4", "D16", "Q4", "Q16"], 0)
    assert (start.mover, game.komi, env.settings["komi"]) == (1, 0.5, komi)


def test_a_handicap_that_is_played_as_moves_counts_against_nobody(read):
    (game,) = read("(;SZ[5]HA[2];B[bb];B[dd];W[cc])")
    assert (len(game.actions), game.opening) == (3, 2)
    second = game.position(game.make_env(), 1)
    second.play_all(["pass"])
    assert not second.over  # White did not pass between Black's two stones


def test_names_follow_a_swap_of_sides(tmp_path):
    file = tmp_path / "game.sgf"
    file.write_text("(;GM[11]SZ[3]PB[A]PW[Z]RE[B+];B[b2];W[swap-sides];W[a1];B[b1];W[a2];B[b3])")
    found = review(file, agent="mcps:playouts=20", workers=0)
    assert [row["player"] for row in found.rows()] == list("AAZAZ")
    assert found.to_dict()["games"][0]["outcome"] == "Z won (B+)."


def test_comments_on_nodes_without_a_move_are_kept(read):
    (game,) = read("(;SZ[3]C[a];C[b];B[aa]C[c];C[d])")
    assert game.comments == {0: "a\n\nb", 1: "c\n\nd"}


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("", "no SGF data"),
        ("(;SZ[5];B[aa]", "unexpected end"),
        ("(;GM[3])", r"GM\[3\]"),
        ("(;SZ[5:7])", "square"),
        ("(;SZ[25])", "board_size"),
        ("(;SZ[9]KM[130];B[aa])", "decides the game"),
        ("(;SZ[9];B[cc]W[dd]B[ee])", "node 2 has several moves"),
        ("(;SZ[9];B[cc]C[(see [1])];W[dd];B[ee])", "line 1 has SGF outside any game"),
        ("(;SZ[9];B[cc]C[(see [1]) here](;W[dd])(;W[ee]))", "outside any game"),
        (";SZ[9];B[cc](;W[dd])(;W[ee]))", "outside any game"),
        ("(;SZ[9];B[cc]C[a\\];W[dd];B[ee])", "C in node 2 runs into the next move"),
        ("(;SZ[9];black[cc])", "no capital letter"),
        ("(;SZ[19]HA[3];W[jj])", "no AB says where"),
        ("(;SZ[19]HA[2];B[dd];W[jj])", "no AB says where"),
        ("(;EV[havannah.in.4]SZ[4]SO[littlegolem];W[E1])", "name its game"),
        ("(;EV[null]SZ[4]SO[littlegolem];W[E1];B[swap])", "name its game"),
        ("(;SZ[11];B[f6])", "name its game"),
        ("(;SZ[5]KM[inf])", "no number"),
        ("(;SZ[5])(;SZ[5];B[aa];W[aa])", r"game 1: move 2, W\[aa\]: .* the point is taken"),
        ("(;SZ[5]AB[ab][ba];W[aa])", r"move 1, W\[aa\]: .* suicide"),
        ("(;SZ[5]AB[zz])", "setup before move 1: no such point"),
        ("(;GM[11]SZ[3];B[d1])", r"move 1, B\[d1\]: 'd1' is no move"),
        ("(;GM[11]SZ[3];B[a1];W[a2];B[swap])", "only the second move can swap"),
        pytest.param("(;" * 50_000 + ")" * 50_000, "5,000 nodes", id="nesting"),
        pytest.param("[" * 10**6, "no SGF data", id="brackets"),
        pytest.param("(" + ";" * 5001 + ")", "5,000 nodes", id="length"),
    ],
)
def test_a_file_that_we_cannot_follow_says_where_and_why(read, record, message):
    with pytest.raises(ValueError, match=f"game.SGF.*{message}"):
        read(record)


def test_a_file_too_large_is_refused(read):
    with pytest.raises(ValueError, match="10,000,000 bytes"):
        read(b"(;)".ljust(sgf_files.MOST_BYTES + 1))
