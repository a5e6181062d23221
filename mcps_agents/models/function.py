"""A user's Python function as an `Evaluator`."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.copying.containment.surroundings import Surroundings
from mcps_adapters.game import Game
from mcps_adapters.root import Root
from mcps_adapters.views import arrays_of, new_views, pick
from mcps_agents.models.checkpoints.network import SavedNetwork
from mcps_agents.models.evaluator import Evaluator

Function = Callable[[Any, np.ndarray], tuple[Any, Any]]
"""`(observations, masks)`, which returns `(priors, values)`. Either of those may be `None`."""
_Answer = tuple[np.ndarray | None, ...]


class FunctionEvaluator(Evaluator):
    def __init__(self, function: Function, root: Root, game: Game, rows: int) -> None:
        self._function, self._actions = function, game.frame.num_actions
        super().__init__(rows, self._actions, game.frame.num_players)
        if isinstance(function, SavedNetwork):
            function.check(root.env, game.frame.num_players)
        self._seen = new_views(
            rows, root.position if isinstance(root, CompiledRoot) else None, game
        )
        self.show, self.shows_compiled = self._seen.show, self._seen.compiled
        # A cycle would keep the arrays alive until the collector ran.
        self.evaluate = functools.partial(FunctionEvaluator._evaluate, weakref.proxy(self))

    def _evaluate(self, rows: int) -> None:
        priors = values = None
        # A Gymnasium env does not keep its last observation, so its root has none.
        if (observations := self._seen.take(rows)) is not None:
            ask = self._ask_once_each if self.has_repeats else self._ask
            priors, values = ask(observations, self.masks[:rows, : self._actions] != 0)
        self.priors[:rows, : self._actions] = 1 if priors is None else priors
        self.value_columns = 0 if values is None else values.shape[1]
        if values is not None:
            self.values[:rows, : values.shape[1]] = values

    def _ask_once_each(self, observations: object, masks: np.ndarray) -> _Answer:
        parts, places = [*arrays_of(observations), masks], dict[bytes, int]()
        keys = zip(*(map(np.ndarray.tobytes, part[:, None]) for part in parts), strict=True)
        copies = [places.setdefault(b"".join(key), len(places)) for key in keys]
        if len(places) == len(masks):
            return self._ask(observations, masks)
        rows = np.unique(copies, return_index=True)[1]
        answer = self._ask(pick(observations, rows), masks[rows])
        return tuple(None if part is None else part[copies] for part in answer)

    def _ask(self, observations: object, masks: np.ndarray) -> _Answer:
        count, players = len(masks), self.values.shape[1]
        try:
            answer = Surroundings.call_outside(self._function, observations, masks)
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


def _table(name: str, given: object, shapes: list[tuple[int, ...]]) -> np.ndarray | None:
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
