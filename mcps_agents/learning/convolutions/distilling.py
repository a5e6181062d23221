"""Fitting the table of patterns to the network's priors, in quick games of the network's own."""

import copy
import time

import numpy as np

from mcps_adapters.compiled.boards import Boards
from mcps_agents.learning.self_play.games import draw_actions
from mcps_agents.models.convolutions.layout import Geometry
from mcps_agents.models.convolutions.model import Convolutions, Patterns
from mcps_agents.models.convolutions.network import Network
from mcps_agents.models.convolutions.patterns import Chooser
from mcps_envs.rules import GAME_OVER

_RANDOM_MOVES = 0.2  # so that it meets the positions that weak opponents make
_RATE, _MEMORY = 0.25, 0.95  # of AdaGrad, and the share of its sums that each call keeps


class Distiller:
    def __init__(self, boards: Boards, model: Convolutions, rng: np.random.Generator) -> None:
        self._boards, self._rng, position = boards, rng, boards.position(0)
        self._chooser = Chooser(model, position, 0)  # only to read the patterns
        self._board: Geometry = model.board(position)
        self._patterns = copy.deepcopy(model.patterns)
        self._tables = self._patterns[-3:]
        self._squares = [np.full(table.size, 0.05, np.float32) for table in self._tables]

    def fit(self, model: Convolutions, seconds: float) -> Patterns:
        boards, rng, chooser = self._boards, self._rng, self._chooser
        actions, deadline = boards.num_actions, time.monotonic() + seconds
        network = Network(model, boards.position(0), len(boards))
        for squares in self._squares:
            squares *= _MEMORY
            squares += (1 - _MEMORY) * 0.05
        while time.monotonic() < deadline:
            ended = np.flatnonzero(boards.players == GAME_OVER)
            boards.reset(ended, rng.integers(2**63, size=len(ended)))
            masks, codes = boards.masks[:, :actions] != 0, []
            network.states[:], network.movers[:] = boards.states, boards.players
            network.masks[:, :actions] = masks
            network.evaluate(len(boards))
            for slot, player in enumerate(boards.players.tolist()):
                chooser.planes.state[:] = boards.states[slot]
                chooser.encode(player)
                codes.append(chooser.codes[chooser.rows])
            priors = network.priors[:, :actions]
            self._step(boards.players[:, None], np.array(codes), masks, priors)
            is_random = rng.random((len(masks), 1)) < _RANDOM_MOVES
            boards.step(draw_actions(np.where(is_random, masks, priors), rng))
        return copy.deepcopy(self._patterns)

    def _step(
        self, players: np.ndarray, codes: np.ndarray, masks: np.ndarray, wanted: np.ndarray
    ) -> None:
        """One step down the cross-entropy. A logit is a sum of terms, each an item of a table."""
        board, readout = self._board, self._board.readout()
        actions, cells, channels, _ = (part[readout.actions < board.on_grid] for part in readout)
        first, extras = np.flatnonzero(np.diff(actions, prepend=-1)), np.arange(board.layout.extras)
        terms = [
            (actions, (players, channels - 1, codes[:, cells])),
            (
                actions[first],
                (players, channels[first] - 1, *np.divmod(cells[first], board.columns)),
            ),
            (board.on_grid + extras, (players, extras)),
        ]
        logits = np.where(masks, 0.0, -np.inf)
        for table, (owners, items) in zip(self._tables, terms, strict=True):
            np.add.at(logits.T, owners, table[items].T)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        errors = odds / odds.sum(1, keepdims=True) - wanted
        for table, squares, (owners, items) in zip(self._tables, self._squares, terms, strict=True):
            places, which = np.unique(np.ravel_multi_index(items, table.shape), return_inverse=True)
            gradient = np.bincount(which.ravel(), errors[:, owners].ravel())
            squares[places] += gradient**2
            table.flat[places] -= _RATE * gradient / np.sqrt(squares[places])
