"""Redrawing what is dealt like cards: the same items, or distinct ones, in any order."""

import contextlib
from collections import Counter, deque
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mcps_adapters.hidden.attributes import Path, digest
from mcps_adapters.hidden.named.history import History, Values
from mcps_adapters.hidden.trials.games import Game

DRAWS = 96
_TRIES = 600
_BLIND_TRIES = 48  # before any place is asked what it could have held
_FEWEST_CARDS = 4
Place = tuple[Path, int]
Known = dict[Place, frozenset[Hashable]]  # the cards that a place could have held


class Deal(NamedTuple):
    values: Values
    shown: np.ndarray  # the first entries of the first observation


class Pack(NamedTuple):
    """Attributes that are dealt from the same cards."""

    paths: list[Path]
    stock: dict[Hashable, Any]  # all the cards, if some of them are left undealt


class Cards(NamedTuple):
    packs: list[Pack]
    by_rows: bool  # whether a row of a table is one card, or else a hand
    ordered: set[Path]  # the hands that are always sorted
    shown: dict[Place, dict[Hashable, float]]  # what the first observation shows of each card there

    @classmethod
    def of(cls, deals: Sequence[Deal]) -> "Cards | None":
        """How these sample deals were made, if it was by shuffling."""
        for by_rows in False, True:
            hands = [{p: _keys(v, by_rows) for p, v in deal.values.items()} for deal in deals]
            if any(each.keys() != hands[0].keys() for each in hands):
                return None
            own = [[path] for path in hands[0] if _is_whole([each[path] for each in hands])]
            rest = [path for path in hands[0] if [path] not in own]
            packs = [_pack(paths, deals, by_rows) for paths in [*own, rest] if paths]
            if all(packs) and (by_rows or not _are_rows(deals)):
                ordered = {p for p in hands[0] if all(_is_sorted(d.values[p]) for d in deals)}
                return cls([*filter(None, packs)], by_rows, ordered, _shown(hands, deals))
        return None


class Shuffler:
    """Deals the real cards at random, and learns from the deals that fail where each may go."""

    def __init__(self, cards: Cards, history: History, real: Values, known: Known) -> None:
        self._cards, self._history, self._real, self.known = cards, history, real, known
        self._items: dict[Hashable, Any] = {}
        self._truth: dict[Place, Hashable] = {}
        self._piles: list[tuple[list[Place], list[Hashable]]] = []
        for pack in cards.packs:
            places = []
            for path in filter(real.__contains__, pack.paths):
                for index, item in enumerate(_items(real[path], cards.by_rows)):
                    self._truth[path, index] = key = digest(item)
                    self._items[key] = item
                    places.append((path, index))
            self._items |= pack.stock
            pile = Counter(map(self._truth.__getitem__, places)) | Counter(pack.stock.keys())
            self._piles.append((places, sorted(pile.elements(), key=repr)))  # not the real order
        for place, shown in cards.shown.items():
            if self._truth.get(place) in shown and place not in known:
                entry = shown[self._truth[place]]
                known[place] = frozenset(key for key in shown if shown[key] == entry)

    def games(self, rng: np.random.Generator) -> Iterator[Game]:
        """Games that look to the player as the real one has."""
        fitting, entangled = list[dict[Place, Hashable]](), set[Place]()
        for count in range(_TRIES):
            if len(fitting) == DRAWS or (dealt := self._deal(rng)) is None:
                continue
            if game := self._play(dealt, sorts=True) or (self._cards.ordered and self._play(dealt)):
                fitting.append(dealt)
                yield game
            elif count >= _BLIND_TRIES and len(fitting) < count / 3:
                if (place := self._culprit(dealt)) in entangled:
                    continue
                allowed = self._allowed_at(place)
                # A card may be ruled out only beside the real others, as when a sum is shown.
                if all(self._fits_as_well(each, place, allowed) for each in fitting):
                    self.known[place] = allowed
                else:
                    entangled.add(place)

    def _deal(self, rng: np.random.Generator) -> dict[Place, Hashable] | None:
        dealt = {}
        for places, pile in self._piles:
            left = [pile[index] for index in rng.permutation(len(pile)).tolist()]
            known = sorted(
                filter(self.known.__contains__, places), key=lambda p: len(self.known[p])
            )
            for place in known:
                if not (fits := [i for i, key in enumerate(left) if key in self.known[place]]):
                    return None
                dealt[place] = left.pop(fits[rng.integers(len(fits))])
            dealt.update(zip([p for p in places if p not in dealt], left, strict=False))
        return dealt

    def _play(self, changes: dict[Place, Hashable], sorts: bool = False) -> Game | None:
        """The game with these cards in place of the real ones, if it looks the same."""
        hands: dict[Path, list[Any]] = {}
        for (path, _), key in (self._truth | changes).items():
            hands.setdefault(path, []).append(self._items[key])
        for path in self._cards.ordered & hands.keys() if sorts else ():
            hands[path].sort()
        by_rows, real = self._cards.by_rows, self._real
        values = {path: _refilled(real[path], iter(hand), by_rows) for path, hand in hands.items()}
        return self._history.replay(values)[1]

    def _culprit(self, dealt: dict[Place, Hashable]) -> Place:
        """The first place whose change, with those before it, would have been noticed."""
        changes, low = [*dealt.items()], 0
        high = len(changes)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self._play(dict(changes[:middle])) else (low, middle)
        return changes[low][0]

    def _fits_as_well(
        self, dealt: dict[Place, Hashable], place: Place, allowed: frozenset[Hashable]
    ) -> bool:
        """Whether a deal has an allowed card in this place, or could have by reordering a hand."""
        others = (other for other in dealt if other[0] == place[0] and dealt[other] in allowed)
        swaps = ({place: dealt[other], other: dealt[place]} for other in others)
        return dealt[place] in allowed or any(self._play(dealt | swap) for swap in swaps)

    def _allowed_at(self, place: Place) -> frozenset[Hashable]:
        pile = next(pile for places, pile in self._piles if place in places)
        return frozenset(key for key in self.known.get(place, pile) if self._play({place: key}))


