"""What a selection rule and an extension are, and how an agent's are put together."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from mcps_adapters.root import Traits
from mcps_adapters.settings import Settings
from mcps_agents.search.core.choice import most_visited
from mcps_envs.native.structs import Struct

if TYPE_CHECKING:
    from mcps_agents.search.worker import Worker


# What many options need, in order to have any effect
SELECTIVE = "a rule that selects by value", lambda _, setup: setup.rule.is_selective
OPEN = "a game without hidden information", lambda _, setup: setup.has_one_observer
UNDISCOUNTED = (
    "a tree, discount=1 and no information sets",
    lambda o, setup: setup.rule.is_selective and o.discount == 1 and setup.has_one_observer,
)


class Term(NamedTuple):
    """A kernel `(state, moves)` that returns the moves' values, and the struct that it reads."""

    function: Any
    state: Struct


class NoParameters(Struct):
    pass


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A selection rule."""

    formula: Any
    """A kernel `(parameters, moves)` that gives the values of some `Moves`."""
    parameters: type[Struct] = NoParameters
    """Each of its fields that is named as an option gets that option's value."""
    statistics: tuple[type["Extension"], ...] = ()
    """What it counts, besides each move's visits and total return."""
    choose: Callable[..., None] = most_visited
    """Picks the move to play, as the entries of `core/choice.py` do."""
    reads_priors: bool = False
    """Whether the formula has `moves.prior` in it. If not, priors are added to its value."""
    is_selective: bool = True
    """Whether it visits good moves more, and grows a tree below them."""


@dataclass(kw_only=True)
class Setup:
    """What is to be built for a search. Extensions change it, and learn of each other from it."""

    rule: Rule
    game: Settings
    compiled: bool  # whether the game is
    hides: bool | None  # whether a playout redraws what the mover cannot see, if that is known
    at_once: bool  # whether the players move simultaneously
    has_one_observer: bool = True  # whether the tree's paths are the game's lines of play
    extensions: list["Extension"] = field(default_factory=list)  # the innermost first
    rho: int = 0  # with 0 there are no shared statistics
    window: int = 0
    threads: int = 1
    trees: int = 1
    workers: int = 1  # in each tree
    in_step: bool = False  # whether a tree's workers all take the same path
    lone_worker: int | None = None  # one that runs only while the others rest
    searches: int = 1  # that one tree serves
    has_priors: bool = False


class Extension:
    """An ability that a search has only if its options ask for it.

    To wrap a step of the `Planner`, define a method of the same name. It takes `(planner, inner)`
    and then the step's arguments, and calls `inner` with those to have the step done.
    """

    registered: ClassVar[dict[type, type["Extension"]]] = {}  # by the class of their options

    def __init_subclass__(cls, options: type | None = None) -> None:
        if options:
            Extension.registered[options] = cls

    @staticmethod
    def is_wanted(options: Any, setup: Setup) -> bool:
        return True

    def __init__(self, options: Any, setup: Setup) -> None:
        """Take up the options, and change the setup if need be. There is no game yet."""
        self.options = options

    def attach(self, worker: "Worker") -> None:
        """Wrap steps of a worker's compiled loop, or add terms to its formula."""

    def forget(self) -> None:
        """Drop what was learnt in earlier searches."""


def set_up(agent_class: Any, options: Any, traits: Traits | None = None) -> Setup:
    """An agent's extensions are those of its bases, and a later base wraps an earlier one."""
    game = Settings(
        horizon=options.horizon, discount=options.discount, max_return=options.max_return
    )
    setup = Setup(
        rule=agent_class._rule,
        game=game,
        compiled=not traits or traits.compiled,
        hides=traits and traits.secrets,
        at_once=bool(traits and traits.simultaneous),
    )
    kinds = [Extension.registered.get(base) for base in agent_class.__mro__]
    for kind in reversed([*setup.rule.statistics, *filter(None, kinds)]):
        if kind.is_wanted(options, setup):
            setup.extensions.insert(0, kind(options, setup))
    return setup
