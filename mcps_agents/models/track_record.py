"""How well a user's evaluator has done beside the search's own model, and what it then counts for.

Without a model of its own, the search has even priors and no values in that place. Evidence comes
in whether or not the evaluator is heeded, so it gets a share only once that shows a gain.
"""

import math
from typing import NamedTuple

import numpy as np

_MEMORY = 0.95  # what each search leaves of the earlier ones' weight
_FIRST_SHARE = 0.3  # of the priors, before any evidence, where there is no other model
_FULL_LEAD, _MOST = 0.3, 0.95  # a lead that earns the priors their largest share, and that share
# Playouts' returns follow exact values only so far. Values that they follow little tell the search
# nothing that it lacks.
_IDLE_SLOPE, _FULL_SLOPE = 0.15, 0.5
_LEAD_DOUBT, _SLOPE_DOUBT = 0.5, 1.5  # the standard errors that are taken off each


class Shares(NamedTuple):
    """What the user's answers count for, from 0 to 1."""

    priors: float
    values: float


class TrackRecord:
    def __init__(self) -> None:
        self._lead = self._searches = 0.0
        self._products = np.zeros((4, 4))  # sums over (1, own value, user's value, return)

    def add_priors(self, lead: float) -> None:
        """By how many standard errors the user's priors foretold a search's results better."""
        self._lead, self._searches = _MEMORY * self._lead + lead, _MEMORY * self._searches + 1

    def add_values(self, values: np.ndarray, returns: np.ndarray) -> None:
        """`values[position, source]`, and the mean return of each position's playouts."""
        rows = np.column_stack([np.ones(len(returns)), values, returns])
        self._products = _MEMORY * self._products + rows.T @ rows

    def shares(self, has_own: bool) -> Shares:
        priors = 0.0 if has_own else _FIRST_SHARE
        if searches := self._searches:
            lead = (self._lead - _LEAD_DOUBT * math.sqrt(searches)) / searches
            priors = min(max(lead / _FULL_LEAD, 0.0), _MOST)
        own, guest = self._slopes()
        values = max(guest - _IDLE_SLOPE, 0.0) / (max(own + guest, _FULL_SLOPE) - _IDLE_SLOPE)
        return Shares(priors, values * priors if has_own else values)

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


def foresight(guesses: np.ndarray, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each row of guesses at some moves' means: their covariance, and its variance by chance.

    The variance is that for returns whose own is 1.
    """
    centred = guesses - (guesses @ counts / counts.sum())[:, None]
    return np.array([centred @ (means * counts), centred**2 @ counts])


def lead_in(evidence: np.ndarray, spread: float) -> float:
    """The user's lead over the own model, given a sum of `foresight` and the returns' spread."""
    own, guest = evidence[0] / (spread * np.sqrt(evidence[1] + 1e-9))
    return float(guest - own)
