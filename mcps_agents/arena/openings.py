"""The moves that both games of a pair start with."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mcps_agents.arena.records import Openings
from mcps_agents.play.games import Env, is_chess
from mcps_agents.play.session import Session
from mcps_agents.specs import split_moves
from mcps_envs import checks


def read_openings(source: object, env: Env) -> Openings:
    """Check a number of random moves, a text or PGN file, or lists of moves against the game."""
    openings: Openings
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".pgn":
        openings = _check_all(_main_lines(Path(source), env), env, str(source))
    elif isinstance(source, str | os.PathLike):
        openings = _check_all(_lines(Path(source)), env, str(source))
    elif isinstance(source, Iterable):
        numbered = ((f"Opening {n}", moves) for n, moves in enumerate(source, 1))
        openings = _check_all(numbered, env, "The list")
    else:
        openings = checks.integer("openings", source, 0, 10_000)
    if openings and Session(env, 0).solo:
        raise ValueError("A game for one player takes no openings: its seed varies the start.")
    return openings


def _lines(path: Path) -> Iterable[tuple[str, str]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if split_moves(moves := line.partition("#")[0]):
            yield f"{path}, line {number}", moves


def _main_lines(path: Path, env: Env) -> Iterable[tuple[str, Iterable[object]]]:
    if not is_chess(env):
        raise ValueError(f"PGN is for chess_v6, not {env}.")
    from mcps_agents.play.pgn.reading import read_pgn

    start = Session(env, 0).env.unwrapped.board.fen()
    for game in read_pgn(path, slice(None), None):
        first = game.position(game.make_env(), 0)
        if first.env.unwrapped.board.fen() != start:
            raise ValueError(f"{game.title} starts from another position than the match does.")
        yield game.title, first.notation.line(game.actions)  # so that an error names the move


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8. ({error})") from None


def _check_all(
    openings: Iterable[tuple[str, str | Iterable[object]]], env: Env, source: str
) -> list[list[int]]:
    checked = []
    for place, moves in openings:
        session = Session(env, 0)
        try:
            session.play_all(split_moves(moves) if isinstance(moves, str) else moves)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{place}: {error}") from None
        if session.over:
            raise ValueError(f"{place}: The opening ends the game.")
        checked.append(session.actions)
    if not checked:
        raise ValueError(f"{source} holds no opening.")
    return checked


def open_game(env: Env, opening: int | list[int], seed: int, max_moves: int) -> Session:
    """The game after the listed actions, or after that many random moves that do not end it."""
    rng = np.random.default_rng([seed, 1])  # not the stream that the env draws from `seed`
    for _ in range(100):
        session = Session(env, seed, max_moves)
        if isinstance(opening, list):
            session.play_all(opening)
            return session
        while len(session.actions) < opening and not session.over:
            session.play(int(rng.choice(session.legal_actions())))
        if not session.over:
            return session
    cause = "reach max_moves" if session.cut_short else "keep ending the game"
    raise ValueError(f"Openings of {opening} random moves {cause}: use fewer.")
