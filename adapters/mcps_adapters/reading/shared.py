"""Two players who share one Gymnasium env: noticing them, and giving each a seat."""

import functools
import numbers
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from enum import Enum
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from mcps_adapters.errors import EnvError
from mcps_adapters.reading.layers import AECOverGymnasium, definer, name_of
from mcps_adapters.reading.moves import find_any_mask, gymnasium_mask

_NAMES_THE_MOVER = re.compile(
    r"_*((cur|curr|current|active|next)_?(player|agent|side)(_?(id|idx|index|num))?"
    r"|((player|side)_?)?to_?(play|move)|(player|whose)_?turn)",
    re.IGNORECASE,
)
_MAY_NAME_THE_MOVER = re.compile(r"_*(current_?)?turn", re.IGNORECASE)  # or it may count moves
_LABELS = (numbers.Real, np.bool_, str, Enum)
_Place = tuple[int, str]  # a name in the observation (0), the info (1) or the env's attributes
_ATTRIBUTE = 2
ONE_PLAYER = "If one player does make all the moves, set env.unwrapped.one_player = True."


class TakeTurns(AECOverGymnasium):
    """A Gymnasium env in which two opponents take turns, as a PettingZoo AEC env.

    Whoever moves first is `player_0`. What one player gains, the other loses.

    Args:
        who_moves: Where the env shows the player to move: a key of its observation or info, or an
            attribute or method such as `"board.turn"`. It can also be a function of the env.
        reward_to: Whose reward `step` returns: `"mover"` for the player who has just moved, or the
            value that `who_moves` has for the one player whose reward it always is.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        who_moves: str | Callable[[gymnasium.Env], Hashable],
        reward_to: Hashable = None,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"who_moves is for a Gymnasium env, not {type(env).__name__}.")
        if not (isinstance(who_moves, str) or callable(who_moves)):
            raise TypeError(f"who_moves must be a name or a function, not {who_moves!r}.")
        if reward_to is None:  # no default is safe, as a wrong one makes a player try to lose
            raise TypeError(
                "Say whose reward step() returns: reward_to='mover' if it is that of the player "
                "who has just moved, or else the value that who_moves has for its owner."
            )
        super().__init__()
        self.env, self.who_moves, self.reward_to = env, who_moves, reward_to
        self.possible_agents = ["player_0", "player_1"]
        self.metadata = {"name": name_of(env), "render_modes": env.metadata.get("render_modes", [])}

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.env.action_space

    def observe(self, agent: str) -> Any:
        """The env's last observation. It has only one, which is meant for the player to move."""
        return self._observation

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._observation, info = self.env.reset(seed=seed, options=options)
        self.agents = self.possible_agents[:]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._labels: list[object] = []  # what the env calls each agent, once that has had a turn
        self._begin_turn(info)

    def step(self, action: object) -> None:
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        self._observation, reward, terminated, truncated, info = self.env.step(action)
        if (rewards := np.asarray(reward)).size != 1:
            raise EnvError(f"TakeTurns needs one number as the reward of a step, not {reward!r}.")
        gain, owner = float(rewards.item()), self._owner(mover)
        self.rewards = {agent: gain if agent == owner else 0.0 - gain for agent in self.agents}
        self._cumulative_rewards[mover] = 0.0
        self._accumulate_rewards()
        if terminated or truncated:
            self.terminations = dict.fromkeys(self.agents, bool(terminated))
            self.truncations = dict.fromkeys(self.agents, bool(truncated))
            self.infos = {agent: dict(info) for agent in self.agents}
        else:
            self._begin_turn(info)

    def _owner(self, mover: str) -> str:
        """The agent whose reward the env returns."""
        if self.reward_to == "mover":
            return mover
        return self.possible_agents[0 if self._labels[0] == self.reward_to else 1]

    def _begin_turn(self, info: dict[str, Any]) -> None:
        if (label := self._read_mover(info)) not in self._labels:
            self._labels.append(label)
            self._check_labels()
        self.agent_selection = self.possible_agents[self._labels.index(label)]
        mask = gymnasium_mask(self.env, self._observation, info, find_any_mask)
        self.infos = {agent: {} for agent in self.agents}
        self.infos[self.agent_selection] = info if mask is None else {**info, "action_mask": mask}

    def _read_mover(self, info: dict[str, Any]) -> object:
        name = self.who_moves
        if callable(name):
            return _label(name(self.env))
        for holder in self._observation, info:
            if isinstance(holder, Mapping) and name in holder:
                return _label(holder[name])
        if (layer := definer(self.env, name.partition(".")[0])) is None:
            raise EnvError(
                f"who_moves={name!r} is no key of the observation or the info of "
                f"{name_of(self.env)}, and no attribute of it."
            )
        value = functools.reduce(_part, name.split("."), layer)
        return _label(value() if callable(value) else value)

    def _check_labels(self) -> None:
        if len(self._labels) > 2:
            raise EnvError(f"TakeTurns seats two players, but who_moves has given {self._labels}.")
        if len(self._labels) == 2 and self.reward_to not in ("mover", *self._labels):
            raise EnvError(
                f"reward_to must be 'mover' or one of {self._labels}, not {self.reward_to!r}."
            )


