"""The options `random_moves` and `temperature`, which make an agent vary its moves."""

import functools

import numpy as np

from mcps_agents.search.storage.tree import NO_MOVE
from mcps_envs.native.compiler import fixed_entry, kernel
from mcps_envs.native.random import Random, random_flag, uniform
from mcps_envs.rules import new_flags


@kernel
def random_move(legal: np.ndarray, chance: float, rng: Random) -> int:
    """With this chance, any of the moves in a padded mask. Otherwise NO_MOVE."""
    return random_flag(legal, len(legal), rng) if chance and uniform(rng) < chance else NO_MOVE


@kernel
def draw(weights: np.ndarray, temperature: float, rng: Random) -> int:
    """An action, with odds of its weight to the power of 1 / temperature."""
    most, total, chosen = 0.0, 0.0, NO_MOVE
    for weight in weights:
        most = max(most, weight)
    for action, weight in enumerate(weights):
        if weight > 0:
            odds = (weight / most) ** (1 / temperature)
            total += odds
            if uniform(rng) * total < odds:  # which leaves each with its share of the final total
                chosen = action
    return chosen


# The same for Python to call
quick_random_move = fixed_entry(lambda legal, chance, rng: random_move(legal, chance, rng))
quick_draw = fixed_entry(lambda weights, temperature, rng: draw(weights, temperature, rng))


@functools.cache
def prepare() -> None:
    """Compile now, and not while a move's clock runs."""
    quick_random_move(new_flags(1), 0.0, Random())
    quick_draw(np.ones(1), 1.0, Random())
