"""The games of a self-play that are in progress, each in a slot, and the agent that moves in them.

`CompiledGames` runs no Python for any one game. `EnvGames` serves every env and every agent.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import concatenate, create_empty_array
from pettingzoo import AECEnv

from mcps_adapters.compiled.boards import Boards, compiled_form
from mcps_adapters.reading import stock, turns
from mcps_adapters.reading.moves import legal_actions
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.search.compiled_move import CompiledMoves
from mcps_agents.search.planner import Assessment
from mcps_agents.search.result import SearchResult
from mcps_envs import checks
from mcps_envs.rules import GAME_OVER

Columns = dict[str, np.ndarray]  # with a row for each slot that moved
_ENV_BYTES = 20_000  # at the least


class Teacher(Protocol):
    def search(self, env: Any) -> SearchResult: ...


class Encoding(NamedTuple):
    """How positions are recorded."""

    space: Space
    encode: Callable[[AECEnv], tuple[Any, ...]]
    """It gives the mover's observation, which is in `space`, and then their mask."""


class EnvGames:
    def __init__(
        self, env: AECEnv, encoding: Encoding, teacher: Teacher, size: int, rng: np.random.Generator
    ) -> None:
        checks.fits_in_memory("parallel_games", size, _ENV_BYTES)
        self._envs = [env, *(copy.deepcopy(env) for _ in range(size - 1))]
        self._encoding, self._teacher, self._rng = encoding, teacher, rng
        self._seats = list(env.possible_agents)

    def reset(self, slots: np.ndarray, seeds: list[int]) -> None:
        for slot, seed in zip(slots, seeds, strict=True):
            stock.reset(self._envs[slot], seed)

    def is_over(self, slots: np.ndarray) -> np.ndarray:
        return np.array([turns.is_over(self._envs[slot]) for slot in slots], bool)

    def is_truncated(self, slot: int) -> bool:
        env = self._envs[slot]
        return not all(env.terminations[agent] for agent in env.agents)

    def move_at_random(self, slots: np.ndarray) -> None:
        for env in (self._envs[slot] for slot in slots):
            turns.play(env, int(self._rng.choice(legal_actions(env))))

    def move(self, slots: np.ndarray, varies: np.ndarray) -> Columns:
        envs = [self._envs[slot] for slot in slots]
        seen, observations = [*map(self._encoding.encode, envs)], np.empty(len(envs), object)
        for row, each in enumerate(seen):
            observations[row] = each[0]
        players = [self._seats.index(env.agent_selection) for env in envs]
        best, varied, found = zip(*self._search(envs), strict=True)
        actions = np.where(varies, varied, best).astype(np.int64)
        gains = [turns.play(*move) for move in zip(envs, actions.tolist(), strict=True)]
        return {
            "observations": observations,
            "masks": np.array([each[1] for each in seen]),
            "policies": np.array([each.policy for each in found], np.float32),
            "values": np.array([each.value for each in found], np.float32),
            "actions": actions,
            "players": np.array(players, np.int64),
            "rewards": np.array([[each.get(s, 0) for s in self._seats] for each in gains], float),
        }

    def stack(self, observations: np.ndarray) -> Any:
        space = self._encoding.space
        empty: Any = create_empty_array(space, len(observations))
        return concatenate(space, list(observations), empty)

    def _search(self, envs: list[AECEnv]) -> Iterator[tuple[object, object, Assessment]]:
        """For each env: the best move, the one that the teacher drew, and its findings."""
        if (agent := _as_shipped(self._teacher)) is None:
            for result in map(self._teacher.search, envs):
                found = Assessment(result.value, result.policy, result.proven_values)
                yield result.principal_variation[0], result.action, found
            return
        searcher, is_alone = agent.searcher, len(self._envs) == 1
        for each in map(searcher.decide, envs) if is_alone else searcher.decide_many(envs):
            planner = each.planner
            yield planner.root.env_action(planner.player, each.best), each.action, each.assess()


class CompiledGames:
    def __init__(self, boards: Boards, moves: CompiledMoves, rng: np.random.Generator) -> None:
        self._boards, self._moves, self._rng = boards, moves, rng

    def reset(self, slots: np.ndarray, seeds: list[int]) -> None:
        self._boards.reset(slots, seeds)

    def is_over(self, slots: np.ndarray) -> np.ndarray:
        return self._boards.players[slots] == GAME_OVER

    def is_truncated(self, slot: int) -> bool:
        return self._boards.players[slot] != GAME_OVER

    def move_at_random(self, slots: np.ndarray) -> None:
        self._step(slots, draw_actions(self._masks(slots), self._rng))

    def move(self, slots: np.ndarray, varies: np.ndarray) -> Columns:
        boards, found = self._boards, self._moves.make(slots)
        columns = {
            "observations": boards.observe(slots),
            "masks": self._masks(slots),
            "policies": found.policies.astype(np.float32),
            "values": found.values.astype(np.float32),
            "actions": np.where(varies, found.actions, found.best),
            "players": boards.players[slots],
        }
        self._step(slots, columns["actions"])
        return columns | {"rewards": boards.rewards[slots]}

    def stack(self, observations: np.ndarray) -> np.ndarray:
        return observations

    def _masks(self, slots: np.ndarray) -> np.ndarray:
        return self._boards.masks[slots, : self._boards.num_actions] != 0

    def _step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        every = np.full(len(self._boards), -1)
        every[slots] = actions
        self._boards.step(every)


Games = EnvGames | CompiledGames


def new_games(
    env: AECEnv, encoding: Encoding, teacher: Teacher, size: int, rng: np.random.Generator
) -> Games:
    """`CompiledGames` always records the game's own observations."""
    agent = _as_shipped(teacher)
    if agent and size > 1 and agent.searcher.batches and (form := compiled_form(env)):
        stock.reset(env, 0)
        if agent.searcher.open(env).traits.compiled:
            boards = Boards(*form, size)
            if moves := agent.searcher.compiled_moves(boards):
                return CompiledGames(boards, moves, rng)
    return EnvGames(env, encoding, teacher, size, rng)


def draw_actions(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An action for each row, with odds in proportion to its weight."""
    return (weights / rng.exponential(size=weights.shape)).argmax(1)


def _as_shipped(teacher: Teacher) -> SearchAgent | None:
    """The teacher, unless it has a `search` of the user's own."""
    is_ours = getattr(teacher.search, "__func__", None) is SearchAgent.search
    return teacher if is_ours and isinstance(teacher, SearchAgent) else None
