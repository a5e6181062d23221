"""A planner by its own interface, for tests that look into its tree."""

import math
import time

from mcps_adapters.routes import RouteOptions, Router
from mcps_agents import make_agent
from mcps_agents.search.budget import Budget


def position_of(env):
    return Router(RouteOptions()).open(env)


def begin(name, env, playouts, seed=0, **options):
    """A move that is yet to be searched."""
    searcher = make_agent(name, playouts=playouts, seed=seed, **options).searcher
    return searcher.begin([searcher.open(env)])


def whole_budget(planner):
    return Budget(planner.capacity, time.perf_counter, math.inf)


def planned(name, env, playouts, seed=0, **options):
    """A planner that has just searched `env`."""
    return begin(name, env, playouts, seed, **options).make()[0].planner
