"""Taking over the part of the last search's tree that the game has moved into.

That subtree is not copied: its top node's rows become the root's, and the rest of the old tree
stays behind as waste. So a tree is kept for a few moves only, and while it has room.

MCPS keeps more: any playout of the window that holds the moves since played, in whatever order.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from mcps_adapters.compiled import CompiledGame
from mcps_adapters.frame import Frame
from mcps_adapters.simulator import Simulator
from mcps_adapters.stepped import SteppedGame
from mcps_agents.search import window
from mcps_agents.search.result import at_root, children_of
from mcps_agents.search.state import Search
from mcps_agents.search.tree import NONE, ROOT, Tree, make_reference
from mcps_envs.native.compiler import compile_for, entry
from mcps_envs.native.vectors import padded
from mcps_envs.rules import GAME_OVER, Position

MAX_AGE = 8  # searches in one tree
_MAX_LINE = 4  # moves from one search to the next
_MAX_TRIES = 48  # lines played out to find the new position, in a compiled game
_WORTH_A_TRY = 5  # visits

Line = tuple[int, ...]


def compile_reuse(search: Search) -> None:
    compile_for(_make_reference, search.tree, 0)
    compile_for(keep_playouts, search, 0, np.zeros(0, np.uint32))


def find_line(
    tree: Tree, game: CompiledGame | SteppedGame, played: int, position: Position | Simulator
) -> Line | None:
    """The moves in the tree from its root to `position`. The game must still hold the old root."""
    if game.frame.discount != 1:  # or the old returns would be on another scale
        return None
    if isinstance(game, CompiledGame):
        state = position.state.tobytes()  # type: ignore[union-attr]
        likely = (line for line, _ in _lines(tree, played, _MAX_TRIES, _WORTH_A_TRY))
        lines = itertools.chain(likely, _replies(game, played))
        return next((line for line in lines if _leads_to(game, line, state)), None)
    if game.paid_early:
        return None
    before, earlier = game.outcome(), game.simulator
    game.load(position)  # type: ignore[arg-type]
    with game.searching():
        game.restart()
        now = game.frame.player, game.outcome()
    seen = tree.nodes[["player", "outcome"]]
    found = [line for line, node in _lines(tree, played, 2_000, 0) if seen[node].item() == now]
    # All that shows of a Python env is the observation, so it must tell the positions apart.
    shortest = [line for line in found if len(line) == min(map(len, found))]
    if now[1] == before or len(shortest) != 1:
        return None
    game.simulator._follow(earlier, shortest[0])
    return shortest[0]


def codes_of(game: CompiledGame, line: Line) -> np.ndarray:
    """A line's codes, as columns of the window. The game must still hold the old root."""
    frame, codes = game.frame, []
    game.restart()
    for action in line:
        code = frame.codes[action] if frame.coded else action
        codes.append(frame.player * padded(frame.num_codes) + code)
        game.play(action)
    return np.array(codes, np.uint32)


def _lines(tree: Tree, played: int, most: int, least: int) -> Iterator[tuple[Line, int]]:
    """Up to `most` lines that begin with the move last played, short and likely ones first.

    Each comes with its node, which has at least `least` visits unless it is the first.
    """
    visits, siblings = tree.nodes["visits"], tree.nodes["sibling"]
    level: list[tuple[Line, int]] = [((played,), int(children_of(tree, ROOT)[played]))]
    for _ in range(_MAX_LINE):
        level = [(line, node) for line, node in level if node != NONE and siblings[node] == NONE]
        yield from level[:most]
        most, following = most - len(level), []
        if most <= 0:
            return
        for line, node in level:
            children = children_of(tree, node)
            actions = np.flatnonzero((children != NONE) & (visits[children] >= least))
            following += [((*line, action), int(children[action])) for action in actions.tolist()]
        level = sorted(following, key=lambda found: -visits[found[1]])


def _replies(game: CompiledGame, played: int) -> Iterator[Line]:
    """The move last played with each answer to it, whether or not the tree has that."""
    game.restart()
    if game.frame.legal[played]:
        game.play(played)
        yield from ((played, reply) for reply in np.flatnonzero(game.frame.legal).tolist())


def _leads_to(game: CompiledGame, line: Line, state: bytes) -> bool:
    frame = game.frame
    game.restart()
    for action in line:
        if frame.player == GAME_OVER or not frame.legal[action]:  # chance went another way
            return False
        game.play(action)
    return frame.certain and game.state.tobytes() == state and not frame.returns.any()


def reroot(search: Search, frame: Frame, line: Line) -> bool:
    """Make the node after `line` the root, if it is there. The frame must show its position."""
    tree, node = search.tree, ROOT
    for action in line:
        node = int(children_of(tree, node)[action])
        if node == NONE:
            return False
    if search.rho:
        row = tree.nodes["reference"][node] or _make_reference(tree, node)
        if row == NONE:
            return False
        for table in (tree.shared.visits, tree.shared.totals, tree.amaf_codes):
            table[ROOT] = table[row]

    # The env's rules may forbid a move that the search's allowed, as with Go's superko.
    blocks, illegal = tree.directories[tree.nodes["directory"][node]], frame.legal == 0
    tables = [tree.direct.visits, tree.direct.totals, tree.children]
    for table in tables + [tree.verdicts, tree.proofs] * search.solves:
        table[1 : 1 + len(blocks)] = table[blocks]
        at_root(table, frame)[illegal[: frame.num_actions]] = 0
    tree.nodes["visits"][ROOT] = at_root(tree.direct.visits, frame).sum()
    tree.solved = tree.finished = False
    search.window.added = 0
    return True


@entry
def keep_playouts(search: Search, held: int, codes: np.ndarray) -> None:
    window.keep(search.window, held, codes, search.tree.shared, ROOT)


@entry
def _make_reference(tree: Tree, node: int) -> int:
    return make_reference(tree, node)
