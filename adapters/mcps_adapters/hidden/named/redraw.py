"""Following each game that an agent plays, and drawing its hidden attributes before each move."""

import copy
import functools
import math
import pickle
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from mcps_adapters import isolation
from mcps_adapters.copying.chance import Dice
from mcps_adapters.hidden import attributes
from mcps_adapters.hidden.named.cards import Cards, Deal, Shown, look_alikes, shown_at_first
from mcps_adapters.hidden.named.deals import Chains, reach_of
from mcps_adapters.hidden.named.history import History, Move, moves_between, taken_up
from mcps_adapters.hidden.named.shuffler import Learnt, Shuffler
from mcps_adapters.hidden.redraws import Redraw
from mcps_adapters.hidden.trials import games, pairs, resets
from mcps_adapters.hidden.trials.games import Frozen, Game
from mcps_adapters.reading.layers import Env, name_of
from mcps_envs import checks

_LIMIT, _STUCK = 120.0, 4.0  # seconds
_MOST_GAMES = 256  # that one agent follows at a time
_SAMPLES, _FEW_SAMPLES = 300, 20  # of deals
_MOVES = 60  # of each of the few, in which a card that was shown may be replaced unseen
_SAMPLING = 2.0  # CPU seconds for those that only tell what the first observation shows
_FEWEST_DRAWS = 8  # that are made however short the time is
_WRITE_ONE = "Give the agent resample=, a function that redraws it, instead."


class _Prior(NamedTuple):
    """How an env deals the named attributes."""

    options: dict[str, Any]  # of its `reset`
    cards: Cards | None
    shown: Shown
    way: int | None = None
    reach: int = 0


class _Belief(NamedTuple):
    """All that the throw-away process hands back after one move, and is given again."""

    prior: _Prior
    moves: list[Move]  # since the first position that is remembered
    known: Learnt
    streams: list[np.ndarray]
    draws: list[bytes]  # each is a pickle of the attributes in which a game differs from the real


class _Followed:
    """One player's part in one env."""

    def __init__(self, first: Frozen) -> None:
        self.first = self.last = first
        self.belief: _Belief | None = None
        self.chosen: object = None


class NamedRedraws:
    """One agent's."""

    def __init__(self) -> None:
        self._followed: dict[tuple[int, object], _Followed] = {}  # whose snapshots hold their envs
        self.seconds = math.inf
        """After this long, a redraw makes do with the deals that it has."""

    def redraw(self, env: Env, player: object, names: Sequence[str]) -> Redraw:
        """For the present position of the env."""
        _check_names(env, names)
        now = Frozen(env, Dice())
        followed = self._followed.pop((id(env), player), None) or _Followed(now)
        self._followed[id(env), player] = followed
        if len(self._followed) > _MOST_GAMES:
            del self._followed[next(iter(self._followed))]
        if followed.belief is None or now.key != followed.last.key:
            seat = [*getattr(env, "possible_agents", [player])].index(player)
            update = functools.partial(_update, env, seat, names, followed, now, self.seconds)
            try:
                belief = isolation.isolated(update, _LIMIT, _STUCK)
            except isolation.Unfinished as error:
                text = f"hidden= cannot redraw {name_of(env)}, as {error}. {_WRITE_ONE}"
                raise ValueError(text) from None
            followed.first = followed.first if belief.moves else now
            followed.last, followed.belief, followed.chosen = now, belief, None
        return Redraw(functools.partial(_put_one, followed.belief.draws), "hidden=")

    def note(self, action: object) -> None:
        """The agent has chosen this, in the position that was opened last."""
        if self._followed:
            next(reversed(self._followed.values())).chosen = action


def _put_one(draws: list[bytes], env: Env, rng: np.random.Generator) -> None:
    attributes.put(env, pickle.loads(draws[rng.integers(len(draws))]))


def _check_names(env: Env, names: Sequence[str]) -> None:
    table = attributes.table(env, names)
    for name in names:
        if not any(attributes.is_named(path, [name]) for path in table):
            known = sorted({attributes.name_of(path) for path in table})
            raise checks.unknown("attribute in hidden=", name, (n for n in known if n[0] != "_"))


