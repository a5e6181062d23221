"""The route `openspiel`: playouts step clones of an OpenSpiel state."""

from collections.abc import Callable, Hashable

import numpy as np

from mcps_adapters.hidden.secrets import Kind
from mcps_adapters.isolation import shipping
from mcps_adapters.offers import Memory, Offer, Refusal, RouteOptions
from mcps_adapters.openspiel import states, worlds
from mcps_adapters.openspiel.env import SpielEnv
from mcps_adapters.openspiel.game import SpielGame
from mcps_adapters.openspiel.simulator import SpielRoundSimulator, SpielSimulator
from mcps_adapters.python.game import SteppedGame
from mcps_adapters.python.parcel import Parcel
from mcps_adapters.python.root import PythonRoot
from mcps_adapters.reading.layers import home_of
from mcps_adapters.reading.moves import Seat, seated
from mcps_adapters.reading.unwrapping import Unwrapped, unwrap
from mcps_adapters.settings import Settings

_SHIMMY = "shimmy.openspiel_compatibility", "OpenSpielCompatibilityV0"


class SpielRoot(PythonRoot):
    simulator: SpielSimulator

    def __init__(self, simulator: SpielSimulator, env: object, options: RouteOptions) -> None:
        super().__init__(simulator, env, options)
        self.traits = self.traits._replace(chance=simulator.has_chance)

    @property
    def kind(self) -> Hashable:
        return super().kind, type(self.simulator), str(self.simulator.root.get_game())

    def new_game(self, settings: Settings) -> SteppedGame:
        has_plain_playouts = settings.discount == 1 and not (settings.chooser or settings.policy)
        is_in_turns = type(self.simulator) is SpielSimulator
        if has_plain_playouts and is_in_turns and not callable(self.coding):
            return SpielGame(self, settings)
        return super().new_game(settings)

    def parcel(self) -> Parcel:
        return Parcel(shipping.dumps(self.simulator.root), self.simulator.mover, self.route)

    def in_play(self) -> object:
        return self.simulator.state

    def watch(self, rng: np.random.Generator) -> Callable[[], bool]:
        return self.simulator.has_drawn


def offer(found: Unwrapped, options: RouteOptions, memory: Memory) -> Offer | Refusal:
    if (seat := _seat(found)) is None:
        return Refusal("it is no OpenSpiel state, nor an env that does nothing but play one")
    if options.hidden:
        reason = "hidden= names attributes, which an OpenSpiel state does not have"
        return Refusal(reason, ValueError(f"{reason}. Leave it out, or give resample=."))
    if options.python_function and _is_shimmy(found.core):
        return Refusal(f"the agent's {options.python_function} expects a copy of shimmy's env")
    state, player = seat
    redraws = options.hides_secrets and states.hides(state.get_game())

    def open_root() -> SpielRoot:
        game, draw = state.get_game(), None
        if states.name_of(game) == "bridge" and game.get_parameters()["use_double_dummy_result"]:
            raise ValueError(
                "bridge solves the play of each hand, which takes seconds in every playout. Load "
                "it with use_double_dummy_result=false."
            )
        if options.resample:
            draw = worlds.users_worlds(state.clone(), player, options.resample)
        elif redraws:
            draw = worlds.worlds_of(state, player)
        in_rounds = game.get_type().dynamics.name == "SIMULTANEOUS"
        simulator = (SpielRoundSimulator if in_rounds else SpielSimulator)(state, player, draw)
        return SpielRoot(simulator, found.env, options)

    kinds = Kind.ALL if options.resample else Kind.STATE if redraws else Kind.NOTHING
    return Offer(open_root, [state], kinds, rewinds=[state] if options.redraws else ())


def seat_in(env: object) -> Seat | None:
    """The state and its mover, if this is a state or an env that does nothing but play one."""
    return _seat(unwrap(env))


def _seat(found: Unwrapped) -> Seat | None:
    if states.is_spiel(core := found.core, "State"):
        return Seat(core, found.player)
    is_known = type(core) is SpielEnv or _is_shimmy(core)
    if not (is_known and home_of(core.step) in ("mcps_adapters", "shimmy")):
        return None
    return seated(core.game_state, core.possible_agents.index(core.agent_selection))


def _is_shimmy(env: object) -> bool:
    return (type(env).__module__, type(env).__name__) == _SHIMMY
