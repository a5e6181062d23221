"""The route `compiled`: a `GameEnv` is searched in its own rules."""

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.hidden.secrets import BY_THE_RULES, Kind
from mcps_adapters.offers import Memory, Offer, Refusal, RouteOptions
from mcps_adapters.reading.unwrapping import Unwrapped
from mcps_envs import Coding, GameEnv
from mcps_envs.rules import Position


def offer(found: Unwrapped, options: RouteOptions, memory: Memory) -> Offer | Refusal:
    if not isinstance(found.base, GameEnv):
        return Refusal("it is no GameEnv")
    if reason := found.alteration():
        return Refusal(reason)
    position = found.base.compiled_position()
    return refusal(position, options) or Offer(
        lambda: root_of("compiled", position, found.env, options),
        copies=[found.base],
        redraws=(redraws := redrawn_in(position, options)),
        plays=found.base if redraws else None,
        cover=BY_THE_RULES,
    )


def refusal(position: Position, options: RouteOptions) -> Refusal | None:
    """Why a search with these options cannot run this game as machine code, if it cannot."""
    if options.python_function:
        return Refusal(f"the agent's {options.python_function} is a function in Python")
    if not position.coding.compiled:
        return Refusal("its move_coding is not compiled: decorate it with numba.njit")
    if position.rules.resample_hidden and not (position.observer or options.allow_peeking):
        return Refusal("it hides information, and its planes() replaces the rules' observe")
    return None


def redrawn_in(position: Position, options: RouteOptions) -> Kind:
    return Kind.ALL if position.rules.resample_hidden and options.hides_secrets else Kind.NOTHING


def root_of(route: str, position: Position, env: object, options: RouteOptions) -> CompiledRoot:
    if options.allow_peeking:
        position = position._replace(rules=position.rules.in_the_open)
    if options.move_coding == "action":
        position = position._replace(coding=Coding(None, len(position.mask)))
    return CompiledRoot(route, position, env)
