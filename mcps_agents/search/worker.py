"""A worker: one game, one path, and the loop's steps put together for them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import numpy as np

from mcps_adapters.game import Game
from mcps_adapters.python.game import SteppedGame
from mcps_agents.search.budget import Budget
from mcps_agents.search.core import loop
from mcps_agents.search.core.selection import selector
from mcps_agents.search.core.state import Hook, Steps, new_search
from mcps_agents.search.extension import Setup, Term
from mcps_agents.search.storage.tree import Tree
from mcps_envs import checks
from mcps_envs.native.random import Random
from mcps_envs.native.structs import Struct, address_of, bind

Entry = Callable[..., None]
State = TypeVar("State", bound=Struct)
_STEPS, _TAKE_THE_GAME = list(Steps._numba_type_.fields), ("walk", "simulate")
_UNHURRIED = nullcontext()


def hurried(game: Game, budget: Budget) -> AbstractContextManager[object]:
    """In this block, a playout in Python ends at the deadline, and counts as far as it got."""
    if isinstance(game, SteppedGame):
        return game.hurried(budget.clock, budget.deadline)
    return _UNHURRIED


class Worker:
    def __init__(self, setup: Setup, game: Game, tree: Tree, number: int) -> None:
        self.game, self.tree, self.number = game, tree, number  # among those of its tree
        self.search = search = new_search(tree, game.frame)
        self.first_batch = 128  # playouts that are sure to be quick
        self.batch_growth = 16  # how many times larger than the last a batch may be

        kind, options = setup.rule.parameters, vars(setup.options)
        self.parameters = kind(**{k: v for k, v in options.items() if hasattr(kind, k)})
        self.formula = Term(setup.rule.formula, self.parameters)
        self.before: list[Term] = []  # terms that change what the formula reads
        self.after: list[Term] = []  # terms that change the value that it gave
        self._hooks: list[tuple[Hook, dict[str, Entry]]] = []
        for extension in setup.extensions:
            extension.attach(self)

        terms = [*self.before, self.formula, *self.after]
        search.terms = np.array([address_of(term.state) for term in terms])
        kinds = tuple((term.function, term.state._numba_type_) for term in terms)
        select = selector(kinds, setup.rho > 0, game.frame.coded)
        self._bind(search, {name: getattr(loop, name) for name in _STEPS if hasattr(loop, name)})
        self._bind(search, {"select": select, "choose": setup.rule.choose})
        for hook, steps in self._hooks:
            hook.search, hook.inner = search, Steps(**{s: getattr(search, s) for s in _STEPS})
            self._bind(hook, steps)
        self.reset, self._run = bind(loop.reset, search, True), game.method(loop.run, search, 0)

    def wrap(self, hook: Hook, **steps: Entry) -> None:
        """Run these entries, `(hook)` or `(hook, game)`, in place of the steps so named."""
        self._hooks.append((hook, steps))

    def find(self, kind: type[State]) -> list[State]:
        """The struct of this class that the rule or an extension has attached, if one has."""
        terms = *self.before, self.formula, *self.after
        states = [*(hook for hook, _ in self._hooks), *(term.state for term in terms)]
        return [state for state in states if isinstance(state, kind)][:1]

    def run(self, budget: Budget) -> None:
        """Make at least one playout."""
        game, batches = self.game, budget.batches(self.first_batch, self.batch_growth)
        self.reset(False)
        with hurried(game, budget):
            self._run(game, batch := next(batches))
        if batch < budget.playouts:
            with game.until(budget.clock, budget.deadline):
                while not self.tree.finished and (batch := next(batches, 0)):
                    self._run(game, batch)

    def _bind(self, struct: Struct, steps: dict[str, Entry]) -> None:
        for name, function in steps.items():
            make = self.game.method if name in _TAKE_THE_GAME else bind
            like = (0, np.zeros(0, bool), Random()) if name == "choose" else ()
            setattr(self.search, checks.one_of("step", name, _STEPS), make(function, struct, *like))
