"""An outside Go or Hex engine as an agent."""

import copy
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mcps_agents.gtp.engine import Engine, EngineError, Refusal
from mcps_agents.play import positions
from mcps_agents.play.games import Env
from mcps_agents.play.stones import GAMES, from_vertex, to_vertex
from mcps_envs.games.go import GoEnv
from mcps_envs.games.stones import StoneEnv

COLOURS = ("black", "white")


class Resignation(Exception):
    """The player gives the game up."""


class GTPAgent:
    """Plays with an engine, which `prepare` starts and `close` stops."""

    remark: str | None
    """After a game of Go, why its score may wrong the engine: dead stones that were not settled."""

    def __init__(self, command: str, *, timeout: float) -> None:
        self._command, self._timeout = command, timeout
        self._engine: Engine | None = None
        self._told: list[str] = []  # the commands that lead to the position on the engine's board
        self._mirrors_swap = True
        self._claims_game = False  # whether the engine has passed over dead stones that matter
        self.remark = None

    def prepare(self, env: Env) -> None:
        game = env.unwrapped
        if not isinstance(game, StoneEnv) or game.name not in GAMES:
            raise ValueError(f"GTP engines play {', '.join(GAMES)}, not {env}.")
        self.close()
        self._engine = Engine(self._command, self._timeout)
        self._told, self._claims_game, self.remark = [], False, None
        if game.settings.get("swap"):
            with suppress(Refusal):  # MoHex needs this, and other engines do not know it
                self._send("param_game allow_swap 1")
        self._tell(_new_game(game))

    def act(self, env: Env) -> int:
        game, self.remark = env.unwrapped, None
        action = self._generate(game, "genmove")
        if game.name == "go" and game.action_cell(action) is None:
            return self._instead_of_passing(game, action)
        return action

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.close()

    def _send(self, command: str) -> str:
        if not self._engine:
            raise ValueError("An outside engine plays only in matches and in the mcps commands.")
        return self._engine.send(command)

    def _tell(self, commands: list[str]) -> None:
        """Send the commands that the engine lacks, or all of them if its game went another way."""
        if commands[: len(self._told)] != self._told:
            self._told = []
        for command in commands[len(self._told) :]:
            self._send(command)
            self._told.append(command)

    def _show(self, game: StoneEnv) -> None:
        """Bring the engine's board to the game's position."""
        try:
            self._tell(_new_game(game) + _plays(game, self._mirrors_swap))
        except Refusal:
            if not (self._mirrors_swap and _has_swap(game)):
                raise
            self._mirrors_swap = False  # an engine that lets only Black begin may know the swap
            self._show(game)

    def _generate(self, game: StoneEnv, command: str) -> int:
        self._show(game)
        player = positions.mover(game)
        vertex = self._send(f"{command} {COLOURS[player]}")
        if vertex.lower() == "resign":
            if self._claims_game:  # Pachi can resign a won game while it captures dead stones
                return game.text_to_action("pass")
            raise Resignation
        try:
            # Either swap takes over the first move, and `_show` then sets the board up our way.
            action = from_vertex(game, vertex.lower().replace("swap-sides", "swap"))
        except ValueError as error:
            raise EngineError(f"The engine played {vertex!r:.40}: {error}") from None
        self._told.append(_play(game, player, action))
        return action

    def _instead_of_passing(self, game: GoEnv, passing: int) -> int:
        """The env counts every stone as alive. So play on while dead ones cost the engine the game.

        The engine is asked to capture them. If it will not, their liberties are filled for it.
        If it names none either, we judge which are dead.
        """
        side = 1 - 2 * positions.mover(game)
        outcome = np.sign(side * game.score())
        if outcome > 0:
            return passing

        def matter(dead: list[int]) -> bool:
            return np.sign(side * positions.score_without(game, dead)) > outcome

        if (dead := self._dead_stones(game)) is not None and not matter(dead):
            return passing
        action, self._claims_game = passing, True
        with suppress(Refusal):
            action = self._generate(game, "kgs-genmove_cleanup")
            if dead is None:
                return action
        dead = positions.dead_stones(game) if dead is None else dead
        if not matter(dead):
            self.remark = "The engine passed without a lead, and does not name dead stones."
            return passing
        if action == passing:
            action = next(iter(positions.cleanup_moves(game, dead)), passing)
        if action == passing or len(game.moves) + 2 >= game.settings["max_moves"]:
            vertices = " ".join(to_vertex(game, point) for point in dead)
            self.remark = f"Stones that seem dead were counted as alive: {vertices}."
        return action

    def _dead_stones(self, game: GoEnv) -> list[int] | None:
        """The stones that the engine holds to be dead, or None if it gives no list of stones."""
        try:
            dead = {from_vertex(game, v) for v in self._send("final_status_list dead").split()}
        except (Refusal, ValueError):
            return None
        return sorted(dead) if dead <= positions.stones(game).keys() else None


def _new_game(game: StoneEnv) -> list[str]:
    komi = [f"komi {game.settings['komi']}"] if "komi" in game.settings else []
    return [f"boardsize {game.settings['board_size']}", "clear_board", *komi]


def _plays(game: StoneEnv, mirrors_swap: bool) -> list[str]:
    """The `play` commands that lead from an empty board to the game's position."""
    state, first = game.clone_state(), 0
    placed: list[tuple[int, int]] = []
    if state.origin:  # the game began from a position
        start = copy.deepcopy(game)
        start.restore_state(replace(state, moves=()))
        placed = [(player, point) for point, player in positions.stones(start).items()]
        first = positions.mover(start)
    placed += [(turn % 2, action) for turn, action in enumerate(state.moves, first)]
    if mirrors_swap and _has_swap(game):
        # MoHex's own swap moves no stone. So send the stone that the swap leaves, as HexGui does.
        size = game.settings["board_size"]
        row, column = divmod(placed[0][1], size)
        placed[:2] = [(1, column * size + row)]
    return [_play(game, player, action) for player, action in placed]


def _play(game: StoneEnv, player: int, action: int) -> str:
    return f"play {COLOURS[player]} {to_vertex(game, action)}"


def _has_swap(game: StoneEnv) -> bool:
    return "swap" in map(game.action_to_text, game.moves[:2])
