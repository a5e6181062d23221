"""Ways in which two games that look alike may part, though the game keeps no secret."""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mcps_adapters.hidden import attributes
from mcps_adapters.hidden.attributes import Path
from mcps_adapters.hidden.trials.games import Dealer, Game, Saved
from mcps_adapters.hidden.trials.pairs import chosen
from mcps_adapters.hidden.trials.views import View

_FINEST_SHARE = 1 / 3  # of a number's range in play, within which an observation may round it
_GAMES, _MOVES = 6, 30  # in which those ranges are measured


class Glimpse(NamedTuple):
    """What an env shows a player while another is to move."""

    view: View
    position: Saved | None
    """It is given if the mover is shown the same, so that the view may be meant only for them."""


def glimpse(game: Game, player: int) -> Glimpse | None:
    if player not in game.turn.views:
        with contextlib.suppress(Exception):  # an env need not observe for one who is not to move
            view = View.of(game.observation(player), ())
            is_shared = any(view.observed == each.observed for each in game.turn.views.values())
            return Glimpse(view, game.save() if is_shared else None)
    return None


def has_watched(glimpses: Sequence[Sequence[Glimpse | None]], player: int) -> bool:
    """Whether the player could tell the two games apart during the others' turns."""
    for own, other in zip(*glimpses, strict=True):
        if own and other and own.view.observed != other.view.observed:
            if not (own.position and other.position):
                return True
            if _is_on_the_table([own.position, other.position], own.view.signs(other.view), player):
                return True
    return False


def _is_on_the_table(positions: list[Saved], signs: np.ndarray, player: int) -> bool:
    """Whether, after some other move, the player's own turn would have shown that difference."""
    for choice in np.linspace(0, 1, 6, endpoint=False):
        views = []
        for position in positions:
            game = position.resume(0)
            for _ in game.turn.rewards:
                if game.turn.views and player not in game.turn.views:
                    game.step(chosen(game.turn, choice))
            views.append(game.turn.views.get(player))
        later = views[0].signs(views[1]) if views[0] and views[1] else ()
        if len(later) == len(signs) and np.all((later == signs) | (signs == 0)):
            return True
    return False


@functools.cache
def shows_nothing(dealer: Dealer) -> bool:
    """An env that was written for search alone may observe a constant. Its moves are public."""
    rng, seen = np.random.default_rng(0), set[tuple[int, bytes]]()
    for seed in range(2 * _GAMES):
        game = dealer.by_seed(seed)
        for _ in range(_MOVES):
            seen.update((player, view.observed) for player, view in game.turn.views.items())
            for player in range(players := len(game.turn.rewards)):
                with contextlib.suppress(Exception):
                    seen.add((player, View.of(game.observation(player), ()).observed))
            if len(seen) > players:
                return False
            if not game.turn.views:
                break
            game.step(chosen(game.turn, rng.random()))
    return True


def differ_only_in_order(games: Sequence[Game]) -> bool:
    """Whether two states hold the same things, and only some lists have them in another order."""
    paths = attributes.differing(*(game.digests() for game in games))
    bags = []
    for game in games:
        values: list[Any] = [*map(game.table().get, paths)]
        if not all(isinstance(value, list) for value in values):
            return False
        bags.append([Counter(map(attributes.digest, each)) for each in values])
    return bool(paths) and bags[0] == bags[1]


class Rounding:
    """An observation that shows the state's floats coarsely, as bins or pixels do."""

    def __init__(self, dealer: Dealer) -> None:
        self._dealer = dealer

    def explains(self, games: Sequence[Game], jump: float) -> bool:
        """Whether two states differ only a little, in floats, and their views then jump apart.

        A speed that is not observed at all is different. It parts the views by small degrees, and
        one that is shown late parts them by its own gap exactly.
        """
        own, other = (game.table(deep=True) for game in games)
        paths = attributes.differing(*(game.digests(deep=True) for game in games))
        gaps = {}
        for path in paths:
            one, two = _floats(own.get(path)), _floats(other.get(path))
            if one is None or two is None or one.shape != two.shape:
                return False
            gaps[path] = abs(one - two)
        widest = max((g.max() for g in gaps.values()), default=0)
        if not gaps or jump < widest / 2 or math.isclose(jump, widest, rel_tol=1e-4):
            return False
        ranges = self._ranges
        return all(np.all(gaps[path] <= _FINEST_SHARE * ranges.get(path, 0)) for path in paths)

    @functools.cached_property
    def _ranges(self) -> dict[Path, np.ndarray]:
        rng, samples = np.random.default_rng(0), dict[Path, list[np.ndarray]]()
        for seed in range(_GAMES):
            game, choice = self._dealer.by_seed(seed), seed / _GAMES
            for turn in range(2 * _MOVES):
                for path, value in game.table(deep=True).items() if turn % 3 == 0 else ():
                    if (floats := _floats(value)) is not None:
                        samples.setdefault(path, []).append(floats)
                if not game.turn.views:
                    break
                choice = rng.random() if rng.random() < 0.1 else choice  # which goes further
                game.step(chosen(game.turn, choice))
        shaped = {p: each for p, each in samples.items() if len({v.shape for v in each}) == 1}
        return {path: np.ptp(each, axis=0) for path, each in shaped.items()}


def _floats(value: object) -> np.ndarray | None:
    if isinstance(value, float | np.floating | np.ndarray | tuple | list):
        with contextlib.suppress(ValueError):  # a ragged list
            if (array := np.array(value)).dtype.kind == "f" and array.size:
                return array
    return None
