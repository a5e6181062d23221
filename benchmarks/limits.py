"""Start-up, time keeping, Ctrl-C and a small agent's memory: python benchmarks/limits.py"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time

import mcps_envs
from mcps_agents import MCPSAgent

FIRST_MOVE = """
import mcps_agents, mcps_envs
env = mcps_envs.make({!r})
env.reset()
env.step(mcps_agents.MCPSAgent().act(env))
"""


def start(game: str) -> mcps_envs.GameEnv:
    env = mcps_envs.make(game)
    env.reset()
    return env


def first_move(game: str, cache: str) -> float:
    """Seconds for a whole process, from an interpreter's start to its exit."""
    began, variables = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-c", FIRST_MOVE.format(game)], env=variables, check=True)
    return time.perf_counter() - began


def start_up() -> None:
    for game in mcps_envs.GAMES:
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = first_move(game, cache), first_move(game, cache)
        print(f"{game}: first move after {cold:.1f} s on an empty cache, then {warm:.2f} s")


def time_keeping() -> None:
    for seconds, repeats in [(0.005, 100), (0.02, 50), (0.5, 2)]:
        late = []
        for game in mcps_envs.GAMES:
            env, agent = start(game), MCPSAgent(seconds=seconds)
            agent.prepare(env)
            for _ in range(repeats):
                began = time.perf_counter()
                agent.act(env)
                late.append(1e3 * (time.perf_counter() - began - seconds))
        print(f"{seconds} s: late by {statistics.median(late):.2f} ms, at worst {max(late):.2f} ms")


def interruption() -> None:
    delays = []
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    for game in mcps_envs.GAMES:
        env, agent = start(game), MCPSAgent(seconds=60)
        agent.prepare(env)
        due = time.perf_counter() + 0.5
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
        try:
            agent.act(env)
        except KeyboardInterrupt:
            delays.append(time.perf_counter() - due)
    print(f"Ctrl-C stops a search within {1e3 * max(delays):.0f} ms")


if __name__ == "__main__":
    start_up()
    time_keeping()
    interruption()
