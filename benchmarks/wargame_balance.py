"""Is the wargame a good game? Prints the attacker's or the stronger agent's share of wins.

python benchmarks/wargame_balance.py --games 200 --playouts 1000
"""

import argparse

import mcps_envs
from mcps_agents import Agent, MCPSAgent, RandomAgent


def attacker_share(env: mcps_envs.GameEnv, attacker: Agent, defender: Agent, games: int) -> float:
    agents, wins = {"player_0": attacker, "player_1": defender}, 0
    for _ in range(games):
        env.reset()
        while not env.terminations["player_0"]:
            env.step(agents[env.agent_selection].act(env))
        wins += env.rewards["player_0"] > 0
    return wins / games


def balance(env: mcps_envs.GameEnv, games: int, playouts: int) -> dict[str, float]:
    """Self-play has `games` games, random play five times as many, and the others half."""

    def mcps(seed: int, share: int = 1) -> Agent:
        return MCPSAgent(playouts=playouts // share, seed=seed)

    half = games // 2
    return {
        "random": attacker_share(env, RandomAgent(seed=0), RandomAgent(seed=1), 5 * games),
        "self-play": attacker_share(env, mcps(2), mcps(3), games),
        "attacks random": attacker_share(env, mcps(4), RandomAgent(seed=5), half),
        "defends random": 1 - attacker_share(env, RandomAgent(seed=6), mcps(7), half),
        "10x attacks": attacker_share(env, mcps(8), mcps(9, 10), half),
        "10x defends": 1 - attacker_share(env, mcps(10, 10), mcps(11), half),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[7, 9, 13])
    parser.add_argument("--map-seed", type=int, default=0)
    parser.add_argument("--games", type=int, default=200)
    parser.add_argument("--playouts", type=int, default=1000)
    options = parser.parse_args()
    for size in options.sizes:
        env = mcps_envs.make("wargame", board_size=size, map_seed=options.map_seed)
        shares = balance(env, options.games, options.playouts)
        print(f"{size}x{size}:", ", ".join(f"{k} {v:.1%}" for k, v in shares.items()), flush=True)


if __name__ == "__main__":
    main()
