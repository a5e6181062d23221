"""The games by name, here and in PettingZoo's registry."""

from typing import Any

import pettingzoo

from mcps_envs import checks
from mcps_envs.env import GameEnv
from mcps_envs.games.atari_go import AtariGoEnv
from mcps_envs.games.go import GoEnv
from mcps_envs.games.hex import HexEnv
from mcps_envs.games.nogo import NoGoEnv
from mcps_envs.games.wargame import WargameEnv

GAMES: dict[str, type[GameEnv]] = {
    game.name: game for game in (HexEnv, GoEnv, AtariGoEnv, NoGoEnv, WargameEnv)
}


def make(name: str, **options: Any) -> GameEnv:
    """A new env of one of `GAMES`, such as `"hex"`."""
    game = GAMES[checks.one_of("game", name, GAMES)]
    checks.options(name, game, options)
    return game(**options)


def register_games() -> None:
    if hasattr(pettingzoo, "register"):  # from PettingZoo 1.27
        for name in GAMES:
            pettingzoo.register("aec", f"mcps/{name}-v0", make, kwargs={"name": name})
