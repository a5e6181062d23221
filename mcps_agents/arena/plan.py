"""The checked plan of a match, from which each of its games follows."""

import copy
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import gymnasium
import numpy as np
from msgspec.structs import replace

from mcps_adapters.hidden.trials import verdicts
from mcps_adapters.openspiel.states import is_spiel
from mcps_agents.arena import blame, fingerprints, lockstep
from mcps_agents.arena.calls import Resident
from mcps_agents.arena.log import PathLike
from mcps_agents.arena.openings import read_openings
from mcps_agents.arena.records import MOST_GAMES, Fingerprints, MatchSettings
from mcps_agents.arena.referee import Fixture
from mcps_agents.arena.statistics import SPRT
from mcps_agents.play import naming
from mcps_agents.play.entrants import freeze, fresh_env
from mcps_agents.play.games import Env, full_name
from mcps_agents.players.checkpoint import Checkpoint, load_checkpoint
from mcps_agents.players.named import ENGINE_TIMEOUT, is_chat, is_users_code, make_player
from mcps_agents.players.policies import BatchPolicy
from mcps_agents.players.text.player import TextPlayer
from mcps_envs import GAMES, checks

START_SECONDS = 300  # for a player to start or close, which may load a model or compile


@dataclass(frozen=True)
class MatchOptions:
    """The options that `play_match`, the command line and tournament files share."""

    games: int = 100
    seed: int = 0
    openings: int | PathLike | Iterable[str | Iterable[object]] = 0
    sprt: Sequence[float] | None = None
    max_moves: int = 10_000
    engine_timeout: float = ENGINE_TIMEOUT
    move_timeout: float | None = None


class Entrant:
    """A player as all its matches know it.

    Here is the rule for copies. A `BatchPolicy` is `shared`: it stays in this process, and answers
    all games. A `TextPlayer` stays too. Every other player is frozen, and each game gets a copy.
    Where the user asks for other processes, nothing `may_stay`.
    """

    def __init__(self, player: object, may_stay: bool = True) -> None:
        # A model's name leaves out how it is reached, which may change before a run resumes.
        player = make_player(player) if is_chat(player) else player
        self.name, self.description = naming.short_name(player), naming.describe(player)
        self.player = player = load_checkpoint(player) or player
        uncopied = lockstep.as_uncopied(player) if may_stay else None
        self.text_player = uncopied if isinstance(uncopied, TextPlayer) else None
        batched = uncopied if isinstance(uncopied, BatchPolicy) else None
        self.is_checkpoint = isinstance(batched or player, Checkpoint)
        """Its copies share one network, so any process can batch their calls."""
        self.shared = None if self.is_checkpoint else batched
        if self.text_player:
            self.frozen = freeze(Resident(self.text_player))
        else:
            self.frozen = freeze(lockstep.Relay if self.shared else batched or player)
        self.has_own_code = not isinstance(uncopied or player, TextPlayer) and (
            is_users_code(player) if isinstance(player, str) else not isinstance(player, Checkpoint)
        )
        """Whether only playing again can show that it has changed. No model is asked for that."""

    @functools.cached_property
    def weights(self) -> str:
        if self.text_player not in (None, self.player):  # an import path tells nothing of it
            return fingerprints.digest(repr(self.text_player))
        return fingerprints.of_weights(self.player)


