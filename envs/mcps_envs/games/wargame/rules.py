"""The compiled rules of the wargame, and its playouts."""

import numpy as np

from mcps_envs.games import tunings
from mcps_envs.games.stones import NO_POINT, win
from mcps_envs.games.wargame.battlefield import (
    STEPS,
    Battlefield,
    distances,
    step_from,
)
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.random import Random, below
from mcps_envs.native.vectors import lowest_bit, nth_bit, popcount
from mcps_envs.rules import Knowledge, Rules, State, new_state

ATTACKER, DEFENDER = 0, 1
HOLD, DIRECTIONS = 0, len(STEPS)
MAX_SIZE, MAX_UNITS = 19, 7
NOWHERE = MAX_SIZE**2  # a cell that stands for every rock and all that is off the map
BASE_DAMAGE = 1

# The observation's planes
OWN, OPPONENT, ROCK, COVER, OBJECTIVE, IS_DEFENDER, MOVES_LEFT = range(7)


def new_game(field: Battlefield) -> State:
    size, cells = len(field.rock), NOWHERE + 1
    state = new_state(
        2,
        hit_points=(np.uint8, (cells, 2)),  # of each side's unit on each cell, or 0
        unit_at=(np.uint8, (cells,)),  # the number, within its side, of the unit on each cell
        cell_of=(np.uint16, (2, MAX_UNITS)),
        orders=(np.int64, (2,)),  # a byte for each unit: the `exits` of its cell, or 0 once dead
        destination=(np.uint16, (cells * DIRECTIONS,)),  # of each action
        exits=(np.uint8, (2, cells)),  # a bit for each direction that the map allows each side
        cover=(np.uint8, (cells,)),
        rock=(np.uint8, (cells,)),
        objective=np.int64,
        board_size=np.int64,
        moves_left=np.int64,
        last_move=np.int64,
    )
    destination, exits, distance = state.destination, state.exits, distances(field)
    destination[:] = NOWHERE
    for origin in distance:
        cell = origin[0] * size + origin[1]
        for direction in range(DIRECTIONS):
            if target := step_from(field, origin, direction):
                destination[cell * DIRECTIONS + direction] = target[0] * size + target[1]
                exits[DEFENDER, cell] |= 1 << direction
                exits[ATTACKER, cell] |= (distance[target] <= distance[origin]) << direction
    state.cover[: size * size], state.rock[: size * size] = field.cover.ravel(), field.rock.ravel()
    state.objective = field.objective[0] * size + field.objective[1]
    state.board_size, state.moves_left, state.last_move = size, field.max_moves, NO_POINT
    for player, army in enumerate(field.armies):
        hit_points = np.zeros((size, size))
        hit_points[tuple(np.transpose(army))] = field.hit_points[player]
        deploy(state, player, hit_points)
    return state


def deploy(state: State, player: int, hit_points: np.ndarray) -> None:
    """Replace the player's army by one with these hit points on each cell."""
    cells = np.flatnonzero(hit_points)
    state.hit_points[: hit_points.size, player] = hit_points.ravel()
    state.cell_of[player, : len(cells)] = cells
    state.unit_at[cells] = range(len(cells))
    state.orders[player] = int.from_bytes(state.exits[player, cells].tobytes(), "little")


@kernel
def neighbour(state: State, cell: int, direction: int) -> int:
    return state.destination[np.uint32(cell * DIRECTIONS + direction)]


@kernel
def units_beside(state: State, player: int, cell: int) -> int:
    """A bit for each direction in which the player has a unit next to `cell`."""
    found = 0
    for direction in range(1, DIRECTIONS):
        found |= (state.hit_points[neighbour(state, cell, direction), player] != 0) << direction
    return found


@kernel
def action_of(state: State, order: int) -> int:
    """The action for a bit of the mover's `orders`."""
    return state.cell_of[state.player & 1, order >> 3 & 7] * DIRECTIONS + (order & 7)


@kernel
def is_blocked(state: State, order: int) -> bool:
    target = state.destination[np.uint32(action_of(state, order))]
    occupied = (state.hit_points[target, ATTACKER] | state.hit_points[target, DEFENDER]) != 0
    return occupied & (order & 7 != HOLD)


