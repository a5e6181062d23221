"""A game in words: the names of its moves, its rules, a drawing, and what the mover may see.

`base` has the interface, and serves any env. Each other module has the games of one kind.
"""

import functools
import pkgutil

from mcps_agents.play.games import Env
from mcps_agents.play.notations.base import Notation

_CLASSIC = "pettingzoo.classic"
# By the class of an env, or one of its bases. Both are named, as they may need an optional package.
NOTATIONS = {
    "mcps_envs.games.hex.HexEnv": "ours:Hex",
    "mcps_envs.games.go.GoEnv": "ours:Go",
    "mcps_envs.games.atari_go.AtariGoEnv": "ours:AtariGo",
    "mcps_envs.games.nogo.NoGoEnv": "ours:NoGo",
    "mcps_envs.games.wargame.WargameEnv": "ours:Wargame",
    "mcps_adapters.openspiel.env.SpielEnv": "openspiel:OpenSpiel",
    f"{_CLASSIC}.chess.chess.raw_env": "chess:Chess",
    f"{_CLASSIC}.connect_four.connect_four.raw_env": "boards:ConnectFour",
    f"{_CLASSIC}.tictactoe.tictactoe.raw_env": "boards:TicTacToe",
    f"{_CLASSIC}.go.go.raw_env": "boards:Go",
    f"{_CLASSIC}.rlcard_envs.leduc_holdem.raw_env": "hidden:Leduc",
    f"{_CLASSIC}.rlcard_envs.texas_holdem.raw_env": "hidden:LimitHoldem",
    f"{_CLASSIC}.rlcard_envs.texas_holdem_no_limit.raw_env": "hidden:NoLimitHoldem",
    f"{_CLASSIC}.hanabi.hanabi.raw_env": "hidden:Hanabi",
    f"{_CLASSIC}.rps.rps.raw_env": "hidden:RockPaperScissors",
}


def notation_of(env: Env) -> Notation:
    """The words for this env's game. They follow the env from one position to the next."""
    kind: type = type(env.unwrapped)
    return _class_for(kind)(env)


@functools.lru_cache(maxsize=1024)
def _class_for(kind: type) -> type[Notation]:
    if hasattr(kind, "action_to_text") and not _is_ours(kind):
        return Notation  # a subclass with names of its own
    names = (NOTATIONS.get(f"{base.__module__}.{base.__qualname__}") for base in kind.__mro__)
    name = next(filter(None, names), None)
    return pkgutil.resolve_name(f"{__name__}.{name}") if name else Notation


def _is_ours(kind: type) -> bool:
    return any(base.__module__.startswith("mcps_envs.") for base in kind.__mro__)
