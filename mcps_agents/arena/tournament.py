"""Tournaments: many matches from one TOML file or dict, which docs/matches.md describes."""

import inspect
import itertools
import re
import tomllib
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from mcps_agents.agents.alphabeta import AlphaBetaAgent
from mcps_agents.arena.log import PathLike
from mcps_agents.arena.match import run
from mcps_agents.arena.openings import read_text
from mcps_agents.arena.plan import Entrant, Match, MatchOptions
from mcps_agents.arena.results import TournamentResult
from mcps_agents.play.naming import short_name
from mcps_agents.players.named import named_object
from mcps_agents.report.display import short
from mcps_agents.specs import parse_options, with_options
from mcps_envs import checks

MATCH_KEYS = tuple(inspect.signature(MatchOptions).parameters)
CELL_KEYS = ("game", "sizes", "budgets", "players", "gauntlet", *MATCH_KEYS)
_DECISIVE_KEYS = ("game", "budget", "names", "players", "seed", "openings")


def play_tournament(
    path: PathLike | Mapping[str, object],
    *,
    out: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> TournamentResult:
    """Play every match that a TOML file describes, or a dict with the same keys.

    The options are those of `play_match`. Matches that the log `out` lacks are added to it.
    """
    matches, anchor = read_plan(path, has_executor=executor is not None)
    results = run(
        matches, out=out, workers=workers, executor=executor, progress=progress, may_grow=True
    )
    return TournamentResult(results, anchor)


def read_plan(
    source: PathLike | Mapping[str, object], has_executor: bool = False
) -> tuple[list[Match], str | None]:
    """The matches and the anchor."""
    path = Path() if isinstance(source, Mapping) else Path(source)
    name = place = "The tournament" if isinstance(source, Mapping) else str(path)
    given = dict(source) if isinstance(source, Mapping) else _parse(path)
    matches: dict[str, Match] = {}
    try:
        defaults = _table(given, (*CELL_KEYS, "cells", "anchor"))
        anchor, cells = defaults.pop("anchor", None), _listed(defaults.pop("cells", {}), "cells")
        for number, cell in enumerate(cells, 1):
            place = f"{name}, [[cells]] number {number}" if cell else name
            for match in _matches(defaults | _table(cell, CELL_KEYS), path.parent, has_executor):
                # The same games would count twice in the ratings.
                decisive = repr([getattr(match.settings, key) for key in _DECISIVE_KEYS])
                if matches.setdefault(decisive, match) is not match:
                    names = " against ".join(map(short, match.settings.names))
                    raise ValueError(f"{names} stands twice.")
        place = name
        if anchor is not None:
            players = {player for match in matches.values() for player in match.settings.names}
            checks.one_of("anchor", anchor, sorted(players))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from error
    return list(matches.values()), anchor


def _parse(path: Path) -> dict[str, Any]:
    """An error quotes its line, which shows a character that only looks like a space."""
    try:
        return tomllib.loads(text := read_text(path))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+),", str(error))
        quote = ": " + short(repr(text.split("\n")[int(place[1]) - 1])) if place else ""
        raise ValueError(f"{path}: {error}{quote}") from None
    except RecursionError:
        raise ValueError(f"{path}: Its lists or tables are nested too deeply.") from None


def _matches(cell: dict[str, Any], folder: Path, has_executor: bool) -> Iterator[Match]:
    """One match for each game, size, budget and pairing."""
    for key in ("game", "players"):
        if key not in cell:
            raise ValueError(f"The key {key!r} is missing.")
    players = _players(cell["players"])
    pairings = list(itertools.combinations(players, 2))
    if "gauntlet" in cell:
        heroes = _texts(cell["gauntlet"], "gauntlet")
        others = [name for name in players if name not in heroes]
        if not others:
            raise ValueError("Every player is in the gauntlet, so nobody is left to meet them.")
        heroes = [checks.one_of("gauntlet player", hero, players) for hero in heroes]
        pairings = list(itertools.product(heroes, others))
    options = {key: cell[key] for key in MATCH_KEYS if key in cell}
    if isinstance(options.get("openings"), str):
        options["openings"] = folder / options["openings"]
    games = _listed(cell["game"], "game")
    if "sizes" in cell:
        games = _texts(games, "game")
        sizes = [checks.integer("sizes", n, 1, 1000) for n in _listed(cell["sizes"], "sizes")]
        games = [with_options(game, f"board_size={size}") for game in games for size in sizes]
    budgets = _texts(cell.get("budgets", ""), "budgets")
    for game, budget in itertools.product(games, budgets):
        budgeted = {name: _with_budget(player, budget) for name, player in players.items()}
        if budget.strip() and budgeted == players:
            raise ValueError(f"No player takes the budget {budget!r}: each has its own, or none.")
        plan = Match(game, MatchOptions(**options), budget)
        may_stay = not has_executor and plan.move_timeout is None
        entrants = {name: Entrant(player, may_stay) for name, player in budgeted.items()}
        for first, second in pairings:
            yield plan.between(entrants[first], entrants[second], (first, second))


def _players(players: object) -> dict[str, object]:
    if not isinstance(players, Mapping):
        listed = _listed(players, "players")
        players = {text if isinstance(text, str) else short_name(text): text for text in listed}
        if len(players) < len(listed):
            raise ValueError("Two players have the same name. Give a dict of name: player.")
    for name, text in players.items():
        is_player = isinstance(text, str | Path) or callable(text) or hasattr(text, "act")
        if not is_player or name in CELL_KEYS:
            raise TypeError(
                f"Expected a player such as MCPS = 'mcps:rho=30', not {name} = {text!r}. "
                "Settings go above [players]."
            )
    if len(players) < 2:
        raise ValueError("A tournament needs at least two different players.")
    return dict(players)


def _with_budget(player: object, budget: str) -> object:
    """Give the budget to a player's text, if it takes budgets and has none of its own."""
    if not isinstance(player, str):
        return player
    factory, own = named_object(player)
    limits = {"nodes", "depth"} if factory is AlphaBetaAgent else {"playouts"}
    limits.add("seconds")
    takes_budget = callable(factory) and limits & {
        *checks.option_names(factory),
        *inspect.signature(factory).parameters,
    }
    if parse_options(budget) and takes_budget and not limits & own.keys():
        return with_options(player, budget)
    return player


def _table(table: object, keys: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise TypeError(f"Expected a table of keys, not {table!r}.")
    return {checks.one_of("key", key, keys): value for key, value in table.items()}


def _listed(value: object, key: str) -> list[Any]:
    values = list(value) if isinstance(value, list | tuple) else [value]
    if not values:
        raise ValueError(f"{key} is empty.")
    for place, item in enumerate(values):
        if item in values[:place]:
            raise ValueError(f"{key} holds {item!r} twice.")
    return values


def _texts(value: object, key: str) -> list[str]:
    texts = _listed(value, key)
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{key} must be text in quotes, or a list of it, not {value!r}.")
    return texts
