"""The routes `hooks` and `snapshot`: playouts step copies of the env in Python."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import gymnasium
from pettingzoo import ParallelEnv

from mcps_adapters.copying.chance import Dice
from mcps_adapters.copying.containment.footprint import footprint_of
from mcps_adapters.copying.containment.surroundings import Surroundings
from mcps_adapters.copying.containment.trial import try_out
from mcps_adapters.copying.copies import Copies, SnapshotCopies, hook_copies, hooks_cover_step
from mcps_adapters.copying.rehearsal import check_redraw, rehearse
from mcps_adapters.copying.snapshot import allows_side_effects
from mcps_adapters.errors import CopyError
from mcps_adapters.hidden.redraws import Redraw, collects_moves, own_redraw, trial_of
from mcps_adapters.hidden.secrets import Kind
from mcps_adapters.offers import Memory, Offer, Refusal, RouteOptions
from mcps_adapters.openspiel.states import is_spiel
from mcps_adapters.python.envs import AECSimulator, EnvSimulator, GymSimulator
from mcps_adapters.python.root import CopiedRoot
from mcps_adapters.python.rounds import CycleSimulator, ParallelSimulator
from mcps_adapters.reading.layers import Env, definer, through_conversions
from mcps_adapters.reading.moves import mover_space, seated
from mcps_adapters.reading.opponents import check_one_player
from mcps_adapters.reading.stock import facts
from mcps_adapters.reading.unwrapping import Unwrapped, unwrap
from mcps_envs import GameEnv


def offer_hooks(found: Unwrapped, options: RouteOptions, memory: Memory) -> Offer | Refusal:
    if hooks_cover_step(found.core) is None:
        return Refusal("it has no clone_state() and restore_state()")
    if options.route == "auto" and not _trusts_hooks(found, memory):
        return Refusal("its hooks were written for the step() of a base class")
    return _offer(
        found, options, memory, functools.partial(hook_copies, found.core, memory.instance)
    )


def offer_snapshot(found: Unwrapped, options: RouteOptions, memory: Memory) -> Offer | Refusal:
    if is_spiel(found.env, "State"):
        return Refusal("an OpenSpiel state is its own route")
    if options.route == "auto" and _trusts_hooks(found, memory):
        return Refusal("it has hooks, which may cover state that a snapshot would miss")
    return _offer(found, options, memory, lambda around: SnapshotCopies(found.core, Dice(), around))


def offer_inherited_hooks(
    found: Unwrapped, options: RouteOptions, memory: Memory
) -> Offer | Refusal:
    """Where a snapshot has failed, the hooks of a base class may yet pass their rehearsal."""
    if hooks_cover_step(found.core) is not False:
        return Refusal("it inherits no hooks")
    return _offer(
        found, options, memory, functools.partial(hook_copies, found.core, memory.instance)
    )


def prepare(env: Env) -> None:
    """Make the trial now that an agent would make in its first move.

    An env with hooks is left alone, as its trial may need a second instance that no player wants.
    """
    with contextlib.suppress(Exception):  # the agent will meet it again, if there is one
        found = unwrap(seated(env, env.agents[0] if isinstance(env, ParallelEnv) else None))
        is_snapshotted = hooks_cover_step(env) is None and not isinstance(found.base, GameEnv)
        footprint = footprint_of(env) if is_snapshotted else None
        if footprint and not (footprint.tried or footprint.is_prepared):
            footprint.is_prepared = True
            offer = offer_snapshot(found, RouteOptions(allow_peeking=True), Memory())
            if isinstance(offer, Offer):
                offer.open()


def _trusts_hooks(found: Unwrapped, memory: Memory) -> bool:
    return hooks_cover_step(found.core) or (id(found.env), "hooks") in memory.rehearsed


def _offer(
    found: Unwrapped, options: RouteOptions, memory: Memory, make: Callable[[Surroundings], Copies]
) -> Offer:
    env, footprint = found.env, footprint_of(found.env)
    copies = functools.cache(lambda: _copies(make, Surroundings(footprint)))
    redraw, redraws = None, Kind.NOTHING
    if options.resample:
        redraw, redraws = Redraw(options.resample, "resample"), Kind.ALL
    elif names := options.hidden_names:
        redraw, redraws = memory.named.redraw(found.core, found.player, names), Kind.STATE
    elif options.hides_secrets and (redraw := own_redraw(env, found.player)):
        redraws = Kind.STATE | Kind.DICE
    in_rounds = isinstance(env, ParallelEnv) or (options.hides_secrets and collects_moves(env))

    def copied() -> Iterator[object]:
        yield env  # first, so that its secret is named even if it cannot be copied
        yield from copies().envs  # it may hold envs besides its layers

    def simulate(source: Copies) -> EnvSimulator:
        return _simulator_for(env, in_rounds)(env, found.player, source, redraw)

    def check() -> None:
        """Try a new kind of env in another process, and rehearse a new env in this one."""
        route, is_rehearsed = copies().route, False
        is_untried = route not in footprint.tried if footprint else allows_side_effects(env)
        if footprint and is_untried:
            is_rehearsed = try_out(env, footprint, lambda each: simulate(_copies(make, each)))
            copies.cache_clear()
        simulator = simulate(copies())
        is_rehearsed = is_rehearsed or rehearse(simulator)
        if is_untried and (footprint or is_rehearsed) and isinstance(env, gymnasium.Env):
            _check_one_player(env, simulator.copies)
        check_redraw(simulator, draws=8)
        if footprint:
            footprint.tried.add(route)
        if is_rehearsed:
            memory.rehearsed[id(env), route] = env
        copies.cache_clear()  # so that a seeded search does not depend on which checks were due

    def open_root() -> CopiedRoot:
        if (id(env), copies().route) not in memory.rehearsed:
            check()
        check_redraw(simulator := simulate(copies()), draws=1)
        simulator.max_return = _max_return(found)
        if options.move_coding in (None, "counted") and not in_rounds:
            simulator.num_move_codes = _num_move_codes(env, simulator)
        return CopiedRoot(simulator, env, options)

    rewinds = [*through_conversions(env)] if in_rounds else ()
    trial = trial_of(env, found.player, redraw, options.hidden_names)
    return Offer(open_root, copied(), redraws, rewinds, *trial)


def _copies(make: Callable[[Surroundings], Copies], surroundings: Surroundings) -> Copies:
    try:
        return make(surroundings)
    except CopyError:
        surroundings.check_state()  # which names a variable, if one is at fault
        raise


def _check_one_player(env: gymnasium.Env, copies: Copies) -> None:
    def fresh(seed: int) -> gymnasium.Env:
        copy = copies.fresh(lambda: seed)
        copies.dice.reseed(lambda: seed, copies.dice.strangers_in(copy))
        return copy

    with copies.searching():
        copies.surroundings.call(check_one_player, env, fresh)


def _simulator_for(env: object, in_rounds: bool) -> type[EnvSimulator]:
    if in_rounds:
        return ParallelSimulator if isinstance(env, ParallelEnv) else CycleSimulator
    return GymSimulator if isinstance(env, gymnasium.Env) else AECSimulator


def _max_return(found: Unwrapped) -> float | None:
    if not found.as_shipped:
        return None
    if isinstance(found.core, GameEnv):
        return found.core.compiled_position().rules.max_return
    return facts(found.core).max_return


def _num_move_codes(env: Env, simulator: EnvSimulator) -> int | None:
    """Those of the env's own `move_code`, unless a wrapper around that changes the actions."""
    coder = definer(env, "move_code")
    if coder is None or mover_space(coder) != mover_space(env):
        return None
    return getattr(coder, "num_move_codes", None) or simulator.num_players * simulator.num_actions
