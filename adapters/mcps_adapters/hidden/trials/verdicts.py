"""Making the experiment once for each kind of env and its options, and remembering the verdict."""

import contextlib
import datetime
import functools
import inspect
import os
import pickle
import re
import uuid
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from pettingzoo import AECEnv

from mcps_adapters import isolation
from mcps_adapters.copying.chance import Dice
from mcps_adapters.hidden import attributes
from mcps_adapters.hidden.attributes import Path
from mcps_adapters.hidden.redraws import collects_moves
from mcps_adapters.hidden.secrets import BY_THE_RULES, DEAL, Cover
from mcps_adapters.hidden.trials import games, repeats, resets, suspects
from mcps_adapters.hidden.trials.experiment import Experiment, Finding
from mcps_adapters.hidden.trials.pairs import chosen
from mcps_adapters.reading.layers import is_for_one, through_conversions
from mcps_envs import GameEnv

_LIMIT = 90.0  # seconds, which a first step that compiles may need
_STUCK = 4.0  # seconds without any work
_MOST_KINDS = 512
_SMALL = 64  # characters in which a list is written, if it is an option and no map
_ID_NAME = re.compile(
    r"(.*_)?(seed|rank|port|pid|path|dir|folder|file|filename)"
    r"|_?((run|worker|instance|session|episode|process|job|trial)_)?id",
    re.IGNORECASE,
)
_ID_TEXT = re.compile(r"(?=[a-f-]*\d)[\da-f-]{8}|[/\\].*[/\\]")


class Verdict(NamedTuple):
    finding: Finding | None = None
    failure: str | None = None
    """Why no experiment could be made, as a clause that can follow "as"."""
    options: frozenset[Path] = frozenset()
    """The attributes that no game changes. Envs that agree in them are of one kind."""
    switches: frozenset[Path] = frozenset()
    """Those that a user may change between two games of one env."""
    may_be_given: bool = False
    """Whether the options of `reset` may replace the deal."""
    tables: frozenset[Path] = frozenset()
    """Those options that are large, and that each env may have of its own, such as a map."""
    suspects: tuple[str, ...] = ()
    """The attributes that may hold a secret, though no trial games have shown it."""


class _Kind(NamedTuple):
    base: type
    wrappers: tuple[type, ...]
    is_flagged: bool
    cover: Hashable = None
    details: Hashable = None  # a compiled game's arguments, or the names of an env's attributes


class _Known(NamedTuple):
    verdict: Verdict
    digests: dict[Path, Hashable]  # of what an env must agree in, for the verdict to hold

    def holds_for(self, env: object) -> bool:
        return not self.digests or attributes.digests_at(env, self.digests) == self.digests


_by_kind: dict[_Kind, list[_Known]] = {}
_by_env: dict[int, dict[Hashable, _Known]] = {}
_given: dict[int, object] = {}  # by an env's id, the last deal that came from its options


def of_rules(game: GameEnv) -> Verdict:
    """That of a compiled game, after its own redraw if it has one."""
    kind = _Kind(type(game), (), is_flagged(game), details=game.arguments_as_text())
    if kind not in _by_kind:
        with contextlib.suppress(Exception):  # its first deal compiles here, and so only once
            trial = games.CompiledGame(game, game.compiled_start().state, None, 0)
            trial.redraw(_cover_of(game), np.random.default_rng(0))
        verdict = _isolated(functools.partial(_try_rules, game))
        _known(kind).append(_Known(verdict, {}))
    return _by_kind[kind][0].verdict


def of_copies(env: object, cover: Cover) -> Verdict:
    """That of any other env, as its players see it through all its wrappers."""
    stack = [*through_conversions(env)]
    kind = _Kind(type(stack[-1]), tuple(map(type, stack[:-1])), is_flagged(env), cover.key)
    if (seen := _by_env.get(key := id(stack[-1]))) is None:
        seen = _by_env[key] = {}
        weakref.finalize(stack[-1], lambda: (_by_env.pop(key, None), _given.pop(key, None)))
    if kind not in seen or not seen[kind].holds_for(env):
        known = _known(kind._replace(details=frozenset(vars(stack[-1]))))
        if (match := next((each for each in known if each.holds_for(env)), None)) is None:
            verdict = _isolated(functools.partial(_try_copies, env, cover))
            match = _Known(verdict, attributes.digests_at(env, verdict.options | verdict.switches))
            if verdict.failure is None:  # or else another env may fare better
                known.append(_without_noise(match, known))
        seen[kind] = _Known(match.verdict, attributes.digests_at(env, match.verdict.switches))
    verdict = seen[kind].verdict
    return verdict._replace(finding=None) if _was_given(env, key, verdict) else verdict


def export(kind: type) -> bytes:
    """What is known of envs of this class, so that another process need not try them again."""
    known = {key: each for key, each in _by_kind.items() if key.base is kind and not key.cover}
    return cloudpickle.dumps(known) if any(known.values()) else b""


def adopt(exported: bytes) -> None:
    for key, known in pickle.loads(exported).items() if exported else ():
        _by_kind[key] = _by_kind.get(key) or known


def is_flagged(env: object) -> bool:
    """Many open games have this flag too, so it is a hint of hidden moves and no proof."""
    has_flag = isinstance(env, AECEnv) and getattr(env, "metadata", {}).get("is_parallelizable")
    return bool(has_flag) and not is_for_one(env)


