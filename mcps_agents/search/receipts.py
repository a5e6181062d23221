"""What a node remembers of its first playouts, until it has tables to count them in.

A playout's random part is stored once. Each small node on its path adds a receipt with the code
it played, from the leaf up, so all that followed a node lies just before that node's receipt.
"""

from typing import Annotated

import numpy as np

from mcps_envs.native.compiler import kernel
from mcps_envs.native.structs import Struct
from mcps_envs.native.vectors import LANES, aligned, block_of, lane_of, load, padded, store

NO_CODE = -1
RECEIPT = np.dtype([("playout", np.uint32), ("code", np.int32), ("earlier", np.uint32)], align=True)


class Receipts(Struct):
    entries: Annotated[np.ndarray, RECEIPT, 1]  # `earlier` links the receipts of one node
    codes: Annotated[np.ndarray, np.uint16, 2]  # [playout] -> a set of codes
    returns: Annotated[np.ndarray, np.float64, 2]  # [playout, player]
    count: int  # both count from 1
    playouts: int
    playout_bytes: int
    recalled: Annotated[np.ndarray, np.uint16, 1]  # scratch space for a set of codes


def code_set_size(codes: int) -> int:
    """A set of codes is one `uint16` for each block of `LANES` codes, in whole vectors."""
    return padded(codes // LANES)


def playout_bytes(players: int, codes: int) -> int:
    return 2 * code_set_size(codes) + 8 * players


def new_receipts(receipts: int, playouts: int, players: int, codes: int) -> Receipts:
    return Receipts(
        entries=aligned((receipts,), RECEIPT),
        codes=aligned((playouts, code_set_size(codes)), np.uint16),
        returns=aligned((playouts, players), np.float64),
        playout_bytes=playout_bytes(players, codes),
        recalled=aligned((code_set_size(codes),), np.uint16),
    )


@kernel
def add_code(codes: np.ndarray, code: int) -> None:
    codes[block_of(code)] |= 1 << lane_of(code)


@kernel
def file_playout(receipts: Receipts, codes: np.ndarray, returns: np.ndarray) -> None:
    playout = receipts.playouts = receipts.playouts + 1
    for first in range(0, len(codes), LANES):
        store(receipts.codes, (playout, first), load(codes, first))
    for player in range(len(returns)):
        receipts.returns[playout, player] = returns[player]


@kernel
def issue(receipts: Receipts, code: int, earlier: int) -> int:
    """A receipt for the playout last filed."""
    receipts.count += 1
    receipt = receipts.entries[receipts.count]
    receipt.playout, receipt.code, receipt.earlier = receipts.playouts, code, earlier
    return receipts.count


@kernel
def recall(receipts: Receipts, receipt: int) -> int:
    """Put the codes played from the receipt's node on in `recalled`, and say which playout."""
    playout, codes = receipts.entries[receipt].playout, receipts.recalled
    for first in range(0, len(codes), LANES):
        store(codes, first, load(receipts.codes, (playout, first)))
    while receipts.entries[receipt].playout == playout:
        if receipts.entries[receipt].code != NO_CODE:
            add_code(codes, receipts.entries[receipt].code)
        receipt -= 1
    return playout
