"""The speed and memory of OpponentEnv on 7x7 Hex, in CPU time on one core. Needs psutil."""

import statistics
import time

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


def move_cost(window, games=300):
    """Microseconds for `env.step(agent.act(env))` at one playout: all but the playouts, and one."""
    env, agent = mcps_envs.make("hex", board_size=7), MCPSAgent(playouts=1, window=window, seed=0)
    env.reset(seed=0)
    # A long search first, so that the tree and the window have their full size and have been used.
    agent.search(env, playouts=100_000)
    costs = []
    for _ in range(games):
        env.reset()
        start = time.thread_time()
        while not env.terminations[env.agent_selection]:
            env.step(agent.act(env))
        costs.append((time.thread_time() - start) / len(env.moves))
    return 1e6 * statistics.mean(costs)


if __name__ == "__main__":
    steps_and_memory()
    for window in (100, 10_000, 1_000_000):
        print(f"A move with a window of {window:,}: {move_cost(window):.1f} microseconds")
