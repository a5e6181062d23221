"""The envs by other authors that outside.py plays, each made as its own manual makes it.

An env has a secret if later play depends on state that the mover cannot infer from its own
observations. Each `secret` below was read from the env's source, and not from what an agent does.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import pettingzoo.utils

from mcps_adapters import RememberMask, TakeTurns


@dataclass(frozen=True)
class Outsider:
    package: str
    """Its name on PyPI and the version whose source was read, as pip takes them."""
    make: Callable[[], Any]
    secret: str = ""
    """What the mover cannot know. It is empty for an open env."""
    reset_options: dict[str, Any] | None = None


def registered(name: str, **options: object) -> Callable[[], gymnasium.Env]:
    return lambda: gymnasium.make(name, **options)


def call(path: str, **options: object) -> Callable[[], Any]:
    module, _, name = path.partition(":")
    return lambda: getattr(importlib.import_module(module), name)(**options)


def with_old_selector(make: Callable[[], Any]) -> Callable[[], Any]:
    """Older envs import the class `AgentSelector` under the name that its module has now."""

    def make_with_old_name() -> Any:
        module = importlib.import_module("pettingzoo.utils.agent_selector")
        selector = getattr(module, "AgentSelector", None) or module.agent_selector
        pettingzoo.utils.agent_selector = module.agent_selector = selector
        return make()

    return make_with_old_name


def masked(name: str) -> Callable[[], gymnasium.Env]:
    return lambda: RememberMask(gymnasium.make(name))


def for_two(make: Callable[[], Any], who_moves: str, reward_to: object) -> Callable[[], TakeTurns]:
    return lambda: TakeTurns(make(), who_moves, reward_to)


def door_key_in_full_view() -> gymnasium.Env:
    from minigrid.wrappers import FullyObsWrapper

    return FullyObsWrapper(gymnasium.make("MiniGrid-DoorKey-5x5-v0"))


def connect_four_against_its_bot() -> gymnasium.Env:
    from connect_four_gymnasium import ConnectFourEnv
    from connect_four_gymnasium.players import ChildPlayer

    return ConnectFourEnv(opponent=ChildPlayer())


def collect_coins() -> gymnasium.Env:
    from qwertyenv import EnsureValidAction

    env = gymnasium.make("qwertyenv/CollectCoins-v0")
    game = env.unwrapped
    return EnsureValidAction(
        env, game.check_action_valid, game.provide_alternative_valid_action, lambda action: None
    )


ENVPACK, MINIGRID, POPGYM = "envpack==0.0.8", "minigrid==3.4.0", "popgym==1.0.7"
CONNECT_FOUR, FORAGING = "gymnasium-connect-four==1.3.5", "lbforaging==2.0.0"
SIMPLE_GRID = "gym-simplegrid==1.1.0"

ENVS = {
    # These are open games for two players.
    "gobblet": Outsider("gobblet-rl==1.3.5", with_old_selector(call("gobblet_rl.gobblet_v1:env"))),
    "fanorona": Outsider("fanorona-aec==3.0.2", with_old_selector(call("env.fanorona_env:env"))),
    "quoridor": Outsider("quoridor-rl==0.1.0", call("quoridor_rl.env:env")),
    "checkers": Outsider(
        ENVPACK, for_two(registered("envpack:envpack/Checkers-v0"), "current_player", 1)
    ),
    "connect-four": Outsider(
        CONNECT_FOUR,
        for_two(call("connect_four_gymnasium:ConnectFourEnv"), "next_player_to_play", "mover"),
    ),
    # These are open envs for one player or one team.
    "connect-four-bot": Outsider(CONNECT_FOUR, connect_four_against_its_bot),
    "collect-coins": Outsider("qwertyenv==0.1.1", with_old_selector(collect_coins)),
    "pickomino": Outsider("pickomino-env==1.4.1", registered("pickomino_env:Pickomino-v0")),
    "2048": Outsider(
        "gymnasium-2048==0.1.2", registered("gymnasium_2048:gymnasium_2048/TwentyFortyEight-v0")
    ),
    "tile-match": Outsider(
        "tile-match-gym==1.0.6",
        call(
            "tile_match_gym.tile_match_env:TileMatchEnv",
            num_rows=10,
            num_cols=10,
            num_colours=4,
            num_moves=30,
            colourless_specials=["cookie"],
            colour_specials=["vertical_laser", "horizontal_laser", "bomb"],
        ),
    ),
    "sliding-puzzle": Outsider(
        "sliding-puzzles==0.9.3", call("sliding_puzzles:make", w=3, variation="onehot")
    ),
    "snake": Outsider("gymnasium-snake-game==0.2.1", registered("gymnasium_snake_game:Snake-v1")),
    "masked-snake": Outsider(ENVPACK, masked("envpack:envpack/Snake-v0")),
    "foraging": Outsider(FORAGING, registered("lbforaging:Foraging-8x8-2p-2f-v3")),
    "empty-room": Outsider(MINIGRID, registered("minigrid:MiniGrid-Empty-8x8-v0")),
    "door-key-in-view": Outsider(MINIGRID, door_key_in_full_view),
    "grid-given-goal": Outsider(
        SIMPLE_GRID,
        registered("gym_simplegrid:SimpleGrid-8x8-v0"),
        reset_options={"start_loc": 0, "goal_loc": 63},
    ),
    # These have secrets.
    "grid-random-goal": Outsider(
        SIMPLE_GRID, registered("gym_simplegrid:SimpleGrid-8x8-v0"), "the goal"
    ),
    "door-key": Outsider(
        MINIGRID, registered("minigrid:MiniGrid-DoorKey-8x8-v0"), "the cells out of view"
    ),
    "memory": Outsider(
        MINIGRID, registered("minigrid:MiniGrid-MemoryS13-v0"), "the objects out of view"
    ),
    "foraging-near-sight": Outsider(
        FORAGING, registered("lbforaging:Foraging-2s-8x8-2p-2f-v3"), "the food out of view"
    ),
    "battleship": Outsider(POPGYM, call("popgym.envs.battleship:BattleshipEasy"), "the ships"),
    "minesweeper": Outsider(POPGYM, call("popgym.envs.minesweeper:MineSweeperEasy"), "the mines"),
    "higher-lower": Outsider(POPGYM, call("popgym.envs.higher_lower:HigherLowerEasy"), "the deck"),
    "battleship-for-two": Outsider(
        ENVPACK,
        for_two(registered("envpack:envpack/Battleship-v0"), "current_player", 1),
        "the other's ships",
    ),
    "sudoku": Outsider(ENVPACK, masked("envpack:envpack/Sudoku-v0"), "which solution is paid"),
    "tetris": Outsider(
        "tetris-gymnasium==0.3.1",
        registered("tetris_gymnasium.envs:tetris_gymnasium/Tetris"),
        "the bag's order",
    ),
    "flappy-bird": Outsider(
        "flappy-bird-gymnasium==0.4.0",
        registered("flappy_bird_gymnasium:FlappyBird-v0"),
        "the pipes out of range",
    ),
}
