"""Reviewing games, on every core."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.arena.review.analyst import make_judge
from mcps_agents.arena.review.judge import BLUNDER, Verdict, judge
from mcps_agents.arena.review.result import Review
from mcps_agents.arena.sources import Reader
from mcps_agents.jobs import progress as progress_bars
from mcps_agents.jobs.pool import Pool
from mcps_agents.play.entrants import freeze, thaw
from mcps_agents.play.naming import short_name
from mcps_agents.play.transcript import Transcript
from mcps_envs import checks

AGENT = "strong"
MOVES_A_TASK = 24  # so that one long game keeps several workers busy too


def review(
    source: object,
    *,
    game: object = None,
    komi: float | None = None,
    encoding: str | None = None,
    agent: SearchAgent | str | Callable[[], SearchAgent] = AGENT,
    player: str | None = None,
    games: int | None = None,
    blunder: float = BLUNDER,
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
) -> Review:
    """Value every move of some games against the best that a search finds.

    Args:
        source: A log, an SGF or PGN file, a match's result, a list of those, or a list of moves.
        game: The game of a list of moves, or of a file that does not name one of ours.
        komi: The komi of SGF records of Go, in place of their own.
        encoding: The text encoding of records, in place of the one that they name, or UTF-8.
        agent: The search agent that judges, with the budget of its closest look at a move.
        player: Review only the games of the player with this name.
        games: Review only this many, from the first.
        blunder: The loss from which a move is a blunder. A win is 1 and a loss -1 in our games.
        seed: Fixes the searches.
        workers: How many processes search: by default one a core, and with 0 only this one.
        progress: Show a progress bar if standard error is a terminal.
    """
    blunder = checks.number("blunder", blunder, 1e-9, 1e18)
    seed, pool = checks.integer("seed", seed, 0, 2**64 - 1), Pool(workers)
    games = None if games is None else checks.integer("games", games, 1, 10**9)
    transcripts, frozen = Reader(game, komi, encoding).all(source, player, games), freeze(agent)
    _prepare(transcripts, frozen)
    tasks = [
        (number, transcript, range(len(transcript.actions))[at : at + MOVES_A_TASK])
        for number, transcript in enumerate(transcripts)
        for at in range(0, len(transcript.actions), MOVES_A_TASK)
    ]
    verdicts: list[list[Any]] = [[None] * len(transcript.actions) for transcript in transcripts]
    done, total = 0, sum(map(len, verdicts))
    if min(pool.workers, len(tasks)) <= 1:  # one worker would be no faster than this process
        pool = Pool(0)
    with progress_bars.bar(progress) as show, pool:
        show(done, total, "moves")
        for number, moves, found in pool.map(partial(_work, frozen, seed, blunder), tasks):
            verdicts[number][moves.start : moves.stop] = found
            show(done := done + len(found), total, "moves")
    return Review(transcripts, verdicts, agent=short_name(agent), blunder=blunder)


def _prepare(transcripts: list[Transcript], frozen: bytes) -> None:
    """Faults show at once, and the search compiles here, not in every worker."""
    agent = make_judge(thaw(frozen, 0))
    for transcript in {each.game: each for each in transcripts if each.actions}.values():
        with closing(transcript.make_env()) as env:
            if len(getattr(env, "possible_agents", ())) > 2:
                raise ValueError("A review needs a game of one or two players.")
            agent.prepare(transcript.position(env, 0).env)


def _work(
    agent: bytes, seed: int, blunder: float, task: tuple[int, Transcript, range]
) -> tuple[int, range, list[Verdict]]:
    number, transcript, moves = task
    return number, moves, list(judge(transcript, moves, make_judge(thaw(agent, 0)), seed, blunder))
