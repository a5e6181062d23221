"""Trial games: in the rules of a compiled game, or in copies of an env.

They seed the global generators and reset copies, so they belong in a throw-away process.
"""

import contextlib
import functools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from mcps_adapters.copying.chance import Dice
from mcps_adapters.copying.containment.footprint import footprint_of
from mcps_adapters.copying.containment.reach import PLAYING, Reach
from mcps_adapters.copying.containment.variables import Variable
from mcps_adapters.copying.copies import HOOKS
from mcps_adapters.copying.snapshot import Snapshot, frozen_or_none, uncopyable
from mcps_adapters.errors import CopyError
from mcps_adapters.hidden import attributes
from mcps_adapters.hidden.attributes import Path
from mcps_adapters.hidden.secrets import Cover
from mcps_adapters.hidden.trials.streams import StreamDice, generator_of, replace_entropy
from mcps_adapters.hidden.trials.views import Turn, View
from mcps_adapters.reading import stock, turns
from mcps_adapters.reading.actions import Numbering, numbering
from mcps_adapters.reading.layers import Env, definer
from mcps_adapters.reading.moves import find_mask, mask_source
from mcps_envs import GAME_OVER, GameEnv
from mcps_envs.native.compiler import compile_for
from mcps_envs.native.random import Random
from mcps_envs.rules import State, copy_state, new_flags


class Saved(NamedTuple):
    """A position, from which any number of games can go on."""

    turn: Turn
    key: bytes  # the same only for two positions that have the same state
    resume: Callable[[int], "Game"]  # with the chance of this seed


class Game(ABC):
    """Only the latest game may be played, as all of them use the global generators."""

    turn: Turn
    env: Any
    observes = True  # whether the env can be asked at any time what its mover observes

    @abstractmethod
    def step(self, actions: Mapping[int, int]) -> None:
        """Play the action of each player who is to move."""

    @abstractmethod
    def reseed(self, seed: int) -> None: ...

    @abstractmethod
    def redraw(self, cover: Cover, rng: np.random.Generator) -> None:
        """As a search with this cover does before each playout."""

    @abstractmethod
    def chance(self) -> object:
        """Something that changes whenever the game draws a random number."""

    @abstractmethod
    def save(self) -> Saved: ...

    @abstractmethod
    def observation(self, player: int) -> object:
        """What a player observes now, even if it is not their turn. It needs a game of turns."""

    @abstractmethod
    def table(self, deep: bool = False) -> dict[Path, Any]:
        """The state, as `attributes.table` gives it."""

    def digests(self, deep: bool = False) -> dict[Path, Hashable]:
        return {path: attributes.digest(each) for path, each in self.table(deep).items()}


class Dealer(NamedTuple):
    """The ways to begin a game."""

    by_seed: Callable[[int], Game]
    by_stream: Sequence[Callable[[np.ndarray], Game]]  # of which at most some heed the stream


def tame_the_process() -> None:
    """Let no env wait, and let the operating system's entropy follow the game's chance."""
    time.sleep = lambda seconds: None
    replace_entropy()


def compiled_dealer(env: GameEnv) -> Dealer:
    def deal(rng: np.random.Generator) -> Game:
        env.deal(state := copy_state(env.compiled_start().state), rng)
        return CompiledGame(env, state, None, 0)

    return Dealer(
        lambda seed: deal(np.random.default_rng(seed)), (lambda stream: deal(generator_of(stream)),)
    )


