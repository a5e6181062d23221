"""What notebooks show."""

import html
import io
import re

import numpy as np
from PIL import Image

import mcps_envs
from mcps_agents import MCPSAgent, play_tournament, rate, review
from tests.arena.test_review import QUICK
from tests.arena.tools import HEX, play

NASTY = "</script><img src=x onerror=document.title=1>/* data */"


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
