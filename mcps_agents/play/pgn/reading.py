"""Following the main line of a record."""

import io
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import chess
import chess.pgn

from mcps_agents.play.entrants import freeze
from mcps_agents.play.notations.chess import action_of
from mcps_agents.play.pgn.files import split_games
from mcps_agents.play.transcript import Transcript
from mcps_agents.report.display import one_line

MOST_MOVES = 5_000
_OUTCOMES = {"1-0": "{0} won (1-0).", "0-1": "{1} won (0-1).", "1/2-1/2": "A draw."}
_SCORES = {"1-0": 1, "0-1": 0, "1/2-1/2": 0.5}


def read_pgn(path: Path, wanted: slice, encoding: str | None) -> Iterator[Transcript]:
    """Some of a file's games. Those after them are not read."""
    place = str(path)
    try:
        games = split_games(path, encoding)
        first = list(islice(games, 2))
        for index, text in islice(enumerate(chain(first, games)), wanted.start, wanted.stop):
            suffix = f", game {index}" if len(first) > 1 else ""
            place = f"{path}{suffix}"
            yield _follow(text, f"{path.name}{suffix}", index)
            place = str(path)
    except ValueError as error:
        raise ValueError(f"{place}: {one_line(error).rstrip('.')}.") from None


class _MainLine(chess.pgn.BaseVisitor["_MainLine"]):
    """Collects a game, and raises at the first fault, which python-chess would only log."""

    def __init__(self) -> None:
        self.tags: dict[str, str] = {}
        self.start: chess.Board | None = None
        self.actions: list[int] = []
        self.comments: dict[int, list[str]] = {}

    def visit_header(self, tagname: str, tagvalue: str) -> None:
        self.tags[tagname] = tagvalue.strip()

    def visit_board(self, board: chess.Board) -> None:
        if type(board) is not chess.Board or board.chess960:
            raise ValueError(f"it is {self.tags.get('Variant', 'Chess960')}, not standard chess")
        self.start = self.start or board.copy()

    def begin_parse_san(self, board: chess.Board, san: str) -> None:
        if len(self.actions) == MOST_MOVES:
            raise ValueError(f"a game may have {MOST_MOVES:,} moves at most")
        try:
            self.actions.append(action_of(board, board.parse_san(san)))
        except ValueError as error:
            fault = "ambiguous" if isinstance(error, chess.AmbiguousMoveError) else "illegal"
            number = f"{board.fullmove_number}{'.' if board.turn else '...'}"
            raise ValueError(f"the move {number} {san} is {fault}") from None

    def visit_comment(self, comment: object) -> None:
        if comment:
            self.comments.setdefault(len(self.actions), []).append(str(comment))

    def visit_result(self, result: str) -> None:
        if self.tags.get("Result") not in _OUTCOMES:
            self.tags["Result"] = result

    def result(self) -> "_MainLine":
        return self


def _follow(text: str, title: str, index: int) -> Transcript:
    found = chess.pgn.read_game(io.StringIO(text), Visitor=_MainLine)
    assert found and found.start, "split_games gives no empty game"
    fen = found.start.fen()
    names = [
        name if (name := found.tags.get(side, "")).strip("?") else side
        for side in ("White", "Black")
    ]
    return Transcript(
        game=freeze("chess_v6" if fen == chess.STARTING_FEN else f"chess_v6:fen={fen}"),
        title=title,
        names=names,
        actions=found.actions,
        outcome=_OUTCOMES.get(found.tags.get("Result", ""), "").format(*names),
        score=_SCORES.get(found.tags.get("Result", "")),
        index=index,
        comments={played: "\n\n".join(parts) for played, parts in found.comments.items()},
        declines_draws=True,
    )
