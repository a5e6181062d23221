"""Learning a network by self-play that is regularised towards an equilibrium."""

import dataclasses
import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mcps_adapters.reading import stock
from mcps_agents.learning.learner import Learner
from mcps_agents.learning.secrets.episodes import Episodes
from mcps_agents.learning.secrets.gradients import Batch, Restraint, forward, gradients
from mcps_agents.learning.secrets.survey import first_network
from mcps_agents.models.model import Model
from mcps_agents.models.strategies.network import Network
from mcps_agents.models.strategies.strategy import place_of
from mcps_agents.models.weights import MIXTURE
from mcps_agents.play.entrants import fresh_env
from mcps_agents.play.games import Env

_ROUND = 2_048  # turns, that each job should bring
_BATCH, _EPOCHS = 256, 4
_MOMENTUM, _SMOOTHING = 0.9, 0.99  # Adam's
_MOST_BYTES = 2**26  # of the inputs that one job brings


class _Schedule(NamedTuple):
    rates: tuple[float, float]  # at the start of a run, and at its end
    first: Restraint
    last_magnet: float
    decay: float  # the λ of the advantages
    averaged: float  # the share of all the turns so far that the stored network is a mean over


# Opponents must stay mixed, and move slowly. A lone player or a team should commit itself.
_OPPONENTS = _Schedule((2e-3, 1e-4), Restraint(0.25, 0.2, 0.2), 0.06, 0.85, 0.2)
_TEAM = _Schedule((3e-3, 1e-4), Restraint(0.04, 0.02, 0.4), 0.003, 0.7, 0.02)


class Turns(NamedTuple):
    """Each player's turns of an episode follow one another."""

    inputs: np.ndarray
    actions: np.ndarray
    odds: np.ndarray  # that the move had
    rewards: np.ndarray  # up to the player's next turn
    ends: np.ndarray  # whether it was the player's last
    returns: np.ndarray  # [episode]: the first player's


