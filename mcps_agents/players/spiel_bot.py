"""Any player as one of OpenSpiel's bots. `bots.py` goes the other way."""

import functools
from typing import TYPE_CHECKING, Any

from mcps_adapters.openspiel import states
from mcps_adapters.openspiel.env import SpielEnv
from mcps_adapters.openspiel.loading import import_pyspiel
from mcps_agents.agents.base import Agent
from mcps_agents.players.named import Player, own_agent
from mcps_envs import checks

if TYPE_CHECKING:
    import pyspiel


def make_bot(player: Player, player_id: int | None = None, *, seed: int | None = None) -> Any:
    """A `pyspiel.Bot` that plays as `player` does, in any game. See docs/openspiel.md.

    Args:
        player: An agent or its text, a policy, a checkpoint or a `TextPlayer`.
        player_id: The bot's seat. Without one it plays for whoever is to move.
        seed: Fixes its moves.
    """
    agent = own_agent(player)
    if seed is not None and hasattr(agent, "reseed"):
        agent.reseed(seed)
    seat = None if player_id is None else checks.integer("player_id", player_id, 0, 2**31)
    return _bot_class()(agent, seat)


@functools.cache
def _bot_class() -> Any:
    """It is made on first use, as its base class comes with an extra."""
    base: Any = import_pyspiel().Bot

    class AgentBot(base):
        """It reads each state afresh, so it needs no word of moves, openings or new games."""

        def __init__(self, agent: Agent, seat: int | None) -> None:
            base.__init__(self)
            self.agent, self._seat = agent, seat
            self._env: SpielEnv | None = None

        def step(self, state: "pyspiel.State") -> int:
            mover, game = states.checked_mover(state, self._seat), state.get_game()
            env = self._env
            if env is None or str(env.game) != str(game):
                env = SpielEnv(game)
            env.take_up(state.clone(), mover)
            if env is not self._env and hasattr(self.agent, "prepare"):
                self.agent.prepare(env)
            self._env = env
            return int(self.agent.act(env))

        def step_with_policy(self, state: "pyspiel.State") -> tuple[list[tuple[int, float]], int]:
            action = self.step(state)
            return [(action, 1.0)], action

        def player_id(self) -> int | None:
            return self._seat

        def restart_at(self, state: "pyspiel.State") -> None:
            pass

        def provides_force_action(self) -> bool:
            return True

        def force_action(self, state: "pyspiel.State", action: int) -> None:
            pass

        def __reduce__(self) -> tuple[object, ...]:
            return make_bot, (self.agent, self._seat)

    return AgentBot
