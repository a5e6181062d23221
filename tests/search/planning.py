"""A planner by its own interface, for tests that look into its tree."""

import math
import time

from mcps_adapters.routes import RouteOptions, Router
from mcps_agents.agents.registry import AGENTS
from mcps_agents.search.budget import Budget
from mcps_agents.search.options import resolve
from mcps_agents.search.planner import Planner
from mcps_envs.native.random import Random


def position_of(env):
    return Router(RouteOptions()).open(env)


def new_planner(name, env, playouts, seed=0, **options):
    kind = AGENTS.get(name, name)
    return Planner(kind, resolve(kind, options), position_of(env), playouts, Random(state=seed))


def whole_budget(planner):
    return Budget(planner.capacity, time.perf_counter, math.inf)


def planned(name, env, playouts, seed=0, **options):
    """A planner that has just searched `env`."""
    planner = new_planner(name, env, playouts, seed, **options)
    planner.plan(env, position_of(env), whole_budget(planner))
    return planner
