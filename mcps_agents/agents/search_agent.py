"""What an agent is, and what all tree-search agents share. The presets are in `variants.py`."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from mcps_adapters.frame import DEFAULT_HORIZON
from mcps_adapters.reading.moves import open_actions, seated
from mcps_adapters.routes import RouteOptions
from mcps_agents.agents.base import PlanningAgent, new_generator, one_at_a_time
from mcps_agents.search.budget import CLOCKS, MAX_PLAYOUTS, Budget, most_playouts
from mcps_agents.search.extension import Setup, set_up
from mcps_agents.search.extensions import EveryAgentsOptions
from mcps_agents.search.forest import Forest
from mcps_agents.search.options import option, resolve, unused, warn_unused
from mcps_agents.search.planner import Planner
from mcps_agents.search.result import SearchResult
from mcps_envs import checks
from mcps_envs.native.random import Random
from mcps_envs.rules import Position

DEFAULT_PLAYOUTS = 1_000
_BOUNDS = "the solver or an evaluator", lambda _, setup: setup.game.proves or setup.game.observes


@runtime_checkable
class Agent(Protocol):
    def act(self, env: Any) -> int:
        """An action for whoever is to move in `env`, which stays as it is."""


class RandomAgent:
    """Plays a uniformly random legal move."""

    def __init__(self, *, seed: int | None = None) -> None:
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._generator = new_generator(seed)

    def act(self, env: Any, *, player: Any = None) -> int:
        actions, legal = open_actions(seated(env, player))
        return actions.action(legal[int(self._generator.integers(len(legal)))])


class _Decision(NamedTuple):
    planner: Planner
    position: Any
    best: int
    action: int  # as the env takes it
    seconds: float

    def result(self) -> SearchResult:
        found, position = self.planner.report(self.best), self.position
        line = position.env_line(found.pop("principal_variation"))
        found |= {"action": self.action, "seconds": self.seconds, "route": position.route}
        return SearchResult(principal_variation=tuple(line), **found)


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

    _is_in_snapshot = False

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        agent = super().__new__(cls)
        agent._describe(arguments, options)
        return agent

    @one_at_a_time
    def prepare(self, env: Any, *, player: Any = None) -> None:
        """Compile and allocate for `env` now, and not during the first move."""
        self._built_for(self._router.open(seated(env, player)), _limits(self._options)[0])

    @one_at_a_time
    def act(self, env: Any, *, player: Any = None) -> int:
        """The action of `search(env)`, without the cost of a full result."""
        return self._decide(env, player, self._options).action

    @one_at_a_time
    def search(
        self,
        env: Any,
        *,
        player: Any = None,
        playouts: int | None = None,
        seconds: float | None = None,
    ) -> SearchResult:
        """Plan for whoever is to move, or in a parallel env for `player`.

        A budget given here replaces the agent's, for this move.
        """
        return self._decide(env, player, self._with_budget(playouts, seconds)).result()

    @one_at_a_time
    def act_many(self, envs: Iterable[Any]) -> list[int]:
        """The actions of `search_many(envs)`."""
        return [decision.action for decision in self._decide_many(envs, self._options)]

    @one_at_a_time
    def search_many(
        self, envs: Iterable[Any], *, playouts: int | None = None, seconds: float | None = None
    ) -> list[SearchResult]:
        """Plan in each env, with the budget for each. An evaluator gets a leaf from all at once."""
        options = self._with_budget(playouts, seconds)
        return [decision.result() for decision in self._decide_many(envs, options)]

    def __repr__(self) -> str:
        return self._text

    def __getstate__(self) -> dict[str, Any]:
        states = {"rng": int(self._rng.state), "generator": self._generator.bit_generator.state}
        return super().__getstate__() | states

    def __setstate__(self, stored: dict[str, Any]) -> None:
        super().__setstate__(stored)
        # A snapshot of an env that holds this agent swaps the generator, to foresee nothing of it.
        if self._generator.bit_generator.state != stored["generator"]:
            self._is_in_snapshot = True
        self._rng.state = np.uint64(stored["rng"])

    def _describe(self, arguments: Sequence[Any], options: Mapping[str, Any]) -> None:
        given = [*map(repr, arguments), *(f"{k}={v!r}" for k, v in sorted(options.items()))]
        self._text = f"{type(self).__name__}({', '.join(given)})"

    def _assign(self, name: str, value: Any) -> None:
        before = getattr(self._options, name)
        super()._assign(name, value)
        if getattr(self._options, name) != before:  # a log tells players apart by this text
            self._describe((), {k: v for k, v in self._given.items() if k in self._options.given})

    def _set_up(self, options: Any) -> tuple[Setup, RouteOptions]:
        setup = set_up(type(self), options)
        names = (
            "route",
            "move_coding",
            "num_move_codes",
            "resample",
            "allow_peeking",
            "information_sets",
        )
        routing = {name: getattr(options, name) for name in names}
        policy, observes = setup.game.policy, setup.game.observes
        return setup, RouteOptions(
            **routing, playout_policy=policy, observes=observes, redraws=True
        )

    def _start_afresh(self) -> None:
        self._rng = getattr(self, "_rng", None) or Random()
        self._rng.state = np.uint64(self._generator.bit_generator.random_raw())
        for built in (self._built or {}).values():
            for planner in built.planners:
                planner.forget()

    def _tuning(self, position: Any) -> Mapping[str, Any] | None:
        """Other defaults for this game, if the agent uses knowledge."""
        return None

    def _with_budget(self, playouts: int | None, seconds: float | None) -> Any:
        if playouts is seconds is None:
            return self._options
        return resolve(type(self), self._given | {"playouts": playouts, "seconds": seconds})

    def _built_for(
        self, position: Any, playouts: int, games: int = 0, is_timed: bool = False
    ) -> "_Built":
        """What an earlier move used, if it still serves: a planner, or a forest for some games."""
        kept = self._built = self._built or {}
        built = kept.pop(games > 0, None)
        fits = built and built.edition == self._edition and games <= len(built.planners)
        if fits and built.planners[0].serves(position, playouts):
            return kept.setdefault(games > 0, built)
        built, kind, options = None, type(self), self._options  # which frees the old one first
        if tuning := options.knowledge and self._tuning(position):
            options = resolve(kind, self._given, tuning)
        if games:
            forest = Forest(kind, options, position, playouts, games, is_timed)
            return kept.setdefault(True, _Built(forest.planners, forest, self._edition))
        planner = Planner(kind, options, position, playouts, self._rng)
        lacking = unused(kind, options, planner.setup)
        warn_unused({name: lacking[name] for name in lacking.keys() - self._unused})
        return kept.setdefault(False, _Built([planner], None, self._edition))

    def _decide(self, env: Any, player: Any, options: Any) -> _Decision:
        if self._is_in_snapshot:  # where a move must follow from the generator alone
            self._start_afresh()
        position = self._router.open(seated(env, player))
        playouts, seconds = _limits(options)
        [planner], clock = self._built_for(position, playouts).planners, CLOCKS[options.clock]
        start = clock()
        best = planner.plan(env, position, Budget(playouts, clock, start + seconds))
        action = self._move(env, position, planner, best)
        return _Decision(planner, position, best, action, clock() - start)

    def _decide_many(self, envs: Iterable[Any], options: Any) -> Iterator[_Decision]:
        """Each decision must be read before the next is asked for."""
        if not isinstance(envs, Iterable) or isinstance(envs, Position):
            raise TypeError(f"Expected a list of envs, not one {type(envs).__name__}.")
        if not (envs := list(envs)) or options.evaluator is None:  # nothing is gained in step
            yield from (self._decide(env, None, options) for env in envs)
            return
        positions = [*map(self._router.open, envs)]
        (playouts, seconds), clock = _limits(options), CLOCKS[options.clock]
        forest: Any = self._built_for(positions[0], playouts, len(envs), seconds < np.inf).forest
        forest.seed(self._generator)
        start = clock()
        budget = Budget(playouts, clock, start + seconds * len(envs))
        moves = forest.plan(envs, positions, budget, self._generator)
        took = (clock() - start) / len(envs)
        for env, *found in zip(envs, forest.planners, positions, moves, strict=False):
            planner, position, best = found
            yield _Decision(*found, self._move(env, position, planner, best), took)  # type: ignore[arg-type, call-arg]

    def _move(self, env: Any, position: Any, planner: Planner, best: int) -> int:
        """The env's action, after `random_moves` and `temperature` have had their say."""
        generator, options, action = self._generator, self._options, best
        if options.random_moves and generator.random() < options.random_moves:
            legal = np.flatnonzero(planner.frame.legal)
            action = int(legal[generator.integers(len(legal))])
        elif options.temperature:
            pick = functools.partial(draw, temperature=options.temperature, generator=generator)
            action = int(planner.draw(best, planner.visits, pick))
        planner.note_move(env, action)
        return position.env_action(planner.frame.player, action)


class _Built(NamedTuple):
    planners: list[Planner]
    forest: Forest | None
    edition: int


def draw(visits: np.ndarray, temperature: float, generator: np.random.Generator) -> Any:
    """An action for each row, with odds of its visits to the power of 1 / temperature."""
    odds = np.cumsum((visits / visits.max(-1, keepdims=True)) ** (1 / temperature), -1)
    return (odds <= generator.random((*odds.shape[:-1], 1)) * odds[..., -1:]).sum(-1)


def _limits(options: Any) -> tuple[int, float]:
    if options.playouts is options.seconds is None:
        return DEFAULT_PLAYOUTS, np.inf
    return most_playouts(options.playouts, options.seconds), options.seconds or np.inf
