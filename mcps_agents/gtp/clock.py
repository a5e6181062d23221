"""The players' clocks, with main time and Canadian overtime, and the time to spend on a move."""

SAFETY_SHARE, LAG_SECONDS = 0.9, 0.05  # what a move may use of its time, for the GUI's sake
FEWEST_MOVES_LEFT = 15


class Clock:
    """After the `main` seconds, a player has `period` seconds for every `stones` moves."""

    def __init__(self, main: float, period: float, stones: float) -> None:
        self._main, self._period, self._stones = main, period, stones
        self.is_limited = stones > 0 or period <= 0 < main
        self.wind()

    def wind(self) -> None:
        self.left: list[tuple[float, float]] = [(self._main, 0)] * 2  # each player's time, stones

    def allowance(self, player: int, legal_moves: int) -> float:
        """An even share of the overtime period, or of the main time over the moves likely left."""
        seconds, stones = self.left[player]
        if stones > 0:
            share = seconds / stones
        else:
            share = max(seconds, 0) / max(legal_moves / 2, FEWEST_MOVES_LEFT)
            share += self._period / self._stones if self._stones > 0 else 0
        return max(SAFETY_SHARE * share - LAG_SECONDS, 0.001)

    def charge(self, player: int, spent: float) -> None:
        """Keep the time ourselves, for controllers that never send `time_left`."""
        seconds, stones = self.left[player]
        self.left[player] = (0, 0) if stones == 1 else (seconds - spent, max(stones - 1, 0))
