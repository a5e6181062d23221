"""Alpha-beta, for the agent of that name and for the solver's shallow searches.

One player maximises their return and all others minimise it, which is exact in a zero-sum game of
two. The stack is explicit, so that a search can stop after any move and go on later.
"""

import math
from typing import Annotated, Any

import numpy as np

from mcps_adapters.frame import Frame, check_returns
from mcps_envs.native.compiler import compile_for, entry, kernel
from mcps_envs.native.structs import Method, Struct
from mcps_envs.native.vectors import LANES, aligned, load, lowest_bit, to_bits
from mcps_envs.rules import GAME_OVER

WIN = 1e300  # the value of `frame.max_return`, beyond any estimate
NO_MOVE = -1

PLY = np.dtype(
    [
        ("alpha", np.float64),
        ("beta", np.float64),
        ("best", np.float64),
        ("player", np.int64),
        ("untried", np.int64),  # so many at the start of its row of `Minimax.moves`
        ("width", np.int64),
        ("action", np.int64),  # the one being searched
    ],
    align=True,
)


class Minimax(Struct):
    estimates: bool  # whether `estimate` values the horizon. If not, all but a win or loss is 0.
    playouts: int  # for `estimate` to make
    player: int  # who maximises
    depth: int
    ply: int  # -1 once the search to `depth` is complete
    moves_left: int  # that `advance` may make
    plies: Annotated[np.ndarray, PLY, 1]
    moves: Annotated[np.ndarray, np.int32, 2]  # [ply]
    merits: Annotated[np.ndarray, np.float64, 2]  # [player, action]: how often it was best

    value: float  # of the position last valued, and so at the end of the root
    action: int  # the best at the root so far
    met_horizon: bool
    met_chance: bool
    pot: float  # the players' returns together, at the first ending met
    met_other_pot: bool  # if so, what one player loses is not simply another's gain

    advance: Method
    estimate: Method


def new_minimax(frame: Frame, depth: int) -> Minimax:
    return Minimax(
        plies=np.zeros(depth, PLY),
        moves=aligned((depth, frame.num_actions), np.int32),
        merits=aligned((frame.num_players, frame.num_actions), np.float64),
    )


def compile_steps(look: Minimax, frame: Frame) -> None:
    """Compile what Python calls, so that no clock runs meanwhile."""
    compile_for(stand, look, frame, 0)
    compile_for(start, look, 0)
    compile_for(_next_move, look)
    compile_for(_arrive, look, frame)


@entry
def stand(look: Minimax, frame: Frame, moves: int) -> None:
    """Take the frame's position, which the game has marked in slot 0, as the root."""
    look.player, look.moves_left, look.met_chance = frame.player, moves, False
    look.pot, look.met_other_pot = math.nan, False
    _list_moves(look, frame, 0)


@entry
def start(look: Minimax, depth: int) -> None:
    root = look.plies[0]
    root.alpha, root.beta, root.best, root.untried = -WIN, WIN, -math.inf, root.width
    look.depth, look.ply, look.action, look.met_horizon = depth, 0, NO_MOVE, False


@entry
def advance(look: Minimax, game: Any) -> None:
    """Search until `depth` is complete or the moves run out. Python games run `advance.py_func`."""
    frame = game.frame
    while True:
        action = _next_move(look)
        if action == NO_MOVE:
            return
        ply = look.ply
        game.rewind(ply)
        game.play(action)
        if frame.player != GAME_OVER and (ply + 1 < look.depth or look.estimates):
            game.mark(ply + 1)
            if ply + 1 == look.depth and frame.certain:
                look.estimate(game)
        _arrive(look, frame)


@entry
def estimate_by_playouts(look: Minimax, game: Any) -> None:
    total = 0.0
    for _ in range(look.playouts):
        game.rewind(look.depth)
        game.playout()
        total += game.frame.returns[look.player]
    look.value = total / look.playouts
    game.frame.player, game.frame.certain = look.player, True  # as before: not over, and no chance


@entry
def _next_move(look: Minimax) -> int:
    """Go back up from every finished ply, and take the most promising move of the one reached."""
    while look.ply >= 0:
        here = look.plies[look.ply]
        if here.untried and here.alpha < here.beta:
            break
        look.value, look.ply = here.best, look.ply - 1
        if look.ply >= 0:
            _take_value(look)
    if look.ply < 0 or look.moves_left <= 0:
        return NO_MOVE
    here, moves = look.plies[look.ply], look.moves[look.ply]
    merits, chosen = look.merits[here.player], 0
    for place in range(1, here.untried):
        if merits[moves[place]] > merits[moves[chosen]]:
            chosen = place
    here.untried -= 1
    here.action = moves[chosen]
    moves[chosen], moves[here.untried] = moves[here.untried], here.action
    look.moves_left -= 1
    return here.action


@entry
def _arrive(look: Minimax, frame: Frame) -> None:
    """Value the position after a move, or else open a ply for it."""
    at_horizon = look.ply + 1 == look.depth
    if frame.player == GAME_OVER:
        look.met_chance |= not frame.certain
        look.value = _final_value(look, frame) if frame.certain else 0.0
    elif at_horizon and not look.estimates:
        look.value, look.met_horizon = 0.0, True
    elif not frame.certain:
        look.value, look.met_chance = 0.0, True
    elif at_horizon:
        look.met_horizon = True
    else:
        parent, child = look.plies[look.ply], look.plies[look.ply + 1]
        look.ply += 1
        _list_moves(look, frame, look.ply)
        child.alpha, child.beta = parent.alpha, parent.beta
        child.best = -math.inf if frame.player == look.player else math.inf
        return
    _take_value(look)


@kernel
def _final_value(look: Minimax, frame: Frame) -> float:
    check_returns(frame)
    value, bound, pot = frame.returns[look.player], frame.max_return, 0.0
    for player in range(frame.num_players):
        pot += frame.returns[player]
    if math.isnan(look.pot):
        look.pot = pot
    look.met_other_pot |= abs(pot - look.pot) > 1e-9 * abs(value)
    if frame.num_players == 2 and value == -frame.returns[1 - look.player]:
        if abs(value) >= bound:
            return WIN if value > 0 else -WIN
    elif look.estimates and value >= bound:
        return WIN
    return value if look.estimates else 0.0


@kernel
def _take_value(look: Minimax) -> None:
    here, value = look.plies[look.ply], look.value
    maximises = here.player == look.player
    if value > here.best if maximises else value < here.best:
        here.best = value
        if look.ply == 0:
            look.action = here.action
        if maximises:
            here.alpha = max(here.alpha, value)
        else:
            here.beta = min(here.beta, value)
        if here.alpha >= here.beta:
            look.merits[here.player, here.action] += (look.depth - look.ply) ** 2


@kernel
def _list_moves(look: Minimax, frame: Frame, ply: int) -> None:
    here, moves, count = look.plies[ply], look.moves[ply], 0
    for first in range(0, frame.num_actions, LANES):
        legal = np.int64(to_bits(load(frame.legal, first) != 0))
        while legal:
            moves[count] = first + lowest_bit(legal)
            count, legal = count + 1, legal & (legal - 1)
    if count == 0:
        raise ValueError("The game is not over, but the player to move has no legal move.")
    here.player, here.width, here.untried = frame.player, count, count
