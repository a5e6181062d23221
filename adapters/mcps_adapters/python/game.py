"""Simulation of a game that runs in Python, one step at a time."""

import collections
import contextlib
import hashlib
import inspect
import math
import pickle
import random
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mcps_adapters.errors import EnvError
from mcps_adapters.frame import Explored, Line, new_frame
from mcps_adapters.python.counted import count_play
from mcps_adapters.python.pace import Pace
from mcps_adapters.python.simulator import Simulator
from mcps_adapters.python.skipping import WasRead
from mcps_adapters.settings import Settings
from mcps_envs import checks
from mcps_envs.checks import STUCK
from mcps_envs.native.structs import Struct
from mcps_envs.rules import GAME_OVER, MAX_ACTIONS, MAX_MOVE_CODES, MAX_PLAYERS

if TYPE_CHECKING:
    from mcps_adapters.python.root import PythonRoot

_ACTION, _CODE = "A legal action", "A move code (see num_move_codes)"
_MOST_ENDINGS = 8  # different ones that are counted


class OutOfTime(Exception):
    """Raised from inside a playout, which then counts for nothing."""


class Mark(NamedTuple):
    """All that `rewind` brings back."""

    state: object  # from `Simulator.save`
    line: list[int]  # from the root, to be played again where there is no state
    player: int
    moves: int
    weight: float
    returns: list[float]
    next_codes: list[int]
    is_certain: bool


