"""The compiled network against scipy's convolutions, and its gradients against differences."""

import dataclasses

import numpy as np
import pytest
from scipy.signal import correlate2d
from scipy.special import softmax

from mcps_agents.learning.convolutions.examples import ILLEGAL, Examples
from mcps_agents.learning.convolutions.layers import Stack, forward
from mcps_agents.learning.convolutions.training import BATCH, Trainer
from mcps_agents.models import weights as files
from mcps_agents.models.convolutions import layers as in_bytes
from mcps_agents.models.convolutions.dot_products import add_products, settled
from mcps_agents.models.convolutions.grid import Grid
from mcps_agents.models.convolutions.layout import Geometry, Layout
from mcps_agents.models.convolutions.model import shapes
from mcps_agents.models.convolutions.network import Network
from mcps_agents.models.evaluator import EVEN_SHARE
from mcps_envs.games import tunings
from mcps_envs.native.compiler import entry
from mcps_envs.native.vectors import load, repeat, store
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


@entry
def sum_products(inputs, weights, sums):
    total = repeat(np.int32(0))
    for quad in range(len(inputs)):
        total = add_products(total, inputs, quad, load(weights, (quad, 0)))
    store(sums, 0, settled(total))


def test_products_of_bytes_are_exact():
    rng, sums = np.random.default_rng(0), np.zeros(16, np.int32)
    inputs, weights = rng.integers(128, size=(3, 4)), rng.integers(-40, 41, (3, 16, 4))
    packed = (each.astype(np.int8).view(np.int32)[..., 0].copy() for each in (inputs, weights))
    sum_products(*packed, sums)
    assert sums.tolist() == np.einsum("qi,qli->l", inputs, weights).tolist()


def outputs_in_bytes(layers, board):
    grid = Grid(1, *board.shape[:2])
    stack = in_bytes.Stack(grid, planes := board.shape[2], in_bytes.round_layers(layers))
    stack.inputs[grid.cells[0], :planes] = board.reshape(-1, planes)
    in_bytes.forward(stack)
    return stack.outputs[grid.cells[0]].reshape(*board.shape[:2], -1)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 7, 3), (5, 3, 16), (4, 4, 37)])
def test_bytes_give_nearly_what_floats_do(shape):
    rng = np.random.default_rng(0)
    layers = random_layers(Layout(False, "by cell", 20, 0), shape[2], rng)
    layers[1][4 * 16 : 5 * 16] += np.eye(16)
    wanted = plain_forward(layers, board := rng.uniform(-1, 1, shape))
    assert (outputs_in_bytes(layers, board) - wanted).std() < 0.03 * wanted.std()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_sums_of_bytes_do_not_overflow(sign):
    layers = [np.ones(shape, "f") for shape in shapes(Layout(False, "by cell", 1, 0), 64, 64, 2)]
    layers[-1] *= sign
    board = np.ones((5, 5, 64))
    assert outputs_in_bytes(layers, board) == pytest.approx(plain_forward(layers, board), rel=0.1)


def test_priors_and_value_are_read_from_the_outputs_as_the_layout_says():
    env, rng = midgame("wargame", board_size=7), np.random.default_rng(1)
    position, shipped = env.compiled_position(), files.load(tunings.WARGAME["weights"]).model
    layers = random_layers(shipped.layout, len(shipped.ranges), rng)
    network = Network(dataclasses.replace(shipped, layers=layers), position, 1)
    network.states[0], network.movers[0] = position.state.base.view(np.uint8), position.state.player
    network.masks[0, : len(position.mask)] = position.mask
    network.evaluate(1)
    seen = env.observe(env.agent_selection)["observation"]
    outputs = outputs_in_bytes(layers, (seen.astype("f") * (1 / shipped.ranges)).clip(-1, 1))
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
