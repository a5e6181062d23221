"""The Gymnasium vector env in which many learners face an opponent."""

import copy
import functools
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector.utils import batch_space, create_empty_array, iterate
from numpy.typing import ArrayLike
from pettingzoo import AECEnv, ParallelEnv

from mcps_adapters.compiled.boards import Boards, bytes_for_a_game, compiled_form
from mcps_adapters.views import arrays_of
from mcps_agents.jobs.threads import one_at_a_time
from mcps_agents.play.games import make_game
from mcps_agents.play.observations import discrete
from mcps_agents.rl.env import DEFAULT_OPPONENT, OpponentEnv, check_options
from mcps_agents.rl.opposition import seats_to_draw
from mcps_agents.rl.roster import Opponent, Roster
from mcps_agents.rl.vector.all_seats import ALL, AllSeatsEnv
from mcps_agents.rl.vector.compiled import CompiledEpisodes
from mcps_agents.rl.vector.looped import Env, LoopedEpisodes
from mcps_agents.rl.vector.opponents import needs_env
from mcps_agents.rl.vector.results import REST, START, STEP, Options, Results
from mcps_envs import GAMES, GameEnv, checks

if TYPE_CHECKING:
    from mcps_agents.rl.vector.sb3 import SB3Env

Game: TypeAlias = str | AECEnv | ParallelEnv | Callable[[], AECEnv | ParallelEnv]
Seeds = int | Sequence[int | None] | None

NEXT_STEP, SAME_STEP, DISABLED = MODES = "NextStep", "SameStep", "Disabled"
MOST_THREADS = 256
_LEAST_ENV_BYTES = 16_384  # of a Python env with its opponent
_SLOT_BYTES = 256  # of a slot's counters and flags
_COPIES = 6  # of an observation and a mask: ours, the caller's, and four in the space of a batch
_BUSY = "This vector env is in the middle of another call."


