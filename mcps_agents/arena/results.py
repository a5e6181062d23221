"""Adding games up into the result of a match, in memory that hardly grows with their number."""

import hashlib
import math
import os
from array import array
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mcps_agents.arena import statistics
from mcps_agents.arena.log import LogReader, Settings
from mcps_agents.arena.referee import Record

MOST_REASONS = 10  # kinds of forfeit that a result spells out; the log has them all


@dataclass(frozen=True)
class PlayerResult:
    name: str
    moves: int
    seconds: float
    playouts_per_second: float | None
    mean_depth: float | None
    forfeits: int
    forfeit_reasons: dict[str, int]


@dataclass(frozen=True)
class MatchResult:
    """The outcome of a match, from the first player's side. Intervals are at 95%."""

    game: str
    budget: str
    players: list[PlayerResult]
    planned_games: int
    games: int
    wins: int
    draws: int
    losses: int
    score: float
    score_interval: tuple[float, float]
    elo: float
    elo_interval: tuple[float, float]
    by_seat: dict[str, dict[str, int]]
    pairs: list[int]
    """How many pairs of games gave the first player 0, 0.5, 1, 1.5 and 2 points."""
    distinct_games: int
    move_limit_games: int
    sprt: dict[str, Any] | None

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON data, in which an infinite Elo is `None`."""
        elo, *interval = (e if math.isfinite(e) else None for e in (self.elo, *self.elo_interval))
        return {"version": 1} | asdict(self) | {"elo": elo, "elo_interval": interval}

    def __str__(self) -> str:
        from mcps_agents.arena import display

        return display.to_text(display.match_report(self))


class Tally:
    """The running totals of one match. Games may come in any order, and count once."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._sprt = statistics.SPRT(**settings["sprt"]) if settings["sprt"] else None
        self._seen = bytearray()
        self._early: dict[int, Record] = {}
        self._unpaired: dict[int, int] = {}  # pair -> half points of its one finished game
        self._pairs = [0] * 5
        self._outcomes = [[0] * 3, [0] * 3]  # [the first player's seat][half points]
        self._fingerprints = array("Q")
        self._efforts: list[Counter[str]] = [Counter(), Counter()]
        self._forfeits: list[Counter[str]] = [Counter(), Counter()]
        self._move_limit_games = 0
        self._llr = 0.0
        self.verdict: str | None = None

    @property
    def games(self) -> int:
        return len(self._fingerprints)

    @property
    def score(self) -> float:
        points = sum(wins + draws / 2 for _, draws, wins in self._outcomes)
        return points / self.games if self.games else 0.5

    @property
    def forfeits(self) -> int:
        return sum(reasons.total() for reasons in self._forfeits)

    def needs(self, index: int) -> bool:
        seen = index < len(self._seen) and self._seen[index]
        return index < self.settings["games"] and not seen and not self.verdict

    def add(self, game: Record) -> None:
        if not self.needs(game["index"]):
            return
        self._seen += bytes(max(0, game["index"] + 1 - len(self._seen)))
        self._seen[game["index"]] = True
        if not self._sprt:
            self._count(game)
            return
        # The test takes games in their planned order: it then stops at the same game on any number
        # of workers, and does not favour whoever wins the short games.
        self._early[game["index"]] = game
        while self.games in self._early and not self.verdict:
            self._count(self._early.pop(self.games))
            if self.games % 2 == 0:
                self._llr = self._sprt.llr(self._pairs)
                self.verdict = self._sprt.verdict(self._llr)

    def _count(self, game: Record) -> None:
        halves, pair = round(2 * game["score"]), game["index"] // 2
        self._outcomes[game["first"]][halves] += 1
        if pair in self._unpaired:
            self._pairs[self._unpaired.pop(pair) + halves] += 1
        else:
            self._unpaired[pair] = halves
        digest = hashlib.blake2b(repr((game["actions"], game["returns"][game["first"]])).encode())
        self._fingerprints.append(int.from_bytes(digest.digest()[:8]))
        for total, effort in zip(self._efforts, game["efforts"], strict=True):
            total.update(effort)
        self._move_limit_games += game["ending"] == "move limit"
        if game["ending"] == "forfeit":
            reasons = self._forfeits[halves // 2]
            listed = game["reason"] in reasons or len(reasons) < MOST_REASONS
            reasons[game["reason"] if listed else "Other reasons."] += 1

    def result(self) -> MatchResult:
        weights: list[float] = list(self._pairs)
        for halves in self._unpaired.values():  # a game without its twin is half a pair
            weights[2 * halves] += 0.5
        low, high = statistics.score_interval(weights)
        first, second = ({"wins": w, "draws": d, "losses": lost} for lost, d, w in self._outcomes)
        test = None
        if self._sprt:
            state = {"llr": self._llr, "bounds": self._sprt.bounds, "verdict": self.verdict}
            test = asdict(self._sprt) | state
        return MatchResult(
            game=self.settings["game"],
            budget=self.settings["budget"],
            players=[self._player(0), self._player(1)],
            planned_games=self.settings["games"],
            games=self.games,
            wins=first["wins"] + second["wins"],
            draws=first["draws"] + second["draws"],
            losses=first["losses"] + second["losses"],
            score=self.score,
            score_interval=(low, high),
            elo=statistics.elo(self.score),
            elo_interval=(statistics.elo(low), statistics.elo(high)),
            by_seat={"first": first, "second": second},
            pairs=list(self._pairs),
            distinct_games=len(np.unique(self._fingerprints)),
            move_limit_games=self._move_limit_games,
            sprt=test,
        )

    def _player(self, player: int) -> PlayerResult:
        effort = self._efforts[player]
        playouts, seconds = effort["playouts"], effort["seconds"]
        return PlayerResult(
            name=self.settings["names"][player],
            moves=effort["moves"],
            seconds=seconds,
            playouts_per_second=playouts / seconds if playouts and seconds else None,
            mean_depth=effort["depth"] / playouts if playouts else None,
            forfeits=self._forfeits[player].total(),
            forfeit_reasons=dict(self._forfeits[player].most_common()),
        )


def read_results(path: str | os.PathLike[str]) -> list[MatchResult]:
    """The result of each match in a log, finished or not."""
    with open(path, "rb") as file:
        log = LogReader(file, path)
        tallies = [Tally(settings) for settings in log.matches]
        for game in log:
            tallies[game["match"]].add(game)
    return [tally.result() for tally in tallies]


def cross_table(results: list[MatchResult]) -> tuple[list[str], np.ndarray]:
    """The players, and the points that each (row) made against each (column) in all matches."""
    names = list(dict.fromkeys(player.name for result in results for player in result.players))
    points = np.zeros((len(names), len(names)))
    for result in results:
        first, second = (names.index(player.name) for player in result.players)
        points[first, second] += result.wins + result.draws / 2
        points[second, first] += result.losses + result.draws / 2
    return names, points


def standings(results: list[MatchResult]) -> list[dict[str, Any]]:
    """Each player's Bradley-Terry rating and scores over the matches, the best player first."""
    names, points = cross_table(results)
    games = points + points.T
    ratings, margins = statistics.bradley_terry(points)
    return [
        {
            "name": names[row],
            "elo": float(ratings[row]),
            "margin": float(margins[row]),
            "games": int(games[row].sum()),
            "against": {
                names[other]: float(points[row, other] / games[row, other])
                for other in np.flatnonzero(games[row])
            },
        }
        for row in np.argsort(-ratings, kind="stable")
    ]


def by_cell(results: list[MatchResult]) -> dict[tuple[str, str], list[MatchResult]]:
    """The matches of each game and budget."""
    cells: dict[tuple[str, str], list[MatchResult]] = {}
    for result in results:
        cells.setdefault((result.game, result.budget), []).append(result)
    return cells
