"""A game in progress, as the referee, the terminal, GTP and the review all play it."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.hidden.gate import has_secrets
from mcps_adapters.openspiel.env import SpielEnv
from mcps_adapters.reading import stock, turns
from mcps_adapters.reading.actions import Combinations, Numbering, numbering, team_reward
from mcps_adapters.reading.moves import open_actions
from mcps_adapters.root import Action
from mcps_agents.play.games import Env
from mcps_agents.play.notations import Notation, notation_of
from mcps_agents.play.observations import view
from mcps_agents.search.result import SearchResult
from mcps_envs import GameEnv, GameState, checks

if TYPE_CHECKING:
    from mcps_envs.render import Scene


class Session:
    """One game between side 0, which has the first seat, and side 1.

    With more than two seats the sides take them alternately, and a side's return is the mean over
    its seats. An env for one is played by side 0 and then, from the same seed, by side 1.

    Attributes:
        seats: The env's agents. A Gymnasium env has one, which is None.
        actions: The moves so far. An action of several parts is given by its index.
        moves: The same in the game's notation.
        movers: The side that made each move.
        jumps: The positions that do not follow from the move before, by the number of moves played.
        returns: What each side has gained.
        info: The last one of a Gymnasium env.
        over: Whether the game has ended.
        cut_short: Whether `max_moves` ended an episode that the rules had not.
        declines_draws_until: A draw that a player need not claim, as in chess, does not end the
            game before this many moves.
    """

    def __init__(self, env: Env, seed: int = 0, max_moves: float = math.inf) -> None:
        if not isinstance(env, AECEnv | gymnasium.Env):
            raise TypeError(f"A game must be a PettingZoo or Gymnasium env, not {env!r}.")
        self.env: Any = env  # its members depend on `aec`
        self.seed, self.max_moves = seed, max_moves
        self.aec = isinstance(env, AECEnv)
        self.seats: list[object] = list(getattr(env, "possible_agents", [None]))
        self.solo = len(self.seats) == 1
        self.actions: list[int] = []
        self.moves: list[str] = []
        self.movers: list[int] = []
        self.jumps: dict[int, GameState] = {}
        self.declines_draws_until = 0
        self._restart()

    # The position

    @property
    def mover(self) -> int:
        return self._episode if self.solo else self.seats.index(self.env.agent_selection) % 2

    @property
    def winner(self) -> int | None:
        """The side with the higher return so far."""
        first, second = self.returns
        return None if first == second else int(second > first)

    @property
    def score(self) -> float | None:
        """That of side 0, once the game is over."""
        return self.score_so_far(0) if self.over else None

    def score_so_far(self, side: int) -> float:
        """1 if this side has the higher return, and a half if neither has."""
        own, other = self.returns[side], self.returns[1 - side]
        return 0.5 + 0.5 * ((own > other) - (own < other))

    def turn(self) -> object:
        """Something that changes if a player steps the env that it was only to read."""
        game = self.env.unwrapped
        moves = game.moves if isinstance(game, GameEnv) else None
        if isinstance(game, SpielEnv):
            moves = game.game_state.move_number()
        return moves, self.env.agent_selection if self.aec else None

    def numbering(self) -> Numbering:
        """How the mover's actions are numbered."""
        space = self.env.action_space
        return numbering(space(self.env.agent_selection) if self.aec else space)

    def numbered(self, result: SearchResult) -> SearchResult:
        """A search of this position, with each of its actions as one number."""
        if not isinstance(actions := self.numbering(), Combinations):
            return result
        line = result.principal_variation[: None if self.solo else 1]  # others' spaces may differ
        numbers = tuple(map(actions.index, line))
        return replace(result, action=actions.index(result.action), principal_variation=numbers)

    def legal_actions(self) -> np.ndarray:
        actions, indices = open_actions(self.env)
        return np.add(indices, actions.start)

    def observe(self) -> object:
        """The mover's observation."""
        return self.env.observe(self.env.agent_selection) if self.aec else self._observation

    def view(self) -> tuple[Any, np.ndarray]:
        """The observation and the mask that a policy is given."""
        if self.aec:
            return view(self.env)[:2]
        actions, indices = open_actions(self.env)
        return self._observation, np.isin(np.arange(actions.size), indices)

    def has_secrets(self) -> bool:
        """Whether the env is known to hold cards or moves that a player must not see."""
        return has_secrets(self.env)

    # Playing and undoing

    def play(self, action: int) -> None:
        """Play an action that is known to be legal, such as one from `to_action`."""
        self.actions.append(action)
        self.moves.append(self.to_text(action))
        self.movers.append(self.mover)
        self._moves_left -= 1
        actions = self.numbering()
        move = actions.action(action - actions.start)
        ended = self._step_aec(move) if self.aec else self._step_gymnasium(move)
        if ended and len(self.actions) < self.declines_draws_until:
            ended = not self.notation.decline_draw()
        if ended or self._moves_left <= 0:
            self.cut_short |= not ended
            self.over = True
            if self.solo and self._episode == 0:
                self._start_episode(1)

    def play_all(self, moves: Iterable[object]) -> None:
        """Check and play each move, which is an action or text."""
        for move in moves:
            self.play(self.to_action(move))

    def undo(self) -> None:
        """Take the last move back, by replaying the others from the same seed."""
        if not self.actions:
            raise ValueError("There is no move to undo.")
        self._replay(len(self.actions) - 1)

    def undo_turn(self, side: int) -> None:
        """Take back this side's last move, and the replies to it."""
        if side not in self.movers:
            raise ValueError("You have made no move to undo.")
        self._replay(len(self.movers) - 1 - self.movers[::-1].index(side))

    def take_up(self, state: GameState) -> None:
        """Go on from another position of one of our games."""
        self.env.unwrapped.restore_state(state)
        self._note_jump()

    # Naming moves

    @property
    def notation(self) -> Notation:
        return notation_of(self.env)

    def to_text(self, action: int) -> str:
        """The name of a move in this position."""
        return self.notation.to_text(action)

    def to_action(self, move: object) -> int:
        """The legal action that `move` stands for, as an action or in the game's notation."""
        if self.over:
            raise ValueError(f"The game is over before the move {move!r}.")
        if not np.isscalar(move) and isinstance(actions := self.numbering(), Combinations):
            move = actions.index(move)
        action = read_move(self.env, move)
        if action not in self.legal_actions():
            with suppress(ValueError):  # an action outside the space has no name
                move = move if isinstance(move, str) else self.to_text(action)
            raise ValueError(f"The move {move} is illegal.")
        return action

    # Drawing and describing

    def scene(self) -> "Scene | None":
        """The board and its pieces, in a game that has any."""
        return self.notation.scene()

    def draw(self) -> str:
        """The whole position as text, secrets included. It is empty if the env cannot be drawn."""
        return self.notation.draw()

    def image(self) -> np.ndarray | None:
        """The whole position as rows of RGB pixels, if the env renders any."""
        if (image := self.notation.image()) is not None:
            return image
        game, modes = self.env.unwrapped, getattr(self.env, "metadata", {}).get("render_modes", ())
        if "rgb_array" not in modes or (isinstance(game, GameEnv) and not self.scene()):
            return None
        mode, game.render_mode = getattr(game, "render_mode", None), "rgb_array"
        try:
            if mode != "rgb_array":
                self._replay(len(self.actions))  # some envs make their canvas in `reset`
            return self.env.render()
        except (ImportError, gymnasium.error.DependencyNotInstalled):  # pygame, as a rule
            game.render_mode = mode
            self._replay(len(self.actions))
            return None

    def describe(self, names: Sequence[str]) -> str:
        """The position and whose turn it is, for a player to read. It tells the mover no secret."""
        if self.over:
            return f"{self.draw()}\n\n{self.outcome(names)}".lstrip("\n")
        return f"{self.notation.position(self.observe())}\n\n{names[self.mover]} is to move."

    def outcome(self, names: Sequence[str]) -> str:
        """A sentence that names the winner. It is empty until the game is over."""
        if not self.over:
            return ""
        return "A draw." if self.winner is None else f"{names[self.winner]} won."

    def _restart(self) -> None:
        self.returns, self.cut_short = [0.0, 0.0], False
        self._start_episode(0)

    def _start_episode(self, episode: int) -> None:
        self._episode, self._moves_left, self.over = episode, self.max_moves, False
        start = stock.reset(self.env, self.seed)
        if not self.aec:
            self._observation, self.info = start
        try:
            self.numbering()
        except TypeError as error:
            raise ValueError(error) from None

    def _replay(self, length: int) -> None:
        """Go back to the position after this many moves, by way of the last jump before it."""
        self.jumps = {played: state for played, state in self.jumps.items() if played <= length}
        first = max(self.jumps, default=0)
        actions = self.actions[first:length]
        del self.actions[first:], self.moves[first:], self.movers[first:]
        self._restart()
        if self.jumps:
            self.take_up(self.jumps[first])
        self.play_all(actions)

    def _note_jump(self) -> None:
        self.jumps[len(self.actions)] = self.env.unwrapped.clone_state()
        self.over = turns.is_over(self.env)
        self.returns = [float(self.env.rewards[seat]) for seat in self.seats]

    def _step_gymnasium(self, action: Action) -> bool:
        self._observation, reward, terminated, truncated, self.info = self.env.step(action)
        self.returns[self._episode] += team_reward(reward, self.env.action_space)
        return terminated or truncated

    def _step_aec(self, action: Action) -> bool:
        for seat, reward in turns.play(self.env, action).items():
            side = self.seats.index(seat) % 2
            self.returns[side + self._episode] += float(reward) / len(self.seats[side::2])
        return turns.is_over(self.env)


def read_move(env: Env, move: object) -> int:
    """The action that a number or text stands for, whether or not it is legal."""
    if isinstance(move, str):
        move = notation_of(env).to_action(move)
    return checks.integer("A move", move, -(2**63), 2**63)
