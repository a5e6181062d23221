"""Hanabi's rules. Each of the 50 cards has a number, so a set of cards is one integer's bits.

A colour has ten numbers: three for its ones, two each for its twos to fours, and one for its five.
"""

import functools

import numpy as np

from mcps_envs import GAME_OVER, new_state
from mcps_envs.native.compiler import kernel
from mcps_envs.rules import State

RANKS, MOST_COLOURS, MOST_HELD, PER_COLOUR = 5, 5, 5, 10
HANDS = 256  # that stand for the mover's belief

RANK_OF = np.array([0, 0, 0, 1, 1, 2, 2, 3, 3, 4] * MOST_COLOURS)
_BITS = 1 << np.arange(len(RANK_OF))
OF_COLOUR = _BITS.reshape(MOST_COLOURS, PER_COLOUR).sum(1)
OF_RANK = np.array([*(_BITS[rank == RANK_OF].sum() for rank in range(RANKS)), 0])


@functools.cache
def empty_state(players: int) -> State:
    return new_state(
        players,
        colours=np.int64,
        hand_size=np.int64,
        most_tokens=np.int64,
        deck=(np.int8, (len(RANK_OF),)),  # all the cards, in the order of dealing
        dealt=np.int64,
        hands=(np.int8, (players, MOST_HELD)),  # places in `deck`, the oldest first
        held=(np.int64, (players,)),
        allowed=(np.int64, (players, MOST_HELD)),  # the cards that fit the hints on each
        piles=(np.int64, (MOST_COLOURS,)),
        gone=np.int64,  # the cards that were played or discarded
        playable=np.int64,
        useless=np.int64,  # those that never will be
        tokens=np.int64,
        lives=np.int64,
        turns_left=np.int64,  # once the deck is empty
        steps_left=np.int64,  # moves and draws, until PettingZoo cuts the game short
        likely=(np.int8, (HANDS, MOST_HELD)),  # hands that the mover may hold; see `beliefs.py`
    )


@kernel
def legal_moves(state: State, mask: np.ndarray) -> None:
    for place in range(state.held[state.player]):
        mask[place] = state.tokens < state.most_tokens  # discard it
        mask[state.hand_size + place] = 1  # play it
    for ahead in range(1, len(state.held) if state.tokens else 0):
        other = (state.player + ahead) % len(state.held)
        for place in range(state.held[other]):
            card = card_at(state, other, place)
            mask[colour_hint(state, ahead, card)] = mask[rank_hint(state, ahead, card)] = 1


@kernel
def play(state: State, action: int) -> None:
    mover, players = state.player, len(state.held)
    state.turns_left -= state.dealt == PER_COLOUR * state.colours
    state.steps_left -= 1
    if action >= 2 * state.hand_size:
        _hint(state, action - 2 * state.hand_size)
    else:
        card = _take(state, action % state.hand_size)
        if action < state.hand_size:
            state.tokens += 1
            _lose(state, card)
        elif state.playable >> card & 1:
            _add_to_pile(state, card)
        else:
            state.lives -= 1
            _lose(state, card)
            if state.lives == 0:  # which forfeits all the points
                _pay(state, -score(state))
        deal_to(state, mover)
    is_over = min(state.lives, state.turns_left, state.steps_left) <= 0 or not state.playable
    state.player = GAME_OVER if is_over else (mover + 1) % players


@kernel
def observe(state: State, player: int, planes: np.ndarray) -> None:
    """Only the search reads this, to tell positions apart."""
    planes[0], planes[1] = state.gone, unseen(state, player)
    planes[2], planes[3] = state.playable, state.tokens + (state.steps_left << 16)
    for each in range(len(state.held)):
        for place in range(state.held[each]):
            planes[4] = 31 * planes[4] + state.allowed[each, place]


@kernel
def deal_to(state: State, player: int) -> None:
    if state.dealt < PER_COLOUR * state.colours:
        place = state.held[player]
        state.hands[player, place], state.allowed[player, place] = state.dealt, all_cards(state)
        state.held[player], state.dealt = place + 1, state.dealt + 1
        state.steps_left -= 1


@kernel
def card_at(state: State, player: int, place: int) -> int:
    return np.int64(state.deck[state.hands[player, place]])  # type: ignore[return-value]


@kernel
def all_cards(state: State) -> int:
    return (1 << PER_COLOUR * state.colours) - 1


@kernel
def unseen(state: State, player: int) -> int:
    """The cards in the player's own hand and in the deck."""
    cards = all_cards(state) & ~state.gone
    for other in range(len(state.held)):
        for place in range(state.held[other] if other != player else 0):
            cards &= ~(1 << card_at(state, other, place))
    return cards


@kernel
def copies_of(card: int) -> int:
    return OF_COLOUR[card // PER_COLOUR] & OF_RANK[RANK_OF[card]]


@kernel
def colour_hint(state: State, ahead: int, card: int) -> int:
    """The action that names a card's colour to the player so many seats ahead."""
    return 2 * state.hand_size + (ahead - 1) * state.colours + card // PER_COLOUR


@kernel
def rank_hint(state: State, ahead: int, card: int) -> int:
    first = 2 * state.hand_size + (len(state.held) - 1) * state.colours
    return first + (ahead - 1) * RANKS + RANK_OF[card]


@kernel
def score(state: State) -> int:
    points = 0
    for height in state.piles:
        points += height
    return points


@kernel
def _hint(state: State, hint: int) -> None:
    by_colour = (len(state.held) - 1) * state.colours
    if hint < by_colour:
        ahead, named = hint // state.colours, OF_COLOUR[hint % state.colours]
    else:
        ahead, named = (hint - by_colour) // RANKS, OF_RANK[(hint - by_colour) % RANKS]
    other, state.tokens = (state.player + 1 + ahead) % len(state.held), state.tokens - 1
    for place in range(state.held[other]):
        state.allowed[other, place] &= (
            named if named >> card_at(state, other, place) & 1 else ~named
        )


@kernel
def _take(state: State, place: int) -> int:
    mover = state.player
    card = card_at(state, mover, place)
    state.held[mover] -= 1
    for later in range(place, state.held[mover]):
        state.hands[mover, later] = state.hands[mover, later + 1]
        state.allowed[mover, later] = state.allowed[mover, later + 1]
    state.gone |= 1 << card
    return card


@kernel
def _add_to_pile(state: State, card: int) -> None:
    colour, rank = card // PER_COLOUR, RANK_OF[card]
    state.piles[colour] += 1
    state.playable = state.playable & ~OF_COLOUR[colour] | OF_COLOUR[colour] & OF_RANK[rank + 1]
    state.useless |= copies_of(card)
    state.tokens += rank == RANKS - 1 and state.tokens < state.most_tokens
    _pay(state, 1)


@kernel
def _lose(state: State, card: int) -> None:
    """Without the last copy of a card that is still needed, the higher ones are useless."""
    if not (copies_of(card) & ~state.gone or state.useless >> card & 1):
        state.useless |= OF_COLOUR[card // PER_COLOUR] & -(1 << card)


@kernel
def _pay(state: State, points: int) -> None:
    for player in range(len(state.rewards)):
        state.rewards[player] = points
