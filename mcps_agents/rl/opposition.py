"""Playing the seats that no learner holds."""

import copy
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from mcps_adapters.reading import stock, turns
from mcps_adapters.reading.moves import legal_actions
from mcps_agents.agents.base import Agent
from mcps_agents.gtp.client import Resignation
from mcps_agents.play.observations import check_game, discrete
from mcps_agents.players.named import BUILT_IN, ENGINES, ScriptedAgent
from mcps_agents.rl.members import Member, score_of
from mcps_agents.rl.roster import Opponent, Roster, named_members
from mcps_envs import checks

MOST_OPENING_MOVES = 10_000
MOST_STARTS = 1_000
SEEDS = 2**32  # the most that every env takes: some pass theirs to `np.random.seed`


class Opposition:
    """Steps a game on until it is a learner's turn, and keeps what the learners gain meanwhile.

    A learner's game may end before its first move, as when a poker opponent folds at once. That
    game counts too, but only a step can pay a reward. So the learner is `idle`: it has one step,
    in which every action is allowed and none is played.
    """

    idle: Sequence[Hashable] = ()
    seed = 0  # that the game was reset with
    actions: tuple[int, ...] = ()  # of all seats, since then
    _agent: Any = None
    _scored: Member | None = None  # a league's member, until this game is counted for it

    def __init__(self, game: AECEnv | ParallelEnv, opponent: Opponent, opening_moves: int) -> None:
        self.game = check_game(game)
        self._opening_moves = checks.integer("opening_moves", opening_moves, 0, MOST_OPENING_MOVES)
        self._learners: set[Hashable] = set()
        self.choose(opponent)

    def choose(self, opponent: Opponent) -> None:
        """Set the pool that later games draw from."""
        self.roster = Roster(opponent, self.game)

    def start(
        self,
        learners: Collection[Hashable],
        rng: np.random.Generator,
        options: dict[str, Any] | None,
    ) -> None:
        """Begin a game. `rng` decides all of it. As in a match, an opening may not end it."""
        roster = self.roster
        roster.update()
        count = len(roster.agents)
        self.drawn = int(rng.choice(count, p=roster.chances)) if count > 1 else 0
        member, self.name = roster.agents[self.drawn], roster.members[self.drawn].name
        self._scored = roster.members[self.drawn] if roster.keeps_score else None
        if hasattr(member, "reseed"):
            member.reseed(int(rng.integers(SEEDS)))
        game, self.idle = self.game, ()
        for _ in range(MOST_STARTS):
            self.seed, self.actions = int(rng.integers(SEEDS)), ()
            stock.reset(game, self.seed, options=options)
            self._learners, self._gains = set(learners), defaultdict[Hashable, float](float)
            self._returns = defaultdict[Hashable, float](float)
            self._sides = set(learners)
            self._seat(member)
            if self._open(rng):
                self._reply()
                if present := [seat for seat in game.agents if seat in learners]:
                    self.idle = [s for s in present if game.terminations[s] or game.truncations[s]]
                    return
        raise no_first_move(self._opening_moves)

    def step(self, action: int | None) -> dict[Hashable, float]:
        """Play a learner's action and the replies. Return all gains since the last such call."""
        if self.idle:
            space = discrete(self.game.action_space(self.idle[0]))
            checks.integer("The action", action, int(space.start), int(space.start + space.n - 1))
            self.idle = self.idle[1:]
            if self.idle:
                return {}
        else:
            mover = self.game.agent_selection
            self._play(action)
            if action is None:
                self._learners.discard(mover)
            self._reply()
        if self._scored:
            self._count(self._scored)
        gains, self._gains = self._gains, defaultdict(float)
        return gains

    def forfeit(self) -> None:
        """The learners give the game up, which a league counts as their loss."""
        if self._scored:
            self._scored.record(0.0)
            self._scored = None

    def close(self) -> None:
        """Stop any engine that was started for this game."""
        if isinstance(self._agent, ENGINES):
            engine, self._agent = self._agent, None
            engine.close()

    def __setstate__(self, stored: dict[str, Any]) -> None:
        vars(self).update(stored)
        if agents := vars(self).pop("_pool", None):  # version 0.2 kept no roster
            chosen, self.roster = vars(self).pop("chosen"), Roster("random", self.game)
            members = named_members(chosen if isinstance(chosen, list | tuple) else [chosen])
            self.roster.opponent, self.roster.members, self.roster.agents = chosen, members, agents
            self.roster.chances = np.full(len(agents), 1 / len(agents))
            self.name = members[min(stored.get("drawn", 0), len(members) - 1)].name

    def _count(self, member: Member) -> None:
        """Tell the league the result, once the game is over for all learners."""
        game, returns, ours = self.game, self._returns, self._sides
        if all(game.terminations[s] or game.truncations[s] for s in game.agents if s in ours):
            others = [returns[seat] for seat in game.possible_agents if seat not in ours]
            member.record(score_of([returns[seat] for seat in ours], others))
            self._scored = None

    def _seat(self, member: Agent) -> None:
        self.close()
        plays_once = isinstance(member, (*ENGINES, ScriptedAgent))
        self._agent = copy.deepcopy(member) if plays_once else member
        if hasattr(member, "prepare") and not isinstance(member, BUILT_IN):
            self._agent.prepare(self.game)

    def _open(self, rng: np.random.Generator) -> bool:
        """Play the opening, and tell whether the game goes on after it."""
        for _ in range(self._opening_moves):
            if not turns.is_out(self.game):
                self._play(int(rng.choice(legal_actions(self.game))))
        return not (self._opening_moves and turns.is_over(self.game))

    def _reply(self) -> None:
        game = self.game
        while self._learners and game.agents and game.agent_selection not in self._learners:
            try:
                self._play(self._agent.act(game))
            except Resignation:
                raise ValueError(
                    "The opponent resigned, which an env cannot score. Turn its resigning off."
                ) from None

    def _play(self, action: int | None) -> None:
        for seat, reward in turns.play(self.game, action, wait_for=self._learners).items():
            self._gains[seat] += float(reward)
            if self._scored:
                self._returns[seat] += float(reward)
        if action is not None:
            self.actions += (action,)


