"""A duel as a file, which the browser stores. The server itself writes none."""

from mcps_agents.arena.log import to_log
from mcps_agents.arena.records import Ending, MatchSettings, Record
from mcps_agents.live.duel import PERSON, Duel
from mcps_agents.play.games import Env, is_chess
from mcps_agents.play.pgn.writing import to_pgn
from mcps_agents.play.sgf.writing import has_sgf, to_sgf

SUFFIXES = {"log": ".jsonl", "SGF": ".sgf", "PGN": ".pgn"}


def formats(env: Env) -> list[str]:
    return ["log", *["SGF"] * has_sgf(env), *["PGN"] * is_chess(env)]


def saved(duel: Duel, game: str, kind: str) -> bytes:
    """`game` is the text that makes the env."""
    transcript = duel.transcript
    if duel.has_secrets and duel.turn:
        raise ValueError("A file would tell this game's secrets. Save it once it is over.")
    if not transcript.actions:
        raise ValueError("This game has no move to save.")
    if kind == "log":
        return _as_log(duel, game)
    winner = None if transcript.score in (None, 0.5) else int(transcript.score == 0)
    ending = "unfinished" if transcript.score is None else _ending(duel)
    return (to_sgf if kind == "SGF" else to_pgn)(transcript, winner, ending, None)


def _ending(duel: Duel) -> Ending:
    """In a log, a game that was broken off has met a limit of just so many moves."""
    if duel.has_resigned:
        return "resignation"
    return "rules" if duel.session.over and not duel.session.cut_short else "move limit"


def _as_log(duel: Duel, game: str) -> bytes:
    transcript, session = duel.transcript, duel.session
    (first, second), (own, other) = transcript.names, session.returns
    settings = MatchSettings(
        game=game,
        budget="",
        players=(duel.player, PERSON) if duel.side else (PERSON, duel.player),
        names=(first, second),
        games=1,
        seed=transcript.seed,
        openings=[list(transcript.actions[: transcript.opening])] if transcript.opening else 0,
        sprt=None,
        max_moves=len(session.actions) if transcript.score is None else int(session.max_moves),
    )
    record = Record(
        match=0,
        index=0,
        first=0,
        score=session.score_so_far(0) if transcript.score is None else transcript.score,
        ending=_ending(duel),
        reason=None,
        returns=(own, other),
        opening=transcript.opening,
        actions=session.actions,
        moves=" ".join(session.moves),
        env_seed=transcript.seed,
        player_seeds=(duel.player_seed, duel.player_seed),
        efforts=(duel.effort(0), duel.effort(1)),
    )
    return to_log(settings, record)
