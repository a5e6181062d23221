"""Adding games up as they finish, in memory that hardly grows with their number."""

import hashlib
import math
import time
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np

from mcps_agents.arena import statistics
from mcps_agents.arena.records import Effort, MatchSettings, Record
from mcps_agents.arena.results import MatchResult, PlayerResult
from mcps_agents.arena.store import GameStore
from mcps_agents.jobs import progress

MOST_REASONS = 10  # kinds of forfeit that a result spells out; the log has them all


class Scoreboard:
    """The running totals of one match. Games may come in any order, and count once."""

    def __init__(self, settings: MatchSettings, store: GameStore) -> None:
        self.settings, self._store, self._sprt = settings, store, settings.sprt
        self._seen = bytearray()
        self._early: dict[int, Record] = {}
        self._unpaired: dict[int, Record] = {}  # by pair, its one finished game
        self.pairs = [0] * 5
        """How many gave the first player 0, 0.5, 1, 1.5 and 2 points."""
        self._repeats = _Repeats()
        self._pair_returns = array("d"), array("d")  # [player] -> the mean of each pair
        self._has_stakes = False
        self._outcomes = [[0] * 3, [0] * 3]  # [the first player's seat][half points]
        self._digests = array("Q")
        self._efforts = Effort(0, 0.0, 0, 0.0), Effort(0, 0.0, 0, 0.0)
        self._forfeits: list[Counter[str]] = [Counter(), Counter()]
        self._replies, self._illegal_replies = [0, 0], [0, 0]
        self._move_limit_games = 0
        self._remarked_games = 0
        self._first_remark: tuple[float, str | None] = math.inf, None  # with its game's index
        self._llr = 0.0
        self.verdict: str | None = None

    @property
    def games(self) -> int:
        return len(self._digests)

    @property
    def score(self) -> float:
        points = sum(wins + draws / 2 for _, draws, wins in self._outcomes)
        return points / self.games if self.games else 0.5

    @property
    def forfeits(self) -> int:
        return sum(reasons.total() for reasons in self._forfeits)

    def needs(self, index: int) -> bool:
        seen = index < len(self._seen) and self._seen[index]
        return index < self.settings.games and not seen and not self.verdict

    def add(self, game: Record) -> None:
        if not self.needs(game.index):
            return
        self._seen += bytes(max(0, game.index + 1 - len(self._seen)))
        self._seen[game.index] = True
        if not self._sprt:
            self._count(game)
            return
        # The test takes games in their planned order: it then stops at the same game on any number
        # of workers, and does not favour whoever wins the short games.
        self._early[game.index] = game
        while self.games in self._early and not self.verdict:
            self._count(self._early.pop(self.games))
            if self.games % 2 == 0:
                share = statistics.informative_share(self.pairs, self._repeats.count)
                self._llr = self._sprt.llr([share * count for count in self.pairs])
                self.verdict = self._sprt.verdict(self._llr)

    def _count(self, game: Record) -> None:
        self._outcomes[game.first][round(2 * game.score)] += 1
        self._store.add(game)
        self._digests.append(_digest(game))
        self._has_stakes |= not (game.is_conceded or set(game.returns) <= {-1, 0, 1})
        if twin := self._unpaired.pop(game.index // 2, None):
            self._count_pair(game, twin)
        else:
            self._unpaired[game.index // 2] = game
        for total, effort in zip(self._efforts, game.efforts, strict=True):
            total.add(effort)
        for exchange in game.exchanges:
            self._replies[exchange.player] += 1
            self._illegal_replies[exchange.player] += exchange.error is not None
        self._move_limit_games += game.ending == "move limit"
        if remark := game.remark:
            self._remarked_games += 1
            self._first_remark = min(self._first_remark, (game.index, remark))
        if game.forfeiter is not None:
            reasons, reason = self._forfeits[game.forfeiter], game.reason or ""
            is_listed = reason in reasons or len(reasons) < MOST_REASONS
            reasons[reason if is_listed else "Other reasons."] += 1

    def _count_pair(self, game: Record, twin: Record) -> None:
        self.pairs[round(2 * (game.score + twin.score))] += 1
        self._repeats.add(game, twin)
        # The two games have the same deal, so its luck cancels in their mean.
        if not (game.is_conceded or twin.is_conceded):
            for player, means in enumerate(self._pair_returns):
                means.append((game.returns[player] + twin.returns[player]) / 2)

    def result(self) -> MatchResult:
        weights: list[float] = list(self.pairs)
        for game in self._unpaired.values():  # a game without its twin is half a pair
            weights[round(4 * game.score)] += 0.5
        share = statistics.informative_share(self.pairs, self._repeats.count)
        low, high = statistics.score_interval([share * weight for weight in weights])
        first, second = ({"wins": w, "draws": d, "losses": lost} for lost, d, w in self._outcomes)
        test = None
        if self._sprt:
            state = {"llr": self._llr, "bounds": self._sprt.bounds, "verdict": self.verdict}
            test = asdict(self._sprt) | state
        result = MatchResult(
            game=self.settings.game,
            budget=self.settings.budget,
            players=[self._player(0, share), self._player(1, share)],
            planned_games=self.settings.games,
            games=self.games,
            wins=first["wins"] + second["wins"],
            draws=first["draws"] + second["draws"],
            losses=first["losses"] + second["losses"],
            score=self.score,
            score_interval=(low, high),
            elo=statistics.elo(self.score),
            elo_interval=(statistics.elo(low), statistics.elo(high)),
            by_seat={"first": first, "second": second},
            pairs=list(self.pairs),
            distinct_games=len(np.unique(self._digests)),
            move_limit_games=self._move_limit_games,
            sprt=test,
            remarked_games=self._remarked_games,
            first_remark=self._first_remark[1],
            has_stakes=self._has_stakes,
            repeated_pairs=self._repeats.count,
        )
        # No field, so that results compare and convert to dicts as plain figures.
        vars(result).update(_settings=self.settings, _store=self._store)
        return result

    def _player(self, player: int, share: float) -> PlayerResult:
        effort = self._efforts[player]
        playouts, seconds = effort.playouts, effort.seconds
        mean_return, interval = statistics.mean_interval(self._pair_returns[player], share)
        return PlayerResult(
            name=self.settings.names[player],
            moves=effort.moves,
            seconds=seconds,
            playouts_per_second=playouts / max(seconds, 1e-9) if playouts and seconds else None,
            mean_depth=effort.depth / playouts if playouts else None,
            forfeits=self._forfeits[player].total(),
            forfeit_reasons=dict(self._forfeits[player].most_common()),
            mean_return=mean_return,
            return_interval=interval,
            replies=self._replies[player],
            illegal_replies=self._illegal_replies[player],
        )


class _Repeats:
    """Counts the pairs that tell nothing new, as their opening has only ever led to one pair.

    Once an opening has led to two different pairs, chance has a part. All its pairs are then
    independent draws, even those that happen to be alike, as many are in a small card game.
    """

    def __init__(self) -> None:
        self.count = 0
        self._only: dict[tuple[int, ...], int | None] = {}  # by opening, None if it has several
        self._counts: Counter[tuple[int, ...]] = Counter()

    def add(self, *games: Record) -> None:
        opening = tuple(games[0].actions[: games[0].opening])
        pair = sum(_digest(game) << 64 * game.first for game in games)
        if opening not in self._only:
            self._only[opening] = pair
        elif self._only[opening] == pair:
            self._counts[opening] += 1
            self.count += 1
        else:
            self._only[opening] = None
            self.count -= self._counts.pop(opening, 0)


def _digest(game: Record) -> int:
    """The same for two games with the same moves and result, whoever had which seat."""
    text = repr((game.actions, game.returns[game.first]))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


@contextmanager
def progress_bar(boards: list[Scoreboard], wanted: bool) -> Iterator[Callable[[], None]]:
    """Yield the function that brings the bar up to date."""
    with progress.bar(wanted, sum(board.games for board in boards)) as show:
        due = 0.0

        def update() -> None:
            nonlocal due
            if time.monotonic() < due:  # adding up every match after every game would be slow
                return
            status = f"score {boards[0].score:.1%}" if len(boards) == 1 else "games"
            if forfeits := sum(board.forfeits for board in boards):
                status += f" [bold red]{forfeits} forfeited"
            total = sum(b.games if b.verdict else b.settings.games for b in boards)
            show(sum(board.games for board in boards), total, status)
            due = time.monotonic() + 0.1

        update()
        yield update
        due = 0.0
        update()
