"""The weights of the cheap model, and their arrays in a file."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from mcps_adapters.game import Game
from mcps_adapters.root import Root
from mcps_agents.models.model import Arrays, Model, numbers, whole_numbers
from mcps_agents.models.ntuples.evaluator import NTupleEvaluator
from mcps_agents.models.ntuples.features import Features
from mcps_agents.models.ntuples.perceptron import Layers
from mcps_agents.models.ntuples.tuples import Tables
from mcps_envs import checks
from mcps_envs.native.vectors import LANES
from mcps_envs.rules import MAX_PLAYERS

MAX_FEATURES = 2**14  # of an observation, and as many of the mask
MAX_TABLE = 2**16  # entries


@dataclass(frozen=True, eq=False, kw_only=True)
class NTuples(Model):
    """A value is the sum of the tuples' and a perceptron's outputs. Another gives the policy.

    There is an output for each player, or only the mover's if it is minus the opponent's.
    """

    name: ClassVar = "n-tuples"

    features: Features
    tables: Tables
    value: Layers
    policy: Layers
    scale: float
    """The return that an output of 1 stands for."""
    is_bounded: bool
    """Whether no return exceeds `scale`. An output then goes through a tanh."""
    discount: float
    has_idle_moves: bool
    glances: bool
    error: float
    """The root mean square of its errors in training, in units of `scale`."""

    @property
    def typical_error(self) -> float:
        return self.error * self.scale

    def evaluator(self, root: Root, game: Game, rows: int) -> NTupleEvaluator:
        evaluator = NTupleEvaluator(self, rows)
        evaluator.watch(root, game)
        return evaluator

    def to_arrays(self) -> dict[str, object]:
        weights = self.tables.entries, *self.value, *self.policy
        stored = self.features._asdict() | self.tables._asdict()
        stored |= {name: vars(self)[name] for name in _SCALARS}
        return stored | {n: w.astype(np.float16) for n, w in zip(_WEIGHTS, weights, strict=True)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        size = checks.integer("size", arrays["size"].item(), 1, MAX_FEATURES)
        features = Features(
            size,
            checks.integer("actions", arrays["actions"].item(), 1, MAX_FEATURES),
            whole_numbers(arrays, "items", size - 1),
            *(arrays[name].astype(np.float32) for name in ("lows", "highs")),
        )
        entries, *layers = (numbers(arrays, name) for name in _WEIGHTS)
        starts = whole_numbers(arrays, "starts", entries.shape[-1])
        model = cls(
            features=features,
            tables=Tables(starts, whole_numbers(arrays, "strides", MAX_TABLE), entries),
            value=Layers(*layers[:2]),
            policy=Layers(*layers[2:]),
            scale=checks.number("scale", arrays["scale"].item(), 1e-18, 1e18),
            is_bounded=checks.flag("is_bounded", arrays["is_bounded"].item()),
            discount=checks.number("discount", arrays["discount"].item(), 0, 1),
            has_idle_moves=checks.flag("has_idle_moves", arrays["has_idle_moves"].item()),
            glances=checks.flag("glances", arrays["glances"].item()),
            error=checks.number("error", arrays["error"].item(), 1e-9, 1e9),
        )
        if not model._fits_together():
            raise ValueError("its arrays do not fit each other")
        return model

    def _fits_together(self) -> bool:
        features, (starts, strides, entries) = self.features, self.tables
        players, outputs, length = entries.shape
        for layers, count in (self.value, outputs), (self.policy, features.actions):
            units = layers.hidden.shape[-1]
            wanted = [(players, features.bits, units), (players, count, units)]
            if units % LANES or [each.shape for each in layers] != wanted:
                return False
        return (
            1 <= players <= MAX_PLAYERS
            and (outputs == players or (outputs, players) == (1, 2))
            and length > 0
            and 1 <= len(features.items) <= MAX_FEATURES
            and features.items.shape == features.lows.shape == features.highs.shape
            and features.items.ndim == starts.ndim == 1
            and strides.shape == (features.observed, len(starts))
        )


_SCALARS = "scale", "is_bounded", "discount", "has_idle_moves", "glances", "error"
_WEIGHTS = "entries", "value_hidden", "value_output", "policy_hidden", "policy_output"
