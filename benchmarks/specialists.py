"""Play `strong` against an outside engine, with the CPU time that the engine really uses.

Such engines round small time limits up. So the engine gets playouts, and `strong` gets the engine's
mean time a move so far. That leaves out the system's time, which is mostly page faults, and for
MoHex can be two fifths of all. `{seed}` in the command is replaced in each game. A game in which
the engine dies is played again. To save time, `strong` resigns once it has long seen no hope.

    python benchmarks/specialists.py go "pachi -s {seed} -t =2000 threads=1" --out pachi.jsonl
"""

import argparse
import json
import time
from contextlib import closing
from pathlib import Path

import psutil

from mcps_agents import make_agent
from mcps_agents.arena.statistics import score_interval
from mcps_agents.gtp.client import GTPAgent, Resignation
from mcps_agents.gtp.engine import EngineError
from mcps_agents.play.games import make_game

# First moves of Hex that are near even, and so stand in for the swap
OPENINGS = {"hex": ["a2", "a3", "a4", "a6", "a7", "a8", "a9", "a10", "c2", "d2"]}
HOPELESS, PATIENCE = -0.95, 3


def play(env, agent, engine, seat):
    """Our score, and each side's seconds and moves, ours first."""
    process, seconds, moves, values = (
        psutil.Process(engine._engine._process.pid),
        [0, 0],
        [0, 0],
        [],
    )
    while not env.terminations[env.agent_selection]:
        side = int(env.agent_selection != env.possible_agents[seat])
        clock = (lambda: process.cpu_times().user) if side else time.process_time
        began, moves[side] = clock(), moves[side] + 1
        if side:
            try:
                action = engine.act(env)
            except Resignation:
                return 1, seconds, moves
            finally:
                seconds[1] += clock() - began
        else:
            result = agent.search(env)
            action, values, seconds[0] = (
                result.action,
                [*values, result.value],
                seconds[0] + clock() - began,
            )
            if len(values) >= PATIENCE and max(values[-PATIENCE:]) < HOPELESS:
                return 0, seconds, moves
        env.step(action)
    return (1 + env.rewards[env.possible_agents[seat]]) / 2, seconds, moves


def mean_seconds(games, side):
    return sum(game["seconds"][side] for game in games) / sum(game["moves"][side] for game in games)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game")
    parser.add_argument("command")
    parser.add_argument("--send", action="append", default=[], help="a GTP command, for each game")
    parser.add_argument("--agent", default="strong")
    parser.add_argument("--seconds", type=float, help="ours, in place of the engine's mean")
    parser.add_argument("--first", type=float, default=0.1, help="ours, until there is a mean")
    parser.add_argument("--games", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, required=True, help="a log, from which a run resumes")
    args = parser.parse_args()
    env = make_game(args.game)
    games = (
        [json.loads(line) for line in args.out.read_text().splitlines()]
        if args.out.exists()
        else []
    )
    crashes = 0
    while (number := len(games)) < args.games:
        seed = 10_000 * args.seed + 10 * number + crashes
        budget = args.seconds or (mean_seconds(games, 1) if games else args.first)
        agent = make_agent(args.agent, seconds=budget, clock="cpu", seed=seed)
        env.reset()
        if openings := OPENINGS.get(env.name):
            env.step(env.text_to_action(openings[number // 2 % len(openings)]))
        agent.prepare(env)
        with closing(GTPAgent(args.command.format(seed=seed), timeout=120)) as engine:
            engine.prepare(env)
            for command in args.send:
                engine._send(command)
            try:
                score, seconds, moves = play(env, agent, engine, number % 2)
            except (EngineError, psutil.NoSuchProcess):
                if (crashes := crashes + 1) == 5:
                    raise
                continue
        line = " ".join(map(env.action_to_text, env.moves))
        effort = {"seconds": seconds, "moves": moves, "crashes": crashes}
        games.append({"score": score, **effort, "line": line})
        with args.out.open("a") as file:
            print(json.dumps(games[-1]), file=file)
        crashes = 0
    pairs = [
        one["score"] + other["score"] for one, other in zip(games[::2], games[1::2], strict=False)
    ]
    low, high = score_interval([pairs.count(points / 2) for points in range(5)])
    print(f"{sum(pairs) / len(pairs) / 2:.1%} ({low:.1%} to {high:.1%}) in {2 * len(pairs)} games")
    print(f"Seconds a move: ours {mean_seconds(games, 0):.3f}, its {mean_seconds(games, 1):.3f}")
    if replayed := sum(game["crashes"] for game in games):
        print(
            f"The engine died {replayed} times. If it dies when it is lost, the score is too low."
        )


if __name__ == "__main__":
    main()
