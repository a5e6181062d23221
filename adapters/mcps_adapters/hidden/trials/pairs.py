"""Pairs of games that differ in their deal, in one draw of chance, or in one move.

Each game of a pair can really happen, as no state is ever edited.
"""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mcps_adapters.hidden.secrets import CHANCE, DEAL, MOVE
from mcps_adapters.hidden.trials.games import Dealer, Game, Saved
from mcps_adapters.hidden.trials.streams import WORDS, new_stream, with_one_change
from mcps_adapters.hidden.trials.views import Turn

_SEEDS = 60  # deals that are made from seeds
ALIKE = 16  # of those that look like an earlier one, after which no more are needed
_FIRST_DEALS, _NEAR_DEALS = 6, 20  # deals from streams, and changes of one number to each
_POSITIONS = 40  # at which games are forked
_REPEATS = 8  # of those positions, which show that the game has few others
_ACTIONS = 4  # that are compared at each


class Branch(NamedTuple):
    """A position, and perhaps a move from there with its own chance."""

    start: Saved
    actions: Mapping[int, int] | None = None
    chance: int = 0

    def begin(self, seed: int) -> Game:
        """The game after that move, which goes on with the chance of this seed."""
        if self.actions is None:
            return self.start.resume(seed)
        game = self.start.resume(self.chance)
        game.step(self.actions)
        game.reseed(seed)
        return game


class Pair(NamedTuple):
    what: str
    branches: tuple[Branch, Branch]
    knower: int | None = None  # the player whose own move makes the difference


class Parting(NamedTuple):
    player: int
    moved: int  # the last turn at which they had to move without knowing which game it was
    parted: int


def compare(own: list[Turn], other: list[Turn], knower: int | None) -> tuple[Parting | None, bool]:
    """Where two games part after a move made in doubt, or else whether anyone is still in doubt."""
    in_doubt, moved = set(range(len(own[0].rewards))) - {knower}, dict[int, int]()
    for index, (one, two) in enumerate(zip(own, other, strict=False)):
        is_same = one.rewards == two.rewards and one.key() == two.key()
        for player in sorted(in_doubt):
            if not is_same and player in moved and one.signs(two, knower).any():
                return Parting(player, moved[player], index), False
            if not (is_same or one.looks_like(two, player)):
                in_doubt.remove(player)
            elif player in one.views:
                moved[player] = index
    return None, bool(in_doubt)


def chosen(turn: Turn, choice: float) -> dict[int, int]:
    """A legal action for each mover, by a number from 0 to 1. Each takes other digits of it."""
    actions = {}
    for player, view in turn.views.items():
        place, choice = divmod(choice * len(view.legal), 1)
        actions[player] = view.legal[int(place)]
    return actions


def deals(dealer: Dealer, rng: np.random.Generator, tally: Counter[str]) -> Iterator[list[Pair]]:
    """Those of two seeds, and where seeds seldom look alike, those of nearly equal streams.

    It counts the seeds that look like an earlier one as "alike" in the `tally`.
    """
    latest, alike, near = dict[object, Saved](), 0, _near_deals(dealer, rng)
    for seed in range(_SEEDS):
        deal = dealer.by_seed(seed).save()
        # The first mover may be the one who sees it all, so unlike deals are tried too.
        tally["alike"] = alike = alike + ((key := deal.turn.key()) in latest)
        other = latest.get(key) or (latest.get("") if len(deal.turn.rewards) > 1 else None)
        latest[key] = latest[""] = deal
        # Equal keys may hide different constants, so the first few such pairs are tried.
        is_new = other is not None and (other.key != deal.key or alike <= 2)
        yield [Pair(DEAL, (Branch(other), Branch(deal)))] if other and is_new else []
        if alike == ALIKE:
            return
        if alike < seed // 10 or (seed > 5 and not alike):
            yield from itertools.islice(near, 3)
    yield from near


def _near_deals(dealer: Dealer, rng: np.random.Generator) -> Iterator[list[Pair]]:
    """Changes that a first mover does not notice add up, so that the deals drift apart."""
    if (deal := heeding_a_stream(dealer, rng)) is None:
        return
    reach = 0  # how far into a stream a change has been seen to matter
    for _ in range(_FIRST_DEALS):
        first = deal(stream := new_stream(rng)).save()
        last = first.key
        for _ in range(_NEAR_DEALS):
            place = int(rng.integers(rng.choice([WORDS, 64, *[min(reach + 4, WORDS)] * 3])))
            game = deal(changed := with_one_change(stream, place, rng))
            is_alike = any(first.turn.looks_like(game.turn, player) for player in first.turn.views)
            near = game.save() if is_alike or len(game.turn.rewards) > 1 else None
            is_new = near is None or near.key != last
            yield [Pair(DEAL, (Branch(first), Branch(near)))] if near and is_new else []
            reach = max(reach, place * is_new)
            if near and is_alike:
                stream, last = changed, near.key


def heeding_a_stream(
    dealer: Dealer, rng: np.random.Generator
) -> Callable[[np.ndarray], Game] | None:
    """The way to deal in which the same stream gives the same deal, and others give other deals."""
    streams = [new_stream(rng) for _ in range(4)]
    for deal in dealer.by_stream:
        with contextlib.suppress(Exception):  # most envs take no such seed
            first, again = (deal(streams[0]).digests() for _ in range(2))
            steady = {path: first[path] for path in first if again.get(path) == first[path]}
            if any(steady.items() - deal(other).digests().items() for other in streams[1:]):
                return deal
    return None


def forks(dealer: Dealer, rng: np.random.Generator, of_moves: bool) -> Iterator[list[Pair]]:
    """At positions of random games: one move with other chance, and other moves."""
    position, forked = None, set[bytes]()
    for count in range(_POSITIONS):
        if position is None or not position.turn.views:
            position = dealer.by_seed(count % 8).save()
        if count - len(forked) > _REPEATS:
            return
        is_new = position.key not in forked
        forked.add(position.key)
        game, views, pairs = position.resume(count), position.turn.views, []
        before, actions = game.chance(), chosen(position.turn, rng.random())
        played = Branch(position, actions, count)
        if of_moves and len(position.turn.rewards) > 1 and is_new:
            mover = [*views][count % len(views)]
            tried = rng.permutation(views[mover].legal)[:_ACTIONS].tolist()
            branches = [played._replace(actions=actions | {mover: action}) for action in tried]
            pairs += [Pair(MOVE, two, mover) for two in itertools.pairwise(branches)]
        position = None
        with contextlib.suppress(Exception):  # an env may fail under random play
            game.step(actions)
            if game.chance() != before:
                pairs.append(Pair(CHANCE, (played, played._replace(chance=_POSITIONS + count))))
            for _ in range(rng.integers(1 + count // 4)):
                if game.turn.views:
                    game.step(chosen(game.turn, rng.random()))
            position = game.save()
        yield pairs
