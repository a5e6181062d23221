"""A `SteppedGame` that steps its env as seldom as it can.

Each move that drew no chance is kept with the position that it led to, so a walk down a known line
costs no step. The env catches up only when a new move is played, from the nearest saved state.
"""

import collections
import contextlib
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from mcps_adapters.frame import is_duel
from mcps_adapters.python.counted import count_play
from mcps_adapters.python.envs import EnvSimulator
from mcps_adapters.python.game import SteppedGame, has_drawn
from mcps_adapters.settings import Settings
from mcps_envs.rules import GAME_OVER

if TYPE_CHECKING:
    from mcps_adapters.python.root import CopiedRoot

_MOST_BYTES = 2**26  # of the positions that one search keeps, and as many again of saved states
_POSITION_BYTES, _STATE_BYTES = 1_000, 5_000  # besides their moves and their pickles
_STEPS_FOR_A_SAVE = {"snapshot": 5, "hooks": 60}  # by route, where no clock may be asked
_LONGEST_PATH = 32  # that a mark remembers. Beyond it, the mark saves the state instead.
_DEAR_BARE_STEP = 0.4  # of a whole one
_SEARCHES_BY_CHANCE = 16
_NO_MOVES: np.ndarray = np.zeros(0, np.intp)


@dataclass(slots=True)
class Position:
    """What the frame showed after a line of moves without chance."""

    action: int  # the last of those
    player: int
    outcome: int
    is_end: bool  # of the game, and not only of the horizon
    weight: float
    returns: list[float]
    legal: np.ndarray
    codes: np.ndarray
    key: np.uint64 | None = None
    after: dict[int, "Position | None"] = field(default_factory=dict)
    """By action. `None` stands for a move that draws chance."""
    going_on: set[int] = field(default_factory=set)
    """The actions that were seen not to end the game."""
    state: object = None  # from `Simulator.save`
    replayed: float = 0.0  # what it has cost so far to get here without a saved state
    arrivals: int = 0
    is_examined: bool = False  # for a decisive move


