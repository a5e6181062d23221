"""The games of a self-play that are in progress, each in a slot, and the agent that moves in them.

`CompiledTable` runs no Python for any one game. `EnvTable` serves every env and every agent.
"""

import copy
import functools
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from mcps_adapters.compiled.boards import Boards, compiled_form
from mcps_adapters.reading import stock, turns
from mcps_agents.agents.search_agent import DEFAULT_PLAYOUTS, SearchAgent, draw
from mcps_agents.play.observations import view
from mcps_agents.search.forest import Forest
from mcps_envs import checks
from mcps_envs.rules import GAME_OVER

Columns = dict[str, np.ndarray]  # with a row for each slot that moved
_ENV_BYTES = 20_000  # at the least


class EnvTable:
    def __init__(self, env: Any, space: Any, teacher: Any, size: int, rng: Any) -> None:
        checks.fits_in_memory("parallel_games", size, _ENV_BYTES)
        self._envs = [env, *(copy.deepcopy(env) for _ in range(size - 1))]
        self._space, self._teacher, self._rng = space, teacher, rng
        self._seats = list(env.possible_agents)

    def reset(self, slots: np.ndarray, seeds: list[int]) -> None:
        for slot, seed in zip(slots, seeds, strict=True):
            stock.reset(self._envs[slot], seed)

    def is_over(self, slots: np.ndarray) -> np.ndarray:
        return np.array([not self._envs[slot].agents for slot in slots], bool)

    def move_at_random(self, slots: np.ndarray) -> None:
        for env in (self._envs[slot] for slot in slots):
            first = env.action_space(env.agent_selection).start
            turns.play(env, int(first + self._rng.choice(np.flatnonzero(view(env).mask))), ())

    def move(self, slots: np.ndarray, varies: np.ndarray) -> Columns:
        envs, teacher = [self._envs[slot] for slot in slots], self._teacher
        seen, observations = [view(env) for env in envs], np.empty(len(envs), object)
        for row, each in enumerate(seen):
            observations[row] = each.observation
        players = [self._seats.index(env.agent_selection) for env in envs]
        in_step = len(self._envs) > 1 and _searches_as_shipped(teacher)
        found = teacher.search_many(envs) if in_step else [teacher.search(env) for env in envs]
        actions = [
            each.action if may_vary else each.principal_variation[0]
            for each, may_vary in zip(found, varies, strict=True)
        ]
        gains = [turns.play(env, action, ()) for env, action in zip(envs, actions, strict=True)]
        return {
            "observations": observations,
            "masks": np.array([each.mask for each in seen]),
            "policies": np.array([_policy(each) for each in found], np.float32),
            "values": np.array([each.value for each in found], np.float32),
            "actions": np.array(actions, np.int64),
            "players": np.array(players, np.int64),
            "rewards": np.array([[each.get(s, 0) for s in self._seats] for each in gains], float),
        }

    def stack(self, observations: np.ndarray) -> Any:
        empty: Any = create_empty_array(self._space, len(observations))
        return concatenate(self._space, list(observations), empty)


class CompiledTable:
    def __init__(self, boards: Boards, forest: Forest, options: Any, rng: Any) -> None:
        self._boards, self._forest, self._options, self._rng = boards, forest, options, rng
        forest.seed(rng)

    def reset(self, slots: np.ndarray, seeds: list[int]) -> None:
        self._boards.reset(slots, seeds)

    def is_over(self, slots: np.ndarray) -> np.ndarray:
        return self._boards.players[slots] == GAME_OVER

    def move_at_random(self, slots: np.ndarray) -> None:
        self._step(slots, draw(self._masks(slots), 1, self._rng))

    def move(self, slots: np.ndarray, varies: np.ndarray) -> Columns:
        boards, options, rng, masks = self._boards, self._options, self._rng, self._masks(slots)
        found = self._forest.plan_boards(boards, slots, options.playouts or DEFAULT_PLAYOUTS, rng)
        actions = found.best
        if options.temperature:
            actions[varies] = draw(found.visits[varies], options.temperature, rng)
        if options.random_moves:
            blind = varies & (rng.random(len(slots)) < options.random_moves)
            actions[blind] = draw(masks[blind], 1, rng)
        before = {"observations": boards.observe(slots), "players": boards.players[slots]}
        self._step(slots, actions)
        return before | {
            "masks": masks,
            "policies": found.policies.astype(np.float32),
            "values": found.values.astype(np.float32),
            "actions": actions,
            "rewards": boards.rewards[slots],
        }

    def stack(self, observations: np.ndarray) -> np.ndarray:
        return observations

    def _masks(self, slots: np.ndarray) -> np.ndarray:
        return self._boards.masks[slots, : self._boards.num_actions] != 0

    def _step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        every = np.full(len(self._boards), -1)
        every[slots] = actions
        self._boards.step(every)


Table = EnvTable | CompiledTable


def new_table(env: Any, space: Any, teacher: Any, size: int, rng: np.random.Generator) -> Table:
    options = teacher._options if size > 1 and _searches_as_shipped(teacher) else None
    if options and options.evaluator is not None and not options.seconds and compiled_form(env):
        env.reset(seed=0)
        position, playouts = teacher._router.open(env), options.playouts or DEFAULT_PLAYOUTS
        new_forest = functools.partial(Forest, type(teacher), options, position, playouts)
        if position.traits.compiled and new_forest(1).is_native:
            return CompiledTable(Boards.of(env, size), new_forest(size), options, rng)  # type: ignore[arg-type]
    return EnvTable(env, space, teacher, size, rng)


def _searches_as_shipped(teacher: Any) -> bool:
    return getattr(teacher.search, "__func__", None) is SearchAgent.search


def _policy(found: Any) -> np.ndarray:
    """A teacher of the user's own may give visits alone."""
    if getattr(found, "policy", None) is not None:
        return found.policy
    weights = found.proven_values == found.value if found.proven else found.visits
    return weights / weights.sum()