class CompiledGame(Game):
    def __init__(self, env: GameEnv, state: State, turn: Turn | None, seed: int) -> None:
        first = env.compiled_start()
        self.env, self._state, self._rng = env, copy_state(state), Random()
        self._mask = (flags := new_flags(len(first.mask)))[: len(first.mask)]
        fixed = self._state.base, self._rng, flags, len(first.mask)
        self._advance = functools.partial(compile_for(first.rules.advance, *fixed, 0).call, *fixed)
        self.reseed(seed)
        self.turn = turn or self._play(-1)

    def step(self, actions: Mapping[int, int]) -> None:
        self.turn = self._play(*actions.values())

    def reseed(self, seed: int) -> None:
        self._rng.state = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]

    def redraw(self, cover: Cover, rng: np.random.Generator) -> None:
        if cover.redraws:
            self.env.compiled_start().rules.redraw(self._state.base, *self.turn.views, self._rng)

    def chance(self) -> object:
        return self._rng.state

    def save(self) -> Saved:
        state = copy_state(self._state)
        resume = functools.partial(CompiledGame, self.env, state, self.turn)
        return Saved(self.turn, state.tobytes(), resume)

    def observation(self, player: int) -> object:
        try:
            return self.env.planes(self._state, player)
        except NotImplementedError:  # a game that is only searched need draw none
            return 0

    def table(self, deep: bool = False) -> dict[Path, Any]:
        return {("", name): self._state[name] for name in self._state.dtype.names}

    def _play(self, action: int) -> Turn:
        player, has_earned = self._advance(action)
        rewards = (self._state["rewards"] * has_earned).tolist()
        if player == GAME_OVER:
            return Turn({}, rewards)
        legal = np.flatnonzero(self._mask).tolist()
        return Turn({player: View.of(self.observation(player), legal)}, rewards)


_DEALS = 3  # that are made to see which variables they change
_variables: list[Variable] = []  # outside the env, which every `Frozen` of this process carries


def carry_variables(env: Env) -> None:
    """Count as a part of the game the globals and class attributes that deals or moves change."""
    footprint, variables = footprint_of(env), Reach(env, (*PLAYING, "reset")).variables
    changed = {*footprint.state} if footprint else set()
    variables += footprint.state if footprint else []  # which may have a library's too
    before = {each: was for each in variables if (was := frozen_or_none(each.get()))}
    for seed in range(_DEALS if before else 0):
        with contextlib.suppress(Exception):  # its `reset` may need options
            stock.reset(Frozen(env, Dice()).thaw(seed), seed)
        changed.update(each for each in before if frozen_or_none(each.get()) != before[each])
    _variables[:] = [each for each in before if each in changed]


class Frozen:
    """A snapshot of an env, with the state from its hooks. `source` is the dice of a copy."""

    def __init__(self, env: Env, dice: Dice, source: Dice | None = None) -> None:
        hooked, self.dice = definer(env, *HOOKS), dice
        self.numberings: Sequence[Numbering] = ()
        values = [variable.get() for variable in _variables]
        try:
            self._snapshot = Snapshot((env, hooked, values), dice, lenient=True, copied=values)
            if hooked is not None:
                self._snapshot.thaw()
        except CopyError:
            if hooked is None:
                raise
            stuck = [vars(layer)[name] for layer, name in uncopyable(hooked, {}, lenient=True)]
            given = {id(value): value for value in stuck}
            self._snapshot = Snapshot((env, hooked, values), dice, given, True, values)
        self.key = self._snapshot.frozen
        if hooked is not None:
            self._state = Snapshot(hooked.clone_state(), dice, lenient=True)
            self.key += self._state.frozen
        if source is None:
            dice.borrow_from_modules(self._snapshot.envs)
        else:
            dice.lent = source.lent

    def thaw(self, seed: int | None) -> Any:
        """Without a seed it is quicker, and the copy's chance is left as it comes."""
        copy, hooked, values = self._snapshot.thaw()
        for variable, value in zip(_variables, values, strict=True):
            variable.set(value)
        if hooked is not None:
            hooked.restore_state(self._state.thaw())
        if seed is not None:
            self.dice.reseed(_seeds(seed), () if hooked is None else self.dice.strangers_in(copy))
        return copy

    def game(self, seed: int | None) -> "CopiedGame":
        """One that has yet to `begin`, or to be told its turn."""
        game = CopiedGame(self.thaw(seed), self.dice, self.numberings)
        self.numberings = game.numberings
        return game


def copying_dealer(env: Env, options: dict[str, Any] | None = None) -> Dealer:
    """It resets copies of the env, with these options."""
    given = {"options": options} if options else {}
    seeded, streamed = Frozen(env, Dice()), Frozen(env, streams := StreamDice())

    def by_seed(seed: int) -> Game:
        game = seeded.game(seed)
        return game.begin(stock.reset(game.env, seed, **given))

    def by_stream(way: int, stream: np.ndarray) -> Game:
        game = streamed.game(None)
        with streams.loaded(stream):
            return game.begin(game.env.reset(seed=streams.seed(way, stream), **given))

    return Dealer(by_seed, tuple(functools.partial(by_stream, way) for way in range(streams.WAYS)))


