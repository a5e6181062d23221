"""A worker: one game, one path, and the loop's steps put together for them."""

from typing import Any, NamedTuple

import numpy as np

from mcps_agents.search.budget import Budget
from mcps_agents.search.core import loop
from mcps_agents.search.core.selection import selector
from mcps_agents.search.core.state import Hook, Steps, new_search
from mcps_agents.search.core.tree import Tree
from mcps_agents.search.extension import Setup, Term
from mcps_agents.search.game import Game
from mcps_envs import checks
from mcps_envs.native.random import Random
from mcps_envs.native.structs import Struct, bind
from mcps_envs.rules import GAME_OVER

_STEPS, _TAKE_THE_GAME = list(Steps._numba_type_.fields), ("walk", "simulate")


class Worker:
    def __init__(self, setup: Setup, options: Any, game: Game, tree: Tree, number: int) -> None:
        self.game, self.tree, self.number = game, tree, number  # among those of its tree
        self.search = search = new_search(tree, game.frame)
        self._observes = setup.game.observes
        self.first_batch = 128  # playouts that are sure to be quick

        kind = setup.rule.parameters
        self.parameters = kind(**{k: v for k, v in vars(options).items() if hasattr(kind, k)})
        self.formula = Term(setup.rule.formula, self.parameters)
        self.before: list[Term] = []  # terms that change what the formula reads
        self.after: list[Term] = []  # terms that change the value that it gave
        self._hooks: list[tuple[Hook, dict[str, Any]]] = []
        for extension in setup.extensions:
            extension.attach(self)

        terms = [*self.before, self.formula, *self.after]
        search.terms = np.array([term.state._address for term in terms])
        kinds = tuple((term.function, term.state._numba_type_) for term in terms)
        select = selector(kinds, setup.rho > 0, game.frame.coded)
        self._bind(search, {name: getattr(loop, name) for name in _STEPS if hasattr(loop, name)})
        self._bind(search, {"select": select, "choose": setup.rule.choose})
        for hook, steps in self._hooks:
            hook.search, hook.inner = search, Steps(**{s: getattr(search, s) for s in _STEPS})
            self._bind(hook, steps)
        self.reset, self._run = bind(loop.reset, search, True), game.method(loop.run, search, 0)

    def wrap(self, hook: Hook, **steps: Any) -> None:
        """Run these entries, `(hook)` or `(hook, game)`, in place of the steps so named."""
        self._hooks.append((hook, steps))

    def find(self, kind: type[Struct]) -> Any:
        """The struct of this class that an extension has attached, or `None`."""
        states = [hook for hook, _ in self._hooks] + [
            term.state for term in self.before + self.after
        ]
        return next((state for state in states if isinstance(state, kind)), None)

    def run(self, budget: Budget) -> None:
        """Make at least one playout."""
        game, batches = self.game, budget.batches(self.first_batch)
        self.reset(False)
        self._run(game, batch := next(batches))
        if batch < budget.playouts:
            with game.until(budget.clock, budget.deadline):
                while not self.tree.finished and (batch := next(batches, 0)):
                    self._run(game, batch)

    def to_leaf(self, plays_out: bool) -> "Leaf":
        """Walk down the tree and stop there. The game is then free for other workers."""
        game, search, frame = self.game, self.search, self.game.frame
        self.reset(False)
        game.restart()
        search.walk(game)
        if search.path.has_returns:
            return Leaf(self, GAME_OVER, None, None, None, 0.0, frame.returns.copy())
        game.publish()
        leaf = self.leaf_here()
        if plays_out or leaf.player == GAME_OVER:
            search.simulate(game)
            return leaf._replace(returns=frame.returns.copy(), played=frame.played.copy())
        return leaf

    def leaf_here(self) -> "Leaf":
        frame, is_seen = self.game.frame, self._observes and self.game.frame.player != GAME_OVER
        observation, mask = (
            self.game.observe() if is_seen else None,
            frame.legal[: frame.num_actions],
        )
        return Leaf(self, frame.player, observation, mask != 0, frame.returns.copy(), frame.weight)

    def _bind(self, struct: Struct, steps: dict[str, Any]) -> None:
        for name, function in steps.items():
            make = self.game.method if name in _TAKE_THE_GAME else bind
            like = (0, np.zeros(0, bool), Random()) if name == "choose" else ()
            setattr(self.search, checks.one_of("step", name, _STEPS), make(function, struct, *like))


class Leaf(NamedTuple):
    """A playout that has stopped where it left the tree, with what it needs of the game."""

    worker: Worker
    player: int  # GAME_OVER if there is nothing to evaluate
    observation: Any
    mask: Any
    earned: Any  # [player], on the way here
    weight: float  # what discounting leaves of the next reward
    returns: Any = None  # of a playout from here, if there was one
    played: Any = 0  # and its codes

    def back_up(self, returns: np.ndarray) -> int:
        """Count these returns, and give the leaf's node or NONE."""
        search = self.worker.search
        search.frame.returns[:], search.frame.played[:] = returns, self.played
        search.back_up()
        return search.path.leaf
