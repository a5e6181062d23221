"""Envs that hold what Python cannot copy: emulators, physics engines and windows."""

import gc
import random
import threading

import gymnasium
import numpy as np
import pygame
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle

from mcps_adapters import CopyError, Replayable
from mcps_agents import MCPSAgent, StrongAgent, UCTAgent
from tests.adapters.test_copying import with_hooks
from tests.adapters.toys import Nim, begun


class Emulator:
    """As Atari's: its saved state holds neither the last action nor the dice that repeat it."""

    def __init__(self, stickiness):
        self.settings, self.frames_played = {"repeat_action_probability": stickiness}, 0
        self.getFloat, self.setFloat = self.settings.__getitem__, self.settings.__setitem__

    def load(self, seed):
        self.dice, self.last, self.frame = random.Random(seed), 0, 0
        self.stickiness = self.getFloat("repeat_action_probability")

    def act(self, action):
        if self.dice.random() >= self.stickiness:
            self.last = action
        self.frame, self.frames_played = self.frame + 1, self.frames_played + 1
        return float(self.last != self.frame % 2)

    def __reduce__(self):
        raise TypeError("cannot pickle 'Emulator' object")


class Console(gymnasium.Env):
    """Pays for each frame in which the action alternates, starting with 0."""

    action_space, observation_space = spaces.Discrete(2), spaces.Discrete(99)
    metadata = {"render_modes": ["human"], "render_fps": 1}  # noqa: RUF012
    made = []  # noqa: RUF012

    def __init__(self, stickiness=0.0, frames=9, render_mode=None):
        self.ale, self.frames, self.render_mode = Emulator(stickiness), frames, render_mode
        self.made.append(render_mode)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.ale.load(seed)
        return 0, {}

    def step(self, action):
        reward = self.ale.act(action)
        return self.ale.frame, reward, self.ale.frame >= self.frames, False, {}

    def clone_state(self):
        return self.ale.frame

    def restore_state(self, state):
        getattr(self.ale, "_ale", self.ale).frame = state


class Pickled(Console, EzPickle):
    def __init__(self, stickiness=0.0, frames=9, render_mode=None):
        EzPickle.__init__(self, stickiness, frames, render_mode)
        super().__init__(stickiness, frames, render_mode)


class Preset(Pickled):
    def __init__(self, *, render_mode=None):
        super().__init__(render_mode=render_mode)


def registered(**options):
    return gymnasium.make(EnvSpec("Console-v0", Console), **options)


class AtariEnv(Pickled):
    __module__ = "ale_py.env"

    def restore_state(self, state):
        assert self.ale.frames_played, "an emulator that has played no frame restores wrongly"
        super().restore_state(state)


@pytest.mark.parametrize("make", [Pickled, Preset, registered])
def test_the_real_emulator_is_never_stepped(make):
    Console.made.clear()
    env, agent = begun(make(render_mode="human")), StrongAgent(playouts=60, seed=0)
    rewards = [env.step(agent.act(env))[1] for _ in range(9)]
    assert rewards == [1] * 9
    assert env.unwrapped.ale.frames_played == 9
    assert Console.made == ["human"]


def test_the_second_instance_is_made_once_without_a_window_and_closed_with_the_agent():
    class Noting(Pickled):
        allow_side_effects = True

        def close(self):
            self.made.append("closed" if self is not env else "the real one")

    Console.made.clear()
    env, agent = begun(Noting(render_mode="human")), StrongAgent(playouts=20, seed=0)
    for _ in range(3):
        env.step(agent.act(env))
    assert Console.made == ["human", None]
    del agent
    gc.collect()
    assert Console.made == ["human", None, "closed"]


def test_the_second_instance_leaves_the_files_of_the_first_alone(tmp_path):
    class Logging(Pickled):
        def __init__(self):
            super().__init__()
            EzPickle.__init__(self)
            (tmp_path / "log").write_text("new")

        def close(self):
            (tmp_path / "log").unlink()

    env = begun(Logging())
    (tmp_path / "log").write_text("precious")
    assert StrongAgent(playouts=20, seed=0).act(env) == 0
    gc.collect()
    assert (tmp_path / "log").read_text() == "precious"


def test_an_attribute_changed_since_the_constructor_holds_in_the_second_instance():
    env = begun(Pickled())
    env.frames = 1
    assert UCTAgent(playouts=9).search(env).direct.mean.tolist() == [1, 0]


def test_native_state_that_all_instances_share_survives_the_second_ones_reset():
    emulator = Emulator(0.0)

    class OnePerProcess(Pickled):
        def reset(self, **options):
            self.ale = emulator
            return super().reset(**options)

    env = begun(OnePerProcess(), [0])
    env.allow_side_effects = True
    assert StrongAgent(playouts=60, seed=0).act(env) == 1
    assert emulator.frame == 1


