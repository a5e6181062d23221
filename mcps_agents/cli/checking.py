"""The command that checks a game, or a port against its env."""

import functools
import sys
from typing import Annotated

from typer import Option

from mcps_agents.agents.registry import make_agent
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.checking.report import Check, Failed
from mcps_agents.checking.route import describe_route
from mcps_agents.cli.common import Game
from mcps_agents.play.games import make_game
from mcps_envs import checks


def check(
    game: Game,
    against: Annotated[
        str | None, Option(help="The env that the game is a port of, named in the same way.")
    ] = None,
    games: Annotated[int, Option(help="The random games of each step.")] = 100,
    max_moves: Annotated[int, Option(help="Stop a game after this many.")] = 1_000,
    observations: Annotated[bool, Option(help="Whether to check observations.")] = True,
    agent: Annotated[str, Option(help="The search agent whose route is timed.")] = "strong",
    seed: Annotated[int, Option(help="Fixes the games.")] = 0,
) -> None:
    """Check a game's rules, or compare a port with its env, and time the route."""
    say = functools.partial(print, flush=True)
    steps = Check(
        make=functools.partial(make_game, game),
        games=checks.integer("--games", games, 1, 10**9),
        max_moves=checks.integer("--max-moves", max_moves, 1, 10**9),
        seed=checks.integer("--seed", seed, 0, 2**31 - 1),
        observes=observations,
        say=say,
    )
    if not isinstance(searcher := make_agent(agent), SearchAgent):
        raise ValueError(f"--agent must be a tree search, such as strong, not {agent}.")
    names = [game] if against is None else [game, against]
    try:
        steps.run(None if against is None else make_game(against))
    except Failed as failure:
        sys.exit(f"Failed: {failure}")
    for name in names:
        say(describe_route(make_game(name), searcher, seed))
