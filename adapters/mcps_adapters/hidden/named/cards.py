"""Recognising what is dealt like cards: the same items, or distinct ones, in any order."""

import contextlib
import functools
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mcps_adapters.hidden.attributes import Path, digest
from mcps_adapters.hidden.named.fitting import Place
from mcps_adapters.hidden.named.history import Values

_FEWEST_CARDS = 4
Shown = dict[Place, dict[Hashable, float]]  # what the first observation shows of each card there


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
                return cls([*filter(None, packs)], by_rows, ordered)
        return None


def _pack(paths: list[Path], deals: Sequence[Deal], by_rows: bool) -> Pack | None:
    items = [[item for p in paths for item in items_of(deal.values[p], by_rows)] for deal in deals]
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


def shown_at_first(deals: Sequence[Deal], games: Iterable[Sequence[Deal]], by_rows: bool) -> Shown:
    """The places whose card alone decides an entry of the first observation.

    A Gymnasium env does not keep that observation, so no replay could tell. A place does not count
    if it gets another card unseen in one of the `games`, which are given turn by turn.
    """
    hands = [{p: _keys(v, by_rows) for p, v in deal.values.items()} for deal in deals]
    found, size = {}, min(len(deal.shown) for deal in deals)
    shown = np.array([deal.shown[:size] for deal in deals])
    for column in np.flatnonzero(np.ptp(shown, axis=0) > 0):
        entries = shown[:, column]
        is_telling = np.unique(entries, return_counts=True)[1].max() < 0.8 * len(entries)
        for path in hands[0] if is_telling else ():
            for index in range(min(len(each.get(path, ())) for each in hands)):
                seen: dict[Hashable, float] = {}
                pairs = ((each[path][index], e) for each, e in zip(hands, entries, strict=True))
                if all(seen.setdefault(k, e) == e for k, e in pairs) and len(seen) < len(deals) / 2:
                    found[path, index] = seen, column
    for first, *later in games if found else ():
        dealt = cards_at(found, first.values, by_rows)
        for turn in later:
            for place, card in cards_at(found, turn.values, by_rows).items():
                seen, column = found[place]
                if card != dealt.get(place) and seen.get(card) not in [*turn.shown[column:][:1]]:
                    del found[place]
    return {place: seen for place, (seen, _) in found.items()}


def look_alikes(shown: Shown, real: Values, by_rows: bool) -> dict[Place, frozenset[Hashable]]:
    """For each of those places, the cards that would have been shown as its real one was."""
    cards = cards_at(shown, real, by_rows)
    return {
        place: frozenset(card for card in entries if entries[card] == entries[cards[place]])
        for place, entries in shown.items()
        if cards.get(place) in entries
    }


def cards_at(places: Iterable[Place], values: Values, by_rows: bool) -> dict[Place, Hashable]:
    hands = functools.cache(lambda path: items_of(values.get(path), by_rows))
    return {(path, i): digest(hands(path)[i]) for path, i in places if i < len(hands(path))}


def _is_sorted(hand: object) -> bool:
    with contextlib.suppress(TypeError, ValueError):  # its cards have no order
        return isinstance(hand, list | np.ndarray) and len(hand) > 1 and [*hand] == sorted(hand)
    return False


def _keys(value: object, by_rows: bool) -> list[Hashable]:
    return [*map(digest, items_of(value, by_rows))]


def items_of(value: Any, by_rows: bool) -> list[Any]:
    if isinstance(value, np.ndarray):
        return [*value.copy()] if by_rows and value.ndim > 1 else value.ravel().tolist()
    if isinstance(value, list | set | deque):
        return [*value] if by_rows else [item for each in value for item in items_of(each, False)]
    return [] if value is None else [value]


def refilled(value: Any, items: Iterator[Any], by_rows: bool) -> Any:
    """A value of the same form, with the next of these items."""
    if isinstance(value, np.ndarray):
        count = len(value) if by_rows and value.ndim > 1 else value.size
        return np.array([next(items) for _ in range(count)], value.dtype).reshape(value.shape)
    if isinstance(value, list | set | deque):
        return type(value)([next(items) if by_rows else refilled(v, items, False) for v in value])
    return None if value is None else next(items)
