"""Today's `strong` against that of an earlier release, at equal CPU time.

    python benchmarks/versus_release.py PYTHON [GAME ...] [--seconds 0.02] [--games 200]

PYTHON is an interpreter that has the earlier release. It plays in a process of its own.
"""

import argparse
import json
import subprocess
import time

import numpy as np

import mcps_envs
from mcps_agents import make_agent
from mcps_agents.arena.statistics import score_interval

# It reads a game's moves so far, and answers with an action and the time that it took.
SERVER = """
import json, sys, time
import mcps_envs
from mcps_agents import make_agent

playing = None
for line in sys.stdin:
    game, spec, seed, moves = json.loads(line)
    if playing != (game, seed):
        playing, env, agent = (game, seed), mcps_envs.make(game), make_agent(spec, seed=seed)
        env.reset()
        agent.prepare(env)
    for move in moves[len(env.moves):]:
        env.step(move)
    began = time.process_time()
    print(json.dumps([int(agent.act(env)), time.process_time() - began]), flush=True)
"""


def play(game, spec, seed, seat, release, times):
    """Today's score. Each move's seconds go into `times`: today's, then the release's."""
    env, agent = mcps_envs.make(game), make_agent(spec, seed=seed)
    env.reset()
    agent.prepare(env)
    while not (env.terminations[env.agent_selection] or env.truncations[env.agent_selection]):
        if env.agent_selection == env.possible_agents[seat]:
            began = time.process_time()
            action = agent.act(env)
            times[0].append(time.process_time() - began)
        else:
            request = [game, spec, seed, [int(move) for move in env.moves]]
            print(json.dumps(request), file=release.stdin, flush=True)
            action, seconds = json.loads(release.stdout.readline())
            times[1].append(seconds)
        env.step(action)
    return (1 + np.sign(env.rewards[env.possible_agents[seat]])) / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("names", nargs="*", default=list(mcps_envs.GAMES), metavar="GAME")
    parser.add_argument("--seconds", type=float, default=0.02)
    parser.add_argument("--games", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    spec, pipe = f"strong:seconds={args.seconds},clock=cpu", subprocess.PIPE
    command = [args.python, "-I", "-c", SERVER]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as release:
        for game in args.names:
            times, first = ([], []), 10_000 * args.seed
            scores = [play(game, spec, first + n, n % 2, release, times) for n in range(args.games)]
            pairs = [one + other for one, other in zip(scores[::2], scores[1::2], strict=True)]
            low, high = score_interval([pairs.count(points / 2) for points in range(5)])
            today, earlier = (1e3 * np.mean(each) for each in times)
            score = f"{np.mean(scores):.1%} ({100 * low:.1f} to {100 * high:.1f})"
            print(f"| `{game}` | {score} | {today:.1f}, {earlier:.1f} |", flush=True)


if __name__ == "__main__":
    main()