class TurnWatch:
    """Follows one episode of a Gymnasium env, and raises if the turn passes to another player.

    An env that plays the opponent itself shows the same player at each step, and so it passes.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        base = env.unwrapped
        self._is_exempt = getattr(base, "one_player", False)
        kind: type = type(base)
        names = [*filter(_could_name_the_mover, vars(base)), *_names_in_class(kind)]
        self._places = [(_ATTRIBUTE, name) for name in dict.fromkeys(names)]
        self._first, self._knows_keys = dict(self._read(env, None, None)), False
        self.restart()

    def restart(self) -> None:
        """Go back to the position in which the watch began."""
        self._changes = {place: [label] for place, label in self._first.items()}

    def see(self, env: gymnasium.Env, observation: object, info: object) -> None:
        """Note a position in which there is a move to make."""
        if not self._knows_keys:
            self._knows_keys = True
            for holder, entries in enumerate((observation, info)):
                keys = entries if isinstance(entries, Mapping) else ()
                self._places += [(holder, key) for key in keys if _could_name_the_mover(key)]
        if self._is_exempt or not self._places:
            return
        for place, label in self._read(env, observation, info):
            seen, name = self._changes.setdefault(place, [label]), place[1]
            if label != seen[-1] and len(seen) < 4:
                seen.append(label)
                if _NAMES_THE_MOVER.fullmatch(name) or seen[:2] == seen[2:]:
                    evidence = f"its {name} went from {seen[0]!r} to {seen[1]!r}"
                    raise EnvError(ask_who_moves(env, evidence, name, seen[:2]))

    def _read(self, env: gymnasium.Env, *holders: object) -> Iterator[tuple[_Place, object]]:
        for holder, name in self._places:
            if holder == _ATTRIBUTE:
                value = getattr(env.unwrapped, name, None)
            else:
                value = (
                    entries.get(name) if isinstance(entries := holders[holder], Mapping) else None
                )
            if isinstance(label := _label(value), _LABELS):
                yield (holder, name), label


@functools.lru_cache(maxsize=4096)
def _could_name_the_mover(name: object) -> bool:
    return any(each.fullmatch(str(name)) for each in (_NAMES_THE_MOVER, _MAY_NAME_THE_MOVER))


@functools.lru_cache(maxsize=256)
def _names_in_class(kind: type) -> list[str]:
    return list(filter(_could_name_the_mover, dir(kind)))


def _part(whole: Any, name: str) -> Any:
    if isinstance(whole, Mapping) and name in whole:
        return whole[name]
    return whole[int(name)] if name.isdigit() else getattr(whole, name)


def _label(value: object) -> object:
    """An array becomes a plain value, which can be compared and which the env cannot change."""
    if isinstance(value, np.ndarray | np.generic):
        return value.item() if value.size == 1 else tuple(value.ravel().tolist())
    return value


def ask_who_moves(env: gymnasium.Env, evidence: str, name: str | None, sides: list[object]) -> str:
    """`name` is where the env shows the mover, if that is known, and `sides` are its values."""
    who = "lambda env: ..." if name is None else repr(name)
    owners = " or ".join(map(repr, sides)) or "a value of who_moves"
    return (
        f"Players take turns in {name_of(env)}: {evidence}. As a Gymnasium env it would be played "
        f"as if they were one. Wrap it in mcps_adapters.TakeTurns(env, who_moves={who}, "
        "reward_to=...), or add those two options to the game's name. reward_to is 'mover' if "
        f"step() returns the reward of the player who has just moved, or {owners} if it is always "
        f"that player's. {ONE_PLAYER}"
    )


def halves(space: gymnasium.Space) -> list[gymnasium.Space] | None:
    """The parts of a space that has two."""
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2))
    if isinstance(space, spaces.Dict) and len(space) == 2:
        return list(space.values())
    if isinstance(space, spaces.Tuple | spaces.MultiDiscrete) and len(space) == 2:
        return [space[0], space[1]]
    return None
