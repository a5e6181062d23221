"""Compiled twins of other libraries' games, which take up the position of the stock env.

`ports.py` has those that users register for their own envs.
"""

from typing import Any

import pettingzoo

from mcps_adapters.reading.layers import peel, stock_gymnasium
from mcps_adapters.twins import blackjack, chess, connect_four, go, leduc, ports, tictactoe
from mcps_envs.rules import Position

# The releases whose sources the twins were compared with. A later one gets a snapshot.
RELEASES = ("1.24.3", "1.24.4", "1.25.", "1.26.", "1.27.", "1.28.")

_TWINS: dict[tuple[str, str], Any] = {
    ("pettingzoo.classic.connect_four.connect_four", "connect_four_v3"): connect_four,
    ("pettingzoo.classic.tictactoe.tictactoe", "tictactoe_v3"): tictactoe,
    ("pettingzoo.classic.go.go", "go_v5"): go,
    ("pettingzoo.classic.go.go", "go_v6"): go,
    ("pettingzoo.classic.chess.chess", "chess_v6"): chess,
    ("pettingzoo.classic.rlcard_envs.leduc_holdem", "leduc_holdem_v4"): leduc,
    ("gymnasium.envs.toy_text.blackjack", "BlackjackEnv"): blackjack,
}
_LEAVE_OUT_CARDS = leduc, blackjack


def read(
    env: Any,
    forced: bool = False,
    observes: bool = False,
    redraws: bool = True,
) -> Position | None:
    """The position of an env as shipped, if it has a twin. `forced` trusts any release.

    Without `observes`, a twin may leave out what only its observations need.
    """
    if port := ports.registered(env):
        obstacle = port.obstacle(env, observes, redraws)
        if forced and obstacle:
            raise ValueError(f"route='twin' cannot be taken: {obstacle}.")
        return None if obstacle else port.position(env)
    core, as_shipped = peel(env)
    stock = core if as_shipped else stock_gymnasium(env)
    twin = _twin_of(stock, forced)
    unfit = () if redraws else _LEAVE_OUT_CARDS
    position = twin.read(stock, observes) if twin and twin not in unfit else None
    if forced and position is None:
        raise ValueError(
            f"route='twin' needs one of {', '.join(name for _, name in _TWINS)}, or a class "
            "given to register_twin, with no wrapper, subclass or patch that could change its "
            "rules. Those of chess and Blackjack have no observations for an evaluator."
        )
    return position


def start(env: Any) -> tuple[Position, Any] | None:
    """The first position and any `deal` of an env as shipped, if it has a twin."""
    twin = _twin_of(env, forced=False)
    first = twin and twin.start(env)
    return first and (first, getattr(twin, "deal", None))


def exists_for(env: Any) -> bool:
    """Whether this env's class, or one that it inherits from, has a twin of ours."""
    return not {module for module, _ in _TWINS}.isdisjoint(k.__module__ for k in type(env).__mro__)


def _twin_of(env: Any, forced: bool) -> Any:
    key = type(env).__module__, getattr(env, "metadata", {}).get("name", type(env).__name__)
    return _TWINS.get(key) if forced or pettingzoo.__version__.startswith(RELEASES) else None
