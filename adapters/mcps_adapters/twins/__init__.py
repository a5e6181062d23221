"""Compiled twins of other libraries' games, which take up the position of the stock env.

`ports.py` has those that users register for their own envs. Each of our own is a module whose
`read(env, observes)` gives the present position, or `None` for settings that the twin does not
take. Without `observes`, it may leave out what only its observations need. A twin that can play
whole games, observations included, also has `start(env)` for the first position.
"""

from types import ModuleType

import pettingzoo

from mcps_adapters.twins import blackjack, chess, connect_four, go, hanabi, leduc, tictactoe

# The releases whose sources the twins were compared with. A later one gets a snapshot.
RELEASES = ("1.24.3", "1.24.4", "1.25.", "1.26.", "1.27.", "1.28.")

TWINS = {  # by the env's module and name
    "pettingzoo.classic.connect_four.connect_four": {"connect_four_v3": connect_four},
    "pettingzoo.classic.tictactoe.tictactoe": {"tictactoe_v3": tictactoe},
    "pettingzoo.classic.go.go": {"go_v5": go, "go_v6": go},
    "pettingzoo.classic.chess.chess": {"chess_v6": chess},
    "mcps_adapters.twins.chess.start": {"chess_v6": chess},
    "pettingzoo.classic.hanabi.hanabi": {"hanabi_v5": hanabi},
    "pettingzoo.classic.rlcard_envs.leduc_holdem": {"leduc_holdem_v4": leduc},
    "gymnasium.envs.toy_text.blackjack": {"BlackjackEnv": blackjack},
}
WITH_HISTORY = {leduc.RULES: leduc}  # by their rules; see `information/recall.py`


def twin_of(env: object) -> ModuleType | None:
    """That of this very class. A subclass has none."""
    name = getattr(env, "metadata", {}).get("name", type(env).__name__)
    return TWINS.get(type(env).__module__, {}).get(name)


def knows_release() -> bool:
    return pettingzoo.__version__.startswith(RELEASES)
