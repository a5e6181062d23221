"""Today's `strong` against that of an earlier release, at equal CPU time.

    python benchmarks/versus_release.py PYTHON [GAME ...] [--seconds 0.02] [--games 200]

PYTHON is an interpreter that has the earlier release. It plays in a process of its own. A GAME is
one of ours, with any `--board-size`, or a class in new_games.py. For learned players, give each
side its `--weights`. Each opening of `--openings` random moves is played from both seats.
Version 0.2.0 has no `--scenario` of the wargame, so its constants are changed to that one's.
"""

import argparse
import inspect
import json
import subprocess
import time
from pathlib import Path

import new_games
import numpy as np

import mcps_envs
from mcps_adapters import legal_actions
from mcps_agents import make_agent
from mcps_agents.arena.statistics import score_interval
from mcps_envs.games.wargame.battlefield import SCENARIOS


def make(game, options):
    return mcps_envs.make(game, **options) if game in mcps_envs.GAMES else vars(new_games)[game]()


# It reads a game's moves so far, and answers with an action and the time that it took.
SERVER = f"""
import json, sys, time
sys.path.append({str(Path(__file__).parent)!r})
import mcps_envs, new_games
from mcps_agents import make_agent
{inspect.getsource(make)}
playing = None
for line in sys.stdin:
    game, options, rules, spec, seed, moves = json.loads(line)
    if rules and not playing:
        from mcps_envs.games import battlefield, wargame
        wargame.HIT_POINTS, moves_a_row = rules
        wargame.new_battlefield = lambda size, seed: battlefield.new_battlefield(
            size, seed
        )._replace(max_moves=round(moves_a_row * (size - 1)))
    if playing != (game, seed):
        playing, env, agent = (game, seed), make(game, options), make_agent(spec, seed=seed)
        env.reset()
        agent.prepare(env)
    for move in moves[len(env.moves):]:
        env.step(move)
    began = time.process_time()
    print(json.dumps([int(agent.act(env)), time.process_time() - began]), flush=True)
"""


def play(game, args, seed, release, times):
    """Today's score. Each move's seconds go into `times`: today's, then the release's."""
    options, seat = {"board_size": args.board_size} if args.board_size else {}, seed % 2
    both = f"strong:seconds={args.seconds},clock=cpu"
    ours, spec = [f"{both},weights={file}" for file in args.weights] or [both] * 2
    scenario = {"scenario": args.scenario} if args.scenario else {}
    env, agent = make(game, options | scenario), make_agent(ours, seed=seed)
    env.reset()
    agent.prepare(env)
    rng = np.random.default_rng(seed // 2)
    for _ in range(args.openings):
        env.step(rng.choice(legal_actions(env)))
    while not (env.terminations[env.agent_selection] or env.truncations[env.agent_selection]):
        if env.agent_selection == env.possible_agents[seat]:
            began = time.process_time()
            action = agent.act(env)
            times[0].append(time.process_time() - began)
        else:
            request = [
                game,
                options,
                SCENARIOS.get(args.scenario),
                spec,
                seed,
                [*map(int, env.moves)],
            ]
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
    parser.add_argument("--board-size", type=int)
    parser.add_argument("--scenario")
    parser.add_argument("--openings", type=int, default=0)
    parser.add_argument("--weights", nargs=2, default=[], metavar=("TODAYS", "EARLIER"))
    args = parser.parse_args()
    command, pipe = [args.python, "-I", "-c", SERVER], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as release:
        for game in args.names:
            times, first = ([], []), 10_000 * args.seed
            scores = [play(game, args, first + n, release, times) for n in range(args.games)]
            pairs = [one + other for one, other in zip(scores[::2], scores[1::2], strict=True)]
            low, high = score_interval([pairs.count(points / 2) for points in range(5)])
            today, earlier = (1e3 * np.mean(each) for each in times)
            score = f"{np.mean(scores):.1%} ({100 * low:.1f} to {100 * high:.1f})"
            print(f"| `{game}` | {score} | {today:.1f}, {earlier:.1f} |", flush=True)


if __name__ == "__main__":
    main()
