"""Playing many games side by side, so that a batched policy answers them in one call."""

import functools
import pickle
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from mcps_adapters.views import stack
from mcps_agents.agents.policy import LearnedPolicy
from mcps_agents.agents.random import RandomAgent
from mcps_agents.agents.registry import AGENTS
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.arena.overlap import schedule
from mcps_agents.arena.records import Record
from mcps_agents.arena.referee import Fixture, Game
from mcps_agents.play import seeding
from mcps_agents.play.entrants import fresh_env
from mcps_agents.play.session import Session
from mcps_agents.players.checkpoint import Checkpoint
from mcps_agents.players.named import is_users_code, make_player, named_object
from mcps_agents.players.policies import BatchPolicy
from mcps_agents.players.text.player import TextPlayer
from mcps_agents.search.searcher import DEFAULT_PLAYOUTS

MOST_AT_ONCE = 64  # games
_MOST_PLAYOUTS = 100_000  # that the trees of all those games have room for
_TRIAL_MOVES = 40

Shared = Mapping[int, BatchPolicy]
"""The players that are never copied, by their number. A `Relay` has their seat in each game."""


def as_uncopied(player: object) -> BatchPolicy | TextPlayer | None:
    """The one of these that a player is, or that its import path or its factory gives."""
    if isinstance(player, str) and not is_users_code(player):
        return None
    try:
        with seeding.seeded(0):
            made = make_player(player)
            if isinstance(made, TextPlayer):
                return made
            if isinstance(made, BatchPolicy) and type(made).act is BatchPolicy.act:
                return made
            if made is not player and hasattr(made, "close"):
                made.close()  # it was made only to be looked at
    except KeyboardInterrupt:
        raise
    except BaseException:  # the match reports this when it seats the player
        pass
    return None


def games_at_once(player: object) -> int:
    """In how many games at once this opponent of a batched policy may sit.

    An engine would run once for each, and a user's agent may count on playing one at a time.
    """
    if isinstance(player, str) and named_object(player)[0] in AGENTS.values():
        player = make_player(player)
    if isinstance(player, SearchAgent) and not (player.seconds or player.evaluator):
        return min(max(_MOST_PLAYOUTS // (player.playouts or DEFAULT_PLAYOUTS), 1), MOST_AT_ONCE)
    return MOST_AT_ONCE if isinstance(player, RandomAgent | LearnedPolicy) else 1


@functools.lru_cache(maxsize=16)
def can_overlap(game: bytes) -> bool:
    """Whether a random game goes as it does alone while another is played beside it.

    It does not if the env keeps its state in globals, or draws from the global generators.
    """
    try:
        return list(_first_of(game, 1)) == list(_first_of(game, 2))
    except Exception:
        return False


def _first_of(game: bytes, count: int) -> Iterator[bytes]:
    with ExitStack() as opened:
        games = [
            (Session(opened.enter_context(fresh_env(game, seed)), seed), random.Random(seed))
            for seed in range(count)
        ]
        first = games[0][0]
        while not first.over and len(first.actions) < _TRIAL_MOVES:
            yield pickle.dumps((first.view(), first.returns))
            for session, rng in games:
                if not session.over:
                    session.play(rng.choice(session.legal_actions().tolist()))
        yield pickle.dumps(first.returns)


class Relay:
    """Takes the policy's seat in one game, and plays what it is handed."""

    answer: int | BaseException

    def act(self, env: object) -> int:
        if isinstance(self.answer, BaseException):
            raise self.answer
        return self.answer


def play_in_lockstep(fixtures: Sequence[Fixture], shared: Shared, salt: int = 0) -> list[Record]:
    """Play some games of one match. Each `salt` gives the shared players other random numbers."""
    match = fixtures[0].game, fixtures[0].players
    return schedule.run(match, lambda _: _Lockstep(shared).play(fixtures, salt))


class _Lockstep:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._checkpoints: dict[tuple[Game, int], Checkpoint] = {}  # whose seats relays have taken
        self._seconds = defaultdict[tuple[Game, int], float](float)

    def play(self, fixtures: Sequence[Fixture], salt: int) -> list[Record]:
        with ExitStack() as opened:
            turns = {(game := Game(each, opened, None)): game.turns() for each in fixtures}
            for player, policy in self._shared.items():
                policy.reseed(fixtures[0].player_seeds[player] + salt)
            movers = {game: self._play_on(game, turns[game]) for game in turns}
            if salt:
                seeding.seed(salt)
            while any(mover is not None for mover in movers.values()):
                for player in range(2):
                    if waiting := [game for game, mover in movers.items() if mover == player]:
                        self._hand_answers(player, waiting)
                        movers |= {game: self._play_on(game, turns[game]) for game in waiting}
        for (game, player), seconds in self._seconds.items():
            if game.record:
                game.record.efforts[player].seconds += seconds
        return [game.record for game in turns if game.record]

    def _play_on(self, game: Game, turns: Iterator[int]) -> int | None:
        """Play until a batched policy is to move, and return its number, or else to the end."""
        for player in turns:
            if type(agent := game.agents[player]) is Checkpoint:
                self._checkpoints[game, player], game.agents[player] = agent, Relay()
            if isinstance(game.agents[player], Relay):
                return player
        return None

    def _hand_answers(self, player: int, games: list[Game]) -> None:
        began = time.perf_counter()
        answers = self._answers(player, games)
        seconds = (time.perf_counter() - began) / len(games)
        for game, answer in zip(games, answers, strict=True):
            vars(game.agents[player])["answer"] = answer
            self._seconds[game, player] += seconds

    def _answers(self, player: int, games: list[Game]) -> list[int | BaseException]:
        """If the policy raises, it is asked game by game, so that only those at fault forfeit."""
        seen, masks = zip(*(game.session.view() for game in games), strict=True)
        try:
            if player in self._shared:
                return self._shared[player].choose_batch(stack(seen), np.array(masks)).tolist()
            copies = [self._checkpoints[game, player] for game in games]
            return copies[0].choose_for(copies, stack(seen), np.array(masks)).tolist()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            if len(games) == 1:
                return [error]
            return [self._answers(player, [game])[0] for game in games]
