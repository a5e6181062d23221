"""The planner that learns a `Model` of the env, and plays what is best in that."""

from contextlib import AbstractContextManager

import numpy as np

from mcps_adapters.python.envs import GymSimulator
from mcps_adapters.python.root import PythonRoot
from mcps_adapters.root import Root
from mcps_agents.search.budget import Budget
from mcps_agents.search.dynamic.induction import backward_induction
from mcps_agents.search.dynamic.model import Model
from mcps_agents.search.extension import Setup
from mcps_agents.search.planner import Assessment, Details, Planner, RootStatistics, new_generator
from mcps_agents.search.result import Estimate
from mcps_envs.native.random import Random
from mcps_envs.rules import GAME_OVER, new_flags

_CLOSING_SHARE = 0.2  # of a move's time, for backward induction


class DynamicProgramming(Planner):
    name, player = "dynamic programming", 0

    @staticmethod
    def suits(setup: Setup, root: Root) -> bool:
        """An evaluator and a playout policy work only in a tree."""
        is_gym = isinstance(root, PythonRoot) and isinstance(root.simulator, GymSimulator)
        if not (is_gym and setup.game.keys):
            return False
        needs_tree = setup.game.observes or setup.options.playout_policy is not None
        return (root.traits.fully_observed or setup.game.keys == "observation") and not needs_tree

    def __init__(self, setup: Setup, root: Root, capacity: int, rng: Random) -> None:
        super().__init__(root, capacity, rng)
        self._options = setup.options
        self._model = Model(self._options.discount, self._options.max_memory)
        self._subject: tuple[object, object] = None, None  # the model's env, and its layout

    def take_up(self, root: Root, budget: Budget) -> None:
        env: GymSimulator = root.simulator  # type: ignore[attr-defined]
        options, (known_env, known_layout) = self._options, self._subject
        if not (options.reuse and root.env is known_env and env.layout is known_layout):
            self._model = Model(options.discount, options.max_memory)
        self._subject = root.env, env.layout
        self.root, self.budget, self._env = root, budget, env
        self.closing_seconds = _CLOSING_SHARE * min(budget.deadline - budget.clock(), 1e9)
        self._visits, self.legal = np.zeros(env.num_actions, np.int64), new_flags(env.num_actions)
        self._steps, self._steps_left = 0, min(env.steps_left or options.horizon, options.horizon)
        self._longest = 0, False  # the longest playout's length, and whether the env truncated it

    def searching(self) -> AbstractContextManager[object]:
        return self._env.searching()

    def start(self) -> None:
        self._generator = new_generator(self.rng)
        self._env.restart(self._generator)
        self._node = self._model.node(self._env.observation)
        self.legal[list(self._env.legal_actions())] = 1

    def search(self, budget: Budget) -> None:
        for _ in range(budget.playouts):
            self._env.restart(self._generator)
            explores = self._visits.sum() % 2 == 0
            moves = self._model.play_out(
                self._env, self._node, explores, self._steps_left, budget, self._generator
            )
            self._visits[moves[0]] += 1
            self._steps += len(moves)
            is_truncated = self._env.player == GAME_OVER and not self._env.is_terminal
            self._longest = max(self._longest, (len(moves), is_truncated))
            if budget.is_late():
                return

    def statistics(self) -> RootStatistics:
        """The totals are those that the model expects, with no regard to a time limit."""
        totals = np.zeros(len(self._visits))
        for action in np.flatnonzero(self._visits).tolist():
            totals[action] = self._visits[action] * self._model.value_of(self._node.moves[action])
        return RootStatistics(self._visits, totals)

    def finish(self) -> int:
        model, moves, (longest, is_truncated) = self._model, self._node.moves, self._longest
        # A truncation that no playout has outlasted may be a time limit of the env's own.
        steps = longest if is_truncated else self._steps_left
        discounts = model.discount, self._options.discount
        hurried, self._values = backward_induction(
            self._node, len(self._visits), steps, discounts, self._steps, self.budget
        )
        # Where no reward is within reach, it still heads for those beyond.
        return max(moves, key=lambda action: (hurried[action], model.value_of(moves[action])))

    def draw(self, best: int, weights: np.ndarray, temperature: float) -> int:
        """Half of the visits only explore, so a move's weight halves with each rank instead."""
        ranks = (self._values > self._values[:, None]).sum(1) + (np.arange(len(weights)) != best)
        return super().draw(best, 0.5**ranks * (self._values > -np.inf), temperature)

    def assess(self, best: int) -> Assessment:
        policy = (np.arange(len(self._visits)) == best).astype(float)
        return Assessment(float(self._values[best]), policy, np.full(len(policy), np.nan))

    def details(self, best: int) -> Details:
        direct = Estimate(np.where(self._values > -np.inf, self._values, np.nan), self._visits)
        none = Estimate.of(*np.zeros((2, len(self._visits))))
        return Details((direct, none, none), [(0, best)])

    @property
    def mean_depth(self) -> float:
        return self._steps / self.playouts

    def forget(self) -> None:
        self._subject = None, None
