"""Other people's envs: the route that `strong` takes, its speed, and its result against random.

python benchmarks/envs.py [--only "CartPole-v1 chess_v6"] [--seed 1]

In a game for one, both play an episode from the same seed, and the higher return wins.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import typer

from mcps_adapters import Replayable
from mcps_agents import make_agent, play_match
from mcps_agents.play.games import make_game


class Row(NamedTuple):
    options: str  # of `strong`
    games: int
    make: Callable[[], Any] | None = None  # for an env that has no name


def lander() -> Any:
    """Replays make an episode's cost grow with the square of its length, hence the limit."""
    return Replayable(gymnasium.make("LunarLander-v3", max_episode_steps=300))


def pendulum() -> Any:
    env = gymnasium.make("Pendulum-v1")
    return gymnasium.wrappers.DiscretizeAction(env, bins=3, multidiscrete=True)


def shimmy_breakthrough() -> Any:
    import shimmy

    return shimmy.OpenSpielCompatibilityV0(game_name="breakthrough")


ROWS = {
    "tictactoe_v3": Row("playouts=1000", 100),
    "connect_four_v3": Row("playouts=1000", 100),
    "go_v6:board_size=9": Row("playouts=1000", 20),
    "chess_v6": Row("playouts=1000", 20),
    "openspiel:breakthrough": Row("playouts=100", 20),
    "shimmy's breakthrough": Row("playouts=100", 20, shimmy_breakthrough),
    "openspiel:backgammon": Row("playouts=20", 10),
    "openspiel:goofspiel:num_cards=6": Row("playouts=300", 100),
    "openspiel:liars_dice": Row("playouts=300", 100),
    "openspiel:phantom_ttt": Row("playouts=300", 40),
    "CartPole-v1": Row("playouts=20,horizon=20", 6),
    "Pendulum-v1, as MultiDiscrete": Row("playouts=20,horizon=15", 10, pendulum),
    "LunarLander-v3, in Replayable": Row(
        "playouts=16,horizon=8,solver=false,allow_peeking=true", 10, lander
    ),
}


def main(only: str = "", seed: int = 1) -> None:
    for name, (options, games, make) in ROWS.items():
        if only and not any(word in name for word in only.split()):
            continue
        env, spec = make_game(make or name), f"strong:{options},clock=cpu"
        env.reset(seed=seed)
        route = make_agent(spec).search(env).route
        result = play_match(
            make or name, spec, "random", games=games, seed=seed, workers=0, progress=False
        )
        own, other = result.players
        assert not own.forfeits, own.forfeit_reasons
        low, high = result.score_interval
        cells = [
            *(name, f"`{route}`", f"`{options}`", f"{own.playouts_per_second:,.0f}"),
            f"{result.score:.0%} of {games} ({100 * low:.0f} to {100 * high:.0f})",
            f"{own.mean_return:.4g}, {other.mean_return:.4g}",
        ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    typer.run(main)
