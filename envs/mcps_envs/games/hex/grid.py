"""Which cells of a Hex board touch, and which stones are joined."""

from mcps_envs.games.stones import east, west
from mcps_envs.native.bitboards import Bitboard, backward, forward, some
from mcps_envs.native.compiler import kernel
from mcps_envs.rules import State


@kernel
def grow(state: State, board: Bitboard) -> Bitboard:
    """The cells with their six neighbours, and some bits beyond the board."""
    right, left = board | east(state, board), board | west(state, board)
    return right | left | backward(right, state.board_size) | forward(left, state.board_size)


@kernel
def joined_to(state: State, seeds: Bitboard, stones: Bitboard) -> Bitboard:
    """The chains that hold some of the `seeds`, which are among the stones."""
    while True:
        grown = grow(state, seeds) & stones
        if not some(grown ^ seeds):
            return seeds
        seeds = grown
