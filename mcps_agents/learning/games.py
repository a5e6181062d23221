"""The planner's own games, as examples to learn from."""

import dataclasses
import time
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from mcps_adapters.routes import RouteOptions, Router
from mcps_agents.agents.strong import StrongAgent
from mcps_agents.learning.survey import MOST_MOVES
from mcps_agents.models.layout import VALUE
from mcps_agents.models.predictor import Predictor
from mcps_agents.models.weights import Weights
from mcps_agents.play.entrants import thaw
from mcps_agents.play.games import make_game
from mcps_agents.search.extensions.learned import Learned
from mcps_agents.search.extensions.solver import Solver
from mcps_agents.search.storage.tree import at_root

QUANTUM = 127  # an input of 1, as it is stored
ILLEGAL = -1.0
_PLAYOUTS = 160  # a move
_OPENING = 6  # the most random moves that a game begins with
_TEMPERATURE, _BLUNDERS = 0.5, 0.02
_FLATTER = 1.3  # the teacher's priors are, or each round would only sharpen the last one's
_LAMBDA = 0.9  # of TD(λ): how far a value looks past the next search
_DECIDED, _AGREED = 0.9, 4  # a game stops once so many searches in a row give such a value,
_PLAYED_OUT = 0.1  # but for this share of games


class Examples(NamedTuple):
    inputs: np.ndarray  # [example, cell, plane]
    policies: np.ndarray  # [example, action], or ILLEGAL
    values: np.ndarray  # [example], the mover's, from -1 to 1


class _Step(NamedTuple):
    inputs: np.ndarray
    policy: np.ndarray
    sign: int  # 1 if the first player moved, else -1. The next two are that first player's.
    value: float
    reward: float


def play(game: bytes, weights: Weights, seconds: float, seed: int) -> list[Examples]:
    """Play for about so many seconds of CPU time, and return each game's examples."""
    rng, games = np.random.default_rng(seed), []
    with closing(make_game(thaw(game, seed))) as env:
        teacher = _Teacher(env, weights, seed)
        deadline = time.thread_time() + seconds
        while time.thread_time() < deadline:
            if examples := teacher.play_game(rng):
                games.append(Examples(*map(np.array, zip(*examples, strict=True))))
    return games


class _Teacher:
    def __init__(self, env: Any, weights: Weights, seed: int) -> None:
        head = weights.layers[-1].copy()
        head[:, VALUE + 1 :] /= _FLATTER
        flatter: Any = dataclasses.replace(weights, layers=(*weights.layers[:-1], head))
        self._agent = StrongAgent(
            weights=flatter if weights.positions else False,
            playouts=_PLAYOUTS,
            temperature=_TEMPERATURE,
            random_moves=_BLUNDERS,
            seed=seed,
        )
        self._env, self._max_return = env, weights.max_return
        self._router = Router(RouteOptions(observes=True))
        env.reset(seed=seed)
        self._agent.prepare(env)
        first = self._position()
        self._predictor = Predictor(weights, first, None, first.mask)

    def play_game(self, rng: np.random.Generator) -> list[tuple[Any, ...]]:
        env, steps = self._env, list[_Step]()
        opening, may_stop = rng.integers(_OPENING + 1), rng.random() > _PLAYED_OUT
        env.reset(seed=int(rng.integers(2**63)))
        for move in range(MOST_MOVES):
            if env.terminations[env.agent_selection]:
                return _with_values(steps, 0.0)
            if move < opening:
                env.step(int(rng.choice(np.flatnonzero(self._position().mask))))
                continue
            steps.append(self._step())
            if may_stop and abs(sum(s.value for s in steps[-_AGREED:])) > _AGREED * _DECIDED:
                break
        return _with_values(steps, steps[-1].value - steps[-1].reward)

    def _position(self) -> Any:
        return self._router.open(self._env).position  # type: ignore[attr-defined]

    def _step(self) -> _Step:
        env, agent, predictor, position = self._env, self._agent, self._predictor, self._position()
        predictor.sight.record[0], player = position.state, int(position.state["player"])
        predictor.look(player)
        inputs = np.rint(QUANTUM * predictor.stack.inputs[predictor.rows]).astype(np.int8)
        policy = np.where(position.mask, 0, ILLEGAL).astype(np.float16)

        # A whole `SearchResult` would take half as long as the search.
        planner, _, best, action, _ = agent._decide(env, None, agent._options)
        visits, solver = planner.visits, planner.extension(Solver)
        value = at_root(planner.tree.direct.totals, planner.frame)[best] / max(visits[best], 1)
        if learned := planner.extension(Learned):  # which may see what playouts never do
            value = np.nanmean([value, learned.value_of(planner, best)])
        proven = solver.proven_values(planner.frame)[best]  # type: ignore[union-attr]
        if np.isnan(proven) and visits[best] == visits.max():
            policy += visits / visits.sum()
        else:
            policy[best], value = 1, value if np.isnan(proven) else proven
        env.step(action)
        sign, reward = 1 - 2 * player, env.rewards[env.possible_agents[0]]
        return _Step(
            inputs, policy, sign, sign * value / self._max_return, reward / self._max_return
        )


def _with_values(steps: list[_Step], ahead: float) -> list[tuple[Any, ...]]:
    """Each value is a mean of the later searches' and the outcome, which `ahead` stands for."""
    examples = []
    for step in reversed(steps):
        ahead = (1 - _LAMBDA) * step.value + _LAMBDA * (step.reward + ahead)
        examples.append((step.inputs, step.policy, np.float32(np.clip(step.sign * ahead, -1, 1))))
    return examples
