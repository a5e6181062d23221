"""The commands that show a board: replay, analyze, play and gtp."""

import io
import secrets
import sys
import time
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pettingzoo import AECEnv
from typer import Argument, Option

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.arena import sources
from mcps_agents.arena.players import make_player, seated
from mcps_agents.arena.replay import Replay, write_gif
from mcps_agents.cli import analysis
from mcps_agents.cli.common import AsJson, Env, Game, GameOrFile, show, show_json
from mcps_agents.gtp.client import EngineError, Resignation
from mcps_agents.gtp.notation import GAMES
from mcps_agents.gtp.server import Server
from mcps_agents.play.entrants import freeze
from mcps_agents.play.games import make_game
from mcps_agents.play.session import Session
from mcps_agents.play.transcript import Transcript
from mcps_agents.report.display import one_line, short
from mcps_agents.report.outputs import check_output
from mcps_agents.specs import parse_spec, split_moves
from mcps_envs import checks

Planner = Annotated[str, Option(help="The agent, with its options.")]
Seed = Annotated[int, Option(min=0, help="Fixes the game's chance and the agent.")]
Index = Annotated[int, Option(help="The game's index in its match or SGF file, from 0.")]
MatchIndex = Annotated[int, Option(help="The match's index in a tournament, from 0.")]
OPPONENT = "strong:playouts=20000"


def replay(
    log: Annotated[Path, Argument(help="A log written with --out, or an SGF file.")],
    index: Index = 0,
    match: MatchIndex = 0,
    gif: Annotated[Path | None, Option(help="Write an animation instead.")] = None,
    sgf: Annotated[Path | None, Option(help="Write an SGF record instead.")] = None,
    delay: Annotated[float, Option(help="Seconds a move, on a terminal or in a GIF.")] = 0.5,
    env: Env = None,
) -> None:
    """Show a game of a log or an SGF file move by move, or write it as a GIF or SGF."""
    checks.number("delay", delay, 0, 60)
    if gif:
        check_output(gif, "picture")
    transcript = sources.read_one(log, env, match, index)
    if sgf and sources.is_sgf(log):
        raise ValueError(f"{log} is SGF already.")
    if sgf:
        logged = Replay.from_log(log, match, index)
        record = logged.to_sgf(env or logged.game).encode()
        if not (sgf.is_file() and sgf.read_bytes() == record):
            check_output(sgf, "record").write_bytes(record)
    if gif:
        write_gif(transcript, gif, delay)
    if not (sgf or gif):
        print(" against ".join(map(short, transcript.names)))
        for played, session in enumerate(transcript.positions(_drawable(transcript.make_env()))):
            if played:
                print(f"Move {played}: {session.moves[-1]}")
            _draw(session.env)
            time.sleep(delay if sys.stdout.isatty() else 0)
    if transcript.outcome:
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
        transcript = sources.read_one(Path(game), env, match, index)
    elif before or index or match or env:
        raise ValueError(f"--before, --index, --match and --env need a file, and {game} is none.")
    else:
        transcript = Transcript(game=freeze(game), title=game, names=(), actions=(), seed=seed)
    length = len(transcript.actions)
    played = length if before is None else checks.integer("--before", before, 1, length + 1) - 1

    def position() -> Session:
        session = transcript.position(_drawable(transcript.make_env()), played)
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
    if as_json:
        show_json(analysis.summary(session, result, top, choice))
    else:
        _draw(session.env)
        show(analysis.report(session, result, top, choice))
    if image:
        analysis.write_heat_map(session, result, image)


def play(
    game: Game,
    agent: Planner = OPPONENT,
    second: Annotated[bool, Option("--second", help="Let the agent move first.")] = False,
    seed: Annotated[int | None, Option(min=0, help="Fixes chance and the agent.")] = None,
) -> None:
    """Play against an agent. Type a move, 'moves' for the legal ones, or 'quit'."""
    you = int(second)
    session = Session(_drawable(make_game(game)), secrets.randbits(32) if seed is None else seed)
    with seated(agent, session.env, seed) as opponent:
        while not session.over:
            if session.mover == you:
                _draw(session.env)
                if not _take_turn(session):
                    return
                continue
            try:
                session.play_all([opponent.act(session.env)])
            except (Resignation, EngineError) as reason:
                print(f"{agent} gives up. {one_line(reason)}")
                return
            print(f"{agent} plays {session.moves[-1]}")
    _draw(session.env)
    lead = session.returns[you] - session.returns[1 - you]
    print("You win." if lead > 0 else "You lose." if lead < 0 else "A draw.")


def gtp(
    game: Annotated[str, Argument(help=f"{', '.join(GAMES)}, with options.")] = "go",
    agent: Planner = OPPONENT,
) -> None:
    """Serve an agent to a Go or Hex GUI, over GTP on standard input and output."""
    name, options = parse_spec(game)
    responses = sys.stdout
    for stream in (sys.stdin, responses):
        if isinstance(stream, io.TextIOWrapper):  # a stray byte must not end the game
            stream.reconfigure(errors="replace")
    with (
        redirect_stdout(sys.stderr),
        closing(Server(name.lower(), options, make_player(agent))) as server,
    ):
        for response in server.serve(sys.stdin):
            print(response, end="", file=responses, flush=True)


def _take_turn(session: Session) -> bool:
    """Ask until a legal move is played; return False if the person leaves instead."""
    while True:
        try:
            answer = input("Your move: ").strip()
        except EOFError:
            answer = "quit"
        if answer.lower() in ("quit", "resign"):
            return False
        if answer.lower() == "moves":
            print(*(session.to_text(int(action)) for action in session.legal_actions()))
            continue
        try:
            session.play_all([answer])
        except ValueError as error:
            print(error, "Type 'moves' for the legal ones, or 'quit'.")
        else:
            return True


def _drawable(env: Any) -> Any:
    if "ansi" in env.metadata.get("render_modes", ()):
        env.unwrapped.render_mode = "ansi"
    return env


def _draw(env: Any) -> None:
    if getattr(env.unwrapped, "render_mode", None) == "ansi":
        print(env.render(), end="\n\n")
    elif isinstance(env, AECEnv):  # tic-tac-toe and Connect Four have no text picture of their own
        seen = env.observe(env.possible_agents[0])
        if isinstance(seen, dict) and np.shape(seen.get("observation", ()))[2:] == (2,):
            for row in seen["observation"]:
                print(*("X" if first else "O" if second else "." for first, second in row))
            print()
