"""The command that fills the cache of machine code."""

from contextlib import closing
from typing import Annotated

from typer import Argument, Option

import mcps_envs
from mcps_agents.agents.base import Agent
from mcps_agents.play.games import Env, make_game
from mcps_agents.players.named import make_player
from mcps_agents.rl.vector.env import OpponentVectorEnv
from mcps_envs.native.cache import cache_folder

AGENTS = ["random", "mcps", "level3", "strong"]  # all levels have the same machine code


def compile(
    games: Annotated[
        list[str] | None, Argument(help="Games such as hex:board_size=13. By default, all five.")
    ] = None,
    agent: Annotated[
        list[str] | None,
        Option(help="Give it for each agent. By default mcps, strong and the levels."),
    ] = None,
    vector: Annotated[bool, Option("--vector", help="For OpponentVectorEnv too.")] = False,
) -> None:
    """Compile now what later processes would compile before their first move."""
    envs = {game: make_game(game) for game in games or mcps_envs.GAMES}
    agents = [make_player(spec) for spec in agent or AGENTS]
    for game, env in envs.items():
        with closing(env):
            for each in agents:
                _first_move(env, each)
                if vector:
                    _first_step(game, each)
        print(f"Compiled {game}")
    if not any(cache_folder().glob("*.nbc")):
        raise OSError(f"Nothing was saved in {cache_folder()}. Set NUMBA_CACHE_DIR.")
    print(f"The cache is in {cache_folder()}")


def _first_move(env: Env, agent: Agent) -> None:
    env.reset(seed=0)
    if isinstance(env, mcps_envs.GameEnv):
        env.last()
        env.step(agent.act(env))
    elif hasattr(agent, "prepare"):
        agent.prepare(env)


def _first_step(game: str, opponent: Agent) -> None:
    with closing(OpponentVectorEnv(game, 2, opponent=opponent)) as envs:
        envs.reset(seed=0)
        envs.step(envs.action_masks().argmax(axis=1))
