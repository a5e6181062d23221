"""Secrets are found by experiment, and open games are not mistaken for games with secrets."""

import pickle
import random

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseWrapper

from mcps_adapters import register_twin
from mcps_adapters.hidden import experiments, streams
from mcps_agents import OpponentEnv, UCTAgent, make_agent, play_match, self_play
from mcps_envs import GAME_OVER, GameEnv, Rules, new_state
from tests.adapters.toys import Hooks, Nim, PerfectTicTacToe, begun, gym, stock
from tests.cli.ported import Rolls, RollsPort

DEAL, CHANCE, MOVE = "a deal that", "chance that is drawn before", "a move that another"


@pytest.fixture(autouse=True)
def verdicts_that_do_not_depend_on_the_cpu(monkeypatch):
    monkeypatch.setattr(experiments, "SECONDS", 60)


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


@pytest.mark.parametrize("name", ["CartPole", "MountainCar", "Acrobot", "FrozenLake", "Taxi"])
def test_gymnasiums_open_envs_are_searched(name):
    assert search(gym(name)).playouts == 2


def test_a_wrapper_that_hides_the_speeds_makes_a_secret():
    env = gymnasium.wrappers.TransformObservation(gym("CartPole"), lambda seen: seen[::2], None)
    with refused(DEAL):
        search(begun(env))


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


def test_an_option_of_the_same_class_decides_and_each_is_tried_once():
    resets = []

    class Either(Deck):
        note = resets.append

        def __init__(self, is_secret):
            self.is_secret = is_secret

        def draw(self):
            return super().draw() if self.is_secret else 0

    Either.prepare = lambda env, seed: env.note(seed) or Deck.prepare(env, seed)
    for most in 1_000, 3:
        resets.clear()
        search(begun(Either(False)))
        assert 1 < len(resets) <= most
        with refused(DEAL):
            search(begun(Either(True)))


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


def test_the_experiment_leaves_the_env_and_all_that_copies_share_as_they_were():
    class Sharing(Deck):
        table = np.zeros(1)

        def prepare(self, seed):
            global GOAL
            random.shuffle(PILE)
            self.deck, Sharing.seed, self.table[0], GOAL = PILE[:], seed, np.random.rand(), seed

    def everything():
        shared = PILE, GOAL, Sharing.seed, Sharing.table
        return pickle.dumps((vars(env), shared, random.getstate(), np.random.get_state()))

    env = begun(Sharing(), [1])
    before = everything()
    with refused(DEAL):
        search(env)
    assert everything() == before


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
def test_a_large_hand_is_a_secret_unless_it_is_shown(shuffle):
    with refused(DEAL):
        search(begun(Tricks(SHUFFLES[shuffle], False)))
    assert search(begun(Tricks(SHUFFLES[shuffle], True))).playouts == 2


def test_the_seeds_of_a_stream_give_the_generators_its_state():
    stream = streams.new_stream(np.random.default_rng(0))
    *_, number, key = streams.StreamDice().seeds(stream)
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

    def __init__(self, size=13, is_open=False):
        start = new_state(2, cards=(np.int8, (2, size)), moves=np.int64, bet=np.int64)
        super().__init__(WAR, start, 2, spaces.Box(0, 51, (2, size), np.int8), {})
        self.is_open = is_open

    def deal(self, state, rng):
        state.cards[:] = rng.permutation(52)[: state.cards.size].reshape(2, -1)

    def planes(self, state, player):
        return state.cards[[player, 1 - player if self.is_open else player]]


@pytest.mark.parametrize("size", [1, 4, 13, 20])
def test_a_compiled_deal_of_any_size(size):
    with refused(DEAL):
        search(begun(War(size)))
    assert search(begun(War(size, is_open=True))).route == "compiled"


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
    env = begun(Pennies(AT_THE_END, True))
    env.resample_hidden = lambda agent, rng: None
    with refused(MOVE):
        search(env)


def test_the_flag_counts_where_no_experiment_can_be_made():
    env = begun(Pennies(AT_ONCE, True))
    env.lines = (line for line in "")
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
