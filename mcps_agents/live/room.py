"""What the pages of one server share, and the one thread that touches envs and players.

Between commands that thread does chores, one short step at a time. A command that makes a chore's
search pointless abandons it.
"""

import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.live.analysis import ROUNDS, Analysis
from mcps_agents.live.bulletin import Bulletin
from mcps_agents.live.commands import LONGEST_LINE, Command, Look, TableCommand, Try
from mcps_agents.live.games import Scratch, ShownGame, numbered
from mcps_agents.live.networks import Network, network_of
from mcps_agents.pages.pictures import Data, Pictures
from mcps_agents.report.display import one_line

_LONGEST_ERROR = 2_000  # characters


class Abandoned(BaseException):
    """It ends a search as Ctrl-C does, so no code on the way takes it for a fault."""


class Chore(NamedTuple):
    step: Callable[[], None]
    yields_to: tuple[type, ...] = (object,)
    """The commands that abandon a search of this step."""


class Room:
    """It serves games that are over. A `Table` adds those that are still to be played."""

    def __init__(self, analyst: SearchAgent, network: Network | None, settings: Data) -> None:
        self.bulletin, self.pictures = Bulletin(), Pictures()
        self.games: list[ShownGame] = []
        self._analyst, self._network = analyst, network or network_of(analyst)
        self._scratch = Scratch()
        self._yields_to: tuple[type, ...] = ()  # as the chore under way says
        self._jobs = queue.Queue[tuple[Command | None, Future[Data]]]()
        self._looks = 0
        self._look: Look | None = None
        self._rounds: Sequence[float] = ()  # that the analysis of `_look` still has to make
        self._watch(analyst)
        self._post({"settings": settings})

    # For the server's threads

    def ask(self, command: Command) -> Data:
        """Raises `ValueError` for a command that cannot be carried out."""
        self._jobs.put((command, answer := Future[Data]()))
        return answer.result()

    def stop(self) -> None:
        self._jobs.put((None, Future()))

    # For the room's own

    def run(self) -> None:
        """Work until `stop` or Ctrl-C."""
        while True:
            if (chore := self._next_chore()) and self._jobs.empty():
                self._yields_to = chore.yields_to
                with suppress(Abandoned):
                    chore.step()
                continue
            command, answer = self._jobs.get()
            if command is None:
                return
            self._yields_to = ()
            try:
                answer.set_result(self._carry_out(command))
            except Exception as error:  # a fault of the user's env or player must not end the game
                answer.set_exception(ValueError(self._explain(error)))

    def close(self) -> None:
        self._scratch.close()

    def _carry_out(self, command: Command) -> Data:
        if isinstance(command, Look):
            return self._begin_look(command)
        if isinstance(command, Try):
            return self._try(command)
        return self._at_table(command)

    def _at_table(self, command: TableCommand) -> Data:
        raise ValueError("These games are under review, and cannot be changed.")

    def _next_chore(self) -> Chore | None:
        return Chore(self._analyse) if self._rounds else None

    def _has_secrets(self) -> bool:
        return False

    def _explain(self, error: Exception) -> str:
        kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
        return one_line(f"{kind}{error}", _LONGEST_ERROR)

    def _watch(self, agent: object) -> None:
        """Let commands abandon this player's searches. Other kinds of player are waited for."""

        def interrupt() -> None:
            for command, _ in self._jobs.queue.copy():
                if command is None or isinstance(command, self._yields_to):
                    raise Abandoned

        if isinstance(agent, SearchAgent):
            agent.searcher.interrupt = interrupt

    def _post(self, posts: Data) -> None:
        self.bulletin.post(posts | {"boards": list(self.pictures.boards)})

    def _try(self, command: Try) -> Data:
        if len(command.place.line) + len(command.moves) > LONGEST_LINE:
            raise ValueError(f"A line may have {LONGEST_LINE:,} moves at most.")
        game = numbered(self.games, command.place.game)
        session = game.position(command.place, self._scratch)
        steps = [game.painter.step(session, move) for move in command.moves]
        return {"steps": steps, "boards": list(self.pictures.boards)}

    def _begin_look(self, look: Look) -> Data:
        game = numbered(self.games, look.place.game)
        session = game.look(look.place, self._scratch)
        self._look, self._looks, self._rounds = look, self._looks + 1, ()
        seen = {"look": self._looks, "legal": [], "outcome": ""}
        if session is None:
            return seen
        if session.over:
            return seen | {"outcome": session.outcome(session.notation.colours)}
        self._rounds = ROUNDS.get(look.depth, ())
        legal = [game.painter.move(session, action) for action in session.legal_actions().tolist()]
        return seen | {"legal": legal, "mover": session.mover}

    def _analyse(self) -> None:
        assert self._look
        (seconds, *rest), game = self._rounds, self.games[self._look.place.game]
        try:
            session = game.look(self._look.place, self._scratch)
            assert session, "A game that changes ends its analysis."
            if (secrets := self._has_secrets()) and self._analyst.allow_peeking:
                raise ValueError("An analyst with allow_peeking would tell this game's secrets.")
            analysis = Analysis(self._analyst, self._network, game.painter, secrets)
            again = partial(game.position, self._look.place, self._scratch)
            found = analysis.search(session, again, seconds)
        except Exception as error:
            found, rest = {"error": self._explain(error)}, []
        self._rounds = () if found.get("proven") else rest
        self._post({"analysis": found | {"look": self._looks, "is_done": not self._rounds}})
