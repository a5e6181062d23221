"""Reading whose turn it is, and what they may do, from any env."""

import contextlib
import functools
import inspect
import weakref
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

from mcps_adapters.copying.chance import Dice
from mcps_adapters.copying.containment.surroundings import Surroundings
from mcps_adapters.copying.snapshot import Snapshot
from mcps_adapters.openspiel.states import checked_mover, is_spiel
from mcps_adapters.reading.actions import Combinations, Numbering, Parts, numbering
from mcps_adapters.reading.layers import definer, layers
from mcps_adapters.reading.stock import facts
from mcps_adapters.reading.turns import is_out
from mcps_envs import checks

MASKED_KEYS = {"observation", "action_mask"}
_MASK_NAMES = ("action_mask", "action_masks", "valid_mask", "legal_mask")
_NOT_BEGUN = "The game has not begun: call reset() first."
KEEP_THE_MASK = (
    "A Gymnasium env does not keep its last observation or info, so give it an action_masks() "
    "method, or wrap it in mcps_adapters.RememberMask before reset()."
)
KEEP_THE_MASKS = (
    "This parallel env has action masks, but does not keep its last observations. Play it through "
    "pettingzoo.utils.parallel_to_aec, which does."
)
_MASKLESS = weakref.WeakValueDictionary[int, gymnasium.Env]()  # by their ids


class Seat(NamedTuple):
    """An agent of an env in which several have a move to make."""

    env: Any
    player: Any


def seated(env: Any, player: object) -> Any:
    """A `Seat` in a parallel env or an OpenSpiel state. Any other env says whose turn it is."""
    if is_spiel(env, "State"):
        return Seat(env, checked_mover(env, player))
    if not isinstance(env, ParallelEnv):
        if player is not None and player != (mover := getattr(env, "agent_selection", None)):
            raise ValueError(f"player={player!r} is not to move: agent_selection is {mover!r}.")
        return env
    if not (live := getattr(env, "agents", None)):
        raise ValueError("No game is in progress: call reset().")
    if player is None and len(live) > 1:
        raise TypeError(f"In a parallel env all agents move at once: give player=, one of {live}.")
    if (player := live[0] if player is None else player) not in live:
        raise checks.unknown("player", player, map(str, live))
    if "action_mask" in getattr(env.observation_space(player), "keys", tuple)():
        raise ValueError(KEEP_THE_MASKS)
    return Seat(env, player)


def legal_actions(env: object) -> np.ndarray:
    """The actions open to whoever is to move in an AEC or Gymnasium env, as `step` takes them."""
    actions, indices = open_actions(env)
    if isinstance(actions, Parts):
        return np.fromiter(map(actions.action, indices), object)
    if isinstance(actions, Combinations):
        return np.array([actions.action(index) for index in indices])
    return np.add(indices, actions.start)


def open_actions(env: Any) -> tuple[Numbering, Sequence[int]]:
    """The mover's actions, and the indices of the legal ones."""
    if is_spiel(env, "State"):
        env = seated(env, None)
    if isinstance(env, Seat) and is_spiel(state := env.env, "State"):
        return Numbering(state.num_distinct_actions(), 0), state.legal_actions(env.player)
    if isinstance(env, Seat):
        actions, mask = numbering(mover_space(env)), None
    elif isinstance(env, gymnasium.Env):
        actions, source = numbering(env.action_space), mask_source(env)
        if source is None and _keeps_mask_in_info(env):
            raise ValueError(f"This env has action masks. {KEEP_THE_MASK}")
        mask = source and source()
    else:
        actions = numbering(mover_space(env))
        observation, *_, info = env.last()
        mask = find_mask(observation, info)
    return actions, actions.allowed(mask)


def _keeps_mask_in_info(env: gymnasium.Env) -> bool:
    """Only a reset can tell. That may have effects, so only a likely env's copy is tried, once."""
    kinds: list[Any] = [type(layer) for layer in layers(env)]
    if id(env) in _MASKLESS or not any(map(_mentions_masks, kinds)):
        return False
    dice, surroundings = Dice(), Surroundings.of_resets(env)
    with contextlib.suppress(Exception), surroundings.held(dice):
        if find_mask(*surroundings.call(Snapshot(env, dice).thaw().reset)) is not None:
            return True
    _MASKLESS[id(env)] = env
    return False


