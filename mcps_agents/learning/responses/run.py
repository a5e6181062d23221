"""Playing the games in which a response learns, and those that test it."""

import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from mcps_adapters.errors import EnvError
from mcps_adapters.information.state import FIRST, InformationState
from mcps_agents.agents.base import Agent
from mcps_agents.agents.registry import AGENTS
from mcps_agents.arena.blame import is_our_agent
from mcps_agents.arena.dispatch import stop_for_broken_players
from mcps_agents.arena.lockstep import Relay
from mcps_agents.arena.plan import Entrant, Match, MatchOptions
from mcps_agents.arena.records import Record
from mcps_agents.arena.referee import Game, ask, set_up
from mcps_agents.arena.scoreboard import Scoreboard
from mcps_agents.arena.store import MOST_STORED, GameStore
from mcps_agents.jobs import progress as bars
from mcps_agents.learning.responses.responder import Responder, Turn
from mcps_agents.learning.responses.result import LearnedResponse, seat_result
from mcps_agents.play import naming
from mcps_agents.play.entrants import freeze, fresh_env, thaw
from mcps_agents.play.session import Session
from mcps_agents.players.named import BUILT_IN, make_player, named_object
from mcps_agents.players.policies import BatchPolicy
from mcps_agents.players.seating import seated
from mcps_agents.search.budget import CLOCKS, Clock
from mcps_envs import checks

AUTO = "auto"
GUIDES = "policy", "strong:playouts=100"  # that are tried by default, where they can play
TEST_GAMES, FEWEST_TEST_GAMES = 400, 40
_RACE, _TEST = 0.4, 0.25  # shares of the minutes: for trying guides, and on top for the test


@dataclass
class _Guide:
    name: str
    frozen: bytes
    agent: Agent | None
    """One of our own agents, which is quicker to seed again than to copy for each game."""


@dataclass
class _Learner:
    responder: Responder
    guide: _Guide | None
    seconds: float = 0.0


def learn_response(
    game: object,
    player: object,
    minutes: float,
    guide: object,
    games: int | None,
    seed: int,
    clock: str,
    progress: bool,
) -> LearnedResponse:
    """Each seat learns with each guide for a while, and then goes on with the one that did best."""
    seconds = 60 * checks.number("minutes", minutes, 1e-4, 10**5)
    now = CLOCKS[checks.one_of("clock", clock, CLOCKS)]
    most = TEST_GAMES if games is None else checks.integer("games", games, 2, MOST_STORED)
    rival = Entrant(player)
    match = Match(game, MatchOptions(games=most, seed=seed)).between(
        Entrant(Relay, may_stay=False), rival, ("the response", rival.name)
    )
    set_up(match.fixture(0, 0))
    guides, rng = _guides(match, guide), np.random.default_rng(seed)
    if _is_built_in(player):
        rival.frozen = freeze(functools.partial(_one_copy, rival.frozen, threading.get_ident()))
    seats = [[_Learner(Responder(rng), each) for each in guides] for _ in range(2)]
    with bars.bar(progress) as show:
        began, trained = now(), 0
        for _ in stop_for_broken_players(_train(match, seats, seconds, now), match.settings):
            trained += 1
            show(int(now() - began), int(seconds), "seconds of learning")
        best = [_leader(learners) for learners in seats]
        board, records = Scoreboard(match.settings, GameStore(None)), []
        deadline = now() + _TEST * seconds
        for index in range(most):
            if games is None and index >= FEWEST_TEST_GAMES and index % 2 == 0 and now() > deadline:
                break
            records.append(_play(match, index, best[index % 2], learns=False))
            board.add(records[-1])
            show(index + 1, most, "test games")
    match.settings.games = board.games
    found = [
        seat_result(match, records[seat::2], learner.guide.name if learner.guide else None)
        for seat, learner in enumerate(best)
    ]
    return LearnedResponse(board.result(), (found[0], found[1]), trained)


def _is_built_in(player: object) -> bool:
    is_named = isinstance(player, str) and named_object(player)[0] in AGENTS.values()
    return is_named or (isinstance(player, BUILT_IN) and is_our_agent(player))


