"""Which route a game gets, why, and how fast it is."""

import time
import warnings

from mcps_adapters.reading import stock
from mcps_adapters.reading.layers import Env, name_of
from mcps_agents.agents.search_agent import SearchAgent

_SECONDS = 0.5
_WHAT = {
    "compiled": "Its rules run as machine code.",
    "twin": "A compiled twin stands in for it.",
    "openspiel": "Playouts step clones of its state from Python.",
    "hooks": "Playouts step it in Python, and go back by its clone_state and restore_state.",
    "snapshot": "Playouts step copies of it in Python.",
}


def describe_route(env: Env, agent: SearchAgent, seed: int) -> str:
    stock.reset(env, seed)
    route = agent.search(env, playouts=1).route  # which compiles
    playouts, seconds, deadline = 0, 0.0, time.perf_counter() + _SECONDS
    while not playouts or time.perf_counter() < deadline:  # a proof ends a search early
        with warnings.catch_warnings():  # the report gives the rate itself
            warnings.filterwarnings("ignore", "This env is so slow")
            found = agent.search(env, seconds=_SECONDS)
        playouts, seconds = playouts + found.playouts, seconds + found.seconds
    rate = playouts / max(seconds, 1e-6)
    _, refusals = agent.searcher.router.explain(env)
    lines = [
        f"{name_of(env)} takes the route {route!r}, at {rate:,.{0 if rate >= 10 else 1}f} playouts "
        f"a second from its start. {_WHAT[route]}",
        *(f"  Not {name!r}, as {refusal.reason}." for name, refusal in refusals.items()),
    ]
    return "\n".join(lines)
