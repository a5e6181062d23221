"""An agent as a GTP engine, for Go and Hex GUIs."""

import inspect
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path

from mcps_adapters.reading.moves import legal_actions
from mcps_agents.agents.base import Agent
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.gtp.client import COLOURS, Resignation
from mcps_agents.gtp.clock import Clock
from mcps_agents.play import handicap, positions
from mcps_agents.play.sgf import reading
from mcps_agents.play.stones import BLACK, GAMES, StoneSession, from_vertex, to_vertex
from mcps_envs import GameEnv, checks

SHORT_SEARCH = 300  # playouts
ONLY_IN_GO = (
    "fixed_handicap",
    "place_free_handicap",
    "set_free_handicap",
    "final_status_list",
    "kgs-genmove_cleanup",
)


class Server:
    """Each `do_` method is the command of that name, and takes its arguments as text."""

    def __init__(self, game: str, options: Mapping[str, object], agent: Agent) -> None:
        self._board = StoneSession(checks.one_of("GTP game", game, GAMES), options)
        self._agent, self._is_prepared = agent, False
        self._clock = Clock(0, 0, 0)
        self._commands: dict[str, Callable[..., str | None]] = {}
        for method in dir(self):
            name = method.removeprefix("do_").replace("kgs_", "kgs-")
            if method.startswith("do_") and (game == "go" or name not in ONLY_IN_GO):
                self._commands[name] = getattr(self, method)

    def serve(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield the response to each command, until `quit`."""
        for line in lines:
            words = re.sub(r"[\x00-\x08\x0a-\x1f\x7f]", "", line).partition("#")[0].split()
            if not words:
                continue
            number = words.pop(0) if words[0].isdecimal() else ""
            try:
                response = f"={number} {self._run(*words) or ''}"
            except Exception as error:  # an agent may raise anything, and the game must survive
                cause = str(error) if isinstance(error, ValueError | OSError) else repr(error)
                response = f"?{number} {' '.join(cause.split())}"
            yield f"{response}\n\n"
            if words == ["quit"]:
                return

    def close(self) -> None:
        if hasattr(self._agent, "close"):
            self._agent.close()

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
            board = self._board.cleared(int(side) if side.is_integer() else 0)
        except ValueError:
            raise ValueError("unacceptable size") from None
        self._begin(board)

    def do_clear_board(self) -> None:
        self._begin(self._board.cleared())

    def do_loadsgf(self, file: str, move_number: str | None = None) -> None:
        before_move = None if move_number is None else _integer(move_number)
        try:
            board = reading.load(self._board, Path(file), before_move)
        except (ValueError, OSError) as error:
            raise ValueError(f"cannot load file: {error}") from None
        self._begin(board)

    def do_komi(self, komi: str) -> None:
        self._board.set_komi(_number(komi), self._board.compensation)

    def do_fixed_handicap(self, stones: str) -> str:
        size = self._board.size
        count = self._handicap_count(stones, handicap.most_fixed_stones(size))
        return self._set_handicap(handicap.fixed_points(size, count))

    def do_place_free_handicap(self, stones: str) -> str:
        """The star points come first, and the agent chooses the rest."""
        size = self._board.size
        count = self._handicap_count(stones, size**2 - 1)
        points = handicap.fixed_points(size, count)
        while len(points) < count:
            board = self._board.cleared()
            board.set_up(dict.fromkeys(points, BLACK))
            points.append(self._choose_among(board, BLACK, range(size**2)))
        return self._set_handicap(points)

    def do_set_free_handicap(self, *vertices: str) -> None:
        self._require_empty_board()
        area = self._board.size**2
        try:
            points = [from_vertex(self._board.env, vertex) for vertex in vertices]
        except ValueError:
            raise ValueError("bad vertex list") from None
        if not 2 <= len(set(points)) == len(points) < area or max(points) >= area:
            raise ValueError("bad vertex list")
        self._set_handicap(points)

    def do_play(self, colour: str, vertex: str) -> None:
        player = _player(colour)
        if vertex.lower() == "resign":
            return
        try:
            action = from_vertex(self._board.env, vertex)
        except ValueError:
            raise ValueError("illegal move") from None
        self._board.play_as(player, action)

    def do_genmove(self, colour: str) -> str:
        return self._generate(_player(colour), cleans_up=False)

    def do_kgs_genmove_cleanup(self, colour: str) -> str:
        return self._generate(_player(colour), cleans_up=True)

    def do_undo(self) -> None:
        self._board.undo()

    def do_showboard(self) -> str:
        return "".join(f"\n{line}" for line in self._board.draw().split("\n") if line.strip())

    def do_final_score(self) -> str:
        return self._board.result()

    def do_final_status_list(self, status: str) -> str:
        chains = positions.statuses(self._board.env).get(status.lower())
        if chains is None:
            raise ValueError("syntax error")
        return "\n".join(map(self._vertices, chains))

    def do_time_settings(self, main: str, period: str, stones: str) -> None:
        self._clock = Clock(_number(main), _number(period), _number(stones))

    def do_time_left(self, colour: str, seconds: str, stones: str) -> None:
        self._clock.left[_player(colour)] = _number(seconds), _number(stones)

    def _begin(self, board: StoneSession) -> None:
        self._board, self._is_prepared = board, False
        self._clock.wind()
        self._prepare()  # so that a search agent compiles before the clock runs

    def _prepare(self) -> None:
        if not self._is_prepared and hasattr(self._agent, "prepare"):
            self._agent.prepare(self._board.cleared().env)
        self._is_prepared = True

    def _generate(self, player: int, cleans_up: bool) -> str:
        board = self._board
        env = board.position_for(player)
        if env is None and board.game == "go":
            self.do_play(COLOURS[player], "pass")
            return "pass"
        if env is None:
            return "resign"
        try:
            action = self._think(env, player)
            if cleans_up and env.action_cell(action) is None:
                attacks = positions.cleanup_moves(env, positions.dead_stones(board.env))
                action = self._choose_among(board, player, attacks) if attacks else action
        except Resignation:
            return "resign"
        vertex = to_vertex(env, action)
        if action not in legal_actions(env):
            raise ValueError(f"the agent chose {vertex}, which is illegal")
        board.play_as(player, action)
        return vertex

    def _think(self, env: GameEnv, player: int) -> int:
        self._prepare()
        if not (self._clock.is_limited and isinstance(self._agent, SearchAgent)):
            return self._agent.act(env)
        seconds = self._clock.allowance(player, len(legal_actions(env)))
        result = self._agent.search(env, seconds=seconds)
        self._clock.charge(player, result.seconds)
        return result.action

    def _choose_among(self, board: StoneSession, player: int, allowed: Sequence[int]) -> int:
        """The agent's choice. A search is kept short, because no time is set aside for it."""
        self._prepare()
        env = board.position_for(player, allowed)
        if isinstance(self._agent, SearchAgent):
            return self._agent.search(env, playouts=SHORT_SEARCH).action
        action, legal = self._agent.act(env), legal_actions(env)
        return int(action if action in legal else legal[0])  # an outside engine sees no mask

    def _require_empty_board(self) -> None:
        if self._board.stones():
            raise ValueError("board not empty")

    def _handicap_count(self, stones: str, most: int) -> int:
        count = _integer(stones)
        self._require_empty_board()
        if not 2 <= count <= most:
            raise ValueError("invalid number of stones")
        return count

    def _set_handicap(self, points: Sequence[int]) -> str:
        """As under Chinese rules, White gets a point for each stone."""
        self._board.set_komi(self._board.komi, len(points))
        self._board.set_up(dict.fromkeys(points, BLACK))
        return self._vertices(points)

    def _vertices(self, points: Sequence[int]) -> str:
        return " ".join(to_vertex(self._board.env, point) for point in points)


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


def _integer(text: str) -> int:
    if not text.isdecimal():
        raise ValueError("syntax error")
    return int(text)
