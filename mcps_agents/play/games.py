"""Making the game that a user names, and playing any env as a contest of two sides."""

import importlib
import pkgutil
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
import pettingzoo.classic
from pettingzoo.utils.conversions import parallel_to_aec

import mcps_envs
from mcps_adapters.openspiel.env import SpielEnv
from mcps_adapters.openspiel.loading import load_game
from mcps_adapters.openspiel.states import is_spiel
from mcps_adapters.reading import stock, turns
from mcps_adapters.reading.actions import Combinations, Numbering, numbering
from mcps_adapters.reading.moves import RememberMask, find_mask, mask_source, open_actions
from mcps_agents.gymnasium_ids import GYMNASIUM_IDS
from mcps_agents.play.observations import view
from mcps_agents.search.result import SearchResult
from mcps_agents.specs import is_import_path, load, openspiel_part, parse_spec, read_move
from mcps_envs import checks


def make_game(game: Any, **overrides: Any) -> Any:
    """An env from its name or import path with options, from a factory, or the env itself."""
    env = _make(game, overrides)
    if is_spiel(env, "Game"):  # from a factory
        return SpielEnv(env)
    if isinstance(env, pettingzoo.ParallelEnv):
        return parallel_to_aec(env)
    if isinstance(env, gymnasium.Env) and mask_source(env) is None:
        return env if find_mask(*env.reset(seed=0)) is None else RememberMask(env)
    return env


def full_name(env: Any) -> str:
    """The text that makes one of our games, with every option that decides its rules."""
    return f"{env.name}:" + ",".join(f"{key}={value}" for key, value in env.settings.items())


def _make(game: Any, overrides: dict[str, Any]) -> Any:
    options: dict[str, Any] = {}
    if isinstance(game, str):
        name, text = game.partition(":")[0].strip(), game.strip()
        for part in GYMNASIUM_IDS.keys() & text.split(":"):
            raise ValueError(
                f"In {part} each player would face the env's own opponent. "
                f"To play each other, use {GYMNASIUM_IDS[part]}."
            )
        if (spiel := openspiel_part(text)) is not None:
            return SpielEnv(load_game(*parse_spec(spiel)), **overrides)
        if name.lower() in mcps_envs.GAMES or not is_import_path(text):
            return _make_named(name, parse_spec(text)[1] | overrides)
        game, options = load(text)
    if isinstance(game, pettingzoo.AECEnv | pettingzoo.ParallelEnv | gymnasium.Env):
        return game
    if is_spiel(game, "Game"):
        return SpielEnv(game, **overrides)
    factory = game if callable(game) else getattr(game, "env", None)  # a PettingZoo module
    if factory is None:
        raise TypeError(f"A game is a name, an env or a function that makes one, not {game!r}.")
    return factory(**options | overrides)


def _make_named(name: str, options: dict[str, Any]) -> Any:
    if name.lower() in mcps_envs.GAMES:
        return mcps_envs.make(name.lower(), **options)
    registry = getattr(pettingzoo, "aec_registry", {})  # it came with PettingZoo 1.27
    if name in registry:
        return pettingzoo.make("aec", name, **options)
    if name in gymnasium.registry:
        return gymnasium.make(name, **options)
    classics = [m.name for m in pkgutil.iter_modules(pettingzoo.classic.__path__) if "_v" in m.name]
    module = name.removeprefix("classic/").replace("-", "_")
    if module not in classics:
        known = [*mcps_envs.GAMES, *classics]
        raise checks.unknown(
            "game", name, known + get_close_matches(name, gymnasium.registry, 1, 0.8)
        )
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return importlib.import_module(f"pettingzoo.classic.{module}").env(**options)


