"""Playing one game, in whichever process is given it."""

import time
import traceback
import warnings
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcps_agents.agents.base import Agent
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.arena.openings import open_game
from mcps_agents.arena.players import seated
from mcps_agents.gtp.client import EngineError, Resignation
from mcps_agents.jobs.watchdog import Announce
from mcps_agents.play import seeding
from mcps_agents.play.entrants import thaw
from mcps_agents.play.games import make_game
from mcps_agents.play.session import Session
from mcps_agents.players.policies import PolicyAgent
from mcps_agents.report.display import one_line, short

Record = dict[str, Any]
"""A finished game, as docs/formats.md describes it."""


@dataclass(frozen=True)
class Fixture:
    """All that decides one game. Players are numbered as in the match, whatever their seats."""

    match: int
    index: int
    entrants: list[bytes]
    """The game and the two players, frozen: every game gets its own copies, on any executor."""
    names: list[str]
    opening: int | list[int]
    env_seed: int
    player_seeds: list[int]
    max_moves: int
    engine_timeout: float
    move_timeout: float | None
    start_timeout: float

    @property
    def first(self) -> int:
        """The player in the first seat."""
        return self.index % 2


class Game:
    """A game from the moment that its env is made."""

    def __init__(self, fixture: Fixture, stack: ExitStack, announce: Announce | None) -> None:
        self._fixture, self._stack, self._announce = fixture, stack, announce
        self._seed_globals = stack.enter_context(seeding.seeded(fixture.env_seed))
        env = stack.enter_context(closing(make_game(thaw(fixture.entrants[0], fixture.env_seed))))
        self._seed_globals(fixture.env_seed)  # making the env may have imported code that draws
        self.session = open_game(env, fixture.opening, fixture.env_seed, fixture.max_moves)
        self._opening = len(self.session.actions)
        self.efforts = [{"moves": 0, "seconds": 0.0, "playouts": 0, "depth": 0.0} for _ in range(2)]
        self.agents: list[Agent] = []
        self._result: Record | None = None

    def seat(self, player: int) -> None:
        seed, timeout = self._fixture.player_seeds[player], self._fixture.engine_timeout
        self._seed_globals(seed)
        with self._running("starting", player):
            entrant, seat = thaw(self._fixture.entrants[1 + player], seed), ExitStack()
            self.agents.append(seat.enter_context(seated(entrant, self.session.env, seed, timeout)))
        self._stack.callback(self._unseat, player, seat)

    def _unseat(self, player: int, seat: ExitStack) -> None:
        try:
            with self._running("closing", player):
                seat.close()
        except _Fault as fault:  # the game is over, and its result must not be lost
            warnings.warn(f"A player's close() raised {fault}.", stacklevel=1)

    def play(self) -> Record:
        turns = self.turns()
        while True:
            try:
                next(turns)
            except StopIteration as end:
                return end.value

    def turns(self) -> Generator[int, None, Record]:
        """Play the game, and yield each mover before it is asked."""
        self._result = yield from self._play()
        remarks = [
            f"{short(name)}: {one_line(remark)}"
            for name, agent in zip(self._fixture.names, self.agents, strict=False)
            if (remark := _remark(agent))
        ]
        if remarks:
            self._result["remark"] = " ".join(remarks)
        return self._result

    def _play(self) -> Generator[int, None, Record]:
        session = self.session
        try:
            for player in range(2):
                self.seat(player)
            self._seed_globals(*self._fixture.player_seeds)
            while not session.over:
                player = session.mover ^ self._fixture.first
                yield player
                session.play(self._ask(player))
        except _Fault as fault:
            if isinstance(fault.__cause__, Resignation):
                return self._record("resignation", player)
            return self._record("forfeit", player, one_line(fault))
        return self._record("move limit" if session.cut_short else "rules")

    def _ask(self, player: int) -> int:
        session, turn = self.session, self.session.turn()
        with self._running("moving", player):
            start = time.monotonic()
            move = _think(self.agents[player], session, self.efforts[player])
        limit = self._fixture.move_timeout
        if limit is not None and time.monotonic() - start > limit:
            raise _Fault(too_slow("moving", limit))
        if session.turn() != turn:
            raise _Fault("It changed the env while choosing its move.")
        try:
            return session.to_action(move)
        except (TypeError, ValueError) as error:
            raise _Fault(error) from None

    @contextmanager
    def _running(self, stage: str, player: int) -> Iterator[None]:
        """Run a player's own code. Whatever it raises, but for Ctrl-C, becomes a `_Fault`."""
        if self._announce:
            game = self._result if stage == "closing" else self._record("forfeit", player)
            seconds = self._fixture.move_timeout
            if seconds is not None and stage != "moving":
                seconds = max(seconds, self._fixture.start_timeout)
            self._announce({"stage": stage, "player": player, "game": game}, seconds)
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise _Fault(_explain(error)) from error
        finally:
            if self._announce:
                self._announce(None, None)

    def _record(self, ending: str, loser: int | None = None, reason: str | None = None) -> Record:
        fixture, session = self._fixture, self.session
        returns = [session.returns[player ^ fixture.first] for player in (0, 1)]
        by_returns = 0.5 + 0.5 * ((returns[0] > returns[1]) - (returns[0] < returns[1]))
        return {
            "match": fixture.match,
            "index": fixture.index,
            "first": fixture.first,
            "score": by_returns if loser is None else float(loser),
            "ending": ending,
            "reason": reason,
            "returns": returns,
            "opening": self._opening,
            "actions": session.actions,
            "moves": " ".join(session.moves),
            "env_seed": fixture.env_seed,
            "player_seeds": fixture.player_seeds,
            "efforts": self.efforts,
        }


