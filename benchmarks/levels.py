"""Measure the ladders that `rate` ships, and print them as the table in docs/strength.md.

It plays where the gap between two neighbours is least sure for what a game costs. The counts are
saved after every round, so a run can be stopped at any time, and the next one adds to them. The
games of a member that has changed are dropped, and only those are played again.
"""

import argparse
import json
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

from mcps_agents import make_agent
from mcps_agents.arena.log import open_log
from mcps_agents.arena.plan import Match, MatchOptions
from mcps_agents.arena.rating import ladder
from mcps_agents.arena.rating.panel import DATA, PLAYERS, VERSION, Panel, style_of
from mcps_agents.arena.rating.survey import PRECISION, JointFit, Survey
from mcps_agents.jobs.pool import Pool
from mcps_agents.play.games import full_name
from mcps_envs import GAMES, make

# For each board size: about how many microseconds a whole game takes, for each playout of a move
MICROSECONDS = {
    "hex": {5: 6, 7: 12, 11: 30},
    "go": {7: 140, 9: 280},
    "atari_go": {7: 20, 9: 45},
    "nogo": {7: 55, 9: 140},
    "wargame": {7: 50, 9: 90},
}


class Game:
    def __init__(self, name, size, options, pool, stack):
        self.title, self.text = f"`{name}` {size}", full_name(make(name, board_size=size))
        self.panel = Panel(Match(self.text, MatchOptions()))
        self.counts, self._precision = (
            ladder.shipped_counts(self.panel, options.file),
            options.precision,
        )
        self._costs = {
            each: MICROSECONDS[name][size]
            * ladder.nominal_cost(each)
            * (options.thrift if style_of(each) in ("policy", "strong") else 1)
            for each in self.panel.entrants
        }
        path = options.logs and options.logs / f"{name}{size}.jsonl"
        self.survey = Survey(self.panel, pool, path and stack.enter_context(open_log(path)))
        if not self.survey.read_log():
            raise SystemExit(f"{path} is damaged.")
        self.refit()

    def refit(self):
        self.fit = JointFit(list(self.panel.entrants), self.counts)
        self.plan = self.fit.next_round(self._costs, self._precision)

    def stored(self):
        members = {name: entrant.description for name, entrant in self.panel.entrants.items()}
        games = {" ".join(pairing): self.counts[pairing] for pairing in sorted(self.counts)}
        return {"members": members, "games": games}


def measure(games, path, minutes):
    deadline = time.monotonic() + 60 * minutes
    while time.monotonic() < deadline:
        game = max(games, key=lambda each: each.plan.worth)
        if not game.plan.games:
            return
        game.survey.play(game.plan.games, game.counts)
        game.refit()
        stored = json.loads(path.read_bytes()) | {game.text: game.stored()}
        rows = ",\n".join(f"{json.dumps(k)}: {json.dumps(stored[k])}" for k in sorted(stored))
        path.with_suffix(".new").write_text(f"{{\n{rows}\n}}\n")
        path.with_suffix(".new").replace(path)


def adopt(name):
    """Give the learned members a game's weights and tuning of today."""
    (env := make(name)).reset()
    tuning = dict(make_agent("strong").searcher.open(env).tuning)
    tuning["weights"] = Path(shutil.copyfile(tuning["weights"], DATA / f"{name}.npz")).name
    file = DATA / "tunings.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {name: tuning}, indent=2) + "\n")


def show(games):
    print(f"| Member | {' | '.join(game.title for game in games)} |")
    print("| --- " * (len(games) + 1) + "|")
    columns = [(game.fit.rungs(), game.fit.neighbour_margins()) for game in games]
    for name in list(PLAYERS)[1:]:
        cells = (f"{rungs[name].elo:,.0f} ({margins[name]:.0f})" for rungs, margins in columns)
        print(f"| `{name}` | {' | '.join(cells)} |")
    totals = (sum(played for played, _ in game.counts.values()) for game in games)
    print(f"| Games | {' | '.join(f'{total:,}' for total in totals)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--minutes", type=float, default=0, help="to play for; 0 only prints")
    add("--games", nargs="+", choices=GAMES, default=list(GAMES))
    add("--sizes", nargs="+", type=int, default=range(20), help="of the boards; by default all")
    add("--adopt", action="store_true", help="first copy these games' weights, before a release")
    add("--precision", type=float, default=PRECISION, help="of each gap, in Elo")
    add("--thrift", type=float, default=1, help="how much dearer a learned member's time counts")
    add("--file", type=Path, default=ladder.shipped_file(VERSION), help="of the counts")
    add("--logs", type=Path, help="a folder that keeps the games themselves")
    add("--workers", type=int, default=0)
    options = parser.parse_args()

    for name in options.games if options.adopt else ():
        adopt(name)
    with Pool(options.workers) as pool, ExitStack() as stack:
        boards = [(name, size) for name in options.games for size in MICROSECONDS[name]]
        games = [Game(*each, options, pool, stack) for each in boards if each[1] in options.sizes]
        measure(games, options.file, options.minutes)
    show(games)


if __name__ == "__main__":
    main()
