"""The `mcps` command."""

import io
import os
import sys
from concurrent.futures import BrokenExecutor

import gymnasium

from mcps_agents.cli import boards, checking, compiling, evaluation, learning, matches, playing
from mcps_cli import new_app
from mcps_envs.native.diagnostics import BadIndex

USER_ERRORS = (
    *(ValueError, TypeError, OSError, ImportError, MemoryError),
    *(BrokenExecutor, gymnasium.error.Error, BadIndex),
)

_COMMANDS = (
    *(matches.match, matches.tournament, matches.report, evaluation.rate, evaluation.review),
    *(boards.replay, boards.analyze, playing.play, boards.gtp, learning.learn, learning.exploit),
    *(checking.check, compiling.compile),
)

app = new_app({command.__name__: command for command in _COMMANDS}.__getitem__)


def main(arguments: list[str] | None = None) -> None:
    sys.path.append(os.getcwd())  # import paths may name modules in the working directory
    for stream in (sys.stdin, sys.stdout):  # an odd character in a name must not cost the report
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app(arguments, prog_name="mcps")
    except USER_ERRORS as error:
        if os.environ.get("MCPS_TRACEBACK"):
            raise
        sys.exit(f"Error: {error}")
