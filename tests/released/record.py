"""What a release stores. Run this with a release installed, to add its folder:

python -m tests.released.record COMMIT
"""

import json
import pickle
import shutil
import sys
import tempfile
import zlib
from pathlib import Path

import mcps_envs
from mcps_agents import (
    RandomAgent,
    make_agent,
    play_match,
    play_tournament,
    read_results,
)

AGENTS = [
    "mcps:playouts=60,rho=5,window=40,temperature=0.5",
    "grave:playouts=60,bias=0.01",
    "rave:playouts=60,random_moves=0.3",
    "uct:playouts=60,exploration=0.7,solver=true",
    "puct:playouts=60,first_play_value=0.5,root_noise=0.2",
    "greedy:playouts=60,epsilon=0.3",
    "flat:playouts=60",
    "strong:playouts=60,rho=8,trust=50,reuse=false",
    "alphabeta:depth=2",
    "random",
    "level2",
]
MATCH = {"games": 4, "seed": 3, "openings": 1, "workers": 0, "progress": False}
TOURNAMENT = """games = 2
players = ["mcps", "uct", "level1"]
game = "hex"
sizes = [4]
budgets = ["playouts=30"]
"""


def begun(game, moves=0, **options):
    env, agent = mcps_envs.make(game, **options), RandomAgent(seed=0)
    env.reset(seed=0)
    for _ in range(moves):
        env.step(agent.act(env))
    return env


def next_moves(agent):
    env = begun("hex", board_size=5)
    for _ in range(6):
        env.step(agent.act(env))
    return list(env.moves)


def shown(env):
    seen = [zlib.crc32(array.tobytes()) for array in env.last()[0].values()]
    return [list(env.moves), env.settings, env.agent_selection, seen]


def write(folder):
    def dump(name, data):
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in data.items())
        (folder / name).write_text("{\n" + ",\n".join(lines) + "\n}\n")

    folder.mkdir()
    envs = {game: begun(game, 9, board_size=7, render_mode="ansi") for game in mcps_envs.GAMES}
    states = {game: env.clone_state() for game, env in envs.items()}
    (folder / "states.pickle").write_bytes(pickle.dumps(states))
    (folder / "envs.pickle").write_bytes(pickle.dumps(envs))
    dump("games.json", {game: shown(env) for game, env in envs.items()})

    agents = {spec: make_agent(spec, seed=5) for spec in AGENTS}
    for agent in agents.values():
        next_moves(agent)  # so that its generators have moved on from the seed
    (folder / "agents.pickle").write_bytes(pickle.dumps(agents))

    match = play_a_match(folder / "match.jsonl")
    (folder / "tournament.toml").write_text(TOURNAMENT)
    others = play_tournament(folder / "tournament.toml", out=folder / "tournament.jsonl", workers=0)
    add_a_player(shutil.copy(folder / "tournament.jsonl", folder / "grown.jsonl"))
    grown = read_results(folder / "grown.jsonl")
    logs = {"match": [match], "tournament": others, "grown": grown}
    dump("results.json", {kind: [r.to_dict() for r in results] for kind, results in logs.items()})

    shutil.copy(Path(mcps_envs.__file__).parent / "games/weights/wargame.npz", folder)


def add_a_player(log):
    with tempfile.TemporaryDirectory() as scratch:
        plan = Path(scratch) / "plan.toml"
        plan.write_text(TOURNAMENT.replace('"level1"', '"level1", "random"'))
        play_tournament(plan, out=log, workers=0)


def play_a_match(log):
    agent = make_agent("mcps", playouts=30, temperature=0.5)  # an object, known by its repr
    return play_match("hex:board_size=4", agent, "grave:playouts=30", out=log, **MATCH)


if __name__ == "__main__":
    write(Path(__file__).with_name(sys.argv[1]))
