"""The games of an SGF file, as transcripts."""

import re
from pathlib import Path
from typing import Any

from mcps_agents.gtp.board import Board
from mcps_agents.gtp.notation import GAMES
from mcps_agents.gtp.positions import is_over
from mcps_agents.play.entrants import freeze
from mcps_agents.play.games import full_name
from mcps_agents.play.sgf.files import main_lines, text
from mcps_agents.play.sgf.records import Record
from mcps_agents.play.transcript import Transcript
from mcps_agents.report.display import one_line
from mcps_agents.specs import parse_spec
from mcps_envs import GameState, checks


def read_sgf(path: Path, game: str | None, wanted: slice) -> list[Transcript]:
    """`game` replaces the rules that the file names. The size and the komi stay the file's."""
    place, transcripts = str(path), []
    try:
        lines = main_lines(path)
        for index in range(len(lines))[wanted]:
            suffix = f", game {index}" if len(lines) > 1 else ""
            place, record = f"{path}{suffix}", Record(lines[index])
            transcripts.append(_read(record, game, f"{path.name}{suffix}", index))
    except ValueError as error:
        raise ValueError(f"{place}: {one_line(error).rstrip('.')}.") from None
    return transcripts


def _read(record: Record, game: str | None, title: str, index: int) -> Transcript:
    name, options = record.game()
    if game is not None:
        given, chosen = parse_spec(game)
        options = (options if given.lower() == name else {}) | chosen
        name = checks.one_of("SGF game", given.lower(), GAMES)
    try:
        return _follow(record, Board(name, options), title, index)
    except ValueError:
        if name != "go" or "ko" in options:
            raise
    # Japanese and Korean rules let a position repeat.
    return _follow(record, Board(name, options | {"ko": "simple"}), title, index)


def _follow(record: Record, like: Board, title: str, index: int) -> Transcript:
    actions: list[int] = []
    jumps: dict[int, GameState] = {}
    comments = {0: text(record.root, "C")}
    expected: Any = None, ()  # the origin and the moves that the last action leads to

    def note_position(env: Any) -> GameState:
        state = env.clone_state()
        if (state.origin, state.moves) != expected:
            jumps[len(actions)] = state
        return state

    for move in record.play(like):
        env = None if move.action is None else record.board.position_for(move.player)
        if env is not None and move.action is not None:  # no stone after the end is a move
            state = note_position(env)
            actions.append(move.action)
            expected = state.origin, (*state.moves, move.action)
            comments[len(actions)] = move.comment
    board = record.board
    note_position((not is_over(board.env) and board.position_for(record.to_move)) or board.env)

    result = text(record.root, "RE")
    if _leaves_dead_stones(board, result):
        # We count every stone as alive, so the passes would look like blunders.
        while actions[-1:] == [board.size**2]:
            actions.pop()
    names = [text(record.root, "PB") or "Black", text(record.root, "PW") or "White"]
    return Transcript(
        game=freeze(full_name(board.env)),
        title=title,
        names=names,
        actions=actions,
        outcome=_outcome(result, names),
        index=index,
        jumps={played: state for played, state in jumps.items() if played <= len(actions)},
        comments={played: comment for played, comment in comments.items() if comment},
    )


def _leaves_dead_stones(board: Board, result: str) -> bool:
    """Whether the players agreed on another winner than the stones on the board give."""
    if board.game != "go" or not re.match(r"[BW]\+\d", result.upper()):
        return False
    return (board.env.score() > 0) != (result[0].upper() == "B")


def _outcome(result: str, names: list[str]) -> str:
    if re.match(r"[BW](\+|$)", result.upper()):
        return f"{names['BW'.index(result[0].upper())]} won ({result})."
    if result.lower() in ("0", "draw", "jigo"):
        return "A draw."
    return f"Result: {result}." if result else ""
