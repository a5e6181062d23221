"""The route `twin`: a compiled game stands in for the env. It is ours, or the user's port."""

import gymnasium

from mcps_adapters import twins
from mcps_adapters.compiled import route as compiled
from mcps_adapters.hidden.secrets import BY_THE_RULES, Cover, Kind
from mcps_adapters.offers import Memory, Offer, Refusal, RouteOptions
from mcps_adapters.reading.layers import stock_gymnasium
from mcps_adapters.reading.stock import facts
from mcps_adapters.reading.unwrapping import Unwrapped
from mcps_adapters.root import Root
from mcps_adapters.twins import ports
from mcps_adapters.twins.comparison import difference


def offer(found: Unwrapped, options: RouteOptions, memory: Memory) -> Offer | Refusal:
    if port := ports.registered(found.base):
        return offer_port(port, found.env, options)
    if (twin := twins.twin_of(found.base)) is None:
        return Refusal("its class has no twin, of ours or from register_twin")
    if isinstance(found.env, gymnasium.Env):
        if stock_gymnasium(found.env) is None:
            return Refusal("a wrapper or a patch could change its rules")
    elif reason := found.alteration():
        return Refusal(reason)
    if not (twins.knows_release() or options.route == "twin"):
        return Refusal("its twin was not compared with this release of PettingZoo")
    # The twins of card games never read the hidden cards, and draw them for each playout.
    if (hides := facts(found.base).hides) and options.allow_peeking:
        return Refusal(f"its twin leaves out {hides}, which allow_peeking is to show")
    if (position := twin.read(found.base, options.observes)) is None:
        or_planes = ", or draws no observations for an evaluator" * options.observes
        return Refusal(f"its twin does not take these settings or this position{or_planes}")
    return compiled.refusal(position, options) or Offer(
        lambda: compiled.root_of("twin", position, found.env, options),
        copies=[found.base],
        redraws=Kind.ALL if hides and options.hides_secrets else Kind.NOTHING,
    )


def offer_port(port: ports.Port, env: ports.Ported, options: RouteOptions) -> Offer | Refusal:
    if reason := port.alteration(env):
        return Refusal(reason)
    first = (game := port.game(env)).compiled_start()
    if options.observes and not ports.observe_alike(game, env):
        return Refusal("the port has another observation space")

    def open_root() -> Root | Refusal:
        if found := difference(port, env, options.observes, options.route == "twin"):
            return Refusal(found)
        return compiled.root_of("twin", port.position(env, game), env, options)

    redraws = compiled.redrawn_in(first, options)
    cover = Cover(port.read, reads=lambda copy: port.state(copy, first).tobytes())
    plays, cover = (game, BY_THE_RULES) if redraws else (env, cover)
    return compiled.refusal(first, options) or Offer(open_root, [env], redraws, (), plays, cover)
