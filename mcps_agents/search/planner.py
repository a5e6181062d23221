"""One move from start to end. An extension can wrap each method that is marked as a step."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from mcps_agents.search import result
from mcps_agents.search.budget import MAX_PLAYOUTS, Budget
from mcps_agents.search.extension import set_up
from mcps_agents.search.storage.tree import ROOT, Tree, at_root
from mcps_agents.search.worker import Worker
from mcps_envs.native.random import Random

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = TypeVar("Kind")
_STEPS: list[str] = []
_FIRST_ROUND = 4_096  # playouts, whose speed tells how much room a search against the clock needs


def step(method: Function) -> Function:
    @functools.wraps(method)
    def wrapped(planner: "Planner", *arguments: Any) -> Any:
        if not (hooks := planner.hooks[method.__name__]):
            return method(planner, *arguments)
        call = functools.partial(method, planner)
        for hook in hooks:
            call = functools.partial(hook, planner, call)
        return call(*arguments)

    _STEPS.append(method.__name__)
    return wrapped  # type: ignore[return-value]


class Planner:
    """Searches one game as a `kind` of agent would, for up to `capacity` playouts a move."""

    is_in_forest = False

    def __init__(self, kind: type, options: Any, position: Any, capacity: int, rng: Random) -> None:
        self.kind, self.options, self.capacity, self.rng = kind, options, capacity, rng
        self.setup = setup = set_up(kind, options, position.traits)
        self.game_kind = position.kind
        self.follows_on = 0  # the moves since the last search, if this one takes anything over
        self.hooks = {s: [getattr(e, s) for e in setup.extensions if hasattr(e, s)] for s in _STEPS}
        self.build(position)

    def plan(self, env: Any, position: Any, budget: Budget) -> int:
        """The best move. Afterwards the frame shows the root."""
        self.take_up(env, position, budget)
        with self.game.searching():
            self.start()
            self.search(self.budget)
            best = self.finish()
        return self.conclude(position, best)

    def take_up(self, env: Any, position: Any, budget: Budget) -> None:
        self.load(env, position, True)
        self.reused = self._root_visits() if self.follows_on else 0
        self.budget = budget.at_most(MAX_PLAYOUTS - self.reused)

    @step
    def build(self, position: Any) -> None:
        """Compile and allocate, before any clock runs."""
        setup, each = self.setup, math.ceil(self.capacity / self.setup.trees)
        self.games = [position.new_game(setup.game) for _ in range(setup.threads)]
        self.game, self.frame = self.games[0], self.games[0].frame
        self.frame.rng, self._every_action = self.rng, np.ones(self.frame.num_actions, bool)
        sizes = min(setup.window, each * setup.searches), self.options.max_memory // setup.trees
        self.trees = [Tree(self.frame, setup.rho, *sizes) for _ in range(setup.trees)]
        self.tree = self.trees[0]
        seats = [(tree, number) for tree in self.trees for number in range(setup.workers)]
        self.workers = [  # those beyond the threads share the first game
            Worker(setup, self.options, self.games[place if place < setup.threads else 0], *seat)
            for place, seat in enumerate(seats)
        ]
        self.reserve(1)
        self.workers[0].reset(True)
        result.estimates(self.trees[:1], self.frame)
        self.choose(ROOT, self._every_action, Random())

    @step
    def load(self, env: Any, position: Any, afresh: bool) -> None:
        """Make the position the root of each game, and start from bare trees if `afresh`."""
        for game in self.games:
            game.load(position)
        for worker in self.workers:
            if afresh and worker.number == 0:
                worker.reset(True)
            worker.search.total_depth = 0

    @step
    def start(self) -> None:
        """Do what must come before the first playout."""
        for worker in self.workers:
            worker.search.planned = self.budget.playouts // len(self.trees)
            worker.search.is_timed = self.budget.deadline < math.inf
            worker.search.start()

    @step
    def search(self, budget: Budget) -> None:
        """Spend a budget, in rounds between which the trees get more room."""
        workers, is_timed = len(self.workers), budget.deadline < math.inf
        part = budget.at_most(-(-_FIRST_ROUND // workers) * workers) if is_timed else budget
        while True:
            began = budget.clock()
            self.reserve(part.playouts)
            self.grow(part)
            if part is budget or self.tree.finished or (now := budget.clock()) >= budget.deadline:
                return
            expected = part.playouts * (budget.deadline - now) / max(now - began, 1e-6)
            budget = budget.less(part.playouts)
            part = budget.at_most(_FIRST_ROUND + int(1.5 * expected))

    @step
    def grow(self, budget: Budget) -> None:
        """Run the loop, for at least one playout."""
        self.workers[0].run(budget)

    @step
    def finish(self) -> int:
        """The best move at the root."""
        return self.choose(ROOT, self._every_action, self.rng)

    @step
    def conclude(self, position: Any, best: int) -> int:
        """The last word on the best move, once the game has been put back."""
        return best

    @step
    def choose(self, node: int, allowed: np.ndarray, rng: Random) -> int:
        """The best of a node's allowed moves, or NO_MOVE if none of them was tried."""
        search = self.workers[0].search
        search.choose(node, allowed, rng)
        return search.path.action

    @step
    def draw(self, best: int, weights: np.ndarray, pick: Callable[[np.ndarray], int]) -> int:
        """A move for a player who varies: `pick` draws one by its weight."""
        return pick(weights)

    @step
    def note_move(self, env: Any, action: int) -> None:
        """Hear of the move that the agent played."""

    @step
    def report(self, best: int) -> dict[str, Any]:
        """What the search says, as fields of a `SearchResult`."""
        depth, rng = sum(worker.search.total_depth for worker in self.workers), Random()
        # With a generator of its own, so that asking for a result changes no later move.
        line = result.line(self.tree, best, lambda n: self.choose(n, self._every_action, rng))
        search = self.workers[0].search
        search.choose(ROOT, self._every_action, rng)
        return result.summary(self.trees, self.frame, best) | {
            "policy": search.policy / search.policy.sum(),
            "principal_variation": line,
            "playouts": self.playouts,
            "reused": self.reused,
            "mean_depth": depth / self.playouts,
            "compiled": self.game.compiled,
        }

    @property
    def playouts(self) -> int:
        return self._root_visits() - self.reused

    @property
    def visits(self) -> np.ndarray:
        return at_root(self.tree.direct.visits, self.frame)

    def serves(self, position: Any, playouts: int) -> bool:
        return playouts <= self.capacity and self.game_kind == position.kind

    def extension(self, kind: type[Kind]) -> Kind | None:
        return next((each for each in self.setup.extensions if isinstance(each, kind)), None)

    def forget(self) -> None:
        """Have the next search start as a new planner's would."""
        for extension in self.setup.extensions:
            extension.forget()

    def reserve(self, playouts: int) -> None:
        for tree in self.trees:
            tree.reserve(math.ceil(playouts / len(self.trees)))

    def _root_visits(self) -> int:
        return sum(int(tree.nodes["visits"][ROOT]) for tree in self.trees)
