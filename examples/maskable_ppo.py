"""Train sb3-contrib's MaskablePPO on 5x5 Hex, against a level that rises as it learns.

pip install ".[sb3]"
python examples/maskable_ppo.py --plot curve.png --ratings run1.jsonl
mcps report run1.jsonl --plot ratings.png
"""

import argparse
import time

import numpy as np
import torch
from matplotlib.figure import Figure
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecMonitor

from mcps_agents import LEVELS, BatchPolicy, OpponentVectorEnv, rate

BOARD_SIZE = 5
YARDSTICK = "level2"  # progress is measured against this level throughout
PROMOTION_SCORE = 0.6
STEPS_PER_ROUND = 32_768


def hex_envs(opponent, seed):
    envs = OpponentVectorEnv(f"hex:board_size={BOARD_SIZE}", 64, opponent=opponent).as_sb3()
    envs.seed(seed)
    return VecMonitor(envs)  # which counts each episode's reward


def to_score(mean_reward):
    return (mean_reward + 1) / 2


def evaluate(model, games, seed):
    mean_reward, _ = evaluate_policy(model, hex_envs(YARDSTICK, seed), n_eval_episodes=games)
    return to_score(mean_reward)


class Rate(BaseCallback):
    """Rates the learner whenever `learn` ends, and keeps every checkpoint's games in one log."""

    def __init__(self, log):
        super().__init__()
        self.log = log

    def _on_step(self):
        return True

    def _on_training_end(self):
        def choose(observations, masks):
            return self.model.predict(observations, action_masks=masks, deterministic=True)[0]

        game, name = f"hex:board_size={BOARD_SIZE}", f"{self.num_timesteps:,} steps"
        rating = rate(BatchPolicy(choose), game, name="ppo", step=self.num_timesteps, out=self.log)
        low, high = rating.elo_interval
        print(f"{name:>15}: Elo {rating.elo:.0f} ({low:.0f} to {high:.0f}), near {rating.level}")


def train(rounds, games, seed, callback=None):
    """Yield the steps so far, the level they were played against, and the yardstick's score."""
    level, *harder = LEVELS
    envs = hex_envs(level, seed)
    model = MaskablePPO(
        "MlpPolicy",
        envs,
        n_steps=32,
        batch_size=256,
        n_epochs=4,
        learning_rate=1e-3,
        ent_coef=0.01,
        stats_window_size=1000,
        policy_kwargs={"net_arch": [128, 128], "activation_fn": torch.nn.ReLU},
        seed=seed,
    )
    unseen = seed + envs.num_envs  # training has the seeds below this one
    yield 0, level, evaluate(model, games, unseen)
    for _ in range(rounds):
        model.learn(STEPS_PER_ROUND, callback, reset_num_timesteps=False)
        yield model.num_timesteps, level, evaluate(model, games, unseen)
        recent = to_score(np.mean([episode["r"] for episode in model.ep_info_buffer]))
        if recent >= PROMOTION_SCORE and harder:
            level = harder.pop(0)
            envs.env_method("set_opponent", level)


def plot(curve, path):
    steps, levels, scores = zip(*curve, strict=True)
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(steps, 100 * np.array(scores), marker="o")
    for level in dict.fromkeys(levels):
        start = steps[max(levels.index(level) - 1, 0)]
        axes.axvline(start, color="0.8", zorder=0)
        axes.text(
            start + steps[-1] / 100, 25, f"trains on {level}", rotation=90, color="0.4", size=8
        )
    axes.set(xlabel="Learner steps", ylabel=f"Score against {YARDSTICK} (%)", ylim=(0, 100))
    axes.set_title(f"MaskablePPO on Hex {BOARD_SIZE}")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=10, help=f"of {STEPS_PER_ROUND} steps each")
    parser.add_argument("--games", type=int, default=400, help="in each evaluation")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", help="write the learning curve to this image")
    parser.add_argument("--ratings", help="rate each round into this log: a new one for each run")
    options = parser.parse_args()

    torch.set_num_threads(1)  # a network this small gains nothing from more
    curve, start = [], time.perf_counter()
    callback = Rate(options.ratings) if options.ratings else None
    for steps, level, score in train(options.rounds, options.games, options.seed, callback):
        curve.append((steps, level, score))
        print(f"{steps:>9,} steps, on {level}: {score:.1%} against {YARDSTICK}", flush=True)
    print(
        f"Gained {100 * (curve[-1][2] - curve[0][2]):.1f} points in "
        f"{time.perf_counter() - start:.0f} s ({time.process_time():.0f} s of CPU)."
    )
    if options.plot:
        plot(curve, options.plot)


if __name__ == "__main__":
    main()
