"""The interface between a compiled game and whatever plays it: its env, or the planner."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.extending import is_jitted
from numpy.typing import DTypeLike

from mcps_envs import checks
from mcps_envs.native.compiler import checked, compile_for, entry, kernel
from mcps_envs.native.random import Random
from mcps_envs.native.structs import array_at
from mcps_envs.native.vectors import LANES, aligned, store

GAME_OVER = -1
"""The value of `state.player` once the game has ended."""

MAX_PLAYERS = 256
MAX_ACTIONS = 1 << 20
MAX_MOVE_CODES = 1 << 20

# For annotations: a numpy record, as `new_state` makes. Its `base` is an array of that one record,
# which Python passes to compiled code ten times faster than the record itself.
State = Any


def new_state(num_players: int, **fields: object) -> State:
    """A zeroed record with `player`, `rewards`, and fields given as `dtype` or `(dtype, shape)`."""
    checks.integer("num_players", num_players, 1, MAX_PLAYERS)
    for name in fields:
        if hasattr(np.record, name):  # Python would see that attribute, and compiled code the field
            raise ValueError(f"numpy's records have a {name!r} of their own: rename that field.")
    layout = [*fields.items(), ("rewards", (np.float64, (num_players,))), ("player", np.int64)]
    return aligned((1,), (np.record, np.dtype(layout, align=True)))[0]


def checked_max_return(value: object) -> float | None:
    return None if value is None else checks.number("max_return", value, 1e-18, 1e18)


def copy_state(state: State) -> State:
    copy = aligned((1,), state.dtype)
    copy[0] = state
    return copy[0]


def new_flags(*shape: int, dtype: DTypeLike = np.int8) -> np.ndarray:
    """Zeros, in rows padded to 64 and with room for the widest bitboard."""
    return aligned((*shape[:-1], max(-(-shape[-1] // 64) * 64, 512)), dtype)


class Features(NamedTuple):
    """What a learned network sees of one of our games, in place of its observation."""

    draw: Callable[[State, int, np.ndarray], None]
    """A kernel `(state, player, planes)`: set `planes[plane, point]`, zeroed floats, up to 1."""
    planes: int
    symmetries: tuple[tuple[int, int, int], ...]
    """Each tells whether to flip the rows, to flip the columns, and to transpose."""
    ownership: Callable[[State, np.random.Generator], np.ndarray] | None = None
    """In plain Python: whose each point will be in the end, from 1 for the first player to -1."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Knowledge:
    """How to play a game well, for agents with `knowledge=True`. Every part is optional."""

    random_move: Callable[..., int] | None = None
    """`(state, rng)`: a playout's next move, in place of the rules' `random_move` and `finish`."""

    finish: Callable[..., bool] | None = None
    """A shortcut for all the rest of such a playout, as in `Rules`."""

    evaluate: Callable[..., None] | None = None
    """`(state, values)`: set `values[player]` to what each can expect to earn from here on.

    They come zeroed, and must stay within `max_return`. A playout then stops after `cutoff` moves,
    or at the horizon, and counts these for the rest of the game. No proof rests on them.
    """

    cutoff: int = 0
    """The moves that a playout makes beyond the tree, before `evaluate` ends it."""

    rate_moves: Callable[..., None] | None = None
    """`(state, ratings)`: raise `ratings[action]` for a promising move, and lower it for a bad one.

    They come zeroed. A rating of 0.1 counts as a tenth of the range of returns, and fades as the
    move is tried.
    """

    must_play: Callable[..., None] | None = None
    """`(state, mask)`: clear legal moves, even all, after which the opponent can force a win.

    Proofs rest on it, so it must never be wrong. It needs two players, and such a win must pay
    exactly `max_return`.
    """

    wind_down: Callable[..., None] | None = None
    """`(state, mask, rng)`, in plain Python: set `strong` a new goal once the game is decided.

    It may change its copy of the state, and clear moves, never all, from its copy of the mask.
    `rng` is a numpy generator. Without it, the goal is to win soon.
    """

    tuning: Mapping[str, Any] | None = None
    """The agent's options with which `strong` plays this game best. The user's override them."""

    features: Features | None = None
    """Internal: what a learned network sees, where that is not the observation."""

    def __post_init__(self) -> None:
        if checks.integer("Knowledge's cutoff", self.cutoff, 0, 10**6) and self.evaluate is None:
            raise ValueError("Knowledge's cutoff needs evaluate, to value where a playout stops.")
        for name, part in vars(self).items():
            if name in ("cutoff", "features"):
                continue
            kind, word = (Mapping, "dict") if name == "tuning" else (Callable, "function")
            if part is not None and not isinstance(part, kind):  # type: ignore[arg-type]
                raise TypeError(f"Knowledge's {name} must be a {word}, not {part!r}.")


