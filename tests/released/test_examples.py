"""Programs that follow the docs of a release keep working.

If a break is worth it, give its upgrade step in CHANGELOG.md, and take that step here before the
example runs. Never edit a release's folder.
"""

import io
import re
import shutil
import sys
from pathlib import Path

import pytest

from mcps_agents.cli import main
from tests import pages
from tests.arena.gtp_tools import GNUGO

PAGES = sorted(Path(__file__).parent.glob("*/examples/*.md"))
MY_MODULE = """
import mcps_envs
from tests.released.users_code import load, policy

def MyGameEnv():
    return mcps_envs.make("hex", board_size=5)

MyEnv = MyGameEnv
"""
# Of an option that is given twice, the last value counts.
QUICKER = {
    "match": "--games 4 --workers 0",
    "tournament": "--workers 0",
    "rate": "--max-games 4 --workers 0",
    "review": "--agent strong:playouts=20 --workers 0",
    "check": "--games 5",
    "learn": "--minutes 0.01 --games 0 --workers 0",
    "exploit": "--minutes 0.01 --games 2",
}
ONLY_PARSED = re.compile(
    r"^compile |benchmarks/"  # each takes from a minute to an hour
    r"|\.(onnx|pt2|zip)\b|uci:|chess\.|chat:|model\.jsonl"  # these need a user's own player
    r"|--web"  # this serves until it is stopped
)


def named(page):
    return f"{page.parents[1].name}-{page.stem}"


def is_in_todays_manual(page):
    """Then `tests/test_docs.py` runs it."""
    return any(
        all(pages.program(page, kind) in pages.program(today, kind) for kind in ("python", "py"))
        for today in pages.MANUAL
    )


CHANGED = [page for page in PAGES if not is_in_todays_manual(page)]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", CHANGED or PAGES[:1], ids=named)
def test_the_python_runs(page):
    pages.run_python(page, already_run=set().union(*map(pages.scripts, pages.MANUAL)))


def on_a_small_budget(text):
    text = re.sub(r"playouts=\d+", "playouts=30", re.sub("^strong$", "strong:playouts=1", text))
    return re.sub(r"seconds=[\d.]+", "seconds=0.0005", text)


def write_the_files_that_commands_name(page):
    Path("my_module.py").write_text(MY_MODULE)
    Path("stairs.py").write_text("\n".join(pages.blocks(page, "python")[:2]))
    plan = on_a_small_budget("".join(pages.blocks(page, "toml")))
    Path("tournament.toml").write_text(re.sub(r"games = \d+", "games = 2", plan))
    moves = (f";{'BW'[n % 2]}[{'abcdefghi'[n % 9]}{'ceg'[n // 9]}]" for n in range(26))
    Path("game.sgf").write_text(f"(;GM[1]SZ[9]KM[7.5]{''.join(moves)})")
    if "--out match.jsonl" not in page.read_text("utf-8"):
        shutil.copy(page.parents[1] / "match.jsonl", "match.jsonl")
    shutil.copy(page.parents[1] / "match.jsonl", "monday.jsonl")
    if ".onnx --step" in page.read_text("utf-8"):  # whose ratings are only parsed
        shutil.copy(page.parents[1] / "rating.jsonl", "ratings.jsonl")
    shutil.copy(page.parents[1] / "tournament.jsonl", "tuesday.jsonl")


@pytest.mark.parametrize("page", [p for p in PAGES if pages.commands(p)], ids=named)
def test_the_commands_run(page, tmp_path, monkeypatch, request):
    write_the_files_that_commands_name(page)
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: [sys.modules.pop(name, None) for name in ("my_module", "stairs")])
    for arguments in pages.commands(page):
        pages.parse(arguments)
        if ONLY_PARSED.search(" ".join(arguments)):
            continue
        if "gtp:gnugo" in " ".join(arguments) and not GNUGO:
            pytest.skip("GNU Go is not installed")
        engine = f"gtp:{GNUGO} --level 1"
        arguments = [on_a_small_budget(each).replace("gtp:gnugo", engine) for each in arguments]
        monkeypatch.setattr("sys.stdin", io.StringIO("quit\n"))
        with pytest.raises(SystemExit) as ending:
            main([*arguments, *QUICKER.get(arguments[0], "").split()])
        assert not ending.value.code, arguments
