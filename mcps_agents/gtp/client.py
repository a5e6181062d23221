"""An outside Go or Hex engine as an agent."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any

from mcps_envs import GameEnv

COLOURS = ("black", "white")
GAMES = ("hex", "go", "atari_go", "nogo")
MOST_LINES, LONGEST_LINE = 10_000, 65_536

# The guard leads the engine's process group, and kills it when its own input ends. That happens
# when we close the pipe and also when we die, so not even kill -9 leaves an engine behind.
GUARD = "import os, sys; sys.stdin.read(); os.killpg(0, 9)"


class EngineError(ChildProcessError):
    """The engine refused a command, died or hung."""


class Resignation(Exception):
    """The player gives the game up."""


class Engine:
    """A running engine. Its command line is split into words, and never sees a shell."""

    def __init__(self, command: str, timeout: float) -> None:
        words = shlex.split(command, posix=os.name == "posix")
        if not words:
            raise ValueError("Give the engine's command, as in 'gtp:mcps gtp go'.")
        if not shutil.which(words[0]):
            raise ValueError(f"{words[0]} is no program on PATH, nor the path of one.")
        self._timeout = timeout
        with ExitStack() as stack:
            self._errors = stack.enter_context(tempfile.TemporaryFile())
            self._guard = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", GUARD],
                    stdin=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    process_group=0,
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
            self._resources = stack.pop_all()

    def send(self, command: str) -> str:
        """The engine's answer to one command."""
        alarm = threading.Timer(self._timeout, self._kill)
        alarm.start()
        try:
            answer = self._exchange(command)
            hung = answer is None and self._guard.stdin.closed  # type: ignore[union-attr]
        except BaseException:
            self._kill()
            raise
        finally:
            alarm.cancel()
        if hung:
            raise EngineError(f"The engine did not answer {command!r} in {self._timeout:g} s.")
        if answer is None:
            raise EngineError(f"The engine died on {command!r}. {self._last_words()}".strip())
        if answer.startswith("?"):
            raise EngineError(f"The engine refused {command!r}: {answer[1:].strip()}")
        return answer[1:].strip()

    def _exchange(self, command: str) -> str | None:
        """An answer starts with = or ? and ends at a blank line. Chatter before it is skipped."""
        with suppress(BrokenPipeError):
            print(command, file=self._process.stdin, flush=True)
        lines = iter(lambda: self._process.stdout.readline(LONGEST_LINE), "")
        answer = next((line for line in lines if line.startswith(("=", "?"))), "")
        for line in islice(lines, MOST_LINES):
            if not line.strip():
                return answer
            answer += line
        return None

    def _last_words(self) -> str:
        self._errors.seek(max(0, os.fstat(self._errors.fileno()).st_size - 200))
        return self._errors.read(200).decode(errors="replace").strip().rpartition("\n")[2]

    def _kill(self) -> None:
        self._guard.stdin.close()  # type: ignore[union-attr]
        self._process.kill()

    def close(self) -> None:
        with suppress(BrokenPipeError, subprocess.TimeoutExpired):
            print("quit", file=self._process.stdin, flush=True)
            self._process.stdin.close()
            self._process.wait(1)
        self._kill()
        with suppress(BrokenPipeError):
            self._resources.close()


class GTPAgent:
    """Plays one game with an engine, which `prepare` starts and `close` stops."""

    def __init__(self, command: str, *, timeout: float) -> None:
        self._command, self._timeout = command, timeout
        self._engine: Engine | None = None
        self._told = 0  # how many of the game's moves the engine knows

    def prepare(self, env: Any) -> None:
        game = env.unwrapped
        if not isinstance(game, GameEnv) or game.name not in GAMES:
            raise ValueError(f"GTP engines play {', '.join(GAMES)}, not {env}.")
        self._engine = Engine(self._command, self._timeout)
        self._engine.send(f"boardsize {game.board_size}")
        self._engine.send("clear_board")
        if "komi" in game.settings:
            self._engine.send(f"komi {game.settings['komi']}")

    def act(self, env: Any) -> int:
        if not self._engine:
            raise ValueError("An outside engine plays only in matches and in `mcps play`.")
        game = env.unwrapped
        for turn, action in enumerate(game.moves[self._told :], self._told):
            self._engine.send(f"play {COLOURS[turn % 2]} {to_vertex(game, action)}")
        vertex = self._engine.send(f"genmove {COLOURS[len(game.moves) % 2]}")
        self._told = len(game.moves) + 1
        if vertex.lower() == "resign":
            raise Resignation
        try:
            return from_vertex(game, vertex)
        except ValueError as error:
            raise EngineError(f"The engine played {vertex!r:.40}: {error}") from None

    def close(self) -> None:
        if self._engine:
            self._engine.close()


def to_vertex(game: GameEnv, action: int) -> str:
    """Our notation is GTP's, but for Hex's swap."""
    return game.action_to_text(action).replace("swap", "swap-pieces")


def from_vertex(game: GameEnv, vertex: str) -> int:
    return game.text_to_action(vertex.lower().replace("swap-pieces", "swap"))