def test_dice_that_the_hooks_miss_are_an_error_that_leaves_the_env_alone():
    env = begun(Pickled(0.5, frames=40))
    with pytest.raises(CopyError, match="restore_state"):
        MCPSAgent(playouts=5).act(env)
    assert env.ale.frames_played == 0


def test_ataris_sticky_actions_are_drawn_by_the_planner():
    plans = []
    for seed in 1, 2:
        env = AtariEnv(0.25, frames=2)
        env.reset(seed=seed)
        plans.append(UCTAgent(playouts=600, seed=0).search(env))
        assert env.ale.frames_played == 0
        assert env.ale.getFloat("repeat_action_probability") == 0.25
    assert plans[0].visits.tolist() == plans[1].visits.tolist()
    assert plans[0].value == pytest.approx(1.75, abs=0.1)  # the second action sticks 1 time in 4


class Licensed(Console):
    def __init__(self):
        if self.made:
            raise OSError("the device is busy")
        super().__init__()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gymnasium.make(EnvSpec("Licensed-v0", Licensed)), "the device is busy"),
        (Console, "gymnasium.make or EzPickle"),
        (lambda: Replayable(Console()), "gymnasium.make or EzPickle"),
    ],
)
def test_without_a_second_instance_the_real_emulator_is_stepped_only_by_consent(make, cause):
    Console.made.clear()
    env = begun(make())
    with pytest.raises(CopyError, match=f"attribute ale .*{cause}.*allow_side_effects"):
        StrongAgent(playouts=60, seed=0).act(env)
    assert env.unwrapped.ale.frames_played == 0
    env.unwrapped.allow_side_effects = True
    assert StrongAgent(playouts=60, seed=0).act(env) == 0
    assert env.unwrapped.ale.frame == 0


def test_a_lock_alone_makes_no_second_instance():
    class Locked(with_hooks(Nim), EzPickle):
        made = 0

        def __init__(self):
            EzPickle.__init__(self)
            super().__init__(6)
            self.lock, Locked.made = threading.Lock(), Locked.made + 1

    assert StrongAgent(playouts=200, seed=0).act(begun(Locked())) == 2
    assert Locked.made == 1


class WithoutModule(type):
    """As the class of the pointers inside Box2D's objects."""

    @property
    def __module__(cls):
        raise AttributeError("__module__")


class Pointer(metaclass=WithoutModule):
    def __reduce__(self):
        raise TypeError("cannot pickle 'Pointer' object")


class Unfreezable:
    def __getstate__(self):
        raise OSError("no")


class Unthawable:
    def __reduce__(self):
        return int, ("no number",)


def too_deep():
    chain = []
    for _ in range(5_000):
        chain = [chain]
    return chain


@pytest.mark.parametrize(
    "make", [Pointer, Unfreezable, Unthawable, too_deep, threading.Lock, lambda: (x for x in "")]
)
def test_a_failure_to_copy_names_the_attribute_and_hooks_cure_it(make):
    plain, hooked = Nim(6), with_hooks(Nim)(6)
    plain.world = hooked.world = {"bodies": [make()]}
    with pytest.raises(CopyError, match=r"Nim\.world, of type dict, .*Give Nim.*clone_state"):
        MCPSAgent(playouts=5).act(begun(plain))
    assert StrongAgent(playouts=200, seed=0).act(begun(hooked)) == 2


def test_a_wrapper_outside_the_hooks_is_named_as_the_place_for_them():
    class Logged(gymnasium.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            self.lock = threading.Lock()

    with pytest.raises(CopyError, match=r"Logged\.lock.*Give Logged"):
        MCPSAgent(playouts=5).act(begun(Logged(Console())))


def test_a_subclass_of_a_surface_is_left_out_of_copies():
    class WorldSurface(pygame.Surface):
        pass

    env = begun(Nim(6))
    env.viewer = {"surface": WorldSurface((2, 2))}
    assert StrongAgent(playouts=200, seed=0).act(env) == 2
    assert env.viewer["surface"].get_size() == (2, 2)


def test_highway_envs_viewer_draws_nothing_in_planning():
    class Road(Nim):
        def take(self, count):
            super().take(count)
            assert self.viewer is None

    kind = type("AbstractEnv", (Road,), {"__module__": "highway_env.envs.common.abstract"})
    env = begun(kind(6))
    env.viewer = np.zeros(1)
    assert StrongAgent(playouts=200, seed=0).act(env) == 2
    assert env.viewer is not None
