"""Quick self-play: each move is the one after which the model likes the position best.

For a compiled game it is all machine code. Python runs the same `play_on` for any other.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from mcps_adapters.frame import Frame, count_legal
from mcps_adapters.game import Game
from mcps_agents.models.evaluator import estimated_return, evaluate_shown
from mcps_agents.models.ntuples import perceptron
from mcps_agents.models.ntuples.evaluator import NTupleEvaluator
from mcps_agents.models.ntuples.features import encode_mask
from mcps_envs.native.compiler import copy_bytes, entry, kernel
from mcps_envs.native.random import random_flag, uniform
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import flag_bits, lowest_bit
from mcps_envs.rules import GAME_OVER

NO_ACTION = -1
_NEVER = -1e30  # the value of a move that changes nothing


class Moves(NamedTuple):
    """Games, one after another, with a row for each move."""

    inputs: np.ndarray  # [move] -> the features of the position before it
    movers: np.ndarray
    rewards: np.ndarray  # [move, player]
    is_greedy: np.ndarray  # if not, what followed says nothing of the position
    is_last: np.ndarray
    actions: np.ndarray  # [move] -> those that were tried, and then NO_ACTION
    values: np.ndarray  # and what the mover could expect of each


class Record(Struct):
    """`Moves`, for compiled code."""

    inputs: Annotated[np.ndarray, np.uint64, 2]
    movers: Annotated[np.ndarray, np.int16, 1]
    rewards: Annotated[np.ndarray, np.float32, 2]
    is_greedy: Annotated[np.ndarray, np.bool_, 1]
    is_last: Annotated[np.ndarray, np.bool_, 1]
    actions: Annotated[np.ndarray, np.int16, 2]
    values: Annotated[np.ndarray, np.float32, 2]


class Player(Struct):
    frame: Frame
    evaluator: NTupleEvaluator
    record: Record
    discount: float
    has_idle_moves: bool
    width: int  # the most candidates for a move
    longest_opening: float
    random_moves: float  # the share of the moves after the opening
    repeats: bool  # whether a new game may begin from the last one's start
    moves_per_game: int

    rows: int  # that are filled
    opening: int  # the random moves that begin this game
    moves: int  # of this game
    stop: int  # `play_on` returns once so many rows are filled
    tried: int  # the number of this move's candidates
    action: int  # the one to play
    best: float  # its value
    is_shown: bool  # whether the evaluator has been shown the position already
    earned: Annotated[np.ndarray, np.float64, 1]  # [player], before this move


@entry
def play_on(player: Player, game: Game) -> None:
    """Play until `stop`. A game in Python ends the call, and a compiled one then starts again."""
    frame, evaluator = player.frame, player.evaluator
    while True:
        if not player.is_shown:
            evaluator.needs_priors = True
            evaluator.show(game, 0)
            evaluator.needs_priors = False
        _choose_candidates(player)
        if player.tried:
            game.mark(0)
            for candidate in range(player.tried):
                game.play(int(player.record.actions[player.rows, candidate]))
                game.publish()
                if frame.player != GAME_OVER:
                    evaluator.show(game, 0)
                _value_candidate(player, candidate)
                game.rewind(0)
        game.play(player.action)  # with chance drawn afresh, or it would have been foreseen
        game.publish()
        _note_move(player)
        if frame.player == GAME_OVER:
            if not player.repeats or player.rows + player.moves_per_game >= player.stop:
                return
            game.restart()
        elif player.rows >= player.stop:
            return


@entry
def _choose_candidates(player: Player) -> None:
    """All legal moves, or if they are too many a draw from the policy. A random move has none."""
    frame, evaluator, record, row = player.frame, player.evaluator, player.record, player.rows
    words, actions, keys = evaluator.inputs[0], record.actions[row], record.values[row]
    encode_mask(evaluator.encoder, frame.legal[: evaluator.masks.shape[1]], words)
    copy_bytes(record.inputs[row], words)
    record.movers[row], player.tried, player.is_shown = frame.player, 0, False
    for place in range(len(actions)):
        actions[place] = NO_ACTION
    if player.moves == 0:  # short openings are the likelier
        player.opening = int(player.longest_opening * uniform(frame.rng) ** 2 + 0.5)
    chance = 1.0 if player.moves < player.opening else player.random_moves
    record.is_greedy[row] = uniform(frame.rng) >= chance
    if not record.is_greedy[row]:
        player.action = random_flag(frame.legal, frame.num_actions, frame.rng)
        return
    has_choice = count_legal(frame) > player.width
    if has_choice:
        perceptron.look_at(evaluator.policy, frame.player, words)
    for first in range(0, frame.num_actions, 64):
        legal = flag_bits(frame.legal, first)
        while legal:
            action, legal = first + lowest_bit(legal), legal & (legal - np.uint64(1))
            key = uniform(frame.rng)
            if has_choice:  # the highest sums of a logit and Gumbel's noise are such a draw
                logit = perceptron.output_of(evaluator.policy, frame.player, action)
                key = logit - math.log(-math.log(np.float32(key * 0.999 + 1e-6)))
            _insert(player, actions[: player.width], keys, action, key)
    player.action, player.best = actions[0], -np.inf


@kernel
def _insert(player: Player, actions: np.ndarray, keys: np.ndarray, action: int, key: float) -> None:
    """Keep the actions with the highest keys, in the order of those."""
    place, player.tried = player.tried, min(player.tried + 1, len(actions))
    while place > 0 and keys[place - 1] < key:
        if place < len(actions):
            actions[place], keys[place] = actions[place - 1], keys[place - 1]
        place -= 1
    if place < len(actions):
        actions[place], keys[place] = action, key


@kernel
def _looks_the_same(player: Player) -> bool:
    """Whether the position that was last evaluated looks as the one before the move did."""
    before, after = player.record.inputs[player.rows], player.evaluator.inputs[0]
    is_same = player.record.movers[player.rows] == player.frame.player
    for word in range(player.evaluator.value_from, len(before)):
        is_same &= before[word] == after[word]
    return is_same


@entry
def _value_candidate(player: Player, candidate: int) -> None:
    frame, evaluator, record, row = player.frame, player.evaluator, player.record, player.rows
    mover = record.movers[row]
    value = frame.returns[mover] - player.earned[mover]
    if frame.player != GAME_OVER:
        evaluate_shown(evaluator, frame)
        if player.has_idle_moves and value == 0 and _looks_the_same(player):
            value = _NEVER
        else:
            so_far = value, player.discount, frame.max_return
            value = estimated_return(evaluator, 0, frame.player, mover, so_far)
    record.values[row, candidate] = value
    if value > player.best:
        player.best, player.action = value, record.actions[row, candidate]


@entry
def _note_move(player: Player) -> None:
    frame, record, row = player.frame, player.record, player.rows
    record.is_last[row] = is_last = frame.player == GAME_OVER
    for each in range(frame.num_players):
        record.rewards[row, each] = frame.returns[each] - player.earned[each]
        player.earned[each] = 0.0 if is_last else frame.returns[each]
    player.rows, player.moves = row + 1, 0 if is_last else player.moves + 1
