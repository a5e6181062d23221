"""Refusing envs with hidden information, which a copy would show to the planner."""

from collections.abc import Iterable
from typing import Any

from pettingzoo import AECEnv, ParallelEnv

from mcps_adapters.layers import layers
from mcps_adapters.stock import PENDING_MOVES, facts


def refuse_hidden_information(envs: Iterable[Any]) -> None:
    for env in (layer for outermost in envs for layer in layers(outermost)):
        metadata = getattr(env, "metadata", {})
        at_once = isinstance(env, ParallelEnv) or (
            isinstance(env, AECEnv) and metadata.get("is_parallelizable")
        )
        alone = len(getattr(env, "possible_agents", ())) == 1
        if hidden := facts(type(env)).hides or (at_once and not alone and PENDING_MOVES):
            raise ValueError(
                f"{metadata.get('name', type(env).__name__)} has hidden information: it holds "
                f"{hidden}, so a planner that copies it would cheat. Give the agent resample=, a "
                "function that redraws what the mover cannot see, or allow_peeking=True."
            )
