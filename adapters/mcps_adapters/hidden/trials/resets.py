"""Working out the options that the real env was reset with, as no env records them."""

import contextlib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from mcps_adapters.copying.chance import Dice
from mcps_adapters.hidden import attributes
from mcps_adapters.hidden.attributes import Path
from mcps_adapters.hidden.trials.games import Frozen
from mcps_adapters.reading.layers import Env, base_of

_MOST_GUESSES = 12  # for one option
Table = Mapping[Path, Hashable]


class Start(NamedTuple):
    options: dict[str, Any]
    set_by_options: frozenset[Path] = frozenset()
    """The attributes that options have been seen to set, where chance does not."""
    may_give_the_deal: bool = False
    """Whether it has options, and draws its deal only from Gymnasium's generator."""


class _Spy(dict):
    """Options that note which of them are asked for."""

    def __init__(self, given: Mapping[str, Any], asked: dict[str, None]) -> None:
        super().__init__(given)
        self._asked = asked

    def __bool__(self) -> bool:
        return True

    def __contains__(self, key: Any) -> bool:
        self._asked[key] = None
        return super().__contains__(key)

    def __missing__(self, key: str) -> Any:
        self._asked[key] = None
        raise KeyError(key)

    def get(self, key: str, default: object = None) -> Any:
        self._asked[key] = None
        return super().get(key, default)

    pop = get

    def __deepcopy__(self, memo: object) -> "_Spy":
        return self


def infer_start(env: Env) -> Start:
    """Options with which a copy's `reset` works, and sets what is set in the real env."""
    frozen, asked = Frozen(env, Dice()), dict[str, None]()
    real, values = attributes.digests(env, deep=True), attributes.table(env, deep=True)

    def steady(options: Mapping[str, Any]) -> Table | None:
        """What resets with these options agree on, or `None` if they fail."""
        tables = []
        with contextlib.suppress(Exception):
            for seed in range(4):
                (copy := frozen.thaw(seed)).reset(seed=seed, options=_Spy(options, asked))
                if not asked:
                    return {}
                tables.append(attributes.digests(copy, deep=True))
            return dict(set.intersection(*(set(each.items()) for each in tables)))
        return None

    options, switches, best, done = dict[str, Any](), set[Path](), steady({}), set[str]()
    while todo := [key for key in asked if key not in done]:
        done.add(key := todo[0])
        wrong = [] if best is None else _wrong(best, real)
        for guess in _guesses(key, values, wrong, is_needed=best is None):
            count, tried = len(asked), steady({**options, key: guess})
            if tried is not None and best is not None:
                switches |= {path for path in tried if best.get(path, tried[path]) != tried[path]}
                if not set(_wrong(tried, real)) < set(_wrong(best, real)) or _lost(best, tried):
                    continue
            elif best is not None or (tried is None and len(asked) == count):
                continue
            options[key], best = guess, tried
    return Start(options, frozenset(switches), bool(asked) and _deals_by_np_random(frozen))


def has_drawn_nothing(env: object) -> bool:
    """Whether a Gymnasium env's generator is still as it was seeded."""
    own = vars(base_of(env))
    generator, seed = own.get("_np_random"), own.get("_np_random_seed")
    if generator is None or not isinstance(seed, int) or seed < 0:
        return generator is None
    return generator.bit_generator.state == np.random.PCG64(seed).state


def _deals_by_np_random(frozen: Frozen) -> bool:
    with contextlib.suppress(Exception):
        copy, before = frozen.thaw(0), frozen.dice.fingerprint()
        copy.reset(seed=0)
        is_only_one = isinstance(copy, gymnasium.Env) and frozen.dice.fingerprint() == before
        return is_only_one and not has_drawn_nothing(copy)
    return False


def _wrong(steady: Table, real: Table) -> list[Path]:
    return [path for path, value in steady.items() if real.get(path, value) != value]


def _lost(before: Table, after: Table) -> bool:
    """Whether options have changed which attributes are left to chance."""
    return before.keys() != after.keys()


def _guesses(
    key: str, values: Mapping[Path, Any], wrong: list[Path], is_needed: bool
) -> Iterator[object]:
    """Attributes that are named like the option come first."""
    words = set(str(key).lower().split("_")) - {""}
    alike = [path for path in values if words & set(str(path[-1]).lower().split("_"))]
    alike.sort(key=lambda path: str(path[-1]).strip("_") != key)
    paths = [*alike, *wrong, *(values if is_needed else ())]
    yield from (values[path] for path in [*dict.fromkeys(paths)][:_MOST_GUESSES])
    yield from (True, False)
