"""What a second thread adds, in wall time on an otherwise idle machine.

python benchmarks/threads.py [--agent mcps] [--rounds 9] [--games 400] [--seconds 0.01]
"""

import statistics

import typer

import mcps_envs
from mcps_agents import make_agent, play_match
from mcps_agents.specs import with_options

KINDS = ("root", "tree", "leaf")


def speed_ups(name: str, game: str, rounds: int) -> None:
    env = mcps_envs.make(game)
    env.reset()
    agents = [make_agent(name, seconds=0.2)]
    agents += [make_agent(name, seconds=0.2, threads=2, parallel=kind) for kind in KINDS]
    counts = [[agent.search(env).playouts for agent in agents] for _ in range(rounds + 1)][1:]
    for place, kind in enumerate(KINDS, 1):
        ratios = [row[place] / row[0] for row in counts]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{game}, {kind}: {statistics.median(ratios):.2f} ({spread})", flush=True)


def main(agent: str = "mcps", rounds: int = 9, games: int = 400, seconds: float = 0.01) -> None:
    for game in mcps_envs.GAMES if rounds else ():
        speed_ups(agent, game, rounds)
    one = with_options(agent, f"seconds={seconds}")
    for kind in KINDS[:2] if games else ():
        two = f"{one},threads=2,parallel={kind}"
        print(play_match("go:board_size=7", two, one, games=games, seed=1, workers=0), flush=True)


if __name__ == "__main__":
    typer.run(main)