class KeptGame(SteppedGame):
    simulator: EnvSimulator

    def __init__(self, root: "CopiedRoot", settings: Settings) -> None:
        super().__init__(root, settings)
        self._state_bytes = 0
        self._save_seconds = 0.0
        self._first: Position | None = None
        self._searches_by_chance = 0  # for so many more, one player's moves are taken to draw it
        self._killers: list[int] = []  # the decisive moves found so far, the latest first
        self._examined, self._decisive = 2.0, 1.0  # counts of positions, of which old ones fade

    def load(self, root: "CopiedRoot") -> None:  # type: ignore[override]
        if self._first and (known := self._first.after.values()):
            is_chance = 2 * sum(each is None for each in known) > len(known)
            self._searches_by_chance = _SEARCHES_BY_CHANCE if is_chance else 0
        self._searches_by_chance -= 1
        super().load(root)
        self._first = None
        self._dice: bytes | None = None  # their last fingerprint, if it is likely to hold still
        self._rounds = collections.Counter[int]()  # the playouts of each move at the root
        self._first_round = int(self.frame.rng.state)
        self._dice_rest = self.simulator.route == "snapshot"
        self._path: list[Position] = []  # from the root to here. It is empty after chance.
        self._env_at: Position | None = None  # where the simulator stands, if that is kept
        self._room = self._room_for_states = _MOST_BYTES
        self._marked_paths: dict[int, list[Position]] = {}

    @contextlib.contextmanager
    def searching(self) -> Iterator[None]:
        self._env_at = self._dice = None
        with super().searching():
            yield

    def restart(self) -> None:
        if self._first is None:
            self.simulator.restart(self._rng)
            self._begin()
            self._first = self._env_at = self._here(-1, super()._outcome())
        self._stand_at([self._first])

    def play(self, action: int) -> None:
        if self.pace.takes_turns and not self._moves:  # common random numbers
            self._rounds[action] += 1
            self._uniform = random.Random(self._first_round + self._rounds[action]).random
        if self._expects_chance():
            self._leave()
        if not self._path:
            super().play(action)
            return
        if not (position := self._advance(action)):
            return
        position.arrivals += 1
        if self.pace.playout_steps and not position.is_examined and self._is_worth_a_look(position):
            self._examine(position)

    def playout(self) -> None:
        if self._path and self._path[-1].is_examined and len(self._path[-1].legal) == 1:
            position = self._path[-1]  # whose only move is most likely a known win
            self._played[position.player, position.codes[0]] = 1
            self.play(int(position.legal[0]))
        if self.frame.player != GAME_OVER:
            self._leave()
        super().playout()

    def mark(self, slot: int) -> None:
        if len(self._path) > _LONGEST_PATH:
            self._leave()
            self._drew = self._root.watch(self._rng)
        self._marked_paths[slot] = self._path[:]
        if self._path:
            self.frame.certain = True
        else:
            super().mark(slot)

    def rewind(self, slot: int) -> None:
        if path := self._marked_paths[slot]:
            self._stand_at(path)
            self.frame.certain = True
        else:
            self._path, self._env_at = [], None
            super().rewind(slot)

    def wander(self) -> Iterator[tuple[int, list[float]]]:
        self._leave()
        return super().wander()

    def next_ending(self, actions: np.ndarray, first: int) -> int:
        """The place, from `first` on, of the next action that ends the game from mark 0, or -1."""
        self.rewind(0)
        path = self._path[:]
        for place in range(first, len(actions)) if path and not self._expects_chance() else ():
            if self._ends(int(actions[place]), path):
                return place
        return -1

    def find_key(self) -> None:
        if self._path and self._path[-1].key is not None:
            self.frame.key = self._path[-1].key
            self.publish()
            return
        super().find_key()
        if self._path:
            self._path[-1].key = np.uint64(self.frame.key)

    def at_hand(self) -> EnvSimulator:
        self._catch_up()
        return self.simulator

    def _expects_chance(self) -> bool:
        """Then there is nothing to keep, and to watch the dice would only take time."""
        return self._searches_by_chance > 0 and self._players == 1 and bool(self.pace.horizon)

    def _is_certain(self) -> bool:
        return bool(self._path) or super()._is_certain()

    def _root_outcome(self) -> int:
        return self._first.outcome if self._first else -1

    def _advance(self, action: int) -> Position | None:
        """Play from the end of the path. Return the new position, unless chance had a say in it."""
        if not (position := self._path[-1].after.get(action)):
            return self._play_anew(action)
        self._path.append(position)
        self._line.append(action)
        if self._next_codes:
            count_play(self._next_codes, action, self._codes or 0)
        self._show(position)
        return position

    def _play_anew(self, action: int) -> Position | None:
        parent, fingerprint = self._path[-1], self.simulator.copies.dice.fingerprint
        if action in parent.after:
            self._leave()
            super().play(action)
            return None
        self._catch_up()
        before, is_stale, self._env_at = self._dice or fingerprint(), bool(self._dice), None
        super().play(action)
        after = fingerprint()
        self._dice = after if self._dice_rest and after == before else None
        if after != before and is_stale:  # an earlier playout may have drawn, so try once more
            self._dice_rest = False
            self._stand_at(self._path)
            return self._play_anew(action)
        if after != before:
            parent.after[action], self._path, self.frame.certain = None, [], False
            return None
        self._env_at = position = self._here(action, self.frame.outcome)
        self._path.append(position)
        if self._room > 0:
            parent.after[action] = position
            self._room -= _POSITION_BYTES + 2 * position.legal.nbytes
        return position

    def _here(self, action: int, outcome: int) -> Position:
        frame, legal, codes = self.frame, _NO_MOVES, _NO_MOVES
        if frame.player != GAME_OVER and self._codes is None:
            codes = legal = np.flatnonzero(frame.legal)
        elif frame.player != GAME_OVER:
            codes = frame.codes[legal := frame.listed[: frame.num_listed].astype(np.intp)]
        is_end = self.simulator.player == GAME_OVER
        return Position(
            action, frame.player, outcome, is_end, self._weight, self._returns[:], legal, codes
        )

    def _stand_at(self, path: list[Position]) -> None:
        self._path, self._line = path[:], [position.action for position in path[1:]]
        self._last_mark, self._drew = None, has_drawn
        self._next_codes[:] = self._root.first_codes or ()
        for action in self._line if self._next_codes else ():
            count_play(self._next_codes, action, self._codes or 0)
        self._show(path[-1])

    def _show(self, position: Position) -> None:
        frame, legal = self.frame, position.legal
        self._moves, self._weight = len(self._line), position.weight
        self._returns, frame.player = position.returns[:], position.player
        if position.player == GAME_OVER:
            frame.certain = position.is_end
            self.publish()
            return
        self._legal[:], frame.outcome = self._none_legal, position.outcome
        frame.legal[legal] = 1
        if self._codes is not None:
            frame.codes[legal], frame.listed[: len(legal)] = position.codes, legal
            frame.num_listed = len(legal)

    def _leave(self) -> None:
        """Let the env go on from here, with nothing kept."""
        self._catch_up()
        self._path, self._env_at = [], None

    def _catch_up(self) -> None:
        """Bring the env to the end of the path. Save it there once that would have paid off."""
        path, simulator = self._path, self.simulator
        if not path or self._env_at is (goal := path[-1]):
            return
        start, self._env_at = len(path) - 1, None
        while start and path[start].state is None:
            start -= 1
        if start:
            simulator.load(path[start].state, self._rng)
            if path[start].replayed:  # the first return to a state seeds the dice
                path[start].replayed, self._dice = 0.0, None
        else:
            simulator.restart(self._rng)
        if path[start] is not goal:
            # Saving moves the dice on, so a search that must be repeatable counts steps instead.
            is_timed, began = self.is_timed, time.thread_time()
            for position in path[start + 1 :]:
                self._check_time()
                simulator.step(position.action)
            goal.replayed += time.thread_time() - began if is_timed else len(path) - 1 - start
            price = self._save_seconds if is_timed else _STEPS_FOR_A_SAVE[simulator.route]
            if goal.replayed > price and self._room_for_states > 0:
                self._save(goal)
        self._env_at = goal

    def _save(self, position: Position) -> None:
        if not self._state_bytes:
            self._state_bytes = _STATE_BYTES + 2 * len(
                self.simulator.position_key() or bytes(2**19)
            )
        began = time.thread_time()
        position.state = self.simulator.save()
        self._save_seconds += (time.thread_time() - began - self._save_seconds) / 4
        self._room_for_states -= self._state_bytes

    def _ends(self, action: int, path: list[Position]) -> bool:
        """Whether a move from the end of `path` is sure to end the game. If so, it is played.

        It is first tried by a bare step, with no mask and no observation afterwards, unless the
        playouts are short and that saves little. They will then want the position soon.
        """
        position = path[-1]
        if action in position.after:
            if not ((known := position.after[action]) and known.is_end):
                return False
        elif action in position.going_on:
            return False
        elif not (self.pace.horizon and self.pace.bare_step > _DEAR_BARE_STEP):
            self._catch_up()
            self._check_time()
            self._env_at = None
            self.simulator.step(action)
            if self.simulator.player != GAME_OVER:
                position.going_on.add(action)
                return False
        self._advance(action)
        if self._path and self._path[-1].is_end:
            return True
        self._stand_at(path)
        return False

    def _is_worth_a_look(self, position: Position) -> bool:
        """Whether the playouts that a decisive move would make needless outweigh the search."""
        saving = position.arrivals * self.pace.playout_steps * self._decisive / self._examined
        cost = len(position.legal) * self.pace.bare_step
        return position.player != GAME_OVER and saving >= cost and is_duel(self.frame)

    def _examine(self, position: Position) -> None:
        """If the mover can win at once, leave no other move."""
        path, legal = self._path[:], position.legal.tolist()
        self._examined, self._decisive = 0.98 * self._examined + 1, 0.98 * self._decisive + 0.002
        for action in dict.fromkeys([*filter(set(legal).__contains__, self._killers), *legal]):
            if self._ends(action, path):
                is_win = self._returns[position.player] >= self.frame.max_return
                if is_win:
                    self._killers = [*dict.fromkeys([action, *self._killers])]
                    self._decisive += 1
                    place = slice(legal.index(action), legal.index(action) + 1)
                    position.legal, position.codes = position.legal[place], position.codes[place]
                self._stand_at(path)
                if is_win:
                    break
        position.is_examined = True
