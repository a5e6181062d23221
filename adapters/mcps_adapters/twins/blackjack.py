"""Gymnasium's Blackjack. Its deck is endless, so the dealer's second card is drawn last."""

from typing import TYPE_CHECKING

import numpy as np

from mcps_adapters.hidden.cards import CARD_TUNING
from mcps_envs import GAME_OVER, Coding, Knowledge, Rules, new_state
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random, below
from mcps_envs.rules import Position, State, copy_state

if TYPE_CHECKING:
    from gymnasium.envs.toy_text.blackjack import BlackjackEnv

STICK, HIT = range(2)

_EMPTY = new_state(
    1,
    total=np.int64,  # with each ace as 1
    has_ace=np.bool_,
    is_natural=np.bool_,  # an ace and a ten, and no more
    shown=np.int64,  # the dealer's open card
    natural_wins=np.bool_,  # even against a 21, unless that is a natural too
    natural_pays=np.float64,
)


@kernel
def legal_moves(state: State, mask: np.ndarray) -> None:
    mask[STICK] = mask[HIT] = 1


@kernel
def play(state: State, action: int, rng: Random) -> None:
    card = _draw(rng)
    if action == HIT:
        state.total, state.has_ace = state.total + card, state.has_ace or card == 1
        state.is_natural = False
        if state.total > 21:
            state.rewards[0], state.player = -1, GAME_OVER
        return
    total, has_ace = state.shown + card, state.shown == 1 or card == 1
    beats_dealer = state.is_natural and state.natural_wins and _score(total, has_ace) != 21
    while _score(total, has_ace) < 17:
        card = _draw(rng)
        total, has_ace = total + card, has_ace or card == 1
    lead = _score(state.total, state.has_ace) - _score(total, has_ace) * (total <= 21)
    if lead > 0 or beats_dealer:
        state.rewards[0] = state.natural_pays if state.is_natural else 1
    elif lead < 0:
        state.rewards[0] = -1
    state.player = GAME_OVER


@kernel
def _draw(rng: Random) -> int:
    return min(1 + below(rng, 13), 10)


@kernel
def _score(total: int, has_ace: bool) -> int:
    return total + 10 if has_ace and total <= 11 else total


RULES = Rules(
    legal_moves=legal_moves, play=play, chance=True, knowledge=Knowledge(tuning=CARD_TUNING)
)


def read(env: "BlackjackEnv", observes: bool) -> Position | None:
    if observes or sum(env.player) > 21:  # its observation is a tuple, and no array
        return None
    state = copy_state(_EMPTY)
    state.total, state.has_ace, state.shown = sum(env.player), 1 in env.player, env.dealer[0]
    state.is_natural, state.natural_wins = sorted(env.player) == [1, 10], env.sab
    state.natural_pays = 1.5 if env.natural and not env.sab else 1
    return Position(RULES, Coding(None, 2), state, np.ones(2, np.int8))
