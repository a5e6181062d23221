"""What the pages are to show, handed from the room's thread to the server's."""

import threading

from mcps_agents.pages.pictures import Data


class Bulletin:
    """A post replaces the last one under its key, and is never changed afterwards."""

    def __init__(self) -> None:
        self._posts: dict[str, tuple[int, object]] = {}
        self._version = 0
        self._changed = threading.Condition()

    def post(self, posts: Data) -> None:
        with self._changed:
            self._version += 1
            self._posts |= {key: (self._version, value) for key, value in posts.items()}
            self._changed.notify_all()

    def read(self, since: int, seconds: float) -> Data:
        """The posts that are newer than a version. It waits so long for there to be any."""
        with self._changed:
            self._changed.wait_for(lambda: self._version > since, seconds)
            posts = {key: value for key, (made, value) in self._posts.items() if made > since}
            return {"version": self._version, "posts": posts}
