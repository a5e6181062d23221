"""Many real games of one compiled game or twin, held in arrays.

Each game has a slot. Compiled code reaches a slot through `move` and `draw`, which it
calls by address, so that it is compiled once for all games. Threads may work on different slots.
"""

import functools
import math
from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pettingzoo import AECEnv

from mcps_adapters import twins
from mcps_adapters.compiled import route as compiled
from mcps_adapters.offers import Refusal, RouteOptions
from mcps_adapters.reading import stock
from mcps_adapters.reading.layers import HOMES, Env, base_of, home_of, layers, peel
from mcps_adapters.twins import ports
from mcps_adapters.twins.comparison import difference
from mcps_adapters.twins.route import offer_port
from mcps_envs import GameEnv, checks
from mcps_envs.native.bitboards import words_for
from mcps_envs.native.compiler import as_record, copy_bytes, entry, fixed_entry, kernel
from mcps_envs.native.random import Random
from mcps_envs.native.structs import Method, Struct, array_at, bind, struct_at
from mcps_envs.native.vectors import aligned, zero_bytes
from mcps_envs.rules import GAME_OVER, Observer, Position, Rules, State, copy_state, new_flags

Deal = Callable[[State, np.random.Generator], None]
Slots = int | slice | list[int] | np.ndarray
NO_MOVE = -1
_RANDOM = Random._numba_type_