NO_KNOWLEDGE = Knowledge()


@dataclass(frozen=True, eq=False, kw_only=True)
class Rules:
    """A game, as functions of its state that numba can compile. Only the first two are needed."""

    legal_moves: Callable[..., None]
    """`(state, mask)`: set `mask[action] = 1` for each legal action. The mask comes zeroed."""

    play: Callable[..., None]
    """`(state, action)`: make a legal move, and set `state.player` to who is next or `GAME_OVER`.

    What the move earns goes in `state.rewards`, which comes zeroed.
    """

    chance: bool = False
    """Whether `play` takes `rng` as its third argument. `below(rng, n)` is the one way to draw."""

    random_move: Callable[..., int] | None = None
    """`(state, rng)`: a playout's next move. By default it is drawn from `legal_moves`."""

    finish: Callable[..., bool] | None = None
    """`(state, rng, played)`: a shortcut for all the rest of a playout.

    Set `played[player, action] = 1` for its moves and `state.rewards` to its outcome, or return
    False to decline. It is used only where a move's code is its action.
    """

    narrow: Callable[..., None] | None = None
    """`(state, mask)`: clear legal moves, never all, that the planner is not to return."""

    observe: Callable[..., None] | None = None
    """`(state, player, planes)`: draw what `player` sees. The planes come zeroed.

    It stands in for the env's `planes`, and lets many games be observed without Python.
    """

    resample_hidden: Callable[..., None] | None = None
    """`(state, player, rng)`: draw afresh all that `player` cannot see, as `observe` shows it.

    The result must not depend on what it replaces. A game that has this hides information.
    """

    key: Callable[..., Any] | None = None
    """`(state)`: an integer of up to 64 bits that is the same only in equal positions.

    `transpositions` goes by it, or else by all the fields. So give it if some of those only record
    the past. It may leave out the player and the number of moves made.
    """

    max_return: float | None = None
    """The most that a player can win or lose from any position on. It makes proofs short."""

    knowledge: Knowledge = NO_KNOWLEDGE

    def __post_init__(self) -> None:
        checked_max_return(self.max_return)
        if self.resample_hidden and not self.observe:
            raise ValueError("Rules with resample_hidden need observe, to tell what a player sees.")
        if not isinstance(self.knowledge, Knowledge):
            raise TypeError(f"knowledge must be an mcps_envs.Knowledge, not {self.knowledge!r}.")

    @functools.cached_property
    def in_the_open(self) -> "Rules":
        """The same game for a planner that may peek."""
        return dataclasses.replace(self, resample_hidden=None) if self.resample_hidden else self

    @functools.cached_property
    def redraw(self) -> Callable[[np.ndarray, int, Random], None]:
        """For envs: `resample_hidden` as an entry."""
        rule: Any = checked(self.resample_hidden)  # type: ignore[type-var]

        @entry
        def redraw(base: np.ndarray, player: int, rng: Random) -> None:
            rule(base[0], player, rng)

        return redraw

    @functools.cached_property
    def step(self) -> Callable[[State, int, Random], None]:
        """`play`, with one signature for every game and with its duties checked."""
        rule = checked(self.play)
        play = rule if self.chance else kernel(lambda state, action, rng: rule(state, action))

        @kernel
        def step(state: State, action: int, rng: Random) -> None:
            for player in range(len(state.rewards)):
                state.rewards[player] = 0.0
            play(state, action, rng)
            if not GAME_OVER <= state.player < len(state.rewards):
                raise ValueError("The game's play() set state.player to no player's number.")

        return step

    @functools.cached_property
    def list_moves(self) -> Callable[[State, np.ndarray, int], None]:
        """`legal_moves`, into a mask from `new_flags` that need not be clean."""
        legal_moves = checked(self.legal_moves)
        writes_vectors = hasattr(legal_moves, "trusted")  # only our own may touch the padding

        @kernel
        def list_moves(state: State, mask: np.ndarray, num_actions: int) -> None:
            for first in range(0, num_actions, LANES):
                store(mask, first, 0)
            if state.player != GAME_OVER:
                legal_moves(state, mask[: len(mask) if writes_vectors else num_actions])

        return list_moves

    @functools.cached_property
    def draw(self) -> Callable[[State, int, np.ndarray], None] | None:
        """`observe`, compiled."""
        return self.observe and checked(self.observe)

    @functools.cached_property
    def advance(self) -> Callable[[np.ndarray, Random, np.ndarray, int, int], tuple[int, bool]]:
        """For envs: play `action` unless it is negative, and list the moves.

        It returns who is next, and whether the move earned anyone anything.
        """
        step, list_moves = self.step, self.list_moves

        @entry
        def advance(
            base: np.ndarray, rng: Random, mask: np.ndarray, size: int, action: int
        ) -> tuple[int, bool]:
            state, earned = base[0], False
            if action >= 0:
                step(state, action, rng)
                for reward in state.rewards:
                    earned |= reward != 0
            list_moves(state, mask, size)
            return state.player, earned

        return advance


