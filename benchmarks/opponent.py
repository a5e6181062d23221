"""The speed and memory of OpponentEnv on 7x7 Hex on one core. Needs psutil."""

import itertools
import statistics
import time
from collections import defaultdict

import gymnasium
import numpy as np
import psutil

import mcps_envs
from mcps_agents import MCPSAgent

ROUNDS, STEPS = 10, 10_000


def run(env, steps, rng):
    """A random learner, whose own choices and resets are in the time too."""
    _, info = env.reset()
    for _ in range(steps):
        legal = info["action_mask"].nonzero()[0]
        *_, terminated, truncated, info = env.step(legal[int(rng.random() * len(legal))])
        if terminated or truncated:
            _, info = env.reset()


def steps_and_memory():
    env = gymnasium.make("mcps_agents:mcps/Hex-v0", board_size=7, opponent="mcps:playouts=100")
    rng, process = np.random.default_rng(0), psutil.Process()
    env.reset(seed=0)
    run(env, 1_000, rng)
    rates, sizes = [], [process.memory_info().rss]
    for _ in range(ROUNDS):
        start = time.process_time()
        run(env, STEPS, rng)
        rates.append(STEPS / (time.process_time() - start))
        sizes.append(process.memory_info().rss)
    print(
        f"Learner steps a second: median {statistics.median(rates):,.0f}, "
        f"from {min(rates):,.0f} to {max(rates):,.0f}"
    )
    print(
        f"Resident memory: {sizes[0] / 2**20:.1f} MiB, and at most "
        f"{(max(sizes) - sizes[0]) / 2**10:.0f} KiB more over {ROUNDS * STEPS:,} steps"
    )


def move_costs(windows=(100, 10_000, 1_000_000), games=300):
    """A move of one playout, and the env's step. The agents take turns, game by game."""
    env = mcps_envs.make("hex", board_size=7)
    env.reset(seed=0)
    agents = {window: MCPSAgent(playouts=1, window=window, seed=0) for window in windows}
    for agent in agents.values():  # so that the tree and the window are large, and have been used
        agent.search(env, playouts=100_000)
    costs = defaultdict(list)
    for _, (window, agent) in itertools.product(range(games), agents.items()):
        env.reset()
        while not env.terminations[env.agent_selection]:
            start = time.perf_counter()
            action = agent.act(env)
            chosen = time.perf_counter()
            env.step(action)
            costs["env.step"].append(time.perf_counter() - chosen)
            costs[f"agent.act with a window of {window:,}"].append(chosen - start)
    for name, seconds in costs.items():
        print(f"{name}: median {1e6 * statistics.median(seconds):.1f} microseconds")


if __name__ == "__main__":
    steps_and_memory()
    move_costs()
