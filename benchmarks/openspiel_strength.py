"""`mcps`, `grave` and `strong` against OpenSpiel's MCTSBot, at equal simulations.

python benchmarks/openspiel_strength.py LOGS [--agents strong] [--games 100] [--playouts 300]

Each match has a log in the folder LOGS, so a second run plays only what is missing.
"""

from pathlib import Path

import typer

from mcps_agents import play_match
from mcps_agents.specs import with_options

# Chosen for variety and for cheap playouts, before any was played: races, captures, sowing,
# connection, alignment, territory, arithmetic and dice.
GAMES = (
    "amazons:board_size=6",
    "breakthrough:rows=6,columns=6",
    "checkers",
    "clobber",
    "connect_four",
    "dots_and_boxes:num_rows=3,num_cols=3",
    "einstein_wurfelt_nicht",
    "havannah:board_size=4",
    "hex:board_size=7",
    "mancala",
    "nim",
    "othello",
    "oware",
    "pentago",
    "ultimate_tic_tac_toe",
)
SLOW = ("checkers", "othello", "oware")  # which get two games for every five of the others


def main(
    logs: Path,
    agents: str = "mcps grave strong",
    games: int = 100,
    playouts: int = 300,
    bot: str = "openspiel:mcts",
    seed: int = 1,
    only: str = "",
) -> None:
    logs.mkdir(parents=True, exist_ok=True)
    scores: dict[str, list[float]] = {agent: [] for agent in agents.split()}
    for game in GAMES:
        name, cells = game.partition(":")[0], []
        if only and name not in only.split():
            continue
        for agent, found in scores.items():
            players = (with_options(player, f"playouts={playouts}") for player in (agent, bot))
            log = logs / f"{name}-{agent}.jsonl".replace(":", "-")
            result = play_match(
                f"openspiel:{game}",
                *players,
                games=2 * round(games / 5) if name in SLOW else games,
                seed=seed,
                out=log,
                workers=0,
                progress=False,
            )
            assert not any(player.forfeits for player in result.players), result
            low, high = result.score_interval
            found.append(result.score)
            cells.append(f"{result.score:.0%} ({100 * low:.0f} to {100 * high:.0f})")
        print(f"| `{game}` |", " | ".join(cells), "|", flush=True)
    print("| Mean |", " | ".join(f"{sum(s) / len(s):.1%}" for s in scores.values()), "|")


if __name__ == "__main__":
    typer.run(main)
