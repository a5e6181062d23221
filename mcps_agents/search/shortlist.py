"""The statistics of a position's legal moves, copied side by side for selection.

Where a move's code is its action, selection reads the tree's own rows and needs none of this.
"""

from typing import Annotated

import numpy as np

from mcps_adapters.frame import Frame
from mcps_agents.search.tally import Tally, new_tally
from mcps_agents.search.tree import Tree, edge_block
from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, aligned, block_of, lane_of, store

HINTS = 2
BONUS, LOSSES = range(HINTS)  # what the options say of each move, as rows of `hints`


class Shortlist(Struct):
    """Place `i` is the move `frame.listed[i]`. The fields are laid out like the tree's."""

    legal: Annotated[np.ndarray, np.int8, 1]  # [place]: whether it is in use
    direct: Tally  # [place // LANES, place % LANES]
    blocks: Annotated[np.ndarray, np.uint32, 1]  # 0, 1, 2 and so on
    shared: Tally  # [0, place]
    amaf_codes: Annotated[np.ndarray, np.uint16, 1]  # the places with n~ > 0
    hints: Annotated[np.ndarray, np.float32, 2]  # [hint, place]


def new_shortlist(places: int) -> Shortlist:
    return Shortlist(
        legal=aligned((places,), np.int8),
        direct=new_tally(places // LANES, LANES),
        blocks=np.arange(places // LANES, dtype=np.uint32),
        shared=new_tally(1, places),
        amaf_codes=np.zeros(places // LANES, np.uint16),
        hints=aligned((HINTS, places), np.float32),
    )


@kernel
def fill(short: Shortlist, frame: Frame, tree: Tree, node: int, reference: int, start: int) -> int:
    """Copy the moves' statistics, and return the blocks in use. `start` is the mover's code 0."""
    visits, totals = tree.shared.visits[reference], tree.shared.totals[reference]
    seen, blocks = tree.amaf_codes[reference], block_of(frame.num_listed + LANES - 1)
    for block in range(blocks):
        store(short.legal, block * LANES, 0)
        short.amaf_codes[block] = 0
    for place in range(frame.num_listed):
        action, at = frame.listed[place], (block_of(place), lane_of(place))
        edge = edge_block(tree, node, action), lane_of(action)
        short.legal[place] = frame.legal[action]
        short.direct.visits[at] = tree.direct.visits[edge]
        short.direct.totals[at] = tree.direct.totals[edge]
        if len(visits):  # UCT shares nothing
            code = start + frame.codes[action]
            short.shared.visits[0, place], short.shared.totals[0, place] = (
                visits[code],
                totals[code],
            )
            short.amaf_codes[at[0]] |= (seen[block_of(code)] >> lane_of(code) & 1) << at[1]
    return blocks


@kernel
def fill_hints(short: Shortlist, frame: Frame, hints: np.ndarray) -> None:
    for place in range(frame.num_listed):
        for hint in range(HINTS):
            short.hints[hint, place] = hints[hint, frame.listed[place]]
