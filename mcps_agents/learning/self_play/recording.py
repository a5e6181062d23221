"""Playing games side by side at a table, and keeping each one's moves until it ends."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcps_agents.learning.self_play.symmetries import Symmetry
from mcps_agents.learning.self_play.tables import Columns, Table, new_table
from mcps_agents.rl.opposition import SEEDS

_OPENING_TRIES = 100


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How the games of a self-play go. `self_play` explains the fields."""

    space: Any  # of the observations
    parallel_games: int
    max_moves: int
    openings: int
    temperature_moves: int
    symmetries: Sequence[Symmetry]


def record(
    env: Any, teacher: Any, schedule: Schedule, numbers: range, seed: int | None
) -> Iterator[Columns]:
    """Play the games with these numbers, and yield each as it ends."""
    rng, size = np.random.default_rng(seed), min(schedule.parallel_games, len(numbers))
    if seed is not None and hasattr(teacher, "reseed"):
        teacher.reseed(int(rng.integers(SEEDS)))
    table, sheet = new_table(env, schedule.space, teacher, size, rng), _Sheet(size)
    games, free, slots = np.zeros(size, np.int64), np.arange(size), np.arange(0)
    while numbers or len(slots):
        if len(free := free[: len(numbers)]):
            games[free], numbers = numbers[: len(free)], numbers[len(free) :]
            _begin(table, free, schedule.openings, rng)
            slots = np.sort(np.append(slots, free))
        sheet.add(slots, table.move(slots, sheet.lengths[slots] < schedule.temperature_moves))
        ends = table.is_over(slots) | (sheet.lengths[slots] == schedule.max_moves)
        free, slots = slots[ends], slots[~ends]
        for slot in free:
            game = sheet.take(slot)
            game["observations"] = table.stack(game["observations"])
            game["games"] = np.full(len(game["actions"]), games[slot])
            yield _with_images(game, schedule.symmetries)


def _begin(table: Table, slots: np.ndarray, openings: int, rng: np.random.Generator) -> None:
    for _ in range(_OPENING_TRIES):
        table.reset(slots, [int(rng.integers(SEEDS)) for _ in slots])
        for _ in range(openings):
            if not len(playing := slots[~table.is_over(slots)]):
                break
            table.move_at_random(playing)
        if not len(slots := slots[table.is_over(slots)]):
            return
    raise ValueError(f"The game keeps ending within its {openings} random opening moves.")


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


class _Sheet:
    """The moves so far of each slot's game."""

    def __init__(self, size: int) -> None:
        self.lengths = np.zeros(size, np.int64)
        self._columns: Columns = {}  # [slot, move, ...]

    def add(self, slots: np.ndarray, rows: Columns) -> None:
        moves = self.lengths[slots]
        longest = moves.max()
        for name, column in rows.items():
            kept = self._columns.get(name)
            if kept is None or longest == kept.shape[1]:
                more = np.zeros((len(self.lengths), 16 + longest, *column.shape[1:]), column.dtype)
                kept = self._columns[name] = more if kept is None else np.hstack([kept, more])
            kept[slots, moves] = column
        self.lengths[slots] += 1

    def take(self, slot: int) -> Columns:
        length, self.lengths[slot] = self.lengths[slot], 0
        game = {name: column[slot, :length].copy() for name, column in self._columns.items()}
        to_come = game.pop("rewards")[::-1].cumsum(0)[::-1]
        return game | {"outcomes": to_come[np.arange(length), game["players"]].astype(np.float32)}