@kernel
def legal_moves(state: State, mask: np.ndarray) -> None:
    orders = state.orders[state.player]
    while orders:
        order = lowest_bit(orders)
        mask[action_of(state, order)] = not is_blocked(state, order)
        orders &= orders - 1


@kernel
def random_move(state: State, rng: Random) -> int:
    """Draw orders until one is not blocked, which is uniform. Holding never is, so this ends."""
    orders = state.orders[state.player & 1]
    while True:
        order = nth_bit(orders, below(rng, popcount(orders)))
        if not is_blocked(state, order):
            return action_of(state, order)


@kernel
def set_orders(state: State, player: int, unit: int, exits: int) -> None:
    state.orders[player] = state.orders[player] & ~(0xFF << 8 * unit) | exits << 8 * unit


@kernel
def march(state: State, player: int, origin: int, cell: int) -> None:
    unit, hit_points = state.unit_at[origin], state.hit_points[origin, player]
    state.hit_points[origin, player] = 0
    state.hit_points[cell, player] = hit_points
    state.unit_at[cell], state.cell_of[player, unit] = unit, cell
    set_orders(state, player, unit, state.exits[player, cell])


@kernel
def strike(state: State, player: int, cell: int) -> None:
    """The player hits the enemy on `cell`."""
    enemy = 1 - player
    damage = BASE_DAMAGE + popcount(units_beside(state, player, cell)) - state.cover[cell]
    state.hit_points[cell, enemy] = max(state.hit_points[cell, enemy] - damage, 0)
    if state.hit_points[cell, enemy] == 0:
        set_orders(state, enemy, state.unit_at[cell], 0)


@kernel
def play(state: State, action: int) -> None:
    player, cell = state.player & 1, state.destination[np.uint32(action)]
    enemy = 1 - player
    targets = units_beside(state, enemy, cell)
    march(state, player, action // DIRECTIONS, cell)
    while targets:
        strike(state, player, neighbour(state, cell, lowest_bit(targets)))
        targets &= targets - 1
    state.player, state.moves_left, state.last_move = enemy, state.moves_left - 1, cell
    if state.orders[enemy] == 0 or state.hit_points[state.objective, ATTACKER]:
        win(state, player)
    elif state.moves_left == 0:
        win(state, DEFENDER)


@kernel
def promise(state: State, action: int) -> int:
    """How good an order looks: by the damage it does, and by what it means for the objective."""
    player, cell = state.player & 1, state.destination[np.uint32(action)]
    moves = action % DIRECTIONS != HOLD
    if state.objective == (cell if player == ATTACKER else action // DIRECTIONS):
        return 100 if player == ATTACKER else -100 if moves else 0
    total, targets = 0, units_beside(state, 1 - player, cell)
    while targets:
        target = neighbour(state, cell, lowest_bit(targets))
        total += popcount(units_beside(state, player, target)) + moves + 1 - state.cover[target]
        targets &= targets - 1
    return total + (moves and player == ATTACKER) + 100 * (cell == state.objective)


@kernel
def informed_move(state: State, rng: Random) -> int:
    """The more promising of two random orders."""
    one, other = random_move(state, rng), random_move(state, rng)
    return one if promise(state, one) >= promise(state, other) else other


@entry
def destination_code(state: State, action: int) -> int:
    """Where the unit ends up, and whether it fights there."""
    # An illegal step off the map needs a code in range too.
    cell = min(state.destination[np.uint32(action)], state.board_size * state.board_size - 1)
    return 2 * cell + (units_beside(state, 1 - state.player & 1, cell) != 0)


@kernel
def observe(state: State, player: int, planes: np.ndarray) -> None:
    for row in range(state.board_size):
        for column in range(state.board_size):
            cell, seen = np.uint32(row * state.board_size + column), planes[row, column]
            seen[OWN] = state.hit_points[cell, player & 1]
            seen[OPPONENT] = state.hit_points[cell, 1 - player & 1]
            seen[ROCK], seen[COVER] = state.rock[cell], state.cover[cell]
            seen[OBJECTIVE] = cell == state.objective
            seen[IS_DEFENDER], seen[MOVES_LEFT] = player, state.moves_left


RULES = Rules(
    legal_moves=legal_moves,
    play=play,
    random_move=random_move,
    observe=observe,
    max_return=1,
    knowledge=Knowledge(random_move=informed_move, tuning=tunings.WARGAME),
)