class _Fault(Exception):
    """A player broke a rule or raised. The message is the reason for its forfeit."""


def set_up(fixture: Fixture, announce: Announce | None = None) -> None:
    """Raise if the game or a player cannot start."""
    with ExitStack() as stack:
        game = Game(fixture, stack, announce)
        for player in range(2):
            try:
                game.seat(player)
            except _Fault as fault:
                raise cannot_start(fixture, player, _text(fault.__cause__)) from fault.__cause__


def play_game(fixture: Fixture, announce: Announce | None = None) -> Record:
    generators = len(seeding.torch_generators())
    with ExitStack() as stack:
        record = Game(fixture, stack, announce).play()
    if len(seeding.torch_generators()) > generators:
        # The game imported PyTorch or started CUDA, and may have drawn before we could seed it.
        return play_game(fixture, announce)
    return record


def cannot_start(fixture: Fixture, player: int, reason: str) -> ValueError:
    name = short(fixture.names[player])
    return ValueError(f"The player {name!r} cannot start: {one_line(reason, 2000)}")


def too_slow(stage: str, seconds: float) -> str:
    return f"It was still {stage} after {seconds:g} s."


def _think(agent: Agent, session: Session, effort: dict[str, Any]) -> object:
    # A subclass that overrides `act` must be asked through it.
    if isinstance(agent, SearchAgent) and type(agent).act is SearchAgent.act:
        result = agent.search(session.env)
        action, seconds = result.action, result.seconds
        effort["playouts"] += int(result.playouts)
        effort["depth"] += float(result.mean_depth * result.playouts)
    else:
        start = time.perf_counter()
        action = ask(agent, session)
        seconds = time.perf_counter() - start
    effort["moves"] += 1
    effort["seconds"] += seconds
    return action


def ask(agent: Agent, session: Session) -> Any:
    """The agent's move, unchecked."""
    if isinstance(agent, PolicyAgent) and not session.aec:  # a Gymnasium env keeps no observation
        return agent.choose(*session.view())
    return agent.act(session.env)


def _remark(agent: Agent) -> str | None:
    remark = getattr(agent, "remark", None)
    return remark if isinstance(remark, str) else None  # a user's agent may use the name otherwise


def _explain(error: BaseException) -> str:
    if isinstance(error, EngineError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(place.filename).name}, line {place.lineno}"
    return f"{type(error).__name__}: {_text(error)} ({where})"


def _text(error: BaseException | None) -> str:
    try:
        return str(error)
    except Exception:  # the player's exception has a broken __str__
        return "no message"
