"""Choosing how to simulate an env: the first route that can do so honestly."""

import dataclasses
import pickle
import weakref

from numba.extending import is_jitted

from mcps_adapters.compiled import route as compiled
from mcps_adapters.copying import route as copying
from mcps_adapters.errors import CopyError
from mcps_adapters.hidden import gate
from mcps_adapters.offers import Memory, Refusal, Route, RouteOptions
from mcps_adapters.openspiel import route as openspiel
from mcps_adapters.python.parcel import Parcel
from mcps_adapters.python.root import PythonRoot
from mcps_adapters.python.simulator import Simulator
from mcps_adapters.reading import turns
from mcps_adapters.reading.layers import peel
from mcps_adapters.reading.moves import seated
from mcps_adapters.reading.unwrapping import Unwrapped, unwrap
from mcps_adapters.root import Root
from mcps_adapters.twins import route as twins
from mcps_envs import GameEnv
from mcps_envs.rules import Position

ROUTES: dict[str, Route] = {  # the fastest first
    "compiled": compiled.offer,
    "twin": twins.offer,
    "openspiel": openspiel.offer,
    "hooks": copying.offer_hooks,
    "snapshot": copying.offer_snapshot,
    "inherited hooks": copying.offer_inherited_hooks,
}
_NEEDS_COMPILED = Refusal("a jitted playout_policy needs a GameEnv on the compiled route")


class Router:
    """One agent's way into envs."""

    def __init__(self, options: RouteOptions) -> None:
        self.options, self._memory = options, Memory()
        self._routes = ROUTES if options.route == "auto" else {options.route: ROUTES[options.route]}
        # The games that took the route "compiled" with nothing to hide, by their ids.
        self._open_games = weakref.WeakValueDictionary[int, GameEnv]()

    def open(self, env: object) -> Root:
        """The present position of an env or a `Seat`, on the best route that is honest."""
        core, as_shipped = peel(env)
        if as_shipped and id(core) in self._open_games and not turns.is_out(core):  # a shortcut
            return compiled.root_of("compiled", core.compiled_position(), env, self.options)
        return self.explain(env)[0]

    def open_parcel(self, parcel: Parcel) -> Root:
        """The root that another process has packed, where it has passed the gate and rehearsal."""
        if isinstance(env := pickle.loads(parcel.pickled), Simulator):
            return self._custom_root(env)
        if parcel.route != "openspiel":
            self._memory.rehearsed[id(env), parcel.route] = env
        options = self.options
        if parcel.redraw:
            options = dataclasses.replace(
                options, resample=pickle.loads(parcel.redraw), hidden=None
            )
        offer = ROUTES[parcel.route](unwrap(seated(env, parcel.player)), options, self._memory)
        if isinstance(root := offer if isinstance(offer, Refusal) else offer.open(), Refusal):
            raise CopyError(f"The env cannot be searched in another process, as {root.reason}.")
        return root

    def explain(self, env: object) -> tuple[Root, dict[str, Refusal]]:
        """The same root, and the refusal of each route that comes before its own."""
        if isinstance(env, Position):  # these two are no envs, and each has only one route
            return compiled.root_of("compiled", env, None, self.options), {}
        if isinstance(env, Simulator):
            return self._custom_root(env), {}
        found, refusals = unwrap(env), dict[str, Refusal]()
        for name, route in self._routes.items():
            if not isinstance(answer := self._try(route, found), Refusal):
                if name == "compiled" and not answer.traits.secrets:
                    self._open_games[id(found.base)] = found.base
                return answer, refusals
            refusals[name] = answer
        errors = [refusal.error for refusal in refusals.values() if refusal.error]
        reasons = (
            f"route={name!r} cannot be taken, as {no.reason}." for name, no in refusals.items()
        )
        raise errors[-1] if errors else ValueError("\n".join(reasons))

    def limit_redraws(self, seconds: float) -> None:
        """From now on `hidden` draws fewer deals, so that opening an env takes about this long."""
        self._memory.named.seconds = seconds

    def note(self, action: object) -> None:
        """The agent has chosen this action in the last root, and so it is likely to be played."""
        self._memory.named.note(action)

    def _try(self, route: Route, found: Unwrapped) -> Root | Refusal:
        if route is not compiled.offer and is_jitted(self.options.playout_policy):
            return _NEEDS_COMPILED
        try:
            if isinstance(offer := route(found, self.options, self._memory), Refusal):
                return offer
            return gate.admit(offer, self.options)
        except CopyError as error:
            return Refusal(f"its copies fail: {error}".rstrip("."), error)

    def _custom_root(self, simulator: Simulator) -> Root:
        """A user's simulator answers for its own honesty."""
        if is_jitted(self.options.playout_policy):
            raise ValueError(f"A Simulator cannot be searched, as {_NEEDS_COMPILED.reason}.")
        if self.options.route != "auto" or self.options.resample or self.options.hidden:
            raise ValueError("A Simulator is its own route, with its own resampling.")
        return PythonRoot(simulator, simulator, self.options)
