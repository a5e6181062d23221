"""What a search asks of anything that gives priors and values."""

import math
from typing import Annotated, Self

import numpy as np

from mcps_adapters.frame import Frame
from mcps_adapters.game import Game
from mcps_envs.native.compiler import copy_bytes, entry, kernel
from mcps_envs.native.structs import Method, Struct
from mcps_envs.native.vectors import (
    LANES,
    aligned,
    lane_sum,
    load,
    padded,
    repeat,
    store,
    to_bits,
    where,
)

EVEN_SHARE = 0.04  # of a model's priors, so that a search finds even a move that it is blind to
OVERFLOW = "The model's numbers overflow, so its weights are damaged."


class Evaluator(Struct):
    """It answers for a batch of positions, one in each row.

    The search calls `show` and fills `masks` for each row, and then calls `evaluate`.
    """

    shows_compiled = False  # whether `show` is machine code
    compiled = False  # whether `evaluate` is too
    has_repeats = False  # whether one position may come in several rows

    show: Method  # (game, row): take in what the game's mover sees
    evaluate: Method  # (rows): fill `priors`, `values` and `value_columns` for the first rows
    masks: Annotated[np.ndarray, np.int8, 2]  # [row, action]
    priors: Annotated[np.ndarray, np.float64, 2]  # [row, action], on any scale
    values: Annotated[np.ndarray, np.float64, 2]  # [row, player]: the return still to come
    value_columns: int  # 1 if only the mover's value is given, and 0 if none is
    needs_priors: bool  # a search that reads none clears this, and may get its values sooner
    even_share: float  # of the priors that `softmax` gives
    is_repeatable: bool  # if set, not even the rounding of an answer depends on earlier calls

    def __init__(self, rows: int, actions: int, players: int, **fields: object) -> None:
        super().__init__(
            masks=aligned((rows, padded(actions)), np.int8),
            priors=aligned((rows, padded(actions)), np.float64),
            values=np.zeros((rows, players)),
            needs_priors=True,
            even_share=EVEN_SHARE,
            **fields,
        )

    def forget(self) -> None:
        """From here on, round as a new one would."""

    def share_answers(self, other: Self) -> None:
        """Use what another thread's evaluator of the same model remembers, if this kind does."""


class Uniform(Evaluator):
    """Even priors and no values, for a search that only adds noise to its root."""

    def __init__(self, game: Game, rows: int) -> None:
        super().__init__(rows, game.frame.num_actions, game.frame.num_players)
        priors, self.shows_compiled = self.priors, game.compiled
        self.show, self.evaluate = game.method(_ignore, self, 0), lambda rows: priors.fill(1)


@entry
def _ignore(evaluator: Evaluator, game: Game, row: int) -> None:
    pass


@kernel
def evaluate_shown(evaluator: Evaluator, frame: Frame) -> None:
    """Answer in the first row, for the one position that was shown there."""
    copy_bytes(evaluator.masks[0], frame.legal[: evaluator.masks.shape[1]])
    evaluator.evaluate(np.int64(1))


@kernel
def softmax(evaluator: Evaluator, row: int) -> None:
    """Turn the logits in a row of `priors` into the priors of its legal moves."""
    priors, legal, best, total, moves = evaluator.priors[row], evaluator.masks[row], -np.inf, 0.0, 0
    for action, logit in enumerate(priors):
        best = max(best, logit) if legal[action] else best
    for action, logit in enumerate(priors):
        priors[action] = math.exp(np.float32(logit - best)) if legal[action] else 0.0
        total, moves = total + priors[action], moves + (legal[action] != 0)
    if not total >= 1:
        raise ValueError(OVERFLOW)
    even_share = evaluator.even_share
    for action, odds in enumerate(priors):
        if legal[action]:
            priors[action] = (1 - even_share) * odds / total + even_share / moves


@kernel
def normalize_priors(evaluator: Evaluator, row: int) -> None:
    """Make a row's priors sum to 1 over its legal moves. If those are all zero, make them even."""
    masks, priors = evaluator.masks[row], evaluator.priors[row]
    totals, moves, is_wrong = repeat(0.0), repeat(0.0), False
    for first in range(0, len(masks), LANES):
        is_legal = load(masks, first) != 0
        prior = where(is_legal, load(priors, first), 0.0)
        totals, moves = totals + prior, where(is_legal, moves + 1, moves)
        is_wrong |= to_bits(prior < 0) != 0
    total = lane_sum(totals)
    if is_wrong or not total < np.inf:
        raise ValueError(
            "The evaluator's priors hold NaN, infinity or a negative number for a legal move. "
            "They must be probabilities, not logits."
        )
    for first in range(0, len(masks), LANES):
        prior = load(priors, first) / total if total > 0 else repeat(1 / lane_sum(moves))
        store(priors, first, where(load(masks, first) != 0, prior, 0.0))


def checked_answer(evaluator: Evaluator) -> None:
    """From Python, answer for the one position that was shown, and raise if the answer is bad."""
    evaluator.evaluate(1)
    _check_answer(evaluator)


@entry
def _check_answer(evaluator: Evaluator) -> None:
    normalize_priors(evaluator, 0)
    for player in range(evaluator.value_columns):
        estimated_return(evaluator, 0, player, player, (0.0, 1.0, 0.0))


@kernel
def estimated_return(
    evaluator: Evaluator, row: int, mover: int, player: int, so_far: tuple[float, float, float]
) -> float:
    """A player's return since the root.

    `so_far` has what they have earned, what discounting leaves of the rest, and `max_return`.
    """
    earned, weight, most = so_far
    value = evaluator.values[row, player % evaluator.value_columns]
    if not abs(value) <= 1e18:
        raise ValueError("The evaluator's values hold NaN, infinity or a number beyond 1e18.")
    if evaluator.value_columns == 1 and player != mover:
        value = -value
    return min(max(earned + weight * value, -most), most)