class Table:
    """One game in progress between side 0, which has the first seat, and side 1.

    With more than two seats the sides take them alternately, and a side's return is the mean over
    its seats. An env for one is played by side 0 and then, from the same seed, by side 1.
    """

    def __init__(self, env: Any, seed: int, max_moves: float = np.inf) -> None:
        if not isinstance(env, pettingzoo.AECEnv | gymnasium.Env):
            raise TypeError(f"A game must be a PettingZoo or Gymnasium env, not {env!r}.")
        self.env: Any = env
        self.seed, self.max_moves = seed, max_moves
        self.aec = isinstance(env, pettingzoo.AECEnv)
        self._seats: list[Any] = list(getattr(env, "possible_agents", [None]))
        self.solo = len(self._seats) == 1
        self.actions: list[int] = []
        self.moves: list[str] = []
        self.returns = [0.0, 0.0]
        self.cut_short = False
        self._start_episode(0)

    def _start_episode(self, episode: int) -> None:
        self._episode, self._moves_left, self.over = episode, self.max_moves, False
        start = stock.reset(self.env, self.seed)
        if not self.aec:
            self.observation = start[0]
        try:
            self.numbering()
        except TypeError as error:
            raise ValueError(error) from None

    def take_up(self, state: mcps_envs.GameState) -> None:
        """Go on from another position of one of our games."""
        self.env.unwrapped.restore_state(state)
        self.over = turns.is_over(self.env)

    @property
    def mover(self) -> int:
        return self._episode if self.solo else self._seats.index(self.env.agent_selection) % 2

    def turn(self) -> object:
        """Something that changes if a player steps the env that it was only to look at."""
        game = self.env.unwrapped
        moves = game.moves if isinstance(game, mcps_envs.GameEnv) else None
        if isinstance(game, SpielEnv):
            moves = game.game_state.move_number()
        return moves, self.env.agent_selection if self.aec else None

    def numbering(self) -> Numbering:
        """The mover's. A table knows a `MultiDiscrete` or `MultiBinary` action by its index."""
        space = self.env.action_space
        return numbering(space(self.env.agent_selection) if self.aec else space)

    def numbered(self, result: SearchResult) -> SearchResult:
        """A search here, with its actions as the table knows them."""
        if not isinstance(actions := self.numbering(), Combinations):
            return result
        line = result.principal_variation[: None if self.solo else 1]  # others' spaces may differ
        numbers = tuple(map(actions.index, line))
        return replace(result, action=actions.index(result.action), principal_variation=numbers)

    def legal_actions(self) -> np.ndarray:
        actions, indices = open_actions(self.env)
        return np.add(indices, actions.start)

    def view(self) -> tuple[Any, np.ndarray]:
        """The observation and the mask that a policy is given."""
        if self.aec:
            return view(self.env)[:2]
        actions, indices = open_actions(self.env)
        return self.observation, np.isin(np.arange(actions.size), indices)

    def to_text(self, action: int) -> str:
        return getattr(self.env.unwrapped, "action_to_text", str)(action)

    def to_action(self, move: object) -> int:
        """The legal action that `move` stands for, as a number or in the game's notation."""
        if self.over:
            raise ValueError(f"The game is over before the move {move!r}.")
        if not np.isscalar(move) and isinstance(actions := self.numbering(), Combinations):
            move = actions.index(move)
        action = checks.integer("A move", read_move(self.env, move), -(2**63), 2**63)
        if action not in self.legal_actions():
            with suppress(ValueError):  # an action outside the space has no name
                move = move if isinstance(move, str) else self.to_text(action)
            raise ValueError(f"The move {move} is illegal.")
        return action

    def play_all(self, moves: Iterable[object]) -> None:
        for move in moves:
            self.play(self.to_action(move))

    def play(self, action: int) -> None:
        self.actions.append(action)
        self.moves.append(self.to_text(action))
        self._moves_left -= 1
        actions = self.numbering()
        move = actions.action(action - actions.start)
        ended = self._step_aec(move) if self.aec else self._step_gymnasium(move)
        if ended or self._moves_left <= 0:
            self.cut_short |= not ended
            self.over = True
            if self.solo and self._episode == 0:
                self._start_episode(1)

    def _step_gymnasium(self, action: Any) -> bool:
        self.observation, reward, terminated, truncated, _ = self.env.step(action)
        self.returns[self._episode] += float(reward)
        return terminated or truncated

    def _step_aec(self, action: Any) -> bool:
        for seat, reward in turns.play(self.env, action).items():
            side = self._seats.index(seat) % 2
            self.returns[side + self._episode] += float(reward) / len(self._seats[side::2])
        return turns.is_over(self.env)
