"""A detector of secrets in a compiled game: two deals that look the same to only one player.

Other envs are not tried so, as a copy's `reset` could change what it shares with the real env.
"""

import weakref
from collections.abc import Iterator

import numpy as np

from mcps_adapters.hidden.secrets import Kind, Secret
from mcps_adapters.reading.layers import name_of
from mcps_envs import GameEnv
from mcps_envs.rules import copy_state

_DEALS = 200
_VERDICTS = weakref.WeakKeyDictionary[type, dict[str, bool]]()  # by a game's class and arguments


def in_deal(env: object) -> Iterator[Secret]:
    if not isinstance(env, GameEnv) or type(env).deal is GameEnv.deal:
        return
    verdicts, arguments = _VERDICTS.setdefault(type(env), {}), env.arguments_as_text()
    if arguments not in verdicts:
        verdicts[arguments] = _deals_a_secret(env)
    if verdicts[arguments]:
        advice = f"Give the rules of {name_of(env)} resample_hidden. Or else: "
        yield Secret(Kind.STATE, name_of(env), "a deal that a player cannot see", advice)


def _deals_a_secret(env: GameEnv) -> bool:
    start, others = env.compiled_start().state, dict[tuple[int, bytes], list[bytes]]()
    for seed in range(_DEALS):
        env.deal(state := copy_state(start), np.random.default_rng(seed))
        try:
            views = [env.planes(state, player).tobytes() for player in range(len(state["rewards"]))]
        except NotImplementedError:
            return False
        if any(others.setdefault(own, views) != views for own in enumerate(views)):
            return True
    return False
