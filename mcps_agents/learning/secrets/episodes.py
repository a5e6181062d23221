"""Playing an env's episodes, with each player's information state kept."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.information import recall
from mcps_adapters.information.state import FIRST, InformationState
from mcps_adapters.reading import stock, turns
from mcps_adapters.reading.actions import numbering, team_reward
from mcps_adapters.reading.moves import find_mask, gymnasium_mask, without_mask
from mcps_agents.models.strategies.following import made_by_reset, was_reset
from mcps_agents.play.games import Env

MOST_MOVES = 2_000  # after which an episode is cut short
_TRIAL_EPISODES, _TRIAL_TURNS = 50, 200
UNFOLLOWED = (
    "an agent cannot tell its resets from its steps: make env.agents a new list in reset(), and "
    "change that list in place in step()"
)

Choose = Callable[[InformationState], int]


class Episodes:
    """The env must be at the start of a game. `as_numbers` is as for `recall`.

    Attributes:
        state: That of whoever is to move, or `None` once the episode is over.
        returns: What each player has gained so far.
    """

    state: InformationState | None

    def __init__(self, env: Env, as_numbers: bool) -> None:
        self.env: Any = env
        self.is_aec = isinstance(env, AECEnv)
        self._seats = {seat: n for n, seat in enumerate(getattr(env, "possible_agents", [None]))}
        spaces = map(self.env.action_space, self._seats) if self.is_aec else [env.action_space]
        self.numberings = [numbering(space) for space in spaces]
        self.players = len(self._seats)
        self._view = recall.viewer(env, as_numbers) if self.is_aec else None

    def reset(self, seed: int | None = None) -> None:
        """Without a seed the env's chance goes on from the last episode's, which can be quicker."""
        start = self.env.reset() if seed is None else stock.reset(self.env, seed)
        self.returns, self._moves = np.zeros(self.players), 0
        self._last: list[tuple[InformationState | None, int]] = [(None, FIRST)] * self.players
        if self.is_aec:
            self._next_agent()
        else:
            self._show(0, start[0], gymnasium_mask(self.env, *start))

    def step(self, index: int) -> None:
        env, state = self.env, self.state
        assert state
        self._last[state.player], self._moves = (state, index), self._moves + 1
        action = self.numberings[state.player].action(index)
        if self.is_aec:
            for seat, reward in turns.play(env, action).items():
                self.returns[self._seats[seat]] += reward
            self._next_agent()
        else:
            seen, reward, terminated, truncated, info = env.step(action)
            self.returns[0] += team_reward(reward, env.action_space)
            self.state = None
            if not (terminated or truncated):
                self._show(0, seen, gymnasium_mask(env, seen, info))
        if self._moves >= MOST_MOVES:
            self.state = None

    def play(
        self, choose: Choose, seed: int | None = None
    ) -> Iterator[tuple[InformationState, int]]:
        """A whole episode. It yields each turn and its move, before that is played."""
        self.reset(seed)
        while state := self.state:
            yield state, (index := choose(state))
            self.step(index)

    def can_be_followed(self, rng: np.random.Generator) -> bool:
        """Whether an agent who sees only its own turns could tell where each episode starts."""
        if not self.is_aec or self._view:
            return True
        seen: dict[int, tuple[object, ...]] = {}
        turns = 0
        for episode in range(_TRIAL_EPISODES):
            if episode > 1 and turns > _TRIAL_TURNS:
                break
            for state, _ in self.play(lambda state: int(rng.choice(state.legal))):
                turns += 1
                before, seen[state.player] = seen.get(state.player), made_by_reset(self.env)
                if before and was_reset(before, seen[state.player]) != (state.before is None):
                    return False
        return True

    def _next_agent(self) -> None:
        env, self.state = self.env, None
        if turns.is_out(env):
            return
        player = self._seats[agent := env.agent_selection]
        if self._view:
            legal = env.unwrapped.game_state.legal_actions(player)
            self.state = InformationState(player, self._view(player), legal, *self._last[player])
        else:
            seen = env.observe(agent)
            self._show(player, seen, find_mask(seen, env.infos[agent]))

    def _show(self, player: int, seen: object, mask: object) -> None:
        legal = self.numberings[player].allowed(mask)
        seen = seen if type(seen) is int else without_mask(seen)
        self.state = InformationState(player, seen, legal, *self._last[player])
