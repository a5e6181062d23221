"""Where one playout's time goes: python benchmarks/breakdown.py

The search loop is repeated here with the CPU's cycle counter read between its steps. The shares of
the cycles are applied to the time of the real loop, since reading the counter takes time too.
"""

import statistics
from typing import Any

import numpy as np
from numba import types

import mcps_envs
from mcps_agents import make_agent
from mcps_agents.search.core import loop
from mcps_envs.native.compiler import entry
from mcps_envs.native.vectors import INT64, operation

STEPS = ("restart", "select", "moves in the tree", "random playout", "back up", "counter")
RESTART, SELECT, MOVE, PLAYOUT, BACK_UP, COUNTER = range(len(STEPS))
PLAYOUTS = 20_000


@operation
def cycles() -> Any:
    return types.int64, lambda out: out.llvm("readcyclecounter", INT64)


@entry
def charge(spent: np.ndarray, step: int, since: int) -> int:
    now = cycles()
    spent[step, 0] += now - since
    spent[step, 1] += 1
    return now


@entry
def timed_run(search: Any, game: Any, spent: np.ndarray) -> None:
    loop.reset(search, True)
    now = cycles()
    for _ in range(PLAYOUTS):
        now = charge(spent, COUNTER, now)
        game.restart()
        search.path.depth = 0
        now = charge(spent, RESTART, now)
        while True:
            search.descend()
            action = search.path.action
            now = charge(spent, SELECT, now)
            if action == loop.LEAVE_TREE:
                break
            game.play(action)
            now = charge(spent, MOVE, now)
        game.playout()
        now = charge(spent, PLAYOUT, now)
        search.back_up()
        now = charge(spent, BACK_UP, now)


def break_down(game: str, size: int, name: str) -> None:
    env, agent = mcps_envs.make(game, board_size=size), make_agent(name, playouts=PLAYOUTS, seed=0)
    env.reset()
    spent, results = np.zeros((len(STEPS), 2), np.int64), []
    planner = make_agent(name, playouts=PLAYOUTS).searcher.decide(env).planner
    for _ in range(15):
        results.append(agent.search(env))
        timed_run(planner.workers[0].search, planner.game, spent)
    net = (spent[:, 0] - spent[:, 1] * spent[COUNTER, 0] / spent[COUNTER, 1])[:COUNTER]
    total = statistics.median(result.seconds for result in results) / PLAYOUTS * 1e9
    parts = [f"{step} {total * n / net.sum():.0f}" for step, n in zip(STEPS, net, strict=False)]
    depth = statistics.mean(result.mean_depth for result in results)
    print(f"{game} {size} {name}: {total:.0f} ns at depth {depth:.1f} = {', '.join(parts)}")


if __name__ == "__main__":
    for game, size in [("hex", 11), ("go", 9)]:
        for name in ("mcps", "grave"):
            break_down(game, size, name)
