"""The check that every output passes before it is written, so that none destroys a user's data."""

import os
import re
from pathlib import Path
from typing import Literal

# How the files start that a command can make again. A record, a log or weights cannot be remade.
_REPLACEABLE = {
    "picture": re.compile(
        rb"\x89PNG|GIF8[79]a|\xff\xd8\xff|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0"
        rb"|%PDF-|%!PS|(<[?!][^>]*>\s*)*<svg",
        re.DOTALL,
    ),
    "page": re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE),
}


def check_output(path: str | os.PathLike[str], kind: Literal["picture", "page", "record"]) -> Path:
    """Raise unless a file of this kind may be written at `path`.

    A picture may replace a picture, and a page a page. Nothing else is replaced, whatever its
    name. Call this before any long work, and again in the function that writes.
    """
    path = Path(path)
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(1024)
        if start and not (kind in _REPLACEABLE and _REPLACEABLE[kind].match(start)):
            what = f", which is no {kind}" if kind in _REPLACEABLE else ""
            raise ValueError(
                f"The {kind} would overwrite {path}{what}. Name another file, or delete that one."
            )
    return path
