"""An outside engine's process: starting it, exchanging commands with it, and stopping it."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any

MOST_LINES, LONGEST_LINE = 10_000, 65_536
SECONDS_TO_QUIT = 1

# The guard leads the engine's process group, and kills it when its own input ends. That happens
# when we close the pipe and also when we die, so not even kill -9 leaves an engine behind. It is
# sent the engine's id, because a wrapper such as `timeout` leaves to lead a group of its own.
GUARD = """
import contextlib, os, sys
for group in [*sys.stdin.read().split(), 0]:
    with contextlib.suppress(OSError):
        os.killpg(int(group), 9)
"""


class EngineError(ChildProcessError):
    """The engine refused a command, died or hung."""


class Refusal(EngineError):
    """The engine answered with an error, and can take further commands."""


class Engine:
    """A running engine. Its command line is split into words, and never sees a shell."""

    def __init__(self, command: str, timeout: float) -> None:
        words = shlex.split(command, posix=os.name == "posix")
        if not words:
            raise ValueError("Give the engine's command, as in 'gtp:mcps gtp go'.")
        if not shutil.which(words[0]):
            raise ValueError(f"{words[0]} is no program on PATH, nor the path of one.")
        self._timeout, self._is_killed = timeout, False
        with ExitStack() as stack:
            self._errors = stack.enter_context(tempfile.TemporaryFile())
            self._guard: Any = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", GUARD],
                    stdin=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    process_group=0,
                    encoding="ascii",
                )
            )
            self._process: Any = stack.enter_context(
                subprocess.Popen(
                    words,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._errors,
                    process_group=self._guard.pid,
                    encoding="utf-8",
                    errors="replace",
                )
            )
            print(self._process.pid, file=self._guard.stdin, flush=True)
            self._resources = stack.pop_all()

    def send(self, command: str) -> str:
        """The engine's answer to one command."""
        if self._is_killed:
            raise EngineError(f"The engine was stopped before {command!r}.")
        answers: list[str | None] = []
        try:
            if not _ends_within(self._timeout, lambda: answers.append(self._exchange(command))):
                raise EngineError(f"The engine did not answer {command!r} in {self._timeout:g} s.")
        except BaseException:
            self._kill()
            raise
        (answer,) = answers
        if answer is None:
            raise EngineError(f"The engine died on {command!r}. {self._last_words()}".strip())
        if answer.startswith("?"):
            raise Refusal(f"The engine refused {command!r}: {answer[1:].strip()}")
        return answer[1:].strip()

    def close(self) -> None:
        try:
            _ends_within(SECONDS_TO_QUIT, self._quit)
        finally:
            self._kill()
        _ends_within(SECONDS_TO_QUIT, self._release)

    def _exchange(self, command: str) -> str | None:
        """An answer starts with = or ? and ends at a blank line. Chatter before it is skipped."""
        with suppress(OSError):
            print(command, file=self._process.stdin, flush=True)
        lines = iter(self._read_line, "")
        answer = next((line for line in lines if line.startswith(("=", "?"))), "")
        for line in islice(lines, MOST_LINES):
            if not line.strip():
                return answer
            answer += line
        return None

    def _read_line(self) -> str:
        with suppress(ValueError):  # the pipe was closed after the deadline
            return "" if self._is_killed else self._process.stdout.readline(LONGEST_LINE)
        return ""

    def _last_words(self) -> str:
        self._errors.seek(max(0, os.fstat(self._errors.fileno()).st_size - 200))
        return self._errors.read(200).decode(errors="replace").strip().rpartition("\n")[2]

    def _quit(self) -> None:
        with suppress(OSError, ValueError), self._process.stdin as commands:
            print("quit", file=commands)
        self._process.wait()

    def _kill(self) -> None:
        self._is_killed = True
        self._guard.stdin.close()
        self._process.kill()

    def _release(self) -> None:
        with suppress(OSError):
            self._resources.close()


def _ends_within(seconds: float, work: Callable[[], None]) -> bool:
    """Run `work` in a thread, and wait for it no longer than `seconds`.

    Any use of a pipe can block for ever. Killing the engine does not always end that, because a
    process that it started may hold the pipe open.
    """
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(min(seconds, threading.TIMEOUT_MAX))
    return not thread.is_alive()
