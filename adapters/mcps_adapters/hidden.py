"""The games that are known to hide information, which a copy would show to the planner."""

from collections.abc import Iterable
from typing import Any

from pettingzoo import AECEnv, ParallelEnv

_PENDING_MOVES = "its agents move at once, and it holds the moves of those who went first"
_BY_MODULE = {
    "pettingzoo.classic.rlcard_envs": "it holds the other players' cards and the deck",
    "pettingzoo.classic.hanabi": "it holds the player's own cards and the deck",
    "pettingzoo.classic.rps": _PENDING_MOVES,
    "gymnasium.envs.toy_text.blackjack": "it holds the dealer's face-down card",
    "gymnasium.envs.tabular.blackjack": "it holds the dealer's face-down card",
}


def refuse_hidden_information(envs: Iterable[Any]) -> None:
    for env in envs:
        if reason := _reason(env):
            name = getattr(env, "metadata", {}).get("name", type(env).__name__)
            raise ValueError(
                f"{name} has hidden information: {reason}, so a planner that copies it would "
                "cheat. Give the agent resample=, a function that redraws what the mover cannot "
                "see, or allow_peeking=True."
            )


def _reason(env: Any) -> str | None:
    for kind in type(env).__mro__:
        for module, reason in _BY_MODULE.items():
            if kind.__module__.startswith(module):
                return reason
    at_once = isinstance(env, ParallelEnv) or (
        isinstance(env, AECEnv) and getattr(env, "metadata", {}).get("is_parallelizable")
    )
    alone = len(getattr(env, "possible_agents", ())) == 1
    return _PENDING_MOVES if at_once and not alone else None