class Match:
    """The matches of a tournament share the checks of their game, so the players come later."""

    entrants: tuple[Entrant, Entrant]

    def __init__(self, game: object, options: MatchOptions, budget: str = "") -> None:
        self.game = frozen = freeze(game)
        self.is_our_game = isinstance(game, str) and game.partition(":")[0].strip().lower() in GAMES
        """Whether it is one of our games by name, whose text tells all its rules."""
        self.rules = (
            tuple if self.is_our_game else functools.cache(lambda: fingerprints.of_rules(frozen))
        )
        self._engine_timeout = checks.number("engine_timeout", options.engine_timeout, 0.001, 1e6)
        self.move_timeout = options.move_timeout
        if self.move_timeout is not None:
            self.move_timeout = checks.number("move_timeout", self.move_timeout, 0.001, 1e6)
        self._verdicts = b""
        with fresh_env(frozen, 0) as env:
            self._kind = type(env.unwrapped)
            self.settings = MatchSettings(
                game=_describe_game(game, env),
                budget=budget,
                players=("", ""),
                names=("", ""),
                games=checks.integer("games", options.games, 1, MOST_GAMES),
                seed=checks.integer("seed", options.seed, 0, 2**64 - 1),
                openings=read_openings(options.openings, env),
                sprt=None if options.sprt is None else _sequential_test(options.sprt),
                max_moves=checks.integer("max_moves", options.max_moves, 1, 10**9),
            )

    def between(self, first: Entrant, second: Entrant, names: Sequence[str] | None) -> Self:
        """A copy of the plan, for these two players."""
        match = copy.copy(self)
        match.entrants = first, second
        match.settings = replace(
            self.settings,
            players=(first.description, second.description),
            names=_two_names((first.name, second.name) if names is None else names),
        )
        return match

    @property
    def shared(self) -> lockstep.Shared:
        return {number: each.shared for number, each in enumerate(self.entrants) if each.shared}

    @property
    def at_once(self) -> int:
        """How many games may be under way in this process, if a text player keeps them here.

        A user's agent may draw from the global generators, and so plays one game at a time.
        """
        limits = [each.text_player.concurrency for each in self.entrants if each.text_player]
        if (most := min(limits, default=0)) <= 1:
            return most
        is_own = (e.has_own_code and not blame.is_our_agent(e.player) for e in self.entrants)
        return 1 if any(is_own) or not lockstep.can_overlap(self.game) else most

    def games_at_once(self, workers: int) -> int:
        """How many a process plays side by side. Checkpoints leave some for every worker."""
        others = [each for each in self.entrants if not (each.shared or each.is_checkpoint)]
        if len(others) == 2 or self.move_timeout or not lockstep.can_overlap(self.game):
            return 1
        most = lockstep.games_at_once(others[0].player) if others else lockstep.MOST_AT_ONCE
        return most if self.shared else min(most, -(-self.settings.games // max(workers, 1)))

    def take_fingerprints(self) -> None:
        """Only a log needs them."""
        first, second = self.entrants
        self.settings.fingerprints = Fingerprints(self.rules(), (first.weights, second.weights))

    def fixture(self, number: int, index: int) -> Fixture:
        """Game `index` of this match, which is match `number` of its run."""
        pair, openings = index // 2, self.settings.openings
        entropy = np.random.SeedSequence(self.settings.seed, spawn_key=[pair])
        env_seed, *player_seeds = entropy.generate_state(5).tolist()
        self._verdicts = self._verdicts or verdicts.export(self._kind)
        return Fixture(
            match=number,
            index=index,
            game=self.game,
            players=(self.entrants[0].frozen, self.entrants[1].frozen),
            names=self.settings.names,
            opening=openings if isinstance(openings, int) else openings[pair % len(openings)],
            env_seed=env_seed,
            player_seeds=(player_seeds[index % 2], player_seeds[2 + index % 2]),
            max_moves=self.settings.max_moves,
            engine_timeout=self._engine_timeout,
            move_timeout=self.move_timeout,
            start_timeout=START_SECONDS,
            verdicts=self._verdicts,
            at_once=self.at_once,
        )


def _describe_game(game: object, env: Env) -> str:
    """The text that makes the game again, where there is one."""
    if not isinstance(game, str) and type(env) in GAMES.values():
        return full_name(env)
    if is_spiel(game, "Game"):
        return f"openspiel:{game}"
    if isinstance(game, str) or callable(game):
        return naming.describe(game)
    core = env.unwrapped
    made_with: object
    if isinstance(core, gymnasium.Env):
        made_with = core.spec and core.spec.kwargs
    else:  # as `EzPickle` keeps them
        made_with = getattr(core, "_ezpickle_args", ()), getattr(core, "_ezpickle_kwargs", {})
    return f"{env} made with {naming.describe(made_with)}"


def _two_names(names: Sequence[str]) -> tuple[str, str]:
    if isinstance(names, str) or len(names) != 2 or not all(isinstance(n, str) for n in names):
        raise ValueError(f"names must be two strings, not {names!r}.")
    first, second = names
    return (f"{first} (1)", f"{second} (2)") if first == second else (first, second)


def _sequential_test(numbers: Sequence[float]) -> SPRT:
    if not isinstance(numbers, list | tuple) or len(numbers) not in (2, 4):
        raise ValueError(f"sprt takes elo0, elo1 and optionally alpha, beta, not {numbers!r}.")
    SPRT(*numbers)  # raises for what is no number
    return SPRT(*map(float, numbers))
