"""The classical baseline: alpha-beta with iterative deepening."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mcps_adapters.frame import MAX_MARKS
from mcps_adapters.game import Game
from mcps_adapters.root import Root
from mcps_adapters.routes import RouteOptions, Router
from mcps_adapters.settings import Settings
from mcps_agents.agents.base import BUSY, PlanningAgent
from mcps_agents.jobs.threads import one_at_a_time
from mcps_agents.search.alphabeta import loop as alphabeta
from mcps_agents.search.alphabeta.deepening import Deepening
from mcps_agents.search.budget import CLOCKS, Budget
from mcps_agents.search.extensions.evaluation.options import checked_weights
from mcps_agents.search.options import Values, defaults, option
from mcps_envs import checks
from mcps_envs.native.compiler import compile_for

MAX_DEPTH = MAX_MARKS - 1
DEFAULT_NODES = 10_000
_MAX_NODES = 2**62
_SHOWN = (
    "depth nodes seconds heuristic weights leaf_playouts max_return seed clock route allow_peeking"
)


@dataclass(frozen=True, kw_only=True)
class AlphaBetaResult:
    action: int
    value: float
    """The mover's return: exact if `proven`, and else as estimated at `depth`. NaN at depth 0."""
    proven: bool
    depth: int
    """The deepest search that was completed, in moves."""
    nodes: int
    """The moves made, those of playouts aside."""
    seconds: float
    compiled: bool
    route: str


class _Built(NamedTuple):
    game: Game
    minimax: alphabeta.Minimax
    kind: object  # of the roots that it serves


class AlphaBetaAgent(PlanningAgent):
    """Searches one move deeper each round, until a limit or a proof. See docs/agents.md."""

    depth: int | None = option(None, checks.integer, 1, MAX_DEPTH)
    nodes: int | None = option(None, checks.integer, 1, _MAX_NODES, keeps_tree=True)
    heuristic: Callable[[Any, np.ndarray], float] | None = option(None, checks.function)
    weights: str | os.PathLike[str] | None = option(None, checked_weights)
    leaf_playouts: int = option(4, checks.integer, 1, 10_000)
    max_return: float | None = option(None, checks.number, 1e-18, 1e18)

    @one_at_a_time(BUSY)
    def prepare(self, env: object) -> None:
        """Compile and allocate for `env` now, and not during the first move."""
        self._prepare(self._router.open(env))

    def act(self, env: object) -> int:
        return self.search(env).action

    @one_at_a_time(BUSY)
    def search(self, env: object) -> AlphaBetaResult:
        root, options = self._router.open(env), self._values
        (game, minimax, _), clock = self._prepare(root), CLOCKS[options.clock]
        start, has_limit = clock(), options.depth or options.seconds
        nodes = options.nodes or (_MAX_NODES if has_limit else DEFAULT_NODES)
        budget = Budget(nodes, clock, start + (options.seconds or math.inf))
        game.frame.rng.state = np.uint64(self._generator.bit_generator.random_raw())
        game.load(root)
        with game.searching():
            found = Deepening(game, minimax, self._generator)
            with game.until(clock, budget.deadline):
                found.search(budget)
        return AlphaBetaResult(
            action=root.env_action(minimax.player, found.action),  # type: ignore[arg-type]
            value=found.value,
            proven=found.is_proven and game.omits_nothing_above(found.value),
            depth=found.depth,
            nodes=found.nodes,
            seconds=clock() - start,
            compiled=game.compiled,
            route=root.route,
        )

    def __repr__(self) -> str:
        values = defaults(type(self)) | self._values.passed
        given = (f"{name}={values[name]!r}" for name in _SHOWN.split() if values[name] is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def _configure(self, values: Values, rebuilds: bool) -> dict[str, str]:
        if values.heuristic is not None and values.weights:
            raise ValueError("Give alphabeta a heuristic or weights, not both.")
        observes = values.heuristic is not None or bool(values.weights)
        if rebuilds:
            peeks = values.allow_peeking
            routing = RouteOptions(route=values.route, allow_peeking=peeks, observes=observes)
            self._router = Router(routing)
            self._built: _Built | None = None
        is_idle = observes and "leaf_playouts" in values.given
        return {"leaf_playouts": "heuristic=None and weights=None"} if is_idle else {}

    def _prepare(self, root: Root) -> _Built:
        built, options = self._built, self._values
        if options.weights and root.env is not None:
            options.weights.check_game(root.env)
        if built and built.kind == root.kind:
            return built
        observes = self._router.options.observes
        game = root.new_game(
            Settings(max_return=options.max_return, proves=True, observes=observes)
        )
        minimax = alphabeta.new_minimax(game, options.depth or MAX_DEPTH)
        minimax.estimates, minimax.playouts = True, options.leaf_playouts
        if options.weights:
            minimax.evaluator = options.weights.evaluator(root, game, 1)
            minimax.evaluator.needs_priors = False
            minimax.estimate = game.method(alphabeta.estimate_by_model, minimax)
            compile_for(alphabeta.ask_model, minimax, game.frame)
        elif options.heuristic is None:
            minimax.estimate = game.method(alphabeta.estimate_by_playouts, minimax)
        else:
            minimax.estimate = lambda game: _ask(options.heuristic, game, minimax)
            minimax.advance = lambda game: alphabeta.advance.py_func(minimax, game)  # type: ignore[attr-defined]
        self._built = _Built(game, minimax, root.kind)
        return self._built


def _ask(heuristic: Callable[..., float], game: Game, minimax: alphabeta.Minimax) -> None:
    frame = game.frame
    game.publish()
    value = heuristic(game.observe(), frame.legal[: frame.num_actions] != 0)
    value = value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value
    value = checks.number("What heuristic returns", value, -1e100, 1e100)
    sign = 1 if frame.player == minimax.player else -1
    minimax.value = frame.returns[minimax.player] + sign * value
