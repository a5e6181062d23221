"""Envs by other authors: does `strong` play the open ones, and refuse those that have a secret?

python benchmarks/outside.py [gobblet 2048 ...] [--seconds 0.05]

The envs are in outside_envs.py, and docs/other-envs.md has the method. An env whose package is not
installed is skipped. The table goes to standard output, and whole error messages to standard error.
"""

import contextlib
import importlib.metadata
import multiprocessing
import os
import random
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Annotated, Any, NamedTuple

import gymnasium
import numpy as np
import typer
from outside_envs import ENVS, Outsider

from mcps_adapters import legal_actions
from mcps_agents import make_agent
from mcps_agents.arena.statistics import mean_interval

PLAYED, REFUSED = "played", "refused for a secret"
COLUMNS = (
    "Env",
    "Package",
    "Secret",
    "Result",
    "Right",
    "First move, s",
    "Later moves, s",
    "Simulations a second",
    "Episodes",
    "`strong`",
    "Random",
)
Policy = Callable[[Any], Any]


class Plan(NamedTuple):
    seconds: float
    episodes: int
    moves: int
    limit: float


@dataclass
class Report:
    result: str = "gave no answer"
    times: list[float] = field(default_factory=list)
    """The CPU seconds of each call to the agent."""
    playouts: list[int] = field(default_factory=list)
    """The playouts of each call that returned a move."""
    returns: list[float] = field(default_factory=list)
    random_returns: list[float] = field(default_factory=list)


def cpu_time() -> float:
    """This counts the finished processes that an agent started, too."""
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def random_policy(seed: int) -> Policy:
    rng = random.Random(seed)
    return lambda env: (actions := legal_actions(env))[rng.randrange(len(actions))]


def play_alone(env: gymnasium.Env, policy: Policy, moves: int) -> float:
    total = 0.0
    for _ in range(moves):
        _, reward, terminated, truncated, _ = env.step(policy(env))
        total += float(np.sum(reward))  # a team gets a reward for each member
        if terminated or truncated:
            break
    return total


def play_against_random(env: Any, policy: Policy, moves: int, seed: int) -> float:
    """The seed's parity picks the seat."""
    seat, opponent = env.possible_agents[seed % 2], random_policy(-seed)
    total = 0.0
    for _ in range(2 * moves):
        env.step((policy if env.agent_selection == seat else opponent)(env))
        total += float(env.rewards[seat])
        if any(env.terminations.values()) or any(env.truncations.values()):
            break
    return total


def play_episode(env: Any, outsider: Outsider, policy: Policy, moves: int, seed: int) -> float:
    random.seed(seed)  # some envs draw from the global generators
    np.random.seed(seed)
    env.reset(seed=seed, options=outsider.reset_options)
    if isinstance(env, gymnasium.Env):
        return play_alone(env, policy, moves)
    return play_against_random(env, policy, moves, seed)


def measure(outsider: Outsider, plan: Plan, report: Report) -> Iterator[None]:
    """Fill in the report, and yield after each episode."""
    env, agent = outsider.make(), make_agent("strong", seconds=plan.seconds)

    def strong(env: Any) -> Any:
        began = cpu_time()
        try:
            result = agent.search(env)  # this is `act`, and it also counts the playouts
        finally:
            report.times.append(cpu_time() - began)
        report.playouts.append(result.playouts)
        return result.action

    for seed in range(1, plan.episodes + 1):
        agent.reseed(seed)
        baseline = play_episode(env, outsider, random_policy(seed), plan.moves, seed)
        report.returns.append(play_episode(env, outsider, strong, plan.moves, seed))
        report.random_returns.append(baseline)
        report.result = PLAYED
        yield


def explain(error: Exception, report: Report) -> str:
    """Say who raised the error, and at which move if the agent had already made some."""
    moves = len(report.playouts)
    if len(report.times) == moves:
        return f"`{type(error).__name__}` outside the agent"
    result = REFUSED if "allow_peeking" in str(error) else f"raised `{type(error).__name__}`"
    return f"{result} after {moves} moves" if moves else result