class CopiedGame(Game):
    def __init__(self, env: Any, dice: Dice, numberings: Sequence[Numbering] = ()) -> None:
        self.env, self._dice, self._is_gym = env, dice, isinstance(env, gymnasium.Env)
        self.agents = [None] if self._is_gym else list(env.possible_agents)
        spaces = [env.action_space] if self._is_gym else map(env.action_space, self.agents)
        self.numberings = numberings or [*map(numbering, spaces)]
        self.observes = isinstance(env, AECEnv)
        self._has_masks = self._is_gym and mask_source(env) is not None

    def begin(self, reset: Any = None) -> "CopiedGame":
        """Take up what `reset` has returned, if that is known. An AEC env is asked instead."""
        if self._is_gym:
            self._show({None: reset or (None, None)}, {})
        elif isinstance(self.env, ParallelEnv):
            observations, infos = reset or ({}, {})
            self._show({a: (observations.get(a), infos.get(a)) for a in self.env.agents}, {})
        else:
            self._show_mover({})
        return self

    def step(self, actions: Mapping[int, int]) -> None:
        env = self.env
        moves = {self.agents[p]: self.numberings[p].action(index) for p, index in actions.items()}
        if self._is_gym:
            observation, reward, terminated, truncated, info = env.step(moves[None])
            seen = {} if terminated or truncated else {None: (observation, info)}
            self._show(seen, {None: reward})
        elif isinstance(env, ParallelEnv):
            observations, rewards, terminations, truncations, infos = env.step(moves)
            live = turns.live_agents(env, terminations, truncations)
            self._show({agent: (observations[agent], infos.get(agent)) for agent in live}, rewards)
        else:
            self._show_mover(turns.play(env, *moves.values()))

    def reseed(self, seed: int) -> None:
        is_hooked = definer(self.env, *HOOKS) is not None
        self._dice.reseed(_seeds(seed), self._dice.strangers_in(self.env) if is_hooked else ())

    def redraw(self, cover: Cover, rng: np.random.Generator) -> None:
        if cover.redraw:
            cover.redraw(self.env, rng)

    def chance(self) -> object:
        return self._dice.fingerprint()

    def save(self) -> Saved:
        frozen, turn = Frozen(self.env, Dice(), self._dice), self.turn
        frozen.numberings = self.numberings

        def resume(seed: int) -> Game:
            game = frozen.game(seed)
            game.turn = turn
            return game

        return Saved(turn, frozen.key, resume)

    def observation(self, player: int) -> object:
        return self.env.observe(self.agents[player])

    def table(self, deep: bool = False) -> dict[Path, Any]:
        return attributes.table(self.env, deep=deep)

    def _show_mover(self, gains: Mapping[Any, float]) -> None:
        if turns.is_out(self.env):
            self._show({}, gains)
        else:
            observation, *_, info = self.env.last()
            self._show({self.env.agent_selection: (observation, info)}, gains)

    def _show(self, seen: Mapping[Any, tuple[object, object]], gains: Mapping[Any, float]) -> None:
        """Of an info only the mask counts as seen, as the rest may be the secret, for debugging."""
        views = {}
        for agent, (observation, info) in seen.items():
            player, mask = self.agents.index(agent), find_mask(observation, info)
            if mask is None and self._has_masks:
                mask = mask_source(self.env)()  # type: ignore[misc]
            views[player] = View.of(observation, self.numberings[player].allowed(mask))
        self.turn = Turn(views, [_total(gains.get(agent, 0)) for agent in self.agents])


def _seeds(seed: int) -> Callable[[], int]:
    """Each generator gets another, or two of them would draw the same numbers."""
    return iter(range(seed * 1_009, 2**63)).__next__


def _total(reward: Any) -> float:
    if isinstance(reward, int | float):
        return reward
    return float(np.sum([*reward.values()] if isinstance(reward, Mapping) else reward))
