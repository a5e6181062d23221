"""A game between the person at the page and a player."""

import time
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from mcps_agents.arena.plan import MatchOptions
from mcps_agents.arena.records import Effort
from mcps_agents.arena.referee import ask
from mcps_agents.arena.review.judge import Verdict
from mcps_agents.gtp.client import Resignation
from mcps_agents.live.commands import Place
from mcps_agents.live.games import Scratch, ShownGame
from mcps_agents.pages import games
from mcps_agents.pages.pictures import Data, Painter, Pictures
from mcps_agents.play.repeating import UNREPEATABLE, fingerprint, leads_to
from mcps_agents.play.session import Session
from mcps_agents.play.transcript import Transcript
from mcps_agents.players.seating import seated
from mcps_agents.report.display import one_line

PERSON = "You"
_SECRET = "This game has secrets, so no move can be tried without playing it."


class Duel(ShownGame):
    """Only `post` describes it to a page.

    In a game with secrets, that has the person's own moves, and the view that each was made from.
    It has nothing of the opponent's, not even how many there were.
    """

    def __init__(self, start: Transcript, side: int, player: str, pictures: Pictures) -> None:
        """`start` has the names, the seed, and any moves that come before the two take over."""
        self.side, self.player = side, player
        # With the env's own seed, a player's random numbers would foretell the env's.
        self.player_seed = int(np.random.default_rng([start.seed, 1]).integers(2**32))
        with ExitStack() as stack:
            env = stack.enter_context(closing(start.make_env()))
            self.session = session = Session(env, start.seed, MatchOptions.max_moves)
            self.has_secrets = session.has_secrets()
            painter = (
                Painter(pictures, None) if self.has_secrets else Painter.of(session, pictures, side)
            )
            super().__init__(replace(start, max_moves=session.max_moves), painter)
            self._sides = games.sides(session, painter)
            self._start = self._view() if self.has_secrets else painter.frame(session)
            self._steps = [painter.step(session, action) for action in start.actions]
            self.opponent = stack.enter_context(seated(player, env, self.player_seed))
            self._stack = stack.pop_all()
        self.is_closed = self.has_resigned = False
        self._is_repeatable: bool | None = None  # until it is asked in this position
        self._fingerprint: object = None
        self.fault = ""
        """Why the opponent made no move, until it is asked again."""
        self._seconds: list[float] = []  # of each move after the opening
        self.verdicts: list[tuple[Verdict, Data]] = []
        """On its first moves, each with what the page shows of it."""
        self._changed()

    @property
    def turn(self) -> str | None:
        """Who is to move: the "person" or the "opponent"."""
        if self.session.over or self.has_resigned or self.is_closed:
            return None
        return "person" if self.session.mover == self.side else "opponent"

    @property
    def why_unjudged(self) -> str:
        """It is empty if the game can be reviewed."""
        if self.has_secrets:
            return "A review would judge moves by what their player could not know."
        return "A review needs a game of one or two players." if len(self.session.seats) > 2 else ""

    def effort(self, side: int) -> Effort:
        timed = zip(self.session.movers[self.transcript.opening :], self._seconds, strict=True)
        own = [seconds for mover, seconds in timed if mover == side]
        return Effort(len(own), sum(own, 0.0), 0, 0.0)

    def post(self) -> Data:
        shown = {"start": self._start, "steps": list(self._steps), "secrets": self.has_secrets}
        shown |= {"verdicts": [each for _, each in self.verdicts], "person": self.side}
        shown |= {"turn": self.turn, "fault": self.fault, "can_undo": self._can_undo()}
        shown |= {"can_judge": not self.why_unjudged}
        if len(seats := self.session.seats) > 2:
            shown["rules"] = f"you move for {' and '.join(map(str, seats[self.side :: 2]))}"
        return games.heading(self.transcript) | self._sides | shown

    def play(self, played: int, move: object) -> None:
        if self.turn != "person" or played != len(self._steps):
            raise ValueError("It is not your turn in that position.")
        self._play(self.session.to_action(move))

    def answer(self) -> None:
        """Let the opponent move."""
        try:
            action = self.session.to_action(ask(self.opponent, self.session))
        except Resignation:
            self.has_resigned = True
            self._changed()
        else:
            self._play(action)

    def undo(self, scratch: Scratch) -> None:
        if not self._can_undo():
            raise ValueError("You have made no move to undo.")
        self.check_repeats(scratch)
        self.session.undo_turn(self.side)
        movers = self.session.movers
        del self._steps[movers.count(self.side) if self.has_secrets else len(movers) :]
        del self.verdicts[len(movers) :], self._seconds[len(movers) - self.transcript.opening :]
        self.has_resigned, self.fault = False, ""
        self._changed()

    def position(self, place: Place, scratch: Scratch) -> Session:
        if self.has_secrets:
            raise ValueError(_SECRET)
        self.check_repeats(scratch)
        return super().position(place, scratch)

    def look(self, place: Place, scratch: Scratch) -> Session | None:
        if self.turn == "person" and place.played == len(self._steps) and not place.line:
            return self.session
        is_open = not self.has_secrets and self._repeats(scratch)
        return super().look(place, scratch) if is_open else None

    def check_repeats(self, scratch: Scratch) -> None:
        if not self._repeats(scratch):
            raise ValueError(UNREPEATABLE)

    def close(self) -> None:
        self.is_closed = True
        self._stack.close()

    def _repeats(self, scratch: Scratch) -> bool:
        """Whether the moves so far lead from the seed to this position again."""
        if self._is_repeatable is None:
            transcript = self.transcript
            self._is_repeatable = leads_to(
                lambda: transcript.position(scratch.env_for(transcript), len(transcript.actions)),
                self._fingerprint,
            )
        return self._is_repeatable

    def _can_undo(self) -> bool:
        return not self.is_closed and self.side in self.session.movers[self.transcript.opening :]

    def _play(self, action: int) -> None:
        session, seconds = self.session, time.perf_counter() - self._since
        try:
            if self.has_secrets:
                shown = [self.painter.move(session, action)] if session.mover == self.side else []
                session.play(action)
            else:
                shown = [self.painter.step(session, action)]
        except Exception:  # of the env, which may have made half of the move
            if len(session.actions) > len(self.transcript.actions):
                session.undo()
            raise
        self._steps += shown
        self._seconds.append(seconds)
        self._changed()

    def _changed(self) -> None:
        session, names = self.session, self.transcript.names
        outcome, score = session.outcome(names), session.score
        if self.has_resigned:
            outcome, score = f"{one_line(names[1 - self.side])} resigned.", 1.0 - self.side
        now = {"actions": tuple(session.actions), "outcome": outcome, "score": score}
        self.transcript = replace(self.transcript, **now)  # type: ignore[arg-type]
        if self.has_secrets and self._steps:
            self._steps[-1] = self._steps[-1] | {"frame": self._view()}
        elif self.has_secrets:
            self._start = self._view()
        self._fingerprint = fingerprint(session)
        self._is_repeatable = None
        self._since = time.perf_counter()

    def _view(self) -> Data:
        session = self.session
        if session.over:
            return {"text": f"The game is over. Your return is {session.returns[self.side]:+g}."}
        if session.mover != self.side:
            return {"text": "It is your opponent's turn."}
        return {"text": session.notation.position(session.observe())}
