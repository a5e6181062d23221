"""What one move is worth, by a search of the position after it."""

import math
import pickle
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mcps_adapters.copying.chance import Dice
from mcps_adapters.hidden.redraws import own_redraw
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.play.session import Session
from mcps_agents.search.result import SearchResult

DRAWS = 64  # of chance, for one move
SEARCHES = 4  # the most whole budgets that the outcomes of one move share


class Outlook(NamedTuple):
    value: float
    """The mover's expected return from this move on."""
    line: tuple[int, ...]
    """The move, and the best play after it."""
    ends: bool
    """Whether the move is sure to end the game."""
    search: SearchResult | None
    """The search of the position after the move, if the game goes on and chance had no part."""


def try_move(
    agent: SearchAgent, position: Callable[[], Session], action: int, seed: int
) -> Outlook:
    """Value a move in the position that each call of `position` sets up afresh.

    Where chance has a part, this is the mean over its outcomes, so luck is neither praised nor
    blamed. Moves that are tried with one seed meet the same draws.
    """
    if (first := _draw_outcome(position(), action, [seed, 0])) is None:
        return _follow(agent, position(), action, seed, None)
    outcomes = [first, *(_draw_outcome(position(), action, [seed, n]) for n in range(1, DRAWS))]
    counts = Counter(map(outcomes.index, outcomes))  # each outcome by the first draw that gave it
    value, budget, outlooks = 0.0, 0, []
    for draw, count in counts.most_common():
        _redraw(session := position(), [seed, draw])
        playouts = math.ceil(budget * min(1, SEARCHES * count / DRAWS))
        outlooks.append(outlook := _follow(agent, session, action, seed + draw, playouts or None))
        value += outlook.value * count / DRAWS
        if outlook.search and not (budget or outlook.search.proven):
            budget = outlook.search.playouts
    return Outlook(value, outlooks[0].line, all(each.ends for each in outlooks), None)


def search(
    agent: SearchAgent, session: Session, seed: int, playouts: int | None = None
) -> SearchResult:
    agent.reseed(seed)
    return session.numbered(agent.search(session.env, playouts=playouts))


def has_ended(session: Session, mover: int) -> bool:
    """A match's move limit is no rule of the game, but it does end an episode for one."""
    if session.solo:
        return session.over or session.mover != mover
    return session.over and not session.cut_short


def _follow(
    agent: SearchAgent, session: Session, action: int, seed: int, playouts: int | None
) -> Outlook:
    mover, before = session.mover, session.returns[session.mover]
    session.play(action)
    reward = session.returns[mover] - before
    if not session.solo and abs(sum(session.returns)) > 1e-9 * abs(session.returns[mover]):
        raise ValueError(
            "A review needs a zero-sum game: here one side's gain is not the other's loss."
        )
    if has_ended(session, mover):
        return Outlook(reward, (action,), True, None)
    found = search(agent, session, seed, playouts)
    ahead = found.value if session.mover == mover else -found.value
    return Outlook(reward + ahead, (action, *found.principal_variation), False, found)


def _draw_outcome(session: Session, action: int, entropy: list[int]) -> bytes | None:
    """Play the move with fresh chance, and describe what follows. None if nothing was drawn."""
    dice, has_secrets = _redraw(session, entropy)
    before, mover = dice.fingerprint(), session.mover
    session.play(action)
    if dice.fingerprint() == before and not has_secrets:
        return None
    ended = has_ended(session, mover)
    return pickle.dumps((session.returns, ended or (session.mover, session.observe())))


def _redraw(session: Session, entropy: list[int]) -> tuple[Dice, bool]:
    """Seed the env's generators anew, and deal again what it hides, such as a dealer's card."""
    env, rng, dice = session.env, np.random.default_rng(entropy), Dice()
    if redraw := own_redraw(env, getattr(env, "agent_selection", None)):
        redraw.function(env, rng)
    dice.borrow_from_modules([env.unwrapped])
    dice.reseed(lambda: int(rng.integers(2**63)), dice.strangers_in(env))
    return dice, redraw is not None
