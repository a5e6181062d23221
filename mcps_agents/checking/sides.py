"""Games that can be played side by side: an env, and the rules of a compiled game."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, SupportsFloat

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from mcps_adapters.reading import stock, turns
from mcps_adapters.reading.actions import numbering, team_reward
from mcps_adapters.reading.layers import name_of
from mcps_adapters.reading.moves import find_mask, gymnasium_mask, mover_space, without_mask
from mcps_envs import GAME_OVER, GameEnv
from mcps_envs.native.compiler import checked, compile_for, fixed_entry
from mcps_envs.native.diagnostics import SourceLine
from mcps_envs.native.random import Random
from mcps_envs.native.user_code import Watch
from mcps_envs.rules import NO_REFEREE, Observer, State, copy_state, new_flags

DRAWS = 5_000  # of a compiled game's chance, among which the env's outcome must be
_TOLERANCE = 1e-6  # of a float, which may have been kept in single precision


class Flaw(Exception):
    """What is wrong with a game at one position."""


class Moment(NamedTuple):
    """What shows of a position. Players are numbered by their seats."""

    mover: int  # or GAME_OVER
    legal: list[int]
    rewards: list[float]  # of the last move
    observations: dict[int, Any]  # of the players who are still there


class Side(Protocol):
    name: str

    def reset(self, seed: int, like: Moment | None) -> Moment:
        """Begin a game. A side that can choose its chance makes it come out `like` that."""

    def step(self, action: int, like: Moment | None) -> Moment:
        """Make a legal move, in the same way."""


class EnvSide:
    """An AEC or Gymnasium env, through its own interface."""

    def __init__(self, env: Any, observes: bool, name: str | None = None) -> None:
        self.env, self._observes = env, observes
        self.name = name or name_of(env)
        self._is_aec = not isinstance(env, gymnasium.Env)

    def reset(self, seed: int, like: Moment | None) -> Moment:
        start = stock.reset(self.env, seed)
        return self._of_aec({}) if self._is_aec else self._of_gym(start[0], 0, False, start[1])

    def step(self, action: int, like: Moment | None) -> Moment:
        actions = numbering(mover_space(self.env))
        action = actions.action(action - actions.start)
        if self._is_aec:
            return self._of_aec(turns.play(self.env, action))
        observation, reward, terminated, truncated, info = self.env.step(action)
        reward = team_reward(reward, self.env.action_space)
        return self._of_gym(observation, reward, terminated or truncated, info)

    def _of_aec(self, gains: dict[Any, float]) -> Moment:
        env, seats = self.env, list(self.env.possible_agents)
        rewards = [float(gains.get(agent, 0)) for agent in seats]
        watchers = env.agents if self._observes else ()
        seen = {seats.index(a): _shown(env.observe(a), env.observation_space(a)) for a in watchers}
        if turns.is_over(env):
            return Moment(GAME_OVER, [], rewards, seen)
        is_enough = not self._observes and "action_mask" in env.infos[env.agent_selection]
        observation, *_, info = env.last(observe=not is_enough)
        legal = _listed(find_mask(observation, info), env.action_space(env.agent_selection))
        return Moment(seats.index(env.agent_selection), legal, rewards, seen)

    def _of_gym(
        self, observation: object, reward: SupportsFloat, is_over: bool, info: object
    ) -> Moment:
        env = self.env
        seen = {0: _shown(observation, env.observation_space)} if self._observes else {}
        if is_over:
            return Moment(GAME_OVER, [], [float(reward)], seen)
        mask = gymnasium_mask(env, observation, info)
        return Moment(0, _listed(mask, env.action_space), [float(reward)], seen)


def _listed(mask: object, space: gymnasium.Space) -> list[int]:
    actions = numbering(space)
    return [actions.start + index for index in actions.allowed(mask)]


def _shown(observation: object, space: gymnasium.Space) -> Any:
    """An observation without its mask. It must have the shape and the range of its space."""
    planes = without_mask(observation)
    if isinstance(space, gymnasium.spaces.Dict) and not isinstance(planes, dict):
        space = space.get("observation", space)
    if isinstance(space, gymnasium.spaces.Box):
        if np.shape(planes) != space.shape:
            raise Flaw(f"An observation has the shape {np.shape(planes)}, not {space.shape}.")
        if not (inside := (space.low <= planes) & (planes <= space.high)).all():
            raise Flaw(f"An observation holds {np.asarray(planes)[~inside][0]}, outside {space}.")
    return planes


class RulesSide:
    """A compiled game as the search plays it, with every index checked and watched.

    With `read`, it takes up the position that this gives before each move, as a twin does.
    """

    def __init__(self, game: GameEnv, observes: bool) -> None:
        self.name, self.watch, self._game = type(game).__name__, Watch(), game
        self.read: Callable[[], State] | None = None
        self.changed_by_read, self.changed_by_play = set[str](), set[str]()  # fields, with `read`
        first = game.compiled_start()
        parts = {name: getattr(first.rules, name) for name in ("legal_moves", "play", "observe")}
        watched = {name: part and checked(part, self.watch) for name, part in parts.items()}
        self._rules = rules = dataclasses.replace(first.rules, **watched)
        self._planes: Any = first.planes if observes else None
        if observes and first.observer and first.rules.observe:
            self._planes = Observer(watched["observe"], *first.observer[1:]).planes
            self._planes = _naming(first.rules.observe, self._planes)
        self._first, self._state, self._rng = first, copy_state(first.state), Random()
        self._mask, self._dice = new_flags(len(first.mask)), Random()
        example = self._state.base, self._rng, self._mask, 0, 0
        self._advance = compile_for(rules.advance, *example).call
        policies = dict.fromkeys((rules.random_move, rules.knowledge.random_move))
        self._policies = [_callable(checked(each, self.watch)) for each in policies if each]

    def reset(self, seed: int, like: Moment | None) -> Moment:
        self._generator, self._turn = np.random.default_rng(seed), 0
        deals = type(self._game).deal is not GameEnv.deal

        def outcomes() -> Iterator[Moment]:
            for _ in range(DRAWS if deals and not self.read else 1):
                self._state.base[0] = self.read() if self.read else self._first.state
                if deals and not self.read:
                    self._game.deal(self._state, self._generator)
                yield self._play(-1)

        return _closest(outcomes(), like)

    def take_up(self) -> None:
        """Before the env moves."""
        if self.read:
            state = self.read()
            self.changed_by_read |= _changed_fields(self._state, state)
            self._state.base[0] = state

    def step(self, action: int, like: Moment | None) -> Moment:
        before, self._turn = copy_state(self._state), self._turn + 1

        def outcomes() -> Iterator[Moment]:
            for _ in range(DRAWS):
                self._state.base[0] = before
                self._rng.state = dice = self._seed()
                yield self._play(action)
                if self._rng.state == dice:
                    return

        outcome = _closest(outcomes(), like)
        if self.read:
            self.changed_by_play |= _changed_fields(before, self._state)
        return outcome

    def _seed(self) -> Any:
        return self._generator.bit_generator.random_raw()

    def _play(self, action: int) -> Moment:
        state, size, referee = self._state, len(self._first.mask), self._first.referee
        mover, _ = self._advance(state.base, self._rng, self._mask, size, action)
        for policy in self._policies if mover != GAME_OVER and self._mask.any() else ():
            self._dice.state = self._seed()
            drawn = policy(copy_state(state).base, self._dice)
            if not (0 <= drawn < size and self._mask[drawn]):
                raise Flaw(f"The game's random_move() returned {drawn}, which is illegal there.")
        if referee is not NO_REFEREE:
            referee.forbid(state.base, referee.history, self._turn, self._mask)
        rewards = (state["rewards"] * (action >= 0)).tolist()
        watchers = range(len(rewards) if self._planes else 0)
        seen = {player: np.array(self._planes(state, player)) for player in watchers}
        return Moment(mover, np.flatnonzero(self._mask[:size]).tolist(), rewards, seen)


def _changed_fields(before: State, after: State) -> set[str]:
    names = set(before.dtype.names) - {"player", "rewards"}
    return {name for name in names if before[name].tobytes() != after[name].tobytes()}


def _naming(users: Callable[..., object], call: Callable[..., Any]) -> Callable[..., Any]:
    """numba's own errors about shapes come with no line of the user's."""

    def named(*arguments: object) -> Any:
        try:
            return call(*arguments)
        except ValueError as error:
            raise Flaw(
                SourceLine.of(getattr(users, "py_func", users)).message(str(error))
            ) from error

    return named


def _callable(random_move: Callable[..., int]) -> Callable[[np.ndarray, Random], int]:
    @fixed_entry
    def draw_move(base: np.ndarray, rng: Random) -> int:
        return random_move(base[0], rng)

    return draw_move


def _closest(outcomes: Iterator[Moment], like: Moment | None) -> Moment:
    """The first outcome that agrees, or else the only one."""
    count = 0
    for count, outcome in enumerate(outcomes, 1):  # noqa: B007
        if like is None or not difference(outcome, like, ("", "")):
            return outcome
    if count == 1 or like is None:
        return outcome
    last = difference(outcome, like, ("the last of them", "the env"))
    raise Flaw(f"None of {count:,} draws of chance comes out as in the env. {last}")


def difference(one: Moment, other: Moment, names: tuple[str, str]) -> str | None:
    """The first way in which two positions differ, as a sentence."""

    def sentence(subject: str, own: object, theirs: object) -> str:
        return f"{subject} {own} in {names[0]}, and {theirs} in {names[1]}."

    if (one.mover == GAME_OVER) != (other.mover == GAME_OVER):
        words = ("is over", "goes on") if one.mover == GAME_OVER else ("goes on", "is over")
        return sentence("The game", *words)
    if one.mover != other.mover:
        return sentence("The mover is player", one.mover, other.mover)
    if one.rewards != other.rewards and not _is_close(one.rewards, other.rewards).all():
        return sentence("The rewards are", one.rewards, other.rewards)
    if one.legal != other.legal:
        action = min(set(one.legal) ^ set(other.legal))
        words = ("legal", "illegal") if action in one.legal else ("illegal", "legal")
        return sentence(f"Action {action} is", *words)
    for player in sorted(one.observations.keys() & other.observations.keys()):
        own, theirs = (_as_array(each.observations[player]) for each in (one, other))
        subject = f"Player {player}'s observation"
        if own.shape != theirs.shape and not own.size == theirs.size == 1:
            return sentence(f"{subject} has the shape", own.shape, theirs.shape)
        theirs = theirs.reshape(own.shape)
        if not np.array_equal(own, theirs) and not (close := _is_close(own, theirs)).all():
            at = tuple(np.argwhere(~close)[0].tolist())
            return sentence(f"{subject} at {list(at)} is", own[at], theirs[at])
    return None


def _is_close(own: ArrayLike, theirs: ArrayLike) -> np.ndarray:
    own, theirs = np.asarray(own), np.asarray(theirs)
    if "f" not in (own.dtype.kind, theirs.dtype.kind):
        return own == theirs
    return np.isclose(own, theirs, _TOLERANCE, _TOLERANCE, equal_nan=True)


def _as_array(observation: Any) -> np.ndarray:
    """The parts of a dict or a tuple are laid end to end."""
    if isinstance(observation, dict):
        observation = tuple(part for key, part in observation.items() if key != "action_mask")
    if isinstance(observation, tuple):
        return np.concatenate([np.zeros(0), *(_as_array(part).ravel() for part in observation)])
    return np.atleast_1d(observation)
