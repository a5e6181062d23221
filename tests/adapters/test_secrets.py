"""Secrets are found by experiment, and open games are not mistaken for games with secrets."""

import contextlib
import dataclasses
import logging
import os
import pickle
import random
import secrets
import sqlite3
import tempfile
import threading
import time
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseWrapper

import mcps_envs
from mcps_adapters import isolation, register_twin
from mcps_adapters.hidden.secrets import Cover
from mcps_adapters.hidden.trials import experiment, games, streams, suspects, verdicts
from mcps_agents import OpponentEnv, UCTAgent, make_agent, play_match, self_play
from mcps_agents.arena import referee
from mcps_agents.play.entrants import freeze
from mcps_envs import GAME_OVER, GameEnv, Rules, new_state
from mcps_envs.native.random import below
from tests.adapters.toys import Hooks, Nim, PerfectTicTacToe, begun, gym, stock
from tests.cli.ported import Rolls, RollsPort

DEAL, CHANCE, MOVE = "a deal that", "chance that is drawn before", "a move that another"


@pytest.fixture(autouse=True)
def verdicts_that_do_not_depend_on_the_cpu(monkeypatch):
    monkeypatch.setattr(experiment, "SECONDS", 60)
    monkeypatch.setattr(experiment, "WALL_SECONDS", 60)
    monkeypatch.setattr(suspects, "SECONDS", 60)


def search(env, **options):
    return UCTAgent(playouts=2, horizon=3, **options).search(env, player=getattr(env, "seat", None))


def refused(what):
    return pytest.raises(ValueError, match=f"it holds {what}.*resample=.*allow_peeking=True")


class Calls(gymnasium.Env):
    """Call six numbers below four, each of which is shown afterwards."""

    action_space = observation_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.turn = 0  # which is not observed
        return self.prepare(seed) or 0, {}

    def prepare(self, seed):
        pass

    def draw(self):
        return self.np_random.integers(4)

    def step(self, action):
        number, self.turn = int(self.draw()), self.turn + 1
        return number, float(action == number), self.turn == 6, False, {}


class Deck(Calls):
    def prepare(self, seed):
        self.deck = self.np_random.permutation(8).tolist()

    def draw(self):
        return self.deck.pop() % 4


class HookedDeck(Hooks, Deck):
    pass


class UnseededDeck(Deck):
    def prepare(self, seed):
        self.deck = np.random.default_rng().permutation(8).tolist()


class StoredSeed(Calls):
    def prepare(self, seed):
        self.key = seed

    def draw(self):
        return random.Random(self.key + self.turn).randrange(4)


class Loaded(Calls):
    """Only the odds are secret."""

    def prepare(self, seed):
        self.favourite = self.np_random.integers(4)

    def draw(self):
        return self.favourite if self.np_random.random() < 0.7 else super().draw()


class RolledAhead(Calls):
    def prepare(self, seed):
        self.next = 0

    def draw(self):
        number, self.next = self.next, super().draw()
        return number


class Bag(Deck):
    """The order of the deck is unseen, but has no say in the odds."""

    def draw(self):
        return self.deck.pop(self.np_random.integers(len(self.deck))) % 4


class ShownOnce(Calls):
    """Only the first observation tells the offset, and the player must remember it."""

    def prepare(self, seed):
        self.offset = int(self.np_random.integers(4))
        return self.offset

    def draw(self):
        return (self.offset + 1) % 4 if self.turn == 5 else 0


class LeakedInInfo(Deck):
    def reset(self, **options):
        return super().reset(**options)[0], {"deck": self.deck[:]}


class UnusedSecret(Calls):
    def prepare(self, seed):
        self.colour = self.np_random.random()


@pytest.mark.parametrize(
    ("kind", "what"),
    [
        *((kind, DEAL) for kind in (Deck, HookedDeck, LeakedInInfo, StoredSeed, Loaded)),
        (RolledAhead, CHANCE),
    ],
)
def test_a_secret_of_one_players_game_is_refused(kind, what):
    with refused(what):
        search(begun(kind()))
    assert search(begun(kind()), allow_peeking=True).playouts == 2


def test_a_deal_that_ignores_the_seed_is_refused():
    with refused(DEAL):
        search(begun(UnseededDeck()))