def _update(
    env: Env, seat: int, names: Sequence[str], followed: _Followed, now: Frozen, seconds: float
) -> _Belief:
    """Run in the throw-away process."""
    games.tame_the_process()
    fresh = _Belief(
        followed.belief.prior if followed.belief else _prior(env, names), [], {}, [], []
    )
    beliefs, end = [(fresh, now)], time.monotonic() + seconds
    if followed.belief and (moves := moves_between(followed.last, now, seat, followed.chosen)):
        beliefs.insert(
            0, (followed.belief._replace(moves=followed.belief.moves + moves), followed.first)
        )
    for belief, first in beliefs:  # to forget the history is the last resort
        drawn = _games(env, names, belief, History(first, belief.moves, seat), end)
        if draws := _changes(drawn, now, names):
            return belief._replace(draws=draws)
    raise isolation.Unfinished("no other deal was found that looks the same to the mover")


def _games(
    env: Env, names: Sequence[str], belief: _Belief, history: History, end: float
) -> Iterator[Game]:
    prior, rng = belief.prior, np.random.default_rng(len(belief.moves))
    real = attributes.named(taken_up(history.first).env, names)
    shown = look_alikes(prior.shown, real, bool(prior.cards and prior.cards.by_rows))
    if prior.cards:
        shuffler = Shuffler(prior.cards, history, real, shown, belief.known)
        for count, game in enumerate(shuffler.games(rng)):
            yield game
            if count + 1 >= _FEWEST_DRAWS and time.monotonic() > end:
                return
    else:
        chains = Chains(
            games.copying_dealer(env, prior.options), prior.way, prior.reach, names, history, shown
        )
        yield from chains.games(belief.streams, rng, end, _FEWEST_DRAWS)


def _prior(env: Env, names: Sequence[str]) -> _Prior:
    options, rng = resets.infer_start(env).options, np.random.default_rng(0)
    dealer = games.copying_dealer(env, options)

    def sample(game: Game) -> Deal:
        views = () if game.observes else game.turn.views.values()
        shown = np.concatenate([[0.0], *(part.ravel() for view in views for part in view.parts)])
        return Deal(attributes.named(game.env, names), shown[:64])

    def turns(seed: int) -> list[Deal]:
        game, seen = dealer.by_seed(seed), list[Deal]()
        while game.turn.views and len(seen) < _MOVES:
            seen.append(copy.deepcopy(sample(game)))
            try:
                game.step(pairs.chosen(game.turn, rng.random()))
            except Exception:  # an env may fail under random play
                break
        return seen

    deals = [sample(dealer.by_seed(seed)) for seed in range(_FEW_SAMPLES)]
    if len({tuple(map(attributes.digest, deal.values.values())) for deal in deals}) == 1:
        raise isolation.Unfinished(f"its reset always gives {' and '.join(names)} the same value")
    cards, shown, end = Cards.of(deals), Shown(), time.process_time() + _SAMPLING
    is_shown = len({deal.shown.tobytes() for deal in deals}) > 1
    has_stock = cards and any(pack.stock for pack in cards.packs)  # of which no card may be missed
    while len(deals) < _SAMPLES and (has_stock or (is_shown and time.process_time() < end)):
        deals.append(sample(dealer.by_seed(len(deals))))
    cards = cards and Cards.of(deals)
    if len(deals) == _SAMPLES:  # with fewer, a card might seem to be shown by chance
        shown = shown_at_first(
            deals, map(turns, range(_FEW_SAMPLES)), bool(cards and cards.by_rows)
        )
    if cards or (deal := pairs.heeding_a_stream(dealer, rng)) is None:
        return _Prior(options, cards, shown)
    return _Prior(options, None, shown, dealer.by_stream.index(deal), reach_of(deal, names))


def _changes(drawn: Iterable[Game], now: Frozen, names: Sequence[str]) -> list[bytes]:
    """Besides the named attributes, a game may differ in those that were filled from them."""
    real = attributes.digests(taken_up(now).env, names)

    @functools.cache
    def pickled(game: Game) -> bytes:
        own = attributes.digests(game.env, names)
        paths = [*attributes.differing(own, real)]
        # A key that only one of the two has is replaced with all of its dict.
        paths = [path if path in own and path in real else path[:-1] for path in paths]
        return cloudpickle.dumps(attributes.values_at(game.env, (p for p in paths if len(p) > 1)))

    return [*map(pickled, drawn)]
