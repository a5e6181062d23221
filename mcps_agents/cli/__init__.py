"""The `mcps` command."""

import io
import logging
import os
import sys
from concurrent.futures import BrokenExecutor
from importlib import metadata
from typing import Annotated

import gymnasium
import typer

from mcps_agents.cli import boards, checking, evaluation, learning, matches
from mcps_envs.native.slips import BadIndex

USER_ERRORS = (
    *(ValueError, TypeError, OSError, ImportError, MemoryError),
    *(BrokenExecutor, gymnasium.error.Error, BadIndex),
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Typer's boxed help shows flags as if they took a value
)
for command in (
    *(matches.match, matches.tournament, matches.report, evaluation.rate, evaluation.review),
    *(boards.replay, boards.analyze, boards.play, boards.gtp, learning.learn, checking.check),
):
    app.command(short_help=command.__doc__)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(metadata.version("mcps-agents"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Play, compare and inspect tree-search agents. MCPS_TRACEBACK=1 shows errors in full."""


class _CompileNotice(logging.Handler):
    said = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.said:
            print("Compiling for this machine; later runs use the cache...", file=sys.stderr)
        self.said = True


def main(arguments: list[str] | None = None) -> None:
    sys.path.append(os.getcwd())  # import paths may name modules in the working directory
    for stream in (sys.stdin, sys.stdout):  # an odd character in a name must not cost the report
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    compiles = logging.getLogger("mcps_envs.compile")
    compiles.setLevel(logging.INFO)
    compiles.handlers = [_CompileNotice()]
    try:
        app(arguments, prog_name="mcps")
    except USER_ERRORS as error:
        if os.environ.get("MCPS_TRACEBACK"):
            raise
        sys.exit(f"Error: {error}")
