"""A move coding for games that have none: the action, and how often it has been played.

Where the same few actions recur, nearly every playout holds every action, and so statistics shared
by action say nothing. The count tells the occurrences apart. In Connect Four it is the row.
"""

import numpy as np
from numba.extending import register_jitable

_MOST_CODES = 1_024  # a large action space has few repeats, and codes cost memory
_MOST_COUNTS = 64  # later occurrences share the last code


@register_jitable
def count_play(codes: np.ndarray | list[int], action: int, num_codes: int) -> None:
    """Give an action that was played its next code, if there is one."""
    if codes[action] + len(codes) < num_codes:
        codes[action] += len(codes)


def num_counted_codes(num_actions: int) -> int:
    return num_actions * min(max(_MOST_CODES // max(num_actions, 1), 1), _MOST_COUNTS)
