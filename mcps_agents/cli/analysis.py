"""A search result as a table of the best moves and a heat map."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.arena.referee import ask
from mcps_agents.arena.review.analyst import Analyst
from mcps_agents.arena.review.outlook import try_move
from mcps_agents.play import seeding
from mcps_agents.play.session import Session
from mcps_agents.players.seating import seated
from mcps_agents.report import display
from mcps_agents.search.notebook import ESTIMATES
from mcps_agents.search.result import MIXING, SearchResult
from mcps_envs import GameEnv

Choice = dict[str, Any]


def policy_choice(
    policy: str,
    planner: SearchAgent,
    position: Callable[[], Session],
    result: SearchResult,
    seed: int,
) -> Choice:
    """The policy's move beside the planner's, each with the value from a search of its own."""
    session = position()
    with seeding.seeded(seed), seated(policy, session.env, seed) as player:
        try:
            action = session.to_action(ask(player, session))
        except Exception as error:
            cause = display.one_line(f"{type(error).__name__}: {error}")
            raise ValueError(f"{display.short(policy)} made no move. {cause}") from error
    best, analyst = result.principal_variation[0], Analyst(planner)
    values = {move: try_move(analyst, position, move, seed).value for move in {action, best}}
    move = session.to_text(action)
    return {"move": move, "action": action, "value": values[action], "best_value": values[best]}


def summary(
    session: Session, result: SearchResult, top: int, choice: Choice | None
) -> dict[str, Any]:
    start = session.numbering().start

    def candidate(action: int) -> dict[str, Any]:
        row: dict[str, Any] = {"move": session.to_text(action), "action": action}
        row["policy"] = float(result.policy[action - start])
        for name in ESTIMATES:
            estimate = getattr(result, name)
            mean, count = estimate.mean[action - start], int(estimate.count[action - start])
            # Alpha-beta counts work on moves that it refutes, but gives them no value.
            row[name] = {"mean": None if np.isnan(mean) or not count else float(mean)}
            row[name]["count"] = count
        return row

    actions, best = session.legal_actions().tolist(), result.principal_variation[0]
    actions.sort(key=lambda action: (action != best, -result.visits[action - start]))
    return {
        "version": 1,
        "move": session.to_text(best),
        "value": result.value,
        "proven": result.proven,
        "principal_variation": session.notation.line(result.principal_variation),
        "playouts": result.playouts,
        "seconds": result.seconds,
        "mean_depth": result.mean_depth,
        "moves": [candidate(action) for action in actions[:top]],
        "policy": choice,
    }


def report(session: Session, result: SearchResult, top: int, choice: Choice | None) -> Group:
    found = summary(session, result, top, choice)
    rows = [
        (row["move"], *(_estimate(**row[name]) for name in ESTIMATES)) for row in found["moves"]
    ]
    worth = f"{'proven' if result.proven else 'worth'} {result.value:+.3f}"
    parts: list[RenderableType] = [
        Text(f"Best move {found['move']}, {worth} to the mover", "bold"),
        Text(f"Expected line: {' '.join(found['principal_variation'])}"),
        Text(
            f"{result.playouts:,} playouts in {result.seconds:.2f} s, "
            f"mean depth {result.mean_depth:.1f}"
        ),
        display.table(("Move", *(f"{title} (playouts)" for title in ESTIMATES.values())), rows),
    ]
    if result.planner in MIXING:
        odds = (f"{row['move']} {row['policy']:.0%}" for row in found["moves"])
        parts[0] = Text(f"A mixture, {worth} to the mover: {', '.join(odds)}", "bold")
    if choice:
        verdict = "The policy plays {move}, worth {value:+.3f} by a search of its own".format(
            **choice
        )
        if choice["move"] != found["move"]:
            verdict += f", against {choice['best_value']:+.3f} for {found['move']}"
        parts.insert(1, Text(verdict, "bold"))
    if (visits := _visits_by_cell(session, result)) is not None:
        parts += [Text("Visits by cell, in percent:"), *_heat_rows(visits, result.visits.sum())]
    return Group(*parts)


def write_heat_map(session: Session, result: SearchResult, path: Path) -> None:
    from PIL import Image

    from mcps_envs.render import to_image

    if (visits := _visits_by_cell(session, result)) is None:
        raise ValueError("A heat map needs a game whose moves go to the cells of a board.")
    Image.fromarray(to_image(session.env.unwrapped.scene(), heat=_heat(visits))).save(path)


def _estimate(mean: float | None, count: int) -> str:
    return "-" if mean is None else f"{mean:+.3f} ({count:,})"


def _visits_by_cell(session: Session, result: SearchResult) -> np.ndarray | None:
    """NaN marks the cells that no legal move goes to."""
    env = session.env.unwrapped
    if not isinstance(env, GameEnv) or not hasattr(env, "board_size"):
        return None
    visits = np.full((env.board_size, env.board_size), np.nan)
    for action in session.legal_actions():
        if cell := env.action_cell(action):
            visits[cell] = np.nan_to_num(visits[cell]) + result.visits[action]
    return visits


def _heat(visits: np.ndarray) -> np.ndarray:
    """From 0 to 1. The root keeps the runners-up visible beside a move that took most visits."""
    return np.sqrt(visits / np.nanmax(visits, initial=1))


def _heat_rows(visits: np.ndarray, playouts: int) -> list[Text]:
    def cell(count: float, heat: float) -> Text:
        if np.isnan(count):
            return Text("   .")
        return Text(f"{100 * count / playouts:4.0f}", f"white on rgb({int(40 + 200 * heat)},40,60)")

    return [Text().join(map(cell, *row)) for row in zip(visits, _heat(visits), strict=True)]
