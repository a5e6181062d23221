"""How well `strong` plays where a move buys few steps, with no option but the time.

python benchmarks/dear_steps.py alone 2048 --seconds 0.02 --episodes 20
python benchmarks/dear_steps.py duel gobblet --seconds 0.3 --against random --games 100
python benchmarks/dear_steps.py duel fanorona checkers --seconds 0.1
python benchmarks/dear_steps.py processes

The envs are those of outside_envs.py, PettingZoo's with their twins turned off, and OpenSpiel's as
plain PettingZoo envs. Time is on the CPU clock, except for the processes.
"""

import importlib
import statistics
import time
import warnings
from typing import Annotated, Any

import numpy as np
import typer
from outside_envs import ENVS

from mcps_adapters import legal_actions
from mcps_agents import make_agent
from mcps_agents.arena.statistics import mean_interval

app = typer.Typer(help=__doc__)
UCTS = ["uct:exploration=0.2", "uct:exploration=0.7"]
CLASSIC = {"tictactoe": {}, "connect_four": {}, "go": {"board_size": 7}, "chess": {}}
MOST_MOVES = 300  # of a duel, which is then decided by the rewards so far


def make(name: str) -> Any:
    if name in ENVS:
        return ENVS[name].make()
    if name in CLASSIC:
        return importlib.import_module(f"pettingzoo.classic.{name}.{name}").env(**CLASSIC[name])
    import pyspiel

    from mcps_adapters.openspiel.env import SpielEnv

    return SpielEnv(pyspiel.load_game(name.removeprefix("spiel:")))


def timed(text: str, seconds: float) -> Any:
    if text == "random":
        return make_agent(text)
    return make_agent(text, seconds=seconds, clock="cpu", route="snapshot")


class Stopwatch:
    """The CPU time of an agent's calls, without its first, which also examines the env."""

    def __init__(self, agent: Any) -> None:
        self.agent, self._seconds = agent, list[float]()

    def act(self, env: Any) -> Any:
        began = time.thread_time()
        action = self.agent.act(env)
        self._seconds.append(time.thread_time() - began)
        return action

    def __str__(self) -> str:
        later = 1e3 * np.array(self._seconds[1:])
        return f"{later.mean():.1f} ms a move, and 99% within {np.quantile(later, 0.99):.1f}"


def play_duel(env: Any, seats: list[Stopwatch], seed: int) -> float:
    """The first seat's points, after two random moves."""
    env.reset(seed=seed)
    rng, lead, (first, second) = np.random.default_rng(seed), 0.0, env.possible_agents
    for move in range(MOST_MOVES):
        if env.terminations[mover := env.agent_selection] or env.truncations[mover]:
            break
        if move < 2:
            legal = legal_actions(env)
            env.step(legal[rng.integers(len(legal))])
        else:
            env.step(seats[mover == second].act(env))
        lead += env.rewards[first] - env.rewards[second]
    return (1 + float(np.sign(lead))) / 2


@app.command()
def duel(
    names: list[str],
    seconds: float = 0.1,
    games: int = 40,
    against: Annotated[list[str], typer.Option()] = UCTS,
    agent: str = "strong",
    seed: int = 0,
) -> None:
    """Play each opening from both seats, against each opponent."""
    for name in names:
        env, ours = make(name), Stopwatch(timed(agent, seconds))
        for opponent in against:
            theirs, points = Stopwatch(timed(opponent, seconds)), []
            for game in range(seed, seed + games):
                ours.agent.reseed(2 * game)
                theirs.agent.reseed(2 * game + 1)
                if game % 2:
                    points.append(1 - play_duel(env, [theirs, ours], game // 2))
                else:
                    points.append(play_duel(env, [ours, theirs], game // 2))
            results = "+{} ={} -{}".format(*map(points.count, (1, 0.5, 0)))
            score = f"{statistics.fmean(points):.0%} ({results})"
            print(f"{name}: {score} against {opponent}; {ours}; theirs {theirs}", flush=True)


@app.command()
def alone(
    names: list[str],
    seconds: float = 0.02,
    episodes: int = 20,
    moves: int = 10_000,
    agent: str = "strong",
    seed: int = 0,
) -> None:
    """The mean return in envs for one player."""
    for name in names:
        env, ours, returns = make(name), Stopwatch(timed(agent, seconds)), []
        for episode in range(seed, seed + episodes):
            env.reset(seed=episode, options=ENVS[name].reset_options)
            ours.agent.reseed(episode)
            returns.append(0.0)
            for _ in range(moves):
                _, reward, terminated, truncated, _ = env.step(ours.act(env))
                returns[-1] += float(np.sum(reward))
                if terminated or truncated:
                    break
        mean, interval = mean_interval(returns)
        spread = " (95%: {:,.2f} to {:,.2f})".format(*interval) if interval else ""
        print(f"{name}: {mean:,.2f}{spread}; {ours}", flush=True)


@app.command()
def processes(
    names: Annotated[list[str] | None, typer.Argument()] = None,
    seconds: float = 0.25,
    rounds: int = 15,
    clock: str = "wall",
    dask: bool = False,
) -> None:
    """The playouts of two processes over one's. By the wall clock this needs two idle cores."""
    executor = None
    if dask:
        from distributed import Client

        web = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
        executor = Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", **web).get_executor()
    for name in names or ["connect_four", "go"]:
        (env := make(name)).reset(seed=0)
        options = {"seconds": seconds, "clock": clock, "route": "snapshot", "seed": 0}
        one = make_agent("strong", **options)
        two = make_agent("strong", processes=2, executor=executor, **options)
        for _ in range(3):  # the first moves also measure the env
            one.act(env), two.act(env)
        results = [(one.search(env), two.search(env)) for _ in range(rounds)]
        ratio = statistics.median(both.playouts / single.playouts for single, both in results)
        longest = max(both.seconds for _, both in results)
        print(f"{name}: {ratio:.2f} times the playouts, in at most {longest:.3f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    app()
