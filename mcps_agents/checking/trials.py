"""Playing random games in one side, or in two in step, and shortening one that goes wrong."""

import inspect
import itertools
import math
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mcps_agents.checking.sides import Flaw, Moment, RulesSide, Side, difference
from mcps_envs import GAME_OVER
from mcps_envs.checks import STUCK
from mcps_envs.native.cache import is_of_library
from mcps_envs.native.diagnostics import BadIndex, SourceLine

_SHORTENING_SECONDS = 5  # of CPU time, for the search for a shorter game
_NOT_THE_USERS = "mcps_envs", "mcps_adapters", "mcps_agents", "pettingzoo", "gymnasium"

Choose = Callable[[int, list[int]], int | None]  # (turn, legal actions) -> one, or None to stop


class Failure(NamedTuple):
    seed: int
    actions: list[int]
    cause: str


@dataclass
class Trial:
    leader: Side  # whose chance decides the game
    follower: Side | None
    max_return: float | None = None
    moves: int = 0  # that have been played
    unfinished: int = 0  # games
    outcomes: list[list[float]] = field(default_factory=list)  # [game] -> length, then returns

    def run(self, games: int, max_moves: int, seed: int) -> Failure | None:
        """The shortest failure found. After one, only shorter games are played."""
        rng, shortest = np.random.default_rng(seed), None

        def choose(turn: int, legal: list[int]) -> int | None:
            return legal[rng.integers(len(legal))] if turn < max_moves else None

        for _ in range(games):
            if failure := self.play(int(rng.integers(2**31)), choose):
                shortest, max_moves = failure, len(failure.actions) - 1
                if not failure.actions:
                    break
        return shortest and self._shorten(shortest)

    def play(self, seed: int, choose: Choose) -> Failure | None:
        leader, follower, actions = self.leader, self.follower, list[int]()
        try:
            moment = leader.reset(seed, None)
            returns = _Returns(len(moment.rewards), self.max_return)
            self._compare(moment, follower.reset(seed, moment) if follower else None)
            while moment.mover != GAME_OVER:
                if (action := choose(len(actions), moment.legal)) is None:
                    self.unfinished += 1
                    break
                if isinstance(follower, RulesSide):
                    follower.take_up()
                actions.append(action)
                self.moves += 1
                moment = leader.step(action, None)
                self._compare(moment, follower.step(action, moment) if follower else None)
                returns.add(moment.rewards)
        except Exception as error:
            return Failure(seed, actions, _cause(error))
        self.outcomes.append([len(actions), *returns.totals])
        return None

    def _compare(self, led: Moment, followed: Moment | None) -> None:
        if led.mover != GAME_OVER and not led.legal:
            raise Flaw(STUCK)
        names = getattr(self.follower, "name", ""), self.leader.name
        if followed and (found := difference(followed, led, names)):
            raise Flaw(found)

    def _shorten(self, failure: Failure) -> Failure:
        """Leave moves out for as long as the game still goes wrong, as in delta debugging."""
        deadline = time.process_time() + _SHORTENING_SECONDS
        while True:
            for actions in _abridged(failure.actions):
                if time.process_time() >= deadline:
                    return failure
                if shorter := self.play(failure.seed, _following(actions)):
                    failure = shorter
                    break
            else:
                return failure


def _abridged(actions: list[int]) -> Iterator[list[int]]:
    """Without a run of moves, long ones first. Then without any two, which keeps the turn."""
    for length in [2**power for power in range(len(actions).bit_length())][::-1]:
        for first in range(0, len(actions) - length + 1, max(length // 2, 1)):
            yield actions[:first] + actions[first + length :]
    for one, other in itertools.combinations(range(len(actions) - 1), 2):
        yield actions[:one] + actions[one + 1 : other] + actions[other + 1 :]


def _following(actions: Sequence[int]) -> Choose:
    return lambda turn, legal: (
        actions[turn] if turn < len(actions) and actions[turn] in legal else None
    )


class _Returns:
    """Each player's sum of rewards, and the extremes of those from any position so far."""

    def __init__(self, players: int, most: float | None) -> None:
        self.totals, self._lowest, self._highest = np.zeros((3, players))
        self._most = most

    def add(self, rewards: list[float]) -> None:
        if not all(map(math.isfinite, rewards)):
            raise Flaw(f"The rewards are {rewards}, but they must be finite.")
        self.totals += rewards
        if self._most and any(rewards):
            self._lowest = np.minimum(self._lowest, 0) + rewards
            self._highest = np.maximum(self._highest, 0) + rewards
            if (found := max(self._highest.max(), -self._lowest.min())) > self._most * (1 + 1e-9):
                raise Flaw(f"A player wins or loses {found:g}, but max_return is {self._most:g}.")


def _cause(error: Exception) -> str:
    """With the last line of the user's that was running, if there is one."""
    if isinstance(error, Flaw | BadIndex):
        return str(error)
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        # The frames that numba makes for compiled code have a file, but no module.
        found = inspect.getmodule(None, frame.f_code.co_filename)
        module = frame.f_globals.get("__name__") or getattr(found, "__name__", "")
        if not (is_of_library(module) or module.partition(".")[0] in _NOT_THE_USERS):
            place = SourceLine(frame.f_code.co_filename, line, frame.f_code.co_name)
            return place.message(f"{type(error).__name__}: {error}")
    if isinstance(error, ValueError) and str(error):  # as ours are, which name their cause
        return str(error)
    return f"{type(error).__name__}: {error}"
