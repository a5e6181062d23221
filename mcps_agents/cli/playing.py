"""The command `play`: a person against a player, in the terminal or in a browser."""

import secrets
from contextlib import closing
from typing import Annotated

from typer import Option

from mcps_agents.arena.referee import ask
from mcps_agents.cli.boards import OPPONENT
from mcps_agents.cli.common import Game, NetworkName, Port, Web, check_web
from mcps_agents.gtp.client import EngineError, Resignation
from mcps_agents.play.games import is_chess, make_game
from mcps_agents.play.repeating import UNREPEATABLE, fingerprint, leads_to
from mcps_agents.play.session import Session
from mcps_agents.players.seating import seated
from mcps_agents.report.display import one_line


def play(
    game: Game,
    agent: Annotated[
        str | None, Option(help="Your opponent: any player, as for a match.", show_default=OPPONENT)
    ] = None,
    second: Annotated[bool, Option("--second", help="Let the agent move first.")] = False,
    seed: Annotated[int | None, Option(min=0, help="Fixes chance and the agent.")] = None,
    web: Web = False,
    analyst: Annotated[
        str | None, Option(help="For --web: the search agent that analyses.", show_default="strong")
    ] = None,
    network: NetworkName = None,
    port: Port = 0,
) -> None:
    """Play against an agent. Type a move, 'moves' for the legal ones, 'undo' or 'quit'."""
    check_web(web, analyst=analyst, network=network, port=port)
    if not web:
        _in_terminal(game, OPPONENT if agent is None else agent, second, seed)
        return
    from mcps_agents.live.networks import named_network
    from mcps_agents.live.server import serve
    from mcps_agents.live.table import Table

    table = Table(game, agent, analyst, named_network(network) if network else None, second, seed)
    try:
        serve(table, port)
    finally:  # also if a player or the env ends the program
        print("", *table.moves(), sep="\n")


def _in_terminal(game: str, agent: str, second: bool, seed: int | None) -> None:
    names = ["The first player", "The second player"]
    session = Session(make_game(game), secrets.randbits(32) if seed is None else seed)
    you, is_open = int(second), not session.has_secrets()
    if is_chess(session.env):  # in which Black may be the first to move
        names, you = ["White", "Black"], you ^ session.mover
    with seated(agent, session.env, seed) as opponent:
        while not session.over:
            if session.mover == you:
                print(session.describe(names))
                if not _take_turn(session, game):
                    return
                continue
            try:
                session.play_all([ask(opponent, session)])
            except (Resignation, EngineError) as reason:
                print(f"{agent} gives up. {one_line(reason)}")
                return
            print(f"{agent} plays {session.moves[-1]}" if is_open else f"{agent} has moved.")
    if position := session.draw():
        print(position, end="\n\n")
    if not is_open:
        print("The moves were", *session.moves)
    print({you: "You win.", None: "A draw."}.get(session.winner, "You lose."))


def _take_turn(session: Session, game: str) -> bool:
    """Ask until a move is played or undone. Return False if the person leaves instead."""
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
            if answer.lower() == "undo":
                _undo(session, game)
            else:
                session.play_all([answer])
        except ValueError as error:
            print(error, "Type 'moves' for the legal ones, 'undo' or 'quit'.")
        else:
            return True


def _undo(session: Session, game: str) -> None:
    with closing(make_game(game)) as env:

        def replay() -> Session:
            (again := Session(env, session.seed)).play_all(session.actions)
            return again

        if session.actions and not leads_to(replay, fingerprint(session)):
            raise ValueError(UNREPEATABLE)
    session.undo_turn(session.mover)
