import json
import sys
import time

import psutil

from mcps_agents import play_match

HEX, TICTACTOE = "hex:board_size=4", "tictactoe_v3"
MCPS_COMMAND = [sys.executable, "-m", "mcps_agents.cli"]


def play(game=HEX, first="random", second="random", **options):
    """A short match in this process."""
    return play_match(game, first, second, **{"games": 4, "workers": 0} | options)


def logged_games(path):
    """The games in order, without their timings."""
    entries = [json.loads(line) for line in path.read_text().splitlines()[1:]]
    games = [entry | {"efforts": None} for entry in entries if entry["type"] == "game"]
    return sorted(games, key=lambda game: (game["match"], game["index"]))


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