def work(name: str, plan: Plan, folder: str, parent: Connection) -> None:
    """Send the report whenever it grows, so that a time-out loses only the last episode."""
    os.chdir(folder)
    tempfile.tempdir = folder
    os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"
    report = Report()
    with contextlib.redirect_stdout(sys.stderr):
        try:
            for _ in measure(ENVS[name], plan, report):
                parent.send(report)
        except Exception as error:
            report.result = explain(error, report)
            print(f"{name}: {error if report.result == REFUSED else traceback.format_exc()}")
            parent.send(report)


def run_apart(name: str, plan: Plan) -> Report:
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    report, deadline = Report(), time.monotonic() + plan.limit
    with tempfile.TemporaryDirectory() as folder:
        child = context.Process(target=work, args=(name, plan, folder, sender))
        child.start()
        sender.close()
        with contextlib.suppress(EOFError):
            while receiver.poll(max(deadline - time.monotonic(), 0)):
                report = receiver.recv()
        child.join(max(deadline - time.monotonic(), 0))
        if child.is_alive():
            report.result += f", stopped at {plan.limit:g} s"
            child.kill()
            child.join()
        elif child.exitcode:
            report.result += f", died with code {child.exitcode}"
    return report


def is_right(outsider: Outsider, report: Report) -> bool:
    return report.result == (REFUSED if outsider.secret else PLAYED)


def rounded(number: float, digits: int = 2) -> str:
    return f"{float(f'{number:.{digits}g}'):,g}"


def mean_with_interval(returns: list[float]) -> str:
    mean, interval = mean_interval(returns)
    if mean is None:
        return ""
    return rounded(mean, 3) + (f" ± {rounded(round(interval[1] - mean, 6))}" if interval else "")


def cells(name: str, report: Report) -> list[str]:
    outsider = ENVS[name]
    playouts = report.playouts[1:]
    later = report.times[1 : len(report.playouts)]
    return [
        name,
        outsider.package.replace("==", " "),
        outsider.secret or "none",
        report.result,
        "yes" if is_right(outsider, report) else "**no**",
        rounded(report.times[0]) if report.times else "",
        rounded(np.mean(later)) if later else "",
        rounded(sum(playouts) / sum(later)) if later else "",
        str(len(report.returns) or ""),
        mean_with_interval(report.returns),
        mean_with_interval(report.random_returns),
    ]


def is_installed(requirement: str) -> bool:
    """Another version does not count, as its secrets could differ."""
    package, _, version = requirement.partition("==")
    return any(each.version == version for each in importlib.metadata.distributions(name=package))


def print_row(texts: list[str] | tuple[str, ...]) -> None:
    print(f"| {' | '.join(texts)} |", flush=True)


def main(
    names: Annotated[list[str] | None, typer.Argument(help="The envs. All by default.")] = None,
    seconds: Annotated[float, typer.Option(help="The agent's time for a move.")] = 0.05,
    episodes: int = 6,
    moves: Annotated[int, typer.Option(help="An episode is cut at this many moves each.")] = 40,
    limit: Annotated[float, typer.Option(help="An env is stopped after this many seconds.")] = 120,
) -> None:
    names = names or list(ENVS)
    if unknown := [name for name in names if name not in ENVS]:
        raise typer.BadParameter(f"{', '.join(unknown)}. The envs are {', '.join(ENVS)}.")
    plan, verdicts = Plan(seconds, episodes, moves, limit), []
    missing = [name for name in names if not is_installed(ENVS[name].package)]
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    for name in (name for name in names if name not in missing):
        report = run_apart(name, plan)
        verdicts.append(is_right(ENVS[name], report))
        print_row(cells(name, report))
    print(f"\n{sum(verdicts)} of {len(verdicts)} are right. The run took {cpu_time():.0f} CPU s.")
    for name in missing:
        print(f"Skipped {name}, which needs {ENVS[name].package} from PyPI.")


if __name__ == "__main__":
    typer.run(main)
