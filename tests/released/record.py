"""Adds the folder of a release: the files that it stores, and the examples in its docs.

Run it in a clean checkout of the release, with that installed:

    python -m tests.released.record COMMIT
"""

import contextlib
import json
import pickle
import re
import shutil
import sys
import tempfile
from pathlib import Path

import mcps_envs
from mcps_agents import (
    BatchPolicy,
    Checkpoint,
    League,
    OpponentVectorEnv,
    learn,
    make_agent,
    play_match,
    play_tournament,
    rate,
    read_results,
)
from tests.released import objects, users_code

ROOT = Path(__file__).parents[2]
MATCH = {"games": 4, "seed": 3, "openings": 1, "workers": 0, "progress": False}
MINE = BatchPolicy(users_code.batch_policy)  # a member that a league's file can only name
TOURNAMENT = """games = 2
players = ["mcps", "uct", "level1"]
game = "hex"
sizes = [4]
budgets = ["playouts=30"]
"""


def shown(env):
    seen = [objects.plain(array) for array in env.last()[0].values()]
    return [list(env.moves), env.settings, env.agent_selection, seen]


def dump(name, data):
    Path(name).parent.mkdir(exist_ok=True)
    if name.endswith(".pickle"):
        Path(name).write_bytes(pickle.dumps(data))
    else:
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in data.items())
        Path(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_games():
    envs = {g: objects.begun(g, 9, board_size=7, render_mode="ansi") for g in mcps_envs.GAMES}
    dump("states.pickle", {game: env.clone_state() for game, env in envs.items()})
    dump("envs.pickle", envs)
    dump("games.json", {game: shown(env) for game, env in envs.items()})
    shutil.copy(next(Path(mcps_envs.__file__).parent.rglob(objects.WEIGHTS)), ".")


def write_objects():
    named = {spec: make_agent(spec, seed=5) for spec in objects.SPECS}
    others, says = {name: make() for name, make in objects.AGENTS.items()}, {}
    for agent in (named | others).values():
        objects.next_moves(agent)  # so that its generators have moved on from the seed
    for name, make in objects.ENVS.items():
        others[name] = env = make()
        env.reset(seed=0)
        objects.step(env)
        objects.step(env)
        says[name] = objects.position(env)
    for name, (make, fields) in objects.RESULTS.items():
        others[name] = make()
        says[name] = objects.fields(others[name], fields.split())
    dump("agents.pickle", named)
    dump("objects.json", says)
    for name, thing in others.items():
        dump(f"objects/{name.replace(' ', '_')}.pickle", thing)


def write_models():
    Path("learned").mkdir()
    for model, game in objects.LEARNED.items():
        learn(game, out=f"learned/{model}.npz", model=model, minutes=0.02, games=0, workers=0)
    for lock in Path("learned").glob("*.lock"):
        lock.unlink()


def write_a_league():
    from tests.arena.test_checkpoints import write_onnx

    with tempfile.TemporaryDirectory() as scratch:
        network = Checkpoint(write_onnx(Path(scratch) / "linear.onnx"))
        members = {"network": network, "mine": MINE, "uct": "uct:playouts=5"}
        league = League(members, ladder=["random", "level1", "level7"], prioritize=1, window=4)
        play_in(league)
        league.save("run.league")
        dump("league.pickle", league)
        dump("checkpoint.pickle", network)
    dump("league.json", {"rows": league.rows(), "rung": league.rung})


def play_in(league):
    envs = OpponentVectorEnv("hex:board_size=5", 8, opponent=league)
    info = envs.reset(seed=0)[1]
    for _ in range(40):
        info = envs.step(info["action_mask"].argmax(axis=1))[-1]


def write_logs():
    match = play_a_match("match.jsonl")
    Path("tournament.toml").write_text(TOURNAMENT)
    others = play_tournament("tournament.toml", out="tournament.jsonl", workers=0)
    with tempfile.TemporaryDirectory() as scratch:  # a tournament that gains a player
        plan = Path(scratch) / "plan.toml"
        plan.write_text(TOURNAMENT.replace('"level1"', '"level1", "random"'))
        play_tournament(plan, out=shutil.copy("tournament.jsonl", "grown.jsonl"), workers=0)
    rate(users_code.policy, "hex:board_size=7", max_games=4, workers=0, out="rating.jsonl")
    logs = {"match": [match], "tournament": others}
    logs |= {kind: read_results(f"{kind}.jsonl") for kind in ("grown", "rating")}
    dump("results.json", {kind: [r.to_dict() for r in results] for kind, results in logs.items()})


def play_a_match(log):
    agent = make_agent("mcps", playouts=30, temperature=0.5)  # an object, known by its repr
    return play_match("hex:board_size=4", agent, "grave:playouts=30", out=log, **MATCH)


def write_examples():
    """Each page of the manual, cut down to its Python, its plans and its `mcps` commands."""
    Path("examples").mkdir()
    for page in ROOT / "README.md", *(ROOT / "docs").rglob("*.md"):
        blocks = re.findall(r"^```.*?^```\n", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
        blocks = [
            each for each in blocks if re.search(r"\A```(py|toml)|(^|[&|] )mcps ", each, re.M)
        ]
        if blocks and page.stem != "architecture":
            name = "-".join(page.relative_to(ROOT).parts).removeprefix("docs-")
            Path("examples", name).write_text("\n".join(blocks), "utf-8")


if __name__ == "__main__":
    folder = Path(__file__).with_name(sys.argv[1])
    folder.mkdir()
    with contextlib.chdir(folder):
        write_games()
        write_objects()
        write_models()
        write_a_league()
        write_logs()
        write_examples()
