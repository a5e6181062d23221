"""What all search agents share. Each is a selection rule from `presets.py` around a `Searcher`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import gymnasium
import numpy as np

from mcps_adapters.frame import DEFAULT_HORIZON
from mcps_adapters.root import Root
from mcps_agents.agents.base import BUSY, PlanningAgent
from mcps_agents.jobs.threads import one_at_a_time
from mcps_agents.search.budget import MAX_PLAYOUTS
from mcps_agents.search.extensions import EveryAgentsOptions
from mcps_agents.search.move import Decision
from mcps_agents.search.options import Given, Need, Values, option
from mcps_agents.search.result import SearchResult
from mcps_agents.search.searcher import Searcher
from mcps_envs import checks

_BOUNDS = Need("the solver or an evaluator", lambda setup: setup.game.proves or setup.game.observes)


class SearchAgent(PlanningAgent, EveryAgentsOptions):
    """The base class of the tree-search agents. See docs/agents.md and docs/options.md."""

    playouts: int | None = option(None, checks.integer, 1, MAX_PLAYOUTS, keeps_tree=True)
    temperature: float = option(0.0, checks.number, 0, keeps_tree=True)
    random_moves: float = option(0.0, checks.number, 0, 1, keeps_tree=True)
    max_memory: int = option(2**30, checks.integer, 1, 2**40)
    horizon: int = option(DEFAULT_HORIZON, checks.integer, 1, 10**6)
    discount: float = option(1.0, checks.number, 0, 1)
    max_return: float | None = option(None, checks.number, 1e-18, 1e18, needs=_BOUNDS)
    move_coding: str | Callable[[Any, int], int] | None = option(None, takes_none=True)
    num_move_codes: int | None = option(None)
    resample: Callable[..., None] | None = option(None)
    hidden: str | Sequence[str] | None = option(None)

    _is_in_snapshot = False

    def __new__(cls, *arguments: object, **options: object) -> Self:
        agent = super().__new__(cls)
        agent._describe(arguments, options)
        return agent

    @property
    def searcher(self) -> Searcher:
        """Internal: what self-play, the vector env and reviews search with."""
        return self._searcher

    @one_at_a_time(BUSY)
    def prepare(self, env: object, *, player: object = None) -> None:
        """Compile and allocate for `env` now, and not during the first move."""
        if (strategy := self._searcher.strategy) and isinstance(env, gymnasium.Env):
            self._values.weights.check_game(env)  # it keeps no observation, and so has no root
            strategy.prepare()
        else:
            self._searcher.prepare(self._searcher.open(env, player))

    @one_at_a_time(BUSY)
    def act(self, env: object, *, player: object = None) -> int:
        """The action of `search(env)`, without the cost of a full result."""
        return self._decide(env, player, self._values).action  # type: ignore[return-value]

    @one_at_a_time(BUSY)
    def choose(
        self,
        observation: object,
        mask: np.ndarray | None = None,
        player: int = 0,
        *,
        episode_start: bool | None = None,
    ) -> int:
        """The index of an action, by the weights of a game with secrets. See docs/secrets.md."""
        return self._searcher.choose(observation, mask, player, episode_start)

    @one_at_a_time(BUSY)
    def decide(self, env: object) -> Decision:
        """Internal: `act`, for a match that also counts the playouts."""
        return self._decide(env, None, self._values)

    @one_at_a_time(BUSY)
    def search(
        self,
        env: object,
        *,
        player: object = None,
        playouts: int | None = None,
        seconds: float | None = None,
    ) -> SearchResult:
        """Plan for whoever is to move, or in a parallel env for `player`.

        A budget given here replaces the agent's, for this move.
        """
        return self._decide(env, player, self._with_budget(playouts, seconds)).result()

    @one_at_a_time(BUSY)
    def act_many(self, envs: Iterable[object]) -> list[int]:
        """The actions of `search_many(envs)`."""
        return [each.action for each in self._decide_many(envs, self._values)]  # type: ignore[misc]

    @one_at_a_time(BUSY)
    def search_many(
        self, envs: Iterable[object], *, playouts: int | None = None, seconds: float | None = None
    ) -> list[SearchResult]:
        """Plan in each env, with the budget for each. An evaluator gets a leaf from all at once."""
        decisions = self._decide_many(envs, self._with_budget(playouts, seconds))
        return [decision.result() for decision in decisions]

    def __repr__(self) -> str:
        return self._text

    def __getstate__(self) -> dict[str, Any]:
        rng, generator = self._searcher.rng, self._generator.bit_generator
        stored = super().__getstate__()
        if self.executor is not None:  # which cannot be pickled, so the copy searches alone
            stored["options"] = {**stored["options"], "executor": None, "processes": None}
        return stored | {"rng": int(rng.state), "generator": generator.state}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        super().__setstate__(stored)
        # A snapshot of an env that holds this agent swaps the generator, to foresee nothing of it.
        if self._generator.bit_generator.state != stored["generator"]:
            self._is_in_snapshot = True
        self._searcher.rng.state = np.uint64(stored["rng"])

    @staticmethod
    def _tuning(options: Values, root: Root) -> Given | None:
        """Other defaults for this game, if the agent uses knowledge."""
        return None

    def _describe(self, arguments: Sequence[object], options: Mapping[str, object]) -> None:
        given = [*map(repr, arguments), *(f"{k}={v!r}" for k, v in sorted(options.items()))]
        self._text = f"{type(self).__name__}({', '.join(given)})"

    def _assign(self, name: str, value: object) -> None:
        before = self._values
        super()._assign(name, value)
        if (values := self._values).differs(before, name):  # logs tell players apart by this text
            self._describe((), {name: values.passed[name] for name in values.given})

    def _configure(self, values: Values, rebuilds: bool) -> dict[str, str]:
        if hasattr(self, "_searcher"):
            self._searcher.configure(values, rebuilds)
        else:
            self._searcher: Searcher = Searcher(values, self._tuning)
        return self._searcher.unused

    def _start_afresh(self) -> None:
        self._searcher.reseed(self._generator.bit_generator.random_raw())

    def _with_budget(self, playouts: int | None, seconds: float | None) -> Values:
        if playouts is seconds is None:
            return self._values
        return self._values.changed(playouts=playouts, seconds=seconds)

    def _decide(self, env: object, player: object, options: Values) -> Decision:
        if self._is_in_snapshot:  # where a move must follow from the generator alone
            self._start_afresh()
        return self._searcher.decide(env, player, options)

    def _decide_many(self, envs: Iterable[object], options: Values) -> Iterable[Decision]:
        if not isinstance(envs, Iterable):
            raise TypeError(f"Expected a list of envs, not one {type(envs).__name__}.")
        if self._is_in_snapshot:
            self._start_afresh()
        return self._searcher.decide_many(list(envs), options)
