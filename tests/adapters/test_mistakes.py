"""What people get wrong in their own envs is named."""

import gymnasium
import numpy as np
import pytest
from pettingzoo import ParallelEnv
from pettingzoo.classic.tictactoe import tictactoe
from pettingzoo.utils import parallel_to_aec

from mcps_adapters import EnvError, RememberMask, legal_actions
from mcps_agents import MCPSAgent, play_match
from tests.adapters.toys import Guess, Nim, TreeEnv, Turn, begun


class Masked(Guess):
    def action_masks(self):
        return np.array([True, False])


class Mirrored(gymnasium.ActionWrapper):
    def action(self, action):
        return 1 - action


class MaskAsAttribute(Guess):
    action_masks = np.array([True, False])


class Unpaid(Guess):
    def step(self, action):
        return 0, None, True, False, {}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: begun(Mirrored(Masked(bool))), "Mirrored changes the actions"),
        (lambda: begun(MaskAsAttribute(bool)), "must be a method"),
        (lambda: begun(Unpaid(bool)), "a number for each player"),
        (lambda: gymnasium.make("CartPole-v1"), "call reset"),
    ],
)
def test_the_error_names_the_cause(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        MCPSAgent(playouts=3).act(make())


def test_the_mask_of_a_wrapper_that_changes_the_actions_beats_the_one_in_the_info():
    class Strict(Masked):
        def step(self, action):
            assert action == 0
            return *super().step(action)[:4], {"action_mask": self.action_masks()}

    class Masking(Mirrored):
        def action_masks(self):
            return self.env.action_masks()[::-1]

    assert MCPSAgent(playouts=3).act(begun(Masking(Strict(bool, rounds=3)))) == 1


class Failing(Nim):
    def __init__(self, stones):
        super().__init__(30)
        self.failing = stones

    def take(self, count):
        super().take(count)
        if self.stones < self.failing:
            raise KeyError("its own mistake")


@pytest.mark.parametrize("stones", [30, 20], ids=["at once", "later"])
def test_an_env_that_fails_in_random_play_is_not_told_to_write_hooks(stones):
    with pytest.raises(KeyError, match="under plain random play") as caught:
        MCPSAgent(playouts=3).act(begun(Failing(stones)))
    assert "clone_state" not in "".join(caught.value.__notes__)


def test_an_env_that_selects_an_agent_who_has_left_is_named():
    class Deserted(Nim):
        def step(self, action):
            if action is None:
                self._was_dead_step(action)
            else:
                self.terminations[self.agent_selection] = True  # and it stays selected

    with pytest.raises(EnvError, match=r"Deserted gives the turn to .*, which has left"):
        MCPSAgent(playouts=3).act(begun(Deserted()))


def test_an_env_whose_wrapper_knows_that_it_was_never_reset_is_not_searched():
    with pytest.raises(ValueError, match="has not begun"):
        MCPSAgent().act(tictactoe.env())


@pytest.mark.parametrize("is_at_root", [True, False])
def test_a_turn_with_no_legal_move_is_the_envs_fault(is_at_root):
    stuck = Turn("b", {})
    env = begun(TreeEnv(stuck if is_at_root else Turn("a", {0: ({}, stuck)})))
    with pytest.raises(EnvError, match="no legal move") as caught:
        MCPSAgent(playouts=3).act(env)
    assert not hasattr(caught.value, "__notes__")


class Lingering(ParallelEnv):
    """The agents in `finishing` are done after a round, and it keeps them all."""

    metadata, render_mode, possible_agents = {}, None, ["a", "b", "c"]

    def __init__(self, finishing):
        self.finishing = finishing

    def action_space(self, agent):
        return gymnasium.spaces.Discrete(2)

    observation_space = action_space

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]
        return dict.fromkeys(self.agents, 0), {agent: {} for agent in self.agents}

    def step(self, actions):
        seen, infos = self.reset()
        done = {agent: agent in self.finishing for agent in self.agents}
        paid = {agent: actions[agent] for agent in self.agents}
        return seen, paid, done, dict.fromkeys(self.agents, False), infos


def test_a_parallel_env_that_keeps_a_finished_agent_is_named():
    agent, message = MCPSAgent(playouts=9), "Lingering keeps 'c' in env.agents"
    with pytest.raises(EnvError, match=message):
        agent.act(begun(Lingering("c")), player="a")
    with pytest.raises(EnvError, match=message):
        agent.act(begun(parallel_to_aec(Lingering("c"))))
    with pytest.raises(ValueError, match=message):
        play_match(Lingering("c"), "random", "random", games=2, workers=0, progress=False)


def test_a_parallel_env_may_keep_all_its_agents_at_the_end():
    found = MCPSAgent(playouts=30, seed=0).search(begun(Lingering("abc")), player="a")
    assert found.direct.mean.tolist() == [0, 1]


def test_there_is_no_move_after_the_time_limit():
    with pytest.raises(ValueError, match="time limit"):
        MCPSAgent().act(begun(gymnasium.make("CartPole-v1", max_episode_steps=1), [0]))


@pytest.mark.parametrize("has_masks", [True, False])
def test_a_mask_that_only_the_info_holds_is_not_taken_to_allow_everything(has_masks):
    class Informing(Guess):
        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return 0, {"action_mask": np.int8([0, 1])} if has_masks else {}

    if has_masks:
        with pytest.raises(ValueError, match="RememberMask"):
            legal_actions(begun(Informing(bool)))
    env = RememberMask(Informing(bool)) if has_masks else Informing(bool)
    assert legal_actions(begun(env)).tolist() == [0, 1][has_masks:]
