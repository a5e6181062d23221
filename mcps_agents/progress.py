"""A progress bar for work that is counted, shown only where a person can see it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def counted(total: int, unit: str, wanted: bool) -> Iterator[Callable[[], None]]:
    """Yield the function to call after each piece of work."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    if not wanted or not (console.is_terminal or console.is_jupyter):
        yield lambda: None
        return
    columns = BarColumn(), MofNCompleteColumn(), unit, TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)
