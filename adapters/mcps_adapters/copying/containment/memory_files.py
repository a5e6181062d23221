"""The files that one copy of an env has written, which stay in memory and end with it."""

import functools
import io
import os
from typing import IO, Any, NamedTuple


class Content(NamedTuple):
    data: bytes
    is_appended: bool  # whether `data` follows the real file's content, which is read on demand


class MemoryFiles:
    """A copy reads back what it has written. For all other paths it reads the real files."""

    def __init__(self, contents: dict[str, Content] | None = None) -> None:
        self._files: dict[str, Content | _OpenFile] = dict(contents or {})

    def __contains__(self, path: str) -> bool:
        return path in self._files

    def contents(self) -> dict[str, Content]:
        return {path: self._content(path) for path in self._files}

    def open(
        self,
        path: str,
        mode: str,
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        **_: object,
    ) -> IO[Any]:
        """As the built-in `open`."""
        if "w" in mode or "x" in mode:
            content = Content(b"", False)
        elif "a" in mode and ("+" not in mode or not os.path.exists(path)):
            content = self._content(path)
        else:
            content = Content(self.read(path), False)
        file = _OpenFile(path, mode, content)
        if is_write_mode(mode):
            self._files[path] = file
        if "b" in mode:
            return file
        return io.TextIOWrapper(file, encoding or "locale", errors, newline, write_through=True)

    def read(self, path: str) -> bytes:
        data, is_appended = self._content(path)
        if not is_appended or (path in self and not os.path.exists(path)):
            return data
        with io.FileIO(path) as real:
            return real.readall() + data

    def move(self, source: str, target: str) -> None:
        if os.path.isfile(source) or source in self:
            self._files[target] = Content(self.read(source), False)
            self._files.pop(source, None)

    def _content(self, path: str) -> Content:
        found = self._files.get(path, Content(b"", True))
        return (
            Content(found.getvalue(), found.is_appended) if isinstance(found, _OpenFile) else found
        )


class _OpenFile(io.BytesIO):
    def __init__(self, path: str, mode: str, content: Content) -> None:
        super().__init__(content.data)
        self.is_appended = content.is_appended
        vars(self).update(name=path, mode=mode)
        self.seek(0, os.SEEK_END if "a" in mode else os.SEEK_SET)

    def write(self, data: Any) -> int:
        if "a" in self.mode:
            self.seek(0, os.SEEK_END)
        return super().write(data)

    def close(self) -> None:
        """Stay open, as the copy may read the content back later."""

    def fileno(self) -> int:
        return null_descriptor()


def is_write_mode(mode: str) -> bool:
    return not set(mode).isdisjoint("wax+")


@functools.cache
def null_descriptor() -> int:
    """A descriptor of the null device, for code that wants one to lock or to flush."""
    with io.FileIO(os.devnull, "w") as null:
        return os.dup(null.fileno())
