"""`strong` in chess, against Stockfish at a limited strength. Each has the same time for a move.

python benchmarks/stockfish.py /usr/games/stockfish --elo 2100 [--games 100] [--seconds 0.1]

Both seats play each opening, which is two random moves. Stockfish goes by the wall clock, so on a
busy machine give it the `--nodes` that it would search in that time.
"""

import typer

from mcps_agents import play_match


def main(
    program: str,
    elo: int = 2100,
    games: int = 100,
    seconds: float = 0.1,
    nodes: int | None = None,
    agent: str = "strong",
    seed: int = 1,
) -> None:
    limit = f"nodes={nodes}" if nodes else f"seconds={seconds}"
    ours, theirs = f"{agent}:seconds={seconds},clock=cpu", f"uci:{program}:{limit},UCI_Elo={elo}"
    result = play_match("chess_v6", ours, theirs, games=games, openings=2, seed=seed, workers=0)
    print(result)
    leads = result.elo, *result.elo_interval
    print("Elo {:.0f} ({:.0f} to {:.0f})".format(*(elo + lead for lead in leads)))


if __name__ == "__main__":
    typer.run(main)
