"""How well a user's evaluator has done beside the search's own model, and what it then counts for.

Without a model of its own, the search has even priors and no values in that place. Evidence comes
in whether or not the evaluator is heeded, so it gets a share only once that shows a gain.
"""

import math
from typing import NamedTuple

import numpy as np

LEAST_PRIOR = 1e-4  # below which priors do not tell moves apart

_MEMORY = 0.95  # what each search leaves of the earlier ones' weight
_FIRST_SHARE = 0.25  # of the priors, before any evidence, where there is no other model
_MOST = 0.95  # their largest share
_FULL_LEAD = 0.3  # over another model, in standard errors, with which they keep all of theirs
# What a move gains for each unit of ln P. A weak network's priors also point the right way, but a
# small gain from very sharp priors is outweighed by the good moves that they rule out.
_IDLE_GAIN, _FULL_GAIN = 0.008, 0.03
# Playouts' returns follow exact values only so far. Values that they follow little tell the search
# nothing that it lacks.
_IDLE_SLOPE, _FULL_SLOPE = 0.15, 0.5
_PRIORS_DOUBT, _SLOPE_DOUBT = 0.5, 1.5  # the standard errors that are taken off each


class Shares(NamedTuple):
    """What the user's answers count for, from 0 to 1."""

    priors: float
    values: float


class TrackRecord:
    def __init__(self) -> None:
        self._lead = self._searches = 0.0
        self._foresight = np.zeros(2)  # the user's
        self._products = np.zeros((4, 4))  # sums over (1, own value, user's value, return)

    def add_priors(self, evidence: np.ndarray) -> None:
        """A search's sum of `foresight`, for the own model and for the user's."""
        own, guest = evidence[0] / np.sqrt(evidence[1] + 1e-9)
        self._lead = _MEMORY * self._lead + float(guest - own)
        self._searches = _MEMORY * self._searches + 1
        self._foresight = _MEMORY * self._foresight + evidence[:, 1]

    def add_values(self, values: np.ndarray, returns: np.ndarray) -> None:
        """`values[position, source]`, and the mean return of each position's playouts."""
        rows = np.column_stack([np.ones(len(returns)), values, returns])
        self._products = _MEMORY * self._products + rows.T @ rows

    def shares(self, has_own: bool) -> Shares:
        priors = min(max(self._by_gain(), 0.0), _MOST)
        if has_own:  # the user's priors must also tell more than that model's
            priors *= min(max(self._by_lead(), 0.0), 1.0)
        own, guest = self._slopes()
        values = max(guest - _IDLE_SLOPE, 0.0) / (max(own + guest, _FULL_SLOPE) - _IDLE_SLOPE)
        return Shares(priors, values * priors if has_own or self._foresight[1] else values)

    def _by_lead(self) -> float:
        lead = self._lead - _PRIORS_DOUBT * math.sqrt(self._searches)
        return lead / (self._searches * _FULL_LEAD) if lead else 0.0

    def _by_gain(self) -> float:
        covariance, variance = self._foresight.tolist()
        if not variance:
            return 0.0 if self._searches else _FIRST_SHARE
        gain = (covariance - _PRIORS_DOUBT * math.sqrt(variance)) / variance
        return (gain - _IDLE_GAIN) / (_FULL_GAIN - _IDLE_GAIN)

    def _slopes(self) -> tuple[float, float]:
        """The weights of the two values in a regression of the returns on them, or else 0."""
        inputs, joint, squares = self._products[:3, :3], self._products[:3, 3], self._products[3, 3]
        if (count := inputs[0, 0]) <= len(inputs):
            return 0.0, 0.0
        inverse = np.linalg.pinv(inputs)  # a source with no values leaves a row of zeros
        slopes = inverse @ joint
        variance = max(squares - slopes @ joint, 0.0) / (count - len(inputs))
        error = math.sqrt(variance * abs(inverse[2, 2]))
        return max(float(slopes[1]), 0.0), max(float(slopes[2]) - _SLOPE_DOUBT * error, 0.0)


def foresight(priors: np.ndarray, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each row of priors: the covariance of ln P with some moves' means, and its variance.

    The latter is also the variance of the former by chance, for returns whose own is 1.
    """
    logs = np.log(priors + LEAST_PRIOR, dtype=np.float64)
    logs -= logs[:, :1]  # so that even priors give exactly 0
    centred = logs - (logs @ counts / counts.sum())[:, None]
    return np.array([centred @ (means * counts), centred**2 @ counts])
