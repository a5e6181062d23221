"""What a selection rule and an extension are, and how an agent's are put together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, get_args

import numpy as np

from mcps_adapters.root import Root, Traits
from mcps_adapters.settings import Settings
from mcps_agents.search.budget import Budget
from mcps_agents.search.core.choice import most_visited
from mcps_agents.search.options import Need, OptionSet, Set, Values
from mcps_agents.search.planner import Assessment, Memory
from mcps_envs.native.random import Random
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import Vector

if TYPE_CHECKING:
    from mcps_agents.search.tree_planner import TreePlanner
    from mcps_agents.search.worker import Worker

SELECTIVE = Need("a rule that selects by value", lambda setup: setup.rule.is_selective)
OPEN = Need("a game without hidden information", lambda setup: setup.has_one_observer)
UNDISCOUNTED = Need(
    "a tree, discount=1 and no information sets",
    lambda setup: setup.rule.is_selective and setup.game.discount == 1 and setup.has_one_observer,
)


class Term(NamedTuple):
    """A kernel `(state, moves)` that returns the moves' values, and the struct that it reads."""

    function: Callable[..., Vector]
    state: Struct


class NoParameters(Struct):
    pass


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A selection rule. An agent's class has it as `selection_rule`."""

    formula: Callable[..., Vector]
    """A kernel `(parameters, moves)` that gives the values of some `Moves`."""
    parameters: type[Struct] = NoParameters
    """Each of its fields that is named as an option gets that option's value."""
    extensions: tuple[type["Extension"], ...] = ()
    """Those that are part of the rule, such as the statistics that it needs."""
    choose: Callable[..., None] = most_visited
    """Picks the move to play, as the entries of `core/choice.py` do."""
    reads_priors: bool = False
    """Whether the formula has `moves.prior` in it. If not, priors are added to its value."""
    is_selective: bool = True
    """Whether it visits good moves more, and grows a tree below them."""


class Setup:
    """What is to be built for a search. Extensions change it, and learn of each other from it.

    `order` lists the extensions that may take part, the innermost first. They are made in the
    reverse of that order. Without `traits`, the setup serves to check options before any game.
    """

    def __init__(
        self, options: Values, order: Sequence[type["Extension"]], traits: Traits | None = None
    ) -> None:
        self.options, self.order = options, order
        self.traits, self.knows_game = traits or Traits(compiled=True), traits is not None
        self.rule: Rule = options.agent.selection_rule  # type: ignore[attr-defined]
        self.game: Settings = Settings(
            horizon=options.horizon, discount=options.discount, max_return=options.max_return
        )
        self.has_one_observer: bool = True  # whether the tree's paths are real lines of play
        self.rho = self.window = 0  # with 0 there are no such statistics
        self.processes = self.threads = self.trees = 1
        self.workers = 1  # in each tree
        self.in_step = False  # whether a tree's workers all take the same path
        self.searches = 1  # that one tree serves
        self.evaluates_leaves = False  # whether playouts stop at leaves, for priors and values

        self.extensions: list[Extension] = []  # the innermost first
        for kind in reversed([*self.rule.extensions, *order]):
            own = options.of(kind.declares)
            if issubclass(options.agent, kind.declares) and kind.is_wanted(own, self):
                self.extensions.insert(0, kind(own, self))


class Extension(Generic[Set]):
    """An ability that a search has only if its options ask for it.

    It is open to the agents that have the options in its brackets, as in `Extension[Options]`.
    """

    declares: ClassVar[type[OptionSet]]

    def __init_subclass__(cls) -> None:
        [options] = get_args(cls.__orig_bases__[0])  # type: ignore[attr-defined]
        cls.declares = options if isinstance(options, type) else OptionSet

    @classmethod
    def wraps(cls, step: str) -> bool:
        return getattr(cls, step) is not getattr(Extension, step)

    @staticmethod
    def is_wanted(options: Set, setup: Setup) -> bool:
        return True

    def __init__(self, options: Set, setup: Setup) -> None:
        """Take up the options, and change the setup if need be. There is no game yet."""
        self.options = options

    def attach(self, worker: "Worker") -> None:
        """Wrap steps of a worker's compiled loop, or add terms to its formula."""

    def forget(self) -> None:
        """Drop what was learnt in earlier searches."""

    def recall(self, memory: Memory) -> None:
        """Keep what is learnt about the game in `memory`, and go on from what is there."""

    # Each of these wraps the `TreePlanner`'s step of the same name, and `inner` does that step.

    def build(self, planner: "TreePlanner", inner: Callable[[], None]) -> None:
        inner()

    def load(
        self, planner: "TreePlanner", inner: Callable[[Root, bool], None], root: Root, afresh: bool
    ) -> None:
        inner(root, afresh)

    def start(self, planner: "TreePlanner", inner: Callable[[], None]) -> None:
        inner()

    def search(
        self, planner: "TreePlanner", inner: Callable[[Budget], None], budget: Budget
    ) -> None:
        inner(budget)

    def grow(self, planner: "TreePlanner", inner: Callable[[Budget], None], budget: Budget) -> None:
        inner(budget)

    def finish(self, planner: "TreePlanner", inner: Callable[[], int]) -> int:
        return inner()

    def conclude(self, planner: "TreePlanner", inner: Callable[[int], int], best: int) -> int:
        return inner(best)

    def choose(
        self,
        planner: "TreePlanner",
        inner: Callable[[int, np.ndarray, Random], int],
        node: int,
        allowed: np.ndarray,
        rng: Random,
    ) -> int:
        return inner(node, allowed, rng)

    def draw(
        self,
        planner: "TreePlanner",
        inner: Callable[[int, np.ndarray, float], int],
        best: int,
        weights: np.ndarray,
        temperature: float,
    ) -> int:
        return inner(best, weights, temperature)

    def assess(
        self, planner: "TreePlanner", inner: Callable[[int], Assessment], best: int
    ) -> Assessment:
        return inner(best)
