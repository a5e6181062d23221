"""Asking Linux to refuse writes outside one folder, which also binds native code."""

import ctypes
import errno
import os
import struct
from collections.abc import Callable
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the numbers of the system calls
_NO_NEW_PRIVILEGES, _PATH_BENEATH = 38, 1
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_ALL_CHANGES = _WRITE_FILE | sum(1 << bit for bit in range(4, 15))  # also making and removing
_FIRST_VERSION = 3  # that knows all of those, in Linux 6.2
_is_confined = False


def confine_writes(folder: Path) -> None:
    """It does nothing in a kernel that lacks Landlock."""
    global _is_confined
    libc = ctypes.CDLL(None)

    def call(*arguments: int | bytes) -> int:
        return libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))

    if call(_CREATE_RULESET, 0, 0, 1) >= _FIRST_VERSION:
        rules = call(_CREATE_RULESET, struct.pack("Q", _ALL_CHANGES), 8, 0)
        for path, rights in (folder, _ALL_CHANGES), (os.devnull, _WRITE_FILE | _TRUNCATE):
            rule = struct.pack("=Qi", rights, os.open(path, os.O_PATH))
            call(_ADD_RULE, rules, _PATH_BENEATH, rule, 0)
        libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_long, (1, 0, 0, 0)))
        _is_confined = call(_RESTRICT_SELF, rules, 0) == 0


def is_denied(function: Callable[[], object]) -> bool:
    """Call a function, and tell by C's `errno` whether it met a refusal, even one that it hid."""
    last_error = ctypes.c_int()
    if _is_confined:
        locate = ctypes.CDLL(None)["__errno_location"]
        locate.restype = ctypes.c_void_p
        last_error = ctypes.c_int.from_address(locate())
    last_error.value = 0
    function()
    return last_error.value in (errno.EACCES, errno.EBADF)  # or it used what it did not get