@functools.lru_cache(maxsize=256)
def _mentions_masks(kind: type) -> bool:
    methods = inspect.getmembers(kind, inspect.isfunction)
    return any("'action_mask'" in repr(method.__code__.co_consts) for _, method in methods)


def mover_space(env: Any) -> Any:
    """The action space of whoever is to move. Raises if `env` is no game with a move to make."""
    if isinstance(env, gymnasium.Env):
        if not getattr(definer(env, "has_reset"), "has_reset", True):
            raise ValueError(_NOT_BEGUN)
        return env.action_space
    if isinstance(env, Seat):
        return env.env.action_space(env.player)
    if isinstance(env, ParallelEnv):
        raise TypeError("In a parallel env all agents move at once, so no one agent is to move.")
    if not hasattr(type(env), "last"):
        hint = " Pass a state, such as new_initial_state()." * hasattr(env, "new_initial_state")
        raise TypeError(
            f"Expected a PettingZoo AEC env or one Gymnasium env, not {type(env).__name__}.{hint}"
        )
    agent = getattr(env, "agent_selection", None)
    if agent is None or not hasattr(env, "terminations"):
        raise ValueError(_NOT_BEGUN)
    if is_out(env):
        raise ValueError(f"The game is over for {agent}, so there is no move to make.")
    return env.action_space(agent)


def find_mask(observation: object, info: object) -> Any:
    for holder in observation, info:
        if isinstance(holder, (dict, Mapping)) and "action_mask" in holder:  # dict is the quicker
            return holder["action_mask"]
    return None


def find_any_mask(observation: object, info: object) -> Any:
    """The same under its less usual names too, for the wrappers that a user asks for."""
    holders = [holder for holder in (observation, info) if isinstance(holder, Mapping)]
    return next((each[key] for key in _MASK_NAMES for each in holders if key in each), None)


def gymnasium_mask(
    env: gymnasium.Env,
    observation: object,
    info: object,
    find: Callable[[object, object], Any] = find_mask,
) -> Any:
    """The mask of an env that has just returned these, if it has one.

    A method comes first, as a wrapper that changes the actions passes the inner mask on unchanged.
    """
    return source() if (source := mask_source(env)) else find(observation, info)


def without_mask(observation: object) -> Any:
    """A copy of an observation, taken out of its dict if all else in there is the mask."""
    if isinstance(observation, (dict, Mapping)) and observation.keys() == MASKED_KEYS:
        observation = observation["observation"]
    return observation.copy() if type(observation) is np.ndarray else deepcopy(observation)


def mask_source(env: gymnasium.Env) -> Callable[[], Any] | None:
    """A function that gives a Gymnasium env's current mask, if it has any way to tell."""
    renumbering = None
    for layer in layers(env):
        known = facts(layer).mask
        source = getattr(layer, "action_masks", known and functools.partial(known, layer))
        if source is not None and not callable(source):
            raise TypeError("The env's action_masks must be a method, not the mask itself.")
        if source and renumbering:
            raise ValueError(
                f"{renumbering} changes the actions, but the mask comes from inside it. "
                "Give that wrapper an action_masks() method of its own."
            )
        if source:
            return source
        if isinstance(layer, gymnasium.ActionWrapper) and type(layer).__name__ != "StickyAction":
            renumbering = type(layer).__name__
    if "action_mask" in getattr(getattr(env, "observation_space", None), "keys", tuple)():
        raise ValueError(f"This env has action masks. {KEEP_THE_MASK}")
    return None


class RememberMask(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Keeps the last `action_mask` of a Gymnasium env's observation or info, for planners."""

    def __init__(self, env: gymnasium.Env) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._mask: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        self._mask = find_any_mask(observation, info)
        return observation, info

    def step(self, action: object) -> Any:
        result = self.env.step(action)
        self._mask = find_any_mask(result[0], result[-1])
        return result

    def action_masks(self) -> np.ndarray:
        if self._mask is None:
            raise ValueError("RememberMask has seen no action_mask. Call reset() after wrapping.")
        if isinstance(self.action_space, gymnasium.spaces.Discrete):
            return np.array(self._mask, bool)
        return deepcopy(self._mask)
