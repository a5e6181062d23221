"""Tables and figures as text. What users and engines wrote is shown, and never obeyed."""

import html
import math
import re
from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

LONGEST_NAME, LONGEST_SENTENCE = 120, 400
# Control codes, the marks that reverse the direction of text, and halves of characters.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(content: object, longest: int = LONGEST_SENTENCE) -> str:
    """Text on one line, with control codes spelled out, and its middle cut if it is too long."""
    text = " ".join(str(content).split())
    text = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)
    kept = (longest - 3) // 2
    return text if len(text) <= longest else f"{text[:kept]}...{text[-kept:]}"


def short(name: object) -> str:
    return one_line(name, LONGEST_NAME)


def cell_name(game: str, budget: str) -> str:
    """What a tournament's report calls the matches of one game and budget."""
    return short(f"{game.replace(':board_size=', ' ')} {budget}")


def table(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> RenderableType:
    """A table that is also valid Markdown, with names on the left and figures on the right."""
    longest = 2 * LONGEST_NAME + 3  # a cell has room for two names
    return _Table([[one_line(cell, longest) for cell in row] for row in (headers, *rows)])


class _Table:
    """Rich folds a table to fit a screen, but takes seconds for a large one. Text needs no fit."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.rows = rows
        self._escaped = [[cell.replace("|", r"\|") for cell in row] for row in rows]

    def __rich__(self) -> Table:
        grid = Table(box=box.MARKDOWN)
        for number, header in enumerate(self._escaped[0]):  # Rich reads no markup in a `Text`
            grid.add_column(Text(header), justify="right" if number else "left", overflow="fold")
        for row in self._escaped[1:]:
            grid.add_row(*map(Text, row))
        return grid

    def __str__(self) -> str:
        widths = [max(map(cell_len, column)) for column in zip(*self._escaped, strict=True)]
        header, *body = (_padded(row, widths) for row in self._escaped)
        rule = "".join(f"|{'-' * (width + 2)}" for width in widths) + "|"
        return "\n".join(["", header, rule, *body, ""])


def _padded(row: list[str], widths: list[int]) -> str:
    gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
    figures = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
    return f"| {' | '.join([row[0] + gaps[0], *figures])} |"


def to_text(report: Group) -> str:
    """The report without colour, and with no line broken."""
    return "\n".join(map(str, report.renderables)).replace("\n\n\n", "\n\n").strip()


def to_html(report: RenderableType) -> str:
    """The report for a notebook, which styles plain tables itself."""
    if isinstance(report, Group):
        return f"<div>{''.join(map(to_html, report.renderables))}</div>"
    if isinstance(report, _Table):
        head, body = _html_rows(report.rows[:1], "th"), _html_rows(report.rows[1:], "td")
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f"<div>{_escape(str(report).strip())}</div>"


def _html_rows(rows: list[list[str]], tag: str) -> str:
    lines = ("".join(f"<{tag}>{_escape(cell)}</{tag}>" for cell in row) for row in rows)
    return "".join(f"<tr>{line}</tr>" for line in lines)


def _escape(text: str) -> str:
    """A notebook typesets what stands between two dollar signs, unless they are in elements."""
    return html.escape(text).replace("$", "<span>$</span>")


def optional(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def signed(elo: float) -> str:
    return f"{elo:+z.0f}" if math.isfinite(elo) else f"{elo:+}"
