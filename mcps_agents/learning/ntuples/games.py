"""A job of quick self-play: it deals games, watches the clock, and returns their moves."""

import math
import time

import numpy as np

from mcps_adapters.errors import CopyError
from mcps_adapters.hidden.gate import has_secrets
from mcps_adapters.reading import stock
from mcps_adapters.reading.moves import without_mask
from mcps_adapters.routes import RouteOptions, Router
from mcps_adapters.settings import Settings
from mcps_agents.learning.learner import Unsuited
from mcps_agents.learning.ntuples.lookahead import Moves, Player, Record, play_on
from mcps_agents.models.ntuples.model import NTuples
from mcps_agents.play.entrants import fresh_env
from mcps_agents.play.games import Env

_MOST_MOVES = 10_000  # of a game
_CANDIDATES, _CANDIDATES_IN_PYTHON = 16, 8  # the moves that are tried, where there are more
_OPENING = 0.4  # the share of a game that its first, random moves may take
_RANDOM_MOVES = 3.0  # in the rest of a game for several players
_LONG_GAME = 100  # moves, beyond which a game for one has less than one random move

_JOB_BYTES = 2**24
_SLICE = 0.01  # seconds between two looks at the clock
_OVERTIME = 4  # times its length, that a job may take to finish a game
_SETUP_SHARE, _LONGEST = 0.07, 8.0  # of a job's time, unless it would take more seconds than this


class Dealer:
    """Begins games in an env, and hands each to a copy in which moves can be tried."""

    def __init__(self, env: Env, glances: bool = False) -> None:
        self.env, self._router = env, Router(RouteOptions(observes=True, redraws=True))
        stock.reset(env, 0)
        try:
            self.root = self._router.open(env)
        except ValueError as error:  # its advice on secrets is for an agent's options
            if not isinstance(error, CopyError) and has_secrets(env):
                raise Unsuited("it hides information, which `mcps check` describes") from error
            raise
        if self.root.traits.secrets:
            raise Unsuited("it hides information, or its players move at the same time")
        self.game = self.root.new_game(
            Settings(
                horizon=_MOST_MOVES, proves=True, only_marks=True, observes=True, glances=glances
            )
        )

    def deal(self, rng: np.random.Generator) -> object | None:
        """It returns the first observation of a Gymnasium env, which its copy lacks."""
        start = stock.reset(self.env, int(rng.integers(2**32)))
        self.game.frame.rng.state = np.uint64(rng.integers(2**63))  # each game has its own chance
        self.root = self._router.open(self.env)
        self.game.load(self.root)
        return without_mask(start[0]) if isinstance(start, tuple) else None


def play(game: bytes, model: NTuples, length: float, seconds: float, seed: int) -> Moves:
    """Play for about so many seconds of CPU time. `length` is a game's usual number of moves."""
    with fresh_env(game, seed % 2**32) as env:
        began, dealer = time.thread_time(), Dealer(env, model.glances)
        if seconds and not dealer.game.compiled:  # a slow env is slow to check, too
            seconds = max(seconds, min((time.thread_time() - began) / _SETUP_SHARE, _LONGEST))
        return _Job(dealer, model, length, seed).run(max(seconds, _SLICE))


class _Job:
    def __init__(self, dealer: Dealer, model: NTuples, length: float, seed: int) -> None:
        self._dealer, self._rng = dealer, np.random.default_rng(seed)
        self._player = _new_player(dealer, model, length)
        self._play_on = dealer.game.method(play_on, self._player)
        self._room, self._batch = len(self._player.record.movers), 1  # both in moves

    def run(self, seconds: float) -> Moves:
        player, began = self._player, time.thread_time()
        while True:
            self._play_deal(began + _OVERTIME * seconds)
            if player.moves:  # the game was cut off, so nothing is known of what follows
                player.record.is_greedy[player.rows - 1] = False
            is_full = player.rows + 2 * player.moves_per_game > self._room
            if player.moves or is_full or time.thread_time() > began + seconds:
                return Moves(*(vars(player.record)[n][: player.rows].copy() for n in Moves._fields))

    def _play_deal(self, deadline: float) -> None:
        player, game, first = self._player, self._dealer.game, self._dealer.deal(self._rng)
        with game.searching():
            game.restart()
            if first is not None:
                player.evaluator.take_in(first, 0, 0)
                player.is_shown = True
            while True:
                before, player.stop = time.thread_time(), min(player.rows + self._batch, self._room)
                self._play_on(game)
                self._pace((now := time.thread_time()) - before)
                if not player.moves or player.rows == self._room or now > deadline:
                    return

    def _pace(self, seconds: float) -> None:
        """Fit the next batch of moves to a slice."""
        if seconds < _SLICE:
            self._batch = min(2 * self._batch, self._room)
        elif self._batch > 1:
            self._batch //= 2


def _new_player(dealer: Dealer, model: NTuples, length: float) -> Player:
    frame, evaluator = dealer.game.frame, model.evaluator(dealer.root, dealer.game, 1)
    players, words = frame.num_players, evaluator.inputs.shape[1]
    width = min(frame.num_actions, _CANDIDATES if dealer.game.compiled else _CANDIDATES_IN_PYTHON)
    rows = max(_JOB_BYTES // (8 * words + 4 * players + 6 * width + 4), _MOST_MOVES)
    evaluator.needs_priors = False
    record = Record(
        inputs=np.zeros((rows, words), np.uint64),
        movers=np.zeros(rows, np.int16),
        rewards=np.zeros((rows, players), np.float32),
        is_greedy=np.zeros(rows, bool),
        is_last=np.zeros(rows, bool),
        actions=np.zeros((rows, width), np.int16),
        values=np.zeros((rows, width), np.float32),
    )
    # In a long game for one, a single slip can undo all that came before.
    random_moves = _RANDOM_MOVES if players > 1 else min(_LONG_GAME / length, 1)
    return Player(
        frame=frame,
        evaluator=evaluator,
        record=record,
        width=width,
        discount=model.discount,
        has_idle_moves=model.has_idle_moves,
        longest_opening=0 if players == 1 else _OPENING * length,
        random_moves=min(random_moves / length, 0.2),
        repeats=dealer.game.compiled,
        moves_per_game=math.ceil(length),
        earned=np.zeros(players),
    )
