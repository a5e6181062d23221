"""Go, Hex and their kin as GTP and SGF know them: either colour may move at any time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

import mcps_envs
from mcps_agents.play import positions
from mcps_agents.play.session import Session
from mcps_envs.games.stones import StoneEnv

BLACK, WHITE = 0, 1
GAMES = tuple(name for name, game in mcps_envs.GAMES.items() if issubclass(game, StoneEnv))
# No board has this many points, so a larger komi has the same winner. The env takes no more.
DECISIVE_KOMI = 1000


def to_vertex(game: StoneEnv, action: int) -> str:
    """Our notation is GTP's, except for Hex's swap."""
    return game.action_to_text(action).replace("swap", "swap-pieces")


def from_vertex(game: StoneEnv, vertex: str) -> int:
    return game.text_to_action(vertex.lower().replace("swap-pieces", "swap"))


class StoneSession(Session):
    """A session that also takes setup stones and moves out of turn, as jumps of its env."""

    def __init__(self, game: str, options: Mapping[str, object]) -> None:
        self.game, self._options = game, dict(options)
        super().__init__(mcps_envs.make(game, **self._options))
        self.size: int = self.env.board_size
        self.extra_move = self.size**2  # the action of Go's pass and of Hex's swap
        self.komi: float = self.env.settings.get("komi", 0)
        self.compensation = 0  # the points that White gets for a handicap, besides the komi
        # Moves can follow the end: a Hex GUI sets a position up row by row, and passes are legal
        # at Go's move limit. These are the player and the action of each.
        self._late: list[tuple[int, int]] = []
        self._fixed = 0  # how many moves came before the last setup, and so cannot be undone

    def cleared(self, size: int | None = None) -> Self:
        """A new, empty board with the same rules and komi."""
        size = self.size if size is None else size
        board = type(self)(self.game, self._options | {"board_size": size})
        board.set_komi(self.komi, 0)
        return board

    def set_komi(self, komi: float, compensation: int) -> None:
        self.komi, self.compensation = komi, compensation
        total = min(max(komi + compensation, -DECISIVE_KOMI), DECISIVE_KOMI)
        if self.game == "go" and total != self.env.settings["komi"]:
            self.env = mcps_envs.make("go", **self._options | {"komi": total})
            settings = tuple(self.env.settings.items())
            self.jumps = {at: replace(state, settings=settings) for at, state in self.jumps.items()}
            self._replay(len(self.actions))

    def set_up(self, stones: Mapping[int, int]) -> None:
        """Replace the position by one with a stone of the given player on each given point."""
        board = type(self)(self.game, self.env.settings)
        for point, player in stones.items():
            board.play_as(player, point)
        if board.stones() != stones:
            raise ValueError("a chain has no liberty")
        self.take_up(board.env.clone_state())
        self._late, self._fixed = board._late, len(self.actions) + len(board._late)

    def stones(self) -> dict[int, int]:
        """The player who has each occupied point."""
        late = {point: player for player, point in self._late if point != self.extra_move}
        return positions.stones(self.env) | late

    def play_as(self, player: int, action: int) -> None:
        if self._hand_turn_to(player) and action in self.legal_actions():
            self.play(action)
            return
        is_free_point = action != self.extra_move and action not in self.stones()
        if not {"hex": is_free_point, "go": action == self.extra_move}.get(self.game):
            raise ValueError("illegal move")
        self._late.append((player, action))

    def undo(self) -> None:
        if len(self.actions) + len(self._late) == self._fixed:
            raise ValueError("cannot undo")
        if self._late:
            self._late.pop()
        else:
            super().undo()

    def position_for(self, player: int, allowed: Sequence[int] | None = None) -> StoneEnv | None:
        """An env in which an agent can choose `player`'s move, or None if the game is over.

        In Go, `allowed` narrows the moves, and only a pass that the opponent really made counts.
        """
        if not self._hand_turn_to(player):
            return None
        if self.game != "go":
            return self.env
        recent = list(zip(self.movers, self.actions, strict=True))[self._fixed :]
        passes = [(player, self.extra_move), (1 - player, self.extra_move)]
        after_pass = recent[-1:] == passes[1:] and recent[-2:] != passes
        return positions.with_choice(self.env, allowed, after_pass)

    def result(self) -> str:
        """The result as SGF and GTP write it. Go is scored by area, without its dead stones."""
        if self.game == "go":
            lead = positions.score_without(self.env, positions.dead_stones(self.env))
            lead += self.env.settings["komi"] - self.komi - self.compensation
            margin = np.format_float_positional(abs(lead), precision=6, trim="-")
            return f"{'B' if lead > 0 else 'W'}+{margin}" if lead else "0"
        if not self.over:
            raise ValueError("cannot score")
        return "B+" if self.winner == BLACK else "W+"

    def draw(self) -> str:
        from mcps_envs.render import Piece, to_text

        pieces = {divmod(point, self.size): Piece(who) for point, who in self.stones().items()}
        return to_text(replace(self.env.scene(), pieces=pieces))

    def _hand_turn_to(self, player: int) -> bool:
        """Make it `player`'s turn in the env, and tell whether there is a move to make."""
        env, passing = self.env, self.extra_move
        if self.game == "go" and env.moves[-2:] == (passing, passing):
            self._take_back(2)
        if self.over or self.mover == player:
            return not self.over
        # Go adds or takes back a pass. Unlike loading the stones anew, that keeps superko's memory.
        if self.game != "go":
            try:
                positions.give_turn(env, player)
            except ValueError:
                return False
        elif env.moves[-1:] == (passing,):
            self._take_back(1)
        else:
            env.step(passing)
        self._note_jump()
        return not self.over

    def _take_back(self, count: int) -> None:
        state = self.env.clone_state()
        self.take_up(replace(state, moves=state.moves[:-count]))
