"""The compiled network against scipy's convolutions, and its gradients against differences."""

import dataclasses

import numpy as np
import pytest
from scipy.signal import correlate2d
from scipy.special import softmax

from mcps_agents.learning.convolutions.examples import ILLEGAL, Examples
from mcps_agents.learning.convolutions.training import BATCH, Trainer
from mcps_agents.models import weights as files
from mcps_agents.models.convolutions.layers import Grid, Stack, forward
from mcps_agents.models.convolutions.layout import Geometry, Layout
from mcps_agents.models.convolutions.model import shapes
from mcps_agents.models.convolutions.network import Network
from mcps_agents.models.evaluator import EVEN_SHARE
from mcps_envs.games import tunings
from tests.envs.playing import midgame, start

pytestmark = pytest.mark.kernels


def random_layers(layout, planes, rng):
    return [rng.normal(0, 0.1, shape).astype("f") for shape in shapes(layout, planes, 16, 2)]


def plain_forward(layers, planes):
    """`planes` is [row, column, plane], and so is the result."""
    for layer in layers[:-1]:
        kernels = layer[:-1].reshape(3, 3, planes.shape[2], -1).transpose(3, 2, 0, 1)
        pairs = (zip(planes.transpose(2, 0, 1), each, strict=True) for each in kernels)
        sums = [sum(correlate2d(plane, kernel, "same") for plane, kernel in pair) for pair in pairs]
        planes = np.maximum(np.dstack(sums) + layer[-1], 0)
    return planes @ layers[-1][:-1] + layers[-1][-1]


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (2, 7), (5, 3)])
def test_a_batch_of_boards_is_convolved_as_scipy_does(rows, columns):
    rng, grid = np.random.default_rng(0), Grid(3, rows, columns)
    layers = random_layers(Layout(False, "by cell", 20, 0), 3, rng)
    stack, boards = Stack(grid, layers), rng.normal(size=(3, rows, columns, 3))
    stack.inputs[grid.cells] = boards.reshape(3, -1, 3)
    forward(stack)
    for board, cells in zip(boards, grid.cells, strict=True):
        wanted = plain_forward(layers, board).reshape(len(cells), -1)
        assert stack.outputs[cells] == pytest.approx(wanted, abs=1e-5)


def test_priors_and_value_are_read_from_the_outputs_as_the_layout_says():
    env, rng = midgame("wargame", board_size=7), np.random.default_rng(1)
    position, shipped = env.compiled_position(), files.load(tunings.WARGAME["weights"]).model
    layers = random_layers(shipped.layout, len(shipped.ranges), rng)
    network = Network(dataclasses.replace(shipped, layers=layers), position, 1)
    network.states[0], network.movers[0] = position.state.base.view(np.uint8), position.state.player
    network.masks[0, : len(position.mask)] = position.mask
    network.evaluate(1)
    seen = env.observe(env.agent_selection)["observation"]
    outputs = plain_forward(layers, (seen / shipped.ranges).clip(-1, 1))
    priors = softmax(np.where(position.mask, outputs[..., 1:6].ravel(), -np.inf))
    priors += EVEN_SHARE * (position.mask / position.mask.sum() - priors)
    assert network.priors[0, : len(priors)] == pytest.approx(priors, abs=1e-5)
    assert network.values[0, 0] == pytest.approx(np.tanh(4 * outputs[..., 0].mean()), abs=1e-5)


def test_gradients_match_finite_differences():
    rng, layout = np.random.default_rng(2), Layout(False, "by cell", 1, 1)
    board = Geometry(layout, start("go", board_size=3).compiled_position())
    trainer = Trainer(board, random_layers(layout, board.planes, rng))
    policies = rng.random((BATCH, 10)).astype(np.float16)
    policies[:, 4] = ILLEGAL
    inputs = rng.integers(-127, 128, (BATCH, 9, board.planes))
    batch = Examples(inputs, policies, rng.uniform(-1, 1, BATCH))
    for layer, gradient in zip(trainer.layers, trainer.gradients(batch)[1], strict=True):
        direction, losses = gradient + gradient.std() * rng.normal(size=layer.shape), []
        step = 1e-3 * direction / np.linalg.norm(direction)
        for sign in (1, -2):
            layer += sign * step
            losses.append(np.dot(trainer.losses(batch), (1, 1.5)))
        layer += step
        assert (losses[0] - losses[1]) / 2 == pytest.approx((gradient * step).sum(), rel=0.02)