@pytest.mark.parametrize("kind", [Calls, Bag, ShownOnce, UnusedSecret])
def test_what_the_history_tells_or_that_changes_no_odds_is_no_secret(kind):
    assert search(begun(kind())).playouts == 2


def test_the_operating_systems_entropy_is_chance_that_a_trial_can_repeat():
    def draws():
        games.tame_the_process()
        return [
            (random.seed(seed), os.urandom(8), secrets.randbits(64), random.Random().random())
            for seed in (0, 0, 1)
        ]

    first, again, other = isolation.isolated(draws, 60)
    assert first == again and set(first) & set(other) == {None}


@pytest.mark.parametrize("name", ["CartPole", "FrozenLake"])
def test_the_experiment_finds_nothing_in_gymnasiums_open_envs(name):
    assert verdicts.of_copies(gym(name), Cover())[:2] == (None, None)


def test_a_wrapper_that_hides_the_speeds_makes_a_secret():
    env = gymnasium.wrappers.TransformObservation(gym("CartPole"), lambda seen: seen[::2], None)
    with refused(DEAL):
        search(begun(env))


def test_a_float_that_is_shown_only_after_the_first_move_is_a_secret():
    class Drift(gymnasium.Env):
        action_space, observation_space = spaces.Discrete(2), spaces.Box(-np.inf, np.inf, (1,))

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.place = self.np_random.uniform(-0.1, 0.1)
            return np.zeros(1), {}

        def step(self, action):
            self.place += 2 * action - 1
            return np.array([self.place]), -abs(self.place), False, False, {}

    with refused(DEAL):
        search(begun(Drift()))


def with_noise(entries):
    class Noisy(gymnasium.ObservationWrapper):
        def observation(self, seen):
            return seen[entries] + self.np_random.normal(0, 0.2, 4)[entries]

    return begun(Noisy(gym("CartPole")))


def test_speeds_that_noise_drowns_for_many_moves_are_a_secret():
    with refused(DEAL):
        search(with_noise([0, 2]))


def test_a_state_that_is_all_shown_through_noise_is_a_secret():
    with refused(f"{DEAL} is not shown as it is, in state"):
        search(with_noise([0, 1, 2, 3]))


