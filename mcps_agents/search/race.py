"""Finding out, while the work gets done, how many threads do it fastest."""

from collections.abc import Callable

from mcps_agents.search.budget import Budget

_LAP, _ENOUGH = 0.002, 0.006  # seconds: of one trial, and of all for each count
_FADING = 0.98  # of the results at each call, so that trials go on now and then


class Race:
    def __init__(self, *counts: int) -> None:
        self._seconds, self._playouts = dict.fromkeys(counts, 0.0), dict.fromkeys(counts, 0.0)

    def spend(self, budget: Budget, run: Callable[[int, Budget], int | None]) -> None:
        """`run(count, budget)` returns the playouts that it made, or `None` if no more can help."""
        seconds, playouts = self._seconds, self._playouts
        for count in seconds:
            seconds[count], playouts[count] = _FADING * seconds[count], _FADING * playouts[count]
        while min(seconds.values()) < _ENOUGH:
            for count in sorted(seconds, key=seconds.__getitem__):  # all meet much the same tree
                began = budget.clock()
                made = run(count, budget._replace(deadline=min(began + _LAP, budget.deadline)))
                if made is None:
                    return
                seconds[count] += budget.clock() - began
                playouts[count] += made
                budget = budget.less(made)
                if budget.playouts <= 0 or budget.is_late():
                    return
        run(max(seconds, key=lambda count: playouts[count] / seconds[count]), budget)
