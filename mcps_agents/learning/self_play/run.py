"""Self-play by a search agent, recorded as training data."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from typing import Any

import cloudpickle
import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from pettingzoo import AECEnv, ParallelEnv

from mcps_agents.agents.alphabeta import AlphaBetaAgent
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.jobs.pool import Pool
from mcps_agents.jobs.progress import bar
from mcps_agents.learning.self_play.games import Columns, Encoding
from mcps_agents.learning.self_play.recording import Schedule, record
from mcps_agents.learning.self_play.symmetries import find_symmetries
from mcps_agents.play.observations import check_game, shared_spaces, view
from mcps_agents.players.named import own_agent
from mcps_envs import checks

MAX_PARALLEL_GAMES = 2**16
_SHARES = 128  # into which the games are split for an executor, unless they would be too large


@dataclass(frozen=True, kw_only=True, eq=False)
class SelfPlayData:
    """Arrays with a row for each move, in the order of play and from the mover's side."""

    observations: Any
    masks: np.ndarray
    policies: np.ndarray
    """Each search's `policy`."""
    values: np.ndarray
    """The search's estimate of `outcomes`."""
    actions: np.ndarray
    outcomes: np.ndarray
    """The sum of the mover's rewards from this move to the end of the game."""
    players: np.ndarray
    games: np.ndarray
    """The number of the game, from 0."""
    truncated: np.ndarray | None = None  # unknown in data that version 0.2 pickled
    """Whether `max_moves` or the env's own limit cut the game off before its outcome."""


def self_play(
    env: AECEnv | ParallelEnv,
    agent: SearchAgent | str,
    *,
    games: int = 1,
    seed: int | None = None,
    max_moves: int = 10_000,
    parallel_games: int = 1,
    openings: int = 0,
    temperature_moves: int | None = None,
    symmetries: bool = False,
    executor: Executor | None = None,
    progress: bool = True,
) -> SelfPlayData:
    """Reset `env` and let `agent` play every seat, for `games` games of at most `max_moves`.

    If an error or Ctrl-C ends it early, the exception has the finished games as `self_play_data`.

    Args:
        parallel_games: Games in progress at a time. An evaluator gets a leaf from each at once.
        openings: Random moves that begin each game, and are not recorded.
        temperature_moves: After so many recorded moves, the agent always plays its best.
        symmetries: Follow each game with its images under the board's rotations and reflections.
        executor: Where to play, such as a Dask client's `get_executor()`.
        progress: Show a progress bar if standard error is a terminal.
    """
    stream = iter_self_play(
        env,
        agent,
        games=games,
        seed=seed,
        max_moves=max_moves,
        parallel_games=parallel_games,
        openings=openings,
        temperature_moves=temperature_moves,
        symmetries=symmetries,
        executor=executor,
    )
    space, finished = shared_spaces(env, env.possible_agents)[0], list[SelfPlayData]()
    try:
        with bar(checks.flag("progress", progress)) as show:
            show(0, games, "games")
            for game in stream:
                finished.append(game)
                show(len(finished), games, "games")
    except BaseException as error:
        vars(error)["self_play_data"] = _join(finished, space) if finished else None
        if finished:
            error.add_note(f"Its attribute self_play_data has the {len(finished)} finished games.")
        raise
    return _join(finished, space)


def iter_self_play(
    env: AECEnv | ParallelEnv,
    agent: SearchAgent | str,
    *,
    games: int = 1,
    seed: int | None = None,
    max_moves: int = 10_000,
    parallel_games: int = 1,
    openings: int = 0,
    temperature_moves: int | None = None,
    symmetries: bool = False,
    executor: Executor | None = None,
) -> Iterator[SelfPlayData]:
    """The games of `self_play`, each as soon as it ends."""
    env = check_game(env)
    space, _ = shared_spaces(env, env.possible_agents)
    teacher = own_agent(agent)
    if isinstance(teacher, AlphaBetaAgent) or not hasattr(teacher, "search"):
        raise TypeError(f"A teacher needs search(env), for its visits, and {agent!r} has none.")
    if isinstance(teacher, SearchAgent) and seed is None:
        if not teacher.is_seeded:
            teacher.reseed(None)  # or each copy of one agent would play the same games
        seed = int(teacher.searcher.rng.state)  # so that it fixes the openings and chance too
    pool = None if executor is None else Pool(executor=executor)
    numbers = range(checks.integer("games", games, 1, 10**8))
    seed = None if seed is None else checks.integer("seed", seed, 0, 2**128)
    varied = 10**9 if temperature_moves is None else temperature_moves
    schedule = Schedule(
        encoding=Encoding(space, view),
        parallel_games=checks.integer("parallel_games", parallel_games, 1, MAX_PARALLEL_GAMES),
        max_moves=checks.integer("max_moves", max_moves, 1, 10**9),
        openings=[checks.integer("openings", openings, 0, 1_000)],
        temperature_moves=checks.integer("temperature_moves", varied, 0, 10**9),
        symmetries=find_symmetries(env) if checks.flag("symmetries", symmetries) else (),
    )
    if pool is None:
        played = record(env, teacher, schedule, numbers, seed)
    else:
        task = cloudpickle.dumps((env, teacher, schedule))
        played = _spread(pool, task, numbers, schedule.parallel_games, seed)
    names = [field.name for field in fields(SelfPlayData)]
    return (SelfPlayData(**{name: game[name] for name in names}) for game in played)


def _spread(
    pool: Pool, task: bytes, numbers: range, parallel: int, seed: int | None
) -> Iterator[Columns]:
    """Each job plays a share of the games, with a seed of its own."""
    size = min(max(parallel, len(numbers) // _SHARES), 8 * parallel)
    rng = np.random.default_rng(seed)
    jobs = ((task, numbers[at : at + size], int(rng.integers(2**63))) for at in numbers[::size])
    with pool:
        yield from pool.flat_map(_play_share, jobs)


def _play_share(job: tuple[bytes, range, int]) -> Iterator[Columns]:
    task, numbers, seed = job
    env, teacher, schedule = cloudpickle.loads(task)
    return record(env, teacher, schedule, numbers, seed)


def _join(games: list[SelfPlayData], space: Space) -> SelfPlayData:
    columns = [vars(game).copy() for game in sorted(games, key=lambda game: game.games[0])]
    parts = [game.pop("observations") for game in columns]
    if isinstance(parts[0], np.ndarray):
        observations = np.concatenate(parts)
    else:
        rows = [row for part in parts for row in iterate(batch_space(space), part)]
        observations = concatenate(space, rows, create_empty_array(space, len(rows)))  # type: ignore
    joined = {name: np.concatenate([game[name] for game in columns]) for name in columns[0]}
    return SelfPlayData(observations=observations, **joined)
