"""Finding one order of the cards that fits what a player has seen, without the real order.

It is a local search, which swaps two cards whenever the game then looks right for longer.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np

from mcps_adapters.hidden.attributes import Path
from mcps_adapters.hidden.named.history import Fit

Place = tuple[Path, int]
Order = dict[Place, Hashable]  # the card in each place
Known = Mapping[Place, frozenset[Hashable]]  # the cards that a place could have held
_MOST_REPLAYS = 3_000
_IDLE_SWEEPS = 3  # that end the search. The last also tries the places that seem to have no say.


def fitted(
    order: Order,
    piles: Sequence[Sequence[Place]],
    known: Known,
    fit_of: Callable[[Order], Fit],
    rng: np.random.Generator,
) -> Order | None:
    """It begins with this order, and swaps cards only within a pile and as `known` allows."""
    fit, idle, replays = fit_of(order), 0, 0
    places = [(place, pile) for pile in piles for place in pile if place[0]]
    while not fit.is_whole and idle < _IDLE_SWEEPS:
        idle += 1
        for index in rng.permutation(len(places)):
            place, pile = places[index]
            others = (pile[each] for each in rng.permutation(len(pile)))
            swaps = [
                {place: order[other], other: order[place]}
                for other in others
                if order[other] != order[place]
                and _may_hold(known, place, order[other])
                and _may_hold(known, other, order[place])
            ]
            if swaps and idle < _IDLE_SWEEPS:
                changed = fit_of(order | {place: swaps[0][place]})
                if changed == fit or changed.score[0] < fit.score[0]:
                    continue  # its card has no say in the first wrong turn, or in a right one too
            for swap in swaps:
                if (replays := replays + 1) > _MOST_REPLAYS:
                    return None
                if (new := fit_of(order | swap)).score > fit.score:
                    order, fit, idle = order | swap, new, 0
                    break
            if fit.is_whole:
                break
    return order if fit.is_whole else None


def _may_hold(known: Known, place: Place, card: Hashable) -> bool:
    return place not in known or card in known[place]