class OpponentVectorEnv(gymnasium.vector.VectorEnv):
    """`num_envs` of `OpponentEnv`, stepped together in machine code. See docs/rl.md.

    Args:
        game: A game's text, such as `"hex:board_size=7"`, an AEC env, or a function that makes one.
        opponent: As for `OpponentEnv`, like the next two. Give a network as a `BatchPolicy`.
        seat: It can also be `"all"`, for self-play with no opponent.
        threads: How many share the games. The episodes are the same for any number.
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or its value.
    """

    def __init__(
        self,
        game: Game,
        num_envs: int,
        *,
        opponent: Opponent = DEFAULT_OPPONENT,
        seat: str | int = "random",
        opening_moves: int = 0,
        threads: int = 1,
        autoreset_mode: Enum | str = NEXT_STEP,
    ) -> None:
        self.num_envs = count = checks.integer("num_envs", num_envs, 1, 2**62)
        threads = min(checks.integer("threads", threads, 1, MOST_THREADS), count)
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        self._mode = checks.one_of("autoreset_mode", mode, MODES)
        self.autoreset_mode = getattr(gymnasium.vector, "AutoresetMode", str)(mode)  # from 1.1
        self.metadata = {"render_modes": [], "autoreset_mode": self.autoreset_mode}

        self._has_all_seats = isinstance(seat, str) and seat == ALL
        if opponent is not DEFAULT_OPPONENT:
            self._require_opponent("An opponent")
        make = _env_maker(game, seat, opening_moves)
        one = make("random")
        self._sample = one.game
        self.single_observation_space = observations = one.observation_space
        self.single_action_space = actions = discrete(one.action_space)
        self._first_action, self._num_actions = int(actions.start), int(actions.n)
        form = compiled_form(one.game) if isinstance(observations, spaces.Box) else None
        self._check_memory(bytes_for_a_game(form[0]) if form else _LEAST_ENV_BYTES)
        self.observation_space = batch_space(observations, count)
        self.action_space = batch_space(actions, count)

        names = list(one.game.possible_agents)
        self._results = results = Results(count, observations, self._num_actions, len(names))
        self._looped, self._compiled = LoopedEpisodes(make, results, observations), None
        if form:
            seats = (
                None if self._has_all_seats else [*map(names.index, seats_to_draw(one.game, seat))]
            )
            boards = Boards(*form, count)
            self._compiled = CompiledEpisodes(
                one.game, boards, results, seats, opening_moves, threads
            )
        self._is_looped = np.zeros(count, bool)  # [slot], for the episode under way
        self._everyone, self._no_actions = np.ones(count, bool), np.zeros(count, np.int64)
        self._playing = self._is_seeded = self._has_looped = False
        self._choose(Roster("random" if self._has_all_seats else opponent, one.game))

    @property
    def opponent(self) -> Opponent:
        """The opponent as it was given. Assigning to it is `set_opponent`."""
        return self._roster.opponent

    @opponent.setter
    def opponent(self, opponent: Opponent) -> None:
        self.set_opponent(opponent)

    @one_at_a_time(_BUSY)
    def set_opponent(self, opponent: Opponent) -> None:
        """Face `opponent` in each env from its next episode on."""
        self._require_opponent("An opponent")
        self._choose(Roster(opponent, self._sample))

    def action_masks(self) -> np.ndarray:
        """A bool for each env and action: whether the learner may take it now."""
        self._require_reset()
        return self._results.masks != 0

    def as_sb3(self) -> "SB3Env":
        """This env as a `VecEnv` of Stable-Baselines3, which must be installed."""
        from mcps_agents.rl.vector.sb3 import SB3Env

        self._require_opponent("Stable-Baselines3, which learns as one player,")
        return SB3Env(self)

    def reset(self, *, seed: Seeds = None, options: Options = None) -> tuple[Any, dict[str, Any]]:
        """Begin new episodes: in all envs, or in those that `options["reset_mask"]` flags."""
        options = dict(options or {})
        starting = self._checked_reset_mask(options.pop("reset_mask", self._everyone))
        slots = starting.nonzero()[0].tolist() if options else []
        return self.reset_each(starting, seed, dict.fromkeys(slots, options))

    @one_at_a_time(_BUSY)
    def reset_each(
        self, starting: np.ndarray, seed: Seeds, options: Mapping[int, Options]
    ) -> tuple[Any, dict[str, Any]]:
        """Internal: `reset` the envs that `starting` flags, each with its own options, if any."""
        if self._compiled and isinstance(self._sample.unwrapped, GameEnv):
            options = {}  # a `GameEnv` has none
        elif options:
            self._start_looping("only the env itself knows the options of its reset.")
            self._looped.choose(self._roster.opponent)
        self._follow_league()
        self._seed(seed, starting)
        self._play(np.where(starting, START, REST), self._no_actions, options)
        return self._observations(), self._info(starting)

    @one_at_a_time(_BUSY)
    def step(
        self, actions: ArrayLike
    ) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        self._require_reset()
        results = self._results
        over = results.terminated | results.truncated
        if self._mode == DISABLED and over.any():
            raise ResetNeeded(f"The episode of env {over.argmax()} is over: reset it first.")
        self._follow_league()
        self._play(np.where(over, START, STEP), self._checked_actions(actions, over), {})
        outcome = results.rewards.copy(), results.terminated.copy(), results.truncated.copy()
        final = self._autoreset() if self._mode == SAME_STEP else {}
        return self._observations(), *outcome, self._info(self._everyone) | final

    def close_extras(self, **kwargs: object) -> None:
        if hasattr(self, "_looped"):  # Gymnasium closes even an env whose constructor raised
            self._looped.close()

    def __getstate__(self) -> NoReturn:
        raise TypeError("An OpponentVectorEnv cannot be copied or pickled. Make another.")

    def _check_memory(self, game_bytes: int) -> None:
        arrays = arrays_of(create_empty_array(self.single_observation_space, 1))
        seen = sum(array.nbytes for array in arrays) + self._num_actions
        checks.fits_in_memory("num_envs", self.num_envs, game_bytes + _COPIES * seen + _SLOT_BYTES)

    def _choose(self, roster: Roster) -> None:
        compiled = self._compiled
        slow = [agent for agent in roster.agents if not compiled or needs_env(agent, self._sample)]
        if slow:
            self._start_looping(
                f"{type(slow[0]).__name__} needs a Python env. A network can be a BatchPolicy."
                if compiled
                else "the game is not compiled, or a wrapper or subclass changes it."
            )
            self._looped.choose(roster.opponent)
        elif compiled:
            compiled.choose(roster)
        self._roster, self._members, self._starts_looped = roster, roster.members, bool(slow)

    def _follow_league(self) -> None:
        if (roster := self._roster).keeps_score:
            roster.update()
            if roster.members is not self._members:
                self._choose(roster)
            elif self._compiled and not self._starts_looped:
                self._compiled.weigh(roster.chances)

    def _require_opponent(self, subject: str) -> None:
        if self._has_all_seats:
            raise ValueError(
                f'{subject} does not go with seat="all": the learner makes every move.'
            )

    def _start_looping(self, cause: str) -> None:
        if self._has_looped:
            return
        self._check_memory(_LEAST_ENV_BYTES)
        warnings.warn(f"OpponentVectorEnv steps its games one by one, as {cause}", stacklevel=4)
        self._has_looped = True

    def _require_reset(self) -> None:
        if not self._playing:
            raise ResetNeeded("No episodes are in progress: call reset() for all envs.")

    def _checked_reset_mask(self, mask: ArrayLike) -> np.ndarray:
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must be an array of {self.num_envs:,} bools.")
        if not mask.all():
            self._require_reset()
        return mask

    def _checked_actions(self, chosen: ArrayLike, over: np.ndarray) -> np.ndarray:
        """The actions, counted from 0."""
        given = checks.integers("The actions", chosen, self.num_envs)
        first, count = self._first_action, self._num_actions
        if given.min() < first or given.max() >= first + count:
            slot = ((given < first) | (given >= first + count)).argmax()
            checks.integer(f"The action of env {slot}", given[slot], first, first + count - 1)
        actions = given.astype(np.int64) - first
        if self._compiled and not self._compiled.forfeit:
            is_legal = over | (self._results.masks[np.arange(self.num_envs), actions] != 0)
            if not is_legal.all():
                slot = is_legal.argmin()
                raise ValueError(f"Action {given[slot]} is illegal in env {slot}.")
        return actions

    def _seed(self, seed: Seeds, starting: np.ndarray) -> None:
        """Env `i` gets `seed + i`, or `seed[i]`. Without one it draws on where it left off."""
        count, is_given = self.num_envs, starting.copy()
        if seed is None:
            seeds, is_given[:] = np.zeros(count, np.uint64), False
        elif isinstance(seed, list | tuple | range | np.ndarray) and np.ndim(seed):
            if len(seed) != count:
                raise ValueError(f"Expected one seed or {count:,}, not {len(seed):,}.")
            seeds = np.array([0 if one is None else _checked_seed(one) for one in seed], np.uint64)
            is_given &= [one is not None for one in seed]
        else:
            super().reset(seed=(first := _checked_seed(seed)))
            seeds = np.uint64(first) + np.arange(count, dtype=np.uint64)
        if not self._is_seeded and starting.all():
            seeds = np.where(is_given, seeds, np.random.PCG64().random_raw(count))
            is_given, self._is_seeded = starting, True
        if (slots := is_given.nonzero()[0]).size:
            self._looped.seed(slots, seeds[slots])
            if self._compiled:
                self._compiled.seed(slots, seeds[slots])

    def _play(
        self, orders: np.ndarray, actions: np.ndarray, options: Mapping[int, Options]
    ) -> None:
        self._playing = False  # after an error, some games have moved and others have not
        if self._has_looped:
            self._results.more_info.clear()
            self._is_looped[orders == START] = self._starts_looped
            self._is_looped[list(options)] = True
            self._looped.play(np.where(self._is_looped, orders, REST), actions, options)
            orders = np.where(self._is_looped, REST, orders)
        if self._compiled:
            self._compiled.play(orders, actions)
        self._playing = True

    def _autoreset(self) -> dict[str, Any]:
        """Replace the episodes that are over, and return what the info tells of their ends."""
        results = self._results
        over = results.terminated | results.truncated
        if not over.any():
            return {}
        seen, slots = np.full(self.num_envs, None), over.nonzero()[0].tolist()
        batch = results.observations
        rows = batch if type(batch) is np.ndarray else list(iterate(self.observation_space, batch))
        for slot in slots:
            seen[slot] = _copy(rows[slot])
        info, going_on = self._info(over), dict(results.more_info)
        self._play(np.where(over, START, REST), self._no_actions, {})
        results.more_info = going_on | results.more_info
        present = {"_final_obs": over, "_final_info": over.copy()}
        return {"final_obs": seen, "final_info": info, **present}

    def _observations(self) -> Any:
        return _copy(self._results.observations)

    def _info(self, present: np.ndarray) -> dict[str, Any]:
        """As Gymnasium batches infos: `info["_key"]` flags the envs that have `key`."""
        results = self._results
        info: dict[str, Any] = {}
        for slot, more in results.more_info.items():
            if present[slot]:
                self._add_info(info, more, slot)
        columns = {"action_mask": results.masks, "seat": results.seats}
        if self._has_all_seats:
            columns |= {"rewards": results.all_rewards}
        else:
            columns |= {"opponent": results.opponents, "opponent_name": results.names}
        for key, column in columns.items():
            info[key], info[f"_{key}"] = column.copy(), present.copy()
        return info


