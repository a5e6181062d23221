"""What a network makes of a position by itself, with no search."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mcps_adapters.views import stack
from mcps_agents.agents.policy import LearnedPolicy
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.arena.referee import ask
from mcps_agents.models.checkpoints.network import SavedNetwork
from mcps_agents.models.function import Function
from mcps_agents.models.model import Model
from mcps_agents.play.session import Session
from mcps_agents.players.named import make_player


class Opinion(NamedTuple):
    priors: np.ndarray  # [action], which sum to 1 over the legal ones
    value: float | None  # the mover's


Network = Callable[[Session], Opinion | None]


class _WholeModel(LearnedPolicy):
    """A search asks the whole model, where `policy` has a smaller one."""

    def model_for(self, env: object) -> Model:
        return self.weights_for(env).model


def named_network(text: str) -> Network:
    """That of a checkpoint, of a file of weights, or of any player that has one."""
    is_weights = text.lower().endswith(".npz") and Path(text).is_file()
    if network := network_of(_WholeModel(weights=text) if is_weights else make_player(text)):
        return network
    raise ValueError(f"{text} has no network. Give a checkpoint, or weights from `mcps learn`.")


def network_of(agent: object) -> Network | None:
    if isinstance(agent, SavedNetwork):
        return lambda session: _of_function(agent, session)
    if isinstance(agent, LearnedPolicy):
        reader = type(agent)(weights=agent.weights)  # so that the player's own draws stay the same
        return lambda session: _of_model(reader, session)
    if not isinstance(agent, SearchAgent):
        return None
    options = agent.searcher.options
    if options.evaluator is not None:
        return lambda session: _of_function(options.evaluator, session)
    if options.weights or (options.knowledge and options.weights is None):
        return network_of(_WholeModel(weights=options.passed.get("weights")))  # type: ignore[arg-type]
    return None


def _of_function(function: Function, session: Session) -> Opinion | None:
    observation, mask = session.view()
    priors, values = function(stack([observation]), mask[None].copy())
    if priors is None:
        return None
    return _opinion(session, np.asarray(priors, float)[0], None if values is None else values[0])


def _of_model(policy: LearnedPolicy, session: Session) -> Opinion | None:
    """A strategy for secrets has no priors beside its mixture, which the search shows."""
    try:
        if policy.weights_for(session.env).strategy:
            return None
    except ValueError:
        if policy.weights is None:  # the game has none of its own
            return None
        raise
    ask(policy, session)
    found = policy.evaluator
    assert found
    has_value = found.value_columns and not policy.model_for(session.env).glances
    return _opinion(
        session, found.priors[0], found.values[0, : found.value_columns] if has_value else None
    )


def _opinion(session: Session, scores: np.ndarray, values: object) -> Opinion:
    """`values` has the mover's, or one for each seat."""
    actions = session.numbering()
    legal, priors = session.legal_actions() - actions.start, np.zeros(actions.size)
    priors[legal] = scores[legal]
    if not (0 < priors.sum() < np.inf and priors.min() >= 0):
        raise ValueError("The network's priors for the legal moves are no probabilities.")
    each = np.ravel(np.asarray(np.nan if values is None else values, float))
    value = float(each[session.notation.seat % len(each)])
    return Opinion(priors / priors.sum(), value if np.isfinite(value) else None)
