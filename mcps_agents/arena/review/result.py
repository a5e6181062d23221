"""A review, as data and as a report."""

import html
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from mcps_agents.arena.review.judge import Verdict
from mcps_agents.play.transcript import Transcript
from mcps_agents.report.display import one_line, short, table, to_text
from mcps_agents.report.outputs import check_output

PHASES = ("opening", "middle", "end")  # the thirds of a game
WORST = 10  # moves of each player
Row = dict[str, Any]


class Review:
    """The verdict on every move of some games. Values are the mover's expected return."""

    def __init__(
        self,
        transcripts: Sequence[Transcript],
        verdicts: Sequence[Sequence[Verdict]],
        *,
        agent: str,
        blunder: float,
    ) -> None:
        self._games = list(zip(transcripts, verdicts, strict=True))
        self._agent, self._blunder = agent, blunder

    @property
    def games(self) -> list[tuple[Transcript, Sequence[Verdict]]]:
        """Internal, as are `agent`, `blunder` and `rows_of`: what a page is made from."""
        return self._games

    @property
    def agent(self) -> str:
        return self._agent

    @property
    def blunder(self) -> float:
        return self._blunder

    def rows_of(self, game: int) -> list[Row]:
        return list(self._rows(game))

    def rows(self) -> list[Row]:
        """A flat dict for each move, as `pandas.DataFrame` takes them."""
        return [row for number in range(len(self._games)) for row in self._rows(number)]

    def players(self) -> list[Row]:
        """A dict for each player, which sums up the moves that it chose."""
        own: dict[str, list[Row]] = {name: [] for game, _ in self._games for name in game.names}
        for row in self.rows():
            if row["chosen"]:
                own[row["player"]].append(row)
        return [_sum_up(name, rows) for name, rows in own.items()]

    def to_dict(self) -> dict[str, Any]:
        """The review as JSON data."""
        games = [
            {"title": game.title, "players": list(game.names), "outcome": game.outcome}
            | {"rules": game.rules, "komi": game.komi}
            for game, _ in self._games
        ]
        settings = {"version": 1, "agent": self._agent, "blunder": self._blunder}
        return settings | {"games": games, "players": self.players(), "moves": self.rows()}

    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Write one page that holds everything, and needs no server or network."""
        check_output(path, "page").write_text(self._page(), "utf-8")

    def __str__(self) -> str:
        return to_text(report(self))

    def _repr_html_(self) -> str:
        """In a frame, which keeps the page's styles and keys apart from the notebook's."""
        style = "width: 100%; height: 780px; border: 0"
        page = html.escape(self._page())
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def _page(self) -> str:
        from mcps_agents.arena.review.page import to_page

        return to_page(self)

    def _rows(self, number: int) -> Iterator[Row]:
        game, verdicts = self._games[number]
        for played, verdict in enumerate(verdicts):
            loss, chosen = verdict.value - verdict.played_value, played >= game.opening
            yield {
                "game": number,
                "match": game.match,
                "index": game.index,
                "number": played + 1,
                "player": game.player(verdict.side, played),
                "seat": verdict.side,
                "phase": PHASES[len(PHASES) * played // len(game.actions)],
                "chosen": chosen,
                "move": verdict.move,
                "action": game.actions[played],
                "value": verdict.value,
                "played_value": verdict.played_value,
                "loss": loss,
                "best": verdict.line_text[0],
                "line": " ".join(verdict.line_text),
                "blunder": chosen and loss >= self._blunder,
                "missed_win": chosen and verdict.missed_win,
            }


def _sum_up(name: str, rows: list[Row]) -> Row:
    blunders = [row["phase"] for row in rows if row["blunder"]]
    losing = sorted((row for row in rows if row["loss"] > 0), key=lambda row: -row["loss"])
    return {
        "name": name,
        "moves": len(rows),
        "mean_loss": sum(row["loss"] for row in rows) / max(len(rows), 1),
        "blunders": len(blunders),
        **{f"{phase}_blunders": blunders.count(phase) for phase in PHASES},
        "missed_wins": sum(row["missed_win"] for row in rows),
        "worst": losing[:WORST],
    }


def report(review: Review) -> Group:
    """One game move by move, or several by each player's worst moves."""
    found = review.to_dict()
    games, moves = found["games"], found["moves"]
    count = f"{len(games):,} game{'s' * (len(games) != 1)}, {len(moves):,} moves"
    parts: list[RenderableType] = [Text(f"{count}, judged by {short(found['agent'])}")]
    for rules, number in Counter(game["rules"] for game in games if game["rules"]).items():
        parts.append(Text(f"Read as {rules}" + f" ({number:,} of them)" * (len(games) > 1)))
    headers = "Move", "Played", "Before", "After", "Loss", "Best line"
    if len(games) == 1:
        parts.append(Text(one_line(games[0]["outcome"])))
        parts.append(table(("Player", *headers), ((short(m["player"]), *_cells(m)) for m in moves)))
    totals = [
        (
            short(player["name"]),
            f"{player['moves']:,}",
            f"{player['mean_loss']:.3f}",
            *(player[key] for key in ("blunders", *(f"{phase}_blunders" for phase in PHASES))),
            player["missed_wins"],
        )
        for player in found["players"]
    ]
    columns = "Player", "Moves", "Mean loss", "Blunders", *map(str.title, PHASES), "Wins missed"
    parts.append(table(columns, totals))
    for player in found["players"] if len(games) > 1 else ():
        rows = [(short(games[move["game"]]["title"]), *_cells(move)) for move in player["worst"]]
        if rows:
            parts.append(table((f"Worst of {short(player['name'])}", *headers), rows))
    return Group(*parts)


def _cells(move: Row) -> tuple[object, ...]:
    mark = " ??" if move["blunder"] else ""
    values = f"{move['value']:+z.2f}", f"{move['played_value']:+z.2f}", f"{move['loss']:.2f}"
    return move["number"], move["move"] + mark, *values, " ".join(move["line"].split()[:5])
