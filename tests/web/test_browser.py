"""Both pages in a real browser, used as a reader would use them."""

import io
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from mcps_agents import review
from mcps_agents.live.reviewed import ReviewRoom
from tests.arena.test_notebooks import NASTY
from tests.arena.test_review import MISSED, QUICK
from tests.arena.tools import play
from tests.web.tools import HEX, serving, table

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")

CAPTURE = "(;GM[1]SZ[5]PB[?]PW[?];B[ba];W[aa];C[Between the moves];B[ab])"


def expect(locator):
    return pytest.importorskip("playwright.sync_api").expect(locator)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=200_000)  # a first search compiles
    with playwright.sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-background-networking"]
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def visit(browser):
    """Opens an address. No script may fail, and nothing may be fetched from elsewhere."""
    contexts, faults = [], []

    def visit(address, width=1100, height=800, **device):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}, **device))
        page, own = contexts[-1].new_page(), (address.partition("#")[0], "blob:")
        page.set_default_timeout(200_000)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(address)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    moves = "".join(f";{'BW'[number % 2]}[{move}]" for number, move in enumerate(MISSED))
    (folder / "two.sgf").write_text(f"(;GM[11]SZ[4]RE[W+]PB[{NASTY}]C[{NASTY}]{moves}){CAPTURE}")
    results = [
        play("connect_four_v3", "script:d d", "script:d", games=1, max_moves=3),
        play("wargame:board_size=7", games=1, max_moves=2),
        play("FrozenLake-v1:is_slippery=false", [2], [2], games=1, max_moves=1),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SDL_VIDEODRIVER", "dummy")
        found = review([folder / "two.sgf", *results], agent="mcps:playouts=30", workers=0)
        found.write_html(folder / "review.html")
    return (folder / "review.html").as_uri()


def cells(page, selector=".piece"):
    found = page.eval_on_selector_all(f"#board {selector}", "all => all.map(e => +e.dataset.cell)")
    return sorted(found)


def point(page, row, column, slant=0.0):
    """Where a cell is on the screen."""
    x, y = 1.5 + column + slant * row, 1.5 + row * (1 - slant**2) ** 0.5
    script = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
    found = page.locator("#board svg").evaluate(script, [x, y])
    return found["x"], found["y"]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_a_position_has_an_address_and_the_better_line_can_be_followed(visit, reviewed):
    page = visit(reviewed)
    verdict = page.locator("#verdict")
    expect(page.locator("h1")).to_have_text(f"{NASTY} Black 0–1White won")  # noqa: RUF001
    assert (page.title(), verdict.locator(".comment").inner_text()) == ("Review", NASTY)
    page.click("#moves button >> nth=6")
    expect(verdict).to_contain_text(re.compile("Move 7.*b1Misses a win in one.*Better: 1a4"))
    assert (cells(page, ".played"), cells(page, ".better")) == ([1], [12])
    assert page.locator(".heat").count() and "100%" in page.inner_text("#heat-key")
    page.click("#verdict button")
    page.reload()
    expect(verdict).to_contain_text("The better line, instead of move 7, b1")
    assert cells(page) == [0, 3, 4, 7, 8, 11, 12]
    page.go_back()
    expect(verdict).to_contain_text("Move 7")
    press(page, "h", "l")
    assert cells(page, ".heat") == cells(page, ".better") == []
    page.click("#verdict button")
    press(page, "Escape", "ArrowRight")
    expect(verdict).to_contain_text("Move 8")
    assert "0 of 1" in page.inner_text("#players").replace("\xa0", " ")


def test_each_kind_of_game_shows_the_move_that_was_played(visit, reviewed):
    page = visit(f"{reviewed}#game=1&move=2")
    expect(page.locator(".comment")).to_have_text("Between the moves")
    assert cells(page) == [0, 1]
    press(page, "ArrowRight")
    assert (cells(page), cells(page, ".played")) == ([1, 5], [5])
    press(page, "ArrowDown", "End")
    assert (cells(page), cells(page, ".played")) == ([24, 31, 38], [24])
    press(page, "ArrowDown", "ArrowRight")
    is_hold = page.inner_text("#moves button >> nth=0").strip(" ?").endswith("H")
    assert page.locator(".played .arrow").count() == (not is_hold)
    press(page, "ArrowDown")
    assert page.locator("#board img").evaluate("image => image.decode().then(() => image.width)")


def test_keys_keep_the_focus_and_scroll_when_the_board_is_out_of_view(visit, reviewed):
    page = visit(f"{reviewed}#game=0&move=7", 390, 500)
    page.focus("#forward")
    press(page, "Enter", "Enter")
    expect(page.locator("#forward")).to_be_focused()
    page.locator("footer").scroll_into_view_if_needed()
    bottom = page.evaluate("scrollY")
    press(page, "ArrowLeft", "ArrowUp")
    page.wait_for_function("(bottom) => scrollY < bottom", arg=bottom)
    assert page.url.endswith("move=8")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_finger_scrolls_over_the_curve_and_a_tap_chooses_a_move(visit, reviewed):
    page = visit(reviewed, 390, 700, has_touch=True, is_mobile=True)
    page.locator("#curve").scroll_into_view_if_needed()
    box, before = page.locator("#curve").bounding_box(), page.evaluate("scrollY")
    x, y, screen = box["x"] + 200, box["y"] + 60, page.context.new_cdp_session(page)
    for kind, up in [("touchStart", 0), ("touchMove", 40), ("touchMove", 90), ("touchEnd", None)]:
        fingers = [] if up is None else [{"x": x, "y": y - up}]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    page.wait_for_function("(before) => scrollY > before", arg=before)
    expect(page.locator("#verdict")).to_contain_text("Before the first move")
    page.tap('#curve [data-move="7"]')
    expect(page.locator("#verdict")).to_contain_text("Move 7")


def test_a_lost_position_gets_no_praise_and_no_heat(visit, tmp_path):
    """Black's stones reach from the top to b3, which has two ways to the bottom."""
    found = review(["b1", "d1", "b2", "d2", "b3", "a4"], game=HEX, workers=0)
    found.write_html(path := tmp_path / "page.html")
    page = visit(f"{path.as_uri()}#game=0&move=6")
    expect(page.locator("#verdict")).to_contain_text("Already lost")
    assert page.locator("#verdict .good, .heat, .better").count() == 0


def test_every_column_of_a_large_board_shows_its_letter(visit):
    with table("go:board_size=19") as client:
        page = visit(client.address)
        expect(page.locator("#board")).to_have_attribute("data-legal", "362")
        page.locator("#board svg > image").evaluate("image => image.decode()")
        pixels = np.array(Image.open(io.BytesIO(page.screenshot())).convert("L"))
        for column in range(19):
            x, y = map(round, point(page, -0.85, column))
            assert pixels[y - 6 : y + 6, x - 6 : x + 6].min() < 120, column


def test_a_game_is_played_by_mouse_and_keys_reloaded_saved_and_reviewed(visit):
    with table(player="script:d1 d2 d2 d3 d4") as client:
        page = visit(client.address)
        moves = page.locator("#moves")

        def wait_for(text):
            expect(moves).to_have_text(text)
            # A reload may come at any moment, so the address must not lag behind the game.
            assert page.evaluate("location.hash") == f"#game=0&move={len(text) // 3}"
            expect(page.locator("#board")).to_have_attribute("data-legal", re.compile("[1-9]"))

        expect(page.locator("#status")).to_have_text("Your move.")
        wait_for("")
        page.mouse.click(*point(page, 0, 0, slant=0.5))
        wait_for("1a12d1")
        page.mouse.click(*point(page, 1, 1, slant=0.5))
        wait_for("1a12d13b24d2")
        press(page, "u")
        wait_for("1a12d1")
        page.reload()
        wait_for("1a12d1")
        press(page, "Tab")
        expect(page.locator("#board svg")).to_be_focused()
        press(page, "ArrowDown", "Enter")
        wait_for("1a12d13a24d2")
        page.fill("#move", "d2")
        press(page, "Enter")
        expect(page.locator("#notice")).to_have_text("The move d2 is illegal.")
        page.fill("#move", "A3")
        press(page, "Enter")
        wait_for("1a12d13a24d25a36d3")
        page.click("#hint")
        expect(page.locator("#board .best")).to_have_attribute("data-cell", "12")
        page.mouse.click(*point(page, 0, 1, slant=0.5))
        wait_for("1a12d13a24d25a36d37b18d4")
        page.mouse.click(*point(page, 3, 0, slant=0.5))
        expect(page.locator("#status")).to_have_text("You won.")
        with page.expect_download() as download:
            page.click("text=Save log")
        saved = json.loads(download.value.path().read_text().splitlines()[1])
        assert saved["moves"].split() == [*MISSED, "a4"]
        page.click("#judge")
        page.click('#curve [data-move="7"]')
        expect(page.locator("#verdict")).to_contain_text("Misses a win in one")
        page.select_option("#seat", "As White")
        page.select_option("#opponent", "Against level1")
        page.click("text=New game")
        expect(page.locator("h1")).to_contain_text(re.compile("level1.*You"))
        expect(moves.locator("button")).to_have_count(1)


def test_a_double_click_a_held_key_and_a_broken_connection_do_no_harm(visit):
    with table(player="script:d1 d2 d3") as client:
        client.play("a1", "a2")
        page = visit(client.address)
        moves, notice = page.locator("#moves button"), page.locator("#notice")
        expect(page.locator("#board")).to_have_attribute("data-legal", "12")
        page.route("**/posts/*", lambda route: route.abort())
        client.ask("retry", game=0)  # which ends the page's wait for news
        expect(notice).to_contain_text("does not answer")
        sent = []
        page.on("request", lambda request: sent.append(request.post_data))
        page.mouse.dblclick(*point(page, 2, 0, slant=0.5))
        page.unroute("**/posts/*")
        expect(moves).to_have_count(6)
        expect(notice).to_be_empty()
        for _ in range(4):
            page.keyboard.down("u")
        expect(page.locator("#board")).to_have_attribute("data-legal", "12")
        commands = [json.loads(body)["command"] for body in sent if body]
        assert (commands.count("play"), commands.count("undo"), moves.count()) == (1, 1, 4)


def test_pieces_are_dragged_or_tapped_and_a_promotion_is_chosen(visit):
    with table("chess_v6:fen=7k/P7/8/8/8/8/7p/K7 w - - 0 1", "script:Kg7 Kg6") as client:
        page = visit(client.address, has_touch=True)
        expect(page.locator("#board")).to_have_attribute("data-legal", "7")
        page.mouse.move(*point(page, 7, 0))
        page.mouse.down()
        assert page.locator(".target").count() == 3
        page.mouse.move(*point(page, 6, 1))
        page.mouse.up()
        expect(page.locator("#board")).to_have_attribute("data-legal", "12")
        page.touchscreen.tap(*point(page, 1, 0))
        page.touchscreen.tap(*point(page, 0, 0))
        page.tap("#choices >> text=a8=N")
        expect(page.locator("#moves")).to_have_text("1Kb22Kg73a8=N4Kg6")


def test_a_game_without_a_board_is_played_from_its_list_of_moves(visit):
    with table("rps_v2:max_cycles=1", "script:rock", second=True) as client:
        page = visit(client.address)
        expect(page.locator("#board")).to_have_text("This is round 1.")
        assert not page.is_visible("#analyse")
        page.click("#choices >> text=paper")
        expect(page.locator("#status")).to_have_text("You won.")


def test_another_move_is_tried_in_a_live_review(visit):
    with serving(ReviewRoom(review(MISSED, game=HEX, **QUICK), "mcps", None)) as client:
        page = visit(f"{client.address}#game=0&move=5")
        expect(page.locator("#findings")).to_contain_text("White to move")
        page.mouse.click(*point(page, 0, 1, slant=0.5))
        expect(page.locator("#verdict")).to_contain_text("Another line, instead of move 6, d3")
        page.reload()
        expect(page.locator("#findings")).to_contain_text("+1.00 for Black to move")
        page.click("#findings >> text=a4 >> nth=0")
        expect(page.locator("#findings")).to_have_text("Black won.")
        assert cells(page) == [0, 1, 3, 4, 7, 8, 12]
