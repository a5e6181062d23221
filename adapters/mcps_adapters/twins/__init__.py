"""Compiled twins of PettingZoo's own games, which take up the position of the stock env."""

from typing import Any

import pettingzoo

from mcps_adapters.twins import connect_four, go, tictactoe
from mcps_envs.rules import Position

# The releases whose sources the twins were compared with. A later one gets a snapshot.
RELEASES = ("1.24.3", "1.24.4", "1.25.", "1.26.", "1.27.", "1.28.")

_TWINS: dict[tuple[str, str], Any] = {
    ("pettingzoo.classic.connect_four.connect_four", "connect_four_v3"): connect_four,
    ("pettingzoo.classic.tictactoe.tictactoe", "tictactoe_v3"): tictactoe,
    ("pettingzoo.classic.go.go", "go_v5"): go,
    ("pettingzoo.classic.go.go", "go_v6"): go,
}


def read(env: Any, *, forced: bool = False, observes: bool = False) -> Position | None:
    """The position of an env as shipped, if it has a twin. `forced` trusts any release.

    Without `observes`, a twin may leave out what only its observations need.
    """
    twin = _twin_of(env, forced)
    position = twin and twin.read(env, observes)
    if forced and position is None:
        raise ValueError(
            f"route='twin' needs one of {', '.join(name for _, name in _TWINS)}, with no "
            "wrapper, subclass or patch that could change its rules."
        )
    return position


def start(env: Any) -> Position | None:
    """The first position of an env as shipped, if it has a twin. The env need not be reset."""
    twin = _twin_of(env, forced=False)
    return twin and twin.start(env)


def _twin_of(env: Any, forced: bool) -> Any:
    key = type(env).__module__, getattr(env, "metadata", {}).get("name", "")
    return _TWINS.get(key) if forced or pettingzoo.__version__.startswith(RELEASES) else None
