"""All that the rest of the product asks of a search agent."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mcps_adapters.compiled.boards import Boards
from mcps_adapters.reading.actions import Numbering
from mcps_adapters.reading.moves import seated
from mcps_adapters.root import Root
from mcps_adapters.routes import RouteOptions, Router
from mcps_agents.models.strategies.following import Follower, numbering_in
from mcps_agents.search import variety
from mcps_agents.search.alphabeta.planner import SelectiveAlphaBeta, has_no_tree_option
from mcps_agents.search.best_first.planner import BestFirst
from mcps_agents.search.blueprint import BlueprintSearch
from mcps_agents.search.budget import CLOCKS, Budget, Clock, most_playouts
from mcps_agents.search.compiled_move import CompiledMove, CompiledMoves
from mcps_agents.search.dynamic.planner import DynamicProgramming
from mcps_agents.search.equilibrium.improving import ImprovedMixture
from mcps_agents.search.equilibrium.planners import (
    Equilibrium,
    LearnedMixture,
    ObservedRoot,
    strategy_of,
)
from mcps_agents.search.extension import Setup
from mcps_agents.search.extensions import ORDER
from mcps_agents.search.extensions.evaluation.options import check_weights
from mcps_agents.search.forest import Forest
from mcps_agents.search.move import Decision, Move
from mcps_agents.search.options import Given, Values, warn, warn_unused
from mcps_agents.search.planner import PARALLEL, Memory, Planner, new_generator
from mcps_agents.search.tree_planner import TreePlanner
from mcps_envs import checks
from mcps_envs.native.random import Random
from mcps_envs.rules import Position

DEFAULT_PLAYOUTS = 1_000
_FIRST_ROOM = 256  # playouts, for a tree whose search a clock may end
_PLANNER_BYTES = 100_000  # besides its tree
_MOST_OPENING = 0.25  # of a move's seconds
_REDRAWING = 0.5  # of them, which the option `hidden` may take besides
_TOO_SLOW = (
    "This env is so slow that a move's seconds buy fewer playouts than there are legal moves. Give "
    "the agent more seconds or more processes, or port the rules to a compiled game, which takes "
    "about fifty lines and runs hundreds of times as fast: see docs/porting.md and `mcps check`."
)
_ROUTING = "route", "move_coding", "num_move_codes", "resample", "hidden", "allow_peeking"


class _Built(NamedTuple):
    """What one move was planned with, and the next may use again."""

    planners: Sequence[Planner]
    forest: Forest | None
    kind: object  # of the roots that it serves


class Searcher:
    """Opens an env as a `Root`, and makes a `Move` from there with planners that suit the game.

    `tuning` gives the defaults that an agent with `knowledge` prefers for a root.
    """

    def __init__(self, options: Values, tuning: Callable[[Values, Root], Given | None]) -> None:
        self.rng, self.router, self._tuning = Random(), Router(RouteOptions()), tuning
        self.follower = Follower()
        self.advises = True
        """Whether it is still to warn, once, of an env that is too slow for its seconds."""
        self.interrupt: Callable[[], None] | None = None
        """It is called whenever a search reads its clock, and may raise to abandon that search."""
        self.configure(options, rebuilds=True)

    def configure(self, options: Values, rebuilds: bool) -> None:
        """Take up other options from the next move on, or else raise and change nothing."""
        setup, named = Setup(options, ORDER), {name: getattr(options, name) for name in _ROUTING}
        routing = RouteOptions(
            **named, playout_policy=setup.game.policy, observes=setup.game.observes, redraws=True
        )
        if routing != self.router.options:
            self.router = Router(routing)
        self._unobserving = (
            Router(replace(routing, observes=False))
            if options.evaluator is not None and has_no_tree_option(setup)
            else None
        )
        self.options, self.unused = options, options.unused(setup)
        self.strategy = strategy_of(setup)
        """That of the user's weights, if they are of a game with secrets."""
        self.batches = setup.evaluates_leaves and setup.game.observes and not self.strategy
        """Whether games that are searched together share the calls of an evaluator."""
        if rebuilds:
            self._built: dict[bool, _Built] = {}  # by whether it is for many games

    def reseed(self, seed: int, memory: Memory | None = None) -> None:
        """From here on, search as a new one with this seed would, or else with this `memory`."""
        self.rng.state = np.uint64(seed)
        self.follower.forget()
        for built in self._built.values():
            for planner in built.planners:
                planner.forget()
                if memory is not None:
                    planner.recall(memory)

    def open(self, env: object, player: object = None) -> Root:
        """The position of whoever is to move, or in a parallel env of `player`."""
        if self.strategy:
            if not isinstance(env := seated(env, player), Position):
                self.options.weights.check_game(env)
            state = self.follower.read(env, self.strategy)
            return ObservedRoot(env, state, numbering_in(env))
        if self._unobserving:  # the twin of chess draws no planes, and an adviser needs none
            root = self._unobserving.open(seated(env, player))
            if (root.tuning or {}).get("alpha_beta"):
                return root
            self._unobserving = None
        root = self.router.open(seated(env, player))
        check_weights(self.options, root)
        return root

    def prepare(self, root: Root) -> None:
        """Compile and allocate now, and not during the first move."""
        self._built_for(root, 0, *_limits(self.options))

    def begin(
        self,
        roots: Sequence[Root],
        options: Values | None = None,
        many: bool = False,
        spent: float = 0.0,
        clock: Clock | None = None,
    ) -> Move:
        """A move with these options' budget: from one root, or from `many` if it `batches`.

        `spent` is the part of its seconds that has gone already.
        """
        options = options or self.options
        (playouts, seconds), count = _limits(options), len(roots)
        clock = clock or self._clock(options)
        planners, forest, _ = self._built_for(roots[0], count * many, playouts, seconds)
        if many:
            if any(root.kind != roots[0].kind for root in roots):
                raise ValueError("One evaluator serves one game, but these envs are of several.")
            self._seed(planners)
        budget = Budget(playouts, clock, clock() + seconds * count - spent)
        return Move(planners[:count], roots, budget, forest)

    def decide(self, env: object, player: object = None, options: Values | None = None) -> Decision:
        """A whole move."""
        options = options or self.options
        clock, seconds = CLOCKS[options.clock], options.seconds
        self.router.limit_redraws(_REDRAWING * seconds if seconds else math.inf)
        began, root = clock() if seconds else 0.0, self.open(env, player)
        # Copying the env is part of a move. Examining a new one takes longer, and is not.
        most = _MOST_OPENING + _REDRAWING * bool(self.router.options.hidden)
        spent = min(clock() - began, most * seconds) if seconds else 0.0
        move = self.begin([root], options, spent=spent)
        [decision] = move.make(options.random_moves, options.temperature)
        self.router.note(decision.action)
        self.follower.note(decision.planner.played)
        if seconds and self.advises and not root.traits.compiled:
            self._advise(decision, move.budget)
        return decision

    def choose(
        self, observation: object, mask: np.ndarray | None, player: int, episode_start: bool | None
    ) -> int:
        """The index of an action, for a player who is handed each observation."""
        if not (strategy := self.strategy):
            raise ValueError(
                "To choose from observations alone takes weights of a game with secrets."
            )
        state = self.follower.take(observation, mask, player, episode_start, strategy)
        move = self.begin([ObservedRoot(None, state, Numbering(state.legal[-1] + 1, 0))])
        [decision] = move.make(self.options.random_moves, self.options.temperature)
        self.follower.note(decision.planner.played)
        return decision.action  # type: ignore[return-value]

    def decide_many(
        self, envs: Sequence[object], options: Values | None = None
    ) -> Iterator[Decision]:
        """One in each env. Each decision must be read before the next is asked for."""
        options = options or self.options
        if not (envs and self.batches):
            return (self.decide(env, None, options) for env in envs)
        move = self.begin([self.open(env) for env in envs], options, many=True)
        return iter(move.make(options.random_moves, options.temperature))

    def compiled_move(self, boards: Boards) -> CompiledMove | None:
        """A new one for these games, unless a part of the move would need Python."""
        planner = self._planner_in_machine_code(boards)
        is_alone = planner and not planner.setup.evaluates_leaves
        return CompiledMove(planner, boards, self.options) if planner and is_alone else None

    def compiled_moves(self, boards: Boards) -> CompiledMoves | None:
        """The same for all of the games at once, where Python only runs the evaluator."""
        if not (self.batches and (first := self._planner_in_machine_code(boards))):
            return None
        forest = self._new_forest(first.root, len(boards), first.capacity, math.inf)
        self._seed(forest.planners)
        return CompiledMoves(forest, boards, self.options)

    def _clock(self, options: Values) -> Clock:
        clock, interrupt = CLOCKS[options.clock], self.interrupt
        if interrupt is None or options.given & {"processes", "executor"}:  # which name the clock
            return clock
        return lambda: interrupt() or clock()

    def _advise(self, decision: Decision, budget: Budget) -> None:
        """Say once if the clock has left moves untried."""
        planner = decision.planner
        tried = planner.playouts + planner.reused
        if tried < np.count_nonzero(planner.legal) and not (
            planner.is_solved or planner.playouts >= budget.playouts
        ):
            self.advises = False
            warn(_TOO_SLOW)

    def _planner_in_machine_code(self, boards: Boards) -> TreePlanner | None:
        if self.options.seconds:
            return None
        sample = Boards(boards.first, boards.deal, 1)
        sample.reset(0, 0)
        root, playouts = self.open(sample.position(0)), _limits(self.options)[0]
        if self._planner_for_secrets(self._set_up(root), root, playouts, math.inf):
            return None
        planner = self._forest_member(root, playouts)
        return None if planner.has_hooks else planner

    def _built_for(self, root: Root, games: int, playouts: int, seconds: float) -> _Built:
        """The planners for so many games in step, or with `games=0` for one game alone."""
        if self.options.temperature or self.options.random_moves:
            variety.prepare()
        cache, is_many = self._built, games > 0  # an assignment meanwhile replaces the cache
        built = cache.pop(is_many, None)
        fits = built and games <= len(built.planners) and playouts <= built.planners[0].capacity
        if not (built and fits and built.kind == root.kind):
            built = None  # which frees the old one first
            built = self._build(root, games, playouts, seconds)
        cache[is_many] = built
        return built

    def _build(self, root: Root, games: int, playouts: int, seconds: float) -> _Built:
        setup = self._set_up(root)
        lacking = setup.options.unused(setup)
        warn_unused({name: lacking[name] for name in lacking.keys() - self.unused})
        if games:
            forest = self._new_forest(root, games, playouts, seconds)
            return _Built(forest.planners, forest, root.kind)
        if for_secrets := self._planner_for_secrets(setup, root, playouts, seconds):
            reason = f"a tree search, and this game is played by {for_secrets.name}"
            warn_unused(dict.fromkeys(self.options.given & PARALLEL, reason))
            return _Built([for_secrets], None, root.kind)
        if BestFirst.suits(setup):
            return _Built([BestFirst(setup, root, playouts, self.rng)], None, root.kind)
        if SelectiveAlphaBeta.suits(setup, root):
            return _Built([SelectiveAlphaBeta(setup, root, playouts, self.rng)], None, root.kind)
        if DynamicProgramming.suits(setup, root):
            return _Built([DynamicProgramming(setup, root, playouts, self.rng)], None, root.kind)
        planner = TreePlanner(setup, root, playouts, self.rng)
        return _Built([planner], Forest([planner]) if setup.evaluates_leaves else None, root.kind)

    def _planner_for_secrets(
        self, setup: Setup, root: Root, playouts: int, seconds: float
    ) -> Planner | None:
        """One whose simulated players never learn the mover's hand, if any suits the game."""
        if strategy := strategy_of(setup):
            kind = ImprovedMixture if ImprovedMixture.suits(strategy, root.env) else LearnedMixture
            return kind(strategy, root, playouts, self.rng)
        if form := Equilibrium.form_for(self.options, root, playouts, seconds):
            return Equilibrium(form, root, playouts, self.rng)
        if BlueprintSearch.suits(setup):
            return BlueprintSearch(setup, root, playouts, self.rng)
        return None

    def _set_up(self, root: Root, **changes: object) -> Setup:
        tuning = self._tuning(self.options, root) if self.options.knowledge else None
        return Setup(self.options.changed(tuning, **changes), ORDER, root.traits)

    def _new_forest(self, root: Root, games: int, playouts: int, seconds: float) -> Forest:
        first = self._forest_member(root, playouts)
        first.reserve(playouts if seconds == math.inf else _FIRST_ROOM)
        tree_bytes = min(first.tree.reserved_bytes, self.options.max_memory)
        checks.fits_in_memory("games", games, _PLANNER_BYTES + tree_bytes)
        return Forest([first, *(self._forest_member(root, playouts) for _ in range(games - 1))])

    def _forest_member(self, root: Root, playouts: int) -> TreePlanner:
        """It gives an evaluator one leaf at a time, as the other games fill the batch."""
        return TreePlanner(self._set_up(root, batch_size=1, processes=1), root, playouts, Random())

    def _seed(self, planners: Sequence[Planner]) -> None:
        states = new_generator(self.rng).integers(2**63, size=len(planners)).tolist()
        for planner, state in zip(planners, states, strict=True):
            planner.rng.state = state


def _limits(options: Values) -> tuple[int, float]:
    """The playouts and the seconds of a move."""
    if options.playouts is options.seconds is None:
        return DEFAULT_PLAYOUTS, math.inf
    return most_playouts(options.playouts, options.seconds), options.seconds or math.inf
