"""Redrawing what has a structure, such as ships or mines, by having the env deal it.

Each deal comes from a stream of random numbers. Markov chains change a few numbers at a time, and
prefer the deals that would have looked most like the real game. They go on from move to move.
"""

import math
import time
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from mcps_adapters.hidden import attributes
from mcps_adapters.hidden.named.cards import cards_at
from mcps_adapters.hidden.named.fitting import Known
from mcps_adapters.hidden.named.history import History, Values
from mcps_adapters.hidden.trials.games import Dealer, Game
from mcps_adapters.hidden.trials.streams import WORDS, new_stream

_CHAINS = 32
_SWEEPS, _MOST_SWEEPS = 8, 48  # the latter while few deals fit
_VARIETY = 32  # deals that are enough
_DRAWS = 96
_COLDNESS = 2.5  # by which each error makes a chain less willing to take a deal


def reach_of(deal: Callable[[np.ndarray], Game], names: Sequence[str]) -> int:
    """How many numbers of a stream a deal depends on, as a rule."""
    rng = np.random.default_rng(0)

    def tail_matters(start: int) -> bool:
        own = new_stream(rng)
        other = np.concatenate([own[:start], new_stream(rng)[start:]])
        return len({_digest(attributes.named(deal(each).env, names)) for each in (own, other)}) > 1

    starts = (2**power for power in range(1, 10))
    return next((n for n in starts if not any(tail_matters(n) for _ in range(6))), WORDS)


class Chains:
    """`way` is that of the dealer which heeds a stream. Without one, each deal is a new one."""

    def __init__(
        self,
        dealer: Dealer,
        way: int | None,
        reach: int,
        names: Sequence[str],
        history: History,
        shown: Known,
    ) -> None:
        self._dealer, self._way, self._reach = dealer, way, reach
        self._names, self._history, self._shown = names, history, shown
        self._repeats, self._paths = 0, list[attributes.Path]()
        self._judged: dict[Hashable, tuple[float, Game | None, float]] = {}

    def games(
        self, streams: list[np.ndarray], rng: np.random.Generator, end: float, fewest: int
    ) -> Iterator[Game]:
        """The games that fit best, each as often as a chain was there. It updates `streams`.

        After the time `end`, it stops as soon as `fewest` fit exactly, or after some sweeps one.
        """
        streams += [new_stream(rng) for _ in range(_CHAINS - len(streams))]
        judged = [self._judge(stream, math.inf) for stream in streams]
        visits = list[tuple[float, Game]]()
        for sweep in range(_MOST_SWEEPS):
            exact = len({game for errors, game in visits if not errors})
            is_mixed, is_late = sweep >= _SWEEPS, time.monotonic() > end
            if (is_mixed and exact >= (1 if is_late else _VARIETY)) or (
                is_late and exact >= fewest
            ):
                break
            if sweep % 8 == 0:
                self._select(streams, judged, rng)
            for chain, (errors, _) in enumerate(judged):
                most = errors + rng.exponential(1 / _COLDNESS)
                if (new := self._judge(stream := self._near(streams[chain], rng), most))[0] <= most:
                    streams[chain], judged[chain] = stream, new
            visits += [(errors, game) for errors, game in judged if game]
            if sweep >= _SWEEPS and self._repeats > 8 * len(self._judged):
                break  # there are few deals, and all have been seen
        best = min((errors for errors, _ in visits), default=0)
        fitting = [game for errors, game in visits if errors == best]
        yield from fitting[:: -max(len(fitting) // _DRAWS, 1)]

    def _select(
        self,
        streams: list[np.ndarray],
        judged: list[tuple[float, Game | None]],
        rng: np.random.Generator,
    ) -> None:
        """Each chain that fits worse than the best goes on from one of those instead."""
        least = min(errors for errors, _ in judged)
        best = [chain for chain, (errors, _) in enumerate(judged) if errors == least]
        for chain in range(len(streams)):
            if judged[chain][0] > least and (least == 0 or rng.random() < 0.5):
                source = best[rng.integers(len(best))]
                streams[chain], judged[chain] = streams[source], judged[source]

    def _near(self, stream: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self._way is None or rng.random() < 0.1:
            return new_stream(rng)
        changed, start = stream.copy(), int(self._reach * rng.random() ** 1.5)
        words = changed[start : start + rng.choice([1, 1, 2, 4])]
        words[:] = rng.integers(2**32, size=len(words))
        return changed

    def _judge(self, stream: np.ndarray, most: float) -> tuple[float, Game | None]:
        dealer, way = self._dealer, self._way
        deal = dealer.by_seed(int(stream[0]) >> 1) if way is None else dealer.by_stream[way](stream)
        if not self._paths:
            self._paths = [*attributes.named(deal.env, self._names)]
        key = _digest(values := attributes.values_at(deal.env, self._paths))
        errors, game, bound = self._judged.get(key, (math.inf, None, -1.0))
        if bound < errors <= most or bound < 0:  # its replay was cut short, or there was none
            cards = cards_at(self._shown, values, by_rows=False)
            wrong = sum(cards.get(place) not in each for place, each in self._shown.items())
            errors, game = self._history.replay(values, most - wrong)
            errors += wrong
            self._judged[key] = errors, game, most
        else:
            self._repeats += 1
        return errors, game


def _digest(values: Values) -> Hashable:
    return tuple(map(attributes.digest, values.values()))
