"""What is known of other libraries' envs, and that they do not declare."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from mcps_adapters.copying.atari import start_atari
from mcps_adapters.hidden import cards
from mcps_adapters.reading.layers import Env


class Facts(NamedTuple):
    hides: str | None = None  # what it holds that the mover cannot see
    deals_nothing: bool = False  # whether its state follows from the moves, as an emulator's does
    mask: Callable[[Any], Any] | None = None  # reads the action mask from the env
    max_return: float | None = None
    constant: str | None = None  # a large attribute that never changes, so copies can share it
    drawing: tuple[str, ...] = ()  # attributes that serve only to draw, and are None in copies
    start: Callable[[Any, Any], None] | None = None  # resets a second instance, given the real one
    redraw: Callable[[Any, Any], None] | None = None  # of what it hides from the mover
    in_rounds: bool = False  # whether it collects a move from each agent, by `_agent_selector`
    sensible: Callable[[Any, Any], Any] | None = None  # picks the legal moves for informed playouts
    whole_state: Callable[[Any], Any] = lambda env: None  # the observation, if it is all there is
    seeds: int | None = None  # how many it takes, if that is fewer than 2**32


_CLASSIC, _TOY_TEXT = "pettingzoo.classic", "gymnasium.envs.toy_text"
_BOX2D = "gymnasium.envs.box2d"
_AT_ONCE = Facts(in_rounds=True)
_MPE, _MPE_SECRET = ("mpe2", "pettingzoo.mpe"), "a goal or a place that only some agents can see"
_TABLE = Facts(constant="P", whole_state=lambda env: env.s)
_HOLE_CARD = "the dealer's face-down card"
_POKER = Facts("the others' cards and the deck", redraw=cards.redeal_poker)
# The classes are named and not imported, as most of them need an optional package.
FACTS = {
    f"{_CLASSIC}.chess.chess.raw_env": Facts(max_return=1),
    "mcps_adapters.twins.chess.start.ChessFromFen": Facts(max_return=1),
    f"{_CLASSIC}.connect_four.connect_four.raw_env": Facts(max_return=1),
    f"{_CLASSIC}.go.go.raw_env": Facts(max_return=1),
    f"{_CLASSIC}.tictactoe.tictactoe.raw_env": Facts(max_return=1),
    f"{_CLASSIC}.hanabi.hanabi.raw_env": Facts(
        "the player's own cards",
        redraw=cards.redeal_hanabi,
        sensible=cards.sensible_hanabi_moves,
        seeds=2**31,
    ),
    f"{_CLASSIC}.rlcard_envs.rlcard_base.RLCardBase": Facts(_POKER.hides),
    f"{_CLASSIC}.rlcard_envs.leduc_holdem.raw_env": _POKER,
    f"{_CLASSIC}.rlcard_envs.texas_holdem.raw_env": _POKER,
    f"{_CLASSIC}.rlcard_envs.texas_holdem_no_limit.raw_env": _POKER,
    **{f"{home}._mpe_utils.simple_env.SimpleEnv": _AT_ONCE for home in _MPE},
    **{
        f"{home}.simple_{name}.simple_{name}.raw_env": _AT_ONCE._replace(hides=_MPE_SECRET)
        for home in _MPE
        for name in ("adversary", "crypto", "push", "reference", "speaker_listener", "world_comm")
    },
    f"{_CLASSIC}.rps.rps.raw_env": _AT_ONCE,
    f"{_TOY_TEXT}.blackjack.BlackjackEnv": Facts(_HOLE_CARD, redraw=cards.redeal_blackjack),
    f"{_TOY_TEXT}.cliffwalking.CliffWalkingEnv": _TABLE,
    f"{_TOY_TEXT}.frozen_lake.FrozenLakeEnv": _TABLE,
    f"{_TOY_TEXT}.taxi.TaxiEnv": _TABLE._replace(
        mask=lambda env: env.action_mask(env.s),
        whole_state=lambda env: None if getattr(env, "fickle_passenger", False) else env.s,
    ),
    "gymnasium.envs.tabular.blackjack.BlackJackJaxEnv": Facts(_HOLE_CARD),
    "ale_py.env.AtariEnv": Facts(start=start_atari, deals_nothing=True),
    f"{_BOX2D}.lunar_lander.LunarLander": Facts("the shape of the ground beside the pad"),
    f"{_BOX2D}.bipedal_walker.BipedalWalker": Facts("the ground that lies ahead"),
    f"{_BOX2D}.car_racing.CarRacing": Facts("the track that lies ahead"),
    "highway_env.envs.common.abstract.AbstractEnv": Facts(
        drawing=("viewer", "_record_video_wrapper")
    ),
}


def reset(env: Env, seed: int, **options: Any) -> Any:
    """Reset an env with as much of a 32-bit seed as it takes."""
    seeds = facts(env.unwrapped).seeds
    return env.reset(seed=seed % seeds if seeds else seed, **options)


def facts(env: object) -> Facts:
    kind: type = type(env)
    return _facts(kind)


@functools.lru_cache(maxsize=1024)
def _facts(kind: type) -> Facts:
    """A subclass may change the rules, so it inherits nothing that rests on them."""
    for base in kind.__mro__:
        if found := FACTS.get(f"{base.__module__}.{base.__qualname__}"):
            if base is kind:
                return found
            unsure = "deals_nothing", "max_return", "constant", "redraw", "sensible", "whole_state"
            return found._replace(**{name: getattr(Facts(), name) for name in unsure})
    return Facts()
