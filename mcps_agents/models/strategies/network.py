"""A strategy for games too large for a table: a network with two hidden layers, over a `Memory`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mcps_adapters.information.state import InformationState
from mcps_agents.models.model import Arrays, numbers, whole_numbers
from mcps_agents.models.strategies.memory import MOST_LEVELS, Layout, Memory
from mcps_agents.models.strategies.strategy import Mixture, Strategy
from mcps_envs import checks
from mcps_envs.native.compiler import fixed_entry, kernel
from mcps_envs.rules import MAX_ACTIONS, MAX_PLAYERS

# The outputs after the actions' logits. AGAIN is added to the logit of each move that was made
# before, so that what is learned about repeating one move holds for all.
AGAIN, VALUE = -2, -1
LAYERS = 3


@dataclass(eq=False)
class Network(Strategy):
    name, reads_numbers = "network", True

    memory: Memory
    gains: np.ndarray  # [input]: its factor
    layers: list[np.ndarray]  # each has a row for each of its inputs, and then the biases
    scale: float  # the return that a value of 1 stands for
    repeats: bool  # whether a player has been shown the same at two turns in a row

    def __post_init__(self) -> None:
        self.actions = self.memory.actions

    def prepare(self) -> None:
        self.mixture(InformationState(0, (), [0]))

    def mixture(self, state: InformationState) -> Mixture:
        inputs, odds = self.memory.inputs(state), np.empty(len(state.legal))
        first, second, third = self.layers
        scratch = np.empty(first.shape[1] + second.shape[1] + third.shape[1], np.float32)
        value = _think(self.memory.layout, inputs, self.gains, first, second, third, scratch, odds)
        return Mixture(odds, value * self.scale)

    def knows(self, state: InformationState) -> bool:
        return self.repeats or state.before is None or state.before.view != state.view

    def to_arrays(self) -> dict[str, object]:
        layers = {f"layer{number}": layer for number, layer in enumerate(self.layers)}
        own = {"gains": self.gains, "scale": self.scale, "repeats": self.repeats}
        return self.memory.__getstate__() | layers | own

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        levels = whole_numbers(arrays, "levels", MOST_LEVELS)
        memory = Memory(
            checks.integer("players", arrays["players"].item(), 1, MAX_PLAYERS),
            checks.integer("actions", arrays["actions"].item(), 1, MAX_ACTIONS),
            arrays["lows"].astype(np.int32, order="C"),
            levels,
            bool(arrays["remembers"].item()),
        )
        if not (levels.ndim == 1 and levels.shape == memory.lows.shape):
            raise ValueError("lows and levels must be flat, and have the same length")
        gains, width = arrays["gains"].astype(np.float32, order="C"), memory.layout.size
        if gains.shape != (width,) or not np.isfinite(gains).all():
            raise ValueError(f"gains must hold {width:,} finite numbers")
        layers = [numbers(arrays, f"layer{number}") for number in range(LAYERS)]
        for layer in layers:
            if layer.ndim != 2 or len(layer) != width + 1:
                raise ValueError("its layers do not fit each other")
            width = layer.shape[1]
        if width != memory.actions + 2:
            raise ValueError("its last layer does not fit the actions")
        scale = checks.number("scale", arrays["scale"].item(), 0, 1e30)
        return cls(memory, gains, layers, scale, bool(arrays["repeats"].item()))


@fixed_entry
def _think(
    at: Layout,
    inputs: np.ndarray,
    gains: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    third: np.ndarray,
    scratch: np.ndarray,
    odds: np.ndarray,
) -> float:
    """Fill `odds` for the legal actions, and return the value."""
    middle, end = first.shape[1], first.shape[1] + second.shape[1]
    lower, upper, outputs = scratch[:middle], scratch[middle:end], scratch[end:]
    for unit in range(len(lower)):
        lower[unit] = first[len(inputs), unit]
    for row in range(len(inputs)):
        if inputs[row] != 0:
            _add_row(lower, first[row], inputs[row] * gains[row])
    _rectified_layer(lower, second, upper)
    _rectified_layer(upper, third, outputs)
    count, most, total = 0, -np.inf, 0.0
    for action in range(at.actions):
        if inputs[at.legal + action] and count < len(odds):
            was_tried = at.size > at.last and inputs[at.tried + action] != 0
            odds[count] = outputs[action] + was_tried * outputs[len(outputs) + AGAIN]
            count, most = count + 1, max(most, odds[count])
    for place in range(count):
        odds[place] = np.exp(odds[place] - most)
        total += odds[place]
    for place in range(count):
        odds[place] /= total
    return outputs[len(outputs) + VALUE]


@kernel
def _rectified_layer(inputs: np.ndarray, layer: np.ndarray, outputs: np.ndarray) -> None:
    for unit in range(len(outputs)):
        outputs[unit] = layer[len(inputs), unit]
    for row in range(len(inputs)):
        if inputs[row] > 0:
            _add_row(outputs, layer[row], inputs[row])


@kernel
def _add_row(sums: np.ndarray, row: np.ndarray, factor: float) -> None:
    for unit in range(len(sums)):
        sums[unit] += factor * row[unit]
