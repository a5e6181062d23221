"""A logged game again: move by move, as a GIF, or as SGF."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mcps_agents.arena.log import LogReader, MatchSettings
from mcps_agents.arena.referee import Record
from mcps_agents.gtp.notation import GAMES, to_vertex
from mcps_agents.play.entrants import freeze
from mcps_agents.play.sgf.records import GO, HEX, RULES
from mcps_agents.play.transcript import Transcript
from mcps_agents.report.display import one_line, short
from mcps_agents.report.outputs import check_output
from mcps_agents.specs import is_import_path

SGF_GAMES = dict.fromkeys(GAMES, GO) | {"hex": HEX}
LAST_FRAME_SECONDS = 3


@dataclass(frozen=True)
class Replay:
    settings: MatchSettings
    record: Record

    @classmethod
    def from_log(cls, path: Path, match: int, index: int) -> Self:
        with open(path, "rb") as file:
            log = LogReader(file, path)
            for record in log:
                if (record["match"], record["index"]) == (match, index):
                    return cls(log.matches[match], record)
        raise ValueError(f"{path} has no game {index} of match {match}. Both count from 0.")

    @property
    def game(self) -> str:
        """The game's name and options. Reading a log never imports code that the log chooses."""
        text = self.settings["game"].strip()
        if is_import_path(text) or not re.match(r"[\w/-]+ *(:|$)", text):
            raise ValueError(
                f"The game was made by {text!r}: give it again, with --env or as game=."
            )
        return text

    @property
    def names(self) -> list[str]:
        """The players in the order of their seats, fit for a terminal."""
        return [short(self._full_name(seat)) for seat in (0, 1)]

    def _full_name(self, seat: int) -> str:
        return self.settings["names"][seat ^ self.record["first"]]

    @property
    def winner(self) -> int | None:
        """The winning seat."""
        score = self.record["score"]
        return None if score == 0.5 else int(score == 0) ^ self.record["first"]

    @property
    def outcome(self) -> str:
        result = "A draw" if self.winner is None else f"{self.names[self.winner]} won"
        how = "" if self.record["ending"] == "rules" else f" by {self.record['ending']}"
        said = filter(None, (self.record["reason"], self.record.get("remark")))
        return " ".join([f"{result}{how}.", *map(one_line, said)])

    def transcript(self, game: Any = None) -> Transcript:
        """`game` makes the env, where the log's own text cannot."""
        record = self.record
        return Transcript(
            game=freeze(self.game if game is None else game),
            title=f"Game {record['index']}"
            + f" of match {record['match']}" * bool(record["match"]),
            names=[self._full_name(seat) for seat in (0, 1)],
            actions=record["actions"],
            outcome=self.outcome,
            match=record["match"],
            index=record["index"],
            seed=record["env_seed"],
            max_moves=self.settings["max_moves"],
            opening=record.get("opening", 0),
        )

    def to_sgf(self, game: str) -> str:
        transcript = self.transcript(game)
        *_, session = transcript.positions(transcript.make_env())
        env = session.env.unwrapped
        if getattr(env, "name", None) not in SGF_GAMES:
            raise ValueError(f"SGF is for {', '.join(SGF_GAMES)}, not {game}.")
        properties = {
            "FF": 4,
            "CA": "UTF-8",
            "GM": SGF_GAMES[env.name],
            "SZ": env.board_size,
            "RU": RULES.get(env.name),
            "KM": env.settings.get("komi"),
            "PB": self._full_name(0),
            "PW": self._full_name(1),
            "RE": self._sgf_result(env),
            "GC": self.record["reason"],
        }
        root = "".join(f"{k}[{_escape(v)}]" for k, v in properties.items() if v is not None)
        moves = (f";{'BW'[n % 2]}[{_sgf_point(env, a)}]" for n, a in enumerate(session.actions))
        return f"(;{root}\n{''.join(moves)})\n"

    def _sgf_result(self, env: Any) -> str:
        if self.winner is None:
            return "0"
        margin = f"{abs(env.score()):g}" if env.name == "go" else ""
        how = {"forfeit": "F", "resignation": "R"}.get(self.record["ending"], margin)
        return f"{'BW'[self.winner]}+{how}"


def write_gif(transcript: Transcript, path: Path, seconds: float) -> None:
    from PIL import Image

    env = transcript.make_env(render_mode="rgb_array")
    frames = [Image.fromarray(session.env.render()) for session in transcript.positions(env)]
    delays = [1000 * seconds] * (len(frames) - 1) + [1000 * LAST_FRAME_SECONDS]
    # One palette for all, so that each frame stores only what changed.
    palette = frames[-1].quantize(128)
    first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in frames)
    duration = delays if rest else delays[0]
    path = check_output(path, "picture")
    first.save(path, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)


def _sgf_point(env: Any, action: int) -> str:
    if env.name == "hex":
        return to_vertex(env, action)
    row_and_column = env.action_cell(action) or ()  # a pass is an empty value
    return "".join(chr(ord("a") + line) for line in reversed(row_and_column))


def _escape(value: object) -> str:
    return str(value).replace("\\", "\\\\").replace("]", "\\]")
