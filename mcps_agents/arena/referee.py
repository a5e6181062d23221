"""Playing one game, in whichever process is given it."""

import operator
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from mcps_adapters.copying import route
from mcps_adapters.errors import EnvError
from mcps_adapters.hidden import gate
from mcps_adapters.hidden.trials import verdicts
from mcps_adapters.reading.shared import TurnWatch
from mcps_agents.agents.base import Agent
from mcps_agents.agents.policy import LearnedPolicy
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.arena import blame, fingerprints
from mcps_agents.arena.calls import Call
from mcps_agents.arena.openings import open_game
from mcps_agents.arena.overlap import schedule
from mcps_agents.arena.records import Effort, Ending, Exchange, Record
from mcps_agents.gtp.client import Resignation
from mcps_agents.jobs.watchdog import Announce
from mcps_agents.play import seeding
from mcps_agents.play.entrants import fresh_env, thaw
from mcps_agents.play.session import Session
from mcps_agents.players.policies import PolicyAgent
from mcps_agents.players.seating import seated
from mcps_agents.players.text.player import NoLegalReply, TextPlayer
from mcps_agents.report.display import one_line, short
from mcps_agents.search.planner import Planner
from mcps_agents.search.result import SearchResult

Stage = Literal["starting", "moving", "closing"]


@dataclass(frozen=True)
class Script:
    """The moves of a logged game, at each of which the `asked` players say what they would play."""

    actions: list[int]
    asked: list[int]
    build: str | None


@dataclass(frozen=True)
class Fixture:
    """All that decides one game. Players are numbered as in the match, whatever their seats."""

    match: int
    index: int
    game: bytes
    """Frozen, as the players are: every game gets its own copies, on any executor."""
    players: tuple[bytes, bytes]
    names: tuple[str, str]
    opening: int | list[int]
    env_seed: int
    player_seeds: tuple[int, int]
    max_moves: int
    engine_timeout: float
    move_timeout: float | None
    start_timeout: float
    verdicts: bytes = b""
    """What experiments on the game have found, so that no worker repeats them."""
    script: Script | None = None
    """If given, the game follows it, and the record's `actions` are the players' answers."""
    at_once: int = 0
    """If a text player keeps the game in this process, how many may be under way there."""

    @property
    def first(self) -> int:
        """The player in the first seat."""
        return self.index % 2


class Note(msgspec.Struct):
    """Tells the watchdog whose code runs next, in case it never returns."""

    stage: Stage
    player: int
    is_our_agent: bool
    game: Record | None
    """The game's record, if it ends there."""


class _Fault(Exception):
    """A player broke a rule or raised. The message is the reason for its forfeit."""


