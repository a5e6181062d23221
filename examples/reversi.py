"""A new compiled game, env included: Reversi. Run it to watch `strong` play against chance.

The rules are plain functions of one record. The env and the search both run them as machine code,
along with the functions that they call.
"""

import numpy as np
from gymnasium import spaces

from mcps_envs import GAME_OVER, GameEnv, Rules, new_state
from mcps_envs.render import Piece, Scene

SIZE, EMPTY = 8, -1
DIRECTIONS = ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1))


def flips(board, player, square, down, right):
    """How many discs a disc on `square` would turn over in one direction."""
    row, column, count = square // SIZE + down, square % SIZE + right, 0
    while 0 <= row < SIZE and 0 <= column < SIZE and board[row, column] != EMPTY:
        if board[row, column] == player:
            return count
        row, column, count = row + down, column + right, count + 1
    return 0


def is_legal(board, player, square):
    if board[square // SIZE, square % SIZE] == EMPTY:
        for down, right in DIRECTIONS:
            if flips(board, player, square, down, right):
                return True
    return False


def legal_moves(state, mask):
    for square in range(SIZE * SIZE):
        mask[square] = is_legal(state.board, state.player, square)


def play(state, action):
    board, mover = state.board, state.player
    row, column = divmod(action, SIZE)
    for down, right in DIRECTIONS:
        for step in range(1, flips(board, mover, action, down, right) + 1):
            board[row + step * down, column + step * right] = mover
    board[row, column] = mover

    for player in (1 - mover, mover):  # a player who cannot move is passed over
        for square in range(SIZE * SIZE):
            if is_legal(board, player, square):
                state.player = player
                return
    lead = np.sum(board == 0) - np.sum(board == 1)
    state.rewards[0], state.rewards[1] = np.sign(lead), np.sign(-lead)
    state.player = GAME_OVER


def observe(state, player, planes):  # the player's discs, then the opponent's
    for row in range(SIZE):
        for column in range(SIZE):
            planes[row, column, 0] = state.board[row, column] == player
            planes[row, column, 1] = state.board[row, column] == 1 - player


RULES = Rules(legal_moves=legal_moves, play=play, observe=observe, max_return=1)  # compiled once


class ReversiEnv(GameEnv):
    name = "reversi"

    def __init__(self, **options):
        start = new_state(num_players=2, board=(np.int8, (SIZE, SIZE)))
        start.board = EMPTY
        start.board[3:5, 3:5] = [[1, 0], [0, 1]]
        planes = spaces.Box(0, 1, (SIZE, SIZE, 2), np.int8)
        super().__init__(RULES, start, SIZE * SIZE, planes, settings={}, **options)

    def scene(self):
        """Optional: this gives the env its `ansi`, `rgb_array` and `human` render modes."""
        planes = self.observe("player_0")["observation"]
        pieces = {(row, column): Piece(side) for row, column, side in np.argwhere(planes).tolist()}
        return Scene(grid="squares", columns="abcdefgh", rows="12345678", pieces=pieces)

    def action_cell(self, action):
        """Optional: this lets a page mark a move on the board, and take one by a click."""
        return divmod(action, SIZE)


if __name__ == "__main__":
    from mcps_agents import make_agent

    env = ReversiEnv(render_mode="ansi")
    env.reset()
    agents = {"player_0": make_agent("strong:playouts=300"), "player_1": make_agent("random")}
    while not env.terminations[env.agent_selection]:
        env.step(agents[env.agent_selection].act(env))
    print(env.render(), env.rewards, sep="\n")
