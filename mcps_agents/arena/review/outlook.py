"""What one move is worth, by a search of the position after it."""

import pickle
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mcps_adapters.copying.chance import Dice
from mcps_adapters.hidden.redraws import own_redraw
from mcps_agents.arena.review.analyst import Analyst
from mcps_agents.play.session import Session
from mcps_agents.search.result import SearchResult
from mcps_envs import GAMES, GameEnv

DRAWS = 64  # of chance, for one move
SEARCHES = 2  # the most whole budgets that the outcomes of one move share


class Outlook(NamedTuple):
    value: float
    """The mover's expected return from this move on."""
    line: tuple[int, ...]
    """The move, and the best play after it."""
    ends: bool
    """Whether the move is sure to end the game."""
    search: SearchResult | None
    """The search of the position after the move, if the game goes on and chance had no part."""

    @property
    def is_proven(self) -> bool:
        return self.ends or bool(self.search and self.search.proven)


def try_move(
    analyst: Analyst, position: Callable[[], Session], action: int, seed: int, share: float = 1
) -> Outlook:
    """Value a move in the position that `position` sets up afresh, with a `share` of the budget.

    Where chance has a part, this is the mean over its outcomes, so luck is neither praised nor
    blamed. Moves that are tried with one seed meet the same draws.
    """
    session, dice = position(), Dice()
    if type(session.env) not in GAMES.values():  # ours have no generator at a module's top
        dice.borrow_from_modules([session.env.unwrapped])
    is_dealt = _redraw(session, dice, [seed, 0])
    undrawn, reward = dice.fingerprint(), _play(session, action)
    if dice.fingerprint() == undrawn and not is_dealt:
        return _look_ahead(analyst, session, reward, seed, share)

    def drawn(draw: int) -> tuple[Session, float]:
        _redraw(session := position(), dice, [seed, draw])
        return session, _play(session, action)

    outcomes = [_outcome(*drawn(draw)) for draw in range(DRAWS)]
    value, outlooks = 0.0, []
    for draw, count in Counter(map(outcomes.index, outcomes)).most_common():
        part = share * min(1, SEARCHES * count / DRAWS)
        outlooks.append(outlook := _look_ahead(analyst, *drawn(draw), seed + draw, part))
        value += outlook.value * count / DRAWS
    return Outlook(value, outlooks[0].line, all(each.ends for each in outlooks), None)


def has_ended(session: Session) -> bool:
    """A match's move limit is no rule of the game, but it does end an episode for one."""
    if session.solo:
        return session.over or session.mover != session.movers[-1]
    return session.over and not session.cut_short


def _redraw(session: Session, dice: Dice, entropy: list[int]) -> bool:
    """Seed the env's chance anew. Deal any hidden card again, and tell whether there was one."""
    env, rng = session.env, np.random.default_rng(entropy)
    if redraw := own_redraw(env, getattr(env, "agent_selection", None)):
        redraw.function(env, rng)
    generators = [env.np_random] if isinstance(env, GameEnv) else dice.strangers_in(env)
    dice.reseed(lambda: int(rng.integers(2**63)), generators)
    return bool(redraw)


def _play(session: Session, action: int) -> float:
    """Return the mover's reward."""
    mover, before = session.mover, session.returns[session.mover]
    session.play(action)
    if not session.solo and abs(sum(session.returns)) > 1e-9 * abs(session.returns[mover]):
        raise ValueError(
            "A review needs a zero-sum game: here one side's gain is not the other's loss."
        )
    return session.returns[mover] - before


def _outcome(session: Session, reward: float) -> bytes:
    position = None if has_ended(session) else (session.mover, session.observe())
    return pickle.dumps((reward, position))


def _look_ahead(
    analyst: Analyst, session: Session, reward: float, seed: int, share: float
) -> Outlook:
    """The outlook of the move that was just played."""
    action = session.actions[-1]
    if has_ended(session):
        return Outlook(reward, (action,), True, None)
    found = analyst.search(session, seed, share)
    ahead = found.value if session.mover == session.movers[-1] else -found.value
    return Outlook(reward + ahead, (action, *found.principal_variation), False, found)
