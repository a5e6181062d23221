"""The planner neither foresees nor consumes the env's dice, and sees no hidden cards."""

import copy
import functools
import random
import subprocess
import sys

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from packaging.version import Version
from pettingzoo.classic.rlcard_envs import leduc_holdem
from pettingzoo.classic.rps import rps

from examples.resample_poker import redeal
from mcps_adapters.python.envs import digest
from mcps_adapters.reading.stock import FACTS, facts
from mcps_agents import MCPSAgent, OpponentEnv, StrongAgent
from tests.adapters.toys import Guess, Hooks, Nim, begun, gym, stock

RNG = np.random.default_rng()
COINS = {
    "np_random": lambda env: env.np_random.integers(2),
    "space": lambda env: env.action_space.sample(),
    "python": lambda env: env.others["python"][0].randrange(2),
    "legacy": lambda env: env.others["legacy"].randint(2),
    "global python": lambda env: random.randrange(2),
    "global numpy": lambda env: np.random.randint(2),
}


class CopyingHooks(Hooks, Guess):
    pass


class RewindingHooks(Guess):
    """Hooks that bring back every generator's state, as plain numbers."""

    def clone_state(self):
        python, legacy = self.others["python"][0], self.others["legacy"]
        own = self.np_random.bit_generator.state, self.action_space.np_random.bit_generator.state
        others = python.getstate(), legacy.get_state()
        return self.left, own, others, (random.getstate(), np.random.get_state())

    def restore_state(self, state):
        self.left, own, others, shared = state
        self.np_random = np.random.default_rng()
        self.np_random.bit_generator.state = own[0]
        self.action_space.seed(0)
        self.action_space.np_random.bit_generator.state = own[1]
        self.others["python"][0].setstate(others[0])
        self.others["legacy"].set_state(others[1])
        random.setstate(shared[0])
        np.random.set_state(shared[1])


def seeded(env, seed):
    env.reset(seed=seed)
    random.seed(seed)
    np.random.seed(seed)
    return env


@pytest.mark.parametrize("kind", [Guess, CopyingHooks, RewindingHooks])
@pytest.mark.parametrize("coin", COINS)
def test_the_dice_are_neither_foreseen_nor_consumed(kind, coin):
    env, means = kind(COINS[coin], rounds=2), []
    for seed in 1, 2:
        untouched = [seeded(env, seed).toss(env), *(env.toss(env) for _ in range(30))]
        agent = StrongAgent(playouts=80, seed=0, exploration=5)
        means.append(agent.search(seeded(env, seed)).direct.mean)
        assert [env.toss(env) for _ in range(31)] == untouched
    assert np.array_equal(*means)  # the real dice have no effect on the plan
    assert np.all(abs(means[0] - 1) < 0.35)  # and each playout has its own


@pytest.mark.parametrize("base", [Guess, CopyingHooks])
def test_a_generator_in_the_envs_module_is_neither_foreseen_nor_consumed(base):
    class Here(base):
        pass

    env, before = begun(Here(lambda env: RNG.integers(2))), RNG.bit_generator.state
    means = StrongAgent(playouts=200, seed=0, exploration=5).search(env).direct.mean
    assert means == pytest.approx([0.5, 0.5], abs=0.2)
    assert RNG.bit_generator.state == before


def test_an_agent_inside_the_env_is_not_foreseen():
    env = Guess(lambda env: env.rival.act(env.pile) - 1)
    env.rival, env.pile = MCPSAgent(playouts=1, seed=0), begun(Nim(2))
    means = MCPSAgent(playouts=60, seed=0, exploration=5).search(begun(env)).direct.mean
    assert means == pytest.approx([0.5, 0.5], abs=0.35)


def test_a_resample_that_returns_another_env_is_refused():
    with pytest.raises(TypeError, match="resample must change the env"):
        MCPSAgent(resample=lambda env, rng: copy.deepcopy(env)).act(begun(Nim()))


def test_an_env_that_was_never_seeded_gives_repeatable_plans():
    env = Guess(COINS["np_random"], rounds=3)
    env.reset()
    first, second = (StrongAgent(playouts=30, seed=4).search(env) for _ in range(2))
    assert np.array_equal(first.direct.mean, second.direct.mean)


def test_slippery_frozen_lake_has_its_true_odds():
    env = gym("FrozenLake", max_episode_steps=1)
    env.unwrapped.s = 14  # beside the goal: every move but left slips into it one time in three
    result = StrongAgent(playouts=2000, exploration=10, transpositions=False, seed=0).search(env)
    assert result.direct.mean == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3], abs=0.08)


class Doors(gymnasium.Env):
    """Take 0.7, or roll a die and then name it for 1. The roll also shuts the next door."""

    action_space, observation_space = spaces.Discrete(4), spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.roll = None
        return 4, {}

    def action_masks(self):
        return np.arange(4) < 2 if self.roll is None else np.arange(4) != (self.roll + 1) % 4

    def step(self, action):
        assert self.action_masks()[action]
        if self.roll is None and action == 1:
            self.roll = int(self.np_random.integers(4))
            return self.roll, 0.0, False, False, {}
        return 4, 0.7 if self.roll is None else float(action == self.roll), True, False, {}


