"""Whether `policy` teaches the game of Hex 7 or only a trick. The learner needs PyTorch.

python -m benchmarks.sparring {speed,skills,order,learner}
"""

import argparse
import time

import numpy as np

from mcps_agents import OpponentVectorEnv, play_match, rate

GAME, CELLS = "hex:board_size=7", 49
SKILLS = [f"policy:skill={skill}" for skill in (0, 0.2, 0.4, 0.6, 0.8)] + ["policy"]


def speed(rounds=3, seconds=1.0):
    """A random learner's steps in a CPU second of `step`."""
    rng, rates = np.random.default_rng(0), {}
    for opponent in ("level3", "policy", "strong:playouts=100") * rounds:
        envs, steps, spent = OpponentVectorEnv(GAME, 256, opponent=opponent), 0, 0.0
        envs.reset(seed=0)
        while spent < seconds:
            actions, began = rng.random((256, CELLS)) + envs.action_masks(), time.process_time()
            envs.step(actions.argmax(axis=1))
            steps, spent = steps + 256, spent + time.process_time() - began
        rates.setdefault(opponent, []).append(steps / spent)
    for opponent, each in rates.items():
        print(f"{opponent}: {np.median(each):,.0f} steps a second")


def skills():
    print(play_match(GAME, "policy", "level6", games=400, seed=1, workers=0))
    for player in SKILLS:
        print(f"{player}: Elo {rate(player, GAME, workers=0).elo:.0f}", flush=True)


def wins_of(orders, envs):
    """One game for each row, whose player takes the free cell that the row values most."""
    envs.reset()
    results = np.zeros(len(orders))
    while not results.all():
        rewards = envs.step(np.where(envs.action_masks(), orders, -np.inf).argmax(axis=1))[1]
        results = np.where(results, results, rewards)
    return results > 0


def order(opponents=SKILLS, generations=12, size=1_024):
    """Search for the best fixed order of cells, as the first player, by the cross-entropy method.

    No order beats a strong player at first, so the search climbs through the weaker ones.
    """
    rng, mean, found = np.random.default_rng(0), np.zeros(CELLS), []
    envs = OpponentVectorEnv(GAME, size, seat="first")
    envs.reset(seed=0)
    for opponent in opponents:
        envs.set_opponent(opponent)
        for _ in range(generations):
            orders = mean + rng.normal(size=(size, CELLS))
            if (has_won := wins_of(orders, envs)).any():
                mean = orders[has_won].mean(axis=0)
        found.append(mean)
        print(f"The order wins {wins_of(np.tile(mean, (size, 1)), envs).mean():.1%} on {opponent}")
    best = max(wins_of(np.tile(each, (size, 1)), envs).mean() for each in found)
    print(f"The best of those orders wins {best:.1%} of {size:,} games on {opponents[-1]}")


def learner(minutes=10, out="sparring.pt2"):
    """PPO moves on to the next skill when it scores 50%, and is then rated."""
    import torch

    from examples.league import GAMES_AT_ONCE, PPO
    from mcps_agents import Checkpoint, League

    def report(opponent):
        frozen, member = Checkpoint.freeze(ppo.network, GAME), league[opponent]
        print(
            f"After {spent:.0f} s and {ppo.steps:,} steps it scores {member.recent_score:.0%} on "
            f"{opponent}, and rates {rate(frozen, GAME, workers=0).elo:.0f}",
            flush=True,
        )
        return frozen

    torch.set_num_threads(1)
    league, spent = League(ladder=SKILLS, promote_at=0.5, window=2_000), 0.0
    envs = OpponentVectorEnv(GAME, GAMES_AT_ONCE, opponent=league, autoreset_mode="SameStep")
    ppo = PPO(envs, seed=1)
    while spent < 60 * minutes:
        opponent, began = league.rung, time.process_time()
        ppo.update()
        spent += time.process_time() - began
        if league.rung != opponent:
            report(opponent)
            league.remove(opponent)
    frozen = report(league.rung)
    print(play_match(GAME, frozen.save(out), "policy", games=400, workers=0))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, skills, order, learner)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
