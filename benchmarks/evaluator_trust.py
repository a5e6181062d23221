"""Whether a user's network makes a search weaker than the better of the two alone.

python benchmarks/evaluator_trust.py hex:board_size=7 sparring.pt2 --against level5
"""

import argparse

from mcps_agents import play_match


def main(game, network, against, playouts, games):
    def score(first, second):
        result = play_match(game, first, second, games=games, openings=1, seed=7, workers=0)
        low, high = result.score_interval
        print(f"{result.score:.1%} ({low:.1%} to {high:.1%}): {first} on {second}", flush=True)

    strong, evaluator = f"strong:playouts={playouts}", f"evaluator={network}"
    unlearned = f"{strong},weights=false"
    for player in network, f"puct:playouts={playouts},{evaluator}", unlearned:
        score(player, against)
    score(f"{unlearned},{evaluator}", against)
    score(f"{strong},{evaluator}", strong)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("game")
    parser.add_argument("network", help="a checkpoint's file")
    parser.add_argument("--against", default="level5")
    parser.add_argument("--playouts", type=int, default=100)
    parser.add_argument("--games", type=int, default=400)
    main(**vars(parser.parse_args()))
