"""Attributes that may hold a secret, in an env whose deals are too many for two to look alike.

A suspect is drawn by `reset`, can be changed without a player noticing, and later changes what
they see or gain. So is the state of an env that shows it only through noise. No real game need have
the changed value: the solution of a puzzle is a suspect whether or not the clues fix it. A search
could still read it without working it out, and so it is refused, unless `repeats.py` clears it.
"""

import contextlib
import copy
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mcps_adapters.hidden import attributes
from mcps_adapters.hidden.attributes import Path
from mcps_adapters.hidden.trials.games import CopiedGame, Dealer, Saved
from mcps_adapters.hidden.trials.pairs import chosen, compare
from mcps_adapters.hidden.trials.views import Turn

SECONDS = 0.5  # of CPU time
_ENTRIES = 16  # of one attribute, that are changed
_GAMES, _MOVES = 3, 40  # in which the changes may come to matter
_ORDER_GAMES = 10
Index = tuple[Any, ...]  # into nested lists and arrays


def find(dealer: Dealer, named: Sequence[str]) -> tuple[str, ...]:
    """The names of the suspects, besides those that are `named`."""
    deal, other = dealer.by_seed(0).save(), dealer.by_seed(1).save()
    own, theirs = deal.resume(0).table(), other.resume(0).table()
    paths = attributes.differing(deal.resume(0).digests(), other.resume(0).digests())
    paths = [p for p in paths if p in own and p in theirs and not attributes.is_named(p, named)]
    if paths and _has_noise(deal):
        return tuple(sorted({*map(attributes.name_of, paths)}))
    found, end = set[str](), time.process_time() + SECONDS
    for path in paths:
        with contextlib.suppress(Exception):  # the env may fail in a state that it never reaches
            if time.process_time() < end and _is_suspect(deal, path, own[path], theirs[path]):
                found.add(attributes.name_of(path))
    return tuple(sorted(found))


def _has_noise(deal: Saved) -> bool:
    """Whether one and the same state is shown with other floats each time."""
    states, turns = set(), []
    for seed in range(4):
        (game := deal.resume(seed)).step(chosen(game.turn, 0))
        states.add(game.save().key)
        turns.append(game.turn)
    return len(states) == 1 and all(a.float_gap(b) < np.inf for a, b in itertools.pairwise(turns))


def _is_suspect(deal: Saved, path: Path, own: object, other: object) -> bool:
    """Entries of the `other` deal are taken over one by one, as long as nobody notices at once."""

    def follow(entries: list[Index], script: int, moves: int) -> list[Turn]:
        return _follow(deal, {path: _mixed(own, other, entries)}, script, moves)

    entries = [*_differences(own, other)]
    players = len(deal.turn.rewards)
    real, unnoticed = follow([], 0, players), list[Index]()
    for place in np.random.default_rng(0).permutation(len(entries))[:_ENTRIES]:
        with contextlib.suppress(Exception):
            if any(compare(real, follow([*unnoticed, entries[place]], 0, players), None)):
                unnoticed.append(entries[place])
    for script in range(_GAMES if unnoticed else 0):
        real = follow([], script, _MOVES)
        if compare(real, follow(unnoticed, script, _MOVES), None)[0]:
            return compare(real, follow([], script, _MOVES), None)[0] is None  # it repeats itself
    return False


def order_matters(deal: Saved, path: Path, items: Any) -> bool:
    """Whether a game goes otherwise once this attribute's items are reversed."""
    if not isinstance(items, list | tuple | np.ndarray):
        return not isinstance(items, set | frozenset)
    for script in range(_ORDER_GAMES):
        other = _follow(deal, {path: copy.deepcopy(items[::-1])}, script, _MOVES)
        if compare(_follow(deal, {}, script, _MOVES), other, None)[0]:
            return True
    return False


def _follow(deal: Saved, changes: dict[Path, Any], script: int, moves: int) -> list[Turn]:
    game, rng = deal.resume(script), np.random.default_rng(script)
    assert isinstance(game, CopiedGame)
    attributes.put(game.env, changes)
    seen = [game.begin().turn] if game.observes else []  # or else the first view is unknown
    while len(seen) < moves and game.turn.views:
        game.step(chosen(game.turn, rng.random()))
        seen.append(game.turn)
    return seen


def _differences(own: Any, other: Any) -> Iterator[Index]:
    if type(own) is type(other) is np.ndarray and own.ndim and own.shape == other.shape:
        yield from ((tuple(index),) for index in np.argwhere(own != other)[:4096])
    elif type(own) is type(other) is list and len(own) == len(other):
        for place, items in enumerate(itertools.islice(zip(own, other, strict=True), 4096)):
            yield from ((place, *index) for index in _differences(*items))
    elif attributes.digest(own) != attributes.digest(other):
        yield ()


def _mixed(own: object, other: object, entries: Sequence[Index]) -> object:
    """A copy of `own`, with these entries from `other`."""
    mixed = [copy.deepcopy(own)]
    for index in entries:
        target: Any = mixed
        source: Any = [other]
        *steps, last = 0, *index
        for step in steps:
            target, source = target[step], source[step]
        target[last] = copy.deepcopy(source[last])
    return mixed[0]
