"""Alpha-beta to a given depth, with the history heuristic and a transposition table.

One player maximises their return and all others minimise it, which is exact in a zero-sum game of
two. The stack is explicit, so that a search can stop after any move and go on later.
"""

import math
from typing import Annotated

import numpy as np

from mcps_adapters.frame import Frame, check_returns
from mcps_adapters.game import Game
from mcps_agents.models.evaluator import Evaluator, estimated_return, evaluate_shown
from mcps_agents.search.keys import position_key
from mcps_agents.search.storage.tree import NO_MOVE
from mcps_envs.checks import STUCK
from mcps_envs.native.compiler import compile_for, entry, kernel
from mcps_envs.native.structs import Method, Struct, bind
from mcps_envs.native.vectors import LANES, aligned, load, lowest_bit, to_bits
from mcps_envs.rules import GAME_OVER

WIN = 1e300  # the value of `frame.max_return`, beyond any estimate

PLY = np.dtype(
    [
        ("alpha", np.float64),
        ("beta", np.float64),
        ("best", np.float64),
        ("depth", np.float64),  # that is left
        ("key", np.uint64),  # in the transposition table, or 0
        ("player", np.int64),
        ("untried", np.int64),  # so many at the start of its row of `Minimax.moves`
        ("width", np.int64),
        ("hint", np.int64),  # its best move by the table, or NO_MOVE
        ("length", np.int64),  # of its row of `Minimax.lines`
        # The move being searched, and what the position after it gets
        ("action", np.int64),
        ("next_alpha", np.float64),
        ("next_beta", np.float64),
        ("next_depth", np.float64),
        ("is_scouting", np.bool_),  # whether that is only to show that the move is no better
        ("is_repeating", np.bool_),  # whether that has failed, so that the move is due in full
    ],
    align=True,
)
KNOWN = np.dtype(
    [("key", "u8"), ("lowest", "f8"), ("highest", "f8"), ("depth", "f4"), ("action", "i4")],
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
    lines: Annotated[np.ndarray, np.int32, 2]  # [ply] -> the best moves from there on
    history: Annotated[np.ndarray, np.float64, 2]  # [player, action]: the weight of its cut-offs
    table: Annotated[np.ndarray, KNOWN, 1]  # of transpositions. It may be empty.
    efforts: Annotated[np.ndarray, np.int64, 1]  # [action at the root]: the moves made for it
    widest: float  # window in which the table may stand in for a search, and so cut its line short
    salt: int  # in its keys, so that a search finds nothing that an earlier one stored

    value: float  # of the position last valued, and so at the end of the root
    action: int  # the best at the root so far
    is_at_horizon: bool  # whether the move being searched leads there
    met_horizon: bool
    met_chance: bool
    payoff_sum: float  # the players' returns together, at the first ending met
    is_not_constant_sum: bool  # if so, one player's loss is not simply another's gain

    advance: Method
    pick: Method  # choose the ply's next move by `take`, or else set its action to NO_MOVE
    estimate: Method


def new_minimax(game: Game, depth: int, slots: int = 0) -> Minimax:
    """With all compiled that Python calls, so that no clock runs meanwhile.

    A transposition table with so many `slots` needs a game that was made with `keys`.
    """
    frame = game.frame
    minimax = Minimax(
        plies=np.zeros(depth, PLY),
        moves=aligned((depth, frame.num_actions), np.int32),
        lines=np.zeros((depth, depth), np.int32),
        efforts=np.zeros(frame.num_actions, np.int64),
        widest=math.inf,
        table=aligned((slots,), KNOWN),
        history=aligned((frame.num_players, frame.num_actions), np.float64),
    )
    minimax.advance, minimax.pick = game.method(advance, minimax), bind(_pick_by_history, minimax)
    compile_for(set_root, minimax, frame, 0)
    compile_for(start, minimax, 0)
    if not game.compiled:  # then Python runs `advance`, and calls these
        compile_for(_next_move, minimax)
        compile_for(_arrive, minimax, frame)
    return minimax


@entry
def set_root(minimax: Minimax, frame: Frame, moves: int) -> None:
    """Take the frame's position, which the game has marked in slot 0, as the root."""
    minimax.player, minimax.moves_left, minimax.met_chance = frame.player, moves, False
    minimax.payoff_sum, minimax.is_not_constant_sum = math.nan, False
    minimax.salt, minimax.action = minimax.salt + 1, NO_MOVE
    _list_moves(minimax, frame, 0)


@entry
def start(minimax: Minimax, depth: int) -> None:
    root = minimax.plies[0]
    root.alpha, root.beta, root.best, root.untried = -WIN, WIN, -math.inf, root.width
    root.depth, root.hint, root.length, root.is_repeating = depth, minimax.action, 0, False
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
        if frame.player != GAME_OVER and (minimax.estimates or not minimax.is_at_horizon):
            game.mark(ply + 1)
            if len(minimax.table) and not minimax.is_at_horizon:
                game.find_key()
            if minimax.is_at_horizon and frame.certain:
                minimax.estimate(game)
        _arrive(minimax, frame)


@entry
def estimate_by_playouts(minimax: Minimax, game: Game) -> None:
    total = 0.0
    for _ in range(minimax.playouts):
        game.rewind(minimax.ply + 1)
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
        if here.is_repeating or (here.untried and here.alpha < here.beta):
            if minimax.moves_left <= 0:
                return NO_MOVE
            here.next_alpha, here.next_beta, here.next_depth = here.alpha, here.beta, here.depth - 1
            here.is_scouting = False
            if not here.is_repeating:
                minimax.pick()
            if here.action != NO_MOVE:
                minimax.is_at_horizon = here.next_depth <= 0 or minimax.ply + 1 == len(
                    minimax.plies
                )
                minimax.moves_left, here.is_repeating = minimax.moves_left - 1, False
                minimax.efforts[minimax.plies[0].action] += 1
                return here.action
        minimax.value, minimax.ply = here.best, minimax.ply - 1
        if minimax.ply >= 0:
            _remember(minimax)
            _take_value(minimax, here.length)
    return NO_MOVE


@entry
def _pick_by_history(minimax: Minimax) -> None:
    here, moves = minimax.plies[minimax.ply], minimax.moves[minimax.ply]
    history, chosen = minimax.history[here.player], 0
    for place in range(1, here.untried):
        if history[moves[place]] > history[moves[chosen]]:
            chosen = place
    take(minimax, chosen)


@kernel
def take(minimax: Minimax, place: int) -> None:
    """Search this one of the ply's untried moves next. It changes places with the last of them."""
    here, moves = minimax.plies[minimax.ply], minimax.moves[minimax.ply]
    here.untried, here.action = here.untried - 1, moves[place]
    moves[place], moves[here.untried] = moves[here.untried], here.action


@entry
def _arrive(minimax: Minimax, frame: Frame) -> None:
    """Value the position after a move, or else open a ply for it."""
    at_horizon = minimax.is_at_horizon
    if frame.player == GAME_OVER:
        minimax.met_chance |= not frame.certain
        minimax.value = _final_value(minimax, frame) if frame.certain else 0.0
    elif at_horizon and not minimax.estimates:
        minimax.value, minimax.met_horizon = 0.0, True
    elif not frame.certain:
        minimax.value, minimax.met_chance = 0.0, True
    elif at_horizon:
        minimax.met_horizon = True
    elif not _recall(minimax, frame):
        parent, child = minimax.plies[minimax.ply], minimax.plies[minimax.ply + 1]
        minimax.ply += 1
        _list_moves(minimax, frame, minimax.ply)
        child.alpha, child.beta, child.depth = (
            parent.next_alpha,
            parent.next_beta,
            parent.next_depth,
        )
        child.length, child.is_repeating = 0, False
        child.best = -math.inf if frame.player == minimax.player else math.inf
        return
    _take_value(minimax, 0)


@kernel
def _recall(minimax: Minimax, frame: Frame) -> bool:
    """Whether the table knows enough of the position after a move to give its `value`."""
    parent, child = minimax.plies[minimax.ply], minimax.plies[minimax.ply + 1]
    key = position_key(frame, minimax.ply) if len(minimax.table) else np.uint64(0)
    child.key, child.hint = key, NO_MOVE
    if not key:
        return False
    known = minimax.table[child.key % np.uint64(len(minimax.table))]
    if known.key != key + np.uint64(minimax.salt):
        return False
    is_too_low, is_too_high = known.highest <= parent.next_alpha, known.lowest >= parent.next_beta
    child.hint, minimax.value = known.action, known.highest if is_too_low else known.lowest
    minimax.met_horizon = True  # as the search that stored it may have
    is_sharp = is_too_low or is_too_high or known.lowest == known.highest
    is_narrow = parent.next_beta - parent.next_alpha <= minimax.widest
    return is_sharp and is_narrow and known.depth >= np.float32(parent.next_depth)


@kernel
def _remember(minimax: Minimax) -> None:
    """Store the value of the ply below. One outside the window that it got is only a bound."""
    parent, child = minimax.plies[minimax.ply], minimax.plies[minimax.ply + 1]
    if child.key:
        known = minimax.table[child.key % np.uint64(len(minimax.table))]
        known.key, known.depth = child.key + np.uint64(minimax.salt), parent.next_depth
        known.action = minimax.lines[minimax.ply + 1, 0] if child.length else child.hint
        known.lowest = minimax.value if minimax.value > parent.next_alpha else -WIN
        known.highest = minimax.value if minimax.value < parent.next_beta else WIN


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
def _take_value(minimax: Minimax, below: int) -> None:
    """The best line after the move being searched has so many moves, in the ply `below`."""
    ply, value = minimax.ply, minimax.value
    here = minimax.plies[ply]
    maximises = here.player == minimax.player
    if here.is_scouting and (value > here.alpha if maximises else value < here.beta):
        here.is_repeating = True
    elif value > here.best if maximises else value < here.best:
        here.best, here.length, minimax.lines[ply, 0] = value, below + 1, here.action
        for place in range(below):
            minimax.lines[ply, place + 1] = minimax.lines[ply + 1, place]
        if ply == 0:
            minimax.action = here.action
        if maximises:
            here.alpha = max(here.alpha, value)
        else:
            here.beta = min(here.beta, value)
        if here.alpha >= here.beta:
            minimax.history[here.player, here.action] += min(here.depth, here.width) ** 2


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