class Boards(Struct):
    """Every slot starts as a finished game."""

    num_actions: int
    start: Annotated[np.ndarray, np.uint8, 1]  # the bytes of the first state, before any deal
    states: Annotated[np.ndarray, np.uint8, 2]  # [slot] -> the bytes of a state
    masks: Annotated[np.ndarray, np.int8, 2]  # [slot, action], padded; zero once the game is over
    players: Annotated[np.ndarray, np.int64, 1]  # [slot] -> who moves, or GAME_OVER
    rewards: Annotated[np.ndarray, np.float64, 2]  # [slot, player], of the last move
    turns: Annotated[np.ndarray, np.int64, 1]  # [slot] -> the moves so far
    generators: Annotated[np.ndarray, np.uint64, 1]  # [slot] -> the state of a `Random`
    histories: Annotated[np.ndarray, np.uint8, 2]  # [slot] -> the bytes of the referee's history
    move: Method  # (slot, action): play a legal move, unless it is NO_MOVE, and list the next ones
    draw: Method  # (slot, player, address): write an observation there, if there is an `observer`

    @classmethod
    def of(cls, env: Env, count: int) -> Self | None:
        """`count` games like `env`, or `None` if it has no compiled form."""
        found = compiled_form(env)
        return found and cls(*found, count)

    def __init__(self, first: Position, deal: Deal | None, count: int) -> None:
        checks.fits_in_memory("The number of games", count, bytes_for_a_game(first))
        state, referee, actions = first.state, first.referee, len(first.mask)
        super().__init__(
            num_actions=actions,
            start=copy_state(state).base.view(np.uint8),
            states=aligned((count, state.itemsize), np.uint8),
            masks=aligned((count, _mask_width(actions)), np.int8),
            players=np.full(count, GAME_OVER),
            rewards=np.zeros((count, len(state["rewards"]))),
            turns=np.zeros(count, np.int64),
            generators=np.zeros(count, np.uint64),
            histories=aligned((count, referee.history.nbytes), np.uint8),
        )
        self.first, self.deal, self.observer = first, deal, first.observer
        self._records = self.states.view(state.dtype)[:, 0]
        self.states[:] = self.start
        forbid = referee.compile(state.dtype)
        self.move = bind(_compile_move(first.rules, state.dtype, forbid), self, 0, 0)
        if first.observer:
            self.draw = bind(_compile_draw(first.observer, state.dtype), self, 0, 0, 0)

    def __len__(self) -> int:
        return len(self.players)

    def reset(self, slots: Slots, seeds: ArrayLike) -> None:
        """Begin a new game in these slots. A seed, under 2**64, decides its deal and its chance."""
        slots = self._checked(slots)
        self.states[slots], self.generators[slots] = self.start, np.asarray(seeds, np.uint64)
        if self.deal:
            for slot, seed in zip(slots.tolist(), self.generators[slots].tolist(), strict=True):
                self.deal_to(slot, seed)
        _begin_all(self, slots)

    def deal_to(self, slot: int, seed: int) -> None:
        """Put a first state in a slot, as the game's `deal` varies it."""
        state = copy_state(self.first.state)
        self.deal(state, np.random.default_rng(seed))  # type: ignore[misc]
        self._records[slot] = state

    def step(self, actions: ArrayLike) -> None:
        """Make a legal move in each slot. A negative action leaves its game alone."""
        actions = checks.integers("The actions", actions, len(self))
        _step_all(self, np.array(actions, np.int64))

    def observe(self, slots: Slots | None = None, players: ArrayLike | None = None) -> np.ndarray:
        """What these players see in these slots: by default, each mover. GAME_OVER sees zeros."""
        slots = np.arange(len(self)) if slots is None else self._checked(slots)
        players = self.players[slots] if players is None else np.array(players, np.int64)
        if self.observer is None:
            return self._observe_in_python(slots, players)
        planes = np.empty((len(slots), *self.observer.shape), self.observer.dtype)
        _draw_all(self, slots, players, planes.ctypes.data, planes.nbytes // max(len(slots), 1))
        return planes

    def position(self, slot: int) -> Position:
        """One game as it stands. Only the referee's history is not a copy."""
        state, referee = copy_state(self._records[slot]), self.first.referee
        if referee.history.size:
            history = self.histories[slot].view(referee.history.dtype)
            referee = referee._replace(history=history, turn=int(self.turns[slot]))
        mask = self.masks[slot, : self.num_actions].copy()
        return self.first._replace(state=state, mask=mask, referee=referee)

    def _checked(self, slots: Slots) -> np.ndarray:
        return np.atleast_1d(np.arange(len(self))[slots])

    def _observe_in_python(self, slots: np.ndarray, players: np.ndarray) -> np.ndarray:
        planes: Any = self.first.planes
        seen = np.array(
            [
                planes(copy_state(self._records[slot]), max(player, 0))
                for slot, player in zip(slots.tolist(), players.tolist(), strict=True)
            ]
        )
        seen[players == GAME_OVER] = 0
        return seen


def compiled_form(env: Env) -> tuple[Position, Deal | None] | None:
    """An env's first position and its `deal`, if compiled code can play whole games as it does.

    Whoever searches those games must first have opened the env, as only that passes the gate.
    """
    options = RouteOptions(observes=True, redraws=True)
    if port := ports.registered(base_of(env)):
        if not isinstance(env, AECEnv) or isinstance(offer_port(port, env, options), Refusal):
            return None
        stock.reset(env, 0)  # as the port's `deal` will for every game
        return None if difference(port, env, True, False) else port.start(env)
    core, as_shipped = peel(env)
    # A search never resets an env, so `peel` lets a changed `reset` pass.
    if not as_shipped or any(home_of(layer.reset) not in HOMES for layer in layers(env)):
        return None
    if isinstance(core, GameEnv):
        first, deal = core.compiled_start(), None if type(core).deal is GameEnv.deal else core.deal
        return None if compiled.refusal(first, options) else (first, deal)
    twin = twins.twin_of(core) if twins.knows_release() else None
    start = twin.start(core) if twin and hasattr(twin, "start") else None
    return (start, getattr(twin, "deal", None)) if start else None


def bytes_for_a_game(first: Position) -> int:
    """In `Boards`, with one observation."""
    history = first.referee.history.nbytes
    seen = math.prod(first.observer.shape) * first.observer.dtype.itemsize if first.observer else 0
    words = 3 + len(first.state["rewards"])
    return first.state.itemsize + _mask_width(len(first.mask)) + history + seen + 8 * words


def _mask_width(actions: int) -> int:
    """As in `new_flags`, but with room only for the game's own bitboards, to spare the cache."""
    return 64 * words_for(actions) if actions <= 512 else len(new_flags(actions))


@kernel
def generator_of(boards: Boards, slot: int) -> Random:
    return struct_at(boards.generators.ctypes.data + 8 * np.uint64(slot), _RANDOM)


@kernel
def restart(boards: Boards, slot: int) -> None:
    """Put the first state in a slot. `begin` comes next."""
    copy_bytes(boards.states[slot], boards.start)


@kernel
def begin(boards: Boards, slot: int) -> None:
    """Begin a game from the state in a slot."""
    boards.turns[slot] = 0
    boards.move(slot, np.int64(NO_MOVE))
    if boards.players[slot] == GAME_OVER:
        raise ValueError("The game is over at its start.")


@functools.cache  # machine code must outlive all that holds its address
def _compile_move(
    rules: Rules, dtype: np.dtype, forbid: Callable[..., None]
) -> Callable[..., None]:
    step, list_moves = rules.step, rules.list_moves

    @entry
    def move(boards: Boards, slot: int, action: int) -> None:
        memory, history, mask = boards.states[slot], boards.histories[slot], boards.masks[slot]
        state = as_record(memory, dtype)
        if action >= 0:
            step(state, action, generator_of(boards, slot))
            boards.turns[slot] += 1
        elif not GAME_OVER <= state.player < len(state.rewards):
            raise ValueError("The game starts with a state.player that is no player's number.")
        list_moves(state, mask, boards.num_actions)
        forbid(memory, history, boards.turns[slot], mask)
        boards.players[slot] = state.player
        for player in range(len(state.rewards)):
            boards.rewards[slot, player] = state.rewards[player] if action >= 0 else 0.0

    return move


@functools.cache
def _compile_draw(observer: Observer, dtype: np.dtype) -> Any:
    observe, shape, plane_dtype = observer
    size = math.prod(shape) * plane_dtype.itemsize

    @entry
    def draw(boards: Boards, slot: int, player: int, address: int) -> None:
        zero_bytes(address, size)
        if player != GAME_OVER:
            state = as_record(boards.states[slot], dtype)
            observe(state, player, array_at(address, shape, plane_dtype))

    return draw


@fixed_entry
def _begin_all(boards: Boards, slots: np.ndarray) -> None:
    for slot in slots:
        begin(boards, slot)


@fixed_entry
def _step_all(boards: Boards, actions: np.ndarray) -> None:
    for slot, action in enumerate(actions):
        if action >= boards.num_actions or (action >= 0 and not boards.masks[slot, action]):
            raise ValueError("An action is illegal in its game. No game has moved.")
    for slot, action in enumerate(actions):
        if action >= 0:
            boards.move(slot, action)
        else:
            for player in range(boards.rewards.shape[1]):
                boards.rewards[slot, player] = 0.0


@fixed_entry
def _draw_all(
    boards: Boards, slots: np.ndarray, players: np.ndarray, address: int, size: int
) -> None:
    for index in range(len(slots)):
        boards.draw(slots[index], players[index], address + index * size)
