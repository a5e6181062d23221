"""No output replaces a record, a log or weights, whatever the file is called."""

import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import mcps_envs
from mcps_agents import review
from mcps_agents.report.outputs import check_output
from tests.arena.tools import HEX, play

AGENT = "mcps:playouts=20"
RECORD = "(;GM[11]SZ[4];B[a1];W[d1])"
WRITERS = [
    f"review --agent {AGENT} --workers 0 --html {{}} b.sgf",
    "replay --gif {} b.jsonl",
    "replay --sgf {} b.jsonl",
    f"analyze b.sgf --agent {AGENT} --image {{}}",
]


@pytest.fixture
def files(mcps):
    Path("b.sgf").write_text(RECORD)
    play(games=1, out="b.jsonl")
    shutil.copy(next(Path(mcps_envs.__file__).parent.rglob("hex.npz")), "b.npz")


@pytest.mark.parametrize("line", WRITERS)
def test_a_command_replaces_only_its_own_kind_of_output(mcps, files, line):
    for source in ("b.sgf", "b.jsonl", "b.npz"):
        for name in (f"a{Path(source).suffix}", "misnamed.png"):
            shutil.copy(source, name)
            assert "would overwrite" in mcps(line.format(name))
            assert Path(name).read_bytes() == Path(source).read_bytes()
    for _ in range(2):
        assert "Error" not in mcps(line.format("new.png"))
    assert Path("new.png").stat().st_size


@pytest.mark.parametrize(
    "line",
    [
        "report b.jsonl",
        "tournament t.toml --workers 0",
        "rate hex:board_size=7 random --max-games 2",
    ],
)
def test_a_plot_replaces_no_log(mcps, files, line):
    Path("t.toml").write_text(f'game = "{HEX}"\ngames = 2\nplayers = ["random", "level1"]')
    shutil.copy("b.jsonl", "log.png")
    assert "would overwrite" in mcps(f"{line} --plot log.png")
    assert Path("log.png").read_bytes() == Path("b.jsonl").read_bytes()
    if not line.startswith("report"):  # the log does not exist yet when the options are read
        mcps(f"{line} --out both.png --plot both.png")
        assert Path("both.png").read_bytes().startswith(b'{"format":"mcps-log"')


def test_a_review_written_from_python_spares_a_record(files):
    found = review(["a1"], game=HEX, agent=AGENT, workers=0)
    with pytest.raises(ValueError, match="would overwrite"):
        found.write_html("b.sgf")
    assert Path("b.sgf").read_text() == RECORD


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf", "jpg", "eps"])
def test_a_plot_may_replace_a_plot(tmp_path, suffix):
    Figure(figsize=(1, 1)).savefig(path := tmp_path / f"plot.{suffix}")
    assert check_output(path, "picture") == path
    with pytest.raises(ValueError, match="which is no page"):
        check_output(path, "page")
