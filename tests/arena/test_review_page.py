"""The page in a real browser, and what notebooks show."""

import html
import io
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import mcps_envs
from mcps_agents import MCPSAgent, play_tournament, rate, review
from tests.arena.test_review import MISSED, QUICK
from tests.arena.tools import HEX, TICTACTOE, play

NASTY = "</script><img src=x onerror=document.title=1>/* data */"
# It uses the page as a reader would, and notes what shows after each step.
READER = """<script>
const seen = {}, all = (selector) => [...document.querySelectorAll(selector)];
const press = (key) => document.dispatchEvent(new KeyboardEvent("keydown", { key }));
const note = (step) => seen[step] = {
  verdict: all("#verdict")[0].innerText, title: all("h1")[0].innerText,
  ...Object.fromEntries([".piece", ".heat", ".better", "#curve .blunder", "#board img"]
    .map((selector) => [selector, all(selector).length])),
};
note("start");
press("ArrowRight"); all("#forward")[0].click(); note("two on");
press("End"); note("end");
const mark = all("#curve .blunder").find((each) => each.dataset.move === "6");
mark.dispatchEvent(new PointerEvent("pointerdown", { bubbles: true, buttons: 1 })); note("clicked");
press("h"); press("l"); note("bare");
press("ArrowDown"); note("next game");
all("#games button")[2].click(); note("listed game");
seen.page = [document.title, all("img[src=x]").length, all("html")[0].scrollWidth <= innerWidth];
document.body.textContent = JSON.stringify(seen);
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_steps_by_keys_and_clicks_and_shows_text_as_text(tmp_path):
    moves = "".join(f";{'BW'[number % 2]}[{move}]" for number, move in enumerate(MISSED))
    record, page = tmp_path / "game.sgf", tmp_path / "review.html"
    record.write_text(f"(;GM[11]SZ[4]PB[{NASTY}]C[{NASTY}]{moves})(;GM[11]SZ[4]AB[a1][b2];W[c3])")
    found = review([record, play(TICTACTOE, games=1)], **QUICK)
    found.write_html(page)
    assert not re.search(r"https?:|\bsrc=\"", page.read_text("utf-8"))
    page.write_text(page.read_text("utf-8").replace("</body>", f"{READER}</body>"), "utf-8")
    flags = "--headless --no-sandbox --disable-background-networking --window-size=500,900"
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}", "--dump-dom"]
    dom = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, timeout=120)
    seen = json.loads(html.unescape(re.search(r"<body>(.*})", dom.stdout)[1]))

    assert seen["page"] == ["Review", 0, True]
    assert NASTY in seen["start"]["title"] and seen["start"]["verdict"].count(NASTY) == 2
    assert [seen[step][".piece"] for step in ("start", "two on", "end")] == [0, 2, 8]
    blunders = sum(row["blunder"] for row in found.rows() if row["game"] == 0)
    assert seen["start"]["#curve .blunder"] == blunders
    assert re.search(r"Move 7.*Misses a win in one.*Better: a4", seen["clicked"]["verdict"], re.S)
    assert seen["clicked"][".heat"] > 0 and seen["clicked"][".better"] == 1
    assert seen["bare"][".heat"] == seen["bare"][".better"] == 0
    assert seen["next game"][".piece"] == 2 and "White plays c3" in seen["next game"]["verdict"]
    assert seen["listed game"]["#board img"] == 1


def test_an_env_shows_in_a_notebook_as_it_renders():
    env = mcps_envs.make("hex", board_size=4, render_mode="rgb_array")
    assert env._repr_png_() is None
    env.reset()
    env.step(5)
    assert np.array_equal(Image.open(io.BytesIO(env._repr_png_())), env.render())


def test_a_search_shows_as_a_table_with_the_most_visited_action_first():
    env = mcps_envs.make("hex", board_size=4)
    env.reset()
    result = MCPSAgent(playouts=200, seed=0).search(env)
    first = re.search(r"<tbody><tr><td>(\d+)</td><td>\S+ \((\d+)\)", result._repr_html_())
    assert tuple(map(int, first.groups())) == (result.visits.argmax(), result.visits.max())


def test_results_show_in_a_notebook_with_names_as_text():
    match = play(names=[NASTY, "b"], games=1)
    plan = {"game": HEX, "games": 2, "players": {NASTY: "random", "b": "random"}}
    rating = rate("random", "hex:board_size=7", name=NASTY, max_games=2, workers=0)
    for result in (match, play_tournament(plan, workers=0), rating):
        shown = result._repr_html_()
        assert "<table>" in shown and html.escape(NASTY) in shown and "<img" not in shown
    frame = review(match, **QUICK)._repr_html_()
    assert frame.startswith("<iframe sandbox") and frame.count("<") == 2
