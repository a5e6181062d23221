"""All that one search holds, and how much memory it is given."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.receipts import code_set_size
from mcps_agents.search.shortlist import Shortlist, new_shortlist
from mcps_agents.search.tree import BLOCK_BYTES, Tree, new_tree, reference_bytes
from mcps_agents.search.window import Window, new_window, window_bytes
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, aligned, padded

MCPS, GRAVE, UCT = range(3)  # the selection rules
MAX_DEPTH = 2_048  # of the tree; playouts go on from there


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """A named algorithm is a preset of these."""

    rule: int
    exploration: float
    rho: int = 0  # 0 where there are no reference nodes
    bias: float = 0.0
    window: int = 0
    adapts: bool = False  # whether the planner sets the exploration for each move


class Path(Struct):
    """The way down the tree of the playout under way."""

    depth: int
    reference: int  # that of the deepest reference node so far
    nodes: Annotated[np.ndarray, np.uint32, 1]  # [depth]
    actions: Annotated[np.ndarray, np.uint32, 1]  # [depth]
    codes: Annotated[np.ndarray, np.uint32, 1]  # [depth], as columns of `Tree.shared`
    leaf_player: int  # who moves where the path leaves the tree
    leaf_outcome: int

    # Scratch space
    later_codes: Annotated[np.ndarray, np.uint16, 1]  # a set of codes
    scores: Annotated[np.ndarray, np.float32, 1]  # [action]


class Search(Struct):
    rule: int
    exploration: float
    rho: int
    bias: float
    codes_per_player: int  # a player's code is column `player * codes_per_player + code`

    tree: Tree
    window: Window
    path: Path
    shortlist: Shortlist
    lowest: Annotated[np.ndarray, np.float64, 1]  # [player], of the returns so far
    highest: Annotated[np.ndarray, np.float64, 1]
    total_depth: int


def new_search(algorithm: Algorithm, frame: Frame, playouts: int, max_memory: int) -> Search:
    """Room for searches of up to `playouts` in the frame's game."""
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
    return Search(
        rule=algorithm.rule,
        exploration=algorithm.exploration,
        rho=algorithm.rho,
        bias=algorithm.bias,
        codes_per_player=padded(frame.num_codes),
        tree=new_tree(players, actions, shared, algorithm.rho, playouts, max_memory - fixed),
        window=new_window(window, players, codes),
        path=Path(
            nodes=np.zeros(MAX_DEPTH + 1, np.uint32),
            actions=np.zeros(MAX_DEPTH, np.uint32),
            codes=np.zeros(MAX_DEPTH, np.uint32),
            later_codes=aligned((code_set_size(codes),), np.uint16),
            scores=aligned((actions,), np.float32),
        ),
        shortlist=new_shortlist(actions),
        lowest=np.zeros(players),
        highest=np.zeros(players),
    )
