"""Alpha-beta, for the agent of that name and for the solver's shallow searches.

One player maximises their return and all others minimise it, which is exact in a zero-sum game of
two. The stack is explicit, so that a search can stop after any move and go on later.
"""

import math
from typing import Annotated

import numpy as np

from mcps_adapters.frame import Frame, check_returns
from mcps_adapters.game import Game
from mcps_agents.models.evaluator import Evaluator, estimated_return, evaluate_shown
from mcps_agents.search.storage.tree import NO_MOVE
from mcps_envs.checks import STUCK
from mcps_envs.native.compiler import compile_for, entry, kernel
from mcps_envs.native.structs import Method, Struct
from mcps_envs.native.vectors import LANES, aligned, load, lowest_bit, to_bits
from mcps_envs.rules import GAME_OVER

WIN = 1e300  # the value of `frame.max_return`, beyond any estimate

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
    evaluator: Evaluator  # or for it to ask
    player: int  # who maximises
    depth: int
    ply: int  # -1 once the search to `depth` is complete
    moves_left: int  # that `advance` may make
    plies: Annotated[np.ndarray, PLY, 1]
    moves: Annotated[np.ndarray, np.int32, 2]  # [ply]
    history: Annotated[np.ndarray, np.float64, 2]  # [player, action]: the weight of its cut-offs

    value: float  # of the position last valued, and so at the end of the root
    action: int  # the best at the root so far
    met_horizon: bool
    met_chance: bool
    payoff_sum: float  # the players' returns together, at the first ending met
    is_not_constant_sum: bool  # if so, one player's loss is not simply another's gain

    advance: Method
    estimate: Method


def new_minimax(game: Game, depth: int) -> Minimax:
    """With all compiled that Python calls, so that no clock runs meanwhile."""
    frame = game.frame
    minimax = Minimax(
        plies=np.zeros(depth, PLY),
        moves=aligned((depth, frame.num_actions), np.int32),
        history=aligned((frame.num_players, frame.num_actions), np.float64),
    )
    minimax.advance = game.method(advance, minimax)
    compile_for(set_root, minimax, frame, 0)
    compile_for(start, minimax, 0)
    compile_for(_next_move, minimax)
    compile_for(_arrive, minimax, frame)
    return minimax


@entry
def set_root(minimax: Minimax, frame: Frame, moves: int) -> None:
    """Take the frame's position, which the game has marked in slot 0, as the root."""
    minimax.player, minimax.moves_left, minimax.met_chance = frame.player, moves, False
    minimax.payoff_sum, minimax.is_not_constant_sum = math.nan, False
    _list_moves(minimax, frame, 0)


@entry
def start(minimax: Minimax, depth: int) -> None:
    root = minimax.plies[0]
    root.alpha, root.beta, root.best, root.untried = -WIN, WIN, -math.inf, root.width
    minimax.depth, minimax.ply, minimax.action, minimax.met_horizon = depth, 0, NO_MOVE, False


@entry
def advance(minimax: Minimax, game: Game) -> None:
    """Search until `depth` is complete or the moves run out."""
    frame = game.frame
    while True:
        action = _next_move(minimax)
        if action == NO_MOVE:
            return
        ply = minimax.ply
        game.rewind(ply)
        game.play(action)
        if frame.player != GAME_OVER and (ply + 1 < minimax.depth or minimax.estimates):
            game.mark(ply + 1)
            if ply + 1 == minimax.depth and frame.certain:
                minimax.estimate(game)
        _arrive(minimax, frame)


@entry
def estimate_by_playouts(minimax: Minimax, game: Game) -> None:
    total = 0.0
    for _ in range(minimax.playouts):
        game.rewind(minimax.depth)
        game.playout()
        total += game.frame.returns[minimax.player]
    minimax.value = total / minimax.playouts
    # The frame must say again that the game is not over, and has met no chance.
    game.frame.player, game.frame.certain = minimax.player, True


@entry
def estimate_by_model(minimax: Minimax, game: Game) -> None:
    minimax.evaluator.show(game, 0)
    ask_model(minimax, game.frame)


