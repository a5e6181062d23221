"""The preset to use when the aim is to play well, and not to study the paper's algorithm."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mcps_adapters import Simulator
from mcps_adapters.frame import is_duel
from mcps_adapters.settings import Settings
from mcps_agents.agents import SearchAgent
from mcps_agents.search import result
from mcps_agents.search.algorithm import AUTO, MCPS, Algorithm, chosen_options
from mcps_agents.search.budget import Budget, Clock
from mcps_agents.search.planner import Planner
from mcps_envs.games import atari_go, go, hex, nogo, wargame
from mcps_envs.native.random import Random
from mcps_envs.rules import Position, Rules, copy_state

ANY_GAME: dict[str, Any] = {
    "rho": 30,
    "window": 10_000,
    "trust": AUTO,
    "exploration": 0.4,
    "reuse": True,
    "solver": True,
    "knowledge": True,
}
_ORDER_HARDLY_MATTERS = {"trust": None, "exploration": 0.0, "first_play_margin": 0.0}
KNOWN_GAMES: dict[Rules, dict[str, Any]] = {
    hex.RULES: _ORDER_HARDLY_MATTERS,
    go.RULES: _ORDER_HARDLY_MATTERS,
    atari_go.RULES: _ORDER_HARDLY_MATTERS,
    nogo.RULES: _ORDER_HARDLY_MATTERS,
    wargame.RULES: {"trust": 20.0, "playout_policy": "mast"},
}

_ENOUGH = 100  # playouts, to believe that a game is decided
_WON, _LOST = 0.98, -0.9  # as shares of the game's `max_return`
_HASTE = 0.98  # the discount of the search for a quick win


class _StrongPlanner(Planner):
    """Takes the options that suit the game, and gives a decided game a second search."""

    def __init__(
        self, chosen: dict[str, Any], settings: Settings, max_memory: int, rng: Random
    ) -> None:
        self._chosen = chosen
        self._finisher: Planner | None = None
        self._wind_down: Callable[..., None] | None = None
        super().__init__(Algorithm(rule=MCPS, **ANY_GAME | chosen), settings, max_memory, rng)

    def forget(self) -> None:
        super().forget()
        if self._finisher:
            self._finisher.forget()

    def run(self, env: Any, position: Position | Simulator, budget: Budget, clock: Clock) -> None:
        self.choice, deadline = None, clock() + budget.seconds
        super().run(env, position, budget, clock)
        left = budget.playouts - self.playouts
        if self._finisher and left > 0 and clock() < deadline and self._is_decided():
            self._finish(self._finisher, env, position, left, clock, deadline)

    def _build(self, position: Position | Simulator, kind: Any, playouts: int) -> None:
        options, self._finisher, self._wind_down = dict(ANY_GAME), None, None
        if isinstance(position, Position) and self._chosen.get("knowledge", True):
            options |= KNOWN_GAMES.get(position.rules, {})
            self._wind_down = position.rules.knowledge.wind_down
        self.algorithm = Algorithm(rule=MCPS, **options | self._chosen)
        super()._build(position, kind, playouts)
        frame, alone = self.game.frame, replace(self.algorithm, reuse=False, threads=1)
        if isinstance(position, Position) and is_duel(frame) and not alone.has_priors:
            discount = frame.discount if self._wind_down else min(frame.discount, _HASTE)
            settings = replace(self._settings, discount=discount)
            self._finisher = Planner(alone, settings, self._max_memory, self._rng)
            self._finisher.prepare(position, Budget(playouts, np.inf))
            self._with_new_goal(position, 0)  # compiles what it needs

    def _search(self, playouts: int, clock: Clock, deadline: float) -> None:
        if not self._finisher or playouts < 2 * _ENOUGH:
            super()._search(playouts, clock, deadline)
            return
        super()._search(playouts // 2, clock, (clock() + deadline) / 2)
        if not (self.search.tree.solved or self._is_decided() or clock() >= deadline):
            super()._search(playouts - playouts // 2, clock, deadline)

    def _standing(self) -> float:
        """The mean return of the most visited move, as a share of a win."""
        tree, frame = self.search.tree, self.game.frame
        visits, totals = (
            result.at_root(a, frame) for a in (tree.direct.visits, tree.direct.totals)
        )
        best = visits.argmax()
        if tree.solved:
            return np.nanmax(result.proven_values(self.search, frame)) / frame.max_return
        return totals[best] / visits[best] / frame.max_return if visits.sum() >= _ENOUGH else 0.0

    def _is_decided(self) -> bool:
        standing = self._standing()
        if standing >= _WON:
            return not self.search.tree.solved  # a proof knows its own way
        return standing <= _LOST and bool(self._wind_down)

    def _finish(
        self, finisher: Planner, env: Any, position: Any, left: int, clock: Clock, deadline: float
    ) -> None:
        """Choose the move by a goal that is still open: the game's own, or else a quick win."""
        is_won, position = self._standing() > 0, self._with_new_goal(position, self._rng.state)
        if is_won:  # the win may hang on this one move
            position.mask[self.best] = 1
        finisher.run(env, position, Budget(left, deadline - clock()), clock)
        is_refuted = result.proven_values(self.search, self.game.frame)[finisher.best] < 0
        if not (is_won and (is_refuted or self._is_fatal(finisher.best))):
            self.choice = finisher.best

    def _is_fatal(self, action: int) -> bool:
        with self.game.searching():
            return bool(self._tactics and self._tactics.is_fatal(action))

    def _with_new_goal(self, position: Position, seed: int | np.uint64) -> Position:
        state, mask = copy_state(position.state), position.mask.copy()
        if self._wind_down:
            self._wind_down(state, mask, np.random.default_rng(seed))
        mask = (mask != 0) & (position.mask != 0)
        if not mask.any():
            raise ValueError("The game's wind_down() left no legal move.")
        return position._replace(state=state, mask=mask.astype(np.int8))


class StrongAgent(SearchAgent):
    """MCPS with the options that measure best, for the game or else across games.

    Its settings, and so its moves for a seed, may improve between releases. See docs/strong.md.
    """

    def __init__(
        self,
        *,
        rho: int | None = None,
        window: int | None = None,
        exploration: float | None = None,
        trust: float | str | None = None,
        move_coding: str | Callable[[Any, int], int] | None = "counted",
        **options: Any,
    ) -> None:
        self._chosen = chosen_options(locals())
        super().__init__(Algorithm(rule=MCPS), move_coding=move_coding, **options)

    def _new_planner(self, chosen: dict[str, Any], settings: Settings, max_memory: int) -> Planner:
        return _StrongPlanner(self._chosen | chosen, settings, max_memory, self._rng)
