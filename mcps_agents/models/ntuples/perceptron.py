"""A network with one hidden layer over binary features, as in NNUE (Nasu, 2018).

Each player has weights of their own, for the positions in which they move.
"""

from typing import Annotated, NamedTuple

import numpy as np

from mcps_agents.models.ntuples.features import WORD, follow
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import (
    LANES,
    Vector,
    aligned,
    lane_sum,
    load,
    lowest_bit,
    popcount,
    repeat,
    store,
    where,
)

LEAK = np.float32(0.05)  # the slope of a unit that is off, so that it can still learn


class Layers(NamedTuple):
    hidden: np.ndarray  # [player, feature, unit]
    output: np.ndarray  # [player, output, unit]


class Perceptron(Struct):
    hidden: Annotated[np.ndarray, np.float32, 3]
    output: Annotated[np.ndarray, np.float32, 3]
    summed: Annotated[np.ndarray, np.uint64, 2]  # [player] -> the features of their last position
    sums: Annotated[np.ndarray, np.float32, 2]  # [player, unit], before the activation
    slopes: Annotated[np.ndarray, np.float32, 1]  # [unit]: how the loss falls as its sum rises

    def __init__(self, layers: Layers) -> None:
        players, features, units = layers.hidden.shape
        super().__init__(
            hidden=layers.hidden,
            output=layers.output,
            summed=np.zeros((players, features // WORD), np.uint64),
            sums=aligned((players, units), np.float32),
            slopes=aligned((units,), np.float32),
        )


@kernel
def look_at(perceptron: Perceptron, player: int, words: np.ndarray) -> None:
    follow(perceptron.hidden[player], perceptron.sums[player], perceptron.summed[player], words)


@kernel
def forget(perceptron: Perceptron, player: int) -> None:
    """Have the next sum begin from nothing, as the weights have changed or rounding adds up."""
    for word in range(perceptron.summed.shape[1]):
        perceptron.summed[player, word] = 0
    for first in range(0, len(perceptron.slopes), LANES):
        store(perceptron.sums, (player, first), 0)


@kernel
def output_of(perceptron: Perceptron, player: int, output: int) -> float:
    total = repeat(np.float32(0))
    for first in range(0, len(perceptron.slopes), LANES):
        sums = load(perceptron.sums, (player, first))
        total += _leaky(sums, sums) * load(perceptron.output, (player, output, first))
    return lane_sum(total)


@kernel
def response(perceptron: Perceptron, player: int, output: int, rates: tuple[float, float]) -> float:
    """How far an error of 1 would move an output, at these rates for the two layers."""
    by_hidden = by_output = repeat(np.float32(0))
    for first in range(0, len(perceptron.slopes), LANES):
        sums = load(perceptron.sums, (player, first))
        slopes, units = (
            _leaky(sums, load(perceptron.output, (player, output, first))),
            _leaky(sums, sums),
        )
        by_hidden, by_output = by_hidden + slopes * slopes, by_output + units * units
    return rates[0] * lane_sum(by_hidden) + rates[1] * lane_sum(by_output)


@kernel
def learn_output(
    perceptron: Perceptron, player: int, output: int, error: float, rate: float
) -> None:
    """Move an output by its error, and leave the error's slopes for `learn_hidden`."""
    for first in range(0, len(perceptron.slopes), LANES):
        sums = load(perceptron.sums, (player, first))
        weights = load(perceptron.output, (player, output, first))
        slopes = load(perceptron.slopes, first) + np.float32(error) * _leaky(sums, weights)
        store(perceptron.slopes, first, slopes)
        step = np.float32(rate * error) * _leaky(sums, sums)
        store(perceptron.output, (player, output, first), weights + step)


@kernel
def learn_hidden(perceptron: Perceptron, player: int, rate: float) -> None:
    """The features that are on share the step, so that it does not grow with their number."""
    summed, rows, slopes = perceptron.summed[player], perceptron.hidden[player], perceptron.slopes
    count = 1
    for bits in summed:
        count += popcount(bits)
    share = np.float32(rate / count)
    for word, bits in enumerate(summed):
        while bits:
            feature, bits = WORD * word + lowest_bit(bits), bits & (bits - np.uint64(1))
            for first in range(0, len(slopes), LANES):
                step = share * load(slopes, first)
                store(rows, (feature, first), load(rows, (feature, first)) + step)
    for first in range(0, len(slopes), LANES):
        store(slopes, first, 0)


@kernel
def _leaky(sums: Vector, values: Vector) -> Vector:
    return where(sums > 0, values, LEAK * values)
