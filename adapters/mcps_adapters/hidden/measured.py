"""Detectors of the secrets that only an experiment can find."""

import functools
from collections.abc import Iterator
from typing import Any

import gymnasium
from pettingzoo import ParallelEnv

from mcps_adapters.hidden.declared import games_of_open_spiel
from mcps_adapters.hidden.redraws import has_redraw
from mcps_adapters.hidden.secrets import BY_THE_RULES, DEAL, MOVE, Cover, Kind, Secret
from mcps_adapters.hidden.trials import verdicts
from mcps_adapters.hidden.trials.verdicts import Verdict
from mcps_adapters.reading.layers import (
    home_of,
    is_for_one,
    name_of,
    peel,
    through_conversions,
)
from mcps_adapters.reading.stock import facts
from mcps_adapters.twins import ports
from mcps_envs import GAMES, GameEnv

_LIBRARIES = {"gymnasium", "pettingzoo", "mcps_adapters"}
# The modules of the envs whose secrets are all declared.
_STOCK = ("gymnasium.envs.", "pettingzoo.classic.", "mcps_adapters.twins.chess.")
_EVIDENCE = (
    "Two trial games showed their mover the same observations, masks and rewards, and then the "
    "same moves had different results. "
)
_IF_OPEN = "If it hides nothing, allow_peeking=True is no cheating. "


def in_compiled_game(env: object) -> Iterator[Secret]:
    if isinstance(env, GameEnv) and type(env) not in GAMES.values() and not has_redraw(env):
        advice = f"Give the rules of {name_of(env)} resample_hidden. Or else: "
        for secret in _secrets(env, verdicts.of_rules(env), Cover()):
            yield secret._replace(kind=Kind.STATE, advice=secret.advice + advice)


def by_port(env: object) -> Iterator[Secret]:
    """What a port keeps secret, its env does too, even on a route that does not use the port."""
    for game in ports.games_for(env):
        if game.rules_hide_anything():
            yield Secret(Kind.STATE, name_of(env), "what the resample_hidden of its port redraws")
        elif type(game).deal is not GameEnv.deal:
            secrets = (secret for secret in in_compiled_game(game) if secret.what == DEAL)
            yield from (secret._replace(holder=name_of(env)) for secret in secrets)


def in_play(env: Any, cover: Cover) -> Iterator[Secret]:
    """What a whole env keeps from its players, and a search with this cover would still see."""
    core, as_shipped = peel(env)
    *_, base = stack = [*through_conversions(core)]
    is_compiled = isinstance(base, GameEnv) and base.rules_hide_anything()
    if cover is BY_THE_RULES or (is_compiled and cover.name.endswith(".resample_hidden")):
        yield from _secrets(base, verdicts.of_rules(base), BY_THE_RULES)
    elif home_of(base.step) == "mcps_agents":  # whose opponent keeps nothing from the learner
        yield from in_play(base.game, Cover()) if cover == Cover() else ()
    elif cover.redraw or cover.names or not _is_known(stack, as_shipped):
        yield from _secrets(core, verdicts.of_copies(core, cover), cover)


def _is_known(stack: list[Any], as_shipped: bool) -> bool:
    """Whether the other detectors know all that the env may hide."""
    if isinstance(base := stack[-1], GameEnv):
        return as_shipped
    if facts(base).in_rounds or facts(base).deals_nothing or any(games_of_open_spiel(base)):
        return True
    return _are_known(tuple(map(type, stack)))


@functools.lru_cache(maxsize=1024)
def _are_known(kinds: tuple[type, ...]) -> bool:
    *wrappers, base = kinds
    return (
        base.__module__.startswith(_STOCK)
        and all(kind.__module__.partition(".")[0] in _LIBRARIES for kind in wrappers)
        and not any(issubclass(kind, gymnasium.ObservationWrapper) for kind in wrappers)
    )


def _secrets(env: object, verdict: Verdict, cover: Cover) -> Iterator[Secret]:
    if verdict.finding:
        yield _described(env, *verdict.finding, cover)
    elif verdict.failure and not cover.redraws:
        yield from _in_doubt(env, verdict.failure)
    elif verdict.suspects:
        what = f"a deal that is not shown as it is, in {' and '.join(verdict.suspects)}"
        advice = f"No trial games could tell whether the observations fix that. {_IF_OPEN}"
        yield Secret(Kind.STATE, name_of(env), what, advice, (*cover.names, *verdict.suspects))


def _described(env: object, what: str, names: tuple[str, ...], cover: Cover) -> Secret:
    advice = _EVIDENCE
    if names:
        advice += f"They differed in {', '.join(names)}. "
    if cover.redraws or cover.names:
        advice += f"So {cover.name} redraws too little. "
    if what == MOVE and not isinstance(env, ParallelEnv):
        advice += "If all move at once, use its parallel form. "
    is_dealt = what == DEAL and names
    names = (*cover.names, *names) if is_dealt else ()
    return Secret(Kind.MOVES if what == MOVE else Kind.STATE, name_of(env), what, advice, names)


def _in_doubt(env: object, failure: str) -> Iterator[Secret]:
    """An env that cannot be tried is open only if it has one player and no chance."""
    advice = f"No trial games could show otherwise, as {failure}. "
    if verdicts.is_flagged(env):
        what = "what may be the others' moves, as it declares is_parallelizable in its metadata"
        advice += "If each move is made in the open, set that flag to False. "
        yield Secret(Kind.MOVES, name_of(env), what, advice)
    elif type(env).deal is not GameEnv.deal if isinstance(env, GameEnv) else verdicts.may_deal(env):
        what = "what may be a secret, as it uses chance"
        yield Secret(Kind.STATE, name_of(env), what, advice + _IF_OPEN)
    elif not (isinstance(env, gymnasium.Env) or is_for_one(env)):
        what = "what may be a move that another player cannot see"
        yield Secret(Kind.MOVES, name_of(env), what, advice + _IF_OPEN)
