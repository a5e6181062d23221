"""Playing many games side by side, so that a batched policy answers them in one call."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mcps_agents.arena.referee import Fixture, Record


def batch_function(player: Any) -> Callable[..., Any] | None:
    return None


class Relay:
    pass


def play_in_lockstep(fixtures: Sequence[Fixture], function: Any) -> Iterator[Record]:
    raise NotImplementedError