class Coding(NamedTuple):
    """`function(state, action)` gives a move's code in `range(size)`. `None` gives the action."""

    function: Callable[[State, int], int] | None
    size: int

    @property
    def compiled(self) -> bool:
        return self.function is None or is_jitted(self.function)


class Observer(NamedTuple):
    """Compiled observations: the kernel `draw(state, player, planes)` fills zeroed planes."""

    draw: Callable[[State, int, np.ndarray], None]
    shape: tuple[int, ...]
    dtype: np.dtype

    def planes(self, state: State, player: int) -> np.ndarray:
        """For Python: a new array of what `player` sees."""
        planes = np.zeros(self.shape, self.dtype)
        self.drawer(state.dtype)(state.base, int(player), planes)
        return planes

    def drawer(self, dtype: np.dtype) -> Callable[[np.ndarray, int, np.ndarray], None]:
        """`draw` for Python to call, on the `base` of a state of this dtype."""
        return _drawer(self.draw, dtype, self.dtype, len(self.shape))


@functools.cache
def _drawer(
    draw: Callable[..., None], state: np.dtype, cell: np.dtype, ndim: int
) -> Callable[..., None]:
    @entry
    def draw_planes(base: np.ndarray, player: int, planes: np.ndarray) -> None:
        draw(base[0], player, planes)

    return compile_for(draw_planes, np.zeros(1, state), 0, np.zeros((1,) * ndim, cell)).call


class Referee(NamedTuple):
    """A rule that playouts ignore, such as superko. Real games and all proofs obey it."""

    forbid: Callable[[np.ndarray, np.ndarray, int, np.ndarray], None]
    """An entry `(base, history, turn, mask)`: note the state in row `turn`, and clear moves."""
    history: np.ndarray
    turn: int

    def compile(self, dtype: np.dtype) -> Callable[[np.ndarray, np.ndarray, int, np.ndarray], None]:
        """`forbid` as a kernel on the bytes of a state of this dtype, and those of a history."""
        return _on_bytes(self.forbid, dtype, self.history.dtype)


@functools.cache
def _on_bytes(forbid: Callable[..., None], dtype: np.dtype, row: np.dtype) -> Callable[..., None]:
    row_bytes = row.itemsize

    @kernel
    def on_bytes(state: np.ndarray, history: np.ndarray, turn: int, mask: np.ndarray) -> None:
        rows = array_at(history.ctypes.data, (len(history) // row_bytes,), row)
        forbid(array_at(state.ctypes.data, (1,), dtype), rows, turn, mask)

    return on_bytes


@kernel
def _allow_all(base: np.ndarray, history: np.ndarray, turn: int, mask: np.ndarray) -> None:
    pass


NO_REFEREE = Referee(_allow_all, np.zeros(0, np.int8), 0)


class Position(NamedTuple):
    """All that the planner needs to search a compiled game. It changes none of it."""

    rules: Rules
    coding: Coding
    state: State
    mask: np.ndarray
    """The legal moves over the whole action space, under rules that may outreach `state`."""
    planes: Callable[[State, int], np.ndarray] | None = None
    """What a player observes of a state, in Python."""
    observer: Observer | None = None
    """The same in compiled code, where the game has that."""
    referee: Referee = NO_REFEREE

    def legal_length(self, actions: Iterable[int]) -> int:
        """How many of these moves the referee lets pass, played one after another."""
        forbid, history, turn = self.referee
        base, history, size = copy_state(self.state).base, history.copy(), len(self.mask)
        mask, rng, length = new_flags(size), Random(), 0
        mask[:size] = self.mask
        for action in itertools.takewhile(mask.__getitem__, actions):
            length += 1
            self.rules.advance(base, rng, mask, size, action)
            forbid(base, history, turn + length, mask)
        return length
