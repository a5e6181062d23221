"""A pool of named opponents that follows how the learner fares against each."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from mcps_agents.agents.levels import LEVELS
from mcps_agents.play.naming import short_name
from mcps_agents.players.named import Player, make_player
from mcps_agents.report.display import optional, table
from mcps_agents.rl import league_file
from mcps_agents.rl.members import Member
from mcps_envs import checks

Players = Mapping[str, Player] | Iterable[Player] | str
PICKLE_VERSION = 1
_EVEN_SHARE = 0.1  # of the episodes, so that it shows when the learner forgets a beaten member


class League:
    """An env's `opponent`. A change to it counts from the next episode. See docs/league.md.

    Args:
        members: Players, or a dict of them by name.
        prioritize: A member is drawn in proportion to its weight times (1 - the learner's recent
            score against it) to this power. That is prioritised fictitious self-play.
        ladder: Players, or a dict of them by name, that join one by one: each when the learner has
            mastered the one before.
        promote_at: The recent score that masters a player of the ladder.
        window: How many games against a member are recent. Mastering one takes at least so many.
    """

    def __init__(
        self,
        members: Players = (),
        *,
        prioritize: float = 0.0,
        ladder: Players = (),
        promote_at: float = 0.6,
        window: int = 500,
    ) -> None:
        self._prioritize = checks.number("prioritize", prioritize, 0, 100)
        self._promote_at = checks.number("promote_at", promote_at, 0, 1)
        self._window = checks.integer("window", window, 1, 10**9)
        self._members: dict[str, Member] = {}
        self._waiting: list[Member] = []
        for name, player in _named("members", members):
            self.add(player, name)
        for name, player in _named("ladder", ladder):
            self._waiting.append(self._new_member(player, name))
        self._rung: str | None = None
        self._promote()

    def add(self, player: Player, name: str | None = None, *, weight: float = 1.0) -> Member:
        """A player's name is its text, unless you give it another."""
        member = self._new_member(player, name, weight)
        if member.name in self._members:
            raise ValueError(
                f"The league has a member {member.name!r}. Give this one another name."
            )
        self._members[member.name] = member
        return member

    def remove(self, name: str) -> None:
        """Episodes against it that are under way go on. If it is the `rung`, the next one joins."""
        del self._members[self[name].name]

    @property
    def rung(self) -> str | None:
        """The name of the ladder's highest player that has joined."""
        self._promote()
        return self._rung

    def chances(self) -> np.ndarray:
        """For each member, in order, the chance that the next episode draws it."""
        members = list(self)
        weights = np.array([member.weight for member in members])
        if not weights.sum():
            raise ValueError("The league has no member with a weight above 0.")
        even = weights / weights.sum()
        hard = even * np.array([1 - m.recent_score for m in members]) ** self._prioritize
        return _EVEN_SHARE * even + (1 - _EVEN_SHARE) * hard / hard.sum() if hard.sum() else even

    def rows(self) -> list[dict[str, Any]]:
        """A dict for each member."""
        members = list(self)
        chances = self.chances() if any(m.weight for m in members) else np.zeros(len(members))
        keys = "name", "weight", "games", "score", "recent_score"
        return [
            {key: getattr(member, key) for key in keys} | {"chance": chance}
            for member, chance in zip(members, chances.tolist(), strict=True)
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the members, their checkpoints and their results to one file."""
        members, options = list(self), (self._prioritize, self._promote_at, self._window)
        contents = league_file.Contents(*options, self._rung, members, self._waiting)
        league_file.write(Path(path).expanduser(), contents)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        players: Mapping[str, Player] | None = None,
        *,
        trusted: bool = False,
    ) -> Self:
        """The league as it was saved.

        Args:
            players: By name, the members that a file cannot hold: all but checkpoints and the
                text of our own agents.
            trusted: Whether loading the checkpoints may run code from the file.
        """
        found = league_file.read(Path(path).expanduser(), players or {}, trusted)
        league = cls(prioritize=found.prioritize, promote_at=found.promote_at, window=found.window)
        league._members = {member.name: member for member in found.members}
        league._rung, league._waiting = found.rung, found.waiting
        return league

    def __getitem__(self, name: str) -> Member:
        self._promote()
        return self._members[checks.one_of("member", name, self._members)]

    def __contains__(self, name: object) -> bool:
        return any(member.name == name for member in self)

    def __iter__(self) -> Iterator[Member]:
        self._promote()
        return iter(list(self._members.values()))

    def __len__(self) -> int:
        self._promote()
        return len(self._members)

    def __str__(self) -> str:
        headers = "Member", "Weight", "Chance", "Games", "Learner's score", "Recently"
        return str(table(headers, map(_cells, self.rows()))).strip()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"version": PICKLE_VERSION}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if (version := stored.pop("version")) > PICKLE_VERSION:
            raise ValueError(f"This league has format {version}: update mcps-agents.")
        vars(self).update(stored)

    def _new_member(self, player: Player, name: str | None = None, weight: float = 1.0) -> Member:
        member = Member(short_name(player) if name is None else name, player, weight, self._window)
        for other in (*self._members.values(), *self._waiting):
            if other.name == member.name and other.player != member.player:
                raise ValueError(
                    f"Two players have the name {member.name!r}. Give one of them another name: "
                    "in add(), or in a dict of the members or of the ladder."
                )
        make_player(member.player)  # so that a mistake shows now, and not hours into training
        return member

    def _promote(self) -> None:
        while self._waiting:
            rung = self._members.get(self._rung or "")
            if rung and (rung.games < self._window or rung.recent_score < self._promote_at):
                return
            member = self._waiting.pop(0)
            self._rung = self._members.setdefault(member.name, member).name


def _named(option: str, players: Players) -> list[tuple[str | None, Player]]:
    if isinstance(players, Mapping):
        # A level goes in as its text, which the league's file can hold.
        return [
            (name, name if name in LEVELS and player is LEVELS[name] else player)
            for name, player in players.items()
        ]
    if not isinstance(players, Iterable):
        raise TypeError(f"{option} must be a list of players, not {players!r}.")
    return [(None, player) for player in ([players] if isinstance(players, str) else players)]


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    recent = row["recent_score"] if row["games"] else None
    figures = f"{row['weight']:g}", f"{row['chance']:.1%}", f"{row['games']:,}"
    return row["name"], *figures, optional(row["score"], ".1%"), optional(recent, ".1%")
