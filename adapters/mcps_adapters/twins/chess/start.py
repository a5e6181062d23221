"""PettingZoo's chess from another first position. Importing this needs python-chess."""

from typing import Any

import chess
import numpy as np
from gymnasium.utils import EzPickle
from pettingzoo import AECEnv
from pettingzoo.classic.chess import chess as stock
from pettingzoo.classic.chess import chess_utils
from pettingzoo.utils import wrappers

_PLANES_A_BOARD = 13


class ChessFromFen(stock.raw_env):
    """It changes only `reset`, so the twin plays it. `player_0` is White, whoever moves first."""

    def __init__(self, fen: str, **options: Any) -> None:
        super().__init__(**options)
        EzPickle.__init__(self, fen, **options)
        self.fen = _checked(fen)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        super().reset(seed=seed, options=options)
        self.board = chess.Board(self.fen)
        if self.board.turn == chess.BLACK:
            self.agent_selection = self._agent_selector.next()
        # An observation shows only the boards that the env has noted after a move.
        planes: np.ndarray = chess_utils.get_observation(self.board, 0)
        self.board_history[:, :, :_PLANES_A_BOARD] = planes[:, :, -_PLANES_A_BOARD:]


def env(fen: str, **options: Any) -> AECEnv:
    """In the wrappers that PettingZoo gives its chess."""
    game = wrappers.TerminateIllegalWrapper(ChessFromFen(fen, **options), illegal_reward=-1)
    return wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(game))


def _checked(fen: object) -> str:
    """Underscores may stand for the spaces, as in Lichess's addresses."""
    try:
        board = chess.Board(str(fen).replace("_", " "))
    except ValueError as error:
        raise ValueError(f"The fen is no position: {error}.") from None
    board.castling_rights = board.clean_castling_rights()  # editors leave these on
    if not board.is_valid():
        faults = str(board.status().name).lower().replace("_", " ").replace("|", ", ")
        raise ValueError(f"The fen {fen!r} is no legal position: {faults}.")
    if not any(board.legal_moves):
        raise ValueError(f"In the fen {fen!r} the game is over.")
    return board.fen()
