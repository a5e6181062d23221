"""Running another program, such as an engine, so that it can neither hang us nor outlive us."""

import os
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable

# The guard leads the program's process group, and kills it when its own input ends. That happens
# when we close the pipe and also when we die, so not even kill -9 leaves a program behind. It is
# sent the program's id, because a wrapper such as `timeout` leaves to lead a group of its own.
_GUARD = """
import contextlib, os, sys
for group in [*sys.stdin.read().split(), 0]:
    with contextlib.suppress(OSError):
        os.killpg(int(group), 9)
"""


def split_command(command: str, example: str) -> list[str]:
    """The words of a command line, which never sees a shell."""
    words = shlex.split(command, posix=os.name == "posix")
    if not words:
        raise ValueError(f"Give the engine's command, as in {example!r}.")
    if not shutil.which(words[0]):
        raise ValueError(f"{words[0]} is no program on PATH, nor the path of one.")
    return words


def start_guard() -> "subprocess.Popen[str]":
    """Start the program in this one's process group, and write the program's id to its input."""
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _GUARD],
        stdin=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        process_group=0,
        encoding="ascii",
    )


def ends_within(seconds: float, work: Callable[[], None]) -> bool:
    """Run `work` in a thread, and wait for it no longer than `seconds`.

    Any use of a pipe can block for ever. Killing the program does not always end that, because a
    process that it started may hold the pipe open.
    """
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(min(seconds, threading.TIMEOUT_MAX))
    return not thread.is_alive()
