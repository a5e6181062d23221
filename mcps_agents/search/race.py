"""Finding out, while the work gets done, which way of doing it is fastest."""

from collections.abc import Callable

from mcps_agents.search.budget import Budget

# In seconds:
_LAP, _ENOUGH = 0.004, 0.008  # of one trial, and of all for each way
_STRETCH = 0.25  # for which the fastest way then runs
_HALF_LIFE = 1.0  # of the results, so that trials go on now and then


class Race:
    def __init__(self, *ways: str) -> None:
        self._seconds, self._playouts = dict.fromkeys(ways, 0.0), dict.fromkeys(ways, 0.0)

    def spend(self, budget: Budget, run: Callable[[str, Budget], int | None]) -> None:
        """`run(way, budget)` returns the playouts that it made, or `None` if no more can help."""
        seconds, playouts = self._seconds, self._playouts
        while True:
            is_trial = min(seconds.values()) < _ENOUGH
            if is_trial:  # one after the other, so that all meet much the same tree
                ways = sorted(seconds, key=seconds.__getitem__)
            else:
                ways = [max(seconds, key=lambda way: playouts[way] / seconds[way])]
            for way in ways:
                began = budget.clock()
                end = min(began + (_LAP if is_trial else _STRETCH), budget.deadline)
                if (made := run(way, budget._replace(deadline=end))) is None:
                    return
                took = budget.clock() - began
                if is_trial:
                    seconds[way], playouts[way] = seconds[way] + took, playouts[way] + made
                else:
                    self._fade(0.5 ** (took / _HALF_LIFE))
                budget = budget.less(made)
                if budget.playouts <= 0 or budget.is_late():
                    return

    def _fade(self, share: float) -> None:
        for way in self._seconds:
            self._seconds[way] *= share
            self._playouts[way] *= share