def make_vector_env(game: str, num_envs: int, **options: Any) -> OpponentVectorEnv:
    """What `gymnasium.make_vec` calls. The options are the vector env's and the game's."""
    names = checks.option_names(OpponentVectorEnv)
    check_options(game, options, names)
    if options.get("render_mode") is not None:
        raise ValueError('To render the games, pass vectorization_mode="sync".')
    own = {name: options.pop(name) for name in names if name in options}
    return OpponentVectorEnv(functools.partial(GAMES[game], **options), num_envs, **own)


def _copy(observation: object) -> Any:
    return observation.copy() if type(observation) is np.ndarray else copy.deepcopy(observation)


def _checked_seed(seed: object) -> int:
    return checks.integer("seed", seed, 0, 2**64 - 1)


def _env_maker(game: Game, seat: str | int, opening_moves: int) -> Callable[[Opponent], Env]:
    """A function that makes one env of the vector, given its opponent."""
    made: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def make(opponent: Opponent) -> Env:
        env = make_game(game)
        if id(getattr(env, "unwrapped", env)) in made:  # it was given, and not made anew
            env = copy.deepcopy(env)
        opposed: Env
        if isinstance(seat, str) and seat == ALL:
            opposed = AllSeatsEnv(env, opening_moves)
        else:
            opposed = OpponentEnv(env, opponent, seat=seat, opening_moves=opening_moves)
        made[id(env.unwrapped)] = env.unwrapped
        return opposed

    return make
