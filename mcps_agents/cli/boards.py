"""The commands that show a board: replay, analyze and gtp."""

import sys
import time
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.arena import sources
from mcps_agents.arena.replay import Replay, write_gif
from mcps_agents.cli import analysis
from mcps_agents.cli.common import AsJson, Encoding, Env, GameOrFile, Komi, show, show_json
from mcps_agents.gtp.server import Server
from mcps_agents.play.session import Session
from mcps_agents.play.stones import GAMES
from mcps_agents.play.transcript import Transcript
from mcps_agents.players.named import make_player
from mcps_agents.report.display import one_line, short
from mcps_agents.report.outputs import check_output
from mcps_agents.specs import parse_spec, split_moves
from mcps_envs import checks

Planner = Annotated[str, Option(help="The agent, with its options.")]
Seed = Annotated[int, Option(min=0, help="Fixes the game's chance and the agent.")]
Index = Annotated[int, Option(help="The game's index in its match or file, from 0.")]
MatchIndex = Annotated[int, Option(help="The match's index in a tournament, from 0.")]
OPPONENT = "strong:playouts=20000"


def replay(
    log: Annotated[Path, Argument(help="A log written with --out, or an SGF or PGN file.")],
    index: Annotated[
        int | None,
        Option(help="The game's index in its match or file.", show_default="0, or for PGN all"),
    ] = None,
    match: MatchIndex = 0,
    gif: Annotated[Path | None, Option(help="Write an animation instead.")] = None,
    sgf: Annotated[Path | None, Option(help="Write an SGF record instead.")] = None,
    pgn: Annotated[Path | None, Option(help="Write a match of chess as PGN instead.")] = None,
    delay: Annotated[float, Option(help="Seconds a move, on a terminal or in a GIF.")] = 0.5,
    env: Env = None,
    komi: Komi = None,
    encoding: Encoding = None,
) -> None:
    """Show a game of a log or a record move by move, or write it as a GIF, SGF or PGN."""
    checks.number("delay", delay, 0, 60)
    if gif:
        check_output(gif, "picture")
    transcript = sources.Reader(env, komi, encoding).one(log, match, index or 0)
    if (sgf or pgn) and (kind := sources.format_of(log)) != "log":
        raise ValueError(f"{log} is {kind} already.")
    if sgf:
        _write_record(sgf, Replay.from_log(log, match, index or 0).to_sgf(env))
    if pgn:
        games = (each for each in sources.replays_in(log) if each.record.match == match)
        wanted = (each for each in games if index in (None, each.record.index))
        _write_record(pgn, b"".join(each.to_pgn(env) for each in wanted))
    if gif:
        write_gif(transcript, gif, delay)
    if not (sgf or pgn or gif):
        print(" against ".join(map(short, transcript.names)))
        _show_rules(transcript)
        for played, session in enumerate(transcript.positions(transcript.make_env())):
            if played:
                print(f"Move {played}: {session.moves[-1]}")
            if comment := transcript.comments.get(played):
                print(one_line(comment, 2000))
            _draw(session)
            time.sleep(delay if sys.stdout.isatty() else 0)
    if transcript.outcome and not (pgn and index is None):
        print(one_line(transcript.outcome, 2000))


def analyze(
    game: GameOrFile,
    moves: Annotated[str, Option(help="The moves that lead to the position: 'd4 c5'.")] = "",
    agent: Planner = "mcps:playouts=20000",
    policy: Annotated[str | None, Option(help="A player whose choice to show too.")] = None,
    before: Annotated[
        int | None, Option(min=1, help="In a file: stop before this move.", show_default="its end")
    ] = None,
    index: Index = 0,
    match: MatchIndex = 0,
    env: Env = None,
    komi: Komi = None,
    encoding: Encoding = None,
    top: Annotated[int, Option(min=1, help="How many moves to list.")] = 10,
    image: Annotated[Path | None, Option(help="Draw the heat map to an image file.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Show a position's best moves with their three estimates, and a heat map of visits."""
    if image:
        check_output(image, "picture")
    planner = make_player(agent)
    if not isinstance(planner, SearchAgent):
        raise ValueError(f"{agent!r} is no search agent, so it has no estimates to show.")
    if sources.names_a_file(game):
        transcript = sources.Reader(env, komi, encoding).one(Path(game), match, index)
    elif before or index or match or env:
        raise ValueError(f"--before, --index, --match and --env need a file, and {game} is none.")
    else:
        transcript = sources.Reader(game, komi).moves((), seed)
    length = len(transcript.actions)
    played = length if before is None else checks.integer("--before", before, 1, length + 1) - 1

    board = transcript.make_env()

    def position() -> Session:
        session = transcript.position(board, played)
        session.play_all(split_moves(moves))
        return session

    session = position()
    if session.over and length:
        raise ValueError(f"The game is over. Choose a position with --before 1 to {length}.")
    planner.reseed(seed)
    result = session.numbered(planner.search(session.env))
    choice = None
    if policy is not None:
        with redirect_stdout(sys.stderr):  # what it prints is not the report
            choice = analysis.policy_choice(policy, planner, position, result, seed)
        session = position()  # the policy's move was tried in the same env
    if as_json:
        show_json(analysis.summary(session, result, top, choice) | {"komi": transcript.komi})
    else:
        _show_rules(transcript)
        _draw(session)
        show(analysis.report(session, result, top, choice))
    if image:
        analysis.write_heat_map(session, result, image)


def gtp(
    game: Annotated[str, Argument(help=f"{', '.join(GAMES)}, with options.")] = "go",
    agent: Planner = OPPONENT,
) -> None:
    """Serve an agent to a Go or Hex GUI, over GTP on standard input and output."""
    name, options = parse_spec(game)
    responses = sys.stdout
    with (
        redirect_stdout(sys.stderr),
        closing(Server(name.lower(), options, make_player(agent))) as server,
    ):
        for response in server.serve(sys.stdin):
            print(response, end="", file=responses, flush=True)


def _write_record(path: Path, record: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == record):
        check_output(path, "record").write_bytes(record)


def _show_rules(transcript: Transcript) -> None:
    if transcript.rules:
        print(f"Read as {transcript.rules}")


def _draw(session: Session) -> None:
    if position := session.draw():
        print(position, end="\n\n")
