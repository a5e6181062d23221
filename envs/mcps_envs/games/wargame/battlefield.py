"""The wargame's maps and armies."""

import itertools
import random
from collections import deque
from typing import NamedTuple

import numpy as np

Cell = tuple[int, int]  # row and column

STEPS = ((0, 0), (-1, 0), (0, 1), (1, 0), (0, -1))  # hold, north, east, south, west
ROCK_SHARE, COVER_SHARE = 0.10, 0.15
MOST_HIT_POINTS = 6

# Where the defenders stand, relative to the objective. Smaller boards use the first few.
_POSTS = ((0, 0), (1, -1), (1, 1), (0, -2), (0, 2))


class Scenario(NamedTuple):
    hit_points: tuple[int, int]  # of an attacker and of a defender
    moves_a_row: float  # of both players together, for each row of the map but one


CLASSIC = "classic"
SCENARIOS = {
    CLASSIC: Scenario((5, 6), 8),
    "raid": Scenario((5, 4), 6.25),
    "siege": Scenario((6, 5), 12),
}


class Battlefield(NamedTuple):
    rock: np.ndarray
    cover: np.ndarray
    objective: Cell
    armies: tuple[list[Cell], list[Cell]]
    hit_points: tuple[int, int]
    max_moves: int


def new_battlefield(size: int, seed: int, scenario: Scenario) -> Battlefield:
    """No two rocks touch, even at a corner, so no cell is ever cut off from the objective."""
    num_attackers = 3 + size // 5
    objective = (size // 2 - 1, size // 2)
    first = (size - num_attackers) // 2
    attackers = [(size - 1, first + index) for index in range(num_attackers)]
    defenders = [(objective[0] + down, objective[1] + right) for down, right in _POSTS]
    defenders = defenders[: num_attackers - 1]

    # Of Python's and NumPy's generators, only this method promises never to change its stream.
    draw = random.Random(seed).random
    rock, cover = np.zeros((2, size, size), bool)
    for row, column in itertools.product(range(size - 1), range(size)):
        chance = draw()
        near = rock[max(row - 1, 0) : row + 1, max(column - 1, 0) : column + 2]
        if (row, column) not in defenders:
            rock[row, column] = chance < ROCK_SHARE and not near.any()
            cover[row, column] = chance > 1 - COVER_SHARE
    cover[objective] = True
    armies, max_moves = (attackers, defenders), round(scenario.moves_a_row * (size - 1))
    return Battlefield(rock, cover, objective, armies, scenario.hit_points, max_moves)


def step_from(field: Battlefield, cell: Cell, direction: int) -> Cell | None:
    """Where a step leads, unless that is a rock or off the map."""
    row, column = cell[0] + STEPS[direction][0], cell[1] + STEPS[direction][1]
    on_map = 0 <= row < len(field.rock) and 0 <= column < len(field.rock)
    return (row, column) if on_map and not field.rock[row, column] else None


def distances(field: Battlefield) -> dict[Cell, int]:
    """The steps from each cell to the objective, going round rocks."""
    distance, queue = {field.objective: 0}, deque([field.objective])
    while queue:
        cell = queue.popleft()
        for direction in range(len(STEPS)):
            target = step_from(field, cell, direction)
            if target is not None and target not in distance:
                distance[target] = distance[cell] + 1
                queue.append(target)
    return distance
