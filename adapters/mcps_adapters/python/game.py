"""Simulation of a game that runs in Python, one step at a time."""

import contextlib
import hashlib
import inspect
import math
import pickle
import random
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mcps_adapters.errors import EnvError
from mcps_adapters.frame import MAX_MARKS, Explored, Line, new_frame
from mcps_adapters.python.counted import count_play
from mcps_adapters.settings import Settings
from mcps_envs import checks
from mcps_envs.checks import STUCK
from mcps_envs.native.structs import Struct
from mcps_envs.rules import GAME_OVER, MAX_ACTIONS, MAX_MOVE_CODES, MAX_PLAYERS

if TYPE_CHECKING:
    from mcps_adapters.python.root import PythonRoot

_ACTION, _CODE = "A legal action", "A move code (see num_move_codes)"


class OutOfTime(Exception):
    """Raised from inside a playout, which then counts for nothing."""


class SteppedGame:
    """A `Game` that drives a `Simulator`, and checks all that passes from it to compiled code."""

    compiled = False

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
        self._settings, self._marks = settings, [0] * MAX_MARKS
        # Memory views, as they take single items faster than arrays do.
        self._legal, self._none_legal = frame.legal.data, np.zeros_like(frame.legal).data
        self._played, self._frame_codes = frame.played.data, frame.codes.data
        self._listed = frame.listed.data
        self._frame_returns: Any = frame.returns.data
        self._is_late: Callable[[], bool] | None = None
        self._paid_early = False  # whether a move of this search paid before the game's end

    def load(self, root: "PythonRoot") -> None:
        self._root, self.simulator, self._paid_early = root, root.simulator, False
        self._settings.apply(self.frame, root.simulator.max_return)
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

    def restart(self) -> None:
        if self._settings.proves:
            self._drew = self._root.restart_and_watch(self._rng)
        else:
            self.simulator.restart(self._rng)
        self._moves, self._weight, self._returns = 0, 1.0, [0.0] * self._players
        self._line: list[int] = []
        self._next_codes[:] = self._root.first_codes or ()
        self._describe(_index("The player", self.simulator.player, GAME_OVER, self._players))

    def play(self, action: int) -> None:
        frame, player = self.frame, self._step(action)
        self._line.append(action)
        self._describe(player)
        if player != GAME_OVER:
            frame.outcome = self._outcome()
            self._paid_early |= any(self._returns)
        elif self._settings.proves:
            frame.certain = self.simulator.player == GAME_OVER and not self._drew()
            self.publish()

    def playout(self) -> None:
        # This loop is most of what the planner adds to an env's own time, hence the inline checks.
        simulator, player, played = self.simulator, self.frame.player, self._played
        uniform, step, actions, codes = self._uniform, self._step, self._actions, self._codes
        policy = self._policy()
        while player != GAME_OVER:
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
        self.publish()

    def mark(self, slot: int) -> None:
        self._marks[slot], self._marked = self._moves, self._line[:]
        self.frame.certain = not self._drew()

    def rewind(self, slot: int) -> None:
        """An env's copy cannot go back, so a new one plays the moves again."""
        line = self._marked[: self._marks[slot]]
        if self._moves == len(line) and self._line == line:
            return
        self.restart()
        for action in line:
            self.play(action)

    def find_key(self) -> None:
        simulator, self.frame.key = self.simulator, np.uint64(0)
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
        self.frame.weight = self._weight

    def observe(self) -> Any:
        return self.simulator.observe()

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
        if self._paid_early:
            return None
        before, earlier = self._outcome(), self._root
        self.load(root)
        with self.searching():
            self.restart()
            now = self.frame.player, self._outcome()
            found = [actions for actions, *end in explored(2_000, 0) if tuple(end) == now]
            lines = [actions for actions in found if len(actions) == min(map(len, found))]
            if now[1] == before or len(lines) != 1 or not root.follows(earlier, lines[0]):
                return None
        if earlier.first_codes:  # the kept statistics go by the codes that the line led to
            root.first_codes = earlier.first_codes[:]
            for action in lines[0]:
                count_play(root.first_codes, action, self.frame.num_codes)
        return Line(lines[0])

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
        if self._is_late is not None and self._is_late():
            raise OutOfTime
        rewards = self.simulator.step(action)
        if rewards is not None:
            self._earn(rewards)
        if self._next_codes:
            count_play(self._next_codes, action, self._codes or 0)
        self._moves += 1
        self._weight *= self._discount
        player = GAME_OVER if self._moves >= self._horizon else self.simulator.player
        if type(player) is int and GAME_OVER <= player < self._players:
            return player
        return _index("The player", player, GAME_OVER, self._players)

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


def _draw(game: SteppedGame, legal: Sequence[int]) -> int:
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
