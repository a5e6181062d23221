"""The programs that the benchmarks measure against."""

import os
import re
import subprocess
import time
from pathlib import Path

import pyspiel

from mcps_envs import GameEnv


def openspiel_state(env: GameEnv) -> "pyspiel.State":
    """The env's position in OpenSpiel, which numbers the actions of Hex and Go as we do."""
    settings = {k: v for k, v in env.settings.items() if k in ("board_size", "komi")}
    state = pyspiel.load_game(env.name, settings).new_initial_state()
    for action in env.moves:
        state.apply_action(action)
    return state


def openspiel_bot(game: "pyspiel.Game", simulations: int, seed: int) -> "pyspiel.MCTSBot":
    """OpenSpiel's C++ search, with one random rollout a leaf. Its C is for rewards of +1 and -1."""
    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    return pyspiel.MCTSBot(game, evaluator, 0.8, simulations, 4_000, False, seed, False)


def openspiel_rate(env: GameEnv, playouts: int, seed: int) -> float:
    state = openspiel_state(env)
    bot = openspiel_bot(state.get_game(), playouts, seed)
    start = time.thread_time()
    bot.step(state)
    return playouts / (time.thread_time() - start)


def pachi_rate(program: Path, env: GameEnv, playouts: int, seed: int) -> float:
    """Pachi's own figure for one search with light playouts, which leaves out its start-up."""
    commands = [f"boardsize {env.settings['board_size']}", "clear_board", "komi 7.5"]
    commands += [f"play {'bw'[i % 2]} {env.action_to_text(a)}" for i, a in enumerate(env.moves)]
    commands += [f"genmove {'bw'[len(env.moves) % 2]}", "quit", ""]
    options = ["--nopatterns", "--nojoseki", "-d", "3", "-s", str(seed + 1), "-t", f"={playouts}"]
    log = subprocess.run(
        [os.fspath(program.resolve()), *options, "threads=1,playout=light"],
        input="\n".join(commands),
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    found = re.search(r"\((\d+) games/s,", log)
    if found is None:
        raise RuntimeError(f"Pachi reported no rate:\n{log}")
    return float(found[1])
