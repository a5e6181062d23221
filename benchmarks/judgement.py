"""How right `strong`'s values and moves are, by solved positions and by the outcomes of games.

python benchmarks/judgement.py openings [--agent SPEC]
python benchmarks/judgement.py puzzles FILE [--agent SPEC]
python benchmarks/judgement.py calibration GAME [--agent SPEC] [--games 100]
"""

import re
from pathlib import Path

import numpy as np
import typer

import mcps_envs
from mcps_agents import make_agent, self_play
from mcps_agents.play.games import make_game
from mcps_agents.search.extensions.evaluation.lazy import calibrated

SECOND = "strong:seconds=1,clock=cpu"
# The first moves of Hex 7 that win, up to turning the board round (Hayward and others, 2005)
WINNING = "a4 a6 a7 b3 b4 b5 b6 c2 c3 c4 c5 c6 d3 d4"

app = typer.Typer()


@app.command()
def openings(agent: str = SECOND, seed: int = 1) -> None:
    """Whether the value after each first move of Hex 7 names the winner."""
    env, player, wrong = mcps_envs.make("hex", board_size=7), make_agent(agent, seed=seed), []
    for move in [f"{column}{row}" for column in "abcd" for row in range(1, 8)][:25]:
        env.reset()
        env.step(env.text_to_action(move))
        if ((value := player.search(env).value) < 0) != (move in WINNING.split()):
            wrong.append(f"{move} {value:+.2f}")
    print(f"{25 - len(wrong)} of 25. Wrong, with White's value: {', '.join(wrong)}")


@app.command()
def puzzles(file: Path, agent: str = SECOND, seed: int = 1) -> None:
    """FILE is regression/dfpn-puzzle.tst of Benzene, which lists each puzzle's winning moves."""
    case = r"^loadsgf (\S+)\n\d+ dfpn-solver-find-winning (\w+)\n#\? \[(.+)\]"
    player, right = make_agent(agent, seed=seed), {}
    for name, mover, winners in re.findall(case, file.read_text(), re.MULTILINE):
        env = set_up((file.parent / name).read_text(), mover.lower().startswith("w"))
        if env.board_size >= 5:
            move = env.action_to_text(player.act(env))
            right.setdefault(env.board_size, []).append(move in winners.split())
    every = [each for size in right.values() for each in size]
    print({size: f"{sum(each)} of {len(each)}" for size, each in sorted(right.items())})
    print(f"{sum(every)} of {len(every)}, {np.mean(every):.1%}")


def set_up(record: str, is_white: bool) -> mcps_envs.GameEnv:
    env = mcps_envs.make("hex", board_size=int(re.search(r"SZ\[(\d+)", record)[1]))
    planes = np.zeros((env.board_size, env.board_size, 3), np.int8)
    for colour, cells in re.findall(r"(?<![A-Z])A?([BWE])((?:\s*\[\w+\])+)", record):
        for cell in re.findall(r"\w+", cells):
            point = planes[env.action_cell(env.text_to_action(cell))]
            point[:2] = colour == "BW"[is_white], colour == "WB"[is_white]
    planes[..., 2] = is_white
    env.reset()
    env.load_observation({"observation": planes, "action_mask": 1 - planes[..., :2].sum(2).ravel()})
    return env


@app.command()
def calibration(
    game: str, agent: str = "strong:playouts=300", games: int = 100, seed: int = 1
) -> None:
    """In self-play after two random moves: the mean outcome of the positions with like values."""
    data = self_play(make_game(game), agent, games=games, openings=2, seed=seed, progress=False)
    # Each position counts from both sides, so only the size of a value matters.
    values, outcomes = abs(data.values), np.sign(data.values) * data.outcomes
    bins, error = np.minimum(5 * values, 4).astype(int), 0.0
    for chosen in (bins == each for each in np.unique(bins)):
        value, outcome = values[chosen].mean(), outcomes[chosen].mean()
        error += chosen.mean() * abs(value - outcome)
        print(f"value {value:.2f}, outcome {outcome:.2f}, {chosen.sum()} positions")
    print(f"Mean error {error:.3f}; mean squared miss {np.mean((values - outcomes) ** 2):.3f}")
    factors = np.arange(0.2, 2, 0.05)
    misses = [np.mean(([calibrated(v, f) for v in values] - outcomes) ** 2) for f in factors]
    print(
        f"These games would fit best with {factors[np.argmin(misses)]:.2f} times the temperature."
    )


if __name__ == "__main__":
    app()
