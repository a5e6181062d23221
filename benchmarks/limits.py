"""Start-up, time keeping and Ctrl-C: python benchmarks/limits.py"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import typer

import mcps_envs
from mcps_agents import MCPSAgent, make_agent

FIRST_MOVE = """
import mcps_agents, mcps_envs
env = mcps_envs.make({!r})
env.reset()
env.step(mcps_agents.make_agent({!r}).act(env))
"""


def start(game: str) -> mcps_envs.GameEnv:
    env = mcps_envs.make(game)
    env.reset()
    return env


def first_move(game: str, agent: str, cache: str, python: Sequence[str]) -> float:
    """CPU seconds for a whole process, from an interpreter's start to its exit."""
    before, variables = os.times(), os.environ | {"NUMBA_CACHE_DIR": cache}
    program = FIRST_MOVE.format(game, agent)
    subprocess.run([*python, "-c", program], env=variables, check=True)
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system


def start_up(cases: list[str], beside: Path | None) -> None:
    pythons = {"": [sys.executable]} | ({" beside it": [str(beside), "-I"]} if beside else {})
    for case in cases:
        for label, python in pythons.items():
            with tempfile.TemporaryDirectory() as cache:
                cold, warm = (first_move(*case.split(","), cache, python) for _ in range(2))
            print(f"{case}{label}: first move in {cold:.1f} s on an empty cache, then {warm:.2f}")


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


def whole_games(seconds: float = 0.02) -> None:
    """`strong` does more than play out, above all once a game is decided."""
    late = []
    for game in mcps_envs.GAMES:
        agent = make_agent("strong", seconds=seconds, clock="cpu")
        agent.prepare(env := start(game))
        for seed in range(4):
            env.reset(seed=seed)
            while not any(env.terminations.values()):
                began = time.thread_time()
                action = agent.act(env)
                late.append(1e3 * (time.thread_time() - began - seconds))
                env.step(action)
    middle, most = (statistics.quantiles(late, n=100)[i] for i in (49, 98))
    print(f"strong, {len(late)} moves of {seconds} s: late by {middle:.2f} ms, ", end="")
    print(f"99% within {most:.2f} ms, at worst {max(late):.2f} ms")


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


def main(first: list[str] | None = None, beside: Path | None = None) -> None:
    """`--first go,strong` times only such first moves. `--beside` is another version's Python."""
    start_up(first or ["hex,mcps", "go,mcps", "hex,strong", "go,strong"], beside)
    if not first:
        time_keeping()
        whole_games()
        interruption()


if __name__ == "__main__":
    typer.run(main)
