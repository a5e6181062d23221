"""Telling a player's own fault, which forfeits a game, from one of the env, a server or us."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from mcps_adapters.copying.containment.surroundings import Surroundings
from mcps_adapters.errors import EnvError
from mcps_agents.gtp.client import EngineError
from mcps_agents.models.function import FunctionEvaluator
from mcps_agents.players.text.player import NoReply

DIED, TOO_SLOW = "Its process died.", "It was still"
_OUR_AGENTS = ("mcps_agents.agents.", "mcps_agents.arena.rating.")
_BUGS = (LookupError, AttributeError, AssertionError, ArithmeticError, NameError)


def is_our_agent(agent: object) -> bool:
    return type(agent).__module__.startswith(_OUR_AGENTS)


def is_players_fault(error: BaseException) -> bool:
    """False for what our agents raise, even from their copy of the env, but for an evaluator."""
    if isinstance(error, ConnectionError) and not isinstance(error, BrokenPipeError):
        return False  # a server is down, whereas a broken pipe is a player's own program dying
    modules = [_module(frame) for frame, _ in traceback.walk_tb(error.__traceback__)]
    ours = [module for module in modules if module.startswith(("mcps_agents.", "mcps_adapters."))]
    callers = [module for module in ours if module != Surroundings.__module__]
    if callers[-1] == FunctionEvaluator.__module__:
        return True
    if isinstance(error, _BUGS) and modules[-1] in ours:
        return False
    return not isinstance(error, EnvError) and not any(m.startswith(_OUR_AGENTS) for m in modules)


@contextmanager
def calls_to_our_agents() -> Iterator[list[str]]:
    """Yield a list that fills if the block runs one of our agents or bots, even a wrapped one."""
    calls: list[str] = []

    def note(frame: FrameType, *_: object) -> None:
        if _module(frame).startswith((*_OUR_AGENTS, "mcps_agents.players.bots")):
            calls.append(_module(frame))
            sys.setprofile(None)

    if sys.getprofile():  # a profiler has the hook, so we cannot tell
        yield ["unknown"]
        return
    sys.setprofile(note)
    try:
        yield calls
    finally:
        sys.setprofile(None)


def too_slow(stage: str, seconds: float) -> str:
    return f"{TOO_SLOW} {stage} after {seconds:g} s."


def explain(error: BaseException) -> str:
    if isinstance(error, EngineError | EnvError | NoReply):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(place.filename).name}, line {place.lineno}"
    return f"{type(error).__name__}: {message(error)} ({where})"


def message(error: BaseException | None) -> str:
    try:
        return str(error)
    except Exception:  # the player's exception has a broken __str__
        return "no message"


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