class Game:
    """A game from the moment that its env is made. It has a `record` once it is over."""

    def __init__(self, fixture: Fixture, stack: ExitStack, announce: Announce | None) -> None:
        self._fixture, self._stack, self._announce = fixture, stack, announce
        verdicts.adopt(fixture.verdicts)
        env = stack.enter_context(fresh_env(fixture.game, fixture.env_seed))
        self.session = open_game(env, fixture.opening, fixture.env_seed, fixture.max_moves)
        self._opening, self._answers = len(self.session.actions), list(self.session.actions)
        self._efforts = Effort(0, 0.0, 0, 0.0), Effort(0, 0.0, 0, 0.0)
        self._asked = set(fixture.script.asked if fixture.script else ())
        self._watches: dict[int, TurnWatch] = {}  # for each side's episode of a Gymnasium env
        self.agents: list[Agent] = []
        self.record: Record | None = None
        self.call: Call | None = None
        """What a text player is about to be asked. Whoever takes the turns may start it."""
        self._exchanges: list[Exchange] = []

    def seat(self, player: int) -> None:
        fixture, seat = self._fixture, ExitStack()
        seeding.seed(seed := fixture.player_seeds[player])
        # Version 0.2, whose games name no build, left a player's own generators as they were.
        reseeds_members = fixture.script is None or fixture.script.build is not None
        with self._running("starting", player):
            entrant, env = thaw(fixture.players[player], seed), self.session.env
            seating = seated(entrant, env, seed, fixture.engine_timeout, reseeds_members)
            self.agents.append(seat.enter_context(seating))
        if fixture.move_timeout is not None and not hasattr(self.agents[player], "prepare"):
            route.prepare(env)  # in case this player asks one of our agents
            gate.prepare(env)
        self._stack.callback(self._unseat, player, seat)
        # A time budget never repeats its moves, and a model is dear to ask.
        if getattr(agent := self.agents[player], "seconds", None) or isinstance(agent, TextPlayer):
            self._asked.discard(player)

    def _unseat(self, player: int, seat: ExitStack) -> None:
        try:
            with self._running("closing", player):
                seat.close()
        except _Fault as fault:  # the game is over, and its result must not be lost
            warnings.warn(f"A player's close() raised {fault}.", stacklevel=1)

    def turns(self) -> Iterator[int]:
        """Play the game, and yield each mover before it is asked."""
        self.record = yield from self._play()
        remarks = [
            f"{short(name)}: {one_line(remark)}"
            for name, agent in zip(self._fixture.names, self.agents, strict=False)
            # A user's agent may use the name for something else.
            if (remark := getattr(agent, "remark", None)) and isinstance(remark, str)
        ]
        self.record.remark = " ".join(remarks) or None

    def _play(self) -> Generator[int, None, Record]:
        session, script = self.session, self._fixture.script
        try:
            for player in range(2):
                self.seat(player)
            seeding.seed(*self._fixture.player_seeds)
            while not session.over:
                if not (session.aec or script):
                    self._watch_turns()
                # A mover with no legal move is the env's fault, and raises here.
                player, legal = session.mover ^ self._fixture.first, session.legal_actions()
                if isinstance(agent := self.agents[player], TextPlayer) and not script:
                    session.play((yield from self._converse(player, agent)))
                    continue
                yield player
                action = self._follow(script, player, legal) if script else self._ask(player, legal)
                if action is None:
                    break
                session.play(action)
        except _Fault as fault:
            if isinstance(cause := fault.__cause__, Resignation):
                return self._record("resignation", player)
            if cause is None or blame.is_players_fault(cause):
                return self._record("forfeit", player, one_line(fault))
            where = f"While {short(self._fixture.names[player])!r} was choosing a move"
            if isinstance(cause, ConnectionError):
                where = f"With a log, the same command goes on from here. {where}"
            raise self._stopped(where, cause) from cause
        except Exception as error:
            raise self._stopped("The env failed", error) from error
        return self._record("move limit" if session.cut_short else "rules")

    def _watch_turns(self) -> None:
        """Raise if two players take turns in what is being played as an env for one."""
        session = self.session
        if session.mover not in self._watches:
            self._watches[session.mover] = TurnWatch(session.env)
        self._watches[session.mover].see(session.env, session.observe(), session.info)

    def _stopped(self, where: str, error: BaseException) -> ValueError:
        return (EnvError if isinstance(error, EnvError) else ValueError)(
            f"Game {self._fixture.index} stopped after {len(self.session.actions)} moves, and is "
            f"nobody's loss. {where}: {one_line(blame.explain(error), 2000)}"
        )

    def _ask(self, player: int, legal: np.ndarray) -> int:
        session, turn, effort = self.session, self.session.turn(), self._efforts[player]
        with self._running("moving", player):
            start = time.perf_counter()
            move = _think(self.agents[player], session, effort)
            seconds = time.perf_counter() - start
        effort.seconds += seconds
        effort.moves += 1
        if (limit := self._fixture.move_timeout) is not None and seconds > limit:
            raise _Fault(blame.too_slow("moving", limit))
        if session.turn() != turn:
            raise _Fault("It changed the env while choosing its move.")
        try:
            if isinstance(move, int | np.integer) and type(move) is not bool and move in legal:
                action = int(move)  # which saves reading the mask again
            else:
                action = session.to_action(move)
        except (TypeError, ValueError) as error:
            raise _Fault(error) from None
        self._answers.append(action)
        return action

    def _converse(self, player: int, agent: TextPlayer) -> Generator[int, None, int]:
        """Return a text player's move, and yield before each call to it."""
        session, played, seconds = self.session, len(self.session.actions), 0.0
        dialogue, effort = agent.begin(session.env, session.observe()), self._efforts[player]
        while not dialogue.is_over:
            self.call = call = Call(agent, dialogue.prompt)
            yield player
            self.call = None
            with self._running("moving", player):
                reply = call.reply()
            prompt, _, error = dialogue.hear(reply)
            self._exchanges.append(Exchange(1 if player else 0, played, prompt, reply, error))
            effort.seconds += call.seconds
            seconds += call.seconds
            if (limit := self._move_timeout(player)) is not None and seconds > limit:
                raise _Fault(blame.too_slow("moving", limit))
        # It has answered, even if with no legal move, and so it is weak and not broken.
        effort.moves += 1
        try:
            rng = np.random.default_rng([self._fixture.player_seeds[player], played])
            self._answers.append(action := agent.conclude(dialogue, rng))
        except NoLegalReply as error:
            raise _Fault(error) from None
        return action

    def _move_timeout(self, player: int) -> float | None:
        agent = self.agents[player]
        is_exempt = isinstance(agent, TextPlayer) and agent.keeps_own_time
        return None if is_exempt else self._fixture.move_timeout

    def _follow(self, script: Script, player: int, legal: np.ndarray) -> int | None:
        """Note the player's answer, and return the script's next move, if it has a legal one."""
        played = len(self.session.actions)
        if player in self._asked:
            with blame.calls_to_our_agents() as calls:
                self._ask(player, legal)
            # In another build, our agents' seeded moves may differ though the player is the same.
            if calls and script.build != fingerprints.of_build():
                self._asked.remove(player)
        if player not in self._asked:
            self._answers[played:] = script.actions[played : played + 1]
        return next((move for move in script.actions[played : played + 1] if move in legal), None)

    @contextmanager
    def _running(self, stage: Stage, player: int) -> Iterator[None]:
        """Run a player's own code. Whatever it raises, but for Ctrl-C, becomes a `_Fault`."""
        if self._announce:
            game = self.record if stage == "closing" else self._record("forfeit", player, "")
            is_ours = stage == "moving" and blame.is_our_agent(self.agents[player])
            seconds = self._fixture.move_timeout
            if stage == "moving":
                seconds = self._move_timeout(player)
            elif seconds is not None:
                seconds = max(seconds, self._fixture.start_timeout)
            self._announce(msgspec.to_builtins(Note(stage, player, is_ours, game)), seconds)
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise _Fault(blame.explain(error)) from error
        finally:
            if self._announce:
                self._announce(None, None)

    def _record(
        self, ending: Ending, loser: int | None = None, reason: str | None = None
    ) -> Record:
        fixture, session = self._fixture, self.session
        own, other = session.returns[fixture.first], session.returns[1 - fixture.first]
        return Record(
            match=fixture.match,
            index=fixture.index,
            first=fixture.first,
            score=session.score_so_far(fixture.first) if loser is None else float(loser),
            ending=ending,
            reason=reason,
            returns=(own, other),
            opening=self._opening,
            actions=self._answers,
            moves=" ".join(session.moves),
            env_seed=fixture.env_seed,
            player_seeds=fixture.player_seeds,
            efforts=self._efforts,
            build=fingerprints.of_build(),
            exchanges=self._exchanges,
        )