class Puzzle(gymnasium.Env):
    """Name the digit of a cell. The clue tells them all, but no experiment can know that."""

    action_space, observation_space = spaces.Discrete(24), spaces.Discrete(2**32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.digits, self.turn = np.random.default_rng(hash((seed, 1)) % 999).integers(3, size=8), 0
        self.clue = int(self.digits @ 7 ** np.arange(8))
        return self.show(), {}

    def show(self):
        return self.clue

    def step(self, action):
        self.turn += 1
        return self.show(), float(self.digits[action // 3] == action % 3), self.turn == 9, False, {}


def test_a_stored_solution_is_refused_unless_it_is_shown():
    class Shown(Puzzle):
        def show(self):
            return self.digits.copy()

    with refused(f"{DEAL} is not shown.*hidden='digits'"):
        search(begun(Puzzle()))
    assert search(begun(Shown())).playouts == 2


def test_an_env_that_dies_in_an_edited_state_is_not_refused_for_that():
    class Brittle(Puzzle):
        def step(self, action):
            if self.clue != self.digits @ 7 ** np.arange(8):
                os._exit(1)
            return super().step(action)

    assert search(begun(Brittle())).playouts == 2


def test_a_wrapped_game_of_pettingzoo_is_searched():
    class Wrapper(BaseWrapper):
        def step(self, action):
            super().step(action)

    assert search(begun(Wrapper(stock("tictactoe")))).route == "snapshot"


def test_an_opponent_that_is_drawn_from_a_list_is_no_secret():
    env = OpponentEnv(stock("tictactoe"), [PerfectTicTacToe(), "random"], seat="first")
    assert search(begun(env)).playouts == 2


def test_a_redraw_lets_the_game_be_played_with_its_true_odds():
    class Fair(Deck):
        def resample_hidden(self, agent, rng):
            self.deck = rng.permutation(sorted(self.deck)).tolist()

    result = UCTAgent(playouts=800, horizon=1, exploration=9, seed=0).search(begun(Fair()))
    assert result.direct.mean == pytest.approx([0.25] * 4, abs=0.1)


@pytest.fixture
def experiments(monkeypatch):
    """A list that grows by one with each experiment."""
    made, isolated = [], isolation.isolated
    monkeypatch.setattr(verdicts, "_isolated", lambda f: made.append(f) or isolated(f, 60))
    return made


def test_an_option_of_the_same_class_decides_and_each_is_tried_once(experiments):
    class Either(Deck):
        def __init__(self, is_secret):
            self.is_secret, self.run, self.begun_at = is_secret, uuid.uuid4().hex, time.time()

        def draw(self):
            return super().draw() if self.is_secret else 0

    for _ in range(3):
        search(env := begun(Either(False)))
        with refused(DEAL):
            search(begun(Either(True)))
    env.is_secret = True
    with refused(DEAL):
        search(env)
    assert len(experiments) == 2


@pytest.mark.parametrize("values", [(1, 0), ([1], [2], [3], [0])], ids=["id", "list"])
def test_an_open_envs_verdict_is_not_taken_for_other_options(values):
    class Levels(Deck):
        def __init__(self, level_id):
            self.level_id, self.deck = level_id, None

        def draw(self):
            return 0 if np.any(self.level_id) else super().draw()

        def prepare(self, seed):
            super().prepare(seed)
            self.deck *= not np.any(self.level_id)

    for value in values[:-1]:
        search(begun(Levels(value)))
    with refused(DEAL):
        search(begun(Levels(values[-1])))


def test_the_workers_of_a_match_are_told_the_verdict(experiments):
    class New(Nim):
        pass

    class Forgetful(ThreadPoolExecutor):
        def submit(self, job, *arguments):  # each begins as in a new process
            return super().submit(lambda: verdicts._by_kind.clear() or job(*arguments))

    with Forgetful(1) as executor:
        play_match(New, "uct:playouts=2", "random", games=2, executor=executor)
    assert len(experiments) == 1


def test_our_games_and_stock_envs_need_no_experiment(experiments):
    for env in gym("CartPole"), stock("leduc_holdem"), begun(mcps_envs.make("hex", board_size=3)):
        search(env)
    assert not experiments


@pytest.mark.skipif(gymnasium.__version__ < "1.2", reason="it came with Gymnasium 1.2")
def test_taxis_fickle_passenger_is_a_secret():
    with refused("whether the passenger"):
        search(gym("Taxi", fickle_passenger=True))


# Open envs that are easily mistaken


class Corridor(gymnasium.Env):
    """Walk to a goal, which is observed only if the option `shown` says so."""

    action_space, observation_space = spaces.Discrete(2), spaces.MultiDiscrete([6, 6])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        options = options or {}
        self.shows, self.place = options.get("shown", False), 0
        self.goal = options["goal"] if "goal" in options else int(self.np_random.integers(1, 6))
        return (self.place, self.goal * self.shows), {}

    def step(self, action):
        self.place = min(max(self.place + 2 * action - 1, 0), 5)
        is_there = self.place == self.goal
        return (self.place, self.goal * self.shows), float(is_there), is_there, False, {}


def test_the_options_of_the_last_reset_decide():
    env = Corridor()
    for options in {"shown": True}, {"goal": 4}:
        env.reset(seed=1, options=options)
        assert search(env).playouts == 2
        with refused(DEAL):
            search(begun(env))


@pytest.mark.parametrize("is_secret", [False, True])
def test_a_reset_that_needs_an_option_is_tried_with_it(is_secret):
    class Demanding(Corridor):
        def reset(self, *, seed=None, options=None):
            self.level = options["level"] + 0
            return super().reset(seed=seed, options={"shown": not is_secret})

    (env := Demanding()).reset(seed=1, options={"level": 3})
    with refused(DEAL) if is_secret else contextlib.nullcontext():
        search(env)


class Draft(Nim):
    """Each takes from a row of cards, which all can see. The higher sum wins."""

    def reset(self, seed=None, options=None):
        super().reset()
        self.row, self.lead = np.random.default_rng(seed).integers(1, 5, 3), 0

    def observe(self, agent):
        return {"observation": self.row.copy(), "action_mask": self.row > 0}

    def take(self, count):
        self.lead += self.row[count - 1] * (1 if self.agent_selection == "a" else -1)
        self.row[count - 1] = 0
        self.stones = 9 * self.row.any()

    def step(self, action):
        super().step(action)
        if not self.stones:
            self.rewards = {"a": np.sign(self.lead), "b": -np.sign(self.lead)}


class OwnRows(Draft):
    """Each takes the next card of their own row, and the env shows everyone that of the mover."""

    def reset(self, seed=None, options=None):
        super().reset(seed)
        self.other = np.random.default_rng(None if seed is None else seed + 99).integers(1, 5, 3)

    def observe(self, agent):
        return {"observation": self.row.copy(), "action_mask": np.cumsum(self.row > 0) == 1}

    def take(self, count):
        super().take(count)
        self.row, self.other, self.stones = self.other, self.row, 9 * self.other.any()


def test_a_player_sees_the_table_during_the_others_turn_but_not_their_hand():
    assert search(begun(Draft())).playouts == 2
    with refused(DEAL):
        search(begun(OwnRows()))


class Crowd(Calls):
    """Three walkers on a ring, all in view, step at random in the order of an unseen list."""

    def prepare(self, seed):
        self.walkers = self.np_random.permutation(5)[:3].tolist()
        return sum(2**place for place in self.walkers)

    def draw(self):
        for walker, place in enumerate(self.walkers):
            if (new := (place + self.np_random.integers(2)) % 5) not in self.walkers:
                self.walkers[walker] = int(new)
        return sum(2**place for place in self.walkers)


class DeckAndDie(Deck):
    def draw(self):
        return 2 * super().draw() + self.np_random.integers(2)


def test_the_order_of_a_list_is_a_secret_only_where_it_decides():
    assert search(begun(Crowd())).playouts == 2
    with refused(DEAL):
        search(begun(DeckAndDie()))


@pytest.mark.parametrize(
    ("name", "coarsen"),
    [
        ("CartPole", lambda seen: seen.round(2)),
        ("MountainCar", lambda seen: int(seen[0] // 0.09) * 20 + int(seen[1] // 0.007)),
    ],
)
def test_an_observation_may_round_its_floats(name, coarsen):
    env = gymnasium.wrappers.TransformObservation(gym(name), coarsen, None)
    assert search(begun(env)).playouts == 2


# Experiments that cannot be made


def failing(kind, fail, *arguments):
    class Failing(kind):
        def reset(self, **options):
            if os.getpid() != self.process:
                fail()
            return super().reset(**options)

    Failing.process = os.getpid()
    return begun(Failing(*arguments))


@pytest.mark.parametrize(
    ("fail", "reason"), [(lambda: 1 / 0, "ZeroDivisionError"), (os.abort, "its process died")]
)
def test_an_env_that_cannot_be_tried_must_be_for_one_and_without_chance(fail, reason):
    class Counting(gymnasium.Env):
        action_space = observation_space = spaces.Discrete(2)

        def reset(self, **options):
            return 0, {}

        def step(self, action):
            return 0, action, True, False, {}

    with refused(f"what may be a secret.*{reason}"):
        search(failing(Deck, fail))
    assert search(failing(Counting, fail)).playouts == 2
    with refused(f"what may be a move.*{reason}"):
        search(failing(Nim, fail))


def test_a_new_interpreter_finds_the_secret_and_redraws_it(monkeypatch):
    class Shipped(Deck):
        pass

    monkeypatch.setattr(isolation.process, "FORKS", False)
    with refused(DEAL):
        search(env := begun(Shipped()))
    monkeypatch.setattr(verdicts, "_isolated", lambda experiment: verdicts.Verdict())
    assert search(env, hidden="deck").playouts == 2


def test_a_fork_does_not_make_python_repeat_a_warning():
    with warnings.catch_warnings(record=True, action="default") as caught:
        for _ in range(3):
            isolation.isolated(int, 60)
            warnings.warn("Once", stacklevel=1)
    assert len(caught) == 1


def test_an_env_that_sleeps_is_tried_without_its_sleep():
    with refused(DEAL):
        search(failing(Deck, lambda: time.sleep(1_000)))


def test_the_wall_clock_ends_the_trials_of_an_env_that_waits(monkeypatch):
    monkeypatch.setattr(experiment, "WALL_SECONDS", 0.003)
    with refused("what may be a secret.*too slow"):
        search(failing(Calls, lambda: threading.Event().wait(0.04)))


def test_a_match_does_not_charge_the_experiment_to_a_players_move(monkeypatch):
    agent, times = UCTAgent(playouts=2), []

    class Mine:
        def act(self, env):
            times.append("move")
            return agent.act(env)

    class New(Nim):
        pass

    monkeypatch.setattr(
        verdicts, "_isolated", lambda f: times.append("trial") or verdicts.Verdict()
    )
    limits = {"max_moves": 99, "engine_timeout": 60, "move_timeout": 60, "start_timeout": 60}
    fixture = referee.Fixture(0, 0, freeze(New), (b"", b""), ("a", "b"), 0, 0, (1, 2), **limits)
    monkeypatch.setattr(referee, "thaw", lambda *_: Mine())
    assert referee.play_game(fixture).ending == "rules"
    assert times[:2] == ["trial", "move"] and times.count("trial") == 1


# What a search does about a secret


def test_a_redraw_that_leaves_a_secret_is_refused():
    def all_but_the_top(env, rng):
        env.deck[:-1] = rng.permutation(sorted(env.deck[:-1])).tolist()

    with refused(f"{DEAL}.*resample redraws too little"):
        search(begun(Deck()), resample=all_but_the_top)


def test_a_port_that_rolls_its_own_dice_is_honest_unless_it_reads_the_envs():
    class Prerolled(Rolls):
        def reset(self, **options):
            first = super().reset(**options)
            self.rolls = self.np_random.integers(4, size=12).tolist()
            return first

        def step(self, action):
            self.left = max(self.left - 1 - action * self.rolls.pop(), 0)
            return np.int8([self.left]), -1.0, self.left == 0, False, {}

    def read(env, state):
        state.left = env.left

    def read_all(env, state):
        state.left, state.rewards[0] = env.left, hash(tuple(env.rolls))

    register_twin(Prerolled, RollsPort, read=read_all)
    with refused(DEAL):
        search(begun(Prerolled()))
    register_twin(Prerolled, RollsPort, read=read)
    assert search(begun(Prerolled())).route == "twin"


PILE, GOAL = list(range(8)), 0


def test_the_experiment_leaves_the_env_and_the_world_as_they_were(tmp_path, capfd):
    logger, levels = logging.getLogger("secrets"), iter(range(50))

    class Sharing(Deck):
        table, log = np.zeros(1), (tmp_path / "log").open("w")

        def prepare(self, seed):
            global GOAL
            random.shuffle(PILE)
            self.deck, Sharing.seed, self.table[0], GOAL = PILE[:], seed, np.random.rand(), seed
            Sharing.log.close()
            Sharing.log = (tmp_path / "log").open("w")
            logger.handlers = [logging.NullHandler()]
            np.savetxt(tmp_path / "deck", self.deck)
            tempfile.mkdtemp(dir=tmp_path)
            with contextlib.closing(sqlite3.connect(tmp_path / "games")) as base, base:
                base.execute("CREATE TABLE IF NOT EXISTS games (level)")
                base.execute("INSERT INTO games VALUES (?)", [next(levels)])
            print("A new game")

    def everything():
        shared = PILE, GOAL, Sharing.seed, Sharing.table, Sharing.log.closed, id(logger.handlers[0])
        files = {path.name: path.is_file() and path.read_bytes() for path in tmp_path.iterdir()}
        return pickle.dumps((vars(env), shared, random.getstate(), np.random.get_state())), files

    env = begun(Sharing(), [1])
    before = everything()
    with refused(DEAL):
        search(env)
    assert everything() == before and next(levels) == 1
    assert capfd.readouterr().out == "A new game\n"
    Sharing.log.close()


# Deals so large that no two look alike


def by_global(seed):
    if seed is not None:
        np.random.seed(seed)
    return np.random.permutation(52).tolist()


SHUFFLES = {
    "default_rng": lambda seed: np.random.default_rng(seed).permutation(52).tolist(),
    "Random": lambda seed: random.Random(seed).sample(range(52), 52),
    "RandomState": lambda seed: np.random.RandomState(seed).permutation(52).tolist(),
    "global": by_global,
}


class Tricks(Nim):
    """Each has 13 cards, and plays one of their three lowest."""

    def __init__(self, shuffle, is_open):
        super().__init__(1_000)
        self.shuffle, self.is_open = shuffle, is_open

    def reset(self, seed=None, options=None):
        super().reset()
        deck, self.played = self.shuffle(seed), []
        self.hands = {"a": sorted(deck[:13]), "b": sorted(deck[13:26])}

    def observation_space(self, agent):
        cards = spaces.Box(0, 1, (3, 52), np.int8)
        return spaces.Dict(observation=cards, action_mask=spaces.MultiBinary(3))

    def observe(self, agent):
        cards = np.zeros((3, 52), np.int8)
        for row, (owner, hand) in enumerate([*self.hands.items(), (agent, self.played)]):
            if self.is_open or owner == agent:
                cards[row, hand] = 1
        return {"observation": cards, "action_mask": np.ones(3, np.int8)}

    def take(self, count):
        self.played.append(self.hands[self.agent_selection].pop(count - 1))
        self.stones = 9 * (len(self.played) < 20)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_a_large_hand_is_a_secret(shuffle):
    with refused(DEAL):
        search(begun(Tricks(SHUFFLES[shuffle], False)))


def test_a_large_hand_that_is_shown_is_no_secret():
    assert search(begun(Tricks(SHUFFLES["Random"], True))).playouts == 2


def test_the_seeds_of_a_stream_give_the_generators_its_state():
    stream = streams.new_stream(np.random.default_rng(0))
    number, key = (streams.StreamDice().seed(way, stream) for way in (2, 3))
    assert random.Random(number).getstate()[1][1:-1] == tuple(stream[1:])
    assert np.array_equal(np.random.RandomState(key).get_state()[1][1:], stream[1:])


def war_moves(state, mask):
    mask[:] = 1


def war_play(state, action):
    state.moves += 1
    state.player = state.moves % 2
    if state.moves == 2:
        is_higher = state.cards[0].sum() > state.cards[1].sum()
        state.rewards[1], state.player = 1 if action == is_higher else -1, GAME_OVER
    else:
        state.bet = action


WAR = Rules(legal_moves=war_moves, play=war_play)


class War(GameEnv):
    name = "war"

    def __init__(self, size=20, is_open=False):
        start = new_state(2, cards=(np.int8, (2, size)), moves=np.int64, bet=np.int64)
        super().__init__(WAR, start, 2, spaces.Box(0, 51, (2, size), np.int8), {})
        self.is_open = is_open

    def deal(self, state, rng):
        state.cards[:] = rng.permutation(52)[: state.cards.size].reshape(2, -1)

    def planes(self, state, player):
        return state.cards[[player, 1 - player if self.is_open else player]]


def test_a_compiled_deal_of_many_cards():
    with refused(DEAL):
        search(begun(War()))
    assert search(begun(War(is_open=True))).route == "compiled"


def war_observe(state, player, planes):
    planes[0] = state.cards[player]


def war_redraw(state, player, rng):
    for place in range(state.cards.shape[1] - state.kept):
        state.cards[1 - player, place] = below(rng, 52)


@pytest.mark.parametrize("kept", [0, 1])
def test_a_compiled_redraw_must_leave_no_card(kept):
    class Redrawn(GameEnv):
        name = "war"

        def __init__(self):
            start = new_state(2, cards=(np.int8, (2, 2)), moves=np.int64, bet=np.int64, kept=int)
            start.kept = kept
            super().__init__(REDRAWN, start, 2, spaces.Box(0, 51, (1, 2), np.int8), {})

        def deal(self, state, rng):
            state.cards[:] = rng.integers(52, size=(2, 2))

    with refused(f"{DEAL}.*redraws too little") if kept else contextlib.nullcontext():
        assert search(begun(Redrawn())).route == "compiled"


REDRAWN = dataclasses.replace(WAR, observe=war_observe, resample_hidden=war_redraw)


@pytest.mark.parametrize("make", [War, lambda: Tricks(SHUFFLES["Random"], False)])
@pytest.mark.parametrize(
    "use",
    [
        lambda make: play_match(make, "uct:playouts=2", "random", games=2, workers=0),
        lambda make: self_play(make(), "uct:playouts=2", progress=False),
        lambda make: begun(OpponentEnv(make(), "uct:playouts=2", seat="second")),
        lambda make: make_agent("alphabeta").act(begun(make())),
    ],
    ids=["match", "self-play", "opponent", "alphabeta"],
)
def test_every_use_of_a_search_passes_the_gate(make, use):
    with pytest.raises(ValueError, match="hidden information"):
        use(make)


# Moves


class Pennies(Nim):
    """Both choose, and the second wins by matching. `shows` says when the first choice is seen."""

    def __init__(self, shows, is_flagged=False):
        super().__init__(3)
        self.shows, self.metadata = shows, {"is_parallelizable": is_flagged}

    def reset(self, seed=None, options=None):
        super().reset()
        self.choices = []

    def observe(self, agent):
        return self.choices[0] if len(self.choices) >= self.shows else 0

    def step(self, action):
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        self.choices.append(action)
        self.agent_selection = "b"
        if len(self.choices) == 2:
            self.rewards["b"] = float(action == self.choices[0])
            self.terminations = {"a": True, "b": True}


AT_ONCE, AT_THE_END, NEVER = 1, 2, 3


@pytest.mark.parametrize(
    ("shows", "flag"), [(AT_THE_END, False), (AT_THE_END, True), (NEVER, True)]
)
def test_a_move_that_the_other_cannot_see_is_refused(shows, flag):
    with refused(MOVE):
        search(begun(Pennies(shows, flag)))


@pytest.mark.parametrize(("shows", "flag"), [(AT_ONCE, False), (AT_ONCE, True), (NEVER, False)])
def test_public_moves_are_searched_whatever_the_flag(shows, flag):
    assert UCTAgent(playouts=9).act(begun(Pennies(shows, flag), [2])) == 2


def test_a_redraw_does_not_excuse_moves_that_are_pending():
    env = begun(Pennies(AT_THE_END, True), [1])
    env.resample_hidden = lambda agent, rng: None
    with refused(MOVE):
        search(env)


def test_the_flag_counts_where_no_experiment_can_be_made():
    env = failing(Pennies, lambda: 1 / 0, AT_ONCE, True)
    with refused("what may be the others' moves"):
        search(env)


class Hunt(ParallelEnv):
    """Both guess a number, which only the first can see unless the game is open."""

    possible_agents, seat = ("a", "b"), "b"

    def __init__(self, is_open):
        self.is_open = is_open

    def action_space(self, agent):
        return spaces.Discrete(3)

    observation_space = action_space

    def reset(self, seed=None, options=None):
        self.agents, self.number = ["a", "b"], random.Random(seed).randrange(3)
        return {"a": self.number, "b": self.number * self.is_open}, {"a": {}, "b": {}}

    def step(self, actions):
        rewards = {agent: float(action == self.number) for agent, action in actions.items()}
        self.agents, ends = [], dict.fromkeys(actions, True)
        return dict.fromkeys(actions, 0), rewards, ends, ends, {"a": {}, "b": {}}


def test_a_parallel_env_with_a_secret_from_one_agent_is_refused():
    with refused(DEAL):
        search(begun(Hunt(False)))
    assert search(begun(Hunt(True))).playouts == 2


@pytest.mark.parametrize("is_open", [False, True])
def test_a_move_in_a_parallel_env_that_the_other_never_sees_is_refused(is_open):
    class Hiding(Hunt):
        """The first hides at the start, and the second seeks in the next round."""

        def reset(self, seed=None, options=None):
            self.agents, self.number = ["a", "b"], None
            return {"a": 0, "b": 0}, {"a": {}, "b": {}}

        def step(self, actions):
            if self.number is not None:
                return super().step(actions)
            self.number, nothing = actions["a"], dict.fromkeys(actions, False)
            seen = {"a": self.number, "b": self.number * self.is_open}
            return seen, dict.fromkeys(actions, 0), nothing, nothing, {"a": {}, "b": {}}

    with contextlib.nullcontext() if is_open else refused(MOVE):
        assert search(begun(Hiding(is_open))).playouts == 2
