"""Train Tianshou's DQN on 4x4 Hex, with the planner as the other policy of a multi-agent setup.

pip install ".[tianshou]"
python examples/tianshou_dqn.py
"""

import argparse
import logging

import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.algorithm_base import OffPolicyAlgorithm, Policy, TrainingStats
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

import mcps_envs
from mcps_agents import AgentPolicy, make_agent

NUM_ENVS = 32


class PlannerPolicy(Policy):
    """A Tianshou policy sees observations and never the env, which is what AgentPolicy is for."""

    def __init__(self, agent, env):
        super().__init__(action_space=env.action_space(env.possible_agents[0]))
        self.choose = AgentPolicy(agent, env)

    def forward(self, batch, state=None, **options):
        return Batch(act=np.array(list(map(self.choose, batch.obs.obs, batch.obs.mask))))


class Fixed(OffPolicyAlgorithm):
    """The algorithm of a policy that learns nothing."""

    def _update_with_batch(self, batch):
        return TrainingStats()


def make_game():
    return mcps_envs.make("hex", board_size=4)


def make_learner(env):
    shape = env.observation_space["observation"].shape
    policy = DiscreteQLearningPolicy(
        model=Net(state_shape=shape, action_shape=env.action_space.n, hidden_sizes=[128, 128]),
        action_space=env.action_space,
        eps_training=0.1,
    )
    # The buffer holds both players' moves. An even horizon takes in the planner's reply, and with
    # it the learner's losses, and ends where the learner is to move again.
    return DQN(
        policy=policy,
        optim=AdamOptimizerFactory(lr=1e-3),
        gamma=0.95,
        n_step_return_horizon=2,
        target_update_freq=100,
    )


def evaluate(algorithm, games):
    collector = Collector(algorithm, make_envs())
    returns = collector.collect(n_episode=games, reset_before_collect=True).returns
    return (returns[:, 0].mean() + 1) / 2


def make_envs():
    return DummyVectorEnv([lambda: PettingZooEnv(make_game())] * NUM_ENVS)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--opponent", default="level3")
    parser.add_argument("--steps", type=int, default=30_000, help="moves by both players")
    parser.add_argument("--games", type=int, default=400, help="in each evaluation")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    # Tianshou would warn at every collection that the returns of two players are not 1D.
    logging.getLogger("tianshou.data.stats").setLevel(logging.ERROR)
    torch.set_num_threads(1)
    torch.manual_seed(options.seed)
    np.random.seed(options.seed)  # Tianshou explores with NumPy's global generator

    env = PettingZooEnv(make_game())
    planner = PlannerPolicy(make_agent(options.opponent, seed=options.seed), make_game())
    algorithm = MultiAgentOffPolicyAlgorithm(
        algorithms=[make_learner(env), Fixed(policy=planner)], env=env
    )
    buffer = VectorReplayBuffer(20_000, NUM_ENVS, random_seed=options.seed)

    print(f"Untrained: {evaluate(algorithm, options.games):.1%} against {options.opponent}")
    algorithm.run_training(
        OffPolicyTrainerParams(
            training_collector=Collector(algorithm, make_envs(), buffer, exploration_noise=True),
            max_epochs=1,
            epoch_num_steps=options.steps,
            collection_step_num_env_steps=8 * NUM_ENVS,
            update_step_num_gradient_steps_per_sample=1 / 32,
            batch_size=256,
            multi_agent_return_reduction=lambda returns: returns[:, 0],
            verbose=False,
            show_progress=False,
        )
    )
    print(f"Trained: {evaluate(algorithm, options.games):.1%} against {options.opponent}")


if __name__ == "__main__":
    main()
