"""Playing one game, in whichever process is given it."""

import json
import time
import traceback
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mcps_agents.agents import Agent, SearchAgent
from mcps_agents.arena.entrants import thaw
from mcps_agents.arena.games import Table, make_game
from mcps_agents.arena.openings import open_game
from mcps_agents.arena.players import seated
from mcps_agents.gtp.client import EngineError, Resignation
from mcps_agents.rl.policies import PolicyAgent

Record = dict[str, Any]
"""A finished game, as docs/log-format.md describes it."""


@dataclass(frozen=True)
class Fixture:
    """All that decides one game. Players are numbered as in the match, whatever their seats."""

    match: int
    index: int
    entrants: list[bytes]
    """The game and the two players, frozen: every game gets its own copies, on any executor."""
    names: list[str]
    opening: int | list[int]
    env_seed: int
    player_seeds: list[int]
    max_moves: int
    engine_timeout: float

    @property
    def first(self) -> int:
        """The player in the first seat."""
        return self.index % 2


def set_up(fixture: Fixture, stack: ExitStack) -> None:
    """Raise if the game or a player cannot start."""
    table = _open(fixture, stack)
    for player, name in enumerate(fixture.names):
        try:
            _seat(fixture, player, table, stack)
        except (Exception, SystemExit) as error:
            raise ValueError(f"The player {name!r} cannot start: {error}") from error


def _open(fixture: Fixture, stack: ExitStack) -> Table:
    env = stack.enter_context(closing(make_game(thaw(fixture.entrants[0], fixture.env_seed))))
    return open_game(env, fixture.opening, fixture.env_seed, fixture.max_moves)


def _seat(fixture: Fixture, player: int, table: Table, stack: ExitStack) -> Agent:
    seed = fixture.player_seeds[player]
    entrant = thaw(fixture.entrants[1 + player], seed)
    return stack.enter_context(seated(entrant, table.env, seed, fixture.engine_timeout))


def play_game(fixture: Fixture, trail: Path | None = None) -> Record:
    """Play the game out. While a player thinks, `trail` holds the record of its dying there."""
    with ExitStack() as stack:
        table, agents = _open(fixture, stack), []
        opening = len(table.actions)
        efforts = [{"moves": 0, "seconds": 0.0, "playouts": 0, "depth": 0.0} for _ in range(2)]

        def record(ending: str, loser: int | None = None, reason: str | None = None) -> Record:
            returns = [table.returns[player ^ fixture.first] for player in (0, 1)]
            by_returns = 0.5 + 0.5 * ((returns[0] > returns[1]) - (returns[0] < returns[1]))
            return {
                "match": fixture.match,
                "index": fixture.index,
                "first": fixture.first,
                "score": by_returns if loser is None else float(loser),
                "ending": ending,
                "reason": reason,
                "returns": returns,
                "opening": opening,
                "actions": table.actions,
                "moves": " ".join(table.moves),
                "env_seed": fixture.env_seed,
                "player_seeds": fixture.player_seeds,
                "efforts": efforts,
            }

        for player in range(2):
            try:
                agents.append(_seat(fixture, player, table, stack))
            except (Exception, SystemExit) as error:
                return record("forfeit", player, _explain(error))
        while not table.over:
            player = table.mover ^ fixture.first
            if trail:
                trail.write_text(json.dumps(record("forfeit", player, "Its process died.")))
            turn = table.turn()
            try:
                move = _think(agents[player], table, efforts[player])
            except Resignation:
                return record("resignation", player)
            except (Exception, SystemExit) as error:
                return record("forfeit", player, _explain(error))
            if trail:
                trail.unlink()
            if table.turn() != turn:
                return record("forfeit", player, "It changed the env while choosing its move.")
            try:
                action = table.to_action(move)
            except (TypeError, ValueError) as error:
                return record("forfeit", player, str(error))
            table.play(action)
        return record("move limit" if table.cut_short else "rules")


def _think(agent: Agent, table: Table, effort: dict[str, Any]) -> object:
    # A subclass that overrides `act` must be asked through it.
    if isinstance(agent, SearchAgent) and type(agent).act is SearchAgent.act:
        result = agent.search(table.env)
        action, seconds = result.action, result.seconds
        effort["playouts"] += int(result.playouts)
        effort["depth"] += float(result.mean_depth * result.playouts)
    else:
        start = time.perf_counter()
        action = _act(agent, table)
        seconds = time.perf_counter() - start
    effort["moves"] += 1
    effort["seconds"] += seconds
    return action


def _act(agent: Agent, table: Table) -> Any:
    if isinstance(agent, PolicyAgent) and not table.aec:  # a Gymnasium env keeps no observation
        space = table.action_space()
        mask = np.isin(space.start + np.arange(space.n), table.legal_actions())
        return agent.policy(table.observation, mask)
    return agent.act(table.env)


def _explain(error: BaseException) -> str:
    if isinstance(error, EngineError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"
