"""Which cards the mover may hold, given the hints and given what the others chose to do.

A hand is likelier if, on seeing it, the blueprint would have made the moves that they made.
"""

import numpy as np

from mcps_adapters.twins.hanabi import blueprint
from mcps_adapters.twins.hanabi.rules import HANDS, PER_COLOUR, unseen
from mcps_envs.native.compiler import kernel, vectorised_entry
from mcps_envs.native.random import Random, below, uniform
from mcps_envs.native.vectors import nth_bit, popcount
from mcps_envs.rules import State

CANDIDATES = 2_048
RECALLED = 4  # of the others' latest moves
_SURPRISE = 0.2  # the weight of a hand for each move that the blueprint would not have made


@vectorised_entry
def weigh(
    base: np.ndarray,
    earlier: np.ndarray,
    moves: np.ndarray,
    hands: np.ndarray,
    weights: np.ndarray,
    rng: Random,
) -> None:
    """Fill the state's `likely`. The others made `moves` in the `earlier` states, which change."""
    state, total = base[0], 0.0
    mover, hidden = state.player, unseen(state, state.player)
    for candidate in range(len(hands)):
        _draw_hand(state, hidden, hands[candidate], rng)
        weight = 1.0
        for turn in range(len(moves)):
            then = earlier[turn]
            for place in range(state.held[mover]):
                then.deck[state.hands[mover, place]] = hands[candidate, place]
            weight *= 1 if blueprint.choose(then) == moves[turn] else _SURPRISE
        total += weight
        weights[candidate] = total
    candidate, offset = 0, uniform(rng)
    for row in range(HANDS):  # systematic resampling
        while weights[candidate] < (row + offset) / HANDS * total and candidate < len(hands) - 1:
            candidate += 1
        for place in range(state.held[mover]):
            state.likely[row, place] = hands[candidate, place]


@kernel
def resample_hidden(state: State, player: int, rng: Random) -> None:
    """Take one of the likely hands, and shuffle the other unseen cards into the deck."""
    hidden, row = unseen(state, player), below(rng, HANDS)
    for place in range(state.held[player]):
        card = state.likely[row, place]
        state.deck[state.hands[player, place]] = card
        hidden &= ~(1 << card)
    for place in range(state.dealt, PER_COLOUR * state.colours):
        card = _draw(hidden, rng)
        state.deck[place] = card
        hidden &= ~(1 << card)


@kernel
def _draw_hand(state: State, hidden: int, hand: np.ndarray, rng: Random) -> None:
    """Uniformly among those that fit the hints: it begins again whenever a card comes twice."""
    place, drawn = 0, 0
    while place < state.held[state.player]:
        card = _draw(state.allowed[state.player, place] & hidden, rng)
        hand[place] = card
        place, drawn = (0, 0) if drawn >> card & 1 else (place + 1, drawn | 1 << card)


@kernel
def _draw(cards: int, rng: Random) -> int:
    return nth_bit(np.uint64(cards), below(rng, popcount(cards)))