def may_deal(env: object) -> bool:
    """Whether an env has drawn from its generator, or its code speaks of chance."""
    kinds = {base for layer in through_conversions(env) for base in type(layer).__mro__}
    own = (kind for kind in kinds if not kind.__module__.startswith(("gymnasium", "pettingzoo")))
    methods = (each for kind in own for each in vars(kind).values() if inspect.isfunction(each))
    names = " ".join(name for method in methods for name in method.__code__.co_names)
    is_named = re.search("rand|rng|shuffle|deal|choice|sample", names, re.IGNORECASE)
    return bool(is_named or Dice().strangers_in(env) or not resets.has_drawn_nothing(env))


def _known(kind: _Kind) -> list[_Known]:
    if len(_by_kind) >= _MOST_KINDS and kind not in _by_kind:
        _by_kind.clear()
    return _by_kind.setdefault(kind, [])


def _was_given(env: object, key: int, verdict: Verdict) -> bool:
    """What the user's own options have set up, without any chance, is no secret from them."""
    if not (verdict.may_be_given and verdict.finding and verdict.finding.what == DEAL):
        return False
    values = attributes.named(env, verdict.finding.names).values()
    deal = [*map(attributes.digest, values)]
    if resets.has_drawn_nothing(env):
        _given[key] = deal
        return True
    return bool(deal) and _given.get(key) == deal


def _isolated(experiment: Callable[[], Verdict]) -> Verdict:
    if isolation.is_inside():  # as is the agent that an env holds, while that env is tried
        return Verdict()
    try:
        return isolation.isolated(experiment, _LIMIT, _STUCK)
    except isolation.Unfinished as error:
        return Verdict(failure=str(error))


def _cover_of(game: GameEnv) -> Cover:
    return BY_THE_RULES if game.rules_hide_anything() else Cover()


def _try_rules(game: GameEnv) -> Verdict:
    experiment = Experiment(games.compiled_dealer(game), _cover_of(game), True, is_flagged(game))
    return Verdict(experiment.run())


def _try_copies(env: Any, cover: Cover) -> Verdict:
    games.tame_the_process()
    games.carry_variables(env)
    real, start = attributes.digests(env, deep=True), resets.infer_start(env)
    dealer = games.copying_dealer(env, start.options)
    steady, table = _steady(dealer, cover), attributes.table(env, deep=True)
    options = frozenset(path for path in steady if real.get(path, ...) == steady[path])
    options -= _identifiers(table) | start.set_by_options
    switches = frozenset(
        path
        for path in steady.keys() & (start.set_by_options | _arguments(env, options))
        if isinstance(table.get(path), bool | str | None)
    )
    tables = frozenset(path for path in options if _is_table(table.get(path)))
    tries_moves = not collects_moves(env)
    experiment = Experiment(dealer, cover, tries_moves, tries_moves and is_flagged(env))
    finding, may_be_given = experiment.run(), start.may_give_the_deal
    verdict = Verdict(finding, None, options, switches, may_be_given, tables)
    if finding or cover.redraws or cover.reads or experiment.knows_the_deals:
        return verdict
    isolation.settle_for(verdict)  # as a state that was edited may crash or hang the env
    if names := suspects.find(dealer, cover.names):
        isolation.settle_for(verdict._replace(suspects=names))
        with contextlib.suppress(Exception):  # what cannot be examined stays a suspect
            names = repeats.remaining(dealer, names)
    return verdict._replace(suspects=names)


def _steady(dealer: games.Dealer, cover: Cover) -> dict[Path, Hashable]:
    """What a few games agree in. The env so compiles what it must, before any clock starts."""
    rng, tables = np.random.default_rng(0), []
    for seed in range(4):
        tables.append((game := dealer.by_seed(seed)).digests(deep=True))
        with contextlib.suppress(Exception):  # an env may fail under random play
            for _ in range(3 * (seed < 2)):
                if game.turn.views:
                    game.step(chosen(game.turn, rng.random()))
                    tables.append(game.digests(deep=True))
    with contextlib.suppress(Exception):  # it may be written for another player
        dealer.by_seed(0).redraw(cover, rng)
    return dict(set.intersection(*(set(table.items()) for table in tables)))


def _identifiers(table: dict[Path, Any]) -> set[Path]:
    """The attributes that tell one instance from another, and have no say in the rules."""

    def identifies(name: str, value: object) -> bool:
        if isinstance(value, str):
            return bool(_ID_NAME.fullmatch(name) or _ID_TEXT.search(value))
        if isinstance(value, int | float) and not isinstance(value, bool):
            return bool(_ID_NAME.fullmatch(name)) or value > 1e9  # as is the time
        return isinstance(value, uuid.UUID | datetime.date | os.PathLike)

    return {path for path, value in table.items() if identifies(str(path[-1]), value)}


def _is_table(value: object) -> bool:
    if isinstance(value, list | tuple | set | frozenset | dict | np.ndarray):
        return len(repr(value)) > _SMALL
    return not (isinstance(value, attributes.SCALARS) or callable(value))


def _arguments(env: object, options: frozenset[Path]) -> set[Path]:
    """Those options that are named as a parameter of the env's constructor."""
    kinds = type([*through_conversions(env)][-1]).__mro__
    makers = (vars(kind).get("__init__") for kind in kinds)
    names = {
        name for f in makers if inspect.isfunction(f) for name in inspect.signature(f).parameters
    }
    return {path for path in options if len(path) == 2 and path[1].lstrip("_") in names}


def _without_noise(new: _Known, earlier: list[_Known]) -> _Known:
    """A table that has differed in each of three envs with one verdict is no option of theirs."""
    alike = [new, *(each for each in earlier if each.verdict.finding == new.verdict.finding)][:3]
    kept = {
        path: value
        for path, value in new.digests.items()
        if path not in new.verdict.tables or len({k.digests.get(path) for k in alike}) < 3
    }
    return new._replace(digests=kept)
