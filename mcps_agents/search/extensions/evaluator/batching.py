"""Running the workers of one planner or of many, with one call of the evaluator for each round."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mcps_adapters.views import arrays_of, new_views, pick
from mcps_agents.search.budget import Budget
from mcps_agents.search.extensions import priors
from mcps_agents.search.extensions.evaluator import leaves
from mcps_envs.native.structs import address_of, bind
from mcps_envs.native.vectors import aligned, padded


class Batcher:
    """It serves all the workers of one planner, or the only worker of each of many."""

    def __init__(self, planners: Sequence[Any], position: Any) -> None:
        first, options = planners[0], planners[0].options
        workers = [worker for planner in planners for worker in planner.workers]
        rows, frame = len(workers), first.frame
        self._options, self._trees = options, [planner.tree for planner in planners]
        self._actions, self._players = frame.num_actions, frame.num_players
        self._each = len(first.workers)  # workers for each tree
        weight, shape = options.playout_weight, (rows, padded(frame.num_actions))
        self.batch = batch = leaves.Batch(
            left=np.zeros(len(planners), np.int64),
            shares_tree=self._each > 1,
            ends_at_collision=self._each > 1 and first.setup.rule.reads_priors,
            # Shared statistics come from the moves of playouts.
            playout_weight=(0.5 if first.tree.rho else 0.0) if weight is None else weight,
            noise_share=options.root_noise,
            masks=aligned(shape, np.int8),
            priors=aligned(shape, np.float64),
            noise=aligned(shape, np.float64),
            values=np.zeros((rows, frame.num_players)),
        )
        self._views = new_views(rows, getattr(position, "position", None), first.game)
        observes = options.evaluator is not None or self._views.compiled
        batch.show = self._views.show if observes else lambda game, row: None
        self.leaves = [self._leaf(each, place // self._each) for place, each in enumerate(workers)]
        batch.leaves = np.array([address_of(leaf) for leaf in self.leaves])
        self._games = [worker.game for worker in workers]
        self._gather = bind(leaves.gather, batch, 0) if self._views.compiled else self._in_python
        self._resume = bind(leaves.resume, batch, 0)

    def start(self, trees: int, generators: Iterable[np.random.Generator]) -> None:
        """Evaluate the roots of the first trees. Each root's noise comes from a generator."""
        batch, alpha = self.batch, self._options.noise_alpha
        batch.is_at_roots, batch.left[:] = True, np.arange(len(batch.left)) < trees
        self._fill(trees)
        if batch.noise_share:
            batch.noise[:] = 0
            for noise, legal, rng in zip(batch.noise, batch.masks[:trees] != 0, generators):  # noqa: B905
                noise[legal] = rng.dirichlet(np.full(np.count_nonzero(legal), alpha))
        self._resume(trees)
        batch.is_at_roots = False

    def grow(self, trees: int, budget: Budget) -> None:
        """Give each of the first trees the budget's playouts, and at least one."""
        left, count = self.batch.left, trees * self._each
        left[:trees] = [1 if tree.finished else budget.playouts for tree in self._trees[:trees]]
        while True:
            self._fill(count)
            if not self._resume(count) or budget.is_late():
                return

    def _leaf(self, worker: Any, tree: int) -> leaves.Leaf:
        frame, (earned, returns) = worker.game.frame, np.zeros((2, self._players))
        leaf = leaves.Leaf(
            batch=self.batch,
            search=worker.search,
            table=priors.table_of(worker),
            tree=tree,
            earned=earned,
            returns=returns,
            played=np.zeros_like(frame.played),
        )
        leaf.enter, leaf.set_aside = bind(leaves.enter, leaf), bind(leaves.set_aside, leaf)
        if worker.game.compiled:
            leaf.game = worker.game
        return leaf

    def _in_python(self, count: int) -> None:
        for leaf, game in zip(self.leaves[:count], self._games, strict=False):
            leaves.advance.py_func(leaf, game)  # type: ignore[attr-defined]

    def _fill(self, count: int) -> None:
        """Send so many workers to their leaves, and put the evaluator's answers in the batch."""
        batch = self.batch
        batch.size, batch.is_closed = 0, False
        # Until the evaluator has given values, every leaf gets a playout.
        batch.plays_out = batch.playout_weight > 0 or not batch.value_columns
        self._gather(count)
        if not (size := batch.size):
            return
        given = values = None
        # A Gymnasium env does not keep its last observation, so its root has none.
        if (observations := self._views.take(size)) is not None:
            given, values = self._ask(observations, batch.masks[:size, : self._actions] != 0)
        batch.priors[:size, : self._actions] = 1 if given is None else given
        batch.value_columns = 0 if values is None else values.shape[1]
        if values is not None:
            batch.values[:size, : values.shape[1]] = values

    def _ask(self, observations: Any, masks: np.ndarray) -> Iterable[np.ndarray | None]:
        """Paths in one tree can meet, so the evaluator gets each of their positions once."""
        evaluator = self._options.evaluator
        if evaluator is None:
            return None, None
        if not self.batch.shares_tree:
            return _answer(evaluator, observations, masks, self._players)
        parts, places = [*arrays_of(observations), masks], dict[bytes, int]()
        keys = zip(*(map(np.ndarray.tobytes, part[:, None]) for part in parts), strict=True)
        copies = [places.setdefault(b"".join(key), len(places)) for key in keys]
        if len(places) == len(masks):
            return _answer(evaluator, observations, masks, self._players)
        rows = np.unique(copies, return_index=True)[1]
        answer = _answer(evaluator, pick(observations, rows), masks[rows], self._players)
        return (None if part is None else part[copies] for part in answer)


def _answer(evaluator: Any, observations: Any, masks: np.ndarray, players: int) -> tuple[Any, Any]:
    """The priors and the values, each as a table of numbers or `None`."""
    count = len(masks)
    try:
        answer = evaluator(observations, masks)
    except Exception as error:
        error.add_note(f"The evaluator raised this, given a batch of {count}.")
        raise
    if not (isinstance(answer, tuple | list) and len(answer) == 2):
        kind = type(answer).__name__
        raise TypeError(f"The evaluator must return (priors, values), not this {kind}.")
    alone = [(count,), (count, 1)] if players <= 2 else []
    return (
        _table("priors", answer[0], [masks.shape]),
        _table("values", answer[1], [*alone, (count, players)]),
    )


def _table(name: str, given: Any, shapes: list[tuple[int, ...]]) -> np.ndarray | None:
    if given is None:
        return None
    try:
        numbers = np.asarray(given)
        if numbers.dtype.kind != "f":
            numbers = numbers.astype(np.float64, casting="same_kind")
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"The evaluator's {name} must be an array of numbers: {error}") from error
    if numbers.shape not in shapes:
        wanted = " or ".join(map(str, dict.fromkeys(shapes)))
        raise ValueError(f"The evaluator's {name} have shape {numbers.shape}, not {wanted}.")
    return numbers.reshape(len(numbers), -1)
