"""The loop of all self-play: it moves in some games side by side, and yields each as it ends."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pettingzoo import AECEnv

from mcps_agents.learning.self_play.games import Columns, Encoding, Games, Teacher, new_games
from mcps_agents.learning.self_play.symmetries import Symmetry

_OPENING_TRIES = 100
_SEEDS = 2**32  # the most that every env takes


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How the games of a self-play go. `self_play` explains most of the fields."""

    encoding: Encoding
    max_moves: int
    openings: Sequence[int]  # each game draws one of these numbers of random moves
    parallel_games: int = 1
    temperature_moves: int = 10**9
    symmetries: Sequence[Symmetry] = ()
    resigns: Callable[[int, Columns], bool] | None = None
    """Given a game's number and its moves so far, it tells whether to cut the game off."""


def record(
    env: AECEnv, teacher: Teacher, schedule: Schedule, numbers: range, seed: int | None
) -> Iterator[Columns]:
    """Play the games with these numbers."""
    rng, size = np.random.default_rng(seed), min(schedule.parallel_games, len(numbers))
    if seed is not None and hasattr(teacher, "reseed"):
        teacher.reseed(int(rng.integers(_SEEDS)))
    games, moves = new_games(env, schedule.encoding, teacher, size, rng), _Moves(size)
    number, free, slots = np.zeros(size, np.int64), np.arange(size), np.arange(0)
    while numbers or len(slots):
        if len(free := free[: len(numbers)]):
            number[free], numbers = numbers[: len(free)], numbers[len(free) :]
            _begin(games, free, schedule.openings, rng)
            slots = np.sort(np.append(slots, free))
        moves.add(slots, games.move(slots, moves.lengths[slots] < schedule.temperature_moves))
        ends = games.is_over(slots) | (moves.lengths[slots] == schedule.max_moves)
        if schedule.resigns:
            ends |= [schedule.resigns(number[slot], moves.of(slot)) for slot in slots.tolist()]
        free, slots = slots[ends], slots[~ends]
        for slot in free:
            game = moves.take(slot)
            game["observations"] = games.stack(game["observations"])
            game["games"] = np.full(len(game["actions"]), number[slot])
            game["truncated"] = np.full(len(game["actions"]), games.is_truncated(slot))
            yield _with_images(game, schedule.symmetries)


def _begin(
    games: Games, slots: np.ndarray, openings: Sequence[int], rng: np.random.Generator
) -> None:
    for _ in range(_OPENING_TRIES):
        games.reset(slots, [int(rng.integers(_SEEDS)) for _ in slots])
        lengths = rng.choice(openings, len(slots))
        for move in range(lengths.max()):
            if not len(playing := slots[(lengths > move) & ~games.is_over(slots)]):
                break
            games.move_at_random(playing)
        if not len(slots := slots[games.is_over(slots)]):
            return
    raise ValueError(f"The game keeps ending within its {min(openings)} random opening moves.")


def _with_images(game: Columns, symmetries: Sequence[Symmetry]) -> Columns:
    copies = [game] + [
        game
        | {
            "observations": each.observations(game["observations"]),
            "masks": game["masks"][:, each.actions],
            "policies": game["policies"][:, each.actions],
            "actions": each.moves(game["actions"]),
        }
        for each in symmetries
    ]
    return {n: np.concatenate([each[n] for each in copies]) for n in game} if symmetries else game


class _Moves:
    """The moves so far of each slot's game."""

    def __init__(self, size: int) -> None:
        self.lengths = np.zeros(size, np.int64)
        self._columns: Columns = {}  # [slot, move, ...]

    def add(self, slots: np.ndarray, rows: Columns) -> None:
        moves = self.lengths[slots]
        longest = moves.max()
        for name, column in rows.items():
            stored = self._columns.get(name)
            if stored is None or longest == stored.shape[1]:
                more = np.zeros((len(self.lengths), 16 + longest, *column.shape[1:]), column.dtype)
                stored = self._columns[name] = more if stored is None else np.hstack([stored, more])
            stored[slots, moves] = column
        self.lengths[slots] += 1

    def of(self, slot: int) -> Columns:
        return {name: column[slot, : self.lengths[slot]] for name, column in self._columns.items()}

    def take(self, slot: int) -> Columns:
        game = {name: column.copy() for name, column in self.of(slot).items()}
        length, self.lengths[slot] = self.lengths[slot], 0
        to_come = game["rewards"][::-1].cumsum(0)[::-1]
        return game | {"outcomes": to_come[np.arange(length), game["players"]].astype(np.float32)}
