"""The exact values of small games, from the plain referees and not from the compiled rules."""

import collections
import copy
import random

from tests.envs.playing import start
from tests.envs.referees import referee_for

_KNOWN = {}
# The history heuristic: a move that often won is tried first, which changes no value.
_WINS = collections.defaultdict(collections.Counter)


def after(referee, action):
    child = copy.copy(referee)
    child.play(action)
    return child


def move_value(referee, action):
    """What a move is worth to the mover."""
    child = after(referee, action)
    if child.result is not None:
        return child.result * (1 - 2 * referee.player)
    key = type(child), child.size, child.stones
    if key not in _KNOWN:
        wins = _WINS[type(child), child.size, child.player]
        replies = sorted(child.legal(), key=wins.__getitem__, reverse=True)
        winner = next((reply for reply in replies if move_value(child, reply) > 0), None)
        wins[winner] += len(replies) ** 2
        _KNOWN[key] = 1 if winner is None else -1
    return _KNOWN[key]


def move_values(referee):
    return {action: move_value(referee, action) for action in referee.legal()}


def wins_in_one(referee):
    if referee.result is not None:
        return set()
    return {a for a in referee.legal() if after(referee, a).result == 1 - 2 * referee.player}


def random_positions(game, size, count, least, most):
    """Unfinished games of `least` to `most` random moves, each as an env and its referee."""
    generator = random.Random(game)
    while count:
        env = start(game, board_size=size)
        referee, moves = referee_for(env), generator.randint(least, most)
        while referee.result is None and len(env.moves) < moves:
            action = generator.choice(sorted(referee.legal()))
            env.step(action)
            referee.play(action)
        if referee.result is None:
            count -= 1
            yield env, referee


def maze_values(maze, rng, line=()):
    """For each move after `line`, all returns, if every player always maximises their own."""

    def replay(moves):
        maze.restart(rng)
        for move in moves:
            maze.step(move)

    replay(line)
    values = {}
    for action in maze.legal_actions():
        replay((*line, action))
        mover, values[action] = maze.player, maze.returns
        if mover >= 0:
            options = maze_values(maze, rng, (*line, action)).values()
            values[action] = max(options, key=lambda returns: returns[mover])
    return values
