"""The results that logs hold."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

import mcps_envs
from mcps_agents.arena.identity import differences, identity
from mcps_agents.arena.log import LogReader, PathLike
from mcps_agents.arena.records import MatchSettings, Record
from mcps_agents.arena.results import TournamentResult
from mcps_agents.arena.scoreboard import Scoreboard
from mcps_agents.arena.store import GameStore
from mcps_agents.play.games import full_name
from mcps_agents.specs import parse_spec


def read_results(path: PathLike) -> TournamentResult:
    """The result of each match in a log, finished or not."""
    boards: list[Scoreboard] = []
    for matches, game in _entries(path):
        boards += [Scoreboard(match, GameStore(path)) for match in matches[len(boards) :]]
        if game:
            boards[game.match].add(game)
    return TournamentResult(board.result() for board in boards)


def read_logs(paths: Sequence[PathLike]) -> TournamentResult:
    """The results in several logs. Matches that share a game are one, so no game counts twice."""
    if len(paths) == 1:
        return read_results(paths[0])
    boards: list[Scoreboard] = []
    alike: dict[Hashable, list[Scoreboard]] = defaultdict(list)
    holders: dict[Hashable, tuple[Scoreboard, PathLike]] = {}  # of each game read so far
    for path in paths:
        keys: dict[int, list[Hashable]] = defaultdict(list)
        for matches, game in _entries(path):
            if game:
                match = matches[game.match]
                players = match.names, match.step, match.run
                key = _spelled_out(match.game), match.budget, players, game.env_seed
                keys[game.match].append(hash((*key, *game.player_seeds, *game.actions)))
        own: list[Scoreboard] = []
        for number, match in enumerate(matches):
            board, other = next((holders[k] for k in keys[number] if k in holders), (None, None))
            spelled_alike = replace(match, game=board.settings.game) if board else match
            if board and (changes := differences(board.settings, spelled_alike)):
                raise ValueError(
                    f"{other} and {path} hold the same games in different matches ({changes[0]}), "
                    "which would count twice. Report them apart."
                )
            # A copy that was taken before the first game shares none.
            unshared = [b for b in alike[identity(match)] if not (b.games and keys[number])]
            board = board or next((b for b in unshared if not differences(b.settings, match)), None)
            if board is None:
                boards.append(board := Scoreboard(match, GameStore(path)))
                alike[identity(match)].append(board)
            board.settings.games = max(board.settings.games, match.games)
            own.append(board)
        for number, found in keys.items():
            holders |= dict.fromkeys(found, (own[number], path))
        for _, game in _entries(path):
            if game and game.match < len(own):  # a run may be adding to the log
                own[game.match].add(game)
    return TournamentResult(board.result() for board in boards)


@functools.lru_cache
def _spelled_out(game: str) -> str:
    """One of our games with all its options, as `hex` and `hex:board_size=11` are the same."""
    with suppress(TypeError, ValueError):
        name, options = parse_spec(game)
        return full_name(mcps_envs.make(name.lower(), **options))
    return game


def _entries(path: PathLike) -> Iterator[tuple[list[MatchSettings], Record | None]]:
    """Each game with the log's matches so far, and at the end all its matches with no game."""
    with open(path, "rb") as file:
        log = LogReader(file, path)
        yield from ((log.matches, game) for game in log)
        yield log.matches, None
