"""What each move of a game was worth, beside the best that a search finds."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mcps_agents.agents.alphabeta import AlphaBetaAgent
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.arena.review.analyst import Analyst
from mcps_agents.arena.review.outlook import Outlook, has_ended, try_move
from mcps_agents.play import seeding
from mcps_agents.play.games import Env
from mcps_agents.play.session import Session
from mcps_agents.play.transcript import Transcript
from mcps_agents.search.result import SearchResult
from mcps_envs import GameEnv

BLUNDER = 0.5
LONGEST_LINE = 10  # moves. Further on, a line rests on a handful of playouts.
LEAST_SHARE = 0.005  # of the search's favour, for a move to be kept for the heat map

# Most moves are plainly fine or plainly bad, so each first gets only this share of the budget. It
# gets all of it if its loss may lie between these multiples of a blunder.
_GLANCE = 1 / 6
_IN_DOUBT = 0.5, 2.0


@dataclass(frozen=True, kw_only=True)
class Verdict:
    side: int
    move: str
    value: float
    """The mover's, with the best move."""
    played_value: float
    line: tuple[int, ...]
    """It starts with the best move."""
    line_text: tuple[str, ...]
    shares: tuple[tuple[int, str, float], ...]
    """The actions that the search of the position favours, each with its text and its share."""
    missed_win: bool


def judge(
    transcript: Transcript, moves: range, agent: SearchAgent, seed: int, blunder: float = BLUNDER
) -> Iterator[Verdict]:
    """A verdict on each of these moves. It does not depend on how a game is split into ranges."""
    with ExitStack() as stack:
        stack.enter_context(seeding.seeded(seed))
        env, spare = (stack.enter_context(closing(transcript.make_env())) for _ in range(2))
        analyst, wins, root = Analyst(agent), _WinsInOne(), None
        for played, session in zip(moves, transcript.positions(env, moves.start), strict=False):
            if root is None:
                check_open(session, agent)
            if root is None or played in transcript.jumps:
                root, closer = analyst.search(session, seed + played, _GLANCE), None
            position = _again(transcript, session, spare, played)
            action, win = transcript.actions[played], wins.find(session, position)
            compare = partial(_compare, analyst, position, action, win, seed + played + 1)
            found = glance = compare(root, _GLANCE)
            if glance.is_in_doubt(blunder):
                root = root if root.proven else closer or analyst.search(session, seed + played)
                found = compare(root, 1)
            yield _verdict(session, found, win)
            # The searches after the move played are those of the next move's position.
            root, closer = glance.own.search, None if found is glance else found.own.search


class _Comparison(NamedTuple):
    root: SearchResult
    own: Outlook
    """That of the move played."""
    other: Outlook
    """That of the root's best move, which may be the same."""

    def is_in_doubt(self, blunder: float) -> bool:
        """The loss may be more than was found, as a fall in value may mean a missed move."""
        if self.root.proven and self.own.is_proven:
            return False
        loss, fall = self.other.value - self.own.value, self.root.value - self.own.value
        return max(loss, fall) >= _IN_DOUBT[0] * blunder and loss <= _IN_DOUBT[1] * blunder


def _compare(
    analyst: Analyst,
    position: Callable[[], Session],
    action: int,
    win: int | None,
    seed: int,
    root: SearchResult,
    share: float,
) -> _Comparison:
    """The search of the root looks one move less far, and may never have tried the move played.

    So both moves get the same search of their own, unless the root has a proof for its best.
    """
    own = try_move(analyst, position, action, seed, share)
    rival = root.principal_variation[0] if win is None else win
    if rival == action:
        return _Comparison(root, own, own)
    if root.proven and win is None:
        return _Comparison(root, own, Outlook(root.value, root.principal_variation, False, None))
    return _Comparison(root, own, try_move(analyst, position, rival, seed, share))


def _verdict(session: Session, found: _Comparison, win: int | None) -> Verdict:
    root, own, other = found
    missed = win not in (None, own.line[0]) and not (own.ends and own.value > 0)
    best = other if missed or other.value > own.value else own
    line = best.line[:LONGEST_LINE]
    return Verdict(
        side=session.mover,
        move=session.to_text(own.line[0]),
        value=max(best.value, own.value),
        played_value=own.value,
        line=line,
        line_text=tuple(session.notation.line(line)),
        shares=_shares(session, root),
        missed_win=missed,
    )


def _again(
    transcript: Transcript, session: Session, spare: Env, played: int
) -> Callable[[], Session]:
    """A function that sets up the position of `session` in the `spare` env."""
    if isinstance(session.env, GameEnv) and not session.solo:  # which saves playing each move
        transcript = replace(transcript, jumps={played: session.env.clone_state()})
    return partial(transcript.position, spare, played)


def check_open(session: Session, agent: SearchAgent) -> None:
    if not session.solo and agent.searcher.open(session.env).traits.secrets:
        raise ValueError(
            "This game hides cards or moves, so a review would judge each move by what its "
            "player could not know."
        )


class _WinsInOne:
    """Finds a move that wins at once, whatever the reviewing agent's budget lets it see."""

    def __init__(self) -> None:
        self._agent: AlphaBetaAgent | None = AlphaBetaAgent(depth=1, leaf_playouts=1, seed=0)

    def find(self, session: Session, position: Callable[[], Session]) -> int | None:
        if self._agent is None or session.solo:
            return None
        try:
            self._agent.reseed(0)
            found = self._agent.search(session.env)
        except ValueError:  # the game has chance or hidden moves, so no win is sure
            self._agent = None
            return None
        if not (found.proven and found.value > 0):
            return None
        mover, after = session.mover, position()
        after.play(action := after.to_action(found.action))
        has_won = has_ended(after) and after.winner == mover
        return action if has_won else None


def _shares(session: Session, root: SearchResult) -> tuple[tuple[int, str, float], ...]:
    shares, start = root.policy, session.numbering().start
    order = [int(index) for index in np.argsort(-shares, kind="stable")]
    return tuple(
        (start + index, session.to_text(start + index), float(shares[index]))
        for index in order
        if shares[index] >= LEAST_SHARE
    )
