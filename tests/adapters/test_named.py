"""The option `hidden` redraws named attributes so that they fit all that the player has seen."""

import collections
import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from mcps_adapters.hidden.named import deals, redraw, shuffler
from mcps_adapters.routes import RouteOptions, Router
from mcps_agents import make_agent, play_match
from tests.adapters.test_secrets import Deck, RolledAhead
from tests.adapters.toys import Nim, begun


class Pointer(gymnasium.Env):
    """Call whether the next of eight cards is higher. The deck keeps the cards that were shown."""

    action_space, observation_space = spaces.Discrete(2), spaces.Discrete(8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.deck, self.place = self.np_random.permutation(8), 0
        return int(self.deck[0]), {}

    def step(self, action):
        self.place += 1
        last, card = self.deck[self.place - 1 : self.place + 1]
        return int(card), float(action == (card > last)), self.place == 7, False, {}


class Ship(gymnasium.Env):
    """Shoot at a row of eight cells, of which a ship covers three. A miss costs 1."""

    action_space, observation_space = spaces.Discrete(8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        bow = self.np_random.integers(6)
        self.cells = np.isin(range(8), range(bow, bow + 3))
        self.afloat, self.shots = self.cells.copy(), []
        return 0, {}

    def step(self, action):
        is_hit, self.afloat[action] = bool(self.afloat[action]), False
        self.shots.append(action)
        return int(is_hit), is_hit - 1.0, not self.afloat.any() or len(self.shots) == 9, False, {}


class Hands(Nim):
    """Each holds three of ten cards, and plays them face up. The rest are not kept anywhere."""

    def action_space(self, agent):
        return spaces.Discrete(10)

    def reset(self, seed=None, options=None):
        super().reset()
        deck, self.played = np.random.default_rng(seed).permutation(10).tolist(), []
        self.hands = {"a": sorted(deck[:3]), "b": sorted(deck[3:6])}

    def observe(self, agent):
        own = np.isin(range(10), self.hands[agent])
        return {"observation": np.stack([own, np.isin(range(10), self.played)]), "action_mask": own}

    def step(self, action):
        if self.terminations[mover := self.agent_selection]:
            self._was_dead_step(action)
            return
        self.hands[mover].remove(action)
        self.played.append(action)
        self.agent_selection = "b" if mover == "a" else "a"
        if len(self.played) == 6:
            lead = np.sign(np.sign(np.subtract(self.played[::2], self.played[1::2])).sum())
            self.rewards, self.terminations = {"a": lead, "b": -lead}, {"a": True, "b": True}


@pytest.fixture(autouse=True)
def fewer_samples(monkeypatch):
    monkeypatch.setattr(redraw, "_SAMPLES", 120)


def worlds(env, hidden, moves, read):
    """How often the search begins from each world, after the router has followed these moves."""
    router = Router(RouteOptions(hidden=hidden, redraws=True))
    player = getattr(env, "agent_selection", None)
    for move in moves:
        if getattr(env, "agent_selection", None) == player:
            router.open(env)
            router.note(move)
        env.step(move)
    simulator, rng, found = router.open(env).simulator, np.random.default_rng(0), []
    with simulator.searching():
        for _ in range(600):
            simulator.restart(rng)
            found.append(read(simulator.env))
    return collections.Counter(found)


def test_a_deck_keeps_the_cards_that_were_shown_and_only_those():
    deck = (env := begun(Pointer())).deck.tolist()
    found = worlds(env, "deck", [0, 1, 0, 1], lambda copy: tuple(copy.deck))
    assert set(found) == {(*deck[:5], *rest) for rest in itertools.permutations(deck[5:])}
    assert max(found.values()) < 600 / 3 and env.deck.tolist() == deck


def test_a_ship_stays_whole_and_lies_wherever_the_shots_allow():
    env = Ship()
    next(seed for seed in range(99) if env.reset(seed=seed) and env.cells[2:5].all())
    found = worlds(env, ["cells", "afloat"], [4, 6], lambda copy: copy.cells.argmax())
    assert set(found) == {2, 3} and min(found.values()) > 600 / 4


def test_a_hand_is_dealt_from_all_the_cards_that_the_player_has_not_seen():
    hands = (env := begun(Hands())).hands
    own, unseen = hands["a"][1:], set(range(10)) - {*hands["a"], hands["b"][1]}
    moves = [hands["a"][0], hands["b"][1]]
    found = worlds(env, "hands", moves, lambda copy: (*copy.hands["a"], *copy.hands["b"]))
    assert set(found) == {(*own, *pair) for pair in itertools.combinations(sorted(unseen), 2)}


def test_cards_that_are_shown_only_by_their_sum_are_not_given_away():
    class Sum(Pointer):
        def step(self, action):
            self.place += 1
            shown = self.deck[1] + self.deck[2] if self.place == 1 else 0
            is_right = self.place == 2 and action == self.deck[1] % 2
            return int(shown), float(is_right), self.place == 2, False, {}

    env = begun(Sum())
    env.deck[:] = 0, 3, 4, 1, 2, 5, 6, 7
    found = worlds(env, "deck", [0], lambda copy: tuple(copy.deck[1:3]))
    assert set(found) == {(first, 7 - first) for first in range(1, 7)}


def test_cards_that_an_observation_ties_together_do_not_depend_on_the_real_ones():
    class Sums(Pointer):
        """The first move shows two sums of six cards each, of which few deals have both."""

        def reset(self, *, seed=None, options=None):
            gymnasium.Env.reset(self, seed=seed)
            self.deck, self.place = self.np_random.permutation(40), 0
            return (0, 0), {}

        def step(self, action):
            self.place += 1
            is_right = self.place == 2 and action == self.deck[0] % 2
            sums = self.deck[:6].sum(), self.deck[6:12].sum()
            return sums, float(is_right), self.place == 2, False, {}

    found = []
    for first in [0, 1, 2, 3, 4, 30], [5, 6, 7, 8, 10, 4]:
        cards = [*first, 20, 33, 35, 37, 38, 39]
        (env := begun(Sums())).deck[:] = *cards, *sorted({*range(40)} - {*cards})
        found.append(worlds(env, "deck", [0], lambda copy: tuple(copy.deck)))
    assert found[0] == found[1]
    assert {(sum(deck[:6]), sum(deck[6:12])) for deck in found[0]} == {(40, 202)}


def test_a_card_that_lies_face_up_from_the_start_is_kept():
    class Upcard(Pointer):
        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.deck = self.np_random.integers(8, size=8)  # which is no pack
            return int(self.deck[0]), {}

    found = worlds(env := begun(Upcard()), "deck", [], lambda copy: tuple(copy.deck[:2]))
    assert {first for first, _ in found} == {env.deck[0]} and len(found) > 4


def test_a_card_that_was_shown_and_then_shuffled_away_is_not_kept():
    class Shells(Pointer):
        def step(self, action):
            is_right = self.place == 1 and action == self.deck[0] % 2
            self.deck, self.place = self.np_random.permutation(self.deck), self.place + 1
            return 0, float(is_right), self.place == 2, False, {}

    assert len(worlds(begun(Shells()), "deck", [0], lambda copy: copy.deck[0])) == 8


@pytest.mark.filterwarnings("ignore:This env is so slow")
def test_a_short_time_gets_few_deals_and_a_count_of_playouts_gets_all():
    counts = []
    for budget in {"seconds": 0.001}, {"playouts": 2}:
        (agent := make_agent("uct", hidden="deck", **budget)).act(env := begun(Pointer()))
        simulator, rng, decks = agent.searcher.open(env).simulator, np.random.default_rng(0), set()
        with simulator.searching():
            for _ in range(200):
                simulator.restart(rng)
                decks.add(tuple(simulator.env.deck))
        counts.append(len(decks))
    assert 1 < counts[0] <= 8 and counts[1] > 60


@pytest.mark.parametrize(("kind", "hidden"), [(Pointer, "deck"), (Ship, "cells+afloat")])
def test_two_games_that_have_looked_the_same_get_the_same_search(kind, hidden, monkeypatch):
    monkeypatch.setattr(shuffler, "DRAWS", 24)
    monkeypatch.setattr(deals, "_CHAINS", 8)
    results, seen = [], collections.defaultdict(dict)
    for seed in range(200):
        first, _ = (env := kind()).reset(seed=seed)
        view = first, *(env.step(move)[:2] for move in (0, 1))
        seen[view][repr(vars(env)[hidden.split("+")[0]])] = seed
    for seed in [*max(seen.values(), key=len).values()][:2]:
        agent = make_agent(f"uct:hidden={hidden},playouts=60,seed=0")
        env.reset(seed=seed)
        for move in 0, 1:
            agent.prepare(env)
            agent.searcher.router.note(move)
            env.step(move)
        results.append(agent.search(env).direct.mean)
    assert np.array_equal(*results, equal_nan=True)


def test_an_agent_counts_the_cards():
    env, agent = begun(Pointer()), make_agent("uct:hidden=deck,horizon=1,playouts=200,seed=0")
    env.deck[:] = 1, 0, 2, 3, 4, 7, 6, 5  # only lower cards are gone when the 3 is shown
    for _ in range(3):
        env.step(agent.act(env))
    assert agent.search(env).direct.mean.tolist() == [0, 1]


def test_a_match_takes_the_names_in_a_players_text():
    player = "uct:hidden=hands,playouts=20"
    assert play_match(Hands, player, "random", games=2, workers=0, seed=0).games == 2


def test_the_refusal_gives_the_names_and_too_few_are_refused():
    with pytest.raises(ValueError, match="hidden='deck' to have that redrawn"):
        make_agent("uct").act(begun(Deck()))

    class Two(Deck):
        def prepare(self, seed):
            super().prepare(seed)
            self.shift = self.np_random.integers(4)

        def draw(self):
            return (super().draw() + self.shift) % 4

    with pytest.raises(ValueError, match=r"redraws too little.*hidden='deck\+shift'"):
        make_agent("uct:hidden=deck").act(begun(Two()))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (Deck, {"hidden": "dek"}, "Did you mean 'deck'"),
        (Deck, {"hidden": 3}, "must name attributes"),
        (Deck, {"hidden": "deck", "resample": print}, "only one of them"),
        (RolledAhead, {"hidden": "next"}, "always gives next the same value.*resample="),
    ],
)
def test_names_that_cannot_serve_are_an_error(kind, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_agent("uct", **options).act(begun(kind()))
