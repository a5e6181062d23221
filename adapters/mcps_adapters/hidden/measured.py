"""Detectors that experiment on an env, once for each kind of env and its options."""

import contextlib
import enum
import weakref
from collections.abc import Callable, Hashable, Iterator
from types import FunctionType
from typing import Any, NamedTuple

from pettingzoo import AECEnv, ParallelEnv

from mcps_adapters.hidden.declared import games_of_open_spiel
from mcps_adapters.hidden.experiments import DEAL, MOVE, Experiment, Finding
from mcps_adapters.hidden.games import CopiedGame, compiled_dealer, copying_dealer
from mcps_adapters.hidden.redraws import collects_moves
from mcps_adapters.hidden.secrets import Kind, Secret
from mcps_adapters.reading.layers import base_of, is_for_one, layers, name_of, peel
from mcps_adapters.reading.stock import facts
from mcps_adapters.twins import ports, twin_of
from mcps_envs import GAMES, GameEnv

_MOST_KINDS = 256
_EVIDENCE = "Two trial games looked the same to their mover, and then the same moves led apart. "
_IN_ROUNDS = "If all move at once, use its parallel form. "
_WRITE_A_REDRAW = "Give the env a method resample_hidden(agent, rng). Or else: "
_UNTRIED = (
    "Its copies could not be tried. If each move is made in the open, set that flag to False. "
)


class _Verdict(NamedTuple):
    findings: tuple[Finding, ...] = ()
    has_tried_moves: bool = False


_by_kind: dict[object, _Verdict] = {}
_by_env: dict[tuple[int, ...], _Verdict] = {}  # by the ids of its layers


def in_compiled_game(env: object) -> Iterator[Secret]:
    if isinstance(env, GameEnv) and type(env) not in GAMES.values():
        advice = f"Give the rules of {name_of(env)} resample_hidden. Or else: "
        for finding in _of_rules(env).findings:
            yield Secret(Kind.STATE, name_of(env), finding.what, _EVIDENCE + advice)


def by_port(env: object) -> Iterator[Secret]:
    """What a port keeps secret, its env does too, even on a route that does not use the port."""
    for game in ports.games_for(env):
        if game.rules_hide_anything():
            yield Secret(Kind.STATE, name_of(env), "what the resample_hidden of its port redraws")
        elif type(game).deal is not GameEnv.deal:
            secrets = (secret for secret in in_compiled_game(game) if secret.what == DEAL)
            yield from (secret._replace(holder=name_of(env)) for secret in secrets)


def in_parallelizable_env(env: object) -> Iterator[Secret]:
    """Many open games have that flag too, so it counts only where no experiment can be made."""
    if not _is_flagged(env) or _is_flagged(next(iter([*layers(env)][1:]), None)):
        return  # a wrapper only passes on the flag of what it wraps
    if type(env) in GAMES.values() or twin_of(env) is not None or collects_moves(env):
        return
    verdict = _of_rules(env) if isinstance(env, GameEnv) else _of_copies(env)
    if any(finding.what == MOVE for finding in verdict.findings):
        yield Secret(Kind.MOVES, name_of(env), MOVE, f"{_EVIDENCE}{_IN_ROUNDS}Otherwise: ")
    elif not verdict.has_tried_moves:
        what = "what may be the others' moves, as it declares is_parallelizable in its metadata"
        yield Secret(Kind.MOVES, name_of(env), what, f"{_UNTRIED}{_IN_ROUNDS}Otherwise: ")


def in_play(env: object, read: Callable[[Any], bytes] | None = None) -> Iterator[Secret]:
    """What a whole env keeps from its players, who see it through all its wrappers.

    If the search knows only what `read` takes from the env, a secret that it leaves out is safe.
    """
    core, as_shipped = peel(env)
    is_known = as_shipped and (isinstance(core, GameEnv) or twin_of(core) is not None)
    if is_known or facts(base := base_of(core)).in_rounds or any(games_of_open_spiel(base)):
        return
    for finding in _of_copies(core).findings:
        copies = (game.env for game in finding.games if isinstance(game, CopiedGame))
        if read is None or len(set(map(read, copies))) > 1:
            advice = _IN_ROUNDS * (finding.what == MOVE) + _WRITE_A_REDRAW
            yield Secret(Kind.STATE, name_of(env), finding.what, _EVIDENCE + advice)


def _is_flagged(env: object) -> bool:
    has_flag = isinstance(env, AECEnv) and getattr(env, "metadata", {}).get("is_parallelizable")
    return bool(has_flag) and not is_for_one(env)


def _of_rules(env: GameEnv) -> _Verdict:
    kind = type(env), env.arguments_as_text(), _is_flagged(env)
    if (verdict := _by_kind.get(kind)) is None:
        verdict = _run(kind, Experiment(compiled_dealer(env), True, _is_flagged(env)))
    return verdict


def _of_copies(env: Any) -> _Verdict:
    stack = [*layers(env)]
    suspects = any(map(_is_flagged, stack))
    if (verdict := _by_env.get(key := (*map(id, stack), suspects))) is not None:
        return verdict
    verdict = _Verdict()
    takes_turns = not (isinstance(env, ParallelEnv) or collects_moves(env))
    # Some envs cannot be copied or reset. Whether they can be searched is for the route to say.
    with contextlib.suppress(Exception), copying_dealer(env) as dealer:
        experiment = Experiment(dealer, takes_turns, suspects and takes_turns)
        copy = dealer.by_seed(0)
        assert isinstance(copy, CopiedGame)
        kind = *map(type, stack), suspects, _options(copy.env), experiment.first_game
        verdict = _by_kind.get(kind) or _run(kind, experiment)
    _by_env[key] = verdict
    for layer in stack:
        weakref.finalize(layer, _by_env.pop, key, None)
    return verdict


def _run(kind: object, experiment: Experiment) -> _Verdict:
    with contextlib.suppress(Exception):  # such as a compiled game that has no observations
        experiment.run()
    if len(_by_kind) >= _MOST_KINDS:
        _by_kind.clear()
    verdict = _by_kind[kind] = _Verdict((*experiment.findings,), experiment.has_tried_moves)
    return verdict


def _options(env: object) -> Hashable:
    """The flags, whole numbers, texts and functions of an env that has just been reset."""
    return tuple(
        (name, value.__code__ if isinstance(value, FunctionType) else value)
        for layer in layers(env)
        for name, value in vars(layer).items()
        if isinstance(value, int | str | enum.Enum | FunctionType | None)
    )