def test_each_outcome_of_a_move_has_its_own_statistics():
    result = StrongAgent(playouts=2000, exploration=3, seed=0).search(begun(Doors()))
    assert result.action == 1  # with outcomes pooled it is worth a third at most
    assert result.value > 0.8


def test_a_digest_is_the_same_in_another_process():
    value = "{'a': ('text', 1.5, None), 'b': [b'x', 2]}"
    code = f"from mcps_adapters.python.envs import digest; print(digest({value}))"
    assert int(subprocess.check_output([sys.executable, "-c", code])) == digest(eval(value))
    assert len({digest(v) for v in [(1, 23), (12, 3), np.arange(2), np.ones(2), "1"]}) == 5


class Holder(Guess):
    def __init__(self):
        super().__init__(COINS["np_random"])
        self.table = stock("leduc_holdem")


class OtherLeduc(leduc_holdem.raw_env):
    """Its rules may differ, so the built-in redraw is not for it."""


def open_spiel(name, moves=()):
    return begun(pytest.importorskip("shimmy").OpenSpielCompatibilityV0(game_name=name), moves)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: begun(OtherLeduc()), "cards"),
        (lambda: begun(OpponentEnv(rps.env(), "random")), "at once"),
        (lambda: open_spiel("matrix_rps", [0]), "at once"),
        (lambda: open_spiel("oshi_zumo"), "at once"),
        (lambda: open_spiel("liars_dice"), "imperfect information"),
        (lambda: open_spiel("stones_and_gems"), "own random generator"),
        (lambda: begun(Holder()), "cards"),
    ],
)
def test_hidden_information_is_refused_unless_peeking_is_allowed(make, reason):
    env = make()
    with pytest.raises(ValueError, match=f"{reason}.*resample=.*allow_peeking"):
        MCPSAgent(route="snapshot").act(env)  # OpenSpiel's own route can hide what copies cannot
    assert MCPSAgent(playouts=3, horizon=9, allow_peeking=True).search(env).playouts == 3


def test_an_open_spiel_game_that_hides_nothing_is_searched():
    assert StrongAgent(playouts=50, seed=0).act(open_spiel("tic_tac_toe", [0, 3, 1, 4])) == 2


ELSEWHERE = ("gymnasium.envs.tabular",)  # test_other_packages.py keeps JAX out of this process
if Version(pettingzoo.__version__) >= Version("1.25"):
    ELSEWHERE += ("pettingzoo.mpe",)  # which CI checks with the oldest PettingZoo


@pytest.mark.parametrize("name", [name for name in FACTS if not name.startswith(ELSEWHERE)])
def test_each_stock_env_that_the_planner_knows_exists(name):
    module, _, kind = name.rpartition(".")
    kind = getattr(pytest.importorskip(module, exc_type=ImportError), kind)
    assert facts(object.__new__(kind)) is FACTS[name]


def test_resampling_hides_the_pending_move_that_peeking_shows():
    def redraw(env, rng):
        env.unwrapped.state["player_0"] = int(rng.integers(3))

    for move in range(3):
        env = stock("rps", [move], max_cycles=1)
        peeked = StrongAgent(playouts=30, allow_peeking=True, seed=0).search(env)
        assert (peeked.action, peeked.value) == ((move + 1) % 3, 1)
        honest = MCPSAgent(playouts=300, resample=redraw, exploration=5, seed=0).search(env)
        assert np.all(abs(honest.direct.mean) < 0.3)


def test_a_resample_need_not_redraw_the_moves_that_were_handed_in():
    agent = functools.partial(MCPSAgent, playouts=30, resample=lambda env, rng: None, seed=0)
    found = [agent().search(stock("rps", [move], max_cycles=1)).direct.mean for move in range(3)]
    assert len({each.tobytes() for each in found}) == 1


def test_a_redraw_is_checked_at_every_position():
    def redraw(env, rng):
        env.unwrapped.stones += env.unwrapped.stones < 28

    env, agent = begun(Nim(30)), MCPSAgent(playouts=2, resample=redraw)
    agent.act(env)
    env.step(3)
    with pytest.raises(ValueError, match="resample changed"):
        agent.act(env)


def test_the_poker_example_plans_alike_whatever_the_opponent_holds():
    env, honest, peeked = stock("leduc_holdem"), set(), set()
    game = env.unwrapped.env.game
    opponent = game.players[1 - env.possible_agents.index(env.agent_selection)]
    for index in range(4):
        opponent.hand, game.dealer.deck[index] = game.dealer.deck[index], opponent.hand
        deal = copy.deepcopy([opponent.hand, *game.dealer.deck])
        for found, options in (honest, {"resample": redeal}), (peeked, {"allow_peeking": True}):
            result = StrongAgent(playouts=40, seed=0, **options).search(env)
            found.add(result.direct.mean.tobytes())
        assert [opponent.hand, *game.dealer.deck] == deal
    assert len(honest) == 1 < len(peeked)


def test_a_resample_that_changes_what_the_mover_sees_is_refused():
    def redraw(env, rng):
        env.unwrapped.stones = int(rng.integers(5, 50))

    with pytest.raises(ValueError, match="resample changed"):
        MCPSAgent(resample=redraw).act(begun(Nim()))
