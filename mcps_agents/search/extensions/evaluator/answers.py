"""Calling a user's evaluator, and checking what it answers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mcps_agents.search.core.loop import MAX_RETURN
from mcps_agents.search.worker import Leaf


def ask(evaluator: Any, leaves: Sequence[Leaf]) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Each leaf's prior over its legal moves, and its values for every player or `None`."""
    masks, priors, values = np.array([leaf.mask for leaf in leaves]), None, None
    if evaluator is not None:
        observations = _stack([leaf.observation for leaf in leaves])
        try:
            answer = evaluator(observations, masks.copy())
        except Exception as error:
            error.add_note(f"The evaluator raised this, given a batch of {len(leaves)}.")
            raise
        if not (isinstance(answer, tuple | list) and len(answer) == 2):
            kind = type(answer).__name__
            raise TypeError(f"The evaluator must return (priors, values), not this {kind}.")
        priors, values = answer
    movers, players = [leaf.player for leaf in leaves], len(leaves[0].earned)
    priors = _even(masks) if priors is None else _read_priors(priors, masks)
    values = [None] * len(leaves) if values is None else _read_values(values, movers, players)
    return list(zip(priors, values, strict=True))


def _stack(items: Sequence[Any]) -> Any:
    if isinstance(items[0], Mapping):
        return {key: _stack([item[key] for item in items]) for key in items[0]}
    if isinstance(items[0], tuple):
        return tuple(map(_stack, zip(*items, strict=True)))
    return np.array(items)


def _even(masks: np.ndarray) -> np.ndarray:
    return masks / masks.sum(axis=-1, keepdims=True)


def _numbers(name: str, given: Any, shapes: list[tuple[int, ...]]) -> np.ndarray:
    try:
        numbers = np.asarray(given).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"The evaluator's {name} must be an array of numbers: {error}") from error
    if numbers.shape not in shapes:
        wanted = " or ".join(map(str, dict.fromkeys(shapes)))
        raise ValueError(f"The evaluator's {name} have shape {numbers.shape}, not {wanted}.")
    return numbers


def _read_priors(given: Any, masks: np.ndarray) -> np.ndarray:
    priors = np.where(masks, _numbers("priors", given, [masks.shape]), 0)
    sums = priors.sum(axis=1, keepdims=True)
    if not (np.isfinite(sums).all() and priors.min() >= 0):
        raise ValueError(
            "The evaluator's priors hold NaN, infinity or a negative number for a legal move. "
            "They must be probabilities, not logits."
        )
    return np.divide(priors, sums, out=_even(masks), where=sums > 0)


def _read_values(given: Any, movers: list[int], players: int) -> np.ndarray:
    count = len(movers)
    alone = [(count,), (count, 1)] if players <= 2 else []
    values = _numbers("values", given, [*alone, (count, players)]).reshape(count, -1)
    if not np.abs(values).max() <= MAX_RETURN:
        raise ValueError("The evaluator's values hold NaN, infinity or a number beyond 1e18.")
    if values.shape[1] == players:
        return values
    return np.where(np.arange(players) == np.array(movers)[:, None], values, -values)
