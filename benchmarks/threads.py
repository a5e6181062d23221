"""What a second thread adds, in wall time on an otherwise idle machine.

python benchmarks/threads.py rates [--agent mcps] [--rounds 15]
python benchmarks/threads.py match GAME [--agent mcps] [--parallel tree] [--against threads=1]
"""

import statistics
import time

import typer

import mcps_envs
from mcps_agents import make_agent, play_match
from mcps_agents.arena.openings import open_game
from mcps_agents.specs import with_options

KINDS = ("root", "tree", "leaf")
app = typer.Typer()


def rate(agent, game: str, seed: int) -> float:
    """In a new position, as a network would remember one that it has seen."""
    env = open_game(mcps_envs.make(game), 4, seed, max_moves=100).env
    agent.prepare(env)
    began = time.perf_counter()
    return agent.search(env).playouts / (time.perf_counter() - began)


@app.command()
def rates(agent: str = "mcps", rounds: int = 15, seconds: float = 0.1) -> None:
    """The playouts a second of two threads over one's: the median, and the quartiles."""
    for game in mcps_envs.GAMES:
        agents = [make_agent(agent, seconds=seconds)]
        agents += [make_agent(agent, seconds=seconds, threads=2, parallel=kind) for kind in KINDS]
        rows = [[rate(each, game, seed) for each in agents] for seed in range(rounds + 1)][1:]
        for place, kind in enumerate(KINDS, 1):
            low, median, high = statistics.quantiles(row[place] / row[0] for row in rows)
            print(f"{game}, {kind}: {median:.2f} ({low:.2f} to {high:.2f})", flush=True)


@app.command()
def match(
    game: str,
    agent: str = "mcps",
    parallel: str = "",
    against: str = "threads=1",
    games: int = 200,
    seconds: float = 0.01,
    seed: int = 1,
) -> None:
    """Two threads against other options of the same agent, at equal wall time."""
    timed = with_options(agent, f"seconds={seconds}")
    two = f"{timed},threads=2" + f",parallel={parallel}" * bool(parallel)
    other = f"{timed},{against}"
    print(play_match(game, two, other, games=games, seed=seed, openings=2, workers=0))


if __name__ == "__main__":
    app()
