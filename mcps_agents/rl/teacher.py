"""Self-play by a search agent, recorded as training data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from mcps_adapters import turns
from mcps_agents.agents import SearchAgent
from mcps_agents.alphabeta import AlphaBetaAgent
from mcps_agents.rl.observations import check_game, shared_spaces, view
from mcps_agents.rl.opposition import SEEDS
from mcps_agents.rl.policies import own_agent
from mcps_agents.search.result import SearchResult
from mcps_envs import checks


@dataclass(frozen=True, kw_only=True, eq=False)
class SelfPlayData:
    """Arrays with a row for each move, in the order of play and from the mover's side."""

    observations: Any
    masks: np.ndarray
    policies: np.ndarray
    """Each search's `policy`."""
    values: np.ndarray
    """The search's estimate of `outcomes`."""
    actions: np.ndarray
    outcomes: np.ndarray
    """The sum of the mover's rewards from this move to the end of the game."""
    players: np.ndarray
    games: np.ndarray
    """The number of the game, from 0."""


_DTYPES: dict[str, Any] = {"b": np.bool_, "i": np.int64, "f": np.float32}  # by dtype.kind


def self_play(
    env: Any,
    agent: SearchAgent | str,
    *,
    games: int = 1,
    seed: int | None = None,
    max_moves: int = 10_000,
) -> SelfPlayData:
    """Reset `env` and let `agent` play every seat, for `games` games of at most `max_moves`."""
    space, _ = shared_spaces(check_game(env), env.possible_agents)
    teacher = own_agent(agent)
    if isinstance(teacher, AlphaBetaAgent) or not hasattr(teacher, "search"):
        raise TypeError(f"A teacher needs search(env), for its visits, and {agent!r} has none.")
    games = checks.integer("games", games, 1, 10**8)
    max_moves = checks.integer("max_moves", max_moves, 1, 10**9)
    rng = np.random.default_rng(None if seed is None else checks.integer("seed", seed, 0, 2**128))
    if seed is not None and hasattr(teacher, "reseed"):
        teacher.reseed(int(rng.integers(SEEDS)))

    rows: list[dict[str, Any]] = []
    for game in range(games):
        env.reset(seed=int(rng.integers(SEEDS)))
        rows += [row | {"games": game} for row in _play(env, teacher, max_moves)]
    stacked: Any = create_empty_array(space, len(rows))
    observations = concatenate(space, [row.pop("observations") for row in rows], stacked)
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    typed = {name: column.astype(_DTYPES[column.dtype.kind]) for name, column in columns.items()}
    return SelfPlayData(observations=observations, **typed)


def _policy(found: SearchResult) -> np.ndarray:
    if getattr(found, "policy", None) is not None:
        return found.policy
    weights = found.proven_values == found.value if found.proven else found.visits
    return weights / weights.sum()


def _play(env: Any, teacher: SearchAgent, max_moves: int) -> list[dict[str, Any]]:
    seats = list(env.possible_agents)
    rows: list[dict[str, Any]] = []
    returns = np.zeros(len(seats))
    while env.agents and len(rows) < max_moves:
        seen, player = view(env), seats.index(env.agent_selection)
        found = teacher.search(env)
        rows.append(
            {
                "observations": seen.observation,
                "masks": seen.mask,
                "policies": _policy(found),
                "values": float(found.value),
                "actions": found.action,
                "outcomes": -returns[player],  # the final return is added below
                "players": player,
            }
        )
        gains = turns.play(env, found.action, wait_for=())
        returns += [gains.get(seat, 0.0) for seat in seats]
    for row in rows:
        row["outcomes"] += returns[row["players"]]
    return rows
