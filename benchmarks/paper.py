"""The paper's experiment on one machine: MCPS against GRAVE in all five games, at equal time.

python -m benchmarks.paper LOGS [--games hex] [--sizes 7] [--plot docs/images/paper.png]

It prints a table row for each cell. Every match has a log in the folder LOGS, so a second run plays
only what is missing. How many games a cell gets never depends on its score.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import typer
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from benchmarks.openings import Opening, even_by_play, first_seat
from mcps_agents import play_match
from mcps_agents.arena.results import MatchResult
from mcps_envs.games.wargame.battlefield import SCENARIOS

SIZES, MILLISECONDS = [5, 7, 9, 11, 13, 15], [3, 30]
STEP, MOST_GAMES, SECONDS_A_CELL = 100, 400, 1000
MOST_TILT, OPENINGS = 15, 16  # a cell in which a seat scores over 65% gets so many even openings
TRIAL_GAMES = 40  # after which an uneven setting of the wargame is given up
WARGAME_SETTINGS = [
    f",scenario={scenario}" + f",map_seed={seed}" * bool(seed)
    for seed, scenario in itertools.product(range(4), SCENARIOS)
]
JUDGE = f"grave:seconds={MILLISECONDS[0] / 1000},clock=cpu"  # whose own play tells what is even


class Claim(NamedTuple):
    title: str
    words: str
    band: tuple[int, int, float, float] | None = None
    """From which size to which the paper gives a range of scores, and that range."""


CLAIMS = {
    "hex": Claim("Hex", "behind on 5, ahead from 7,\n70-76% on large boards", (11, 15, 0.7, 0.76)),
    "go": Claim("Go", "ahead from 7,\nup to 64% on 13 and 15", (13, 15, 0.5, 0.6375)),
    "atari_go": Claim("AtariGo", "ahead everywhere,\nmost on 5 and 7"),
    "nogo": Claim("NoGo", "57-69%\nin every cell", (5, 15, 0.57, 0.69)),
    "wargame": Claim("Wargame", "ahead from 9,\nin another wargame"),
}
GAMES = list(CLAIMS)


class Cell(NamedTuple):
    size: int
    milliseconds: int
    result: MatchResult
    has_openings: bool


class Board:
    def __init__(self, name: str, size: int, logs: Path, workers: int) -> None:
        self.size, self.game = size, f"{name}:board_size={size}"
        self._is_wargame = name == "wargame"
        self._logs, self._workers = logs / f"{name}{size}", workers
        self._logs.mkdir(parents=True, exist_ok=True)

    def cell(self, milliseconds: int) -> Cell:
        """The first games start from the empty board, as in the paper. They count unless uneven."""
        setting = self._even_setting(milliseconds) if self._is_wargame else ""
        result, openings = self._play(milliseconds, STEP, setting), []
        seconds = sum(player.moves for player in result.players) * milliseconds / 1000
        games = min(STEP * max(int(SECONDS_A_CELL / seconds), 1), MOST_GAMES)
        if not self._needs_openings(result):
            result = self._play(milliseconds, games, setting)
        if self._needs_openings(result):  # which may show only now, in all the games
            openings = even_by_play(self.game, JUDGE, OPENINGS, self._logs, self._workers)
            result = self._play(milliseconds, games, setting, openings)
        return Cell(self.size, milliseconds, result, bool(openings))

    def _needs_openings(self, result: MatchResult) -> bool:
        return not self._is_wargame and _tilt(result) > MOST_TILT

    def _even_setting(self, milliseconds: int) -> str:
        """A few opening moves cannot balance the wargame, but its scenario and map can."""
        tilts = {}
        for setting in WARGAME_SETTINGS:
            for games in (TRIAL_GAMES, STEP):
                tilts[setting] = _tilt(self._play(milliseconds, games, setting))
                if tilts[setting] > MOST_TILT:
                    break
            else:
                return setting
        return min(tilts, key=tilts.__getitem__)

    def _play(
        self, milliseconds: int, games: int, setting: str, openings: Sequence[Opening] = ()
    ) -> MatchResult:
        players = [f"{name}:seconds={milliseconds / 1000},clock=cpu" for name in ("mcps", "grave")]
        log = self._logs / f"{milliseconds}ms{setting}{'-openings' * bool(openings)}.jsonl"
        options = {"games": games, "seed": 1, "openings": openings or 0, "workers": self._workers}
        return play_match(self.game + setting, *players, out=log, **options)


def _tilt(result: MatchResult) -> float:
    """By how many points in a hundred the better seat is above an even score."""
    return round(abs(100 * first_seat(result) - 50), 1)


def row(cell: Cell) -> str:
    result, (mcps, grave) = cell.result, cell.result.players
    own, others = (each.playouts_per_second * each.seconds / each.moves for each in (mcps, grave))
    low, high = result.score_interval
    columns = (
        f"`{result.game}`" + " with openings" * cell.has_openings,
        cell.milliseconds,
        f"{result.score:.0%} ({100 * low:.0f} to {100 * high:.0f}) of {result.games}",
        f"{first_seat(result):.0%}",
        f"{own:,.0f}",
        f"{own / others:.2f}",
        f"{mcps.mean_depth / grave.mean_depth:.2f}",
    )
    return f"| {' | '.join(map(str, columns))} |"


def draw(cells: dict[str, list[Cell]], path: Path) -> None:
    figure = Figure(figsize=(2.3 * len(cells), 4), layout="constrained")
    panels = figure.subplots(1, len(cells), sharey=True, squeeze=False)[0]
    for axes, (name, own) in zip(panels, cells.items(), strict=True):
        claim = CLAIMS[name]
        axes.set_title(f"{claim.title}\nPaper: {claim.words}", fontsize=9)
        axes.axhline(0.5, color="grey", linewidth=1)
        if claim.band:
            least, most, *scores = claim.band
            axes.fill_between([least - 0.8, most + 0.8], *scores, color="0.88")
        for cell in own:
            budget, score = MILLISECONDS.index(cell.milliseconds), cell.result.score
            place, colour = cell.size + 0.5 * budget - 0.25, f"C{budget}"
            axes.plot([place, place], cell.result.score_interval, color=colour)
            fill = "white" if cell.has_openings else colour
            axes.plot(place, score, "o", color=colour, markerfacecolor=fill)
        axes.set(xticks=SIZES, xlim=(4, 16), xlabel="Board size")
    panels[0].set_ylabel("Score of MCPS, with 95% interval")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    keys = [Line2D([], [], color=f"C{n}", marker="o") for n in range(len(MILLISECONDS))]
    keys += [Line2D([], [], color="0.3", marker="o", mfc="white", ls=""), Patch(color="0.88")]
    labels = [f"{each} ms a move" for each in MILLISECONDS] + ["From even openings", "The paper"]
    figure.legend(keys, labels, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.savefig(path, dpi=110)


def main(
    logs: Path,
    games: list[str] = GAMES,
    sizes: list[int] = SIZES,
    milliseconds: list[int] = MILLISECONDS,
    plot: Path | None = None,
    workers: int = 0,
) -> None:
    cells: dict[str, list[Cell]] = {name: [] for name in games}
    for name, size in itertools.product(games, sizes):
        if (name, size) != ("wargame", 5):  # which has no room for its units
            board = Board(name, size, logs, workers)
            for each in milliseconds:
                cells[name].append(board.cell(each))
                print(row(cells[name][-1]), flush=True)
    if plot:
        draw(cells, plot)


if __name__ == "__main__":
    typer.run(main)
