"""A match's game and players as bytes, from which every game gets copies of its own."""

import io
import pickle
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import cloudpickle
import numpy as np

from mcps_adapters.copying.chance import GENERATORS, reseed
from mcps_agents.play import naming, seeding
from mcps_agents.play.games import Env, make_game


def freeze(entrant: object) -> bytes:
    generators: dict[int, object] = {}

    class Freezer(cloudpickle.Pickler):
        def persistent_id(self, value: object) -> None:
            if isinstance(value, GENERATORS):
                generators[id(value)] = value

    file = io.BytesIO()
    freezer = Freezer(file)
    try:
        freezer.dump(entrant)
        freezer.dump(list(generators.values()))  # as references to those inside the entrant
    except Exception as error:
        raise TypeError(
            f"Cannot copy {naming.short_name(entrant)} for each game ({error}). "
            "Pass a function that makes it, or its import path."
        ) from error
    return file.getvalue()


def thaw(frozen: bytes, seed: int) -> Any:
    """A copy with its generators seeded afresh, or it would draw the same numbers in every game."""
    thawer = pickle.Unpickler(io.BytesIO(frozen))
    entrant, generators = thawer.load(), thawer.load()
    seeds = np.random.SeedSequence(seed).generate_state(len(generators)).tolist()
    for generator, own_seed in zip(generators, seeds, strict=True):
        reseed(generator, own_seed)
    return entrant


@contextmanager
def fresh_env(game: bytes, seed: int) -> Iterator[Env]:
    """A new env of a frozen game, with the global generators seeded for as long as it is open."""
    with seeding.seeded(seed), closing(make_game(thaw(game, seed))) as env:
        seeding.seed(seed)  # making the env may have imported code that draws
        yield env
