"""The attacker's share of wins between equal players, in each scenario of the wargame.

python benchmarks/wargame_scenarios.py [--agent SPEC] [--games 100] [--board-size 9] [--maps 1]

Each game begins with two random moves. With more `--maps`, the games take turns among them.
"""

import numpy as np
import typer

import mcps_envs
from mcps_adapters import legal_actions
from mcps_agents import make_agent
from mcps_envs.games.wargame.battlefield import SCENARIOS


def attacker_wins(env: mcps_envs.GameEnv, agent: str, seed: int) -> bool:
    players = {
        name: make_agent(agent, seed=2 * seed + n) for n, name in enumerate(env.possible_agents)
    }
    rng = np.random.default_rng(seed)
    env.reset()
    while not env.terminations["player_0"]:
        is_opening = len(env.moves) < 2
        env.step(
            rng.choice(legal_actions(env)) if is_opening else players[env.agent_selection].act(env)
        )
    return env.rewards["player_0"] > 0


def main(
    agent: str = "strong:playouts=1000",
    games: int = 100,
    board_size: int = 9,
    maps: int = 1,
    scenario: list[str] = [*SCENARIOS],  # noqa: B006
    seed: int = 1,
) -> None:
    for name in scenario:
        envs = [
            mcps_envs.make("wargame", board_size=board_size, map_seed=n, scenario=name)
            for n in range(maps)
        ]
        wins = sum(attacker_wins(envs[n % maps], agent, 10_000 * seed + n) for n in range(games))
        print(f"{name}: the attacker wins {wins} of {games}", flush=True)


if __name__ == "__main__":
    typer.run(main)
