"""The review as one HTML page, which holds its own style, script and data."""

import json
from collections.abc import Sequence
from contextlib import closing
from importlib import resources
from itertools import islice
from typing import Any

from mcps_agents.arena.review.judge import Verdict
from mcps_agents.arena.review.pictures import Pictures, cell_number
from mcps_agents.play.session import Session
from mcps_agents.play.transcript import Transcript
from mcps_envs.render import Scene

_SHOWN = "seat", "chosen", "move", "value", "played_value", "loss", "line", "blunder", "missed_win"
LISTED = 5  # of the most visited moves, by name


def to_page(review: dict[str, Any], games: Sequence[tuple[Transcript, Sequence[Verdict]]]) -> str:
    """`review` is `Review.to_dict()`."""
    pictures, rows = Pictures(), iter(review["moves"])
    shown = []
    for about, (transcript, verdicts) in zip(review["games"], games, strict=True):
        with closing(transcript.make_env()) as env:
            frames, start = pictures.frames(transcript, env), transcript.position(env, 0)
            own = zip(islice(rows, len(verdicts)), verdicts, strict=True)
            scene, solo = start.scene(), start.solo
            moves = [_move(row, verdict, start, scene) for row, verdict in own]
        for played, move in enumerate(moves):  # a number, as a name may be long
            move["player"] = transcript.names.index(transcript.player(move["seat"], played))
        comments = dict(transcript.comments)
        shown.append(about | {"frames": frames, "moves": moves, "comments": comments, "solo": solo})
    data = {key: review[key] for key in ("agent", "players")}
    data |= {"games": shown, "boards": pictures.boards, "images": list(pictures.images)}
    # With no "<" in the data, no name can end its element. The script shows names only as text.
    text = json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")
    page = _read("page.html").replace("/* style */", _read("page.css"))
    return page.replace("/* script */", _read("page.js")).replace("/* data */", text)


def _move(
    row: dict[str, Any], verdict: Verdict, session: Session, scene: Scene | None
) -> dict[str, Any]:
    def cell(action: int) -> int | None:
        place = scene and session.env.unwrapped.action_cell(action)
        return cell_number(scene, place) if scene and place else None

    heat: dict[int, float] = {}
    for action, _, share in verdict.shares:
        if (number := cell(action)) is not None:
            heat[number] = round(heat.get(number, 0) + share, 3)
    move = {key: round(row[key], 3) if type(row[key]) is float else row[key] for key in _SHOWN}
    return move | {
        "cell": cell(row["action"]),
        "line": verdict.line_text,
        "line_cells": list(map(cell, verdict.line)),
        "heat": list(heat.items()),
        "visits": [(text, round(share, 3)) for _, text, share in verdict.shares[:LISTED]],
    }


def _read(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")
