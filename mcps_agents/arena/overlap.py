"""Games in the threads of one process, which has only one set of global generators and variables.

Most games never use those, and they run side by side. When one does while games overlap, all that
are under way begin again, and from then on the games of their matches are played one at a time.
"""

import contextlib
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from mcps_adapters.copying.chance import global_generators
from mcps_agents.play import seeding

T = TypeVar("T")


class _Disturbed(Exception):
    """Another game may have changed what this one draws."""


class _Schedule:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._playing: dict[int, bool] = {}  # for each thread with a game: whether it is alone
        self._waiting = 0  # games that have to be alone
        self._serial: set[int] = set()  # the hashes of the matches that have been disturbed

    def run(self, match: Hashable, play: Callable[[Callable[[], None]], T]) -> T:
        """Play a game. It must call the function that it is given before each move."""
        if hash(match) not in self._serial:
            with contextlib.suppress(_Disturbed), self._admitted(alone=False):
                uses = global_generators.count_uses()

                def check() -> None:
                    if global_generators.count_uses() != uses:
                        self._serial.add(hash(match))
                        raise _Disturbed

                try:
                    result = play(check)
                except Exception:
                    check()  # as the disturbance may be the cause
                    raise
                check()
                return result
        with self._admitted(alone=True):
            return play(lambda: None)

    @contextlib.contextmanager
    def standing_aside(self) -> Iterator[None]:
        """For a player that plays a match of its own, whose games must not wait for its game."""
        with self._changed:
            alone = self._leave()
        try:
            yield
        finally:
            if alone is not None:
                self._enter(alone)

    @contextlib.contextmanager
    def _admitted(self, alone: bool) -> Iterator[None]:
        with self.standing_aside():
            self._enter(alone)
            try:
                yield
            finally:
                with self._changed:
                    self._leave()

    def _enter(self, alone: bool) -> None:
        def is_free() -> bool:
            return not (self._playing if alone else self._waiting or any(self._playing.values()))

        with self._changed:
            self._waiting += alone
            try:
                self._changed.wait_for(is_free)
            finally:
                self._waiting -= alone
            if self._playing:
                global_generators.watch(seeding.torch_states)
            self._playing[threading.get_ident()] = alone

    def _leave(self) -> bool | None:
        alone = self._playing.pop(threading.get_ident(), None)
        if not self._playing:
            global_generators.watch(None)
        self._changed.notify_all()
        return alone


schedule = _Schedule()
