"""A policy that all players share, written and not learned. It reads only what the mover sees.

It has no conventions: a hint means what it says, so any partner can follow it.
"""

import numpy as np

from mcps_adapters.twins.hanabi.rules import (
    OF_COLOUR,
    OF_RANK,
    PER_COLOUR,
    RANK_OF,
    all_cards,
    card_at,
    colour_hint,
    copies_of,
    rank_hint,
    unseen,
)
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random
from mcps_envs.native.vectors import popcount
from mcps_envs.rules import State

_NONE = -1
_WORTH_A_LIFE = 0.6  # the chance that a card fits, from which it is played unless one life is left
_SPARE_TOKENS = 4


@kernel
def choose(state: State) -> int:
    hidden, is_last_round = unseen(state, state.player), state.dealt == PER_COLOUR * state.colours
    place, chance = _likeliest(state, hidden, state.playable)
    if chance == 1 or (state.lives > 1 and chance >= (0.01 if is_last_round else _WORTH_A_LIFE)):
        return state.hand_size + place
    hint, worth = _best_hint(state) if state.tokens else (_NONE, 0.0)
    if worth >= 1 or (hint != _NONE and state.tokens == state.most_tokens):
        return hint
    if state.tokens == state.most_tokens:  # and nobody else holds a card
        return state.hand_size + place
    spare, chance = _likeliest(state, hidden, state.useless)
    if chance == 1:
        return spare
    if worth > 0 and state.tokens > _SPARE_TOKENS:
        return hint
    return _least_missed(state, hidden)


@kernel
def random_move(state: State, rng: Random) -> int:
    return choose(state)


@kernel
def rate_moves(state: State, ratings: np.ndarray) -> None:
    ratings[choose(state)] = 0.1


@kernel
def _likeliest(state: State, hidden: int, wanted: int) -> tuple[int, float]:
    """The place of the mover's card that is most likely one of the wanted, and how likely."""
    best, most = 0, -1.0
    for place in range(state.held[state.player]):
        chance = _share(state.allowed[state.player, place] & hidden, wanted)
        if chance > most:
            best, most = place, chance
    return best, most


@kernel
def _least_missed(state: State, hidden: int) -> int:
    """The place of the mover's card that is least likely to be needed, above all as a last copy."""
    last_copies = _last_copies(state)
    best, least = 0, np.inf
    for place in range(state.held[state.player]):
        cards = state.allowed[state.player, place] & hidden
        loss = _share(cards, ~state.useless) + 2 * _share(cards, last_copies)
        if loss < least:
            best, least = place, loss
    return best


@kernel
def _last_copies(state: State) -> int:
    cards, left = 0, all_cards(state) & ~state.gone & ~state.useless
    for colour in range(state.colours):
        for rank in range(len(OF_RANK) - 1):
            copies = left & OF_COLOUR[colour] & OF_RANK[rank]
            cards |= 0 if copies & (copies - 1) else copies
    return cards


@kernel
def _best_hint(state: State) -> tuple[int, float]:
    """It is worth 1 or more if it tells something new of a playable card."""
    best, most = _NONE, -np.inf
    for ahead in range(1, len(state.held)):
        other = (state.player + ahead) % len(state.held)
        for place in range(state.held[other]):
            card = card_at(state, other, place)
            worth = _worth(state, other, OF_RANK[RANK_OF[card]])
            if worth > most:
                best, most = rank_hint(state, ahead, card), worth
            worth = _worth(state, other, OF_COLOUR[card // PER_COLOUR])
            if worth > most:
                best, most = colour_hint(state, ahead, card), worth
    return best, most


@kernel
def _worth(state: State, other: int, named: int) -> float:
    """That of a hint, by what is public. The mover cannot count with the cards in its own hand."""
    worth, counted = 0.0, 0
    for place in range(state.held[other]):
        card, before = card_at(state, other, place), state.allowed[other, place] & ~state.gone
        after = before & (named if named >> card & 1 else ~named)
        if after == before:
            continue
        worth += 0.02 * (1 - popcount(after) / popcount(before))
        chance = _share(after, state.playable)
        if not state.playable >> card & 1:
            worth -= 3 * (chance >= _WORTH_A_LIFE and state.lives > 1)
        elif before & ~state.playable and not counted >> card & 1:
            worth += (named >> card & 1) + chance + (chance == 1)
            counted |= copies_of(card)
    return worth


@kernel
def _share(cards: int, wanted: int) -> float:
    return popcount(cards & wanted) / popcount(cards)
