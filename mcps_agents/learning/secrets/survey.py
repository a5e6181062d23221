"""A first network for a game, shaped and scaled by some random episodes."""

import itertools
import time
import warnings

import numpy as np

from mcps_adapters.information.recall import spiel_seat
from mcps_adapters.information.state import InformationState, numbers_of
from mcps_adapters.openspiel.information import tells_all
from mcps_agents.learning.learner import Unsuited
from mcps_agents.learning.secrets.episodes import UNFOLLOWED, Episodes
from mcps_agents.models.strategies.memory import MOST_LEVELS, Memory
from mcps_agents.models.strategies.network import Network

MOST_INPUTS = 16_384
_WIDTH = 128
_TURNS, _SECONDS, _MOST_NUMBERS = 4_000, 3.0, 2**23


def first_network(episodes: Episodes, rng: np.random.Generator) -> tuple[Network, bool]:
    """It also tells whether the players' interests differ."""
    seat = spiel_seat(episodes.env)
    remembers = not (seat and tells_all(seat.env.get_game()))
    if not episodes.can_be_followed(rng):
        warnings.warn(
            f"The network will have no memory of this env, as {UNFOLLOWED}.", stacklevel=1
        )
        remembers = False
    actions = max(each.size for each in episodes.numberings)
    states, returns, deadline = list[InformationState](), [], time.thread_time() + _SECONDS
    numbers = 0
    while not states or (
        len(states) < _TURNS and numbers < _MOST_NUMBERS and time.thread_time() < deadline
    ):
        for state, _ in episodes.play(lambda state: int(rng.choice(state.legal))):
            _check_size((count := len(numbers_of(state.seen))) + actions)
            numbers += count
            states.append(state)
        returns.append(episodes.returns)
    memory = Memory(episodes.players, actions, *_levels(states), remembers)
    _check_size(size := memory.layout.size)
    inputs = np.array([memory.inputs(state) for state in states[: _MOST_NUMBERS // size]], float)
    # An input's usual size, when it is not zero, becomes 1.
    sizes = np.sqrt(np.square(inputs).sum(0) / np.maximum(np.count_nonzero(inputs, 0), 1))
    gains = (1 / np.where(sizes > 1e-9, sizes, 1)).astype(np.float32)
    active = float(np.count_nonzero(inputs, 1).mean())
    shapes = itertools.pairwise([size, _WIDTH, _WIDTH, actions + 2])
    spreads = active**-0.5, (2 / _WIDTH) ** 0.5, 0.01 / _WIDTH**0.5
    layers = [
        np.vstack([rng.normal(0, spread, shape), np.zeros(shape[1])]).astype(np.float32)
        for shape, spread in zip(shapes, spreads, strict=True)
    ]
    scale = float(np.sqrt(np.square(returns).mean())) or 1.0
    if not np.isfinite(scale):
        raise Unsuited("it pays a reward that is not a finite number")
    repeats = any(state.before and state.before.view == state.view for state in states)
    return Network(memory, gains, layers, scale, repeats), bool(np.ptp(returns, axis=1).any())


def _levels(states: list[InformationState]) -> tuple[np.ndarray, np.ndarray]:
    """A whole number with a few values also gets a flag for each, as it may name a card."""
    rows = [numbers_of(state.seen) for state in states]
    table = np.zeros((len(rows), max(map(len, rows))))
    for row, numbers in zip(table, rows, strict=True):
        row[: len(numbers)] = np.where(abs(numbers) < 1e9, numbers, 0.5)
    lows, counts = table.min(0), np.ptp(table, axis=0) + 1
    has_flags = (table == table.round()).all(0) & (counts > 2) & (counts <= MOST_LEVELS)
    return (lows * has_flags).astype(np.int32), (counts * has_flags).astype(np.int32)


def _check_size(inputs: int) -> None:
    if inputs > MOST_INPUTS:
        raise Unsuited(f"its observations and actions need over {MOST_INPUTS:,} inputs")
