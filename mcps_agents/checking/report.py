"""The steps of a check, and what is said of each."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcps_adapters.reading.layers import peel
from mcps_adapters.twins import ports
from mcps_adapters.twins.ports import Ported
from mcps_agents.checking.sides import EnvSide, RulesSide, Side
from mcps_agents.checking.trials import Failure, Trial
from mcps_envs import GameEnv

_ERRORS, _ENOUGH_GAMES = 4, 30  # standard errors that are no luck, and the games to estimate one
_UNSEEN_CHANCE = (
    "\nIf chance can differ without showing in any observation, register the port as a twin first."
)


class Failed(Exception):
    """It says what went wrong, and in which game."""


@dataclass(kw_only=True)
class Check:
    make: Callable[[], Any]  # the game
    games: int
    max_moves: int
    seed: int
    observes: bool
    say: Callable[[str], None]

    def run(self, against: Ported | None) -> None:
        """Check the game alone, and then against that env if there is one."""
        self._game = game = self.make()
        own = EnvSide(game, self.observes)
        if against is not None:
            ports.check_same_actions(game, against)
        core, as_shipped = peel(self.make())
        self._max_return = None
        if not (as_shipped and isinstance(core, GameEnv)):
            self._try(own, None, f"{own.name} keeps to its spaces")
            if against is not None:
                other = EnvSide(against, self.observes)
                other.name = "the other one" if other.name == own.name else other.name
                self._try(other, own, f"{own.name} agrees with {other.name}")
            return
        rules = RulesSide(core, self.observes)
        self._max_return = core.compiled_start().rules.max_return
        try:
            # These come first, as the env's own code may leave a helper's indices unchecked.
            alone = self._try(rules, None, f"{own.name}'s rules run without a fault")
            again = None if core is game.unwrapped else EnvSide(core, self.observes, "its replay")
            self._try(own, again, f"{own.name} keeps to its spaces and repeats a seed's game")
            if against is not None:
                self._compare(rules, core, against, alone)
        finally:
            for place, index in rules.watch.seen().items():
                self.say("Warning: " + place.message(f"The index {index} counts from the end."))

    def _compare(self, rules: RulesSide, game: GameEnv, against: Ported, alone: Trial) -> None:
        other, port = EnvSide(against, self.observes), ports.registered(against.unwrapped)
        first = game.compiled_start()
        has_chance = first.rules.chance or type(game).deal is not GameEnv.deal
        twin = port and port.game(against)  # it may have other options than `game`
        if type(twin) is not type(game):
            port = None
        if not (port and has_chance):  # only `read` keeps chance in step where it does not show
            passed, hint = f"{rules.name} agrees with {other.name}", _UNSEEN_CHANCE * has_chance
            compared = self._try(other, rules, passed, hint)
        if port and twin:
            start = twin.compiled_start()
            if start.rules is not first.rules or start.state.dtype != first.state.dtype:
                rules = RulesSide(twin, self.observes)
            rules.read, rules.name = functools.partial(port.state, against, start), "its twin"
            compared = self._try(other, rules, f"A twin read at any move agrees with {other.name}")
            for name in sorted(rules.changed_by_read - rules.changed_by_play):
                self.say(f"Warning: the field {name} changes in the env, but never in play().")
        if has_chance and self.games >= _ENOUGH_GAMES:
            self._compare_odds(np.array(alone.outcomes), np.array(compared.outcomes))

    def _compare_odds(self, own: np.ndarray, theirs: np.ndarray) -> None:
        """Each outcome of the env was possible in the port. Are the games alike on average?"""
        error = np.sqrt((own.var(0) + theirs.var(0)) / self.games)
        for column in np.flatnonzero(abs(own.mean(0) - theirs.mean(0)) > _ERRORS * error + 1e-6):
            subject = f"Player {column - 1}'s return" if column else "A game's length"
            self.say(
                f"Warning: the odds seem to differ. {subject} averages "
                f"{own[:, column].mean():.3g} in the port, and {theirs[:, column].mean():.3g} in "
                "the env."
            )

    def _try(self, leader: Side, follower: Side | None, passed: str, hint: str = "") -> Trial:
        trial = Trial(leader, follower, self._max_return)
        if failure := trial.run(self.games, self.max_moves, self.seed):
            raise Failed(self._describe(failure) + hint)
        stopped = f", {trial.unfinished:,} stopped by --max-moves" if trial.unfinished else ""
        self.say(f"{passed}: {self.games:,} games, {trial.moves:,} moves{stopped}.")
        return trial

    def _describe(self, failure: Failure) -> str:
        seed, actions, cause = failure
        if not actions:
            return f"{cause}\nThat is at the start, after reset(seed={seed})."
        lines = [
            cause,
            f"The shortest game found is reset(seed={seed}), then the actions {actions}.",
        ]
        texts = list(map(getattr(self._game.unwrapped, "action_to_text", str), actions))
        if texts != list(map(str, actions)):
            lines.append(f"Those are: {' '.join(texts)}")
        return "\n".join(lines)
