"""The cheap model as an `Evaluator`, for a game in machine code or in Python."""

import functools
import math
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import numpy as np

from mcps_adapters.compiled.game import CompiledGame
from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.game import Game
from mcps_adapters.python.game import SteppedGame
from mcps_adapters.python.glancing import can_glance, glance
from mcps_adapters.root import Root
from mcps_agents.models.evaluator import Evaluator, softmax
from mcps_agents.models.ntuples import perceptron, tuples
from mcps_agents.models.ntuples.features import WORD, Encoder, encode_mask, encode_numbers, flatten
from mcps_agents.models.ntuples.perceptron import Perceptron
from mcps_agents.models.ntuples.tuples import Tuples
from mcps_agents.models.planes import Planes, observer_of
from mcps_envs.native.compiler import copy_bytes, entry, kernel, vectorised_entry
from mcps_envs.native.structs import array_at, bind

if TYPE_CHECKING:
    from mcps_agents.models.ntuples.model import NTuples

_SHORT_OF_PROOF = 0.999  # of a bound, so that a certain win beats any estimate
_REFRESH = 1_024  # evaluations, after which the sums begin again, before rounding adds up


class NTupleEvaluator(Evaluator):
    compiled = True

    encoder: Encoder
    planes: Planes  # if the game is compiled
    inputs: Annotated[np.ndarray, np.uint64, 2]  # [row] -> the policy's features, then the value's
    value_from: int  # the word at which the latter begin: 0, unless the model glances
    movers: Annotated[np.ndarray, np.int64, 1]  # [row]
    tuples: Tuples
    value: Perceptron
    policy: Perceptron
    scale: float
    is_bounded: bool
    evaluations: int  # since the sums began

    def __init__(self, model: "NTuples", rows: int) -> None:
        """It reads the model's arrays in place. Until it has a game to `watch`, use `take_in`."""
        players, outputs, _ = model.tables.entries.shape
        words = model.features.bits // WORD
        super().__init__(
            rows,
            model.features.actions,
            players,
            value_columns=outputs,
            encoder=Encoder(model.features),
            inputs=np.zeros((rows, words * (1 + model.glances)), np.uint64),
            value_from=words * model.glances,
            movers=np.zeros(rows, np.int64),
            tuples=Tuples(model.tables),
            value=Perceptron(model.value),
            policy=Perceptron(model.policy),
            scale=model.scale,
            is_bounded=model.is_bounded,
        )
        self._sizes = players, model.features.actions
        self._encode, self.evaluate = bind(_encode, self, 0, 0, 0), bind(_evaluate, self, 0)

    def watch(self, root: Root, game: Game) -> None:
        """Get ready to be shown this game."""
        self.check_sizes(game.frame.num_players, game.frame.num_actions)
        if self.value_from and not can_glance(root):
            raise ValueError("These weights were learned in a Python env: give route='snapshot'.")
        if not isinstance(root, CompiledRoot):
            self.show = functools.partial(NTupleEvaluator._show_python, weakref.proxy(self))
            return
        observer = observer_of(root.position)
        self._check_observation(math.prod(observer.shape))
        self.planes, self.shows_compiled = Planes(observer, root.position), True
        self.show = bind(_compile_show(observer.dtype), self, game, 0)

    def check_sizes(self, players: int, actions: int) -> None:
        if (players, actions) != self._sizes:
            raise ValueError(
                "These weights are for a game with {} players and {:,} actions, ".format(
                    *self._sizes
                )
                + f"and this one has {players} and {actions:,}."
            )

    def take_in(self, observation: object, player: int, row: int, word: int = 0) -> None:
        numbers = flatten(observation)
        self._check_observation(len(numbers))
        self.encoder.numbers[:] = numbers
        self._encode(player, row, word)

    def forget(self) -> None:
        self.evaluations = _REFRESH

    def _show_python(self, game: SteppedGame, row: int) -> None:
        game.publish()
        if self.value_from:
            self.take_in(glance(game), game.frame.player, row, self.value_from)
            if not self.needs_priors:
                return
        if (observation := game.observe()) is None:  # at the root of a Gymnasium env
            self.inputs[row], self.movers[row] = 0, game.frame.player
        else:
            self.take_in(observation, game.frame.player, row)

    def _check_observation(self, size: int) -> None:
        if size != len(self.encoder.numbers):
            raise ValueError(
                f"These weights are for observations of {len(self.encoder.numbers):,} numbers, "
                f"and this game's have {size:,}."
            )


@entry
def _encode(evaluator: NTupleEvaluator, player: int, row: int, word: int) -> None:
    evaluator.movers[row] = player
    encode_numbers(evaluator.encoder, evaluator.inputs[row][word:])


@functools.cache
def _compile_show(dtype: np.dtype) -> Callable[[NTupleEvaluator, CompiledGame, int], None]:
    @entry
    def show(evaluator: NTupleEvaluator, game: CompiledGame, row: int) -> None:
        planes, numbers = evaluator.planes, evaluator.encoder.numbers
        copy_bytes(planes.state, game.state)
        planes.draw(game.frame.player)
        drawn = array_at(planes.drawn.ctypes.data, (planes.items,), dtype)
        for item in range(len(numbers)):
            numbers[item] = drawn[np.uint64(item)]
        _encode(evaluator, game.frame.player, row, 0)

    return show


@vectorised_entry
def _evaluate(evaluator: NTupleEvaluator, rows: int) -> None:
    for row in range(rows):
        words, player = evaluator.inputs[row], evaluator.movers[row]
        _refresh(evaluator)
        encode_mask(evaluator.encoder, evaluator.masks[row], words)
        look_at(evaluator, player, words)
        for output in range(evaluator.value_columns):
            value = evaluator.scale * value_of(evaluator, player, output)
            evaluator.values[row, output] = value
        if evaluator.needs_priors:
            perceptron.look_at(evaluator.policy, player, words)
            for action, is_legal in enumerate(evaluator.masks[row]):
                if is_legal:
                    logit = perceptron.output_of(evaluator.policy, player, action)
                    evaluator.priors[row, action] = logit
            softmax(evaluator, row)


@kernel
def _refresh(evaluator: NTupleEvaluator) -> None:
    evaluator.evaluations += 1
    if evaluator.evaluations > _REFRESH or evaluator.is_repeatable:
        evaluator.evaluations = 0
        for player in range(evaluator.values.shape[1]):
            perceptron.forget(evaluator.value, player)
            perceptron.forget(evaluator.policy, player)


@kernel
def look_at(evaluator: NTupleEvaluator, player: int, words: np.ndarray) -> None:
    """Get ready to value the position that has this row of inputs."""
    tuples.look_at(evaluator.tuples, player, words[evaluator.value_from :])
    perceptron.look_at(evaluator.value, player, words[evaluator.value_from :])


@kernel
def value_of(evaluator: NTupleEvaluator, player: int, output: int) -> float:
    """In units of `scale`, of the last position that it looked at with this player to move."""
    total = tuples.output_of(evaluator.tuples, player, output)
    total += perceptron.output_of(evaluator.value, player, output)
    if evaluator.is_bounded:  # a tanh, by the quicker function
        return _SHORT_OF_PROOF * (1 - 2 / (1 + math.exp(np.float32(2) * total)))
    return total
