"""Tables and figures as text. What users and engines wrote is shown, and never obeyed."""

import html
import io
import math
import re
from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.segment import Segment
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


def table(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> RenderableType:
    """A table that is also valid Markdown, with names on the left and figures on the right."""
    return _Table([[_cell(content) for content in row] for row in (headers, *rows)])


def _cell(content: object) -> str:
    return one_line(content, 2 * LONGEST_NAME + 3).replace("|", r"\|")  # room for two names


class _Table:
    """Rich folds a table to fit a screen, but slowly. One that needs no folding is only padded."""

    def __init__(self, rows: list[list[str]]) -> None:
        self._rows = rows

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = [max(map(cell_len, column)) for column in zip(*self._rows, strict=True)]
        if console.is_terminal or sum(widths) + 3 * len(widths) + 1 > options.max_width:
            yield self._folded()
            return
        header, *body = (_padded(row, widths) for row in self._rows)
        rule = "".join(f"|{'-' * (width + 2)}" for width in widths) + "|"
        for line in ("", header, rule, *body, ""):
            yield from (Segment(line), Segment.line())

    def to_html(self) -> str:
        def line(row: list[str], tag: str) -> str:
            cells = (_escape(cell.replace(r"\|", "|")) for cell in row)
            return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"

        body = "".join(line(row, "td") for row in self._rows[1:])
        return f"<table><thead>{line(self._rows[0], 'th')}</thead><tbody>{body}</tbody></table>"

    def _folded(self) -> Table:
        grid = Table(box=box.MARKDOWN)
        for number, header in enumerate(self._rows[0]):  # Rich reads no markup in a `Text`
            grid.add_column(Text(header), justify="right" if number else "left", overflow="fold")
        for row in self._rows[1:]:
            grid.add_row(*map(Text, row))
        return grid


def _padded(row: list[str], widths: list[int]) -> str:
    gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
    figures = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
    return f"| {' | '.join([row[0] + gaps[0], *figures])} |"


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
    if isinstance(report, _Table):
        return report.to_html()
    return f"<div>{_escape(to_text(report))}</div>"


def _escape(text: str) -> str:
    """A notebook typesets what stands between two dollar signs, unless they are in elements."""
    return html.escape(text).replace("$", "<span>$</span>")


def optional(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def signed(elo: float) -> str:
    return f"{elo:+z.0f}" if math.isfinite(elo) else f"{elo:+}"
