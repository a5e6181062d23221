"""An outside engine's process: starting it, exchanging commands with it, and stopping it."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any

from mcps_agents.jobs.programs import ends_within, split_command, start_guard

MOST_LINES, LONGEST_LINE = 10_000, 65_536
SECONDS_TO_QUIT = 1


class EngineError(ChildProcessError):
    """The engine refused a command, died or hung."""


class Refusal(EngineError):
    """The engine answered with an error, and can take further commands."""


class Engine:
    """A running engine. Its command line is split into words, and never sees a shell."""

    def __init__(self, command: str, timeout: float) -> None:
        words = split_command(command, "gtp:mcps gtp go")
        self._timeout, self._is_killed = timeout, False
        with ExitStack() as stack:
            self._errors = stack.enter_context(tempfile.TemporaryFile())
            self._guard: Any = stack.enter_context(start_guard())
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
            if not ends_within(self._timeout, lambda: answers.append(self._exchange(command))):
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
            ends_within(SECONDS_TO_QUIT, self._quit)
        finally:
            self._kill()
        ends_within(SECONDS_TO_QUIT, self._release)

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
