"""The PettingZoo AEC env around a compiled game."""

import copy
import functools
import json
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from mcps_envs import checks
from mcps_envs.game_state import (
    FinishedError,
    GameState,
    Origin,
    check_belongs,
    damaged,
    pack_origin,
    unpack_origin,
)
from mcps_envs.move_codes import choose_codes
from mcps_envs.native.compiler import compile_for
from mcps_envs.native.random import Random
from mcps_envs.rules import (
    GAME_OVER,
    MAX_ACTIONS,
    NO_REFEREE,
    Coding,
    Observer,
    Position,
    Referee,
    Rules,
    State,
    copy_state,
    new_flags,
)

if TYPE_CHECKING:
    from mcps_envs.render import Scene

FORFEIT_REWARD = -1.0


class GameEnv(AECEnv):
    """An env over `Rules`. A game's subclass supplies its rules and first state.

    Observations come from the rules' `observe`, or else from the subclass's `planes`.

    A copy calls the subclass's constructor again and replays the moves. So the same arguments must
    make the same game, and only `deal` and the rules may change its state.

    Args:
        start: The first state, from `new_state`.
        plane_space: The space of what `planes` returns.
        settings: The options that decide the rules. A saved state needs the same.
        codings: The game's move codings by name, with the default first.
    """

    name: ClassVar[str]
    metadata: dict[str, Any] = {  # noqa: RUF012 (PettingZoo's convention)
        "render_modes": ["human", "ansi", "rgb_array"],
        "render_fps": 2,
        "is_parallelizable": False,
    }

    # Pickles leave these out and build them again, as they hold machine code or its layout.
    compiled_attributes = frozenset(
        {"_rules", "_observer", "_codes", "_start", "_state", "_flags", "_mask", "_rng"}
        | {"_no_moves", "_no_planes", "_step", "_draw_planes", "_window"}
    )
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]
    _has_observed = False

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        env = super().__new__(cls)
        env._arguments = (args, kwargs)
        return env

    def __init__(
        self,
        rules: Rules,
        start: State,
        num_actions: int,
        plane_space: spaces.Box,
        settings: Mapping[str, Any],
        codings: Mapping[str, Coding] | None = None,
        *,
        move_coding: str | Callable[[State, int], int] | None = None,
        num_move_codes: int | None = None,
        illegal_action: str = "lose",
        render_mode: str | None = None,
    ) -> None:
        super().__init__()
        checks.integer("num_actions", num_actions, 1, MAX_ACTIONS)
        if rules.observe and not isinstance(plane_space, spaces.Box):
            raise TypeError(f"The rules' observe() draws in a Box, not in {plane_space}.")
        if render_mode is not None:
            checks.one_of("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.illegal_action = checks.one_of("illegal_action", illegal_action, ("lose", "raise"))
        self.settings = dict(settings)
        self.metadata = {**self.metadata, "name": f"{self.name}_v0"}
        self.possible_agents = [f"player_{i}" for i in range(len(start["rewards"]))]
        self.action_spaces = {a: spaces.Discrete(num_actions) for a in self.possible_agents}
        mask_space = spaces.Box(0, 1, (num_actions,), np.int8)
        self.observation_spaces = {
            agent: spaces.Dict({"observation": plane_space, "action_mask": mask_space})
            for agent in self.possible_agents
        }
        self.np_random = np.random.default_rng()
        self.agent_selection = self.possible_agents[0]  # so that last() can ask for a reset

        self._rules, self._start, self._state = rules, start, copy_state(start)
        self._observer = rules.draw and Observer(rules.draw, plane_space.shape, plane_space.dtype)
        self._flags = new_flags(num_actions)
        self._mask = self._flags[:num_actions]
        self._rng = Random()
        # A step copies these, which is quicker than to make them.
        self._no_moves = np.zeros(num_actions, np.int8)
        self._no_planes: Any = rules.draw and np.zeros(plane_space.shape, plane_space.dtype)
        self._window: Any = None
        self._moves: list[int] | None = None  # None until the first reset
        self._player = GAME_OVER
        self._codes = choose_codes(
            move_coding, num_move_codes, codings or {}, len(self.possible_agents), num_actions
        )
        self.num_move_codes = self._codes.total

    # What a game supplies

    def planes(self, state: State, player: int) -> np.ndarray:
        """A new array that shows `state` from `player`'s side."""
        if self._observer is None:
            raise NotImplementedError(
                f"{type(self).__name__} must define planes(state, player), or its rules observe."
            )
        if state is not self._state:
            return self._observer.planes(state, player)
        planes = self._no_planes.copy()
        self._draw_planes(player, planes)
        return planes

    def deal(self, state: State, rng: np.random.Generator) -> None:
        """Vary the first state for a new episode, drawing from `rng` alone."""

    def state_from(self, planes: np.ndarray) -> State:
        """The reverse of `planes`, for the player to move."""
        raise NotImplementedError(f"{self.name} cannot take up a position from an observation.")

    def scene(self) -> "Scene":
        """What there is to draw."""
        raise NotImplementedError(f"{self.name} defines no scene(), so it cannot be drawn.")

    def action_to_text(self, action: int) -> str:
        """The action in the game's usual notation."""
        return str(self._check_action(action))

    def action_cell(self, action: int) -> tuple[int, int] | None:
        """The row and column that an action moves to, if it has any."""
        return None

    # PettingZoo's interface

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        if seed is not None:
            self.np_random = np.random.default_rng(checks.integer("seed", seed, 0, 2**128))
        self._begin(None, None if type(self).deal is GameEnv.deal else self._draw())
        self._publish()
        if self.render_mode == "human":
            self.render()

    def step(self, action: int | None) -> None:
        if self._player == GAME_OVER:
            self._require_reset()
            if action is not None or not self.agents:
                raise ValueError(
                    "The game is over. Each agent leaves with step(None); reset() starts another."
                )
            self._was_dead_step(None)
            return
        action = self._check_action(action)
        if self._mask[action]:
            self._play(action, self._draw() if self._rules.chance else None)
        elif self.illegal_action == "raise":
            raise ValueError(f"{self.action_to_text(action)} (action {action}) is illegal here.")
        else:
            self._forfeit()
        self._publish()
        if self.render_mode == "human":
            self.render()

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        self._require_reset()
        return super().agent_iter(max_iter)

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        if self._moves is None or agent not in self.action_spaces:
            self._require_reset()
            raise checks.unknown("agent", agent, self.possible_agents)
        player = self.possible_agents.index(agent)
        planes = self.planes(self._state, player)
        if not self._has_observed:
            self._has_observed = True
            self._warn_of_shape(planes, agent)
        mask = self._mask if player == self._player else self._no_moves
        return {"observation": planes, "action_mask": mask.copy()}

    def render(self) -> np.ndarray | str | None:
        from mcps_envs import render

        self._require_reset()
        if self.render_mode == "ansi":
            return render.to_text(self.scene())
        if self.render_mode == "rgb_array":
            return render.to_image(self.scene())
        if self.render_mode == "human":
            self._window = self._window or render.Window(self.name, self.metadata["render_fps"])
            self._window.show(self.scene())
        else:
            warnings.warn("render() draws nothing without a render_mode.", stacklevel=2)
        return None

    def _repr_png_(self) -> bytes | None:
        """The position as a notebook shows it, if there is one to draw."""
        from mcps_envs.render.image import to_png

        has_picture = self._moves is not None and type(self).scene is not GameEnv.scene
        return to_png(self.scene()) if has_picture else None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    # Copying

    def clone_state(self) -> GameState:
        """The game so far: immutable, picklable, and independent of this env."""
        moves = self.moves
        return GameState(
            game=self.name,
            settings=tuple(self.settings.items()),
            moves=moves,
            origin=self._origin,
            deal=self._deal,
            forfeited=self._forfeited,
            departed=len(self.possible_agents) - len(self.agents),
            draws=tuple(self._draws),
            generator=json.dumps(self.np_random.bit_generator.state)
            if self._rules.chance
            else None,
        )

    def restore_state(self, state: GameState) -> None:
        """Take up a state cloned from this game with the same settings. Nothing is drawn."""
        check_belongs(state, self.name, self.settings)
        before = None if self._moves is None else self.clone_state()
        try:
            self._replay(state)
        except Exception:
            self._moves, self._player = None, GAME_OVER
            if before is not None:
                self._replay(before)
            raise

    def load_observation(self, observation: Mapping[str, Any]) -> None:
        """Take up the position that an observation of the player to move shows."""
        origin = pack_origin(self.observation_space(self.possible_agents[0]), observation)
        settings = tuple(self.settings.items())
        self.restore_state(GameState(game=self.name, settings=settings, moves=(), origin=origin))

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # a shallow copy would share half of the game

    def __getstate__(self) -> dict[str, Any]:
        left_out = {*self.compiled_attributes, "_has_observed"}  # observing must change no pickle
        kept = {name: value for name, value in vars(self).items() if name not in left_out}
        return {"game": None if self._moves is None else self.clone_state(), "attributes": kept}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        args, kwargs = stored["attributes"]["_arguments"]
        type(self).__init__(self, *args, **kwargs)
        if stored["game"] is not None:
            GameEnv.restore_state(self, stored["game"])
        self.__dict__.update(stored["attributes"], _has_observed=True)  # only the original warns

    # For planners

    @property
    def moves(self) -> tuple[int, ...]:
        """The actions played so far."""
        return tuple(self._require_reset())

    def text_to_action(self, text: str) -> int:
        """The action that `text` names, in any letter case."""
        if "_notation" not in vars(self):
            actions = range(len(self._mask))
            self._notation = {self.action_to_text(action).lower(): action for action in actions}
        action = self._notation.get(str(text).strip().lower())
        if action is None:
            first, last = self.action_to_text(0), self.action_to_text(len(self._mask) - 1)
            raise ValueError(f"{text!r} is no move of this {self.name} ({first} ... {last}).")
        return action

    def move_code(self, action: int) -> int:
        """The code, in `range(num_move_codes)`, of the player to move taking `action`."""
        self._require_turn()
        return self._codes.code(self._state, self._player, self._check_action(action))

    def resample_hidden(self, agent: str, rng: np.random.Generator) -> None:
        """Draw afresh what `agent` cannot see, by the rules. It is for a planner's copies only."""
        if self._rules.resample_hidden:
            self._rng.state = np.uint64(rng.integers(2**63))
            self._rules.redraw(self._state.base, self.possible_agents.index(agent), self._rng)

    def rules_hide_anything(self) -> bool:
        """Internal: whether the rules have a `resample_hidden`."""
        return self._rules.resample_hidden is not None

    def arguments_as_text(self) -> str:
        """Internal: what the constructor was given, which `settings` may tell only in part."""
        return repr((self._arguments, self.settings))

    def compiled_position(self) -> Position:
        """Internal: the compiled game as it stands, valid until the env next changes."""
        self._require_turn()
        return self._position(self._state, self._mask, len(self._require_reset()))

    def compiled_start(self) -> Position:
        """Internal: the compiled game before `deal`, and before its moves are listed."""
        return self._position(self._start, np.zeros_like(self._mask), 0)

    # Internals

    def _position(self, state: State, mask: np.ndarray, turn: int) -> Position:
        planes = self.planes
        observer = self._observer if getattr(planes, "__func__", None) is GameEnv.planes else None
        coding, referee = self._codes.coding, self._referee(turn)
        return Position(self._rules, coding, state, mask, planes, observer, referee)

    def _warn_of_shape(self, planes: object, agent: str) -> None:
        """It is no error, as a search needs no observations."""
        space = getattr(self.observation_spaces[agent], "spaces", {}).get("observation")
        if (
            isinstance(space, spaces.Box)
            and (shape := getattr(planes, "shape", None)) != space.shape
        ):
            found = f"a {type(planes).__name__}" if shape is None else f"the shape {shape}"
            cause = f"planes() returned {found}, but its space has the shape {space.shape}."
            code = getattr(self.planes, "__code__", GameEnv.planes.__code__)
            warnings.warn_explicit(cause, UserWarning, code.co_filename, code.co_firstlineno)

    def _referee(self, turn: int) -> Referee:
        return NO_REFEREE

    def _require_reset(self) -> list[int]:
        if self._moves is None:
            raise ValueError("The game has not begun: call reset() first.")
        return self._moves

    def _require_turn(self) -> None:
        if self._player == GAME_OVER:
            self._require_reset()
            raise ValueError("The game is over, so there is no move to make.")

    def _check_action(self, action: object) -> int:
        return checks.integer("The action", action, 0, len(self._mask) - 1)

    def _draw(self) -> int:
        return int(self.np_random.integers(2**63))

    def _begin(self, origin: Origin | None, deal: int | None) -> None:
        start = self._start
        if origin is not None:
            planes, mask = unpack_origin(self.observation_space(self.possible_agents[0]), origin)
            start = self.state_from(planes)
        self._state.base[0] = start
        if deal is not None:
            self.deal(self._state, np.random.default_rng(deal))
        self._origin, self._deal, self._forfeited = origin, deal, False
        self._moves, self._draws = [], list[int]()
        self.agents = self.possible_agents[:]
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._player, _ = self._step(-1)
        if origin is None and not self._mask.any():
            raise ValueError("The game starts with no legal move: legal_moves must fill its mask.")
        if origin is not None:
            if self._player == GAME_OVER:
                raise FinishedError
            self._mask &= mask
            if not self._mask.any():
                raise ValueError("The observation has no legal move: it is not the mover's.")
        self.agent_selection = self.possible_agents[self._player]

    # Each step and observation calls one of these two, so all that stays the same is bound to them.

    @functools.cached_property
    def _step(self) -> Callable[[int], tuple[int, bool]]:
        """Play an action, unless it is negative, and list the moves: see `Rules.advance`."""
        fixed = self._state.base, self._rng, self._flags, len(self._mask)
        return functools.partial(compile_for(self._rules.advance, *fixed, 0).call, *fixed)

    @functools.cached_property
    def _draw_planes(self) -> Callable[[int, np.ndarray], None]:
        observer: Any = self._observer
        return functools.partial(observer.drawer(self._state.dtype), self._state.base)

    def _play(self, action: int, draw: int | None) -> None:
        mover = self._player
        if draw is not None:
            self._rng.state = np.uint64(draw)
            self._draws.append(draw)
        self._player, earned = self._step(action)
        self._moves.append(action)  # type: ignore[union-attr]
        self._settle(mover, self._state["rewards"].tolist() if earned else None)

    def _forfeit(self) -> None:
        mover, players = self._player, len(self.possible_agents)
        self._player, self._forfeited, self._mask[:] = GAME_OVER, True, 0
        rewards = [FORFEIT_REWARD if p == mover else 1 / (players - 1) for p in range(players)]
        self._settle(mover, rewards)

    def _settle(self, mover: int, rewards: list[float] | None) -> None:
        """Hand out the rewards of `mover`'s move, and pass the turn on."""
        agents = self.possible_agents
        self._cumulative_rewards[agents[mover]] = 0.0
        self.rewards = dict.fromkeys(agents, 0.0)
        if rewards is not None:
            self.rewards.update(zip(agents, rewards, strict=True))
            self._accumulate_rewards()
        if self._player == GAME_OVER:
            self.terminations = dict.fromkeys(agents, True)
            self.agent_selection = agents[(mover + 1) % len(agents)]
        else:
            self.agent_selection = agents[self._player]

    def _publish(self) -> None:
        """Each agent gets a new mask, which is empty unless it is their turn."""
        infos: dict[str, Any] = {}
        for player, agent in enumerate(self.agents):
            mask = self._mask if player == self._player else self._no_moves
            infos[agent] = {"action_mask": mask.copy()}
        self.infos = infos

    def _replay(self, state: GameState) -> None:
        self._begin(state.origin, state.deal)
        if self._rules.chance and len(state.draws) != len(state.moves):
            raise damaged("it does not have a draw for each move")
        for index, action in enumerate(state.moves):
            if not self._mask[self._check_action(action)]:
                raise damaged(f"its move {index + 1} is illegal")
            self._play(int(action), state.draws[index] if self._rules.chance else None)
        if state.generator is not None:
            self.np_random.bit_generator.state = json.loads(state.generator)
        if state.forfeited:
            if self._player == GAME_OVER:
                raise damaged("it is forfeited after its end")
            self._forfeit()
        if not 0 <= state.departed <= (len(self.agents) if self._player == GAME_OVER else 0):
            raise damaged(f"{state.departed} of its agents cannot have left")
        self._publish()
        for _ in range(state.departed):
            self._was_dead_step(None)
