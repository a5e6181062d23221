"""Playouts that are not uniformly random: the game's own, or those of a user's policy."""

from collections.abc import Callable

from mcps_agents.search.extension import Extension, Setup
from mcps_agents.search.options import OptionSet, option
from mcps_envs import checks


def _policy(name: str, value: object) -> object:
    return value if callable(value) else checks.one_of(name, value, ("random", "mast"))


class Options(OptionSet):
    knowledge: bool = option(False, checks.flag)
    playout_policy: str | Callable[..., int] | None = option(None, _policy)


class Playouts(Extension[Options]):
    def __init__(self, options: Options, setup: Setup) -> None:
        policy = options.playout_policy
        setup.game.informed = bool(options.knowledge) and policy != "random"
        setup.game.policy = policy if callable(policy) else None
