"""The fixed opponents of a rating. People cite a panel, so a released one never changes.

No member has a limit in seconds. In our five games the learned members have their own copies of the
weights and of `strong`'s tuning, in `data/`, so they stay as they are when those are improved.
"""

import functools
import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mcps_adapters.root import Root
from mcps_agents.agents.frozen import FrozenStrong
from mcps_agents.agents.levels import LEVELS
from mcps_agents.agents.registry import make_agent
from mcps_agents.arena import fingerprints
from mcps_agents.arena.plan import Entrant, Match
from mcps_agents.play.entrants import fresh_env
from mcps_agents.play.games import Env
from mcps_agents.play.session import Session
from mcps_agents.specs import parse_spec
from mcps_envs import GAMES

DATA = Path(__file__).with_name("data")
RANDOM = "random"
PLAYERS = {
    **{name: name for name in (RANDOM, *LEVELS)},
    **{f"uct{n}": f"uct:playouts={n},exploration=0.4" for n in (10, 30, 100, 300, 1500)},
    "alphabeta1": "alphabeta:depth=1,nodes=1000,leaf_playouts=4",
    "alphabeta2": "alphabeta:depth=2,nodes=300,leaf_playouts=2",
    "alphabeta4": "alphabeta:depth=4,nodes=1000,leaf_playouts=2",
    **{
        f"policy{n}": f"policy:skill={n / 100},temperature=0.6"
        for n in (0, 20, 40, 60, 70, 80, 100)
    },
    **{f"strong{n}": f"strong:playouts={n}" for n in (30, 100, 300, 1000)},
}
_SHORT_GAME, _TRIAL_GAMES = 6, 8  # random games that end within so many moves take no opening


class Definition(NamedTuple):
    tiers: tuple[str, ...]
    """The members' names, from the cheapest. A ladder is measured one tier at a time."""
    openings: int
    """How many random moves begin each pair of games."""
    drawn_games: float
    """What the ladder's fit adds between a member and the last before it of its style."""


PANELS = {
    1: Definition(tuple(f"level{n}" for n in range(1, 8)), openings=0, drawn_games=1),
    2: Definition(
        (
            "level1 uct10 level2 uct30 alphabeta1",
            "level3 level4 uct100 alphabeta2 policy0 policy20 policy40",
            "level5 uct300 policy60 policy70 policy80 policy100 strong30",
            "level6 uct1500 alphabeta4 strong100",
            "level7 strong300 strong1000",
        ),
        openings=2,
        drawn_games=0.2,
    ),
}
VERSION = 2  # of the panel that a new rating uses


def style_of(name: str) -> str:
    return name.rstrip("0123456789")


@dataclass
class Member:
    """A member as a player that costs little to seat.

    Building a search takes longer than a whole game of a weak member. So unless it `remembers`
    anything from move to move, all games share one agent, which gets a new seed for each move.
    """

    text: str
    tuning: Mapping[str, object] | None = None
    """That of `strong`, with the weights, or `None` for the game's own."""
    digest: str = ""
    """Of what a learned member has learned."""
    remembers: bool = False

    def reseed(self, seed: int | None) -> None:
        self._seeds = np.random.default_rng(seed)
        self._own: Any = None

    def prepare(self, env: object) -> None:
        self._weights = (self.tuning or {}).get("weights")
        if self.remembers:
            name, options = parse_spec(self.text)
            if name == "strong":
                self._own = FrozenStrong(options["playouts"], self.tuning)
            else:
                self._own = make_agent(self.text, weights=self._weights)
            self._own.reseed(int(self._seeds.integers(2**63)))

    def act(self, env: object) -> int:
        if self._own:
            return self._own.act(env)
        try:
            return self._ask(self.text, env)
        except ValueError:
            if not self.text.startswith("alphabeta"):
                raise
            return self._ask(PLAYERS["uct100"], env)  # it met chance that the env did not declare

    def _ask(self, text: str, env: object) -> int:
        agent = _shared_agent(text, self._weights, threading.get_ident())
        agent.reseed(int(self._seeds.integers(2**63)))
        return agent.act(env)

    def __repr__(self) -> str:
        return f"{self.text} #{self.digest}" if self.digest else self.text


@functools.lru_cache(maxsize=24)
def _shared_agent(text: str, weights: Path | None, thread: int) -> Any:
    return make_agent(text, weights=weights) if weights else make_agent(text)


class Panel:
    """Those members of one version of the panel that can play a game.

    Attributes:
        entrants: The members by name, from the random agent.
        tiers: Their names, tier by tier, without the random agent.
        openings: How many random moves begin each pair of games.
    """

    def __init__(self, plan: Match, version: int = VERSION) -> None:
        self.plan, self.version, definition = plan, version, PANELS[version]
        self._numbers = [RANDOM, *" ".join(definition.tiers).split()]
        with fresh_env(plan.game, 0) as env:
            is_solo = Session(env, 0).solo
            root = make_agent("level1").searcher.open(env)
            members = {name: _member(name, env, root, is_solo) for name in self._numbers}
            # A deal varies a game by itself, and a random bet would say nothing of the player.
            takes_openings = not (is_solo or root.traits.secrets) and _is_long(env)
        self.openings = definition.openings if takes_openings else 0
        self.entrants = {name: Entrant(member) for name, member in members.items() if member}
        for entrant in self.entrants.values():
            entrant.weights = ""  # as its description has their digest
        self.tiers = [[n for n in tier.split() if n in self.entrants] for tier in definition.tiers]

    def match(self, player: Entrant, name: str, member: str, seed: int) -> Match:
        """A player's match against a member. Each member has openings of its own."""
        match = self.plan.between(player, self.entrants[member], None)
        match.settings.names, match.settings.openings = (name, member), self.openings
        match.settings.seed = seed * len(self._numbers) + self.number(member)
        match.settings.panel = self.version
        return match

    def number(self, member: str) -> int:
        return self._numbers.index(member)


def _member(name: str, env: Env, root: Root, is_solo: bool) -> Member | None:
    text, style, traits = PLAYERS[name], style_of(name), root.traits
    if style == "alphabeta":
        is_unfit = is_solo or traits.chance or traits.secrets or traits.simultaneous
        return None if is_unfit else Member(text)
    if style not in ("policy", "strong"):
        return Member(text)
    is_ours = type(env.unwrapped) in GAMES.values()
    frozen = frozen_tuning(env.unwrapped.name) if is_ours else None
    tuning = dict(frozen or root.tuning or {})
    weights = fingerprints.of_weights(tuning.pop("weights", None))
    if style == "policy":
        return Member(text, frozen, weights[:8], traits.secrets) if weights else None
    digest = fingerprints.digest((weights, fingerprints.digest(sorted(tuning.items()))))
    return Member(text, frozen, digest[:8], remembers=True)


def frozen_tuning(game: str) -> dict[str, object] | None:
    """What `benchmarks/levels.py --adopt` last copied from one of our games."""
    tuning = json.loads((DATA / "tunings.json").read_bytes()).get(game)
    return tuning and tuning | {"weights": DATA / tuning["weights"]}


def _is_long(env: Env) -> bool:
    """Whether at least half of some random games outlast an opening by a few moves."""
    long = 0
    for seed in range(_TRIAL_GAMES):
        session, rng = Session(env, seed), np.random.default_rng(seed)
        while not session.over and len(session.actions) < _SHORT_GAME:
            session.play(int(rng.choice(session.legal_actions())))
        long += not session.over
    return 2 * long >= _TRIAL_GAMES
