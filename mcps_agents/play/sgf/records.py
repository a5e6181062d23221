"""Following the main line of an SGF record on a board."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from sgfmill import sgf_properties

from mcps_agents.gtp.board import Board
from mcps_agents.gtp.notation import from_vertex
from mcps_agents.gtp.positions import is_over
from mcps_agents.play.sgf.files import Node, main_lines, text

GO, HEX = 1, 11  # SGF's numbers for the games
RULES = {"go": "Chinese", "atari_go": "AtariGo", "nogo": "NoGo"}  # as we write them in RU
SETUP = {"AB": 0, "AW": 1, "AE": None}  # whose stone each property puts on its points
NO_STONE = ("resign", "forfeit", "swap-sides")  # moves that leave the board as it is


class Move(NamedTuple):
    number: int
    player: int
    action: int | None
    """None if it leaves the board as it is."""
    comment: str


def load(like: Board, path: Path, before_move: int | None) -> Board:
    """A new board for the game of `like`, with the main line of the first record played on it."""
    record = Record(main_lines(path)[0])
    for move in record.play(like):
        if move.number == before_move:
            break
    return record.board


class Record:
    """One game of a file."""

    board: Board
    """As far as `play` has come."""

    def __init__(self, nodes: list[Node]) -> None:
        self.root, self._nodes = nodes[0], nodes
        self._number = text(self.root, "GM")
        # Little Golem gives no GM. In its Hex the first player, PB, writes its moves as W.
        self._colours = "BW"
        if not self._number and text(self.root, "EV").lower().startswith("hex"):
            first = next((node for node in nodes if node.keys() & {"B", "W"}), {})
            if "littlegolem" in text(self.root, "SO").lower():
                self._number, self._colours = str(HEX), "WB" if "W" in first else "BW"
        _mend_old_swap(nodes, self._colours[1])

    def game(self) -> tuple[str, dict[str, object]]:
        """Which of our games the record says that it is, and the options that its moves need."""
        if self._number == str(HEX):
            moves = {text(node, colour).lower() for node in self._nodes for colour in "BW"}
            return "hex", {"swap": bool(moves & {"swap", "swap-pieces"})}
        if self._number not in ("", str(GO)):
            raise ValueError(f"it has GM[{self._number}]: we read Go, GM[1], and Hex, GM[11]")
        games = {rules.lower(): game for game, rules in RULES.items()}
        game = games.get(text(self.root, "RU").lower(), "go")
        return game, {"komi": 0} if game == "go" else {}

    def play(self, like: Board) -> Iterator[Move]:
        """Play the record by the rules of `like`, and yield before each move."""
        self.board, number = self._empty_board(like), 1
        self.to_move = 0
        for node in self._nodes:
            try:
                self._set_up(node)
            except ValueError as error:
                raise ValueError(f"the setup before move {number}: {_cause(error)}") from None
            for player, colour in enumerate(self._colours):
                if colour not in node:
                    continue
                try:
                    action = self._action(text(node, colour))
                    yield Move(number, player, action, text(node, "C"))
                    if action is not None:
                        self._place(player, action)
                except ValueError as error:
                    move = f"{colour}[{text(node, colour)[:40]}]"
                    raise ValueError(f"move {number}, {move}: {_cause(error)}") from None
                number += 1
            self.to_move = {"B": 0, "W": 1}.get(text(node, "PL").upper(), self.to_move)

    def _empty_board(self, like: Board) -> Board:
        expected = HEX if like.game == "hex" else GO
        if self._number not in ("", str(expected)):
            raise ValueError(f"it has GM[{self._number}], and {like.game} has GM[{expected}]")
        size = text(self.root, "SZ") or ("11" if like.game == "hex" else "19")
        if not (square := re.fullmatch(r"(\d{1,4})(:\1)?", size)):
            raise ValueError(f"its size, SZ[{size}], is not that of a square board")
        board = like.cleared(int(square[1]))
        if komi := text(self.root, "KM"):
            try:
                board.set_komi(sgf_properties.interpret_real(komi.encode()))
            except ValueError:
                raise ValueError(f"its komi, KM[{komi}], is no number") from None
        return board

    def _set_up(self, node: Node) -> None:
        if not node.keys() & SETUP.keys():
            return
        board = self.board
        stones: dict[int, int | None] = {**board.stones()}
        for name, player in SETUP.items():
            values = [raw.strip() for raw in node.get(name, ()) if raw.strip()]
            if board.game == "hex":
                points = [self._hex_action(raw.decode()) for raw in values]
            else:
                context = sgf_properties.Presenter(board.size, "UTF-8")
                cells = sgf_properties.interpret_point_list(values, context)
                points = sorted(map(self._go_action, cells))
            stones |= dict.fromkeys(points, player)
        self.board = board.with_stones({at: who for at, who in stones.items() if who is not None})
        if board.game == "go" and set(stones.values()) == {0}:  # a handicap
            self.to_move = 1

    def _action(self, move: str) -> int | None:
        if move.lower() in NO_STONE:
            return None
        if self.board.game == "hex":
            return self._hex_action(move)
        return self._go_action(sgf_properties.interpret_go_point(move.encode(), self.board.size))

    def _hex_action(self, move: str) -> int:
        if re.fullmatch("[a-z]{2}", move):  # Little Golem writes the row as a letter too
            move = f"{move[0]}{ord(move[1]) - ord('a') + 1}"
        return from_vertex(self.board.env, move)

    def _go_action(self, point: tuple[int, int] | None) -> int:
        """sgfmill counts rows from the bottom, and gives None for a pass."""
        size = self.board.size
        return size**2 if point is None else (size - 1 - point[0]) * size + point[1]

    def _place(self, player: int, action: int) -> None:
        try:
            self.board.play(player, action)
        except ValueError as error:
            raise ValueError(f"{error}, as {_why_illegal(self.board, action)}") from None
        self.to_move = 1 - player


def _why_illegal(board: Board, action: int) -> str:
    if is_over(board.env):
        return "the game is over"
    if action in board.stones():
        return "the point is taken"
    if action == board.size**2:
        return "only the second move can swap" if board.game == "hex" else "the game has no pass"
    reasons = {"go": "it is suicide, or retakes a ko", "nogo": "it is suicide, or captures"}
    return reasons.get(board.game, "it is suicide")


def _mend_old_swap(nodes: list[Node], second: str) -> None:
    """HexGui 0.9 wrote `swap-pieces` for an exchange of sides. White then has the next move too."""
    moves = [node for node in nodes if node.keys() & {"B", "W"}]
    for move, following in pairwise(moves):
        if text(move, second).lower().startswith("swap") and second in following:
            move[second] = [b"swap-sides"]


def _cause(error: ValueError) -> str:
    return str(error) or "no such point"  # sgfmill gives no message for that
