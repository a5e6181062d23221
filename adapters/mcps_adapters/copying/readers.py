"""Copying a file that an env keeps open for reading, so that each copy has its own position."""

import io
import os
from typing import Any


class _Reader(io.FileIO):
    def _dealloc_warn(self, source: object) -> None:
        """Nobody closes a copy of an env, so its files need not be closed before they go."""

    def __del__(self) -> None:
        self.close()


def is_reader(value: Any) -> bool:
    """Whether it is a file that is only read, and that can be opened again by its name."""
    is_plain = type(value) in (io.TextIOWrapper, io.BufferedReader) and not value.closed
    raw = getattr(getattr(value, "buffer", value), "raw", None) if is_plain else None
    return isinstance(raw, io.FileIO) and not raw.writable() and os.path.isfile(str(raw.name))


def reduce_reader(file: Any) -> tuple:
    """How to pickle such a file, so that each copy reads on from the same place."""
    text = (file.encoding, file.errors) if isinstance(file, io.TextIOWrapper) else None
    return _reopen, (os.path.abspath(file.name), file.tell(), text)


def _reopen(path: str, place: int, text: tuple[str, str] | None) -> io.IOBase:
    binary = io.BufferedReader(_Reader(path))
    file = binary if text is None else io.TextIOWrapper(binary, *text)
    file.seek(place)
    return file