class SteppedGame:
    """A `Game` that drives a `Simulator`, and checks all that passes from it to compiled code."""

    compiled = False
    is_quick = False  # whether a step takes only about a microsecond

    def __init__(self, root: "PythonRoot", settings: Settings) -> None:
        simulator = root.simulator
        self._players = checks.integer(
            "The number of players", simulator.num_players, 1, MAX_PLAYERS
        )
        self._actions = checks.integer(
            "The number of actions", simulator.num_actions, 1, MAX_ACTIONS
        )
        if (codes := root.num_move_codes) is not None:
            codes = checks.integer("num_move_codes", codes, 1, MAX_MOVE_CODES)
        self._codes = codes
        self.frame = frame = new_frame(self._players, self._actions, codes)
        settings.apply(frame, simulator.max_return)
        self._settings, self._marks = settings, dict[int, Mark]()
        self._last_mark: Mark | None = None  # the latest that the game stood at since its restart
        # Memory views, as they take single items faster than arrays do.
        self._legal, self._none_legal = frame.legal.data, np.zeros_like(frame.legal).data
        self._played, self._frame_codes = frame.played.data, frame.codes.data
        self._listed = frame.listed.data
        self._frame_returns: Any = frame.returns.data
        self._is_late: Callable[[], bool] | None = None
        self._paid_early = False  # whether a move of this search paid before the game's end
        self._is_hurried = False
        self._skips = root.find_skips()
        self.pace = Pace()
        self.endings = collections.Counter[tuple[float, ...]]()
        """How often a game has ended with these returns."""
        self.was_cut = False
        """Whether the last playout under `hurried` was stopped before its end."""

    def load(self, root: "PythonRoot") -> None:
        self._root, self.simulator, self._paid_early = root, root.simulator, False
        self._settings.apply(self.frame, root.simulator.max_return)
        root.skip(self._skips)
        self._marks.clear()
        self.pace = Pace()
        self._horizon, self._discount = self.frame.horizon, self.frame.discount
        self._next_codes = list(root.first_codes or ())  # empty unless moves are coded by count
        self._move_code = self._next_codes.__getitem__ if self._next_codes else root.move_code
        self._rng = np.random.default_rng(int(self.frame.rng.state))
        self._uniform = random.Random(int(self._rng.integers(2**63))).random

    @contextlib.contextmanager
    def searching(self) -> Iterator[None]:
        with self.simulator.searching():
            yield
            self.restart()

    @contextlib.contextmanager
    def until(self, clock: Callable[[], float], deadline: float) -> Iterator[None]:
        self._is_late = None if deadline == math.inf else lambda: clock() >= deadline
        try:
            with contextlib.suppress(OutOfTime):
                yield
        finally:
            self._is_late = None

    @contextlib.contextmanager
    def hurried(self, clock: Callable[[], float], deadline: float) -> Iterator[None]:
        """As `until`, but a playout ends at the deadline and counts, with its rewards so far."""
        self._is_hurried, self.was_cut = True, False
        try:
            with self.until(clock, deadline):
                yield
        finally:
            self._is_hurried = False

    @property
    def is_timed(self) -> bool:
        """Whether only a clock ends this search, so that it need not be repeatable."""
        return self.pace != Pace()

    def set_pace(self, pace: Pace) -> None:
        """It lasts until the next `load`."""
        self.pace, self._horizon = pace, min(pace.horizon or self._horizon, self.frame.horizon)
        if pace.max_return:
            self.frame.max_return = pace.max_return
        if pace.discount:
            self._discount = self.frame.discount = pace.discount

    def restart(self) -> None:
        if self._settings.proves and not self._settings.only_marks:
            self._drew = self._root.restart_and_watch(self._rng)
        else:
            self._drew = has_drawn
            self.simulator.restart(self._rng)
        self._begin()

    def _begin(self) -> None:
        self._moves, self._weight, self._returns = 0, 1.0, [0.0] * self._players
        self._line: list[int] = []
        self._last_mark = None
        self._next_codes[:] = self._root.first_codes or ()
        self._describe(_index("The player", self.simulator.player, GAME_OVER, self._players))

    def play(self, action: int) -> None:
        self._check_time()
        frame, player = self.frame, self._step(action)
        self._line.append(action)
        self._describe(player)
        if player != GAME_OVER:
            frame.outcome = 0 if self._settings.only_marks else self._outcome()
            self._paid_early |= any(self._returns)
        elif self._settings.proves:
            frame.certain = self.simulator.player == GAME_OVER and self._is_certain()
            self.publish()

    def playout(self) -> None:
        if self.frame.player != GAME_OVER:
            is_watched = self._settings.policy or callable(self._root.coding)
            with contextlib.nullcontext() if is_watched else self._blind():
                self._play_on()
        self.publish()

    def at_hand(self) -> Simulator:
        """The simulator in the game's present position, to be read but not moved."""
        return self.simulator

    def wander(self) -> Iterator[tuple[int, list[float]]]:
        """Play at random to the end. Yield each move's player, and the returns after it."""
        player = self.frame.player
        with self._blind():
            while player != GAME_OVER:
                self._check_time()
                if not len(legal := self.simulator.legal_actions()):
                    raise EnvError(STUCK)
                mover, player = player, self._step(_draw(self, legal))
                yield mover, self._returns

    @contextlib.contextmanager
    def _blind(self) -> Iterator[None]:
        """Should the env read a skipped observation after all, this one playout ends there."""
        try:
            with self.simulator.blind():
                yield
        except WasRead:
            self._skips = ()
            self._root.skip(())

    def _play_on(self) -> None:
        # This loop is most of what the planner adds to an env's own time, hence the inline checks.
        simulator, player, played = self.simulator, self.frame.player, self._played
        uniform, step, actions, codes = self._uniform, self._step, self._actions, self._codes
        policy, is_late = self._policy(), self._is_late
        while player != GAME_OVER:
            if is_late is not None and is_late():
                self._stop()
                return
            legal = simulator.legal_actions()
            if not len(legal):
                raise EnvError(STUCK)
            code = action = policy(legal) if policy else legal[int(uniform() * len(legal))]
            if type(action) is not int or not 0 <= action < actions:
                code = action = _index(_ACTION, action, 0, actions)
            if codes is not None:
                code = self._move_code(action)
                if type(code) is not int or not 0 <= code < codes:
                    code = _index(_CODE, code, 0, codes)
            played[player, code] = 1
            player = step(action)

    def _check_time(self) -> None:
        if self._is_late is not None and not self._is_hurried and self._is_late():
            raise OutOfTime

    def _stop(self) -> None:
        """Give up a playout, as its time is over."""
        if not self._is_hurried:
            raise OutOfTime
        self.was_cut = True

    def mark(self, slot: int) -> None:
        self.frame.certain = is_certain = self._is_certain()
        state = self.simulator.save()
        self._last_mark = self._marks[slot] = Mark(
            state,
            self._line[:] if state is None else [],
            self.frame.player,
            self._moves,
            self._weight,
            self._returns[:],
            self._next_codes[:],
            is_certain,
        )

    def rewind(self, slot: int) -> None:
        """A simulator that cannot save its state plays the moves again, with other chance."""
        mark = self._marks[slot]
        if mark is self._last_mark and mark.moves == self._moves:
            return
        if mark.state is None:
            self.restart()
            for action in mark.line:
                self.play(action)
        else:
            self.simulator.load(mark.state, self._rng)
            self._drew = self._root.watch(self._rng) if mark.is_certain else has_drawn
            self._moves, self._weight, self._returns = mark.moves, mark.weight, mark.returns[:]
            self._line, self._next_codes[:] = [], mark.next_codes
            self.frame.player, self.frame.certain = mark.player, mark.is_certain
        self._last_mark = mark

    def find_key(self) -> None:
        simulator, self.frame.key = self.at_hand(), np.uint64(0)
        by_observation = self._settings.keys == "observation"
        key = pickle.dumps(simulator.observe()) if by_observation else simulator.position_key()
        if key is not None:
            if not isinstance(key, bytes):
                raise TypeError(f"position_key() must return bytes or None, not {key!r}.")
            digest = hashlib.blake2b(self._legal.tobytes() + key, digest_size=8).digest()
            self.frame.key = np.frombuffer(digest, np.uint64)[0]
        self.publish()

    def publish(self) -> None:
        for player, total in enumerate(self._returns):
            if not math.isfinite(total):
                raise EnvError(f"The env's rewards must be finite, but they sum to {total}.")
            self._frame_returns[player] = total
            if self.pace.max_return and abs(total) > self.pace.max_return:
                self.frame.max_return = math.inf
        self.frame.weight = self._weight

    def observe(self) -> Any:
        return self.at_hand().observe()

    def method(
        self, function: Callable[..., object], struct: Struct, *arguments: object
    ) -> Callable[..., Any]:
        owner = weakref.ref(struct)  # a cycle would keep arrays alive until the collector ran
        in_python = inspect.unwrap(function)
        return lambda *given: in_python(owner(), *given)

    def omits_nothing_above(self, value: float) -> bool:
        return True

    def equip_chooser(self, state: Struct) -> None:
        self.chooser_state = state

    def line_to(self, root: "PythonRoot", played: int, explored: Explored) -> Line | None:
        if self._paid_early or not self.pace.keeps_tree:
            return None
        before, earlier = self._root_outcome(), self._root
        self.load(root)
        with self.searching():
            self.restart()
            now = self.frame.player, self._root_outcome()
            found = [actions for actions, *end in explored(2_000, 0) if tuple(end) == now]
            lines = [actions for actions in found if len(actions) == min(map(len, found))]
            if now[1] == before or len(lines) != 1 or not root.follows(earlier, lines[0]):
                return None
        if earlier.first_codes:  # the kept statistics go by the codes that the line led to
            root.first_codes = earlier.first_codes[:]
            for action in lines[0]:
                count_play(root.first_codes, action, self.frame.num_codes)
        return Line(lines[0])

    def _is_certain(self) -> bool:
        """Whether chance has had no say since the root."""
        return not self._drew()

    def _root_outcome(self) -> int:
        """That of the root, while the game stands there."""
        return self._outcome()

    def _outcome(self) -> int:
        return int(self.simulator.outcome()) & 0xFFFFFFFF

    def _policy(self) -> Callable[[Any], int] | None:
        if self._settings.chooser:
            choose = self._settings.chooser(_draw, _code, False)
            return lambda legal: choose(self, legal, self.simulator.player)
        if self._settings.policy:
            return self._ask_user
        sensible = self._root.sensible_moves if self._settings.informed else None
        return (lambda legal: _draw(self, sensible(legal))) if sensible else None

    def _ask_user(self, legal: Sequence[int]) -> int:
        root, policy = self._root, self._settings.policy
        offered: list[Any] = [root.env_action(self.simulator.player, int(index)) for index in legal]
        action = policy(root.in_play(), offered[:], self._rng)  # type: ignore[misc]
        if not isinstance(offered[0], int):
            offered, action = _plain(offered), _plain(action)
        if not isinstance(action, int | np.integer | list | dict) or action not in offered:
            raise ValueError(f"playout_policy returned {action!r}, which is no legal action.")
        return int(legal[offered.index(action)])

    def _step(self, action: int) -> int:
        rewards = self.simulator.step(action)
        if rewards is not None:
            self._earn(rewards)
        if self._next_codes:
            count_play(self._next_codes, action, self._codes or 0)
        self._moves += 1
        self._weight *= self._discount
        player = self.simulator.player
        if type(player) is not int or not GAME_OVER <= player < self._players:
            player = _index("The player", player, GAME_OVER, self._players)
        if player == GAME_OVER and len(self.endings) < _MOST_ENDINGS:
            self.endings[tuple(self._returns)] += 1
        if player == GAME_OVER or self._moves < self._horizon:
            return player
        if self.pace.estimate:
            self._earn((value := self.pace.estimate(self.simulator), -value))
        return GAME_OVER

    def _earn(self, rewards: Sequence[float]) -> None:
        try:
            for player, reward in zip(range(self._players), rewards, strict=True):
                self._returns[player] += self._weight * float(reward)
        except (TypeError, ValueError):
            raise EnvError(
                f"Expected {self._players} rewards, a number for each player, not {rewards!r}."
            ) from None

    def _describe(self, player: int) -> None:
        self.frame.player = player
        if player == GAME_OVER:
            return
        legal, actions, codes = self.simulator.legal_actions(), self._actions, self._codes
        if not len(legal):
            raise EnvError(STUCK)
        self._legal[:], count = self._none_legal, 0
        for action in legal.tolist() if isinstance(legal, np.ndarray) else legal:
            if type(action) is not int or not 0 <= action < actions:
                action = _index(_ACTION, action, 0, actions)
            if codes is not None and not self._legal[action]:
                code = self._move_code(action)
                if type(code) is not int or not 0 <= code < codes:
                    code = _index(_CODE, code, 0, codes)
                self._frame_codes[action], self._listed[count] = code, action
                count += 1
            self._legal[action] = 1
        self.frame.num_listed = count


def has_drawn() -> bool:
    """What watches for chance once that has had a say."""
    return True


def _draw(game: SteppedGame, legal: Sequence[int] | np.ndarray) -> int:
    return _index(_ACTION, legal[int(game._uniform() * len(legal))], 0, game._actions)


def _code(game: SteppedGame, legal: Sequence[int], action: int) -> int:
    if game._codes is None:
        return action
    return _index(_CODE, game._move_code(action), 0, game._codes)


def _plain(action: object) -> Any:
    """An action of several parts in lists and dicts, which unlike arrays compare as a whole."""
    if isinstance(action, dict):
        return {key: _plain(part) for key, part in action.items()}
    if isinstance(action, tuple | list):
        return [_plain(part) for part in action]
    return np.asarray(action).tolist()


def _index(name: str, value: object, low: int, stop: int) -> int:
    return checks.integer(name, value, low, stop - 1)
