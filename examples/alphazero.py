"""AlphaZero with Gumbel search, which learns Hex 7 from nothing. It needs torch.

python examples/alphazero.py
"""

import argparse
import collections
import time

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import nn
from torch.nn import functional

import mcps_envs
from mcps_agents import GumbelAgent, play_match, self_play

SIZE = 7
GAMES = 256  # between two rounds of training
WINDOW = 6  # the rounds whose games are trained on


class Network(nn.Module):
    """A small residual network, which sees every position as if it had to join top and bottom."""

    def __init__(self, width=32, blocks=3):
        super().__init__()
        self.stem = nn.Conv2d(2, width, 3)
        self.blocks = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(blocks))
        self.policy = nn.Conv2d(width, 1, 1)
        self.value = nn.Sequential(
            nn.Flatten(), nn.Linear(width * SIZE**2, 64), nn.ReLU(), nn.Linear(64, 1)
        )

    def forward(self, observations, masks):
        is_white = observations[:, :1, :1, 2] > 0
        stones = observations[..., :2].float()
        stones = torch.where(is_white[..., None], stones.transpose(1, 2), stones)
        board = functional.pad(stones, (0, 0, 1, 1, 1, 1))
        board[:, [0, -1], :, 0] = board[:, :, [0, -1], 1] = 1  # each side's edges are its stones
        hidden = self.stem(board.permute(0, 3, 1, 2)).relu()
        for block in self.blocks:
            hidden = hidden + block(hidden).relu()
        logits = self.policy(hidden)[:, 0]
        logits = torch.where(is_white, logits.transpose(1, 2), logits).flatten(1)
        return logits.masked_fill(~masks, -1e9), self.value(hidden)[:, 0].tanh()

    @torch.inference_mode()
    def evaluate(self, observations, masks):
        """This is all that the planner asks for: `(priors, values)` for a batch of positions."""
        logits, values = self(torch.from_numpy(observations), torch.from_numpy(masks))
        return logits.softmax(1).numpy(), values.numpy()


def train(network, optimiser, rounds, steps=150):
    """The policy learns the search's, and the value a mix of the search's and the outcome."""
    observations, masks, policies, values, outcomes = (
        torch.from_numpy(np.concatenate([getattr(data, name) for data in rounds]))
        for name in ("observations", "masks", "policies", "values", "outcomes")
    )
    for rows in torch.randint(len(masks), (steps, 128)):
        logits, guesses = network(observations[rows], masks[rows])
        loss = functional.cross_entropy(logits, policies[rows])
        loss += functional.mse_loss(guesses, (values[rows] + outcomes[rows]) / 2)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


def measure(network, games):
    """A match against level6, in which each opening move is played from both sides."""
    agent = GumbelAgent(playouts=64, evaluator=network.evaluate, gumbel_scale=0)
    return play_match(f"hex:board_size={SIZE}", agent, "level6", games=games, openings=1, workers=0)


def draw_curve(curve, path):
    minutes, scores, lows, highs = np.array(curve).T * [[1], [100], [100], [100]]
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.fill_between(minutes, lows, highs, alpha=0.2)
    axes.plot(minutes, scores, marker="o")
    axes.axhline(50, color="grey", linestyle=":")
    axes.set(xlabel="Minutes of self-play and training", ylabel="Score against level6 (%)")
    axes.set(ylim=(0, 100), title=f"Hex {SIZE} with 64 simulations, and the 95% interval")
    figure.savefig(path, dpi=120)


def main(minutes, out, clock):
    torch.manual_seed(0)
    torch.set_num_threads(1)  # so small a network gains little from more
    env, network = mcps_envs.make("hex", board_size=SIZE), Network()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    rounds, curve, spent, played = collections.deque(maxlen=WINDOW), [], 0.0, 0
    now = {"wall": time.perf_counter, "cpu": time.process_time}[clock]
    while spent < minutes:
        began = now()
        teacher = GumbelAgent(playouts=16, evaluator=network.evaluate)
        options = {"parallel_games": GAMES, "openings": 1 + played // GAMES % 3, "symmetries": True}
        rounds.append(self_play(env, teacher, games=GAMES, seed=played, **options))
        optimiser.param_groups[0]["lr"] = 3e-3 * min(1, 2.1 - 2 * spent / minutes)
        train(network, optimiser, rounds)
        spent, played = spent + (now() - began) / 60, played + GAMES
        if spent >= minutes * (len(curve) + 1) / 6:
            result = measure(network, games=400 if spent >= minutes else 40)
            curve.append((spent, result.score, *result.score_interval))
            draw_curve(curve, f"{out}.png")
            torch.save(network.state_dict(), f"{out}.pt")
            print(f"{spent:.1f} minutes, {played:,} games: {result.score:.1%} against level6")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=16)
    parser.add_argument(
        "--out", default="alphazero", help="for the curve OUT.png and weights OUT.pt"
    )
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    main(**vars(parser.parse_args()))
