"""The progress bar, which shows only in a terminal or a notebook."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Show = Callable[[int, int, str], None]
"""Takes the work done, the work in all, and a status in Rich's markup."""


@contextmanager
def bar(wanted: bool, done_before: int = 0) -> Iterator[Show]:
    console = Console(stderr=True)
    if not wanted or not (console.is_terminal or console.is_jupyter):
        yield lambda done, total, status: None
        return
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, TextColumn("{task.description}"), console=console, transient=True
    ) as shown:
        task = shown.add_task("", completed=done_before)
        yield lambda done, total, status: shown.update(
            task, completed=done, total=total, description=status
        )
