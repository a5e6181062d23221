"""Arguments and output that the commands share."""

import importlib
import json
import sys
from typing import Annotated, Any

from rich.console import Console, Group
from typer import Argument, Option

from mcps_agents.report.display import to_text

Game = Annotated[
    str,
    Argument(help="A game such as hex:board_size=7, a PettingZoo id, or an import path."),
]
GameOrFile = Annotated[
    str, Argument(help="A game such as hex:board_size=7, an SGF or PGN file, or a log.")
]
Env = Annotated[str | None, Option(help="The game, where the file does not name it.")]
Komi = Annotated[float | None, Option(help="The komi, in place of an SGF file's own.")]
Encoding = Annotated[
    str | None, Option(help="A record's encoding, such as gbk.", show_default="SGF's CA, or UTF-8")
]
Web = Annotated[bool, Option("--web", help="Open a board in the browser, with analysis.")]
Port = Annotated[
    int, Option(min=0, max=65535, help="For --web: the port on this machine.", show_default="any")
]
NetworkName = Annotated[
    str | None,
    Option("--network", help="For --web: a checkpoint or weights, whose priors to show."),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")]


def check_web(web: bool, **options: object) -> None:
    """Raise before any long work, if the extra is missing or an option needs `--web`."""
    if web:
        importlib.import_module("mcps_agents.live.server")
    elif given := [name for name, value in options.items() if value]:
        raise ValueError(f"--{given[0]} needs --web.")


def show(report: Group) -> None:
    if sys.stdout.isatty():
        Console().print(report)
    else:
        print(to_text(report))


def show_json(data: dict[str, Any]) -> None:
    print(json.dumps(data, allow_nan=False))
