"""TD(λ) (Sutton, 1988), run backwards through each game. The policy learns the tried moves' order.

Targets come from the model as it stands, so old games can be replayed.
"""

import math
from typing import Annotated

import numpy as np

from mcps_agents.learning.ntuples.lookahead import NO_ACTION, Record
from mcps_agents.models.ntuples import perceptron, tuples
from mcps_agents.models.ntuples.evaluator import NTupleEvaluator, look_at, value_of
from mcps_envs.native.compiler import kernel, vectorised_entry
from mcps_envs.native.structs import Struct

_LARGEST_ERROR = 3.0  # in units of the scale, so that a rare large reward wrecks nothing
_NEARLY_SURE = 0.995  # a tanh reaches this, so that its weights stay finite


class Trainer(Struct):
    """All values here are in units of the model's scale."""

    evaluator: NTupleEvaluator  # whose arrays it changes
    discount: float
    trace: float  # λ: how much of a target comes from beyond the next position
    tuple_rate: float
    hidden_rate: float
    output_rate: float
    most_step: float  # the share of an error that the perceptron may take up at once
    policy_rate: float  # times those two
    temperature: float  # of the policy that it aims for
    policy_every: int  # moves

    ahead: Annotated[np.ndarray, np.float64, 1]  # [player]: the target for the next position
    odds: Annotated[np.ndarray, np.float64, 2]  # [the wanted or the present policy, candidate]
    count: int
    squared_errors: float
    squared_targets: float


@vectorised_entry
def train(trainer: Trainer, record: Record, first: int, stop: int) -> None:
    """The last of these rows must end a game, or not be greedy."""
    evaluator, ahead = trainer.evaluator, trainer.ahead
    for row in range(stop - 1, first - 1, -1):
        mover = record.movers[row]
        perceptron.forget(evaluator.value, mover)
        look_at(evaluator, mover, record.inputs[row])
        for output in range(evaluator.value_columns):
            player = mover if evaluator.value_columns == 1 else output
            value = value_of(evaluator, mover, output)
            if record.is_greedy[row]:
                target = record.rewards[row, player] / evaluator.scale
                target += 0.0 if record.is_last[row] else trainer.discount * ahead[player]
                _learn_value(trainer, mover, output, value, target)
                value += trainer.trace * (target - value)
            ahead[player] = value
            if evaluator.value_columns < len(ahead):
                ahead[1 - mover] = -value
        if record.is_greedy[row]:
            perceptron.learn_hidden(evaluator.value, mover, trainer.hidden_rate)
            if row % trainer.policy_every == 0:
                _learn_policy(trainer, record, row)


@kernel
def _learn_value(trainer: Trainer, mover: int, output: int, value: float, target: float) -> None:
    """Under a tanh this descends the cross-entropy, and otherwise the squared error."""
    evaluator, error = trainer.evaluator, target - value
    trainer.count += 1
    trainer.squared_errors += error * error
    trainer.squared_targets += target * target
    if evaluator.is_bounded:
        error = min(max(target, -_NEARLY_SURE), _NEARLY_SURE) - value
    error = min(max(error, -_LARGEST_ERROR), _LARGEST_ERROR)
    tuples.learn(evaluator.tuples, mover, output, error, trainer.tuple_rate)
    rates = trainer.hidden_rate, trainer.output_rate
    error /= max(perceptron.response(evaluator.value, mover, output, rates) / trainer.most_step, 1)
    perceptron.learn_output(evaluator.value, mover, output, error, trainer.output_rate)


@kernel
def _learn_policy(trainer: Trainer, record: Record, row: int) -> None:
    """Among the moves that were tried, it is to prefer each by the softmax of their values."""
    policy, mover, actions = trainer.evaluator.policy, record.movers[row], record.actions[row]
    wanted, present, count = trainer.odds[0], trainer.odds[1], 0
    perceptron.forget(policy, mover)
    perceptron.look_at(policy, mover, record.inputs[row])
    while count < len(actions) and actions[count] != NO_ACTION:
        wanted[count] = record.values[row, count] / (trainer.temperature * trainer.evaluator.scale)
        present[count] = perceptron.output_of(policy, mover, actions[count])
        count += 1
    _softmax(wanted[:count])
    _softmax(present[:count])
    for place in range(count):
        error, rate = wanted[place] - present[place], trainer.policy_rate * trainer.output_rate
        perceptron.learn_output(policy, mover, actions[place], error, rate)
    perceptron.learn_hidden(policy, mover, trainer.policy_rate * trainer.hidden_rate)


@kernel
def _softmax(logits: np.ndarray) -> None:
    best, total = -np.inf, 0.0
    for logit in logits:
        best = max(best, logit)
    for place, logit in enumerate(logits):
        logits[place] = math.exp(np.float32(logit - best))
        total += logits[place]
    for place in range(len(logits)):
        logits[place] /= total
