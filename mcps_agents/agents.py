"""What an agent is, and what all search agents share. The presets are in `variants.py`."""

import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from mcps_adapters.compiled import CompiledGame
from mcps_adapters.frame import DEFAULT_HORIZON
from mcps_adapters.reading import legal_actions
from mcps_adapters.routes import RouteOptions, Router
from mcps_adapters.settings import Settings
from mcps_agents.search import result
from mcps_agents.search.algorithm import MAX_PLAYOUTS, Algorithm, chosen_options
from mcps_agents.search.budget import CLOCKS, Budget
from mcps_agents.search.planner import Planner
from mcps_agents.search.result import SearchResult
from mcps_envs import checks
from mcps_envs.native.random import Random
from mcps_envs.rules import Position, checked_max_return

DEFAULT_PLAYOUTS = 1_000
PICKLE_VERSION = 1

Method = TypeVar("Method", bound=Callable[..., Any])


@runtime_checkable
class Agent(Protocol):
    def act(self, env: Any) -> int:
        """An action for whoever is to move in `env`, which stays as it is."""


def new_generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else checks.integer("seed", seed, 0, 2**128))


def check_version(stored: dict[str, Any]) -> None:
    if stored["version"] > PICKLE_VERSION:
        raise ValueError(f"This agent has format {stored['version']}: update mcps-agents.")


def _budget(playouts: int | None, seconds: float | None) -> Budget:
    if playouts is not None:
        playouts = checks.integer("playouts", playouts, 1, MAX_PLAYOUTS)
    if seconds is not None:
        seconds = checks.number("seconds", seconds, 1e-6, 1e6)
    return Budget.of(DEFAULT_PLAYOUTS if playouts is seconds is None else playouts, seconds)


class _Decision(NamedTuple):
    action: int  # as the env takes it
    starts: Sequence[int] | None  # of each player's action space, where any is not 0
    seconds: float
    route: str


def one_at_a_time(method: Method) -> Method:
    """Two searches in one tree would write past its end."""

    @functools.wraps(method)
    def guarded(agent: Any, *arguments: Any, **options: Any) -> Any:
        if not agent._busy.acquire(blocking=False):
            raise RuntimeError("This agent is searching already: give each thread its own.")
        try:
            return method(agent, *arguments, **options)
        finally:
            agent._busy.release()

    return guarded  # type: ignore[return-value]


class RandomAgent:
    """Plays a uniformly random legal move."""

    def __init__(self, *, seed: int | None = None) -> None:
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._generator = new_generator(seed)

    def act(self, env: Any) -> int:
        legal = legal_actions(env)
        return int(legal[self._generator.integers(len(legal))])


