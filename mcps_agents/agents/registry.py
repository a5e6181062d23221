"""The agents by name."""

from collections.abc import Callable
from typing import Any

from mcps_agents.agents.alphabeta import AlphaBetaAgent
from mcps_agents.agents.levels import LEVELS
from mcps_agents.agents.policy import LearnedPolicy
from mcps_agents.agents.presets import SEARCHES
from mcps_agents.agents.random import RandomAgent
from mcps_agents.agents.strong import StrongAgent
from mcps_agents.specs import parse_spec
from mcps_envs import checks

AGENTS: dict[str, Callable[..., Any]] = {
    "strong": StrongAgent,
    **SEARCHES,
    "alphabeta": AlphaBetaAgent,
    "policy": LearnedPolicy,
    "random": RandomAgent,
    **LEVELS,
}


def make_agent(spec: str, **options: Any) -> Any:
    """The agent that text such as `"grave:playouts=1000,seed=3"` names. Keywords override it."""
    name, written = parse_spec(spec)
    factory = AGENTS[checks.one_of("agent", name.lower(), AGENTS)]
    options = written | options
    checks.options(name, factory, options)
    return factory(**options)
