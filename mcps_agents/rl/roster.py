"""The agents that one env has made of the opponent that it was given."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from mcps_agents.play.naming import short_name
from mcps_agents.players.checkpoint import Checkpoint
from mcps_agents.players.named import Player, own_agent
from mcps_agents.rl.league import League
from mcps_agents.rl.members import Member

Opponent: TypeAlias = Player | Sequence[Player] | League


class Roster:
    """An agent for each member. With a league, `update` follows its changes."""

    def __init__(self, opponent: Opponent, game: object) -> None:
        self.opponent, self._game = opponent, game
        self.members: list[Member] = []
        self.agents: list[Any] = []
        if isinstance(opponent, League):
            self.update()
        elif players := opponent if isinstance(opponent, list | tuple) else [opponent]:
            self._seat(named_members(players))
            self.chances = np.full(len(players), 1 / len(players))
        else:
            raise ValueError("The pool of opponents is empty.")

    @property
    def keeps_score(self) -> bool:
        return isinstance(self.opponent, League)

    def update(self) -> None:
        """Take up a league's members and chances. `members` is a new list only if they changed."""
        if isinstance(league := self.opponent, League):
            chances = league.chances()
            if (members := list(league)) != self.members:
                self._seat(members)
            self.chances = chances

    def _seat(self, members: list[Member]) -> None:
        """A player that stands twice gets one agent, and so one batch."""
        made = {id(m.player): agent for m, agent in zip(self.members, self.agents, strict=True)}
        for member in members:
            if id(member.player) not in made:
                made[id(member.player)] = agent = own_agent(member.player)
                if isinstance(agent, Checkpoint):
                    agent.prepare(self._game)
        self.members, self.agents = members, [made[id(member.player)] for member in members]


def named_members(players: Sequence[Any]) -> list[Member]:
    """A player's name is its text. Where different objects would share one, they are numbered."""
    members: dict[object, Member] = {}
    keys = [player if isinstance(player, str) else id(player) for player in players]
    for key, player in zip(keys, players, strict=True):
        if key not in members:
            name, taken, number = short_name(player), {m.name for m in members.values()}, 1
            while (unused := f"{name} ({number})" if number > 1 else name) in taken:
                number += 1
            members[key] = Member(unused, player)
    return [members[key] for key in keys]
