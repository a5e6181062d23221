"""An outside chess engine as an agent, by python-chess, which is imported only to play."""

import re
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

from mcps_agents.gtp.engine import SECONDS_TO_QUIT, EngineError
from mcps_agents.jobs.programs import ends_within, split_command, start_guard
from mcps_agents.play.games import Env, is_chess
from mcps_agents.specs import parse_options
from mcps_envs import checks

SECONDS = 0.1  # for a move, if no limit is given
_TEXT = re.compile(r"(?P<command>.*?)(?::(?P<options>[\w ]+=.*))?", re.DOTALL)

T = TypeVar("T")


class UCIAgent:
    """Plays with an engine, which `prepare` starts and `close` stops.

    Args:
        text: Its command, and after a colon any of `seconds`, `nodes`, `depth` and its own options.
        timeout: The seconds that it may be silent for, besides those of its move.
    """

    def __init__(self, text: str, *, timeout: float) -> None:
        parts = _TEXT.fullmatch(text)
        assert parts, "any text has a command"
        self._command, self._timeout = parts["command"], timeout
        self._options = options = parse_options(parts["options"] or "")
        self._limit: dict[str, Any] = {
            name: checks.integer(name, options.pop(name), 1, 2**62)
            for name in ("nodes", "depth")
            if name in options
        }
        if "seconds" in options or not self._limit:
            seconds = options.pop("seconds", SECONDS)
            self._limit["time"] = checks.number("seconds", seconds, 0.001, 1e6)
        self._engine: Any = None
        self._resources = ExitStack()

    def prepare(self, env: Env) -> None:
        if not is_chess(env):
            raise ValueError(f"UCI engines play chess_v6, not {env}.")
        from chess.engine import SimpleEngine

        self.close()
        words = split_command(self._command, "uci:stockfish")
        guard: Any = self._resources.enter_context(start_guard())
        options: dict[str, Any] = {"process_group": guard.pid, "stderr": subprocess.DEVNULL}
        self._engine = self._ask(
            "uci", lambda: SimpleEngine.popen_uci(words, timeout=None, **options)
        )
        print(self._engine.transport.get_pid(), file=guard.stdin, flush=True)
        self._ask("setoption", self._configure)

    def act(self, env: Env) -> int:
        from chess.engine import Limit

        from mcps_agents.play.notations.chess import action_of

        if not self._engine:
            raise ValueError("An outside engine plays only in matches and in the mcps commands.")
        board, engine, limit = env.unwrapped.board.copy(), self._engine, Limit(**self._limit)
        if not (move := self._ask("go", lambda: engine.play(board, limit).move, limit.time or 0)):
            raise EngineError("The engine gave no move, though it has a legal one.")
        return action_of(board, move)

    def close(self) -> None:
        engine, self._engine = self._engine, None

        def quit_engine() -> None:
            with suppress(Exception):  # it may be dead already
                engine.quit()

        with self._resources:  # the guard then kills whatever is left
            if engine:
                ends_within(SECONDS_TO_QUIT, quit_engine)
                engine.close()

    def _configure(self) -> None:
        known = self._engine.options  # which ignores case
        for name in self._options:
            if name not in known:
                raise checks.unknown("UCI option", name, ["seconds", "nodes", "depth", *known])
        is_rated = "uci_elo" in map(str.lower, self._options) and "UCI_LimitStrength" in known
        # Without that flag, an engine would take the rating and still play at full strength.
        self._engine.configure(({"UCI_LimitStrength": True} if is_rated else {}) | self._options)
        self._engine.ping()

    def _ask(self, command: str, work: Callable[[], T], seconds: float = 0) -> T:
        """Run `work` in a daemon thread, so that those that python-chess starts are daemons too."""
        answers: list[T] = []
        errors: list[BaseException] = []

        def attempt() -> None:
            try:
                answers.append(work())
            except BaseException as error:
                errors.append(error)

        if not ends_within(seconds := seconds + self._timeout, attempt):
            self.close()
            raise EngineError(f"The engine did not answer {command!r} in {seconds:g} s.")
        if errors:
            self.close()
            raise EngineError(f"The engine failed on {command!r}: {errors[0]}")
        return answers[0]
