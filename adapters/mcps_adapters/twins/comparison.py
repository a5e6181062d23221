"""Comparing a user's port with the very env that it is to replace, in random games of its copies.

A port is registered for a class, but an env's options may change the rules in ways that the port
knows nothing of. `mcps check` is the thorough comparison, and this is the one that always runs.
"""

import enum
import math
import warnings
import weakref
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from pettingzoo import AECEnv

from mcps_adapters.copying.chance import Dice
from mcps_adapters.copying.containment.surroundings import Surroundings
from mcps_adapters.copying.copies import SnapshotCopies, hook_copies, hooks_cover_step, state_key
from mcps_adapters.copying.instances import SecondInstance
from mcps_adapters.python.envs import AECSimulator, EnvSimulator, GymSimulator
from mcps_adapters.reading import stock
from mcps_adapters.reading.layers import name_of
from mcps_adapters.reading.moves import mask_source
from mcps_adapters.twins.ports import Port, Ported
from mcps_envs import GAME_OVER, GameEnv
from mcps_envs.native.random import Random
from mcps_envs.rules import State, copy_state, new_flags

_GAMES, _MOVES = 3, 1_000  # at least so many of each, and no game has more moves
_DRAWS, _MOST_OUTCOMES = 5_000, 100  # of the port's chance, among which the env's is looked for
_MISSES = 3  # outcomes that the port never draws, as one may just be rare
_FALSE_ALARMS = 1e-4  # how often the test of the odds fails a true port, at most
_SCALARS = (int, float, str, type(None), np.generic, enum.Enum)
_MOST_OPTIONS = 100  # in a dict of them. A larger one is a table, and too slow to read each move.

_Options = set[tuple[str, str]]  # the names of attributes, with their values as text
_verdicts: dict[object, tuple[Port, _Options | None, str | None]] = {}  # by env and request


class _Differs(Exception):
    """It says how."""


def difference(port: Port, env: Ported, observes: bool, is_vouched_for: bool) -> str | None:
    """Why the port may not stand in for this env, if it may not. It warns when it first finds out.

    An env is compared again if anything in it changes that may be an option. One that cannot be
    compared passes only if the user has vouched for the port.
    """
    key, options = (id(env), observes, is_vouched_for), _options_of(env, port)
    known_port, known, verdict = _verdicts.get(key, (None, None, None))
    if known_port is port and (known is None or _names(known ^ options) <= port.changed_by_moves):
        return verdict
    known, verdict = options, None
    before = port.state(env, first := port.game(env).compiled_start()).tobytes()
    try:
        _Comparison(port, env, observes).run()
    except _Differs as found:
        verdict = f"its port plays another game: {found}"
    except Exception as error:
        known = None  # no change will make it comparable
        if not is_vouched_for:
            verdict = (
                f"it cannot be compared with its port ({error!r}). If you are sure that they play "
                "alike, give the agent route='twin'"
            )
    if verdict:
        warnings.warn(f"{name_of(env)} runs in Python, as {verdict}.", stacklevel=1)
    if port.state(env, first).tobytes() != before:
        # After a `CopyError` the next route would plan in the game that was spoilt.
        raise ValueError(f"A move in a copy changed the real env. {SnapshotCopies.advice}")
    if key not in _verdicts:
        weakref.finalize(env, _verdicts.pop, key, None)
    _verdicts[key] = port, known, verdict
    return verdict


def _options_of(env: Ported, port: Port) -> _Options:
    """The numbers, flags and texts, and the dicts of those, that no move was seen to change."""
    options = set()
    for name, value in vars(env.unwrapped).items():
        if name not in port.changed_by_moves:
            is_small_dict = isinstance(value, dict) and len(value) <= _MOST_OPTIONS
            parts = value.values() if is_small_dict else [value]
            if all(isinstance(part, _SCALARS) for part in parts):
                options.add((name, repr(value)))
    return options


def _names(options: _Options) -> set[str]:
    return {name for name, _ in options}