@entry
def ask_model(minimax: Minimax, frame: Frame) -> None:
    evaluate_shown(minimax.evaluator, frame)
    so_far = frame.returns[minimax.player], frame.weight, frame.max_return
    minimax.value = estimated_return(minimax.evaluator, 0, frame.player, minimax.player, so_far)


@entry
def _next_move(minimax: Minimax) -> int:
    """Go back up from every finished ply, and take the most promising move of the one reached."""
    while minimax.ply >= 0:
        here = minimax.plies[minimax.ply]
        if here.untried and here.alpha < here.beta:
            break
        minimax.value, minimax.ply = here.best, minimax.ply - 1
        if minimax.ply >= 0:
            _take_value(minimax)
    if minimax.ply < 0 or minimax.moves_left <= 0:
        return NO_MOVE
    here, moves = minimax.plies[minimax.ply], minimax.moves[minimax.ply]
    history, chosen = minimax.history[here.player], 0
    for place in range(1, here.untried):
        if history[moves[place]] > history[moves[chosen]]:
            chosen = place
    here.untried -= 1
    here.action = moves[chosen]
    moves[chosen], moves[here.untried] = moves[here.untried], here.action
    minimax.moves_left -= 1
    return here.action


@entry
def _arrive(minimax: Minimax, frame: Frame) -> None:
    """Value the position after a move, or else open a ply for it."""
    at_horizon = minimax.ply + 1 == minimax.depth
    if frame.player == GAME_OVER:
        minimax.met_chance |= not frame.certain
        minimax.value = _final_value(minimax, frame) if frame.certain else 0.0
    elif at_horizon and not minimax.estimates:
        minimax.value, minimax.met_horizon = 0.0, True
    elif not frame.certain:
        minimax.value, minimax.met_chance = 0.0, True
    elif at_horizon:
        minimax.met_horizon = True
    else:
        parent, child = minimax.plies[minimax.ply], minimax.plies[minimax.ply + 1]
        minimax.ply += 1
        _list_moves(minimax, frame, minimax.ply)
        child.alpha, child.beta = parent.alpha, parent.beta
        child.best = -math.inf if frame.player == minimax.player else math.inf
        return
    _take_value(minimax)


@kernel
def _final_value(minimax: Minimax, frame: Frame) -> float:
    check_returns(frame)
    value, bound, payoff_sum = frame.returns[minimax.player], frame.max_return, 0.0
    for player in range(frame.num_players):
        payoff_sum += frame.returns[player]
    if math.isnan(minimax.payoff_sum):
        minimax.payoff_sum = payoff_sum
    minimax.is_not_constant_sum |= abs(payoff_sum - minimax.payoff_sum) > 1e-9 * abs(value)
    if frame.num_players == 2 and value == -frame.returns[1 - minimax.player]:
        if abs(value) >= bound:
            return WIN if value > 0 else -WIN
    elif minimax.estimates and value >= bound:
        return WIN
    return value if minimax.estimates else 0.0


@kernel
def _take_value(minimax: Minimax) -> None:
    here, value = minimax.plies[minimax.ply], minimax.value
    maximises = here.player == minimax.player
    if value > here.best if maximises else value < here.best:
        here.best = value
        if minimax.ply == 0:
            minimax.action = here.action
        if maximises:
            here.alpha = max(here.alpha, value)
        else:
            here.beta = min(here.beta, value)
        if here.alpha >= here.beta:
            minimax.history[here.player, here.action] += (minimax.depth - minimax.ply) ** 2


@kernel
def _list_moves(minimax: Minimax, frame: Frame, ply: int) -> None:
    here, moves, count = minimax.plies[ply], minimax.moves[ply], 0
    for first in range(0, frame.num_actions, LANES):
        legal = np.int64(to_bits(load(frame.legal, first) != 0))
        while legal:
            moves[count] = first + lowest_bit(legal)
            count, legal = count + 1, legal & (legal - 1)
    if count == 0:
        raise ValueError(STUCK)
    here.player, here.width, here.untried = frame.player, count, count
