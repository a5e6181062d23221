"""Prove every first move of some small games: python benchmarks/solver.py [--only "hex:6"]"""

import typer

import mcps_envs
from mcps_agents import make_agent

PLAIN = ["mcps:solver=true,playouts=20000000", "alphabeta:depth=16"]
# A game, its agents, and its winning first moves. Those of the first four are by brute force, in
# tests/envs/test_known_values.py. The others are from Hayward and others (2005).
CASES = {
    "hex:3": (PLAIN, "c1 a2 b2 c2 a3"),
    "hex:4": (PLAIN, "d1 c2 b3 a4"),
    "atari_go:3": (PLAIN, "B1 A2 B2 C2 B3"),
    "nogo:3": (PLAIN, "A1 B1 C1 A2 B2 C2 A3 B3 C3"),
    "hex:5": (["strong:seconds=20,clock=cpu"], "e1 b2 c2 d2 e2 b3 c3"),
    "hex:6": (["strong:seconds=60,clock=cpu"], "f1 b2 c2 d2 e2 f2 a3 b3 c3 d3 e3 f3"),
}


def prove(case: str, spec: str, winners: str) -> None:
    game, size = case.split(":")
    env, agent = mcps_envs.make(game, board_size=int(size)), make_agent(spec, seed=1)
    cells, seconds, wrong = int(size) ** 2, [], []
    moves = (cells + 1) // 2 if int(size) > 4 else cells  # Hex is the same when turned round
    for action in range(moves):
        env.reset()
        env.step(action)
        result, move = agent.search(env), env.action_to_text(action)
        if result.proven:
            seconds.append(result.seconds)
            wrong += [move] if (result.value < 0) != (move in winners.split()) else []
    print(
        f"{case}, {spec}: {len(seconds)} of {moves} proven in {sum(seconds):.3f} s, "
        f"the slowest in {max(seconds, default=0):.3f}; wrong: {wrong}",
        flush=True,
    )


def main(only: str = " ".join(CASES)) -> None:
    for case in only.split():
        specs, winners = CASES[case]
        for spec in specs:
            prove(case, spec, winners)


if __name__ == "__main__":
    typer.run(main)
