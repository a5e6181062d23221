"""The agents. Each search agent is a preset of the one search."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from mcps_adapters.compiled import CompiledGame
from mcps_adapters.frame import DEFAULT_HORIZON
from mcps_adapters.reading import legal_actions
from mcps_adapters.routes import RouteOptions, Router
from mcps_agents.search import result
from mcps_agents.search.planner import CLOCKS, MAX_PLAYOUTS, Budget, Planner
from mcps_agents.search.result import SearchResult
from mcps_agents.search.state import GRAVE, MCPS, UCT, Algorithm
from mcps_envs import checks
from mcps_envs.native.random import Random
from mcps_envs.rules import Position

DEFAULT_PLAYOUTS = 1_000


@runtime_checkable
class Agent(Protocol):
    def act(self, env: Any) -> int:
        """An action for whoever is to move in `env`, which stays as it is."""


def _generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else checks.integer("seed", seed, 0, 2**128))


def _budget(playouts: int | None, seconds: float | None) -> Budget:
    if playouts is not None:
        playouts = checks.integer("playouts", playouts, 1, MAX_PLAYOUTS)
    if seconds is not None:
        seconds = checks.number("seconds", seconds, 1e-6, 1e6)
    return Budget.of(DEFAULT_PLAYOUTS if playouts is seconds is None else playouts, seconds)


class _Decision(NamedTuple):
    action: int  # as the env takes it
    best: int  # the most visited action, counted from 0
    starts: Sequence[int] | None  # of each player's action space, where any is not 0
    playouts: int
    seconds: float
    route: str


class RandomAgent:
    """Plays a uniformly random legal move."""

    def __init__(self, *, seed: int | None = None) -> None:
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._generator = _generator(seed)

    def act(self, env: Any) -> int:
        legal = legal_actions(env)
        return int(legal[self._generator.integers(len(legal))])


class SearchAgent:
    """The options and methods that all search agents share. See docs/agents.md.

    An agent runs one search at a time: give each thread its own.
    """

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
        **unknown: Any,
    ) -> None:
        checks.options(type(self).__name__, type(self), unknown)
        self._algorithm = algorithm
        self._budget = _budget(playouts, seconds)
        self._clock = checks.one_of("clock", clock, CLOCKS)
        self._temperature = checks.number("temperature", temperature, 0)
        self._random_moves = checks.number("random_moves", random_moves, 0, 1)
        self._max_memory = checks.integer("max_memory", max_memory, 1, 2**40)
        self._horizon = checks.integer("horizon", horizon, 1, 10**6)
        self._discount = checks.number("discount", discount, 0, 1)
        self._route_options = RouteOptions(
            route=route,
            move_coding=move_coding,
            num_move_codes=num_move_codes,
            resample=resample,
            allow_peeking=allow_peeking,
        )
        self._equip()
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        """From here on, play as a new agent with this seed would."""
        self._generator = _generator(seed)
        self._rng.state = np.uint64(self._generator.bit_generator.random_raw())

    def prepare(self, env: Any) -> None:
        """Compile and allocate for `env` now, and not during the first move."""
        self._planner.prepare(self._router.open(env)[1], self._budget)

    def act(self, env: Any) -> int:
        """The action of `search(env)`, without the cost of a full result."""
        return self._decide(env, self._budget).action

    def search(
        self, env: Any, *, playouts: int | None = None, seconds: float | None = None
    ) -> SearchResult:
        """Plan for whoever is to move. A budget given here replaces the agent's, for this move."""
        budget = self._budget if playouts is seconds is None else _budget(playouts, seconds)
        decision, planner = self._decide(env, budget), self._planner
        direct, amaf, permutation = result.root_estimates(planner.search, planner.game.frame)
        line = result.principal_variation(planner.search, decision.best)
        starts = decision.starts or [0] * planner.game.frame.num_players
        return SearchResult(
            action=decision.action,
            value=float(direct.mean[decision.best]),
            direct=direct,
            amaf=amaf,
            permutation=permutation,
            principal_variation=tuple(int(starts[player]) + a for player, a in line),
            playouts=decision.playouts,
            mean_depth=planner.search.total_depth / decision.playouts,
            seconds=decision.seconds,
            compiled=isinstance(planner.game, CompiledGame),
            route=decision.route,
        )

    def __getstate__(self) -> dict[str, Any]:
        kept = {k: v for k, v in vars(self).items() if k not in ("_planner", "_router", "_rng")}
        return {"version": 1, "rng": int(self._rng.state), "attributes": kept}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        vars(self).update(stored["attributes"])
        self._equip()
        self._rng.state = stored["rng"]

    def _equip(self) -> None:
        self._rng, self._router = Random(), Router(self._route_options)
        self._planner = Planner(
            self._algorithm, self._max_memory, self._horizon, self._discount, self._rng
        )

    def _decide(self, env: Any, budget: Budget) -> _Decision:
        clock, planner = CLOCKS[self._clock], self._planner
        route, position = self._router.open(env)
        planner.prepare(position, budget)
        start = clock()
        playouts = planner.run(position, budget, clock)
        best = planner.best_action()
        starts = None if isinstance(position, Position) else position.first_actions
        action = self._vary(best)
        if starts is not None:
            action += int(starts[planner.game.frame.player])
        return _Decision(action, best, starts, playouts, clock() - start, route)

    def _vary(self, best: int) -> int:
        """The move to play, after `random_moves` and `temperature` have had their say."""
        game, generator = self._planner.game, self._generator
        if self._random_moves and generator.random() < self._random_moves:
            legal = np.flatnonzero(game.frame.legal)
            return int(legal[generator.integers(len(legal))])
        if self._temperature:
            visits = result.root_visits(self._planner.search, game.frame)
            weights = np.cumsum((visits / visits[best]) ** (1 / self._temperature))
            return int(np.searchsorted(weights, generator.random() * weights[-1], side="right"))
        return best


def _exploration(value: float) -> float:
    return checks.number("exploration", value, 0, 1e6)


def _rho(value: int) -> int:
    return checks.integer("rho", value, 1, MAX_PLAYOUTS)


class MCPSAgent(SearchAgent):
    """Monte Carlo Permutation Search. With these defaults it is the paper's algorithm."""

    def __init__(
        self, *, rho: int = 30, window: int = 10_000, exploration: float = 0.0, **options: Any
    ) -> None:
        algorithm = Algorithm(
            rule=MCPS,
            rho=_rho(rho),
            window=checks.integer("window", window, 1, 10**8),
            exploration=_exploration(exploration),
        )
        super().__init__(algorithm, **options)


class GRAVEAgent(SearchAgent):
    """Generalized RAVE: AMAF from the nearest node with `rho` visits."""

    def __init__(
        self, *, rho: int = 30, bias: float = 1e-5, exploration: float = 0.0, **options: Any
    ) -> None:
        algorithm = Algorithm(
            rule=GRAVE,
            rho=_rho(rho),
            bias=checks.number("bias", bias, 0, 1e3),
            exploration=_exploration(exploration),
        )
        super().__init__(algorithm, **options)


class RAVEAgent(GRAVEAgent):
    """GRAVE with each node its own reference."""

    def __init__(self, **options: Any) -> None:
        if "rho" in options:
            raise ValueError("RAVE has no rho: each node is its own reference. GRAVE has one.")
        super().__init__(rho=1, **options)


class UCTAgent(SearchAgent):
    """UCT, with `exploration` as C for returns scaled to run from 0 to 1."""

    def __init__(self, *, exploration: float = 0.4, **options: Any) -> None:
        super().__init__(Algorithm(rule=UCT, exploration=_exploration(exploration)), **options)
