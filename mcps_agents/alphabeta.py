"""The classical baseline: alpha-beta with iterative deepening."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcps_adapters.compiled import CompiledGame
from mcps_adapters.frame import MAX_MARKS
from mcps_adapters.routes import RouteOptions, Router
from mcps_adapters.settings import Settings
from mcps_adapters.stepped import SteppedGame
from mcps_agents.agents import PICKLE_VERSION, check_version, new_generator, one_at_a_time
from mcps_agents.search import minimax
from mcps_agents.search.budget import CLOCKS, Clock, batches
from mcps_agents.search.minimax import NO_MOVE, WIN
from mcps_agents.search.walkers import bind
from mcps_envs import checks
from mcps_envs.rules import Position, checked_max_return

MAX_DEPTH = MAX_MARKS - 1
DEFAULT_NODES = 10_000
_MAX_NODES = 2**62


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


class AlphaBetaAgent:
    """Searches one move deeper each round, until a limit or a proof. See docs/agents.md."""

    def __init__(
        self,
        *,
        depth: int | None = None,
        nodes: int | None = None,
        seconds: float | None = None,
        heuristic: Callable[[Any, np.ndarray], float] | None = None,
        leaf_playouts: int = 4,
        max_return: float | None = None,
        seed: int | None = None,
        clock: str = "wall",
        route: str = "auto",
        allow_peeking: bool = False,
    ) -> None:
        given = locals()
        self._options = {name: given[name] for name in checks.option_names(AlphaBetaAgent)}
        if depth is nodes is seconds is None:
            nodes = DEFAULT_NODES
        self._depth = checks.integer("depth", MAX_DEPTH if depth is None else depth, 1, MAX_DEPTH)
        self._nodes = checks.integer("nodes", _MAX_NODES if nodes is None else nodes, 1, _MAX_NODES)
        self._seconds = (
            math.inf if seconds is None else checks.number("seconds", seconds, 1e-6, 1e6)
        )
        if heuristic is not None and not callable(heuristic):
            raise TypeError(f"heuristic must be a function (observation, mask), not {heuristic!r}.")
        self._heuristic = heuristic
        self._playouts = checks.integer("leaf_playouts", leaf_playouts, 1, 10_000)
        self._clock = checks.one_of("clock", clock, CLOCKS)
        self._settings = Settings(max_return=checked_max_return(max_return), proves=True)
        self._router = Router(
            RouteOptions(route=route, allow_peeking=allow_peeking, observes=heuristic is not None)
        )
        self._busy = threading.Lock()
        self._game: Any = None
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        """From here on, play as a new agent with this seed would."""
        self._generator = new_generator(seed)

    @one_at_a_time
    def prepare(self, env: Any) -> None:
        """Compile and allocate for `env` now, and not during the first move."""
        self._prepare(self._router.open(env)[1])

    def act(self, env: Any) -> int:
        return self.search(env).action

    @one_at_a_time
    def search(self, env: Any) -> AlphaBetaResult:
        route, position = self._router.open(env)
        self._prepare(position)
        game, clock = self._game, CLOCKS[self._clock]
        start = clock()
        game.frame.rng.state = np.uint64(self._generator.bit_generator.random_raw())
        game.load(position)
        self._found = dict(action=NO_MOVE, value=math.nan, proven=False, depth=0, nodes=0)  # noqa: C408
        with game.searching(), game.until(clock, start + self._seconds):
            self._deepen(clock, start + self._seconds)
        found: dict[str, Any] = self._found
        if found["action"] == NO_MOVE:  # not even the first round was completed
            found["action"] = max(self._look.action, int(np.flatnonzero(game.frame.legal)[0]))
        if not isinstance(position, Position) and position.first_actions:
            found["action"] += int(position.first_actions[game.frame.player])
        compiled = isinstance(game, CompiledGame)
        return AlphaBetaResult(**found, seconds=clock() - start, compiled=compiled, route=route)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._options.items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def __getstate__(self) -> dict[str, Any]:
        return {"version": PICKLE_VERSION, "options": self._options, "generator": self._generator}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        check_version(stored)
        AlphaBetaAgent.__init__(self, **stored["options"])
        self._generator = stored["generator"]

    def _prepare(self, position: Any) -> None:
        kind: Any = CompiledGame if isinstance(position, Position) else SteppedGame
        if type(self._game) is kind and self._game.suits(position):
            return
        game = kind(position, self._settings)
        look = minimax.new_minimax(game.frame, self._depth)
        look.estimates, look.playouts = True, self._playouts
        if self._heuristic is None:
            bind(look, "estimate", minimax.estimate_by_playouts, game)
            bind(look, "advance", minimax.advance, game)
        else:
            look.estimate = self._ask_user
            look.advance = lambda game: minimax.advance.py_func(look, game)  # type: ignore[attr-defined]
        minimax.compile_steps(look, game.frame)
        self._game, self._look = game, look

    def _deepen(self, clock: Clock, deadline: float) -> None:
        game, frame, look, found = self._game, self._game.frame, self._look, self._found
        game.restart()
        game.mark(0)
        minimax.stand(look, frame, 0)
        look.merits[:] = self._generator.random(look.merits.shape)  # breaks ties
        minimax.start(look, 1)
        for batch in batches(self._nodes, 1, clock, deadline):
            look.moves_left = batch
            while look.moves_left:
                before = look.moves_left
                try:
                    look.advance(game)
                finally:
                    found["nodes"] += before - look.moves_left
                if look.met_chance:
                    raise ValueError("Alpha-beta needs a game without chance, and this one draws.")
                if look.ply < 0 and self._close_round():
                    return

    def _close_round(self) -> bool:
        """Take in a completed round, and start the next unless it was the last."""
        look, found = self._look, self._found
        is_decided = abs(look.value) == WIN
        # When all is lost, the last round's move is the one that holds out longest.
        if look.value > -WIN or look.depth == 1:
            found["action"] = look.action
        bound = self._game.frame.max_return
        found["value"] = look.value / WIN * bound if is_decided else look.value
        players, is_complete = self._game.frame.num_players, is_decided or not look.met_horizon
        is_opposed = players == 1 or (players == 2 and not look.met_other_pot)
        found["proven"] = look.value == WIN or (is_complete and is_opposed)
        found["depth"] = look.depth
        if is_complete or look.depth == self._depth:
            return True
        look.merits[look.player, look.action] = look.merits.max() + 1
        minimax.start(look, look.depth + 1)
        return False

    def _ask_user(self, game: Any) -> None:
        frame, look = game.frame, self._look
        game.publish()
        mask = frame.legal[: frame.num_actions] != 0
        value = self._heuristic(game.observe(), mask)  # type: ignore[misc]
        value = value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value
        value = checks.number("What heuristic returns", value, -1e100, 1e100)
        sign = 1 if frame.player == look.player else -1
        look.value = frame.returns[look.player] + sign * value
