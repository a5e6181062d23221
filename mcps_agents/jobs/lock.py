"""Keeping two runs from writing to one file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Raise if another run, in any process, is in this block for the same file."""
    from filelock import FileLock, Timeout

    # The lock is a file of its own, as on Windows a lock on the file would keep readers out.
    lock = (target := path.resolve()).with_name(f".{target.name}.lock")
    try:
        held = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise ValueError(f"Another run is writing to {path}.") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and there filelock removes it
                lock.unlink()
