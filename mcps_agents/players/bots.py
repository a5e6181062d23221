"""OpenSpiel's bots as players."""

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from mcps_adapters.openspiel import states, worlds
from mcps_adapters.openspiel.loading import import_pyspiel
from mcps_adapters.openspiel.route import seat_in
from mcps_agents.agents.base import new_generator
from mcps_agents.specs import required_arguments
from mcps_envs import checks

if TYPE_CHECKING:
    import pyspiel

_SUPPLIED = ("game", "player_id", "seed", "rng")  # what a bot's class or factory may ask for
_MOST_SIMULATIONS = 10**7
_MOST_MEGABYTES = 1_000


class BotAgent:
    """Makes a bot for each seat that it moves for, and informs it as `spiel_bots.h` asks."""

    def __init__(self, make: Callable[..., "pyspiel.Bot"], *, is_stateless: bool = False) -> None:
        self._make, self._is_stateless = make, is_stateless
        self.reseed(None)

    def reseed(self, seed: int | None) -> None:
        self._generator = new_generator(seed)
        self._bots: dict[int, pyspiel.Bot] = {}
        self._known: dict[pyspiel.Bot, list[states.Move]] = {}  # the moves that each has heard of

    def prepare(self, env: object) -> None:
        self._known = {}
        self._bot_for(*_seat(env))

    def act(self, env: object) -> int:
        state, player = _seat(env)
        bot = self._bot_for(state, player)
        if self._is_stateless:
            return bot.step(state.clone())
        if state.get_game().get_type().chance_mode.name == "SAMPLED_STOCHASTIC":
            _restart_at(bot, state)  # such a game's history leaves out its chance
            return bot.step(state.clone())
        history, known = list(states.replay(state)), self._known.pop(bot, None)
        moves = [move for _, move, _ in history]
        if known is None or moves[: len(known)] != known:  # a new game, or a move was undone
            bot.restart()
            known = []
        _catch_up(bot, player, history[len(known) :], state)
        action = bot.step(state.clone())
        self._known[bot] = moves if state.is_simultaneous_node() else [*moves, action]
        return action

    def _bot_for(self, state: "pyspiel.State", player: int) -> "pyspiel.Bot":
        if player not in self._bots:
            seed, wanted = int(self._generator.integers(2**31)), _arguments(self._make)
            values = state.get_game(), player, seed, np.random.RandomState(seed)
            bot = self._make(
                **{k: v for k, v in zip(_SUPPLIED, values, strict=True) if k in wanted}
            )
            if not states.is_spiel(bot, "Bot"):
                raise TypeError(f"A function of {wanted} must return a pyspiel.Bot, not {bot!r}.")
            # OpenSpiel's `make_` functions take a seat, and return a bot of the base class.
            has_a_seat = hasattr(bot, "player_id") or type(bot) is import_pyspiel().Bot
            if has_a_seat and "player_id" not in wanted and state.num_players() > 1:
                raise ValueError(
                    "This bot was made for one seat, but it may get any. Give its class, or a "
                    "function that takes player_id and makes it."
                )
            self._bots[player] = bot
        return self._bots[player]


def makes_bots(make: "functools.partial[object]") -> bool:
    """Whether this is a class of bots, or a function that asks for a bot's game or seat."""
    if inspect.isclass(make.func):
        return "pyspiel" in sys.modules and issubclass(make.func, import_pyspiel().Bot)
    wanted = _arguments(make)
    return wanted <= set(_SUPPLIED) and not wanted.isdisjoint({"game", "player_id"})


def _arguments(make: Callable[..., object]) -> set[str]:
    """Those that `make` must be given. A default for the seat would be wrong in half the games."""
    if (required := required_arguments(make)) is None:
        return set()
    return required | (inspect.signature(make).parameters.keys() & {"player_id"})


def _restart_at(bot: "pyspiel.Bot", state: "pyspiel.State") -> bool:
    """Return whether the bot supports that."""
    with suppress(import_pyspiel().SpielError, NotImplementedError):
        bot.restart_at(state.clone())
        return True
    return False


def _catch_up(
    bot: "pyspiel.Bot",
    player: int,
    news: list[tuple["pyspiel.State", states.Move, "pyspiel.State"]],
    state: "pyspiel.State",
) -> None:
    """Tell a bot the moves that led on to `state`. An opening has made some of them in its seat."""
    is_forced = any(before.current_player() == player for before, _, _ in news)
    if is_forced and not bot.provides_force_action() and _restart_at(bot, state):
        return
    for before, move, _ in news:
        if isinstance(move, list):
            bot.inform_actions(before, move)
        elif before.current_player() == player and bot.provides_force_action():
            bot.force_action(before, move)
        else:
            bot.inform_action(before, before.current_player(), move)


def mcts(
    *, playouts: int = 1_000, uct_c: float = 2.0, rollouts: int = 1, solve: bool = True
) -> BotAgent:
    """The defaults are those of OpenSpiel's own example."""
    _check_search(playouts, uct_c, rollouts)
    checks.flag("solve", solve)

    def make(game: "pyspiel.Game", seed: int) -> "pyspiel.Bot":
        if states.has_own_generator(game):
            raise ValueError("OpenSpiel's MCTSBot would foresee this game's own random generator.")
        if states.hides(game) or game.get_type().dynamics.name != "SEQUENTIAL":
            raise ValueError("OpenSpiel's MCTSBot needs a game in turns that hides nothing.")
        spiel = import_pyspiel()
        evaluator = spiel.RandomRolloutEvaluator(rollouts, seed)
        return spiel.MCTSBot(game, evaluator, uct_c, playouts, _MOST_MEGABYTES, solve, seed, False)

    return BotAgent(make, is_stateless=True)


def ismcts(*, playouts: int = 1_000, uct_c: float = 2.0, rollouts: int = 1) -> BotAgent:
    _check_search(playouts, uct_c, rollouts)

    def make(game: "pyspiel.Game", seed: int) -> "pyspiel.Bot":
        if not worlds.resamples_soundly(game):
            raise ValueError("OpenSpiel's ISMCTSBot needs a sound resample_from_infostate.")
        spiel, declared = import_pyspiel(), game.get_type()
        return spiel.ISMCTSBot(
            seed,
            spiel.RandomRolloutEvaluator(rollouts, seed),
            uct_c,
            playouts,
            use_observation_string=not declared.provides_information_state_string,
            allow_inconsistent_action_sets=True,
        )

    return BotAgent(make, is_stateless=True)


def random() -> BotAgent:
    return BotAgent(
        lambda player_id, seed: import_pyspiel().make_uniform_random_bot(player_id, seed),
        is_stateless=True,
    )


BOTS: dict[str, Callable[..., BotAgent]] = {"mcts": mcts, "ismcts": ismcts, "random": random}


def _check_search(playouts: int, uct_c: float, rollouts: int) -> None:
    checks.integer("playouts", playouts, 2, _MOST_SIMULATIONS)  # with one, MCTSBot crashes
    checks.number("uct_c", uct_c, 0, 1e6)
    checks.integer("rollouts", rollouts, 1, _MOST_SIMULATIONS // playouts)


def _seat(env: object) -> tuple["pyspiel.State", int]:
    if (seat := seat_in(env)) is None:
        raise ValueError("OpenSpiel's bots play only its games, such as openspiel:breakthrough.")
    return seat
