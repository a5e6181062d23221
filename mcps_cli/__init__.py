"""Where the `mcps` command starts. It imports the rest, and numba, only to run a command."""

import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

COMMANDS = {
    "match": "Play two players against each other.",
    "tournament": "Play a round robin or a gauntlet.",
    "report": "Rebuild a report from its log.",
    "rate": "Rate players on a fixed scale.",
    "review": "Find the moves that lost games.",
    "replay": "Show a game, or write it as a GIF or SGF.",
    "analyze": "Show a position's best moves.",
    "play": "Play against an agent.",
    "gtp": "Serve an agent to a Go or Hex GUI.",
    "learn": "Learn a game by self-play.",
    "exploit": "Find what a best response gains against a player.",
    "check": "Check a game's rules, or compare a port with its env.",
    "compile": "Fill the cache of machine code.",
}


def new_app(function_of: Callable[[str], Callable[..., None]]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Typer's boxed help shows flags as if they took a value
    )
    app.callback()(_options)
    for name, summary in COMMANDS.items():
        app.command(name, short_help=summary)(function_of(name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(metadata.version("mcps-agents"))
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Play, compare and inspect tree-search agents. MCPS_TRACEBACK=1 shows errors in full."""


def main() -> None:
    if COMMANDS.keys() & sys.argv[1:]:
        from mcps_agents import cli

        cli.main()
    else:
        new_app(lambda name: lambda: None)(prog_name="mcps")
