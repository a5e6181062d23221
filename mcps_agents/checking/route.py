"""Which route a game gets, why, and how fast it is."""

import time
from typing import Any

from mcps_adapters import twins
from mcps_adapters.openspiel.route import seat_in
from mcps_adapters.reading import stock
from mcps_adapters.reading.layers import layers, peel
from mcps_adapters.twins import ports
from mcps_agents.agents.search_agent import SearchAgent
from mcps_envs import GameEnv

_SECONDS = 0.5
_WHAT = {
    "compiled": "Its rules run as machine code.",
    "twin": "A compiled twin stands in for it.",
    "openspiel": "Playouts step clones of its state from Python.",
    "hooks": "Playouts step it in Python, and go back by its clone_state and restore_state.",
    "snapshot": "Playouts step copies of it in Python.",
}


def describe_route(env: Any, agent: SearchAgent, seed: int) -> str:
    stock.reset(env, seed)
    route = agent.search(env, playouts=1).route  # which compiles
    playouts, seconds, deadline = 0, 0.0, time.perf_counter() + _SECONDS
    while not playouts or time.perf_counter() < deadline:  # a proof ends a search early
        found = agent.search(env, seconds=_SECONDS)
        playouts, seconds = playouts + found.playouts, seconds + found.seconds
    rate = playouts / max(seconds, 1e-6)
    words = [
        f"{ports.name_of(env)} takes the route {route!r}, at "
        f"{rate:,.{0 if rate >= 10 else 1}f} playouts a second from its start.",
        _WHAT.get(route),
        None if found.compiled else f"It is not compiled, as {_obstacle(env, agent)}.",
    ]
    return " ".join(filter(None, words))


def _obstacle(env: Any, agent: SearchAgent) -> str:
    options, (core, as_shipped), base = agent.searcher.router.options, peel(env), [*layers(env)][-1]
    by_options = "the agent's options need Python"
    if seat_in(env):
        return "its rules are OpenSpiel's"
    if port := ports.registered(env):
        return port.obstacle(env, options.observes, not options.allow_peeking) or by_options
    if not (isinstance(base, GameEnv) or twins.exists_for(base)):
        return "it is no GameEnv and has no twin (see docs/porting.md)"
    if core is not base:
        return f"a wrapper could change its rules, from {type(core).__name__} inwards"
    if not as_shipped:
        return "a subclass or a patch replaces step, observe or a method that they use"
    if not isinstance(base, GameEnv):
        return "its twin does not take these settings, or this release"
    first = base.compiled_start()
    if not first.coding.compiled:
        return "its move_coding is not compiled: decorate it with numba.njit"
    if first.rules.resample_hidden and not first.observer:
        return "it hides information, and its planes() stands in place of the rules' observe"
    return by_options
