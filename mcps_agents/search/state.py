"""All that one search holds, and how much memory it is given."""

import math
from typing import Annotated

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.algorithm import AUTO, FLAT, MAX_PLAYOUTS, Algorithm
from mcps_agents.search.crew import Crew
from mcps_agents.search.minimax import Minimax
from mcps_agents.search.receipts import code_set_size
from mcps_agents.search.shortlist import HINTS, Shortlist, new_shortlist
from mcps_agents.search.tree import BLOCK_BYTES, Tree, new_tree, reference_bytes
from mcps_agents.search.window import Window, new_window, window_bytes
from mcps_envs.native.structs import Method, Struct
from mcps_envs.native.vectors import LANES, aligned, padded

MAX_DEPTH = 2_048  # of the tree; playouts go on from there
LEAVE_TREE, PROBE = -1, -2  # what `Path.action` can be besides a move
UNPROVEN = -1


class Path(Struct):
    """The way down the tree of the playout under way."""

    depth: int
    action: int  # to be played next
    reference: int  # that of the deepest reference node so far
    nodes: Annotated[np.ndarray, np.uint32, 1]  # [depth]
    actions: Annotated[np.ndarray, np.uint32, 1]  # [depth]
    codes: Annotated[np.ndarray, np.uint32, 1]  # [depth], as columns of `Tree.shared`
    leaf_player: int  # who moves where the path leaves the tree
    leaf_outcome: int
    leaf: int  # the node there, once the playout is counted

    # For the solver
    widths: Annotated[np.ndarray, np.uint32, 1]  # [depth]: how many moves are legal
    known: bool  # whether the frame has proven returns, so that no playout is needed
    proof_length: int  # the moves from the leaf to the end in a new proof, or UNPROVEN
    probed: int  # the node that minimax looked at last

    # Scratch space
    later_codes: Annotated[np.ndarray, np.uint16, 1]  # a set of codes
    scores: Annotated[np.ndarray, np.float32, 1]  # [action]
    hints: Annotated[np.ndarray, np.float32, 2]  # [hint, action]


class Search(Struct):
    """One walker's view of a search. Threads and batches have several, around one tree."""

    rule: int
    exploration: float
    rho: int
    bias: float
    expand_after: int
    codes_per_player: int  # a player's code is column `player * codes_per_player + code`

    tree: Tree
    window: Window
    lowest: Annotated[np.ndarray, np.float64, 1]  # [player], of the returns so far
    highest: Annotated[np.ndarray, np.float64, 1]
    path: Path
    shortlist: Shortlist
    total_depth: int

    # Options. The plain search reads none of them.
    head_start: float  # the visits that a move counts as having had, in the exploration term
    epsilon: float
    first_play_value: float  # NaN for the parent's mean less the margin
    first_play_margin: float
    first_play: float  # the value of an untried move at the node under selection
    prior_weight: float
    solves: bool
    minimax: Minimax
    minimax_depth: int
    minimax_after: int
    crew: Crew
    walker: int  # its number in the crew

    # The steps of the loop. Only those in use are compiled.
    walk: Method
    descend: Method
    probe: Method
    back_up: Method
    count: Method  # the plain `back_up`, for one with options to call


def new_search(
    algorithm: Algorithm, frame: Frame, playouts: int, max_memory: int, beside: Search | None = None
) -> Search:
    """Room for searches of up to `playouts` in the frame's game, or a walker in another's tree."""
    actions, codes = padded(frame.num_actions), frame.num_players * padded(frame.num_codes)
    tree, window = (
        (beside.tree, beside.window)
        if beside
        else _allocate(algorithm, frame, playouts, max_memory)
    )
    value, margin = algorithm.first_play_value, algorithm.first_play_margin
    search = Search(
        rule=algorithm.rule,
        exploration=algorithm.exploration,
        rho=algorithm.rho,
        bias=algorithm.bias,
        expand_after=MAX_PLAYOUTS + 1 if algorithm.rule == FLAT else algorithm.expand_after,
        codes_per_player=padded(frame.num_codes),
        tree=tree,
        window=window,
        lowest=beside.lowest if beside else np.zeros(frame.num_players),
        highest=beside.highest if beside else np.zeros(frame.num_players),
        path=Path(
            nodes=np.zeros(MAX_DEPTH + 1, np.uint32),
            actions=np.zeros(MAX_DEPTH, np.uint32),
            codes=np.zeros(MAX_DEPTH, np.uint32),
            widths=np.zeros(MAX_DEPTH + 1, np.uint32),
            later_codes=aligned((code_set_size(codes),), np.uint16),
            scores=aligned((actions,), np.float32),
            hints=aligned((HINTS, actions), np.float32),
        ),
        shortlist=new_shortlist(actions),
        head_start=1.0,
        epsilon=algorithm.epsilon,
        first_play_value=(math.inf if margin is None else math.nan) if value is None else value,
        first_play_margin=margin or 0.0,
        prior_weight=algorithm.prior_weight,
        solves=algorithm.solves,
        minimax_depth=algorithm.minimax_depth,
        minimax_after=algorithm.minimax_after,
    )
    if algorithm.trust not in (None, AUTO):
        set_trust(search, algorithm.trust)  # type: ignore[arg-type]
    return search


def set_trust(search: Search, trust: float) -> None:
    """Let the shared statistics of a move count for at most `trust` playouts."""
    search.bias, search.head_start = 1 / trust, max(trust, 1.0)


def _allocate(
    algorithm: Algorithm, frame: Frame, playouts: int, max_memory: int
) -> tuple[Tree, Window]:
    players, actions = frame.num_players, padded(frame.num_actions)
    codes = players * padded(frame.num_codes)
    shared, window = codes if algorithm.rho else 0, min(algorithm.window, playouts)
    fixed = window_bytes(window, players, codes)
    least = fixed + reference_bytes(shared) + (actions // LANES + 1) * BLOCK_BYTES
    if least > max_memory:
        raise ValueError(
            f"The root and the window need {least:,} bytes, but max_memory is {max_memory:,}. "
            "Raise it, or use a smaller window or fewer move codes."
        )
    tree = new_tree(algorithm, players, actions, shared, playouts, max_memory - fixed)
    return tree, new_window(window, players, codes)
