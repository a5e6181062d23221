"""What each move of a game was worth, beside the best that a search finds."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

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

LONGEST_LINE = 10  # moves. Further on, a line rests on a handful of playouts.
LEAST_SHARE = 0.005  # of the search's favour, for a move to be kept for the heat map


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


def judge(transcript: Transcript, moves: range, agent: SearchAgent, seed: int) -> Iterator[Verdict]:
    """A verdict on each of these moves. It does not depend on how a game is split into ranges."""
    with ExitStack() as stack:
        stack.enter_context(seeding.seeded(seed))
        env, spare = (stack.enter_context(closing(transcript.make_env())) for _ in range(2))
        analyst, wins, root = Analyst(agent), _WinsInOne(transcript, spare), None

        def attempt(played: int, action: int) -> Outlook:
            position = partial(transcript.position, spare, played)
            return try_move(analyst, position, action, seed + played + 1)

        for played, session in zip(moves, transcript.positions(env, moves.start), strict=False):
            if root is None:
                check_open(session, agent)
            if root is None or played in transcript.jumps:
                root = analyst.search(session, seed + played)
            action, win = transcript.actions[played], wins.find(session, played)
            rival = root.principal_variation[0] if win is None else win
            # The search of the root looks one move less far, and may never have tried the move
            # played. So both moves get the same search of their own.
            own, other = attempt(played, action), None
            if rival != action:
                other = attempt(played, rival)
            missed = win not in (None, action) and not (own.ends and own.value > 0)
            best = other if other and (missed or other.value > own.value) else own
            line = best.line[:LONGEST_LINE]
            yield Verdict(
                side=session.mover,
                move=session.to_text(action),
                value=max(best.value, own.value),
                played_value=own.value,
                line=line,
                line_text=tuple(session.notation.line(line)),
                shares=_shares(session, root),
                missed_win=missed,
            )
            root = own.search


def check_open(session: Session, agent: SearchAgent) -> None:
    if not session.solo and agent.searcher.open(session.env).traits.secrets:
        raise ValueError(
            "This game hides cards or moves, so a review would judge each move by what its "
            "player could not know."
        )


class _WinsInOne:
    """Finds a move that wins at once, whatever the reviewing agent's budget lets it see."""

    def __init__(self, transcript: Transcript, spare: Env) -> None:
        self._transcript, self._spare = transcript, spare
        self._agent: AlphaBetaAgent | None = AlphaBetaAgent(depth=1, leaf_playouts=1, seed=0)

    def find(self, session: Session, played: int) -> int | None:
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
        mover, after = session.mover, self._transcript.position(self._spare, played)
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
