"""Tables and figures as text. Users' names go through `Text`, so none is read as markup."""

import io
import math
from collections.abc import Iterable

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text


def table(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> RenderableType:
    """A table that is also valid Markdown, with names on the left and figures on the right."""
    grid = Table(box=box.MARKDOWN)
    for number, header in enumerate(headers):
        grid.add_column(_cell(header), justify="right" if number else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(_cell, row))
    return grid


def _cell(content: object) -> Text:
    return Text(str(content).replace("|", r"\|"))


def to_text(report: RenderableType) -> str:
    """The report without colour, and with no line broken."""
    text = io.StringIO()
    Console(file=text, width=10_000, color_system=None, force_jupyter=False).print(report)
    lines = "\n".join(line.rstrip() for line in text.getvalue().splitlines())
    return lines.replace("\n\n\n", "\n\n").strip()


def optional(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def signed(elo: float) -> str:
    return f"{elo:+z.0f}" if math.isfinite(elo) else f"{elo:+}"
