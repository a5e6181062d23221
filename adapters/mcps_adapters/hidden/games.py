"""Private games for the experiments: in the rules of a compiled game, or in copies of an env."""

import contextlib
import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

from mcps_adapters.copying.chance import Dice, global_generators
from mcps_adapters.copying.copies import HOOKS
from mcps_adapters.copying.files import file_guard
from mcps_adapters.copying.snapshot import Snapshot
from mcps_adapters.errors import CopyError
from mcps_adapters.hidden.shared import restoring
from mcps_adapters.hidden.streams import StreamDice, generator_of
from mcps_adapters.hidden.views import Turn, View
from mcps_adapters.reading import stock, turns
from mcps_adapters.reading.actions import numbering
from mcps_adapters.reading.layers import Env, base_of, definer, home_of
from mcps_adapters.reading.moves import find_mask, mask_source
from mcps_envs import GAME_OVER, GameEnv
from mcps_envs.native.compiler import compile_for
from mcps_envs.native.random import Random
from mcps_envs.rules import State, copy_state, new_flags

_LOCKS = type(threading.Lock()), type(threading.RLock())


class Saved(NamedTuple):
    """A position, from which any number of games can go on."""

    turn: Turn
    key: bytes  # the same for two positions that have the same state
    resume: Callable[[int], "Game"]  # with the chance of this seed


class Game(ABC):
    """Only the latest game may be played, as all of them use the global generators."""

    turn: Turn

    @abstractmethod
    def step(self, actions: Mapping[int, int]) -> None:
        """Play the action of each player who is to move."""

    @abstractmethod
    def reseed(self, seed: int) -> None: ...

    @abstractmethod
    def chance(self) -> object:
        """Something that changes whenever the game draws a random number."""

    @abstractmethod
    def save(self) -> Saved: ...

    @abstractmethod
    def observation(self, player: int) -> object:
        """What a player observes now, even if the game is over. It needs a game of turns."""


class Dealer(NamedTuple):
    """The ways to begin a game."""

    by_seed: Callable[[int], Game]
    by_stream: Sequence[Callable[[np.ndarray], Game]]  # of which at most some heed the stream


def compiled_dealer(env: GameEnv) -> Dealer:
    def deal(rng: np.random.Generator) -> Game:
        env.deal(state := copy_state(env.compiled_start().state), rng)
        return CompiledGame(env, state, None, 0)

    return Dealer(
        lambda seed: deal(np.random.default_rng(seed)), [lambda stream: deal(generator_of(stream))]
    )


class CompiledGame(Game):
    def __init__(self, env: GameEnv, state: State, turn: Turn | None, seed: int) -> None:
        first = env.compiled_start()
        self._env, self._state, self._rng = env, copy_state(state), Random()
        self._mask = (flags := new_flags(len(first.mask)))[: len(first.mask)]
        fixed = self._state.base, self._rng, flags, len(first.mask)
        self._advance = functools.partial(compile_for(first.rules.advance, *fixed, 0).call, *fixed)
        self.reseed(seed)
        self.turn = turn or self._play(-1)

    def step(self, actions: Mapping[int, int]) -> None:
        self.turn = self._play(*actions.values())

    def reseed(self, seed: int) -> None:
        self._rng.state = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]

    def chance(self) -> object:
        return self._rng.state

    def save(self) -> Saved:
        state = copy_state(self._state)
        resume = functools.partial(CompiledGame, self._env, state, self.turn)
        return Saved(self.turn, state.tobytes(), resume)

    def observation(self, player: int) -> object:
        return self._env.planes(self._state, player)

    def _play(self, action: int) -> Turn:
        player, has_earned = self._advance(action)
        rewards = (self._state["rewards"] * has_earned).tolist()
        if player == GAME_OVER:
            return Turn({}, rewards)
        legal = np.flatnonzero(self._mask).tolist()
        return Turn({player: View.of(self.observation(player), None, legal)}, rewards)


@contextlib.contextmanager
def copying_dealer(env: Env) -> Iterator[Dealer]:
    """It resets copies of the env, and afterwards puts back all that they share with it."""
    real, streams = _Frozen(env, dice := Dice()), StreamDice()
    dice.borrow_from_modules(real.envs)
    streams.lent, streamed = dice.lent, _Frozen(env, streams)

    def by_seed(seed: int) -> Game:
        return CopiedGame(copy := real.thaw(seed), dice).begin(stock.reset(copy, seed))

    def by_stream(way: int, stream: np.ndarray) -> Game:
        copy = streamed.thaw(0)
        streams.load(stream)
        return CopiedGame(copy, streams).begin(copy.reset(seed=streams.seeds(stream)[way]))

    with global_generators.borrowed(dice.lent), restoring(real.envs), file_guard.held():
        try:
            yield Dealer(by_seed, [functools.partial(by_stream, way) for way in range(4)])
        finally:
            real.thaw(0)  # whose hooks bring back any state outside the env


