"""One move from start to end, in one game or in many at once."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple, Self

from mcps_adapters.root import Action, Root
from mcps_agents.search import variety
from mcps_agents.search.budget import Budget
from mcps_agents.search.forest import Forest
from mcps_agents.search.planner import Assessment, Planner, RootStatistics
from mcps_agents.search.result import SearchResult
from mcps_agents.search.storage.tree import NO_MOVE


class Decision(NamedTuple):
    """The outcome of a move. What it reads from its planner lasts until that searches again."""

    planner: Planner
    best: int  # as an index into the action space
    action: Action  # the one to play, as the env takes it
    seconds: float

    def assess(self) -> Assessment:
        return self.planner.assess(self.best)

    def result(self) -> SearchResult:
        planner, found, root = self.planner, self.assess(), self.planner.root
        (direct, amaf, permutation), line = planner.details(self.best)
        return SearchResult(
            action=self.action,  # type: ignore[arg-type]
            value=found.value,
            proven=found.proven,
            proven_values=found.proven_values,
            policy=found.policy,
            direct=direct,
            amaf=amaf,
            permutation=permutation,
            principal_variation=tuple(root.env_line(line)),  # type: ignore[arg-type]
            playouts=planner.playouts,
            reused=planner.reused,
            mean_depth=planner.mean_depth,
            seconds=self.seconds,
            compiled=root.traits.compiled,
            route=root.route,
            planner=planner.name,
        )


class Move:
    """A context in which to search in slices, and then to choose. Each planner gets one root.

    With a `forest`, the planners' playouts go in step, around its evaluator.
    """

    def __init__(
        self,
        planners: Sequence[Planner],
        roots: Sequence[Root],
        budget: Budget,
        forest: Forest | None = None,
    ) -> None:
        self.planners, self._forest, self._began = planners, forest, budget.clock()
        for planner, root in zip(planners, roots, strict=True):
            planner.take_up(root, budget)
            budget = budget.at_most(planner.budget.playouts)
        self.budget = budget

    def __enter__(self) -> Self:
        self._games = ExitStack()
        try:
            for planner in self.planners:
                self._games.enter_context(planner.searching())
            if self._forest:
                self._forest.evaluate_roots(len(self.planners))
            for planner in self.planners:
                planner.start()
        except BaseException:
            with self._games:
                raise
        return self

    def __exit__(self, *error: object) -> None:
        self._games.__exit__(*error)  # type: ignore[arg-type]

    def search(self, budget: Budget) -> None:
        """Give each game a slice of `self.budget`, or all of it."""
        if closing := sum(planner.closing_seconds for planner in self.planners):
            budget = budget._replace(deadline=min(budget.deadline, self.budget.deadline - closing))
        if self._forest:
            self._forest.search(len(self.planners), budget)
        else:
            for planner in self.planners:
                planner.search(budget)

    def statistics(self) -> list[RootStatistics]:
        return [planner.statistics() for planner in self.planners]

    def choose(self, random_moves: float = 0.0, temperature: float = 0.0) -> list[Decision]:
        """End the search."""
        found = [planner.finish() for planner in self.planners]
        self._games.close()
        moves = []
        for planner, best in zip(self.planners, found, strict=True):
            best, index = planner.conclude(best), NO_MOVE
            if random_moves:
                index = variety.quick_random_move(planner.legal, random_moves, planner.rng)
            if index == NO_MOVE and temperature:
                index = planner.draw(best, planner.statistics().visits, temperature)
            planner.played = index = best if index == NO_MOVE else index
            moves.append((planner, best, planner.root.env_action(planner.player, index)))
        seconds = (self.budget.clock() - self._began) / len(moves)
        return [Decision(*move, seconds) for move in moves]

    def make(self, random_moves: float = 0.0, temperature: float = 0.0) -> list[Decision]:
        """Spend the whole budget at once, and choose."""
        with self:
            self.search(self.budget)
            return self.choose(random_moves, temperature)
