"""Cutting a fork off from what it shares with its parent: open files, databases and memory maps."""

import contextlib
import ctypes
import fcntl
import functools
import gc
import mmap
import os
import resource
import sqlite3
import stat
import sys
from pathlib import Path

from mcps_adapters.copying.containment.databases import file_of
from mcps_adapters.isolation import guard

_MAP_FIXED = 0x10
_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}
_EDITS = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}


def detach(folder: Path) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.unfreeze()  # or the searches for objects, here and in the guard, would miss some
    _unshare_memory()
    for number in map(int, os.listdir("/proc/self/fd")):
        if os.path.lexists(f"/proc/self/fd/{number}"):  # one was that of the listing itself
            _unshare_descriptor(number, folder)
    # A notebook's streams need threads, of which a fork has none.
    sys.stdout = sys.stderr = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
    for each in gc.get_referrers(sqlite3.Connection, *sqlite3.Connection.__subclasses__()):
        if isinstance(each, sqlite3.Connection):
            _keep_from_writing(each)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its pool of threads is gone too


def _unshare_descriptor(number: int, folder: Path) -> None:
    """A file that is only read gets an offset of its own, and all else a private file instead."""
    link, status = f"/proc/self/fd/{number}", os.fstat(number)
    name, flags = os.readlink(link), fcntl.fcntl(number, fcntl.F_GETFL)
    if stat.S_ISDIR(status.st_mode) or name in ("/dev/null", "/dev/urandom", "/dev/random"):
        return
    is_file, access = stat.S_ISREG(status.st_mode), flags & os.O_ACCMODE
    own = os.open(folder / f"descriptor-{number}", os.O_RDWR | os.O_CREAT | flags & os.O_APPEND)
    with contextlib.suppress(OSError):  # a file that may no longer be opened reads as empty
        if is_file and access == os.O_RDONLY:
            own, empty = os.open(link, os.O_RDONLY), own
            os.close(empty)
        elif is_file and access == os.O_RDWR and status.st_size <= guard.LARGEST_COPY:
            os.write(own, os.pread(number, status.st_size, 0))
        if is_file and access != os.O_WRONLY:
            os.lseek(own, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
    os.dup2(own, number)
    os.close(own)
    if access != os.O_RDONLY:
        path = folder / f"descriptor-{number}"
        os.utime(path, (0, 0))
        label = {1: "<stdout>", 2: "<stderr>"}.get(number, name)
        guard.watchers.append(functools.partial(_watch, path, label))


def _watch(path: Path, name: str) -> None:
    if path.stat().st_mtime:
        guard.note("write", name)
        os.utime(path, (0, 0))


def _keep_from_writing(connection: sqlite3.Connection) -> None:
    """SQLite would open a journal beside the real database, and from native code."""

    def authorise(action: int, table: str | None, *_: object) -> int:
        if action in _EDITS:
            guard.note("write", f"the SQLite table {table}", action == sqlite3.SQLITE_DELETE)
        if action in _READS or table == "database_list":
            return sqlite3.SQLITE_OK
        return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_DELETE else sqlite3.SQLITE_IGNORE

    if file_of(connection):
        connection.set_authorizer(authorise)


def _unshare_memory() -> None:
    """Each shared map becomes a private copy. A very large one becomes read-only instead."""
    libc = ctypes.CDLL(None)
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        span, rights, *_ = line.split()
        if rights == "rw-s":
            start, end = (int(each, 16) for each in span.split("-"))
            place = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
            if end - start > guard.LARGEST_COPY:
                libc.mprotect(*place, mmap.PROT_READ)
                continue
            content = ctypes.string_at(start, end - start)
            how = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
            libc.mmap(*place, mmap.PROT_READ | mmap.PROT_WRITE, how, -1, ctypes.c_long(0))
            ctypes.memmove(start, content, end - start)
