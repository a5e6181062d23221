"""Checking, on first use, that an env's copies play as their source does.

The real env may not be stepped. So a copy plays a short game and is itself copied on the way, and
both that copy of it and a second one of the real env have to repeat what it did.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mcps_adapters.copying.copies import Copies
from mcps_adapters.errors import CopyError, EnvError
from mcps_adapters.python.envs import EnvSimulator
from mcps_adapters.reading import stock
from mcps_envs import GAME_OVER

MOVES = 40
_FEWEST_MOVES, _SECONDS = 8, 0.25  # a slow env's first game stops once it has had both
_RECOPIED_AFTER = (1, 5)  # moves
# What hooks leave out often shows only in the next move or two, so they get more, short replays.
_RESTORED_AFTER, _SHORT = range(1, 17), 2
_IN_RANDOM_PLAY = (
    "The env fails so under plain random play, here in a copy that does not render. "
    "`mcps check` finds a short game that shows it."
)
_ONLY_IN_COPIES = "This seems to arise only in the planner's copies. "


class Divergence(CopyError):
    """Copies of one position play differently."""


def rehearse(simulator: EnvSimulator, play_on: Callable[[], None] | None = None) -> bool:
    """Raise `Divergence` if copies diverge. Return whether the game lasted long enough to tell.

    `play_on` is called where the first game stops, and is given only in a throw-away process.
    """
    copies, script = simulator.copies, list[Any]()
    sources, deadline = {0: copies}, time.process_time() + _SECONDS
    with simulator.searching():
        with _noting(lambda error: _note_on_first_game(simulator, error, len(script))):
            _begin(simulator, copies, 0)
            while len(script) < MOVES and simulator.player != GAME_OVER:
                if len(script) in (_RESTORED_AFTER if copies.route == "hooks" else _RECOPIED_AFTER):
                    sources[len(script)] = copies.of(simulator.env)
                script.append(_play(simulator, len(script)))
                if len(script) >= _FEWEST_MOVES and time.process_time() > deadline:
                    break
        if play_on:
            play_on()
        try:
            if all(
                _repeats(simulator, source, first, script)
                for first, source in reversed(sources.items())
            ):
                return len(sources) > 1
        except CopyError:
            raise
        except Exception as error:
            raise Divergence(
                f"A second copy of the env raised {error!r}. {copies.advice}"
            ) from error
    raise Divergence(
        f"A copy of the env does not replay like its source. {copies.advice} "
        "Keep any random generator in an attribute, or use those of random and np.random."
    )


@contextlib.contextmanager
def _noting(note: Callable[[Exception], str]) -> Iterator[None]:
    try:
        yield
    except (CopyError, EnvError):  # which name their cause
        raise
    except Exception as error:
        error.add_note(note(error))
        raise


def _note_on_first_game(simulator: EnvSimulator, error: Exception, moves: int) -> str:
    """The env is at fault if its copy could make a move, or fails in a game of its own too."""
    if moves or (simulator.route == "snapshot" and _fails_after_reset(simulator, type(error))):
        return f"{_IN_RANDOM_PLAY} {simulator.advice}".strip()
    return f"{_ONLY_IN_COPIES}{simulator.copies.advice} {simulator.advice}".strip()


def _fails_after_reset(simulator: EnvSimulator, kind: type[Exception]) -> bool:
    """A reset sets up anew whatever the copy has lost."""
    try:
        for turn in range(MOVES):
            if turn == 0 or simulator.player == GAME_OVER:
                env = simulator.copies.fresh(lambda: 0)
                simulator.copies.surroundings.call(stock.reset, env, turn)
                simulator.take_up(env)
            _play(simulator, turn)
    except Exception as error:
        return type(error) is kind
    return False


def _begin(simulator: EnvSimulator, source: Copies, turn: int) -> None:
    simulator.take_up(source.fresh(lambda: turn))


def _repeats(simulator: EnvSimulator, source: Copies, first: int, script: list[Any]) -> bool:
    last = MOVES if first in (0, *_RECOPIED_AFTER) else first + _SHORT
    try:
        _begin(simulator, source, first)
        return all(
            simulator.player != GAME_OVER and _play(simulator, turn) == script[turn]
            for turn in range(first, min(last, len(script)))
        )
    except EnvError:  # such as an empty mask, where the source had moves
        return False


def _fix_dice(simulator: EnvSimulator, env: object, seed: int) -> None:
    dice = simulator.copies.dice
    dice.reseed(lambda: seed, dice.strangers_in(env))


def _play(simulator: EnvSimulator, turn: int) -> Any:
    """Make a move that, dice and all, depends only on `turn`, and return what came of it."""
    _fix_dice(simulator, simulator.env, turn)
    rng = np.random.default_rng([turn, 1])  # unrelated to the dice
    while True:
        legal = simulator.legal_actions()
        rewards = simulator.step(int(legal[int(rng.integers(len(legal)))]))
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
                simulator.copies.surroundings.call(redraw, env, rng)
            _fix_dice(simulator, env, 0)
            simulator.take_up(env)
            seen.add((simulator.player, simulator.outcome()))
    if len(seen) > 1:
        raise ValueError(f"{name} changed what the mover observes. It may redraw only the rest.")
