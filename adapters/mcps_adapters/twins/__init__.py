"""Compiled twins of PettingZoo's own games, which take up the position of the stock env."""

from collections.abc import Callable
from typing import Any

import pettingzoo

from mcps_adapters.twins import connect_four, go, tictactoe
from mcps_envs.rules import Position

# The releases whose sources the twins were compared with. A later one gets a snapshot.
RELEASES = ("1.24.3", "1.24.4", "1.25.", "1.26.", "1.27.", "1.28.")

_READERS: dict[tuple[str, str], Callable[[Any], Position | None]] = {
    ("pettingzoo.classic.connect_four.connect_four", "connect_four_v3"): connect_four.read,
    ("pettingzoo.classic.tictactoe.tictactoe", "tictactoe_v3"): tictactoe.read,
    ("pettingzoo.classic.go.go", "go_v5"): go.read,
    ("pettingzoo.classic.go.go", "go_v6"): go.read,
}


def read(env: Any, *, forced: bool = False) -> Position | None:
    """The position of an env as shipped, if it has a twin. `forced` trusts any release."""
    reader = _READERS.get((type(env).__module__, getattr(env, "metadata", {}).get("name", "")))
    trusted = forced or pettingzoo.__version__.startswith(RELEASES)
    position = reader(env) if reader and trusted else None
    if forced and position is None:
        raise ValueError(
            f"route='twin' needs one of {', '.join(name for _, name in _READERS)}, with no "
            "wrapper, subclass or patch that could change its rules."
        )
    return position
