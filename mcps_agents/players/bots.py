"""OpenSpiel's bots as players."""

import itertools
from collections.abc import Callable
from typing import Any

from mcps_adapters.openspiel import states, worlds
from mcps_adapters.openspiel.loading import import_pyspiel
from mcps_adapters.openspiel.route import seat_in
from mcps_agents.agents.base import new_generator
from mcps_agents.specs import parse_spec
from mcps_envs import checks

MakeBot = Callable[[Any, int, int], Any]
"""`(game, player, seed)`: makes a `pyspiel.Bot`."""

_MOST_SIMULATIONS = 10**7
_MOST_MEGABYTES = 1_000


class BotAgent:
    """Makes a bot for each seat that it moves for."""

    def __init__(self, make: MakeBot) -> None:
        self._make = make
        self.reseed(None)

    def reseed(self, seed: int | None) -> None:
        self._generator, self._bots = new_generator(seed), dict[int, Any]()

    def prepare(self, env: Any) -> None:
        state, player = _seat(env)
        self._make(state.get_game(), player, 0)

    def act(self, env: Any) -> int:
        state, player = _seat(env)
        if player not in self._bots:
            seed = int(self._generator.integers(2**31))
            self._bots[player] = self._make(state.get_game(), player, seed)
        return self._bots[player].step(state.clone())


class OwnBotAgent:
    """A user's `pyspiel.Bot`, for one game. It may keep a state, so it hears of all other moves."""

    def __init__(self, bot: Any) -> None:
        self._bot, self._heard = bot, 0

    def prepare(self, env: Any) -> None:
        _seat(env)
        self._bot.restart()
        self._heard = 0

    def act(self, env: Any) -> int:
        state, _ = _seat(env)
        for before, move, _ in itertools.islice(states.replay(state), self._heard, None):
            if isinstance(move, list):
                self._bot.inform_actions(before, move)
            else:
                self._bot.inform_action(before, before.current_player(), move)
            self._heard += 1
        self._heard += not state.is_simultaneous_node()  # it knows its own move
        return self._bot.step(state.clone())


def mcts(
    *, playouts: int = 1_000, uct_c: float = 2.0, rollouts: int = 1, solve: bool = True
) -> BotAgent:
    """The defaults are those of OpenSpiel's own example."""
    _check_search(playouts, uct_c, rollouts)
    checks.flag("solve", solve)

    def make(game: Any, player: int, seed: int) -> Any:
        worlds.refuse_unseen_chance(game)
        if states.hides(game) or game.get_type().dynamics.name != "SEQUENTIAL":
            raise ValueError("OpenSpiel's MCTSBot needs a game in turns that hides nothing.")
        spiel = import_pyspiel()
        evaluator = spiel.RandomRolloutEvaluator(rollouts, seed)
        return spiel.MCTSBot(game, evaluator, uct_c, playouts, _MOST_MEGABYTES, solve, seed, False)

    return BotAgent(make)


def ismcts(*, playouts: int = 1_000, uct_c: float = 2.0, rollouts: int = 1) -> BotAgent:
    _check_search(playouts, uct_c, rollouts)

    def make(game: Any, player: int, seed: int) -> Any:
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

    return BotAgent(make)


def random() -> BotAgent:
    return BotAgent(
        lambda game, player, seed: import_pyspiel().make_uniform_random_bot(player, seed)
    )


BOTS: dict[str, Callable[..., BotAgent]] = {"mcts": mcts, "ismcts": ismcts, "random": random}


def named_bot(spec: str) -> BotAgent:
    """The bot that text such as `mcts:playouts=100` names."""
    name, options = parse_spec(spec)
    factory = BOTS[checks.one_of("OpenSpiel bot", name.lower(), BOTS)]
    checks.options(f"openspiel:{name}", factory, options)
    return factory(**options)


def _check_search(playouts: int, uct_c: float, rollouts: int) -> None:
    checks.integer("playouts", playouts, 2, _MOST_SIMULATIONS)  # with one, MCTSBot crashes
    checks.number("uct_c", uct_c, 0, 1e6)
    checks.integer("rollouts", rollouts, 1, _MOST_SIMULATIONS // playouts)


def _seat(env: Any) -> tuple[Any, int]:
    if (seat := seat_in(env)) is None:
        raise ValueError("OpenSpiel's bots play only its games, such as openspiel:breakthrough.")
    return seat