class Opposed:
    """What the two envs with an opponent inside have in common."""

    def __init__(self, env: AECEnv | ParallelEnv, opponent: Opponent, opening_moves: int) -> None:
        self._opposition = Opposition(env, opponent, opening_moves)
        self.game, self._playing = self._opposition.game, False
        self.render_mode = getattr(env, "render_mode", None)

    def set_opponent(self, opponent: Opponent) -> None:
        """Face `opponent` from the next game on."""
        self._opposition.choose(opponent)

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self._opposition.close()
        self.game.close()

    def _step(self, action: int | None) -> dict[Hashable, float]:
        learner = self.game.agent_selection
        try:
            return self._opposition.step(action)
        except BaseException:
            # A refused action can be tried again. After a failed reply, the next one would be
            # played for the opponent.
            self._playing = self.game.agent_selection == learner
            raise


def no_first_move(opening_moves: int) -> ValueError:
    return ValueError(
        f"{MOST_STARTS:,} games in a row ended before the learner's first move. "
        f"Use another seat, or fewer opening_moves than {opening_moves}."
    )


def seats_to_draw(game: AECEnv | ParallelEnv, seat: str | int) -> list[Hashable]:
    """The agents that a single learner may be, given its `seat` option."""
    return list(game.possible_agents) if seat == "random" else [find_seat(game, seat, "random")]


def find_seat(game: AECEnv | ParallelEnv, seat: object, *also_known: str) -> Hashable:
    """The agent that `seat` stands for: its name, its number from 0, "first" or "second"."""
    seats = game.possible_agents
    if seat in seats:
        return seat
    if not isinstance(seat, str):
        return seats[checks.integer("seat", seat, 0, len(seats) - 1)]
    ordinals = dict(zip(("first", "second"), seats, strict=False))
    if seat not in ordinals:
        raise checks.unknown("seat", seat, [*ordinals, *also_known, *map(str, seats)])
    return ordinals[seat]
