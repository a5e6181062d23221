"""Search over a blueprint policy that partners share (Lerer and others, 2020).

Each of the root's moves is tried in the same deals, and then everyone follows the blueprint, which
reads only the mover's view. So nobody in a playout knows more than they would in the game. The
blueprint's own move is played, unless another is better by more than chance explains.
"""

import math
from contextlib import AbstractContextManager
from typing import Annotated, Any

import numpy as np

from mcps_adapters.compiled.game import CompiledGame
from mcps_adapters.root import Root
from mcps_adapters.settings import Settings
from mcps_agents.search.budget import Budget
from mcps_agents.search.equilibrium.planners import HEEDED
from mcps_agents.search.extension import Setup
from mcps_agents.search.options import Need, OptionSet, option
from mcps_agents.search.planner import Assessment, Details, Planner, RootStatistics
from mcps_agents.search.result import Estimate
from mcps_envs import checks
from mcps_envs.native.compiler import compile_for, entry, kernel
from mcps_envs.native.random import Random, next_word
from mcps_envs.native.structs import Struct

_FIRST_DEALS = 12  # in which every move is tried
# In standard errors
_HOPELESS = 1.5  # how far behind the leader a move is dropped
_MARGIN = 1.0  # what is taken off a move's lead over the blueprint's

_TRIAL = np.dtype(
    [
        ("is_live", np.bool_),
        ("visits", np.int64),
        ("total", np.float64),
        ("lead", np.float64),  # the sum of its returns less those of the blueprint's move
        ("squares", np.float64),  # and of that difference's squares
    ],
    align=True,
)


class Options(OptionSet):
    blueprint: bool = option(
        False, checks.flag, needs=Need("a compiled game", lambda setup: setup.traits.compiled)
    )


class Race(Struct):
    rng: Random
    trials: Annotated[np.ndarray, _TRIAL, 1]  # [action]
    usual: int  # the blueprint's move
    next: int  # the move to try now, or -1 if a new deal is due
    deal: np.uint64  # its seed
    usual_return: float  # in that deal
    is_decided: bool


class BlueprintSearch(Planner):
    name = "blueprint search"

    @staticmethod
    def suits(setup: Setup) -> bool:
        """Whoever sets an option of the tree search gets that, unless they ask for this too."""
        options = setup.options
        is_chosen = "blueprint" in options.given or options.given <= HEEDED
        return getattr(options, "blueprint", False) and is_chosen and setup.traits.compiled

    def __init__(self, setup: Setup, root: Root, capacity: int, rng: Random) -> None:
        super().__init__(root, capacity, rng)
        horizon, discount = setup.options.horizon, setup.options.discount
        settings = Settings(horizon=horizon, discount=discount, informed=True, rates=True)
        self._game: Any = root.new_game(settings)
        self._race = Race(rng=rng, trials=np.zeros(self._game.frame.num_actions, _TRIAL))
        compile_for(_leader, self._race)
        self._begin, self._run = (
            self._game.method(_begin, self._race),
            self._game.method(_run, self._race, 0),
        )

    def take_up(self, root: Root, budget: Budget) -> None:
        self.root, self.budget = root, budget
        self._game.load(root)

    def searching(self) -> AbstractContextManager[object]:
        return self._game.searching()

    def start(self) -> None:
        self._race.trials[:] = 0
        self._begin(self._game)
        self.player, self.legal = self._game.frame.player, self._game.frame.legal.copy()

    def search(self, budget: Budget) -> None:
        for batch in budget.batches(256):
            self._run(self._game, batch)
            if self._race.is_decided:
                return

    def statistics(self) -> RootStatistics:
        return RootStatistics(self._race.trials["visits"].copy(), self._race.trials["total"].copy())

    def finish(self) -> int:
        return _leader(self._race)

    def assess(self, best: int) -> Assessment:
        trials = self._race.trials
        value = trials["total"][best] / trials["visits"][best]
        policy = (np.arange(len(trials)) == best).astype(float)
        return Assessment(float(value), policy, np.full(len(trials), np.nan))

    def details(self, best: int) -> Details:
        none = Estimate.of(*np.zeros((2, len(self._race.trials))))
        return Details((Estimate.of(*self.statistics()), none, none), [(self.player, best)])

    def forget(self) -> None:
        pass

    @property
    def is_solved(self) -> bool:
        return self._race.is_decided

    @property
    def mean_depth(self) -> float:
        return 1.0


@entry
def _begin(race: Race, game: CompiledGame) -> None:
    """The blueprint's move is the one that the game rates highest."""
    frame, usual = game.frame, -1
    frame.rng.state = next_word(race.rng)
    game.restart()
    if frame.rated:
        frame.rate()
    for action in range(frame.num_actions):
        race.trials[action].is_live = frame.legal[action]
        if frame.legal[action] and (usual < 0 or frame.ratings[action] > frame.ratings[usual]):
            usual = action
    race.usual, race.next, race.is_decided = usual, -1, False


@entry
def _run(race: Race, game: CompiledGame, playouts: int) -> None:
    for _ in range(playouts):
        action = race.usual if race.next < 0 else race.next
        if race.next < 0:
            race.deal = next_word(race.rng)
        game.frame.rng.state = race.deal
        game.restart()
        mover = game.frame.player
        game.play(action)
        game.playout()
        trial, gain = race.trials[action], game.frame.returns[mover]
        if race.next < 0:
            race.usual_return = gain
        trial.visits, trial.total = trial.visits + 1, trial.total + gain
        trial.lead += gain - race.usual_return
        trial.squares += (gain - race.usual_return) ** 2
        race.next = _next_live(race, race.next + 1)
        if race.next < 0 and _drop_hopeless(race):
            race.is_decided = True
            return


@kernel
def _next_live(race: Race, first: int) -> int:
    for action in range(first, len(race.trials)):
        if race.trials[action].is_live and action != race.usual:
            return action
    return -1


@kernel
def _drop_hopeless(race: Race) -> bool:
    """Return whether only one move is left."""
    deals = race.trials[race.usual].visits
    if deals < _FIRST_DEALS or deals % 4:
        return False
    bar, live = _bound(race, _leader(race), -_MARGIN), 0
    for action in range(len(race.trials)):
        if race.trials[action].is_live:
            race.trials[action].is_live = _bound(race, action, _HOPELESS) >= bar
            live += race.trials[action].is_live
    return live <= 1


@entry
def _leader(race: Race) -> int:
    best, most = race.usual, 0.0
    for action in range(len(race.trials)):
        trial = race.trials[action]
        if trial.is_live and trial.visits >= _FIRST_DEALS and _bound(race, action, -_MARGIN) > most:
            best, most = action, _bound(race, action, -_MARGIN)
    return best


@kernel
def _bound(race: Race, action: int, errors: float) -> float:
    """A move's mean lead over the blueprint's, plus so many standard errors."""
    trial = race.trials[action]
    mean = trial.lead / trial.visits
    return mean + errors * math.sqrt(max(trial.squares / trial.visits - mean**2, 0) / trial.visits)
