"""Train a PyTorch network in a league, then rate it, match it, review it and search with it.

pip install ".[torch]"
python examples/league.py --folder run1
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import torch
from torch import nn

from mcps_agents import LEVELS, Checkpoint, League, OpponentVectorEnv, play_match, rate, review

GAME = "hex:board_size=7"
GAMES_AT_ONCE, STEPS, MINIBATCH = 512, 16, 1_024  # of one update
LAMBDA, CLIP, ENTROPY = 0.8, 0.2, 0.01


class Network(nn.Module):
    """A checkpoint takes a batch of observations, and gives logits and, if it likes, values."""

    def __init__(self, envs, width=256):
        super().__init__()
        inputs = torch.Size(envs.single_observation_space.shape).numel()
        layers = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        self.body = nn.Sequential(nn.Flatten(), *layers)
        self.policy, self.value = nn.Linear(width, envs.single_action_space.n), nn.Linear(width, 1)

    def forward(self, observations):
        hidden = self.body(observations)
        return self.policy(hidden), self.value(hidden).tanh().squeeze(1)


class PPO:
    """Proximal policy optimisation (Schulman et al., 2017), over the legal moves alone."""

    def __init__(self, envs, seed):
        torch.manual_seed(seed)
        self.envs, self.network, self.steps = envs, Network(envs), 0
        self.optimizer = torch.optim.Adam(self.network.parameters(), 1e-3)
        self.observations, _ = envs.reset(seed=seed)

    def update(self):
        rollout = self._play()
        for rows in torch.randperm(len(rollout[0])).repeat(2).split(MINIBATCH):
            self._descend(*(column[rows] for column in rollout))
        self.steps += len(rollout[0])

    def _judge(self, observations, masks):
        """The logarithm of each move's probability, and the values."""
        logits, values = self.network(observations)
        return logits.masked_fill(~masks, -1e9).log_softmax(1), values

    def _look(self):
        return torch.tensor(self.observations).float(), torch.tensor(self.envs.action_masks())

    @torch.no_grad()
    def _play(self):
        steps, ends = [], []
        for _ in range(STEPS):
            logs, values = self._judge(*(seen := self._look()))
            actions = logs.exp().multinomial(1)
            self.observations, rewards, terminated, truncated, _ = self.envs.step(actions[:, 0])
            steps.append([*seen, actions, logs.gather(1, actions), values])
            ends.append((torch.tensor(rewards).float(), torch.tensor(terminated | truncated)))
        target = following = self._judge(*self._look())[1]
        for step, (rewards, is_over) in zip(reversed(steps), reversed(ends), strict=True):
            target = rewards + ~is_over * (LAMBDA * target + (1 - LAMBDA) * following)
            following = step[-1]
            step.append(target)
        return [torch.cat(column) for column in zip(*steps, strict=True)]

    def _descend(self, observations, masks, actions, old_logs, old_values, targets):
        logs, values = self._judge(observations, masks)
        advantages = (targets - old_values)[:, None]
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        ratios = (logs.gather(1, actions) - old_logs).exp()
        gains = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
        entropy = -(logs.exp() * logs).sum(1).mean()
        self.optimizer.zero_grad()
        ((values - targets).square().mean() - gains.mean() - ENTROPY * entropy).backward()
        self.optimizer.step()


def train(folder, rounds, seconds, precision):
    """Train in a league, rate the network after each round, and return its last checkpoint."""
    league = League({"sparring": "policy:skill=0.2"}, ladder=LEVELS, prioritize=1)
    envs = OpponentVectorEnv(GAME, GAMES_AT_ONCE, opponent=league, autoreset_mode="SameStep")
    learner = PPO(envs, seed=0)
    for _ in range(rounds):
        end = time.process_time() + seconds
        while time.process_time() < end:
            learner.update()
        name, frozen = f"{learner.steps:,} steps", Checkpoint.freeze(learner.network, GAME)
        league.add(frozen, name, weight=0.3)
        league.save(folder / "run.league")
        log = folder / "ratings.jsonl"
        rating = rate(
            frozen, GAME, name="ppo", step=learner.steps, precision=precision, out=log, workers=0
        )
        print(f"{name:>15}: Elo {rating.elo:.0f}, near {rating.level}", flush=True)
    print(league)
    return frozen.save(folder / "network.pt2")


def main(folder, rounds=5, seconds=35, games=100, precision=50):
    torch.set_num_threads(1)  # a network this small gains nothing from more
    folder = Path(folder)
    folder.mkdir(parents=True)
    network = train(folder, rounds, seconds, precision)
    report = "report", folder / "ratings.jsonl", "--plot", folder / "ratings.png"
    subprocess.run([sys.executable, "-m", "mcps_agents.cli", *report], check=True)

    # From here on the network is a file, which also works on the command line.
    options = {"games": games, "openings": 1, "workers": 0}
    match = play_match(GAME, network, "level4", names=["network", "level4"], **options)
    print(f"The network scores {match.score:.0%} against level4.")

    found = review(match, games=2, agent="strong:playouts=500", workers=0)
    found.write_html(folder / "review.html")

    search = f"strong:playouts=100,weights=false,evaluator={network}"
    match = play_match(GAME, search, "level4", **options)
    print(f"Inside a search of as many playouts, it scores {match.score:.0%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", required=True, help="a new one, for all that the run makes")
    parser.add_argument("--rounds", type=int, default=5, help="of 35 s each, and then a rating")
    main(**vars(parser.parse_args()))
