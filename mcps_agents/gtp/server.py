"""An agent as a GTP engine, for Go and Hex GUIs."""

import inspect
import math
import re
from collections.abc import Callable, Iterable, Iterator
from importlib import metadata
from typing import Any

import mcps_envs
from mcps_adapters.reading import legal_actions
from mcps_agents.agents import Agent, SearchAgent
from mcps_agents.gtp.client import COLOURS, GAMES, from_vertex, to_vertex
from mcps_envs import checks

SAFETY_SHARE, LAG_SECONDS = 0.9, 0.05  # what a move may use of its time, for the GUI's sake
FEWEST_MOVES_LEFT = 15


class Server:
    """Each `do_` method is the command of that name, and takes its arguments as text."""

    def __init__(self, game: str, options: dict[str, Any], agent: Agent) -> None:
        self._game, self._options = checks.one_of("GTP game", game, GAMES), options
        self._agent = agent
        self._commands: dict[str, Callable[..., str | None]] = {
            name.removeprefix("do_"): getattr(self, name) for name in dir(self) if name[:3] == "do_"
        }
        self._history: list[tuple[int, ...]] = []  # the moves before each play or genmove
        self._time: tuple[float, float, float] | None = None  # main time, period, its stones
        self._clocks: list[tuple[float, float]] = []  # by colour: seconds and stones left
        self._set_up(())

    def serve(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield the response to each command, until `quit`."""
        for line in lines:
            words = re.sub(r"[\x00-\x08\x0a-\x1f\x7f]", "", line).partition("#")[0].split()
            if not words:
                continue
            number = words.pop(0) if words[0].isdecimal() else ""
            try:
                yield f"={number} {self._run(*words) or ''}\n\n"
            except ValueError as error:
                yield f"?{number} {error}\n\n"
            if words == ["quit"]:
                return

    def _run(self, name: str = "", *arguments: str) -> str | None:
        if name not in self._commands:
            raise ValueError("unknown command")
        try:
            inspect.signature(self._commands[name]).bind(*arguments)
        except TypeError:
            raise ValueError("syntax error") from None
        return self._commands[name](*arguments)

    def do_protocol_version(self) -> str:
        return "2"

    def do_name(self) -> str:
        return "MCPS"

    def do_version(self) -> str:
        return metadata.version("mcps-agents")

    def do_known_command(self, name: str) -> str:
        return str(name in self._commands).lower()

    def do_list_commands(self) -> str:
        return "\n".join(self._commands)

    def do_quit(self) -> None:
        """`serve` stops after answering."""

    def do_boardsize(self, size: str, height: str | None = None) -> None:
        sides = {_number(size), _number(height or size)}  # Hex GUIs send both
        try:
            (side,) = sides
            self._set_up((), board_size=int(side) if side.is_integer() else 0)
        except ValueError:
            raise ValueError("unacceptable size") from None
        self.do_clear_board()

    def do_clear_board(self) -> None:
        self._set_up(())
        self._history.clear()
        self._wind_clocks()
        if isinstance(self._agent, SearchAgent):  # compile before the clock runs
            self._agent.prepare(self._env)

    def do_komi(self, komi: str) -> None:
        points = _number(komi)
        if self._game == "go":
            self._set_up(self._env.moves, komi=points)

    def do_play(self, colour: str, vertex: str) -> None:
        player = _player(colour)
        if vertex.lower() == "resign":
            return
        try:
            action = from_vertex(self._env, vertex)
        except ValueError:
            raise ValueError("illegal move") from None
        before = self._hand_turn_to(player)
        if self._over() or action not in legal_actions(self._env):
            self._set_up(before)
            raise ValueError("illegal move")
        self._env.step(action)
        self._history.append(before)

    def do_genmove(self, colour: str) -> str:
        player = _player(colour)
        if self._over() and self._game != "go":
            return "resign"
        before = self._hand_turn_to(player)
        self._history.append(before)
        if self._over():
            return "pass"
        if self._clocks and isinstance(self._agent, SearchAgent):
            result = self._agent.search(self._env, seconds=self._allowance(player))
            action = result.action
            self._charge(player, result.seconds)
        else:
            action = self._agent.act(self._env)
        self._env.step(action)
        return to_vertex(self._env, action)

    def do_undo(self) -> None:
        if not self._history:
            raise ValueError("cannot undo")
        self._set_up(self._history.pop())

    def do_showboard(self) -> str:
        return "".join(f"\n{line}" for line in self._env.render().split("\n") if line.strip())

    def do_final_score(self) -> str:
        if self._game == "go":
            lead = self._env.score()
            return f"{'B' if lead > 0 else 'W'}+{abs(lead):g}" if lead else "0"
        if not self._over():
            raise ValueError("cannot score")
        return "B+" if self._env.rewards["player_0"] > 0 else "W+"

    def do_time_settings(self, main: str, period: str, stones: str) -> None:
        time = _number(main), _number(period), _number(stones)
        unlimited = time[2] <= 0 and (time[1] > 0 or time[0] <= 0)
        self._time = None if unlimited else time
        self._wind_clocks()

    def do_time_left(self, colour: str, seconds: str, stones: str) -> None:
        player, clock = _player(colour), (_number(seconds), _number(stones))
        if self._clocks:
            self._clocks[player] = clock

    def _wind_clocks(self) -> None:
        self._clocks = [(self._time[0], 0)] * len(COLOURS) if self._time else []

    def _allowance(self, player: int) -> float:
        """An even share of the overtime period, or of the main time over the moves likely left."""
        assert self._time
        (seconds, stones), (_, period, period_stones) = self._clocks[player], self._time
        if stones > 0:
            share = seconds / stones
        else:
            share = max(seconds, 0) / max(len(legal_actions(self._env)) / 2, FEWEST_MOVES_LEFT)
            share += period / period_stones if period_stones > 0 else 0
        return max(SAFETY_SHARE * share - LAG_SECONDS, 0.001)

    def _charge(self, player: int, spent: float) -> None:
        """Keep the clock ourselves, for controllers that never send `time_left`."""
        seconds, stones = self._clocks[player]
        self._clocks[player] = (0, 0) if stones == 1 else (seconds - spent, max(stones - 1, 0))

    def _set_up(self, moves: Iterable[int], **changes: Any) -> None:
        env: Any = mcps_envs.make(self._game, **self._options | changes, render_mode="ansi")
        env.reset()
        for action in moves:
            env.step(action)
        self._env, self._options = env, self._options | changes

    def _over(self) -> bool:
        return any(self._env.terminations.values()) or any(self._env.truncations.values())

    def _hand_turn_to(self, player: int) -> tuple[int, ...]:
        """Make it `player`'s turn, and return the moves as they were.

        GTP lets a colour move twice, as for a handicap, and play go on after two passes. In Go a
        pass hands the turn over, and two passes in a row can be struck out.
        """
        before = moves = self._env.moves
        out_of_turn = len(moves) % 2 != player
        if self._game == "go":
            passing = (self._env.text_to_action("pass"),)
            moves += passing * out_of_turn
            while moves[-2:] == passing * 2:
                moves = moves[:-2]
            if moves != before and not (self._over() and before[-2:] != passing * 2):
                self._set_up(moves)
        elif out_of_turn:
            raise ValueError(f"illegal move: it is {COLOURS[1 - player]}'s turn")
        return before


def _player(colour: str) -> int:
    for player, name in enumerate(COLOURS):
        if colour.lower() in (name, name[0]):
            return player
    raise ValueError("syntax error")


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError("syntax error")