@functools.lru_cache(maxsize=2)
def _one_copy(player: bytes, thread: int) -> Agent:
    """To seed one of our agents again is as good as to build it for each game, and far quicker."""
    return make_player(thaw(player, 0))


def _guides(match: Match, wanted: object) -> list[_Guide | None]:
    is_auto, guides = isinstance(wanted, str) and wanted == AUTO, list[_Guide | None]()
    with fresh_env(match.game, 0) as env:
        if Session(env, 0).solo:
            raise ValueError("A game for one player has no opponent to exploit.")
        for player in GUIDES if is_auto else [] if wanted is None else [wanted]:
            try:
                with seated(thaw(frozen := freeze(player), 0), env, 0) as agent:
                    own = agent if _is_built_in(player) else None
            except ValueError as error:  # the game has no weights, or no honest search
                if is_auto and not isinstance(error, EnvError):
                    continue
                raise
            guides.append(_Guide(naming.short_name(player), frozen, own))
    return [*guides, None] if is_auto or wanted is None else guides


def _train(
    match: Match, seats: list[list[_Learner]], seconds: float, now: Clock
) -> Iterator[Record]:
    """The learners share the time evenly, and after the race `seats` keeps only its winners."""
    began, learners = now(), [(seat, each) for seat in range(2) for each in seats[seat]]
    for pair in itertools.count(match.settings.games):  # so that the test has other seeds
        if (spent := now() - began) >= seconds:
            return
        if spent >= _RACE * seconds and len(learners) > 2:
            seats[:] = [[_leader(own)] for own in seats]
            learners = [(seat, own[0]) for seat, own in enumerate(seats)]
        seat, learner = min(learners, key=lambda each: each[1].seconds)
        record = _play(match, 2 * pair + seat, learner, learns=True)
        learner.seconds += now() - began - spent
        yield record


def _leader(learners: list[_Learner]) -> _Learner:
    tried = [each for each in learners if each.responder.returns.count] or learners
    return max(tried, key=lambda each: each.responder.returns.value)


def _play(match: Match, index: int, learner: _Learner, learns: bool) -> Record:
    """The referee plays the game. Relays take the seats of the response and of a `BatchPolicy`."""
    fixture, turns, guide = match.fixture(0, index), list[Turn](), learner.guide
    lasts: dict[object, tuple[InformationState, int]] = {}  # with more seats, a side has several
    if batched := match.entrants[1].shared:
        batched.reseed(fixture.player_seeds[1])
    with ExitStack() as stack:
        game = Game(fixture, stack, None)
        session = game.session
        guided = _seat(guide, session, fixture.player_seeds[0], stack) if guide else None
        for player in game.turns():
            if player == 0:
                (seen, mask), seat = session.view(), session.env.agent_selection
                number, legal = session.env.possible_agents.index(seat), np.flatnonzero(mask)
                state = InformationState(number, seen, legal, *lasts.get(seat, (None, FIRST)))  # type: ignore[arg-type]
                turns.append(turn := learner.responder.choose(state, guided, learns))
                lasts[seat] = state, turn.action
                vars(game.agents[0])["answer"] = turn.action + session.numbering().start
            elif batched:
                vars(game.agents[1])["answer"] = _answer(batched, session)
    record = game.record
    assert record
    if learns:
        lead = record.returns[0] - record.returns[1]
        gain = 2 * record.score - 1 if record.is_conceded else lead / 2
        learner.responder.learn(turns, checks.number("A return", gain), bool(guided))
    return record


def _answer(policy: BatchPolicy, session: Session) -> int | Exception:
    """An error is raised by the relay, so that the referee decides whose fault it is."""
    view = session.view()
    try:
        return int(policy.choose(*view))
    except Exception as error:
        return error


def _seat(guide: _Guide, session: Session, seed: int, stack: ExitStack) -> Callable[[], int]:
    player = guide.agent or thaw(guide.frozen, seed)
    agent = stack.enter_context(seated(player, session.env, seed))
    return lambda: session.to_action(ask(agent, session)) - session.numbering().start
