"""Copies are faithful and independent, and the real env stays as it is."""

import collections
import copy
import gc
import os
import pickle
import threading
import traceback

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo.utils import BaseWrapper

import mcps_envs
from mcps_adapters import CopyError
from mcps_adapters.copying.chance import Dice, global_generators
from mcps_adapters.copying.copies import HookCopies, SnapshotCopies
from mcps_agents import MCPSAgent, RandomAgent, StrongAgent, UCTAgent
from tests.adapters.toys import Guess, HookedNim, Nim, begun, gym, is_over, stock, wander

GAMES = {
    "chess": lambda **options: stock("chess", **options),
    "connect_four": lambda **options: stock("connect_four", **options),
    "go": lambda **options: stock("go", board_size=5, **options),
    "tictactoe": lambda **options: stock("tictactoe", **options),
    "hex": lambda **options: begun(mcps_envs.make("hex", board_size=4, **options)),
    "our_go": lambda **options: begun(mcps_envs.make("go", board_size=4, **options)),
}


def transcript(env, moves=20):
    agent, seen = RandomAgent(seed=1), []
    while len(seen) < moves and not is_over(env):
        env.step(agent.act(env))
        seen.append((env.agent_selection, env.last(), dict(env.rewards)))
    return tuple(seen)


@pytest.mark.parametrize(
    ("game", "kind"),
    [(game, SnapshotCopies) for game in GAMES] + [("hex", HookCopies), ("our_go", HookCopies)],
)
def test_copies_from_mid_game_play_on_like_the_original(game, kind):
    env = wander(GAMES[game](), 4)
    copies = kind(env, Dice(), *([env.clone_state()] if kind is HookCopies else []))
    with global_generators.borrowed():
        first, second = (transcript(copies.fresh(lambda: 0)) for _ in range(2))
    original = transcript(env)
    assert original
    assert data_equivalence(first, original)
    assert data_equivalence(second, original)


@pytest.mark.parametrize(
    "make", [Nim, HookedNim, lambda: gym("FrozenLake"), lambda: gym("CartPole")]
)
def test_planning_changes_no_byte_of_the_env(make):
    env = begun(make(), [1])
    before = pickle.dumps(vars(env))
    StrongAgent(playouts=20, random_moves=0.5).search(env)
    assert pickle.dumps(vars(env)) == before


