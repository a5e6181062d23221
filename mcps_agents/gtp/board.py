"""A board as GTP sees it, on which either colour may move at any time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

import mcps_envs
from mcps_adapters.reading.moves import legal_actions
from mcps_agents.gtp import positions
from mcps_agents.gtp.positions import is_over, mover

# No board has this many points, so a larger komi has the same winner. The env takes no more.
DECISIVE_KOMI = 1000


class Board:
    """The controller's moves, and an env that follows them although its own turns alternate."""

    def __init__(self, game: str, options: Mapping[str, Any]) -> None:
        self.game, self._options = game, dict(options)
        self.env: Any = mcps_envs.make(game, **self._options, render_mode="ansi")
        self.size: int = self.env.board_size
        self._komi: float = self.env.settings.get("komi", 0)
        self._moves: list[tuple[int, int]] = []  # each one's player and action
        self._set_up_moves = 0  # how many of the first moves cannot be undone
        self._replay()

    def cleared(self, size: int | None = None) -> Self:
        """A new, empty board with the same rules and komi."""
        size = self.size if size is None else size
        board = type(self)(self.game, self._options | {"board_size": size})
        board._komi = self._komi
        return board

    def with_stones(self, stones: Mapping[int, int]) -> Self:
        """A new board that starts with a stone of the given player on each given point."""
        board = self.cleared()
        for point, player in stones.items():
            board.play(player, point)
        if board.stones() != stones:
            raise ValueError("a chain has no liberty")
        board._set_up_moves = len(stones)
        return board

    def set_komi(self, komi: float) -> None:
        if self.game == "go":
            self._komi = komi
            self._options["komi"] = min(max(komi, -DECISIVE_KOMI), DECISIVE_KOMI)
            self.env = self.cleared().env
            self._replay()

    def stones(self) -> dict[int, int]:
        """The player who has each occupied point."""
        return positions.stones(self.env) | self._late_stones

    def play(self, player: int, action: int) -> None:
        if self._hand_turn_to(player) and action in legal_actions(self.env):
            self.env.step(action)
        elif self.game == "hex" and action < self.size**2 and action not in self.stones():
            self._late_stones[action] = player
        elif not (self.game == "go" and action == self.size**2):  # a pass is legal at the move cap
            raise ValueError("illegal move")
        self._moves.append((player, action))

    def undo(self) -> None:
        if len(self._moves) == self._set_up_moves:
            raise ValueError("cannot undo")
        self._moves.pop()
        self._replay()

    def position_for(self, player: int, allowed: Sequence[int] | None = None) -> Any:
        """An env in which `player` is to move, or None if the game is over.

        In Go, `allowed` narrows the moves, and only a pass that the opponent really made counts.
        """
        if not self._hand_turn_to(player):
            return None
        if self.game != "go":
            return self.env
        passes = [(player, self.size**2), (1 - player, self.size**2)]
        is_resumed = self._moves[-2:] == passes
        after_pass = self._moves[-1:] == passes[1:] and not is_resumed
        return positions.with_choice(self.env, allowed, after_pass)

    def dead_stones(self) -> list[int]:
        return [point for chain in positions.statuses(self.env)["dead"] for point in chain]

    def result(self) -> str:
        """The result as SGF and GTP write it. Go is scored by area, without its dead stones."""
        if self.game == "go":
            lead = positions.score_without(self.env, self.dead_stones())
            lead += self.env.settings["komi"] - self._komi
            margin = np.format_float_positional(abs(lead), precision=6, trim="-")
            return f"{'B' if lead > 0 else 'W'}+{margin}" if lead else "0"
        if not is_over(self.env):
            raise ValueError("cannot score")
        return "B+" if self.env.rewards["player_0"] > 0 else "W+"

    def draw(self) -> str:
        from mcps_envs.render import Piece, to_text

        pieces = {divmod(point, self.size): Piece(who) for point, who in self.stones().items()}
        return to_text(replace(self.env.scene(), pieces=pieces))

    def _replay(self) -> None:
        moves, self._moves = self._moves, []
        # A Hex GUI sets a position up row by row, so stones can follow the one that ends the game.
        self._late_stones: dict[int, int] = {}
        self.env.reset()
        for player, action in moves:
            self.play(player, action)

    def _hand_turn_to(self, player: int) -> bool:
        """Make it `player`'s turn in the env, and tell whether there is a move to make."""
        if self.game == "go":
            self._pass_turn_to(player)
        elif not is_over(self.env) and mover(self.env) != player:
            try:
                positions.give_turn(self.env, player)
            except ValueError:
                return False
        return not is_over(self.env)

    def _pass_turn_to(self, player: int) -> None:
        """Add or take back passes. Unlike loading the stones anew, that keeps superko's memory."""
        env, passing = self.env, self.size**2
        if env.moves[-2:] == (passing, passing):
            self._take_back(2)
        if is_over(env) or mover(env) == player:
            return
        if env.moves[-1:] == (passing,):
            self._take_back(1)
        else:
            env.step(passing)

    def _take_back(self, count: int) -> None:
        state = self.env.clone_state()
        self.env.restore_state(replace(state, moves=state.moves[:-count]))