class _Frozen:
    """A snapshot of an env, with the state from its hooks if it has any."""

    def __init__(self, env: Env, dice: Dice) -> None:
        hooked, self._dice = definer(env, *HOOKS), dice
        state = None if hooked is None else hooked.clone_state()
        self._snapshot = Snapshot((env, hooked), dice, lenient=True)
        self._state = Snapshot(state, dice, lenient=True)
        self.envs, self.key = self._snapshot.envs, self._snapshot.frozen + self._state.frozen
        if not all(isinstance(each, _LOCKS) for each in self._snapshot.handles):
            raise CopyError("A copy would share a native object, which its reset could spoil.")

    def thaw(self, seed: int) -> Any:
        copy, hooked = self._snapshot.thaw()
        if hooked is not None:
            hooked.restore_state(self._state.thaw())
        self._dice.reseed(lambda: seed, () if hooked is None else self._dice.strangers_in(copy))
        return copy


class CopiedGame(Game):
    def __init__(self, env: Any, dice: Dice) -> None:
        self.env, self._dice, self._is_gym = env, dice, isinstance(env, gymnasium.Env)
        self._agents = [None] if self._is_gym else list(env.possible_agents)
        spaces = [env.action_space] if self._is_gym else map(env.action_space, self._agents)
        self._numberings = [*map(numbering, spaces)]
        # An info may hold the very secret, for debugging. Ours tell the seat and the opponent.
        self._tells = home_of(base_of(env).step) == "mcps_agents"

    def begin(self, reset: Any) -> "CopiedGame":
        """Take up what `reset` has returned."""
        if self._is_gym:
            self._show({None: reset}, {})
        elif isinstance(self.env, ParallelEnv):
            self._show({a: (reset[0][a], reset[1].get(a)) for a in self.env.agents}, {})
        else:
            self._show_mover({})
        return self

    def step(self, actions: Mapping[int, int]) -> None:
        env = self.env
        moves = {self._agents[p]: self._numberings[p].action(index) for p, index in actions.items()}
        if self._is_gym:
            observation, reward, terminated, truncated, info = env.step(moves[None])
            self._show(
                {} if terminated or truncated else {None: (observation, info)}, {None: reward}
            )
        elif isinstance(env, ParallelEnv):
            observations, rewards, terminations, truncations, infos = env.step(moves)
            live = turns.live_agents(env, terminations, truncations)
            self._show({agent: (observations[agent], infos.get(agent)) for agent in live}, rewards)
        else:
            self._show_mover(turns.play(env, *moves.values()))

    def reseed(self, seed: int) -> None:
        self._dice.reseed(lambda: seed, self._dice.strangers_in(self.env) if self._hooked else ())

    def chance(self) -> object:
        return self._dice.fingerprint()

    def save(self) -> Saved:
        dice, turn = Dice(), self.turn
        dice.lent, frozen = self._dice.lent, _Frozen(self.env, dice)

        def resume(seed: int) -> Game:
            game = CopiedGame(frozen.thaw(seed), dice)
            game.turn = turn
            return game

        return Saved(turn, frozen.key, resume)

    def observation(self, player: int) -> object:
        return self.env.observe(self._agents[player])

    @property
    def _hooked(self) -> bool:
        return definer(self.env, *HOOKS) is not None

    def _show_mover(self, gains: Mapping[Any, float]) -> None:
        if turns.is_out(self.env):
            self._show({}, gains)
        else:
            observation, *_, info = self.env.last()
            self._show({self.env.agent_selection: (observation, info)}, gains)

    def _show(self, seen: Mapping[Any, tuple[object, object]], gains: Mapping[Any, float]) -> None:
        views = {}
        for agent, (observation, info) in seen.items():
            player, mask = self._agents.index(agent), find_mask(observation, info)
            if mask is None and self._is_gym and (source := mask_source(self.env)):
                mask = source()
            views[player] = View.of(
                observation, info if self._tells else None, self._numberings[player].allowed(mask)
            )
        self.turn = Turn(views, [float(np.sum(gains.get(agent, 0))) for agent in self._agents])
