"""Tournaments: many matches from one TOML file, which docs/tournaments.md describes."""

import inspect
import itertools
import re
import tomllib
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from mcps_agents.arena.display import short
from mcps_agents.arena.match import Match, MatchOptions, PathLike, run
from mcps_agents.arena.openings import read_text
from mcps_agents.arena.results import MatchResult
from mcps_agents.registry import AGENTS
from mcps_agents.specs import is_import_path, load, parse_options, parse_spec, with_options
from mcps_envs import checks

MATCH_KEYS = tuple(inspect.signature(MatchOptions).parameters)
CELL_KEYS = ("game", "sizes", "budgets", "players", "gauntlet", *MATCH_KEYS)
_DECISIVE_KEYS = ("game", "budget", "names", "players", "seed", "openings")


def play_tournament(
    path: PathLike,
    *,
    out: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> list[MatchResult]:
    """Play every match that a TOML file describes. The options are those of `play_match`."""
    matches = read_tournament(Path(path))
    return run(matches, out=out, workers=workers, executor=executor, progress=progress)


def read_tournament(path: Path) -> list[Match]:
    text, place = read_text(path), str(path)
    matches: dict[str, Match] = {}
    try:
        defaults = _table(_parse(text), (*CELL_KEYS, "cells"))
        cells = _listed(defaults.pop("cells", {}), "cells")
        for number, cell in enumerate(cells, 1):
            place = f"{path}, [[cells]] number {number}" if cell else str(path)
            for match in _matches(defaults | _table(cell, CELL_KEYS), path.parent):
                # The same games would count twice in the ratings.
                decisive = repr([match.settings[key] for key in _DECISIVE_KEYS])
                if matches.setdefault(decisive, match) is not match:
                    names = " against ".join(map(short, match.settings["names"]))
                    raise ValueError(f"{names} stands twice.")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from error
    return list(matches.values())


def _parse(text: str) -> dict[str, Any]:
    """An error quotes its line, which shows a character that only looks like a space."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if not (place := re.search(r"at line (\d+),", str(error))):
            raise
        line = text.split("\n")[int(place[1]) - 1]
        raise ValueError(f"{error}: {short(repr(line))}") from None
    except RecursionError:
        raise ValueError("Its lists or tables are nested too deeply.") from None


def _matches(cell: dict[str, Any], folder: Path) -> Iterator[Match]:
    """One match for each game, size, budget and pairing."""
    for key in ("game", "players"):
        if key not in cell:
            raise ValueError(f"The key {key!r} is missing.")
    players = _players(cell["players"])
    pairings = list(itertools.combinations(players, 2))
    if "gauntlet" in cell:
        hero = checks.one_of("gauntlet player", cell["gauntlet"], players)
        pairings = [(hero, other) for other in players if other != hero]
    options = {key: cell[key] for key in MATCH_KEYS if key in cell}
    if isinstance(options.get("openings"), str):
        options["openings"] = folder / options["openings"]
    games = _texts(cell["game"], "game")
    if "sizes" in cell:
        sizes = [checks.integer("sizes", n, 1, 1000) for n in _listed(cell["sizes"], "sizes")]
        games = [with_options(game, f"board_size={size}") for game in games for size in sizes]
    budgets = _texts(cell.get("budgets", ""), "budgets")
    for game, budget in itertools.product(games, budgets):
        budgeted = {name: _with_budget(player, budget) for name, player in players.items()}
        if budget.strip() and budgeted == players:
            raise ValueError(f"No player takes the budget {budget!r}: each has its own, or none.")
        plan = Match(game, MatchOptions(**options), budget)
        for names in pairings:
            yield plan.between([budgeted[name] for name in names], names)


def _players(players: Any) -> dict[str, str]:
    if not isinstance(players, dict):
        players = {text: text for text in _texts(players, "players")}
    for name, text in players.items():
        if not isinstance(text, str) or name in CELL_KEYS:
            raise TypeError(
                f"Expected a player such as MCPS = 'mcps:rho=30', not {name} = {text!r}. "
                "Settings go above [players]."
            )
    if len(players) < 2:
        raise ValueError("A tournament needs at least two different players.")
    return players


def _with_budget(player: str, budget: str) -> str:
    """Give the budget to a player that takes budgets and has none of its own."""
    kind = player.partition(":")[0].strip().lower()
    if kind in AGENTS:
        factory, own = AGENTS[kind], parse_spec(player)[1]
    elif kind not in ("gtp", "script") and is_import_path(player):
        factory, own = load(player)
    else:
        return player
    limits = {"nodes", "depth", "seconds"} if kind == "alphabeta" else {"playouts", "seconds"}
    takes_budget = callable(factory) and limits & {
        *checks.option_names(factory),
        *inspect.signature(factory).parameters,
    }
    if parse_options(budget) and takes_budget and not limits & own.keys():
        return with_options(player, budget)
    return player


def _table(table: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise TypeError(f"Expected a table of keys, not {table!r}.")
    return {checks.one_of("key", key, keys): value for key, value in table.items()}


def _listed(value: Any, key: str) -> list[Any]:
    if value == []:
        raise ValueError(f"{key} is empty.")
    values = value if isinstance(value, list) else [value]
    for place, item in enumerate(values):
        if item in values[:place]:
            raise ValueError(f"{key} holds {item!r} twice.")
    return values


def _texts(value: Any, key: str) -> list[str]:
    texts = _listed(value, key)
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{key} must be text in quotes, or a list of it, not {value!r}.")
    return texts
