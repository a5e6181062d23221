"""The commands that evaluate a player: rate and review."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mcps_agents.arena.rating import play
from mcps_agents.arena.rating.result import ratings_in
from mcps_agents.arena.reading import read_results
from mcps_agents.arena.review import run as reviewing
from mcps_agents.arena.review.result import report
from mcps_agents.cli.common import (
    AsJson,
    Encoding,
    Env,
    Game,
    Komi,
    NetworkName,
    Port,
    Web,
    check_web,
    show,
    show_json,
)
from mcps_agents.cli.matches import Plot, Scheduler, Workers, running, show_ratings
from mcps_agents.live.networks import named_network
from mcps_agents.players.named import default_name
from mcps_agents.report.outputs import check_output
from mcps_agents.specs import split_moves


def rate(
    game: Game,
    players: Annotated[list[str], Argument(help="Each as for a match, such as my_module:policy.")],
    precision: Annotated[
        float, Option(help="Stop when the 95% interval reaches this far each way, in Elo.")
    ] = play.PRECISION,
    max_games: Annotated[int, Option(help="The most games for a player.")] = play.MAX_GAMES,
    seed: Annotated[int, Option(help="Fixes chance and the players.")] = 0,
    name: Annotated[
        list[str] | None, Option(help="What to call a player. Give it once for each.")
    ] = None,
    step: Annotated[
        list[float] | None, Option(help="How far a player has trained. Give it once for each.")
    ] = None,
    run: Annotated[
        list[str] | None, Option(help="The training run: once for all players, or once for each.")
    ] = None,
    out: Annotated[Path | None, Option(help="A log that later checkpoints can join.")] = None,
    plot: Plot = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Rate players in Elo above the random agent, by games against a fixed panel."""
    names, none = name or list(map(default_name, players)), [None] * len(players)
    steps = [play.checked_step(each) for each in step] if step else none
    runs = run * len(players) if run and len(run) == 1 else run or none
    for flag, given in {"--name": names, "--step": steps, "--run": runs}.items():
        if len(given) != len(players):
            raise ValueError(f"Give {flag} once for each of the {len(players)} players.")
    checkpoints = list(zip(names, steps, runs, strict=True))
    if len(set(checkpoints)) < len(checkpoints):
        raise ValueError("Give each player once, or with another --name, --step or --run.")
    options: dict[str, Any] = {"precision": precision, "max_games": max_games, "seed": seed}
    with running(out, workers, scheduler) as how:
        ratings = [
            play.rate(player, game, name=own, step=at, run=within, **options, **how)
            for player, (own, at, within) in zip(players, checkpoints, strict=True)
        ]
    show_ratings(ratings_in(read_results(out)) if out and out.is_file() else ratings, plot, as_json)


def review(
    files: Annotated[
        list[str], Argument(help="Logs, SGF or PGN files. With --moves, a game such as hex.")
    ],
    moves: Annotated[str | None, Option(help="Review these moves instead: 'd4 c5'.")] = None,
    html: Annotated[Path | None, Option(help="Write a page to step through the games.")] = None,
    agent: Annotated[str, Option(help="The search agent that judges.")] = reviewing.AGENT,
    player: Annotated[str | None, Option(help="Only the games of this player.")] = None,
    games: Annotated[int | None, Option(help="Only this many, from the first.")] = None,
    blunder: Annotated[float, Option(help="The loss that makes a blunder.")] = reviewing.BLUNDER,
    env: Env = None,
    komi: Komi = None,
    encoding: Encoding = None,
    seed: Annotated[int, Option(help="Fixes the searches.")] = 0,
    workers: Workers = None,
    web: Web = False,
    network: NetworkName = None,
    port: Port = 0,
    as_json: AsJson = False,
) -> None:
    """Find the moves that lost games, and what was better."""
    check_web(web, network=network, port=port)
    priors = named_network(network) if network else None
    source: list[Any]
    if moves is None:
        source = [Path(file) for file in files]
    elif len(files) > 1 or env:
        raise ValueError("--moves takes one game, as in: mcps review hex --moves 'd4 c5'.")
    else:
        source, env = split_moves(moves), files[0]
    if html:
        check_output(html, "page")
    with redirect_stdout(sys.stderr):  # what an env prints is not the report
        options: dict[str, Any] = {"player": player, "games": games, "blunder": blunder}
        options |= {"komi": komi, "encoding": encoding}
        found = reviewing.review(
            source, game=env, agent=agent, seed=seed, workers=workers, **options
        )
        if html:
            found.write_html(html)
    if as_json:
        show_json(found.to_dict())
    else:
        show(report(found))
    if web:
        from mcps_agents.live.reviewed import ReviewRoom
        from mcps_agents.live.server import serve

        serve(ReviewRoom(found, agent, priors), port)
