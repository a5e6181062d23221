"""A text player's calls: keeping its function in this process, and making a call in a thread."""

import itertools
import threading
import time
import weakref
from collections.abc import Callable

from mcps_agents.players.text.player import TextPlayer

_residents = weakref.WeakValueDictionary[int, TextPlayer]()
_numbers = itertools.count()


class Resident:
    """Each game gets a copy of this factory, which gives the one player for as long as it lives."""

    def __init__(self, player: TextPlayer) -> None:
        self._number = next(_numbers)
        _residents[self._number] = player

    def __call__(self) -> TextPlayer:
        return _residents[self._number]


class Call:
    """One prompt to a player. It is made in a thread if it is started, and else when it is read."""

    def __init__(self, player: TextPlayer, prompt: str) -> None:
        self._player, self._prompt = player, prompt
        self._outcome: str | BaseException | None = None
        self.seconds = 0.0

    def start(self, when_done: Callable[[], None]) -> None:
        """The thread is a daemon, so that Ctrl-C need not wait for a slow server."""

        def work() -> None:
            self._make()
            when_done()

        threading.Thread(target=work, daemon=True).start()

    def reply(self) -> str:
        if self._outcome is None:
            self._make()
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        return str(self._outcome)

    def _make(self) -> None:
        began = time.perf_counter()
        try:
            self._outcome = self._player.reply(self._prompt)
        except BaseException as error:
            self._outcome = error
        self.seconds = time.perf_counter() - began