@pytest.mark.parametrize("mode", ["human", "rgb_array"])
@pytest.mark.parametrize("game", ["chess", "connect_four", "tictactoe", "FrozenLake"])
def test_render_plan_render(game, mode, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    env = GAMES[game](render_mode=mode) if game in GAMES else gym(game, render_mode=mode)
    before = copy.copy(env.render())
    with monkeypatch.context() as patch:
        patch.setattr(type(env.unwrapped), "render", lambda env: pytest.fail("planning drew"))
        MCPSAgent(playouts=3, horizon=3, route="snapshot").act(env)
    assert np.array_equal(env.render(), before)
    env.close()


def test_a_recording_wrapper_records_nothing_of_planning(monkeypatch):
    env = gym("FrozenLake", render_mode="rgb_array_list")
    monkeypatch.setattr(type(env.unwrapped), "render", lambda env: pytest.fail("planning drew"))
    MCPSAgent(playouts=5).act(env)
    assert len(env.render()) == 1


class WithClosure(Nim):
    def reset(self, seed=None, options=None):
        super().reset()
        self.take = lambda count: setattr(self, "stones", self.stones - count)


class WithView(Nim):
    stones = property(lambda env: int(env.table[1, 1]), lambda env, n: env.table.fill(n))

    def __init__(self, stones):
        super().__init__(stones)
        self.table = np.zeros((2, 3))
        self.column = self.table[:, 1]

    def take(self, count):
        self.column -= count


def patched_in_a_notebook(stones):
    scope = {"env": Nim(stones)}
    exec("original = env.take\nenv.take = lambda count: original(count)", scope)
    return scope["env"]


@pytest.mark.parametrize("make", [WithClosure, WithView, patched_in_a_notebook])
def test_references_into_the_env_follow_the_copy(make):
    env = begun(make(6))
    assert StrongAgent(playouts=200, seed=0).act(env) == 2
    assert env.stones == 6


def hiding_its_stones(place):
    class Hiding(Nim):
        stones = property(
            lambda env: place[env.key()], lambda env, n: place.__setitem__(env.key(), n)
        )

        def key(self):
            return id(self)

    return Hiding


class InAClassAttribute(Nim):
    pile = [0]  # noqa: RUF012
    stones = property(lambda env: env.pile[0], lambda env, n: env.pile.__setitem__(0, n))


class BeyondReach(Nim):
    """As a game that lives in a native library. The process's environment stands for that."""

    stones = property(
        lambda env: int(os.environ["MCPS_TEST_PILE"]),
        lambda env, n: os.environ.update(MCPS_TEST_PILE=str(n)),
    )


class InALossyObject(Nim):
    class Pile:
        count = 30

        def __reduce__(self):
            return type(self), ()

    stones = property(lambda env: env.pile.count, lambda env, n: setattr(env.pile, "count", n))

    def reset(self, seed=None, options=None):
        self.pile = self.Pile()
        super().reset()


class WithALock(Nim):
    def reset(self, seed=None, options=None):
        super().reset()
        self.lock = threading.Lock()


UNCOPYABLE = [
    hiding_its_stones({}),
    hiding_its_stones(collections.defaultdict(lambda: 30)),
    InALossyObject,
    WithALock,
]


@pytest.mark.parametrize("kind", [*UNCOPYABLE, BeyondReach])
def test_state_that_the_copier_cannot_see_names_the_hook(kind):
    with pytest.raises((ValueError, KeyError), match="clone_state"):
        MCPSAgent(playouts=5).act(begun(kind(30)))


def with_hooks(kind, names=("stones", "agent_selection", "rewards", "terminations")):
    class Cured(kind):
        def clone_state(self):
            return {name: copy.copy(getattr(self, name)) for name in names}

        def restore_state(self, state):
            for name, value in state.items():
                setattr(self, name, value)

    return Cured


@pytest.mark.parametrize("kind", [*UNCOPYABLE, InAClassAttribute])
def test_the_hooks_cure_it(kind):
    env = begun(with_hooks(kind)(6))
    result = StrongAgent(playouts=200, seed=0).search(env)
    assert (result.route, result.action, env.stones) == ("hooks", 2, 6)


@pytest.mark.parametrize("kind", [InALossyObject, WithALock])
def test_inherited_hooks_serve_where_a_snapshot_fails(kind):
    class Child(with_hooks(kind)):
        def step(self, action):
            super().step(action)

    env = begun(Child(6))
    result = StrongAgent(playouts=200, seed=0).search(env)
    assert (result.route, result.action, env.stones) == ("hooks", 2, 6)


def test_a_copy_by_hooks_shares_no_array_with_the_env():
    env = begun(HookedNim())
    env.board = np.zeros(3)
    double = HookCopies(env, Dice(), env.clone_state()).fresh(lambda: 0)
    assert not np.shares_memory(double.board, env.board)


HOOKED = {"stones", "agent_selection", "rewards", "terminations"}


@pytest.mark.parametrize("forgotten", sorted(HOOKED))
def test_an_attribute_that_the_hooks_forget_is_restored_all_the_same(forgotten):
    env = begun(with_hooks(Nim, HOOKED - {forgotten})(6))
    plans = [StrongAgent(playouts=99, seed=0, route=r).search(env) for r in ("hooks", "snapshot")]
    assert plans[0].direct.mean.tolist() == plans[1].direct.mean.tolist()


def test_hooks_that_forget_state_outside_the_env_are_caught():
    env = begun(with_hooks(BeyondReach, HOOKED - {"stones"})(30))
    with pytest.raises(CopyError, match="restore_state"):
        MCPSAgent(playouts=50).act(env)
    assert env.stones == 30


def test_a_counter_that_outlasts_the_rehearsal_is_restored():
    class Timed(with_hooks(Nim)):
        moves = 0

        def take(self, count):
            super().take(count)
            self.moves += 1
            assert self.moves < 100

    assert StrongAgent(playouts=200, seed=0).act(begun(Timed(6))) == 2


class Mark:
    pass


GOLD, SILVER = object(), Mark()


@pytest.mark.parametrize("prize", [GOLD, SILVER], ids=["sentinel", "constant"])
def test_objects_known_by_their_identity_keep_it(prize):
    env = Guess(lambda env: int(env.door is GOLD or env.door is SILVER))
    env.door = prize
    assert UCTAgent(playouts=9).search(begun(env)).direct.mean.tolist() == [0, 1]


def test_a_discarded_copy_closes_nothing():
    class Closing(with_hooks(WithALock)):
        def __del__(self):
            self.lock.acquire(blocking=False)

    env = begun(Closing())
    MCPSAgent(playouts=5).act(env)
    gc.collect()
    assert not env.lock.locked()


@pytest.mark.parametrize("kind", [Nim, HookedNim, with_hooks(InAClassAttribute)])
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("steps", [2, 150])
def test_an_exception_surfaces_and_leaves_the_env_unchanged(kind, error, steps):
    countdown = iter(range(steps, -(10**6), -1))

    class Failing(kind):
        allow_side_effects = True  # or each playout would begin the countdown again

        def take(self, count):
            super().take(count)
            if next(countdown) == 0:
                raise error("the user's own")

    env, agent = begun(Failing(6)), StrongAgent(playouts=200, seed=0)
    with pytest.raises(error, match="the user's own") as caught:
        agent.act(env)
    assert traceback.extract_tb(caught.tb)[-1].name == "take"
    assert (env.stones, env.agent_selection, is_over(env)) == (6, "a", False)
    assert agent.act(env) == 2


@pytest.mark.parametrize("kind", [Nim, HookedNim])
def test_a_wrappers_own_state_is_copied(kind):
    class Limited(BaseWrapper):
        moves = 0

        def step(self, action):
            super().step(action)
            self.moves += 1
            if self.moves == 3:
                self.unwrapped.truncations = dict.fromkeys(self.agents, True)

    env = begun(Limited(kind(8)), [1])  # two moves are left, too few to take seven stones
    result = StrongAgent(playouts=50, seed=0).search(env)
    assert result.direct.mean.tolist() == [0, 0, 0]
    assert env.moves == 1


def test_hooks_of_a_gymnasium_env_under_its_time_limit():
    class Counter(gymnasium.Env):
        action_space = observation_space = gymnasium.spaces.Discrete(2)
        total = 0

        def step(self, action):
            self.total += action
            return 0, self.total, False, False, {}

        def clone_state(self):
            return self.total

        def restore_state(self, state):
            self.total = state

        def reset(self, *, seed=None, options=None):
            return 0, {}

    env = begun(gymnasium.wrappers.TimeLimit(Counter(), 3), [1])
    result = StrongAgent(playouts=60, seed=0).search(env)
    assert (result.route, result.principal_variation, env.unwrapped.total) == ("hooks", (1, 1), 1)
    assert 4 < result.value <= 5


@pytest.mark.parametrize("game", mcps_envs.GAMES)
def test_our_games_are_restored_in_place_which_is_twice_as_fast_as_a_new_copy(game):
    env = begun(mcps_envs.make(game, board_size=7))
    copies = HookCopies(env, Dice(), env.clone_state())
    first = copies.fresh(lambda: 0)
    first.step(RandomAgent(seed=0).act(first))
    first.last()
    assert copies.fresh(lambda: 0) is first