class SearchAgent:
    """The base class of the search agents, with their shared options. See docs/agents.md."""

    _text: str
    _is_in_snapshot = False

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        agent = super().__new__(cls)
        given = [*map(repr, arguments), *(f"{k}={v!r}" for k, v in sorted(options.items()))]
        agent._text = f"{cls.__name__}({', '.join(given)})"
        return agent

    def __init__(
        self,
        algorithm: Algorithm,
        *,
        playouts: int | None = None,
        seconds: float | None = None,
        seed: int | None = None,
        clock: str = "wall",
        temperature: float = 0.0,
        random_moves: float = 0.0,
        max_memory: int = 2**30,
        horizon: int = DEFAULT_HORIZON,
        discount: float = 1.0,
        route: str = "auto",
        move_coding: str | Callable[[Any, int], int] | None = None,
        num_move_codes: int | None = None,
        resample: Callable[..., None] | None = None,
        allow_peeking: bool = False,
        # The options of docs/options.md. `None` leaves each as the agent's algorithm has it.
        first_play_value: float | None = None,
        first_play_margin: float | None = None,
        expand_after: int | None = None,
        reuse: bool | None = None,
        solver: bool | None = None,
        max_return: float | None = None,
        minimax_depth: int | None = None,
        minimax_after: int | None = None,
        playout_policy: str | Callable[..., int] | None = None,
        knowledge: bool | None = None,
        evaluator: Callable[[Any, np.ndarray], tuple[Any, Any]] | None = None,
        batch_size: int | None = None,
        playout_weight: float | None = None,
        prior_weight: float | None = None,
        root_noise: float | None = None,
        noise_alpha: float | None = None,
        threads: int | None = None,
        parallel: str | None = None,
        virtual_loss: int | None = None,
        **unknown: Any,
    ) -> None:
        given = locals()
        checks.options(type(self).__name__, type(self), unknown)
        self._options = {name: given[name] for name in _OPTIONS}
        self._budget = _budget(playouts, seconds)
        self._clock = checks.one_of("clock", clock, CLOCKS)
        self._temperature = checks.number("temperature", temperature, 0)
        self._random_moves = checks.number("random_moves", random_moves, 0, 1)
        self._busy, self._rng = threading.Lock(), Random()
        self._preset = algorithm
        settings = Settings(
            horizon=checks.integer("horizon", horizon, 1, 10**6),
            discount=checks.number("discount", discount, 0, 1),
            max_return=checked_max_return(max_return),
        )
        max_memory = checks.integer("max_memory", max_memory, 1, 2**40)
        self._planner = self._new_planner(chosen_options(given), settings, max_memory)
        self._router = Router(
            RouteOptions(
                route=route,
                move_coding=move_coding,
                num_move_codes=num_move_codes,
                resample=resample,
                allow_peeking=allow_peeking,
                playout_policy=playout_policy,
                observes=evaluator is not None,
            )
        )
        SearchAgent.reseed(self, seed)

    def reseed(self, seed: int | None) -> None:
        """From here on, play as a new agent with this seed would."""
        self._generator = new_generator(seed)
        self._start_afresh()

    @one_at_a_time
    def prepare(self, env: Any) -> None:
        """Compile and allocate for `env` now, and not during the first move."""
        self._planner.prepare(self._router.open(env)[1], self._budget)

    @one_at_a_time
    def act(self, env: Any) -> int:
        """The action of `search(env)`, without the cost of a full result."""
        return self._decide(env, self._budget).action

    @one_at_a_time
    def search(
        self, env: Any, *, playouts: int | None = None, seconds: float | None = None
    ) -> SearchResult:
        """Plan for whoever is to move. A budget given here replaces the agent's, for this move."""
        budget = self._budget if playouts is seconds is None else _budget(playouts, seconds)
        decision, planner = self._decide(env, budget), self._planner
        frame, best = planner.game.frame, planner.best
        direct, amaf, permutation = result.root_estimates(planner.trees, frame)
        proven_values = result.proven_values(planner.search, frame)
        starts = decision.starts or [0] * frame.num_players
        return SearchResult(
            action=decision.action,
            value=result.value_of(best, direct, proven_values),
            proven=planner.search.tree.solved,
            proven_values=proven_values,
            direct=direct,
            amaf=amaf,
            permutation=permutation,
            principal_variation=tuple(int(starts[p]) + a for p, a in planner.principal_variation()),
            playouts=planner.playouts,
            reused=planner.reused,
            mean_depth=planner.total_depth / planner.playouts,
            seconds=decision.seconds,
            compiled=isinstance(planner.game, CompiledGame),
            route=decision.route,
        )

    def __repr__(self) -> str:
        return self._text

    def __getstate__(self) -> dict[str, Any]:
        """Plain data, with no class of ours that a later release would have to keep."""
        return {
            "version": PICKLE_VERSION,
            "algorithm": asdict(self._preset),
            "options": self._options,
            "rng": int(self._rng.state),
            "generator": self._generator.bit_generator.state,
            "attributes": {name: v for name, v in vars(self).items() if name not in _DERIVED},
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        check_version(stored)
        vars(self).update(stored["attributes"])  # for `_new_planner`; and again for the generator
        SearchAgent.__init__(self, Algorithm(**stored["algorithm"]), **stored["options"])
        vars(self).update(stored["attributes"])
        # A snapshot of an env that holds this agent swaps the generator, to foresee nothing of it.
        if self._generator.bit_generator.state != stored["generator"]:
            self._is_in_snapshot = True
        self._rng.state = np.uint64(stored["rng"])

    def _new_planner(self, chosen: dict[str, Any], settings: Settings, max_memory: int) -> Planner:
        return Planner(replace(self._preset, **chosen), settings, max_memory, self._rng)

    def _start_afresh(self) -> None:
        self._rng.state = np.uint64(self._generator.bit_generator.random_raw())
        self._planner.forget()

    def _decide(self, env: Any, budget: Budget) -> _Decision:
        clock, planner = CLOCKS[self._clock], self._planner
        if self._is_in_snapshot:  # where a move must follow from the generator alone
            self._start_afresh()
        route, position = self._router.open(env)
        planner.prepare(position, budget)
        start = clock()
        planner.run(env, position, budget, clock)
        action = self._vary(planner.best if planner.choice is None else planner.choice)
        planner.remember(env, action)
        starts = None if isinstance(position, Position) else position.first_actions
        if starts is not None:
            action += int(starts[planner.game.frame.player])
        return _Decision(action, starts, clock() - start, route)

    def _vary(self, best: int) -> int:
        """The move to play, after `random_moves` and `temperature` have had their say."""
        game, generator = self._planner.game, self._generator
        if self._random_moves and generator.random() < self._random_moves:
            legal = np.flatnonzero(game.frame.legal)
            return int(legal[generator.integers(len(legal))])
        if self._temperature:
            shares = result.shares(self._planner.search, game.frame, best)
            weights = np.cumsum((shares / shares.max()) ** (1 / self._temperature))
            return int(np.searchsorted(weights, generator.random() * weights[-1], side="right"))
        return best


_OPTIONS = checks.option_names(SearchAgent)
_DERIVED = {"_options", "_budget", "_clock", "_temperature", "_random_moves"}
_DERIVED |= {"_busy", "_rng", "_preset", "_planner", "_router"}
