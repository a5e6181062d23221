"""An env as a stack of wrappers, and which of its layers can be trusted to play as shipped."""

import functools
import inspect
from collections.abc import Iterator
from typing import Any, TypeAlias

import gymnasium
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import conversions, wrappers

Env: TypeAlias = AECEnv | ParallelEnv | gymnasium.Env

HOMES = ("mcps_envs", "pettingzoo")  # the packages whose code the planner knows

# They act only on illegal moves, calls out of order or drawing, and the planner has none of those.
INERT = (
    wrappers.AssertOutOfBoundsWrapper,
    wrappers.BaseWrapper,
    wrappers.CaptureStdoutWrapper,
    wrappers.OrderEnforcingWrapper,
    wrappers.TerminateIllegalWrapper,
)

# Methods that have no say in how a game goes on from a given position.
_COSMETIC = {
    *("reset", "deal", "close", "agent_iter", "clone_state", "restore_state", "load_observation"),
    *("state", "planes", "state_from", "observation_space"),
    *("render", "scene", "action_to_text", "action_cell", "text_to_action"),
}
_TURN_ATTRIBUTES = ("agent_selection", "rewards", "terminations", "truncations", "infos")


class _OverGymnasium:
    """What a PettingZoo env passes on to the Gymnasium env that it wraps."""

    env: gymnasium.Env

    @property
    def render_mode(self) -> str | None:
        return self.env.render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self.env.unwrapped.render_mode = mode

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.env.observation_space

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()


class AECOverGymnasium(_OverGymnasium, AECEnv):
    """An AEC env that wraps a Gymnasium env, whose hooks and secrets are thus its own."""


class ParallelOverGymnasium(_OverGymnasium, ParallelEnv):
    """The same for a parallel env."""


_OVER_GYMNASIUM = (AECOverGymnasium, ParallelOverGymnasium)
_WRAPPERS = (gymnasium.Wrapper, wrappers.BaseWrapper, *_OVER_GYMNASIUM)


def layers(env: object) -> Iterator[Any]:
    """The wrappers from the outside in, and then the env."""
    yield env
    while isinstance(env, _WRAPPERS):
        env = env.env
        yield env


def base_of(env: object) -> Any:
    """The env inside all its wrappers."""
    return [*layers(env)][-1]


def through_conversions(env: object) -> Iterator[Any]:
    """An env's layers, and those inside any conversion between PettingZoo's two interfaces."""
    *_, base = stack = list(layers(env))
    yield from stack
    if isinstance(base, conversions.aec_to_parallel_wrapper):
        yield from through_conversions(base.aec_env)
    elif isinstance(base, conversions.parallel_to_aec_wrapper | wrappers.BaseParallelWrapper):
        yield from through_conversions(base.env)


def name_of(env: object) -> str:
    """That of its class, unless PettingZoo gives that one to all."""
    if isinstance(base := getattr(env, "unwrapped", env), _OVER_GYMNASIUM):
        return name_of(base.env)
    name = type(base).__name__
    return getattr(env, "metadata", {}).get("name", name) if name == "raw_env" else name


def is_for_one(env: object) -> bool:
    return len(getattr(env, "possible_agents", ())) == 1


def peel(env: object) -> tuple[Any, bool]:
    """`env` without the outer wrappers that leave the rules alone, and whether it is as shipped.

    It is as shipped if no subclass or patch has replaced a method that the game is played with.
    """
    while isinstance(env, AECEnv):
        kind: Any = type(env)
        names = _playing_methods(kind, kind.step, kind.observe)
        if names is None or not names.isdisjoint(vars(env)):
            break
        if kind not in INERT:
            return env, True
        if not vars(env).keys().isdisjoint(_TURN_ATTRIBUTES):
            break
        env = vars(env)["env"]
    return env, False


def stock_gymnasium(env: object, *allowed: type) -> Any:
    """The env itself, if only Gymnasium's checks or `allowed` wrap it, and no `step` is patched."""
    *outer, base = stack = list(layers(env))
    checks = gymnasium.wrappers.OrderEnforcing, gymnasium.wrappers.PassiveEnvChecker, *allowed
    if not isinstance(base, gymnasium.Env) or any(type(layer) not in checks for layer in outer):
        return None
    return base if all(home_of(layer.step) == "gymnasium" for layer in stack) else None


def steps_left(env: gymnasium.Env) -> int | None:
    """How many more steps the strictest `TimeLimit` around the env allows, if there is one."""
    limits = (layer for layer in layers(env) if isinstance(layer, gymnasium.wrappers.TimeLimit))
    left = (limit._max_episode_steps - (limit._elapsed_steps or 0) for limit in limits)
    return min(left, default=None)


@functools.lru_cache(maxsize=256)
def _playing_methods(kind: type, *_patchable: object) -> frozenset[str] | None:
    """Their names, or `None` if the class has replaced one. The last arguments key the cache."""
    shipped = [base for base in kind.__mro__ if base.__module__.partition(".")[0] in HOMES]
    names = {
        name
        for base in shipped
        for name, value in vars(base).items()
        if inspect.isfunction(value) and not name.startswith("__") and name not in _COSMETIC
    }
    for name in names | {"step", "observe"}:
        if home_of(getattr(kind, name)) not in HOMES:
            return None
    if any(inspect.isdatadescriptor(getattr(kind, name, None)) for name in _TURN_ATTRIBUTES):
        return None
    return frozenset(names)


def home_of(method: object) -> str:
    """The package that a function was written in, whatever `functools.wraps` makes it claim."""
    return getattr(method, "__globals__", {}).get("__name__", "").partition(".")[0]


def definer(env: object, *names: str) -> Any:
    """The outermost layer that has all these attributes itself, and not by forwarding."""
    for layer in layers(env):
        if all(
            name in getattr(layer, "__dict__", ()) or hasattr(type(layer), name) for name in names
        ):
            return layer
    return None
