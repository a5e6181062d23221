import json
import threading
import urllib.error
import urllib.request
from contextlib import closing, contextmanager

from mcps_agents.live.server import listening
from mcps_agents.live.table import Table

HEX = "hex:board_size=4"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Client:
    """It speaks to a server as the page does, and keeps all that it is told."""

    def __init__(self, room, address):
        self.room, self.address = room, address
        self.posts, self.heard, self._version = {}, [], 0

    def request(self, path, body=None, **headers):
        address = path if path.startswith("http") else self.address + path
        try:
            response = _DIRECT.open(urllib.request.Request(address, body, headers), timeout=200)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            self.heard.append(response.read())
        return response.status, self.heard[-1]

    def ask(self, command, **fields):
        status, answer = self.request(
            "command", json.dumps({"command": command, **fields}).encode()
        )
        if status != 200:
            raise ValueError(json.loads(answer)["error"])
        return json.loads(answer)

    def look(self, played, *line, depth="none", game=0):
        return self.ask("look", place={"game": game, "played": played, "line": line}, depth=depth)

    def until(self, key, condition=bool):
        """The post, once it is such."""
        self.posts |= self._news(0)
        while key not in self.posts or not condition(self.posts[key]):
            self.posts |= self._news(self._version)
        return self.posts[key]

    def game(self, number=0):
        """The game, once the opponent has moved."""
        return self.until(
            f"game {number}", lambda game: game["turn"] != "opponent" or game["fault"]
        )

    def play(self, *moves, game=0):
        for move in moves:
            self.ask("play", game=game, played=len(self.game(game)["steps"]), move=move)
        return self.game(game)

    def analysis(self, played, *line):
        look = self.look(played, *line, depth="hint")["look"]
        return self.until("analysis", lambda found: found["look"] == look)

    def _news(self, since):
        news = json.loads(self.request(f"posts/{since}")[1])
        self._version = news["version"]
        return news["posts"]


@contextmanager
def serving(room):
    with closing(room), listening(room) as address:
        (worker := threading.Thread(target=room.run)).start()
        try:
            yield Client(room, address)
        finally:
            room.stop()
            worker.join()


def table(game=HEX, player="random", analyst="mcps", network=None, second=False, seed=0):
    return serving(Table(game, player, analyst, network, second, seed))


def texts(game):
    return [step["text"] for step in game["steps"]]