def set_up(fixture: Fixture, announce: Announce | None = None) -> None:
    """Raise if the game or a player cannot start."""
    with ExitStack() as stack:
        game = Game(fixture, stack, announce)
        for player in range(2):
            try:
                game.seat(player)
            except _Fault as fault:
                cause = fault.__cause__
                if isinstance(cause, EnvError):
                    raise cause from None
                raise cannot_start(fixture, player, blame.message(cause)) from cause


def play_game(fixture: Fixture, announce: Announce | None = None) -> Record:
    match = fixture.game, fixture.players
    return schedule.run(match, lambda check: _play_game(fixture, announce, check))


def _play_game(fixture: Fixture, announce: Announce | None, check: Callable[[], None]) -> Record:
    generators = len(seeding.torch_generators())
    with ExitStack() as stack:
        game = Game(fixture, stack, announce)
        for _ in game.turns():
            check()
    if len(seeding.torch_generators()) > generators:
        # The game imported PyTorch or started CUDA, and may have drawn before we could seed it.
        return _play_game(fixture, announce, check)
    assert game.record
    return game.record


def cannot_start(fixture: Fixture, player: int, reason: str) -> ValueError:
    name = short(fixture.names[player])
    return ValueError(f"The player {name!r} cannot start: {one_line(reason, 2000)}")


def _think(agent: Agent, session: Session, effort: Effort) -> object:
    # A subclass that overrides `act` must be asked through it.
    if not (isinstance(agent, SearchAgent) and type(agent).act is SearchAgent.act):
        return ask(agent, session)
    if agent.searcher.strategy:  # which makes no playouts
        return ask(agent, session)
    work: Planner | SearchResult
    if blame.is_our_agent(agent):  # a whole result takes longer to read than a level takes to move
        decision = agent.decide(session.env)
        action, work = decision.action, decision.planner
    else:
        work = agent.search(session.env)
        action = work.action
    effort.playouts += (playouts := int(work.playouts))
    effort.depth += float(work.mean_depth * playouts)
    return action


def ask(agent: Agent, session: Session) -> object:
    """The agent's move, unchecked."""
    if isinstance(agent, TextPlayer):
        return agent.choose(session.env, session.observe())
    # A Gymnasium env keeps no observation, so there a policy cannot `act`.
    has_strategy = isinstance(agent, SearchAgent) and agent.searcher.strategy
    if (isinstance(agent, LearnedPolicy) or has_strategy) and not session.aec:
        is_first = not session.movers or session.movers[-1] != session.mover
        index = agent.choose(*session.view(), episode_start=is_first)  # type: ignore[attr-defined]
        return index + session.numbering().start
    if not isinstance(agent, PolicyAgent) or (
        session.aec and type(agent).act is not PolicyAgent.act
    ):
        return agent.act(session.env)
    move = agent.choose(*session.view())
    with suppress(TypeError):
        move = operator.index(move)  # of a tensor, for one
    return move