def _pack(paths: list[Path], deals: Sequence[Deal], by_rows: bool) -> Pack | None:
    items = [[item for p in paths for item in _items(deal.values[p], by_rows)] for deal in deals]
    keys = [[*map(digest, each)] for each in items]
    if _is_whole(keys):
        return Pack(paths, {})
    if all(len(set(each)) == len(each) >= _FEWEST_CARDS for each in keys):
        stock = {digest(item): item for each in items for item in each}
        is_finite = len(stock) < sum(map(len, keys)) / 4  # which random floats are not
        return Pack(paths, stock) if is_finite else None
    return Pack(paths, {}) if not any(keys) else None


def _is_whole(deals: list[list[Hashable]]) -> bool:
    """Whether each deal holds the same cards. A board, where most cells are alike, is no pack."""
    first = Counter(deals[0])
    is_pack = first and 2 * max(first.values()) <= first.total()
    is_shuffled = any(each != deals[0] for each in deals)
    return bool(is_pack) and is_shuffled and all(Counter(each) == first for each in deals)


def _are_rows(deals: Sequence[Deal]) -> bool:
    """Whether the rows of some table stay whole, as do those of a rank and a suit."""
    tables = (path for path, v in deals[0].values.items() if _keys(v, True) != _keys(v, False))
    return any(_is_whole([_keys(deal.values[path], True) for deal in deals]) for path in tables)


def _shown(
    hands: Sequence[dict[Path, list[Hashable]]], deals: Sequence[Deal]
) -> dict[Place, dict[Hashable, float]]:
    """The places whose card alone decides an entry of the first observation.

    A Gymnasium env does not keep that observation, so no replay could tell.
    """
    found, size = {}, min(len(deal.shown) for deal in deals)
    shown = np.array([deal.shown[:size] for deal in deals])
    for entries in shown.T[np.ptp(shown, axis=0) > 0]:
        is_telling = np.unique(entries, return_counts=True)[1].max() < 0.8 * len(entries)
        for path in hands[0] if is_telling else ():
            for index in range(min(len(each[path]) for each in hands)):
                seen: dict[Hashable, float] = {}
                pairs = ((each[path][index], e) for each, e in zip(hands, entries, strict=True))
                if all(seen.setdefault(k, e) == e for k, e in pairs) and len(seen) < len(deals) / 2:
                    found[path, index] = seen
    return found


def _is_sorted(hand: object) -> bool:
    with contextlib.suppress(TypeError, ValueError):  # its cards have no order
        return isinstance(hand, list | np.ndarray) and len(hand) > 1 and [*hand] == sorted(hand)
    return False


def _keys(value: object, by_rows: bool) -> list[Hashable]:
    return [*map(digest, _items(value, by_rows))]


def _items(value: Any, by_rows: bool) -> list[Any]:
    if isinstance(value, np.ndarray):
        return [*value.copy()] if by_rows and value.ndim > 1 else value.ravel().tolist()
    if isinstance(value, list | set | deque):
        return [*value] if by_rows else [item for each in value for item in _items(each, False)]
    return [] if value is None else [value]


def _refilled(value: Any, items: Iterator[Any], by_rows: bool) -> Any:
    """A value of the same form, with the next of these items."""
    if isinstance(value, np.ndarray):
        count = len(value) if by_rows and value.ndim > 1 else value.size
        return np.array([next(items) for _ in range(count)], value.dtype).reshape(value.shape)
    if isinstance(value, list | set | deque):
        return type(value)([next(items) if by_rows else _refilled(v, items, False) for v in value])
    return None if value is None else next(items)
