"""Tables and figures as text. What users and engines wrote is shown, and never obeyed."""

import html
import io
import math
import re
from collections.abc import Iterable

from rich import box
from rich.console import Console, Group, RenderableType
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


def table(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    """A table that is also valid Markdown, with names on the left and figures on the right."""
    grid = Table(box=box.MARKDOWN)
    for number, header in enumerate(headers):
        grid.add_column(_cell(header), justify="right" if number else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(_cell, row))
    return grid


def _cell(content: object) -> Text:
    """It has room for two names. Rich reads no markup in a `Text`."""
    return Text(one_line(content, 2 * LONGEST_NAME + 3).replace("|", r"\|"))


def to_text(report: RenderableType) -> str:
    """The report without colour, and with no line broken."""
    text = io.StringIO()
    Console(file=text, width=10_000, color_system=None, force_jupyter=False).print(report)
    lines = "\n".join(line.rstrip() for line in text.getvalue().splitlines())
    return lines.replace("\n\n\n", "\n\n").strip()


def to_html(report: RenderableType) -> str:
    """The report for a notebook, which styles plain tables itself."""
    if isinstance(report, Group):
        return f"<div>{''.join(map(to_html, report.renderables))}</div>"
    if isinstance(report, Table):
        head = _html_row((column.header for column in report.columns), "th")
        rows = zip(*(column.cells for column in report.columns), strict=True)
        body = "".join(_html_row(row, "td") for row in rows)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f"<div>{_escape(to_text(report))}</div>"


def _html_row(cells: Iterable[object], tag: str) -> str:
    texts = (_escape(str(cell).replace(r"\|", "|")) for cell in cells)
    return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"


def _escape(text: str) -> str:
    """A notebook typesets what stands between two dollar signs, unless they are in elements."""
    return html.escape(text).replace("$", "<span>$</span>")


def optional(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def signed(elo: float) -> str:
    return f"{elo:+z.0f}" if math.isfinite(elo) else f"{elo:+}"
