"""Prove every first move of some small games: python benchmarks/solver.py"""

import mcps_envs
from mcps_agents import make_agent

WINNING_FIRST_MOVES = {  # as tests/envs/test_known_values.py finds them by brute force
    ("hex", 3): "c1 a2 b2 c2 a3",
    ("hex", 4): "d1 c2 b3 a4",
    ("atari_go", 3): "B1 A2 B2 C2 B3",
    ("nogo", 3): "A1 B1 C1 A2 B2 C2 A3 B3 C3",
}
AGENTS = ["mcps:solver=true,playouts=20000000", "alphabeta:depth=16"]


def prove(game: str, size: int, spec: str) -> None:
    env, agent = mcps_envs.make(game, board_size=size), make_agent(spec, seed=1)
    winners, proven, seconds = set(), 0, 0.0
    for action in range(size * size):
        env.reset()
        env.step(action)
        result = agent.search(env)
        proven, seconds = proven + result.proven, seconds + result.seconds
        if result.proven and result.value < 0:
            winners.add(env.action_to_text(action))
    verdict = "right" if winners == set(WINNING_FIRST_MOVES[game, size].split()) else "WRONG"
    print(f"{game} {size}, {spec}: {proven} proven in {seconds:.3f} s, {verdict}", flush=True)


if __name__ == "__main__":
    for game, size in WINNING_FIRST_MOVES:
        for spec in AGENTS:
            prove(game, size, spec)
