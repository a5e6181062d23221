"""A record of a game of chess."""

from contextlib import closing

from mcps_agents.play.games import is_chess
from mcps_agents.play.transcript import Transcript
from mcps_agents.report.display import one_line, short

_TERMINATIONS = {
    "forfeit": "rules infraction",
    "move limit": "adjudication",
    "unfinished": "unterminated",
}
_PLAIN = str.maketrans('"\\{}', "'/()")  # readers differ in how they take these marks


def to_pgn(transcript: Transcript, winner: int | None, ending: str, reason: str | None) -> bytes:
    """The arguments are those of `to_sgf`."""
    with closing(transcript.make_env()) as env:
        if not is_chess(env):
            raise ValueError(f"PGN is for chess_v6, not {env}.")
        board = transcript.position(env, 0).env.unwrapped.board.copy()
    import chess.pgn

    from mcps_agents.play.notations.chess import move_of

    for action in transcript.actions:
        board.push(move_of(board, action))
    game = chess.pgn.Game.from_board(board)
    white, black = (short(name).translate(_PLAIN) for name in transcript.names)
    game.headers.update(
        Round=str(transcript.index + 1),
        White=white,
        Black=black,
        Result="*" if ending == "unfinished" else {0: "1-0", 1: "0-1", None: "1/2-1/2"}[winner],
        Termination=_TERMINATIONS.get(ending, "normal"),
    )
    if reason:
        game.headers["TerminationDetails"] = one_line(reason).translate(_PLAIN)
    return f"{game.accept(chess.pgn.StringExporter(columns=80))}\n\n".encode()
