"""The files that one copy of an env has written, which stay in memory and end with it."""

import functools
import io
import os
from typing import IO, Any, NamedTuple


class Content(NamedTuple):
    data: bytes
    is_appended: bool  # to the real file, which is read only if the copy asks for it


class Drafts:
    """A copy reads back what it has written. For all other paths it reads the real files."""

    def __init__(self, contents: dict[str, Content] | None = None) -> None:
        self._files: dict[str, Content | _Draft] = dict(contents or {})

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
        draft = _Draft(path, mode, content)
        if not set(mode).isdisjoint("wax+"):
            self._files[path] = draft
        if "b" in mode:
            return draft
        return io.TextIOWrapper(draft, encoding or "locale", errors, newline, write_through=True)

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
        return Content(found.getvalue(), found.is_appended) if isinstance(found, _Draft) else found


class _Draft(io.BytesIO):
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
        """The content has to outlast this."""

    def fileno(self) -> int:
        return null_descriptor()


@functools.cache
def null_descriptor() -> int:
    """For code that wants a descriptor to lock or to flush."""
    with io.FileIO(os.devnull, "w") as null:
        return os.dup(null.fileno())
