"""A logged game again: move by move, as a GIF, or as SGF or PGN."""

import re
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mcps_agents.arena.log import logged_games
from mcps_agents.arena.records import MatchSettings, Record
from mcps_agents.play.entrants import freeze
from mcps_agents.play.pgn.writing import to_pgn
from mcps_agents.play.sgf.writing import to_sgf
from mcps_agents.play.transcript import Transcript
from mcps_agents.report.display import one_line, short
from mcps_agents.report.outputs import check_output
from mcps_agents.specs import is_import_path

LAST_FRAME_SECONDS = 3


@dataclass(frozen=True)
class Replay:
    settings: MatchSettings
    record: Record

    @classmethod
    def from_log(cls, path: Path, match: int, index: int) -> Self:
        for settings, record in logged_games(path):
            if (record.match, record.index) == (match, index):
                return cls(settings, record)
        raise ValueError(f"{path} has no game {index} of match {match}. Both count from 0.")

    @property
    def game(self) -> str:
        """The game's name and options. Reading a log never imports code that the log chooses."""
        text = self.settings.game.strip()
        if is_import_path(text) or not re.match(r"[\w/-]+ *(:|$)", text):
            raise ValueError(
                f"The game was made by {text!r}: give it again, with --env or as game=."
            )
        return text

    @property
    def names(self) -> list[str]:
        """The players in the order of their seats."""
        return [self.settings.names[seat ^ self.record.first] for seat in (0, 1)]

    @property
    def winner(self) -> int | None:
        """The winning seat."""
        score = self.record.score
        return None if score == 0.5 else int(score == 0) ^ self.record.first

    @property
    def outcome(self) -> str:
        result = "A draw" if self.winner is None else f"{short(self.names[self.winner])} won"
        how = "" if self.record.ending == "rules" else f" by {self.record.ending}"
        said = filter(None, (self.record.reason, self.record.remark))
        return " ".join([f"{result}{how}.", *map(one_line, said)])

    def transcript(self, game: object = None) -> Transcript:
        """`game` makes the env, where the log's own text cannot."""
        record = self.record
        return Transcript(
            game=freeze(self.game if game is None else game),
            title=f"Game {record.index}" + f" of match {record.match}" * bool(record.match),
            names=self.names,
            actions=record.actions,
            outcome=self.outcome,
            score=1 - record.score if record.first else record.score,
            match=record.match,
            index=record.index,
            seed=record.env_seed,
            max_moves=self.settings.max_moves,
            opening=record.opening,
            comments=self._replies(),
        )

    def _replies(self) -> dict[int, str]:
        """What text players said, as a comment on each move that it led to."""
        said: dict[int, list[str]] = {}
        for each in self.record.exchanges:
            refusal = f"\nRefused: {each.error}" if each.error else ""
            lines = said.setdefault(min(each.played + 1, len(self.record.actions)), [])
            lines.append(f"{short(self.settings.names[each.player])}: {each.reply}{refusal}")
        return {played: "\n\n".join(lines) for played, lines in said.items()}

    def to_sgf(self, game: object = None) -> bytes:
        record = self.record
        return to_sgf(self.transcript(game), self.winner, record.ending, record.reason)

    def to_pgn(self, game: object = None) -> bytes:
        record = self.record
        return to_pgn(self.transcript(game), self.winner, record.ending, record.reason)


def write_gif(transcript: Transcript, path: Path, seconds: float) -> None:
    from PIL import Image

    with closing(transcript.make_env()) as env:
        images = [session.image() for session in transcript.positions(env)]
    if not (frames := [Image.fromarray(image) for image in images if image is not None]):
        raise ValueError("A GIF needs a game that has the render mode rgb_array.")
    delays = [1000 * seconds] * (len(frames) - 1) + [1000 * LAST_FRAME_SECONDS]
    # One palette for all, so that each frame stores only what changed.
    palette = frames[-1].quantize(128)
    first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in frames)
    duration = delays if rest else delays[0]
    path = check_output(path, "picture")
    first.save(path, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
