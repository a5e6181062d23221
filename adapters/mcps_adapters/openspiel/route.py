"""The route `openspiel`: finding the state in what an agent is given, and how to simulate it."""

from typing import TYPE_CHECKING, Any

from mcps_adapters.openspiel import states, worlds
from mcps_adapters.openspiel.env import SpielEnv
from mcps_adapters.openspiel.simulator import SpielRoundSimulator, SpielSimulator
from mcps_adapters.reading.layers import home_of, peel
from mcps_adapters.reading.moves import Seat, mover_space, seated

if TYPE_CHECKING:
    from mcps_adapters.routes import RouteOptions

_WRAPPER = "shimmy.openspiel_compatibility", "OpenSpielCompatibilityV0"


def seat_in(env: Any) -> Seat | None:
    """The state and its mover, if this is a state or an env that does nothing but play one."""
    if isinstance(env, Seat):
        return env if states.is_spiel(env.env, "State") else None
    if states.is_spiel(env, "State"):
        return seated(env, None)
    if not _plays_a_state(core := peel(env)[0]):
        return None
    mover_space(core)  # raises unless there is a move to make
    return seated(core.game_state, core.possible_agents.index(core.agent_selection))


def open_state(env: Any, options: "RouteOptions") -> SpielSimulator | None:
    """A simulator, or `None` if the env is for another route."""
    if (seat := seat_in(env)) is None:
        return None
    is_env = hasattr(env, "unwrapped")
    if options.route != "auto":
        if is_env:
            return None
        raise ValueError(f"An OpenSpiel state is its own route, and not {options.route!r}.")
    # Functions that were written for shimmy's env expect a copy of it, and not a state.
    functions = options.resample, options.move_coding, options.playout_policy
    is_shimmy = is_env and not isinstance(env.unwrapped, SpielEnv)
    if is_shimmy and (options.allow_peeking or any(map(callable, functions))):
        return None
    state, player = seat
    in_rounds = (game := state.get_game()).get_type().dynamics.name == "SIMULTANEOUS"
    _refuse_slow_endings(game)
    kind = SpielRoundSimulator if in_rounds else SpielSimulator
    simulator = kind(state, player, _worlds(state, player, options))
    if callable(options.move_coding):
        simulator.code_by(options.move_coding, options.num_move_codes)
    return simulator


def _refuse_slow_endings(game: Any) -> None:
    if states.name_of(game) == "bridge" and game.get_parameters()["use_double_dummy_result"]:
        raise ValueError(
            "bridge solves the play of each hand, which takes seconds in every playout. Load it "
            "with use_double_dummy_result=false."
        )


def _worlds(state: Any, player: int, options: "RouteOptions") -> worlds.Worlds | None:
    game = state.get_game()
    if options.resample:
        return worlds.users_worlds(state.clone(), player, options.resample)
    if options.allow_peeking:
        return None
    worlds.refuse_unseen_chance(game)
    if not options.redraws and (states.hides(game) or states.moves_at_once(game)):
        raise ValueError(
            f"{states.name_of(game)} has hidden information or simultaneous moves, so this agent "
            "would cheat. Use a search agent such as strong, or allow_peeking=True."
        )
    return worlds.worlds_of(state, player) if states.hides(game) else None


def _plays_a_state(env: Any) -> bool:
    kind = type(env)
    if kind is not SpielEnv and (kind.__module__, kind.__name__) != _WRAPPER:
        return False
    return home_of(env.step) in ("mcps_adapters", "shimmy")
