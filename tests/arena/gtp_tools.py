import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from mcps_agents import make_agent
from mcps_agents.gtp.server import Server

GNUGO = shutil.which("gnugo", path=os.pathsep.join([*os.get_exec_path(), "/usr/games"]))
GNUGO_COMMAND = (
    f"{GNUGO} --mode gtp --level 1 --chinese-rules --capture-all-dead --positional-superko"
)
needs_gnugo = pytest.mark.skipif(not GNUGO, reason="GNU Go is not installed")


def session(game="go", agent="mcps:playouts=50,seed=0", **options):
    """A function that sends commands, separated by semicolons, and returns the responses."""
    agent = make_agent(agent) if isinstance(agent, str) else agent
    server = Server(game, {"board_size": 5} | options, agent)
    return lambda commands: [response.strip() for response in server.serve(commands.split(";"))]


def scripted_engine(transcript, *script):
    program = Path(__file__).with_name("scripted_engine.py")
    return shlex.join([sys.executable, "-S", str(program), str(transcript), *script])
