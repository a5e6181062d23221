"""Checking, on first use, that an env's copies play as their source does.

The real env may not be stepped. So a copy plays a short game and is itself copied on the way, and
both that copy of it and a second one of the real env have to repeat what it did.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from mcps_adapters.copying.copies import Copies
from mcps_adapters.errors import CopyError
from mcps_adapters.python.envs import EnvSimulator
from mcps_envs import GAME_OVER

MOVES = 40
_RECOPIED_AFTER = (1, 5)  # moves


def rehearse(simulator: EnvSimulator) -> bool:
    """Raise `CopyError` if copies diverge. Return whether the game lasted long enough to tell."""
    copies = simulator.copies
    with simulator.searching(), _advising(simulator):
        _begin(simulator, copies, 0)
        sources, script = {0: copies}, []
        for turn in range(MOVES):
            if turn in _RECOPIED_AFTER:
                sources[turn] = copies.of(simulator.env)
            script.append(_play(simulator, turn))
            if simulator.player == GAME_OVER:
                break
        if not all(_repeats(simulator, source, first, script) for first, source in sources.items()):
            raise CopyError(
                f"A copy of the env does not replay like its source. {copies.advice} "
                "Keep any random generator in an attribute, or use those of random and np.random."
            )
    return len(sources) > 1


@contextlib.contextmanager
def _advising(simulator: EnvSimulator) -> Iterator[None]:
    try:
        yield
    except CopyError:
        raise
    except Exception as error:
        error.add_note(simulator.advice())
        raise


def _begin(simulator: EnvSimulator, source: Copies, turn: int) -> None:
    simulator.take_up(source.fresh(lambda: turn))


def _repeats(simulator: EnvSimulator, source: Copies, first: int, script: list[Any]) -> bool:
    try:
        _begin(simulator, source, first)
    except ValueError:  # such as an empty mask, where the source had moves
        return False
    return all(
        simulator.player != GAME_OVER and _play(simulator, turn) == script[turn]
        for turn in range(first, len(script))
    )


def _fix_dice(simulator: EnvSimulator, env: object, seed: int) -> None:
    dice = simulator.copies.dice
    dice.reseed(lambda: seed, dice.strangers_in(env))


def _play(simulator: EnvSimulator, turn: int) -> Any:
    """Make a move that, dice and all, depends only on `turn`, and return what came of it."""
    _fix_dice(simulator, simulator.env, turn)
    while True:
        legal = simulator.legal_actions()
        rewards = simulator.step(int(legal[np.random.randint(len(legal))]))
        if not simulator.pending:  # a copy would lose them
            break
    seen = None if simulator.player == GAME_OVER else simulator.outcome()
    return repr(rewards), simulator.player, seen


def check_redraw(simulator: EnvSimulator, draws: int) -> None:
    """Raise if the simulator has a redraw, and it changes what the mover observes."""
    if simulator.redraw is None:
        return
    seen, rng, (redraw, name) = set(), np.random.default_rng(0), simulator.redraw
    with simulator.searching():
        for attempt in range(1 + draws):
            env = simulator.copies.fresh(lambda: 0)
            if attempt:
                redraw(env, rng)
            _fix_dice(simulator, env, 0)
            simulator.take_up(env)
            seen.add((simulator.player, simulator.outcome()))
    if len(seen) > 1:
        raise ValueError(f"{name} changed what the mover observes. It may redraw only the rest.")
