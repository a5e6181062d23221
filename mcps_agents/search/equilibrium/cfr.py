"""Discounted counterfactual regret minimisation (Brown and Sandholm, 2019), and best responses.

A profile gives each sequence of a `SequenceForm` its probability in its information state. In a
zero-sum game for two, the average profile tends to a Nash equilibrium.
"""

from typing import Annotated

import numpy as np

from mcps_agents.models.strategies.table import Table
from mcps_agents.search.equilibrium.sequence_form import EMPTY, SequenceForm
from mcps_envs.native.compiler import fixed_entry, kernel
from mcps_envs.native.structs import Struct

_NUDGE = 1e-9


class Solver(Struct):
    form: SequenceForm
    iterations: int
    # For each sequence
    profile: Annotated[np.ndarray, np.float64, 1]
    reach: Annotated[np.ndarray, np.float64, 1]  # the product of its player's own probabilities
    values: Annotated[np.ndarray, np.float64, 1]  # counterfactual: weighed by the others' reach
    regrets: Annotated[np.ndarray, np.float64, 1]
    weights: Annotated[np.ndarray, np.float64, 1]  # in the average profile

    def __init__(self, form: SequenceForm) -> None:
        reach, values, regrets, weights = np.zeros((4, len(form.actions)))
        # From an exactly even start, partners could never agree on what a signal means.
        uneven = 1 + _NUDGE * np.random.default_rng(0).random(len(reach))
        tables = {"reach": reach, "values": values, "regrets": regrets, "weights": weights}
        super().__init__(form=form, profile=form.normalised(uneven), **tables)

    def iterate(self, times: int) -> None:
        _iterate(self, times)

    def average(self) -> np.ndarray:
        return self.form.normalised(self.weights)

    def table(self) -> Table:
        """The average profile as a strategy."""
        form, profile = self.form, self.average()
        odds = np.repeat(form.chances[:, None], form.lasts.shape[1], 1)
        gains, masses = (_state_values(form, profile, each) for each in (form.payoffs, odds))
        values = np.divide(gains, masses, out=np.full(len(gains), np.nan), where=masses > 0)
        return form.table(profile, values, float(np.subtract(*responses(form, profile)).mean()))


def responses(form: SequenceForm, profile: np.ndarray) -> np.ndarray:
    """Two rows: each player's return by a best response to the others, and by the profile."""
    found, (reach, values) = np.zeros((2, form.lasts.shape[1])), np.zeros((2, len(profile)))
    for row, player in np.ndindex(found.shape):
        _evaluate(form, form.payoffs, profile, reach, values, player, row == 0)
        found[row, player] = values[EMPTY]
    return found


def below(form: SequenceForm, amounts: np.ndarray) -> np.ndarray:
    """For each sequence, the sum of an amount for each leaf over all the leaves that follow it."""
    totals, ones = np.zeros(len(form.actions)), np.ones(len(form.actions))
    by_player = np.repeat(amounts[:, None], form.lasts.shape[1], 1)
    for player in range(form.lasts.shape[1]):
        values = np.zeros_like(totals)
        _evaluate(form, by_player, ones, ones.copy(), values, player, False)
        totals += values
    return totals


def _state_values(form: SequenceForm, profile: np.ndarray, payoffs: np.ndarray) -> np.ndarray:
    totals, (reach, values) = np.zeros(len(profile)), np.zeros((2, len(profile)))
    for player in range(payoffs.shape[1]):
        _evaluate(form, payoffs, profile, reach, values, player, False)
        totals += values * profile
    return np.add.reduceat(totals, form.firsts[:-1]) if len(form.keys) else np.zeros(0)


@fixed_entry
def _iterate(solver: Solver, times: int) -> None:
    form, profile, regrets, values = solver.form, solver.profile, solver.regrets, solver.values
    for _ in range(times):
        solver.iterations += 1
        age = float(solver.iterations)
        kept = 1 - 1 / (age**1.5 + 1)  # of positive regrets. Negative ones are halved.
        for player in range(form.lasts.shape[1]):  # in turn, each against the others' latest
            _back_up(form, form.payoffs, profile, solver.reach, values, player, False)
            for state in range(len(form.movers)):
                if form.movers[state] != player:
                    continue
                first, end, value, total = form.firsts[state], form.firsts[state + 1], 0.0, 0.0
                for sequence in range(first, end):
                    value += profile[sequence] * values[sequence]
                for sequence in range(first, end):
                    regret = regrets[sequence] + values[sequence] - value
                    regrets[sequence] = regret * (kept if regret > 0 else 0.5)
                    solver.weights[sequence] += age * age * solver.reach[sequence]
                    total += max(regrets[sequence], 0.0)
                for sequence in range(first, end if total > 0 else first):
                    profile[sequence] = max(regrets[sequence], 0.0) / total


@kernel
def _back_up(
    form: SequenceForm,
    payoffs: np.ndarray,
    profile: np.ndarray,
    reach: np.ndarray,
    values: np.ndarray,
    player: int,
    responds: bool,
) -> None:
    """Fill `reach`, and the `values` of one player, who may respond with the best moves."""
    reach[EMPTY], values[EMPTY] = 1.0, 0.0
    for state in range(len(form.movers)):
        for sequence in range(form.firsts[state], form.firsts[state + 1]):
            reach[sequence], values[sequence] = reach[form.parents[state]] * profile[sequence], 0.0
    for leaf in range(len(payoffs)):
        payoff = payoffs[leaf, player]
        for other in range(payoffs.shape[1]):
            if other != player:
                payoff *= reach[form.lasts[leaf, other]]
        values[form.lasts[leaf, player]] += payoff
    for state in range(len(form.movers) - 1, -1, -1):
        if form.movers[state] == player:
            best, mean = -np.inf, 0.0
            for sequence in range(form.firsts[state], form.firsts[state + 1]):
                best = max(best, values[sequence])
                mean += profile[sequence] * values[sequence]
            values[form.parents[state]] += best if responds else mean


_evaluate = fixed_entry(
    lambda form, payoffs, profile, reach, values, player, responds: _back_up(
        form, payoffs, profile, reach, values, player, responds
    )
)
