"""What each field that we read from a log may hold. Fields that we do not read are not checked."""

from collections.abc import Collection
from typing import Any

from mcps_agents.arena.statistics import SPRT
from mcps_envs import checks

MOST_GAMES = 100_000_000
ENDINGS = ("rules", "move limit", "resignation", "forfeit")
EFFORTS = ("moves", "seconds", "playouts", "depth")
_HUGE = 2**63


def check_matches(matches: Any) -> None:
    """Like the other checks, raise KeyError for a missing field."""
    if not _list("matches", matches):
        raise ValueError("matches is empty.")
    for match in matches:
        _object("A match", match)
        for text in (match["game"], match["budget"], *_list("names", match["names"], 2)):
            _text("The game, the budget and each name", text)
        checks.integer("games", match["games"], 1, MOST_GAMES)
        checks.integer("max_moves", match["max_moves"], 1, _HUGE)
        if match["sprt"] is not None:
            SPRT.from_fields(_object("sprt", match["sprt"]))
        if "ladder" in match:
            checks.number("elo", _object("ladder", match["ladder"])["elo"], -1e5, 1e5)
            checks.number("margin", match["ladder"]["margin"], 0, 1e5)


def check_entry(entry: Any, matches: list[Any]) -> None:
    kind = _text("type", _object("A line", entry)["type"])
    if kind == "run":
        for games in _list("games", entry["games"], len(matches)):
            checks.integer("games", games, 1, MOST_GAMES)
    elif kind == "matches":
        checks.integer("version", entry["version"], 1, _HUGE)
        check_matches(entry["matches"])
    elif kind == "game":
        _check_game(entry, matches)
    elif entry.keys() >= {"index", "score", "actions"}:  # skipping it would lose a game unseen
        raise ValueError(f"The type of a game must be 'game', not {kind!r}.")


def _check_game(game: Any, matches: list[Any]) -> None:
    match = matches[checks.integer("match", game["match"], 0, len(matches) - 1)]
    index = checks.integer("index", game["index"], 0, match["games"] - 1)
    _among(f"first in game {index}", checks.integer("first", game["first"], 0, 1), [index % 2])
    _among("ending", game["ending"], ENDINGS)
    conceded = game["ending"] in ("resignation", "forfeit")
    _among("score", game["score"], (0, 1) if conceded else (0, 0.5, 1))
    if game["reason"] is not None or game["ending"] == "forfeit":
        _text("reason", game["reason"])
    if game.get("remark") is not None:
        _text("remark", game["remark"])
    for total in _list("returns", game["returns"], 2):
        if not isinstance(total, float):  # an env may pay infinity or NaN
            checks.number("A return", total)
    for action in _list("actions", game["actions"]):
        checks.integer("An action", action, -_HUGE, _HUGE)
    checks.integer("opening", game.get("opening", 0), 0, _HUGE)
    checks.integer("env_seed", game["env_seed"], 0, _HUGE)
    for effort in _list("efforts", game["efforts"], 2):
        _object("An effort", effort)
        for name in ("moves", "playouts"):
            checks.integer(name, effort[name], 0, _HUGE)
        for name in ("seconds", "depth"):
            checks.number(name, effort[name], 0, _HUGE)


def _among(name: str, value: Any, allowed: Collection[Any]) -> None:
    if isinstance(value, bool) or value not in allowed:
        raise ValueError(f"{name} must be {' or '.join(map(repr, allowed))}, not {value!r}.")


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be text, not {value!r}.")
    return value


def _object(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise TypeError(f"{name} must be an object, not {value!r}.")
    return value


def _list(name: str, value: Any, length: int | None = None) -> list[Any]:
    if not isinstance(value, list) or length not in (None, len(value)):
        raise TypeError(f"{name} must be a list{f' of {length}' if length else ''}, not {value!r}.")
    return value
