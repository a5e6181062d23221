"""Starting, playing and comparing games."""

import random

import numpy as np

import mcps_envs

STONE_GAMES = ["hex", "go", "atari_go", "nogo"]
GAMES = [*STONE_GAMES, "wargame"]
# A bitboard has 128 bits up to size 11, 256 up to 16, and then 512.
SIZES = [2, 5, 9, 11, 12, 16, 17, 19]


def start(game, moves="", **options):
    env = mcps_envs.make(game, **options)
    env.reset(seed=0)
    for move in moves.split():
        env.step(env.text_to_action(move))
    return env


def is_over(env):
    return not env.agents or env.terminations[env.agent_selection]


def legal(env):
    return np.flatnonzero(env.observe(env.agent_selection)["action_mask"]).tolist()


def play_on(env, moves=10**6, seed=0):
    """Up to `moves` random moves. Returns the env."""
    generator = random.Random(seed)
    while moves and not is_over(env):
        env.step(generator.choice(legal(env)))
        moves -= 1
    return env


def midgame(game, **options):
    env = play_on(start(game, **options), 15)
    assert not is_over(env)
    return env


def view(env):
    """All that PettingZoo's interface shows, as plain data."""
    return {
        "turn": env.agent_selection,
        "agents": list(env.agents),
        "last": env.last(observe=False)[1:4] if env.agents else None,
        "flags": [dict(env.rewards), dict(env.terminations), dict(env.truncations)],
        "masks": {agent: info["action_mask"].tolist() for agent, info in env.infos.items()},
        "seen": [[v.tolist() for v in env.observe(a).values()] for a in env.possible_agents],
    }


def contents(env):
    """For each player, the cells they hold with the stone (1) or hit points on each."""
    planes = env.observe("player_0")["observation"]
    layers = [planes[..., side].ravel() for side in (0, 1)]
    return tuple({int(c): int(layer[c]) for c in np.flatnonzero(layer)} for layer in layers)


def stone_position(game, rows, player=0, **options):
    """An env at a position drawn with X, O and dots, its rows from the top split by spaces."""
    board = np.array([list(row) for row in rows.split()])
    env = start(game, board_size=len(board), **options)
    observation = env.observe("player_0")
    own, other = "XO"[player], "OX"[player]
    observation["observation"][..., :2] = np.dstack([board == own, board == other])
    observation["observation"][..., 2] = player
    observation["action_mask"][:] = 1
    env.load_observation(observation)
    return env
