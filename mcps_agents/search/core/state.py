"""What the loop works on: a tree, a game's frame, and the path of the playout under way."""

from typing import Annotated

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.storage.tree import MAX_DEPTH, Tree
from mcps_envs.native.structs import Method, Struct
from mcps_envs.native.vectors import LANES, aligned, padded
from mcps_envs.rules import new_flags

LEAVE_TREE = -1  # what `Path.action` can be besides a move


class Path(Struct):
    """The way down the tree. With the frame, it is all that a playout needs to go on later."""

    depth: int
    action: int  # to be played next
    parent: int  # the node from which the next one hangs
    move: int  # and by which of its moves
    reference: int  # the row of the deepest reference node so far
    nodes: Annotated[np.ndarray, np.uint32, 1]  # [depth]
    actions: Annotated[np.ndarray, np.uint32, 1]  # [depth]
    codes: Annotated[np.ndarray, np.uint32, 1]  # [depth], from `code_column`
    leaf_player: int  # who moves where the path leaves the tree
    leaf_outcome: int
    leaf: int  # the node there, or NONE, once the playout is counted
    new_reference: int  # the depth of the node that this playout made a reference, or 0
    has_returns: bool  # whether the frame has the final returns, so that no playout is needed


class Steps(Struct):
    """The steps of `loop.py`. It calls them by address, so that they can be wrapped."""

    start: Method  # a search of `planned` playouts is about to begin
    walk: Method  # (game): take the game from the root to where it leaves the tree
    descend: Method  # one level of that: set `path.action` to a move, or to LEAVE_TREE
    select: Method  # set `path.action` to the best move at the end of the path
    simulate: Method  # (game): put the leaf's returns in the frame
    expand: Method  # set `path.leaf`
    back_up: Method  # expand, and count the frame's returns along the path
    abandon: Method  # give up the playout after its walk, with nothing counted
    choose: Method  # (node, allowed, rng): set `path.action` to the move to play, and `policy`


class Search(Steps):
    """One worker's view of a search. Several may share a tree."""

    tree: Tree
    frame: Frame
    path: Path
    planned: int  # the playouts that this tree is to get
    is_timed: bool  # whether a clock may end the search sooner
    total_depth: int
    first_play: float  # the value of an untried move
    policy: Annotated[np.ndarray, np.float64, 1]  # [action]: a weight for how good each move is
    terms: Annotated[np.ndarray, np.int64, 1]  # the addresses of the formula's structs

    # Scratch space
    later_codes: Annotated[np.ndarray, np.uint16, 1]  # a set of codes
    logged_codes: Annotated[np.ndarray, np.uint16, 1]  # another
    scores: Annotated[np.ndarray, np.float32, 1]  # [place]
    edges: Annotated[np.ndarray, np.int32, 1]  # [place] -> a listed move's cell among the edges
    columns: Annotated[np.ndarray, np.int32, 1]  # [place] -> its code's column
    is_legal: Annotated[np.ndarray, np.int8, 1]  # [place]


class Hook(Struct):
    """The state of code that wraps steps. A subclass adds fields of its own."""

    search: Search
    inner: Steps  # the steps as they were before


def new_search(tree: Tree, frame: Frame) -> Search:
    nodes, actions, codes = np.zeros((3, MAX_DEPTH + 1), np.uint32)
    places = (padded(frame.num_actions),)
    code_set = (padded(frame.num_players * frame.columns // LANES),)
    return Search(
        tree=tree,
        frame=frame,
        path=Path(nodes=nodes, actions=actions, codes=codes),
        first_play=np.inf,  # so every move is tried once before any is tried again
        policy=np.zeros(frame.num_actions),
        later_codes=aligned(code_set, np.uint16),
        logged_codes=aligned(code_set, np.uint16),
        scores=new_flags(frame.num_actions, dtype=np.float32),
        edges=aligned(places, np.int32),
        columns=aligned(places, np.int32),
        is_legal=aligned(places, np.int8),
    )
