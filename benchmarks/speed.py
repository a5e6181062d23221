"""Playouts a second beside the peers: one thread, interleaved, in CPU time.

python benchmarks/speed.py [--pachi PATH] [--rounds 5] [--only headline]
"""

import platform
import random
import resource
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import llvmlite.binding
import numba
import typer
from peers import openspiel_rate, pachi_rate
from pettingzoo.classic.go import go as pettingzoo_go

import mcps_envs
from mcps_agents import RandomAgent, make_agent
from mcps_envs import GameEnv

Runner = Callable[[int], float]  # from a seed to a rate
HEADLINE = [("hex", 11), ("go", 9), ("go", 19)]
SIZES = {"hex": (7, 11, 19), "go": (9, 13, 19), "atari_go": (9,), "nogo": (9,), "wargame": (9,)}


def position(game: str, size: int, midgame: bool = False) -> GameEnv:
    """The start, or a third of the way through a random game."""
    env, agent = mcps_envs.make(game, board_size=size), RandomAgent(seed=0)
    env.reset()
    while midgame and not any(env.terminations.values()):
        action = agent.act(env)
        if env.action_to_text(action) != "pass" or len(env.moves) >= size * size:
            env.step(action)
    moves = env.moves[: min(len(env.moves), size * size) // 3]
    env.reset()
    for action in moves:
        env.step(action)
    return env


def ours(name: str, env: GameEnv, playouts: int) -> Runner:
    agent = make_agent(name, playouts=playouts, clock="cpu")
    agent.act(env)  # an agent in a game has its memory already

    def rate(seed: int) -> float:
        agent.reseed(seed)
        results = [agent.search(env) for _ in range(max(1, 50_000 // playouts))]
        return sum(each.playouts for each in results) / sum(each.seconds for each in results)

    return rate


def compare(label: str, runners: dict[str, Runner], rounds: int) -> None:
    """Print each median rate with its range, and the first's median ratio to each of the others."""
    rates: dict[str, list[float]] = {name: [] for name in runners}
    for seed in range(rounds):
        for name, run in runners.items():
            rates[name].append(run(seed))
    first, cells = next(iter(rates.values())), []
    for name, values in rates.items():
        low, middle, high = (f(values) / 1e3 for f in (min, statistics.median, max))
        ratio = statistics.median(a / b for a, b in zip(first, values, strict=True))
        cells.append(f"{name} {middle:.4g}k ({low:.4g}-{high:.4g})")
        cells[-1] += "" if values is first else f" {ratio:.2f}x"
    print(f"{label:32}" + " | ".join(cells), flush=True)


def memory() -> None:
    """Growth of the process's peak resident size, so this runs before all else."""
    env, unit = position("hex", 11), 1 if sys.platform == "darwin" else 1024
    make_agent("mcps:playouts=1").act(env)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    make_agent("mcps:playouts=1000000,seed=0").act(env)
    after = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(
        f"hex 11, 1,000,000 playouts: from {before / 1e6:.0f} MB up by {(after - before) / 1e6:.0f}"
    )


def headline(rounds: int, pachi: Path | None) -> None:
    for game, size in HEADLINE:
        env = position(game, size)
        playouts = 5_000 if size == 19 else 20_000  # there, 20,000 take OpenSpiel minutes
        runners = {"MCPS": ours("mcps", env, playouts)}
        runners["OpenSpiel"] = partial(openspiel_rate, env, playouts)
        if pachi and game == "go":
            runners["Pachi"] = partial(pachi_rate, pachi, env, playouts)
        compare(f"{game} {size}, {playouts:,}", runners, rounds)


def games(rounds: int) -> None:
    for game, sizes in SIZES.items():
        for size in sizes:
            for midgame in (False, True):
                env = position(game, size, midgame)
                runners = {name: ours(name, env, 20_000) for name in ("mcps", "grave", "strong")}
                if midgame and (game, size) in HEADLINE[:2]:
                    runners["OpenSpiel"] = partial(openspiel_rate, env, 20_000)
                compare(f"{game} {size} {'midgame' if midgame else 'opening'}", runners, rounds)


def budgets(rounds: int) -> None:
    for game, size in HEADLINE[:2]:
        env = position(game, size)
        runners = {f"{n:,}": ours("mcps", env, n) for n in (100_000, 1_000, 10_000, 1_000_000)}
        compare(f"{game} {size} by budget", runners, min(rounds, 3))


def random_play(env: GameEnv, seed: int) -> float:
    """Steps a second through `last()` and `step()`, the choice of move included."""
    choose, steps, start = random.Random(seed).choice, 0, time.thread_time()
    while time.thread_time() - start < 0.5:
        env.reset()
        while not (last := env.last())[2]:
            env.step(choose(last[0]["action_mask"].nonzero()[0]))
            steps += 1
    return steps / (time.thread_time() - start)


def steps(rounds: int) -> None:
    envs = {"ours": position("go", 9), "PettingZoo": pettingzoo_go.env(board_size=9)}
    compare("go 9 env steps", {name: partial(random_play, e) for name, e in envs.items()}, rounds)


def main(pachi: Path | None = None, rounds: int = 5, only: list[str] | None = None) -> None:
    cpu = llvmlite.binding.get_host_cpu_name()
    print(f"{platform.machine()} {cpu}, {platform.system()}, numba {numba.__version__}")
    sections = {
        "memory": memory,
        "headline": partial(headline, rounds, pachi),
        "games": partial(games, rounds),
        "budgets": partial(budgets, rounds),
        "steps": partial(steps, rounds),
    }
    for name in only or sections:
        sections[name]()


if __name__ == "__main__":
    typer.run(main)
