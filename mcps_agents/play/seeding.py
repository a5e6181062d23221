"""Seeding the global generators of `random`, NumPy and PyTorch for the length of a game."""

import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from mcps_adapters.copying.chance import global_generators

_lock = threading.Lock()
_games = 0  # that are being played in this process
_restore: dict[object, Callable[[], object]] = {}


def torch_generators() -> list[Any]:
    """Those that exist already: we neither import PyTorch nor start CUDA."""
    torch = sys.modules.get("torch")
    if torch is None or not hasattr(torch, "default_generator") or not hasattr(torch, "cuda"):
        return []
    return [torch.default_generator, *torch.cuda.default_generators]


def torch_states() -> list[object]:
    states = (generator.get_state() for generator in torch_generators())
    return [state.numpy().tobytes() if hasattr(state, "numpy") else state for state in states]


@contextmanager
def seeded(*entropy: int) -> Iterator[None]:
    """Seed the generators for the block, and then put the caller's back.

    Where games overlap in threads, the last to end puts back what the first one found.
    """
    global _games
    with _lock:
        _games += 1
    try:
        seed(*entropy)
        yield
    finally:
        with _lock, global_generators.setting():
            _games -= 1
            while _restore and not _games:
                _restore.popitem()[1]()


def seed(*entropy: int) -> None:
    """Seed the generators again, inside a `seeded` block."""
    # The spawn key keeps these streams apart from any that an env or a player makes of its seed.
    seeds = np.random.SeedSequence(entropy, spawn_key=[1]).generate_state(3).tolist()
    with _lock, global_generators.setting():
        if not _restore:
            _restore[random] = partial(random.setstate, random.getstate())
            _restore[np.random] = partial(np.random.set_state, np.random.get_state(legacy=False))
        random.seed(seeds[0])
        np.random.seed(seeds[1])
        for number, generator in enumerate(torch_generators()):
            if generator not in _restore:
                _restore[generator] = partial(generator.set_state, generator.get_state())
            generator.manual_seed(seeds[2] + number)
