"""The room of `mcps review --web`."""

from mcps_agents.arena.review.analyst import make_judge
from mcps_agents.arena.review.page import to_posts
from mcps_agents.arena.review.result import Review
from mcps_agents.live.games import ShownGame
from mcps_agents.live.networks import Network
from mcps_agents.live.room import Room
from mcps_agents.pages.pictures import Painter


class ReviewRoom(Room):
    def __init__(self, review: Review, analyst: str, network: Network | None) -> None:
        super().__init__(make_judge(analyst), network, {"analyst": analyst})
        for transcript, _ in review.games:
            start = transcript.position(self._scratch.env_for(transcript), 0)
            self.games.append(ShownGame(transcript, Painter.of(start, self.pictures)))
        self._post(to_posts(review, self.pictures))
