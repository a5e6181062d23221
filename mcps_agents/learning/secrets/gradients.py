"""One step of magnetic mirror descent (Sokota and others, 2023) for a `Network`.

A step seeks a higher advantage, but stays close to the last policy, and is drawn towards a magnet:
here the uniform policy. That pull is what makes self-play settle near an equilibrium, where plain
policy gradients would circle around it. As in PPO, a move's odds can change only so much at once.
"""

from typing import NamedTuple

import numpy as np

from mcps_agents.models.strategies.network import AGAIN, VALUE, Network

_VALUE_WEIGHT = 0.5
_ILLEGAL = np.float32(-1e4)  # as a logit


class Restraint(NamedTuple):
    """The two weights are in standard deviations of the advantage."""

    magnet: float
    closeness: float  # to the last policy
    clip: float


class Outputs(NamedTuple):
    inputs: list[np.ndarray]  # of each layer
    logs: np.ndarray  # [turn, action]: the logarithms of the policy
    values: np.ndarray


class Batch(NamedTuple):
    """One row for each turn."""

    inputs: np.ndarray  # multiplied by the gains
    actions: np.ndarray
    old_logs: np.ndarray
    advantages: np.ndarray
    targets: np.ndarray  # for the values


def forward(network: Network, inputs: np.ndarray) -> Outputs:
    signals, at = [inputs], network.memory.layout
    for layer in network.layers[:-1]:
        signals.append(np.maximum(signals[-1] @ layer[:-1] + layer[-1], 0))
    outputs = signals[-1] @ network.layers[-1][:-1] + network.layers[-1][-1]
    logits = outputs[:, :AGAIN] + outputs[:, AGAIN, None] * _tried(network, inputs)
    logits = np.where(inputs[:, at.legal : at.last] != 0, logits, _ILLEGAL)
    logits -= logits.max(1, keepdims=True)
    logs = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    return Outputs(signals, logs, outputs[:, VALUE])


def gradients(network: Network, batch: Batch, restraint: Restraint) -> list[np.ndarray]:
    """For each layer, that of the mean over the turns of the loss

    -min(r A, clip(r) A) + magnet KL(π, uniform) + closeness KL(π, old π) + w (V - target)² / 2,

    where A is the advantage of the move that was made, and r its odds over its old odds.
    """
    (signals, logs, values), (magnet, closeness, clip) = forward(network, batch.inputs), restraint
    odds, chosen = np.exp(logs), (np.arange(len(logs)), batch.actions)
    ratios = np.exp(logs[chosen] - batch.old_logs[chosen])
    is_clipped = np.where(batch.advantages > 0, ratios > 1 + clip, ratios < 1 - clip)
    pulls = np.where(is_clipped, 0, ratios * batch.advantages)
    costs = magnet * logs + closeness * (logs - batch.old_logs)
    by_logit = odds * (costs - (odds * costs).sum(1, keepdims=True) + pulls[:, None])
    by_logit[chosen] -= pulls
    by_again = (by_logit * _tried(network, batch.inputs)).sum(1)
    errors = np.column_stack([by_logit, by_again, _VALUE_WEIGHT * (values - batch.targets)])
    errors, found = (errors / len(logs)).astype(logs.dtype), []
    for number in reversed(range(len(signals))):
        found.append(np.vstack([signals[number].T @ errors, errors.sum(0)]))
        if number:
            errors = errors @ network.layers[number][:-1].T * (signals[number] > 0)
    return found[::-1]


def _tried(network: Network, inputs: np.ndarray) -> np.ndarray | bool:
    at = network.memory.layout
    return network.memory.remembers and inputs[:, at.tried : at.turns] != 0
