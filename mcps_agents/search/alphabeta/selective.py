"""Searching likely moves deeper than the others, as chess programs do.

The moves are ordered by the table, the game's ratings and their history. After the first, a move is
only scouted: it gets a window of no width, and the later it comes the less depth. Near the horizon
it leaves out late quiet moves, those of a mover who is far behind, and all of one who is far ahead.
None of this can make a false proof, as a position is lost only once all its moves are.
"""

import math
from typing import Annotated

import numpy as np

from mcps_adapters.compiled.game import CompiledGame
from mcps_agents.search.alphabeta.loop import WIN, Minimax, take
from mcps_agents.search.storage.tree import NO_MOVE
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import aligned

_FORCED, _EXTENSION = 4, 0.75  # a position with so few moves, as in check, gains so much depth
_NEAR = 4  # the depth from which the horizon is near
_BREADTH = 1.5  # times 3 + depth²: the moves that are searched there
# As shares of `max_return` for each move of depth: what a mover can lose, and a quiet move gain
_MARGIN, _FUTILITY = 0.1, 0.07
_REDUCTION = 0.35  # times the logarithms of the depth and of a move's place in the order
_PROMISING = 0.01  # the rating below which a move counts as quiet
_HINT, _KILLER, _HISTORY = 1e9, 0.009, 0.008  # on the scale of ratings
_NO_WIDTH = 1e-9  # of `max_return`


class Selective(Struct):
    minimax: Minimax
    game: CompiledGame
    scores: Annotated[np.ndarray, np.float32, 2]  # [ply, place], as in `Minimax.moves`
    leads: Annotated[np.ndarray, np.float64, 1]  # [ply], from `_lead`

    def __init__(self, minimax: Minimax, game: CompiledGame) -> None:
        minimax.widest = 2 * _NO_WIDTH * game.frame.max_return  # that of a scout
        super().__init__(
            minimax=minimax,
            game=game,
            leads=np.zeros(len(minimax.plies)),
            scores=aligned(minimax.moves.shape, np.float32),
        )


@entry
def pick(selective: Selective) -> None:
    minimax, ply = selective.minimax, selective.minimax.ply
    here, scores = minimax.plies[ply], selective.scores[ply]
    tried, maximises = here.width - here.untried, here.player == minimax.player
    if tried == 0:
        here.depth += _EXTENSION * (here.width <= _FORCED and ply > 0)
        selective.leads[ply] = _lead(selective)
        if selective.leads[ply] >= _MARGIN * here.depth:  # reverse futility pruning
            here.best = selective.game.frame.returns[minimax.player]
            here.action, minimax.met_horizon = NO_MOVE, True
            return
        _score_moves(selective)
    chosen = 0
    for place in range(1, here.untried):
        chosen = place if scores[place] > scores[chosen] else chosen
    is_quiet, is_lost = scores[chosen] < _PROMISING, here.best == (-WIN if maximises else WIN)
    is_late = ply > 0 and here.depth < _NEAR and tried > _BREADTH * (3 + here.depth**2)
    is_futile = tried > 0 and selective.leads[ply] < -_FUTILITY * (1 + here.depth)
    if is_quiet and (is_late or is_futile) and not is_lost:
        here.action, minimax.met_horizon = NO_MOVE, True
        return
    scores[chosen] = scores[here.untried - 1]
    take(minimax, chosen)
    here.next_depth = here.depth - 1
    bound = here.alpha if maximises else here.beta
    if tried and abs(bound) < WIN and here.next_depth > 0:
        width = _NO_WIDTH * selective.game.frame.max_return
        here.next_alpha, here.next_beta = (
            (bound, bound + width) if maximises else (bound - width, bound)
        )
        if is_quiet:
            here.next_depth -= _REDUCTION * math.log(here.depth) * math.log(tried)
        is_full = here.beta - here.alpha <= minimax.widest and here.next_depth == here.depth - 1
        here.is_scouting = not is_full


@kernel
def _lead(selective: Selective) -> float:
    """How far the ply's estimate is above its window, for its mover, as a share of `max_return`.

    It is NaN where nothing may be left out by it.
    """
    minimax, game = selective.minimax, selective.game
    here, most = minimax.plies[minimax.ply], game.frame.max_return
    is_wide = here.beta - here.alpha > minimax.widest
    if here.depth >= _NEAR or here.width <= _FORCED or is_wide:
        return math.nan
    game.rewind(minimax.ply)
    game.playout()
    value = game.frame.returns[minimax.player]
    return (value - here.beta if here.player == minimax.player else here.alpha - value) / most


@kernel
def _score_moves(selective: Selective) -> None:
    minimax, frame, ply = selective.minimax, selective.game.frame, selective.minimax.ply
    here, moves, scores = minimax.plies[ply], minimax.moves[ply], selective.scores[ply]
    if frame.rated:
        selective.game.rewind(ply)
        frame.rate()
    killer = minimax.lines[ply, 0]  # the best move of the last position at this ply
    for place in range(here.width):
        action = moves[place]
        history = minimax.history[here.player, action]
        bonus = _KILLER if action == killer else _HISTORY * history / (history + 100)
        scores[place] = _HINT if action == here.hint else frame.ratings[action] + bonus