class _Comparison:
    def __init__(self, port: Port, env: Ported, observes: bool) -> None:
        self._port, self._env, self._observes = port, env, observes
        self._rng, self._dice, self._misses = np.random.default_rng(0), Random(), 0
        self._signs: list[np.ndarray] = []  # for each move of chance: the env's side of the port's
        self._has_masks = isinstance(env, AECEnv) or mask_source(env) is not None

    def run(self) -> None:
        env, port = self._env, self._port
        has_hooks = hooks_cover_step(env) is not None
        around = Surroundings.of_resets(env)
        copies = (
            hook_copies(env, SecondInstance(), around)
            if has_hooks
            else SnapshotCopies(env, Dice(), around)
        )
        kind = AECSimulator if isinstance(env, AECEnv) else GymSimulator
        simulator = kind(env, None, copies, None)

        def games(resets: bool) -> Iterator[int]:
            while True:
                copy = copies.fresh(self._rng.bit_generator.random_raw)
                if resets:
                    around.call(stock.reset, copy, int(self._rng.integers(2**31)))
                simulator.take_up(copy)
                yield self._play(simulator)

        with simulator.searching():
            _play_enough(games(resets=False), _GAMES, 0)
            # A match makes a new env for each game, and only the first needs the long comparison.
            if has_hooks:  # whose copies may share with the env what a reset would destroy
                if (frozenset(_options_of(env, port)), self._observes) not in port.agrees_with:
                    _play_enough(games(resets=False), 0, _MOVES)
                    port.agrees_with.add((frozenset(_options_of(env, port)), self._observes))
                return
            around.call(stock.reset, copy := copies.fresh(lambda: 0), 0)
            if (start := (state_key(copy, copies), self._observes)) not in port.agrees_with:
                self._signs.clear()  # games from one position may all have had one deck
                _play_enough(games(resets=True), _GAMES, _MOVES)
                self._compare_odds()
                port.agrees_with.update([start] if start[0] else [])

    def _play(self, simulator: EnvSimulator) -> int:
        """Play one game in both, and return its length."""
        copy, game = simulator.env, self._port.game(simulator.env)
        first, before = game.compiled_start(), _options_of(copy, self._port)
        state, size = self._port.state(copy, first), len(first.mask)
        self._advance, self._mask, self._size = first.rules.advance, new_flags(size), size
        self._move(state, -1)
        for length in range(1, _MOVES + 1):
            legal = self._compare_turn(simulator, game, state)
            action, earlier = legal[self._rng.integers(len(legal))], copy_state(state)
            rewards = np.array(simulator.step(action) or np.zeros(simulator.num_players), float)
            self._port.changed_by_moves.update(_names(before ^ _options_of(copy, self._port)))
            if self._move(state, action):
                self._look_for(simulator.player, rewards, earlier, action)
                played = state
                if simulator.player != GAME_OVER:
                    self._move(state := self._port.state(copy, first), -1)
                self._note_signs(game, earlier, played, state, rewards, simulator.player)
            elif not _is_close(rewards, state["rewards"]):
                raise _Differs(f"a move pays {state['rewards']}, and {rewards} in the env")
            elif state["player"] != simulator.player:
                raise _Differs("another player is to move, or only one of the games is over")
            if simulator.player == GAME_OVER:
                return length
        return _MOVES

    def _move(self, state: State, action: int) -> bool:
        """Play in the port, and return whether chance had a say."""
        self._dice.state = seed = np.uint64(self._rng.bit_generator.random_raw())
        self._advance(state.base, self._dice, self._mask, self._size, action)
        return self._dice.state != seed

    def _compare_turn(self, simulator: EnvSimulator, game: GameEnv, state: State) -> list[int]:
        legal = np.flatnonzero(self._mask).tolist()
        if self._has_masks and (odd := set(legal) ^ set(simulator.legal_actions())):
            raise _Differs(f"action {min(odd)} is legal in only one of them")
        if self._observes and simulator.observation is not None:
            own = game.planes(state, simulator.player)
            if not _is_close(own, np.reshape(simulator.observe(), own.shape)):
                raise _Differs("the mover has another observation")
        return legal

    def _look_for(self, mover: int, rewards: np.ndarray, earlier: State, action: int) -> None:
        """Look for the env's outcome among those of the port's chance, unless those are many."""
        outcomes, state = set(), copy_state(earlier)
        for _ in range(_DRAWS):
            state.base[0] = earlier
            self._move(state, action)
            if (outcome := (state["player"], *state["rewards"])) not in outcomes:
                outcomes.add(outcome)
                if len(outcomes) > _MOST_OUTCOMES or _is_close(outcome, (mover, *rewards)):
                    return
        self._misses += 1
        if self._misses >= _MISSES:
            raise _Differs(f"its chance never gives the env's turn with the rewards {rewards}")

    def _note_signs(
        self,
        game: GameEnv,
        earlier: State,
        played: State,
        read: State,
        rewards: np.ndarray,
        mover: int,
    ) -> None:
        """If the odds are the same, each of these differences is as often above zero as below."""
        actor, is_over = int(earlier["player"]), played["player"] == GAME_OVER
        gaps = [
            np.roll(rewards - played["rewards"], -actor).round(4),
            [(mover == GAME_OVER) - int(is_over)],
        ]
        if game.compiled_start().observer or type(game).planes is not GameEnv.planes:
            theirs, own = (game.planes(each, actor).astype(float) for each in (read, played))
            gaps.append(np.ravel(theirs - own).round(4) * (not is_over and mover != GAME_OVER))
        self._signs.append(np.sign(np.concatenate(gaps)).astype(np.int8))

    def _compare_odds(self) -> None:
        """A sign test of each difference, by Hoeffding's bound."""
        signs = np.array(self._signs, ndmin=2)
        bound = 2 * math.log(2 * (signs.shape[1] + 1) / _FALSE_ALARMS) * abs(signs).sum(0)
        if (signs.sum(0) ** 2 > bound).any():
            raise _Differs("its chance has other odds")


def _play_enough(lengths: Iterator[int], games: int, moves: int) -> None:
    while games > 0 or moves > 0:
        games, moves = games - 1, moves - next(lengths)


def _is_close(own: ArrayLike, theirs: ArrayLike) -> bool:
    """A float may have been kept in single precision."""
    return np.array_equal(own, theirs) or np.allclose(own, theirs, 1e-6, 1e-6, equal_nan=True)
