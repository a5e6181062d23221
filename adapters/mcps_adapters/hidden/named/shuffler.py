"""Dealing cards anew, so that the game looks to a player as the real one has."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from mcps_adapters.hidden.attributes import Path, digest
from mcps_adapters.hidden.named.cards import Cards, items_of, refilled
from mcps_adapters.hidden.named.fitting import Known, Order, Place, fitted
from mcps_adapters.hidden.named.history import Fit, History, Values
from mcps_adapters.hidden.trials.games import Game

DRAWS = 96
_TRIES = 600
_BLIND_TRIES = 32  # before any place is asked what it could have held
_FRESH_STARTS = 3  # of the search for a first order that fits
Learnt = dict[Place, frozenset[Hashable]]  # the cards that a place could have held


class Shuffler:
    """It deals at random, and learns from the deals that fail where each card may go.

    Of the `real` values it reads only which cards there are, and how many lie where. What the first
    observation has not `shown` is learnt beside a model: an order that was found to fit. So what
    it wrongly takes as settled, such as the terms of a sum, says nothing about the real cards.
    """

    def __init__(
        self, cards: Cards, history: History, real: Values, shown: Known, known: Learnt
    ) -> None:
        self._cards, self._history, self._form, self._known = cards, history, real, known
        self._items: dict[Hashable, Any] = {}
        self._piles: list[tuple[list[Place], list[Hashable]]] = []
        self._model: Order = {}
        truth: Order = {}
        for pack in cards.packs:
            places = []
            for path in filter(real.__contains__, pack.paths):
                for index, item in enumerate(items_of(real[path], cards.by_rows)):
                    truth[path, index] = key = digest(item)
                    self._items[key] = item
                    places.append((path, index))
            self._items |= pack.stock
            pile = Counter(map(truth.__getitem__, places)) | Counter(pack.stock.keys())
            # The cards that are left undealt lie in places with an empty path.
            places += [((), len(self._piles) << 32 | i) for i in range(len(places), pile.total())]
            self._piles.append((places, sorted(pile.elements(), key=repr)))  # not the real order
        self._places, self._shown = [*truth], shown

    def games(self, rng: np.random.Generator) -> Iterator[Game]:
        """It updates `known`."""
        if not self._find_model(rng):
            return
        fitting, entangled = list[Order](), set[Place]()
        for count in range(_TRIES):
            if len(fitting) == DRAWS:
                return
            if (dealt := self._deal(rng)) is None:
                continue
            if game := self._play(dealt, sorts=True) or (self._cards.ordered and self._play(dealt)):
                fitting.append(dealt)
                yield game
            elif count >= _BLIND_TRIES and len(fitting) < count / 3:
                if (place := self._culprit(dealt)) in entangled:
                    continue
                allowed = self._allowed_at(place)
                # A card may be ruled out only beside the model's others, as when a sum is shown.
                if all(self._fits_as_well(each, place, allowed) for each in fitting):
                    self._known[place] = allowed
                else:
                    entangled.add(place)
        yield from filter(None, [self._play({})])

    def _find_model(self, rng: np.random.Generator) -> bool:
        """What was learnt in earlier moves is a head start, and is dropped if it misleads."""
        piles, known = [places for places, _ in self._piles], self._known
        known.update({**self._shown, **known})
        for _ in range(1 + _FRESH_STARTS):
            deals = filter(None, (self._deal(rng) for _ in range(_BLIND_TRIES // 2)))
            start = max(deals, key=lambda deal: self._fit(deal).score, default=None)
            if start and (model := fitted(start, piles, known, self._fit, rng)):
                for path in sorted(self._cards.ordered, key=repr):
                    places = [place for place in self._places if place[0] == path]
                    hand = sorted(map(model.__getitem__, places), key=self._items.__getitem__)
                    if self._fit(tidy := model | dict(zip(places, hand, strict=True))).is_whole:
                        model = tidy
                for place in [p for p in known if model[p] not in known[p]]:
                    del known[place]
                self._model = model
                return True
            known.clear()
            known.update(self._shown)
        return False

    def _deal(self, rng: np.random.Generator) -> Order | None:
        dealt, known = {}, self._known
        for places, pile in self._piles:
            left = [pile[index] for index in rng.permutation(len(pile)).tolist()]
            for place in sorted(filter(known.__contains__, places), key=lambda p: len(known[p])):
                if not (fits := [i for i, key in enumerate(left) if key in known[place]]):
                    return None
                dealt[place] = left.pop(fits[rng.integers(len(fits))])
            dealt.update(zip([p for p in places if p not in dealt], left, strict=True))
        return dealt

    def _values(self, order: Order, sorts: bool = False) -> Values:
        hands: dict[Path, list[Any]] = {}
        for place in self._places:
            hands.setdefault(place[0], []).append(self._items[order[place]])
        for path in self._cards.ordered & hands.keys() if sorts else ():
            hands[path].sort()
        by_rows, form = self._cards.by_rows, self._form
        return {path: refilled(form[path], iter(hand), by_rows) for path, hand in hands.items()}

    def _fit(self, order: Order) -> Fit:
        return self._history.fit(self._values(order))

    def _play(self, changes: Order, sorts: bool = False) -> Game | None:
        """The game with these cards in place of the model's, if it looks like the real one."""
        return self._history.replay(self._values(self._model | changes, sorts))[1]

    def _culprit(self, dealt: Order) -> Place:
        """The first place whose change, with those before it, would have been noticed."""
        changes, low = [(place, card) for place, card in dealt.items() if place[0]], 0
        high = len(changes)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self._play(dict(changes[:middle])) else (low, middle)
        return changes[low][0]

    def _fits_as_well(self, dealt: Order, place: Place, allowed: frozenset[Hashable]) -> bool:
        """Whether a deal has an allowed card in this place, or could have by reordering a hand."""
        others = (other for other in dealt if other[0] == place[0] and dealt[other] in allowed)
        swaps = ({place: dealt[other], other: dealt[place]} for other in others)
        return dealt[place] in allowed or any(self._play(dealt | swap) for swap in swaps)

    def _allowed_at(self, place: Place) -> frozenset[Hashable]:
        pile = next(pile for places, pile in self._piles if place in places)
        return frozenset(key for key in self._known.get(place, {*pile}) if self._play({place: key}))