class MirrorDescentLearner(Learner[Turns]):
    learns, searches = Network, (MIXTURE,)

    def __init__(
        self, env: Env, model: Model | None, positions: int, rng: np.random.Generator
    ) -> None:
        stock.reset(env, 0)
        network, has_opponents = first_network(Episodes(env, True), rng)
        self._network = _copy(model) if isinstance(model, Network) else network
        self._schedule = _OPPONENTS if has_opponents else _TEAM
        self._rng, self.positions = rng, positions
        self._average = _copy(self._network)
        self._moments = [np.zeros((2, *layer.shape), np.float32) for layer in self._network.layers]
        self._steps, self._seconds = 0, 0.1
        self._waiting: list[Turns] = []
        self._returns: list[float] = []

    def model(self) -> Network:
        """An average over the latest rounds, which evens out their noise and their circling."""
        return _copy(self._average)

    def round_seconds(self, spent: float, total: float) -> float:
        return min(self._seconds, total / 20)

    def job(self, game: bytes, seconds: float) -> Callable[[int], Turns]:
        return functools.partial(_play, game, _copy(self._network), seconds)

    def add(self, played: Turns) -> None:
        self._waiting.append(played)
        self._returns += played.returns.tolist()

    def take_returns(self) -> tuple[int, float]:
        returns, self._returns = self._returns, []
        return len(returns), float(np.mean(returns)) if returns else np.nan

    def train(self, left: float, seconds: float, deadline: float) -> None:
        if not (jobs := len(self._waiting)):
            return
        turns, self._waiting = Turns(*map(np.concatenate, zip(*self._waiting, strict=True))), []
        if not (count := len(turns.actions)):
            return
        if seconds:
            self._seconds = float(np.clip(seconds * _ROUND * jobs / count, 0.05, 2.0))
        examples, self.positions = self._examples(turns), self.positions + count
        plan = self._schedule
        rate = float(np.interp(left, (0, 1), plan.rates[::-1]))
        magnet = float(np.interp(left, (0, 1), (plan.last_magnet, plan.first.magnet)))
        restraint = plan.first._replace(magnet=magnet)
        order = np.concatenate([self._rng.permutation(count) for _ in range(_EPOCHS)])
        for rows in np.array_split(order, max(len(order) // _BATCH, min(_EPOCHS, count))):
            batch = Batch(*(column[rows] for column in examples))
            self._descend(gradients(self._network, batch, restraint), rate)
            if time.monotonic() > deadline:
                break
        share = min(count / (plan.averaged * self.positions), 1)
        for average, layer in zip(self._average.layers, self._network.layers, strict=True):
            average += share * (layer - average)

    def _examples(self, turns: Turns) -> Batch:
        """The advantages are generalised ones (Schulman and others, 2016)."""
        network, inputs = self._network, turns.inputs * self._network.gains
        _, logs, values = forward(network, inputs)
        following = np.where(turns.ends, 0, np.roll(values, -1))
        advantages = (turns.rewards / network.scale + following - values).tolist()
        for row in np.flatnonzero(~turns.ends)[::-1].tolist():
            advantages[row] += self._schedule.decay * advantages[row + 1]
        gains = np.array(advantages, np.float32)
        # The games are of the policy before the last round's training, which this makes up for.
        weights = np.minimum(np.exp(logs[np.arange(len(logs)), turns.actions]) / turns.odds, 2)
        scaled = weights * (gains - gains.mean()) / (gains.std() + 1e-8)
        return Batch(inputs, turns.actions, logs, scaled, values + gains)

    def _descend(self, slopes: list[np.ndarray], rate: float) -> None:
        """Adam (Kingma and Ba, 2015)."""
        self._steps += 1
        rate *= (1 - _SMOOTHING**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        for layer, (mean, square), slope in zip(
            self._network.layers, self._moments, slopes, strict=True
        ):
            mean += (1 - _MOMENTUM) * (slope + 1e-15 - mean)  # never subnormal, which is slow
            square += (1 - _SMOOTHING) * (slope * slope + 1e-14 - square)
            layer -= rate * mean / np.sqrt(square + 1e-14)


def _copy(network: Network) -> Network:
    return dataclasses.replace(network, layers=[layer.copy() for layer in network.layers])


def _play(game: bytes, network: Network, seconds: float, seed: int) -> Turns:
    rng, deadline = np.random.default_rng(seed), time.monotonic() + seconds
    size, rows, returns = network.memory.layout.size, list[list](), list[float]()
    with fresh_env(game, seed % 2**32) as env:
        stock.reset(env, seed % 2**32)
        episodes = Episodes(env, True)
        while not returns or (time.monotonic() < deadline and 4 * size * len(rows) < _MOST_BYTES):
            rows += _episode(episodes, network, rng)
            returns.append(episodes.returns[0])
    kinds = np.float32, np.int64, np.float32, np.float32, bool
    inputs, *rest = (np.array([row[n] for row in rows], kind) for n, kind in enumerate(kinds))
    return Turns(inputs.reshape(-1, size), *rest, np.array(returns))  # type: ignore[call-arg]


def _episode(episodes: Episodes, network: Network, rng: np.random.Generator) -> list[list]:
    """The rows of `Turns`. Until the end, a row holds the return so far in place of its reward."""
    by_player: list[list[list]] = [[] for _ in range(episodes.players)]
    episodes.reset()
    while state := episodes.state:
        odds = network.mixture(state).odds
        action = state.legal[place := place_of(rng.random(), odds)]
        so_far = episodes.returns[state.player]
        by_player[state.player].append([state.inputs, action, odds[place], so_far, False])
        episodes.step(action)
    for rows, later in zip(by_player, episodes.returns, strict=True):
        for row in reversed(rows):
            row[3], row[4], later = later - row[3], row is rows[-1], row[3]
    return [row for rows in by_player for row in rows]
