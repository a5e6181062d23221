"""Whether a log's games still happen as logged, which shows changes that no description does."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace

from mcps_agents.arena import blame
from mcps_agents.arena.fingerprints import rounded
from mcps_agents.arena.plan import Match
from mcps_agents.arena.records import Record
from mcps_agents.arena.referee import Fixture, Game, Script
from mcps_agents.play import seeding
from mcps_agents.play.session import Session

# How much of a log is played again: for each game, and for each player on each game.
GAME_MOVES, PLAYER_MOVES, PLAYER_SECONDS = 3_000, 400, 5.0
_SHORTEST_GAME = 40  # each counts as at least so many moves, for the cost of setting it up

Play = Callable[[list[Fixture]], Iterable[Record]]
Sampled = tuple[Fixture, Record]
Observations = Mapping[Hashable, object]


class ReplayCheck:
    """Keeps a sample of the logged games as they are read, and then plays it again."""

    def __init__(self) -> None:
        self._of_games: dict[bytes, list[Sampled]] = defaultdict(list)
        self._of_players: list[Sampled] = []
        self._moves: Counter[Hashable] = Counter()  # in the sample, by game or by game and player
        self._seconds: dict[Hashable, float] = defaultdict(float)

    def add_for_rules(self, match: Match, game: Record) -> None:
        if not match.is_our_game and self._moves[match.game] < GAME_MOVES:
            self._moves[match.game] += max(len(game.actions), _SHORTEST_GAME)
            fixture = replace(match.fixture(game.match, game.index), env_seed=game.env_seed)
            self._of_games[match.game].append((fixture, game))

    def add_for_players(self, match: Match, game: Record) -> None:
        if (game.reason or "").startswith((blame.DIED, blame.TOO_SLOW)):
            return  # it might kill or hang this process
        asked = [player for player in (0, 1) if match.entrants[player].has_own_code]
        keys = [(match.game, match.settings.names[player]) for player in asked]
        if any(self._moves[k] < PLAYER_MOVES and self._seconds[k] < PLAYER_SECONDS for k in keys):
            seconds = sum(game.efforts[player].seconds for player in asked)
            for key in keys:
                self._moves[key] += max(len(game.actions), _SHORTEST_GAME)
                self._seconds[key] += seconds
            moves = len(game.actions) * PLAYER_SECONDS / max(seconds, PLAYER_SECONDS)
            script = Script(game.actions[: game.opening + 4 + int(moves)], asked, game.build)
            fixture = replace(match.fixture(game.match, game.index), script=script)
            self._of_players.append((fixture, game))

    def find_change(self, play: Play) -> str:
        """In words, what behaves otherwise than it did, or nothing."""
        verdicts = {game: _has_other_rules(sample) for game, sample in self._of_games.items()}
        if any(verdicts.values()):
            return "game was one with other rules, as the logged moves no longer end as they did"
        # Where the game does not repeat, a player is not shown the logged positions.
        sample = [each for each in self._of_players if verdicts.get(each[0].game, False) is False]
        fixtures = [fixture for fixture, _ in sample]
        answers = functools.cache(lambda _: {(g.match, g.index): g for g in play(fixtures)})
        by_player: dict[tuple[bytes, str], list[_Seat]] = defaultdict(list)
        for fixture, game in sample:
            movers = [side ^ game.first for side in _replay(fixture, game, 0).movers]
            for player in fixture.script.asked if fixture.script else ():
                by_player[fixture.game, fixture.names[player]].append((game, movers, player))
        for (_, name), seats in by_player.items():
            if _plays_otherwise(seats, answers):
                return f"the player {name!r:.400} no longer makes the moves that it made there"
        return ""


_Seat = tuple[Record, list[int], int]  # a logged game, the player of each move, and one player


def _has_other_rules(sample: list[Sampled]) -> bool | None:
    def ends(attempt: int) -> Observations:
        sessions = (_replay(fixture, game, attempt) for fixture, game in sample)
        return {n: (s.actions, s.over, rounded(s.returns)) for n, s in enumerate(sessions)}

    logged = (
        (game.actions, not game.is_conceded, rounded(game.returns[:: -1 if game.first else 1]))
        for _, game in sample
    )
    return _differs(dict(enumerate(logged)), ends)


def _replay(fixture: Fixture, game: Record, attempt: int) -> Session:
    """The logged moves, as far as the env takes them."""
    with ExitStack() as stack:
        session = Game(fixture, stack, None).session
        seeding.seed(attempt)  # an env that draws from the global generators then shows it
        with suppress(Exception):
            session.play_all(game.actions[len(session.actions) :])
        return session


def _plays_otherwise(
    seats: list[_Seat], answers: Callable[[int], Mapping[tuple[int, int], Record]]
) -> bool | None:
    def choices(games: list[Record], counts_forfeits: bool) -> Observations:
        found: dict[Hashable, object] = {}
        for number, (game, (_, movers, player)) in enumerate(zip(games, seats, strict=True)):
            moves = enumerate(zip(game.actions, movers, strict=False))
            found |= {(number, step): move for step, (move, mover) in moves if mover == player}
            if game.is_conceded and game.score == player and counts_forfeits:
                if not (game.reason or "").startswith(blame.TOO_SLOW):
                    found[number, len(game.actions)] = game.ending
            elif len(game.actions) > len(movers):  # it moved where the logged game was conceded
                found[number, len(movers)] = "a move"
        return found

    def now(attempt: int) -> Observations:
        return choices([answers(attempt)[game.match, game.index] for game, *_ in seats], True)

    # A few logged forfeits may have had a passing cause, such as a lost connection.
    forfeits = sum(game.forfeiter == player for game, _, player in seats)
    return _differs(choices([game for game, *_ in seats], forfeits > len(seats) / 2), now)


def _differs(logged: Observations, observe: Callable[[int], Observations]) -> bool | None:
    """Whether what happens now differs from the log, or None if it also differs from itself.

    If unseeded chance made k differences, then in n attempts they would all fall on the logged
    one with odds of about 1 in n**k. So the fewer they are, the more attempts must agree.
    """

    def count(one: Observations, other: Observations) -> int:
        return sum(one[key] != other[key] for key in one.keys() & other.keys())

    if not (differences := count(logged, first := observe(0))):
        return False
    attempts = min(max(math.ceil(1000 ** (1 / differences)), 3), 20)
    return None if any(count(first, observe(n)) for n in range(1, attempts)) else True
