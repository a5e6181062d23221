"""Go's 3x3 shapes, matched at all points of the board at once.

They are the hane, cut and edge shapes of MoGo (Gelly, Wang, Munos and Teytaud, 2006), which are
worth playing for either colour. `tests/envs/test_knowledge.py` has them as diagrams.
"""

from mcps_envs.games.stones import east, empty_points, west
from mcps_envs.native.bitboards import Bitboard, backward, forward, read
from mcps_envs.native.compiler import kernel
from mcps_envs.rules import State

Ring = tuple[Bitboard, ...]  # for each neighbour, clockwise from north: where it is in a set
N, NE, E, SE, S, SW, W, NW = range(8)


@kernel
def _ring(state: State, board: Bitboard) -> Ring:
    size, right, left = state.board_size, west(state, board), east(state, board)
    return (
        forward(board, size),
        forward(right, size),
        right,
        backward(right, size),
        backward(board, size),
        backward(left, size),
        left,
        forward(left, size),
    )


@kernel
def _turned(ring: Ring) -> Ring:
    return ring[E], ring[SE], ring[S], ring[SW], ring[W], ring[NW], ring[N], ring[NE]


@kernel
def _mirrored(ring: Ring) -> Ring:
    return ring[N], ring[NW], ring[W], ring[SW], ring[S], ring[SE], ring[E], ring[NE]


@kernel
def _match(x: Ring, o: Ring, empty: Ring) -> Bitboard:
    """The shapes in one orientation, with the stones of either colour as `x` and `o`."""
    hane = x[NW] & o[N] & empty[E] & (empty[W] & (x[NE] | empty[NE]) | x[W] & empty[S])
    cut = x[NW] & o[N] & o[W] & ~(o[E] & empty[S] | o[S] & empty[E])
    wedge = x[N] & o[W] & o[E] & ~(o[SW] | o[S] | o[SE])
    chase = x[NW] & empty[N] & o[W]
    block = x[N] & o[W] & ~o[E] | x[N] & o[NE] & ~x[E] | x[N] & o[NE] & o[W]
    on_edge = ~(x[S] | o[S] | empty[S])
    return hane | cut | wedge | on_edge & (chase | block)


@kernel
def good_shapes(state: State) -> Bitboard:
    empty = _ring(state, empty_points(state))
    black, white = _ring(state, read(state.stones, 0)), _ring(state, read(state.stones, 1))
    found = empty[N] ^ empty[N]
    for _ in range(4):
        found |= _match(black, white, empty) | _match(white, black, empty)
        x, o, gaps = _mirrored(black), _mirrored(white), _mirrored(empty)
        found |= _match(x, o, gaps) | _match(o, x, gaps)
        black, white, empty = _turned(black), _turned(white), _turned(empty)
    return found & empty_points(state)
