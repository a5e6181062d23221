"""How well `hidden=` plays popgym's games, beside an honest rule and a planner that peeks.

It needs `pip install popgym==1.0.7`. All three players get the same deals.
"""

import argparse
import os
from collections.abc import Callable

import gymnasium
import numpy as np

from mcps_agents import make_agent

Player = Callable[[gymnasium.Env, list[int]], object]  # of the env and the observations so far
FIRST_SEED = 1_000


def count_cards(env: gymnasium.Env, seen: list[int]) -> int:
    """Call the side on which more cards are left, which is the best that can be done."""
    left = 4 - np.bincount(seen, minlength=13)
    return int(left[seen[-1] + 1 :].sum() < left[: seen[-1]].sum())


def try_each_cell(env: gymnasium.Env, seen: list[int]) -> np.ndarray:
    """Take the cells in one random order, and so none twice."""
    shape = env.action_space.nvec
    cell = np.random.default_rng(0).permutation(shape.prod())[len(seen) - 1]
    return np.array(np.unravel_index(cell, shape))


GAMES = {
    "HigherLowerEasy": ("deck.idx", count_cards),
    "MineSweeperEasy": ("hidden_grid+neighbor_grid", try_each_cell),
    "BattleshipEasy": ("board", try_each_cell),
}


def planner(options: str) -> Player:
    agent = make_agent(f"strong:seed=0,{options}")
    return lambda env, seen: agent.act(env)


def report(name: str, label: str, player: Player, episodes: int) -> None:
    returns, moves, start = [], 0, sum(os.times()[:4])
    for seed in range(FIRST_SEED, FIRST_SEED + episodes):
        env = gymnasium.make(f"popgym:popgym-{name}-v0")
        seen, total, is_over = [env.reset(seed=seed)[0]], 0.0, False
        while not is_over:
            observation, reward, terminated, truncated, _ = env.step(player(env, seen))
            seen.append(observation)
            total, is_over = total + float(reward), terminated or truncated
        returns.append(total)
        moves += len(seen) - 1
    error, seconds = np.std(returns, ddof=1) / episodes**0.5, sum(os.times()[:4]) - start
    print(
        f"{name:16} {label:14} {np.mean(returns):5.2f} ± {error:.2f}, "
        f"{moves / episodes:4.1f} moves, {seconds / moves:.2f} CPU s a move",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=GAMES)
    parser.add_argument("--episodes", type=int, default=10)
    parser.add_argument("--options", default="horizon=1", help="for strong")
    given = parser.parse_args()
    names, rule = GAMES[given.game]
    report(given.game, rule.__name__, rule, given.episodes)
    report(
        given.game, "allow_peeking", planner(f"allow_peeking=true,{given.options}"), given.episodes
    )
    report(given.game, "hidden", planner(f"hidden={names},{given.options}"), given.episodes)
