"""PettingZoo's chess in standard algebraic notation (SAN), by python-chess."""

import re
from collections.abc import Sequence
from contextlib import suppress

import chess
import numpy as np
from pettingzoo.classic.chess import chess as stock
from pettingzoo.classic.chess import chess_utils

from mcps_agents.play.notations import rules
from mcps_agents.play.notations.base import Cell, Notation, Place
from mcps_envs.render import Piece, Scene

PLANES = 73  # the actions for each square that a move starts from
FIGURINES = str.maketrans("♔♕♖♗♘♚♛♜♝♞", "KQRBNKQRBN", "♙♟\ufe0e\ufe0f")
_LETTERS = {"king": "K", "queen": "Q", "rook": "R", "bishop": "B", "knight": "N"}
_PIECE, _SQUARE = "|".join(_LETTERS), "[a-h][1-8]"
_GAP = "[ *_]{1,5}"  # a space, with any marks of emphasis
_TO = (
    rf"(?:(?:back|out|over|up) )?(?:to|onto|takes|captures){_GAP}"
    rf"(?:the )?(?:(?:pawn|{_PIECE}) )?(?:on )?"
)
_SQUARE_TO = re.compile(rf"\b({_SQUARE}){_GAP}{_TO}({_SQUARE})\b", re.IGNORECASE)
# A bare square is a pawn's move, so the piece that a reply names must not get lost.
_PIECE_MOVES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\b(?P<piece>{_PIECE}){_GAP}(?:(?:on|from|at){_GAP})?(?P<squares>(?:{_SQUARE}){{2}})\b",
        rf"\b(?P<piece>{_PIECE}){_GAP}(?:{_TO})?(?P<squares>{_SQUARE})\b",
        rf"\b(?P<squares>{_SQUARE}){_GAP}with (?:the|my) (?P<piece>{_PIECE})(?![ '\u2019]?\w)",
    )
]
_CASTLING = re.compile(r"\bcastl(?:es?|ing) (?:(king-?side|short)|queen-?side|long)", re.IGNORECASE)


def action_of(board: chess.Board, move: chess.Move) -> int:
    """PettingZoo numbers Black's moves as if the board were mirrored."""
    own = move if board.turn == chess.WHITE else chess_utils.mirror_move(move)
    file, rank = chess_utils.square_to_coord(own.from_square)
    return (8 * file + rank) * PLANES + chess_utils.get_move_plane(own)


def move_of(board: chess.Board, action: int) -> chess.Move:
    for move in board.legal_moves:
        if action_of(board, move) == action:
            return move
    raise ValueError(f"The action {action} is illegal.")


def _cell(square: chess.Square) -> Cell:
    return 7 - chess.square_rank(square), chess.square_file(square)


class Chess(Notation):
    depends_on_position = True
    ignores_case = False  # bxc3 is a pawn's move, and Bxc3 a bishop's
    sides = colours = "White", "Black"

    @property
    def board(self) -> chess.Board:
        return self.game.board

    def to_text(self, action: int) -> str:
        return self.board.san(move_of(self.board, action))

    def line(self, actions: Sequence[int]) -> list[str]:
        board = self.board.copy(stack=False)
        return [board.san_and_push(move_of(board, action)) for action in actions]

    def choices(self) -> dict[str, int]:
        board, legal = self.board, set(self.legal_actions())  # a wrapper may forbid some moves
        named = {board.san(move): action_of(board, move) for move in board.legal_moves}
        return {name: action for name, action in named.items() if action in legal}

    def other_names(self) -> dict[str, int]:
        """UCI, long algebraic notation, and SAN with marks left out or in another case."""
        board, names = self.board, dict[str, int]()
        for move in board.legal_moves:
            san, long = (text.rstrip("+#") for text in (board.san(move), board.lan(move)))
            forms = {san, long, long.replace("-", ""), move.uci(), san.replace("O", "0")}
            forms |= {form.replace("=", "") for form in forms}
            if not board.is_castling(move):
                forms.add(f"{move.uci()[:2]}-{move.uci()[2:]}")
            if san[0] in "KQRBN":
                forms |= {san.replace("x", ""), long.replace("x", "")}
            if san[0] in "KQRNO":
                forms.add(san.lower())
            if san[0] not in "bB" or len(san) == 2:
                forms.add(san.upper())
            names |= dict.fromkeys(forms, action_of(board, move))
        return names

    def tidy(self, prose: str) -> str:
        def with_letter(found: re.Match[str]) -> str:
            return _LETTERS[found["piece"].lower()] + found["squares"].lower()

        prose = _SQUARE_TO.sub(r"\1\2", prose.translate(FIGURINES))
        for pattern in _PIECE_MOVES:
            prose = pattern.sub(with_letter, prose)
        return _CASTLING.sub(lambda found: "O-O" if found[1] else "O-O-O", prose)

    def scene(self) -> Scene:
        pieces = {
            _cell(square): Piece(int(piece.color == chess.BLACK), letter=piece.symbol().upper())
            for square, piece in self.board.piece_map().items()
        }
        return Scene(grid="chequers", columns="abcdefgh", rows="87654321", pieces=pieces)

    def place(self, action: int) -> Place:
        move = move_of(self.board, action)
        return Place(_cell(move.to_square), _cell(move.from_square))

    def draw(self) -> str:
        ranks = zip("87654321", str(self.board).split("\n"), strict=True)
        files = "  a b c d e f g h"
        return "\n".join([files, *(f"{rank} {row} {rank}" for rank, row in ranks), files])

    def image(self) -> np.ndarray | None:
        painter = stock.raw_env(render_mode="rgb_array", screen_height=480)
        painter.board = self.board
        return painter.render()

    def decline_draw(self) -> bool:
        if not any(self.board.legal_moves):
            return False
        for agent in self.game.agents:
            self.game.terminations[agent], self.game.infos[agent] = False, {}
        return True

    def _named(self, text: str) -> int:
        board, text = self.board, text.strip().translate(FIGURINES).rstrip("!?")
        with suppress(ValueError):
            if move := board.parse_uci(text):  # a null move is false
                return action_of(board, move)
        try:
            if move := board.parse_san(text):
                return action_of(board, move)
        except chess.AmbiguousMoveError:
            raise ValueError(f"Two pieces can play {text}: name the one that moves.") from None
        except chess.IllegalMoveError:
            raise ValueError(f"The move {text} is illegal.") from None
        except ValueError:
            pass
        raise ValueError(f"{text!r} is no chess move in SAN or UCI, such as Nf3 or g1f3.")

    def _rules(self) -> str:
        return (
            f"{rules.CHESS} The game is drawn as soon as a threefold repetition or the fifty-move "
            "rule can be claimed."
        )

    def _seen(self) -> str:
        moves = self.board.root().variation_san(self.board.move_stack) or "none"
        return f"{self.draw()}\nFEN: {self.board.fen()}\nMoves so far: {moves}"
