"""The compiled network against scipy's convolutions, and its gradients against differences."""

import dataclasses

import numpy as np
import pytest
from scipy.signal import correlate2d
from scipy.special import softmax

from mcps_agents.learning.convolutions.examples import ILLEGAL, Examples
from mcps_agents.learning.convolutions.growth import grown
from mcps_agents.learning.convolutions.layers import Layer
from mcps_agents.learning.convolutions.training import Backpropagation, batch_size
from mcps_agents.models import weights as files
from mcps_agents.models.convolutions import layers as in_bytes
from mcps_agents.models.convolutions.dot_products import add_products, settled
from mcps_agents.models.convolutions.grid import Grid
from mcps_agents.models.convolutions.layout import Geometry, Layout
from mcps_agents.models.convolutions.network import Network
from mcps_agents.models.convolutions.shapes import shapes
from mcps_agents.models.evaluator import EVEN_SHARE
from mcps_envs.games import tunings
from mcps_envs.native.compiler import entry
from mcps_envs.native.vectors import load, repeat, store
from tests.envs.playing import midgame, start

pytestmark = pytest.mark.kernels


def random_layers(layout, planes, rng, depth=2):
    return [rng.normal(0, 0.1, shape).astype("f") for shape in shapes(layout, planes, 16, depth)]


def plain_forward(layers, planes):
    """`planes` is [row, column, plane], and so is the result."""
    for layer in layers[:-1]:
        taps, of_means, biases = np.split(layer, [9 * planes.shape[2], -1])
        kernels = taps.reshape(3, 3, planes.shape[2], -1).transpose(3, 2, 0, 1)
        pairs = (zip(planes.transpose(2, 0, 1), each, strict=True) for each in kernels)
        sums = [sum(correlate2d(plane, kernel, "same") for plane, kernel in pair) for pair in pairs]
        planes = np.maximum(np.dstack(sums) + planes.mean((0, 1)) @ of_means + biases, 0)
    own, of_means, biases = np.split(layers[-1], [planes.shape[2], -1])
    return planes @ own + planes.mean((0, 1)) @ of_means + biases


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (2, 7), (5, 3)])
def test_a_batch_of_boards_is_convolved_as_scipy_does(rows, columns):
    rng, grid = np.random.default_rng(0), Grid(3, rows, columns)
    layers = random_layers(Layout(False, "by cell", 20, 0), 3, rng)
    table, boards = grid.table(3), rng.normal(size=(3, rows, columns, 3))
    table[grid.cells] = boards.reshape(3, -1, 3)
    for weights, floor in zip(layers, (0, 0, -np.inf), strict=True):
        table = Layer(grid, table, weights, floor).forward()
    for board, cells in zip(boards, grid.cells, strict=True):
        wanted = plain_forward(layers, board).reshape(len(cells), -1)
        assert table[cells] == pytest.approx(wanted, abs=1e-5)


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
    *hidden, head = random_layers(layout, board.planes, rng, depth=6)
    heads, size = [head, rng.permuted(head)], batch_size(board)
    network = Backpropagation(board, hidden, heads)
    policies = rng.random((size, 10)).astype(np.float16)
    policies[:, 4] = ILLEGAL
    inputs, owners = (
        rng.integers(-127, 128, (size, 9, board.planes)),
        rng.integers(99, size=(size, 9)),
    )
    batch = Examples(inputs, policies, rng.uniform(-1, 1, size), owners)
    for layer, gradient in zip(hidden + heads, network.gradients(batch), strict=True):
        direction, losses = gradient + gradient.std() * rng.normal(size=layer.shape), []
        step = 3e-3 * direction / np.linalg.norm(direction)
        for sign in (1, -2):
            layer += sign * step
            losses.append(np.dot([each.total() for each in network.losses(batch)], (1, 0.25)))
        layer += step
        assert (losses[0] - losses[1]) / 2 == pytest.approx((gradient * step).sum(), rel=0.02)


def answer(network, env):
    position = env.compiled_position()
    network.states[0], network.movers[0] = position.state.base.view(np.uint8), position.state.player
    network.masks[0, : len(position.mask)] = position.mask
    network.evaluate(1)
    return network.priors[0, : len(position.mask)].copy(), network.values[0, 0]


def test_the_images_of_a_position_cost_one_evaluation_and_get_the_images_of_its_answer():
    model, grid = files.load(tunings.GO["weights"]).model, np.arange(49).reshape(7, 7)
    network, found = Network(model, start("go", board_size=7).compiled_position(), 1), []
    for image in (np.rot90(each, turns) for each in (grid, grid.T) for turns in range(4)):
        env = start("go", board_size=7)
        for point in 16, 17, 10, 24, 18:  # which leaves an atari
            env.step(image.flat[point])
        priors, value = answer(network, env)
        found.append([*priors[image.ravel()], priors[49], value])
    assert np.count_nonzero(network.cache.keys) == 1
    assert np.array(found) == pytest.approx(np.array([found[0]] * 8), abs=1e-9)
    assert max(found[0][:49]) > 0.1


def test_an_answer_is_that_of_a_new_network_whatever_was_asked_before():
    env, model = start("go", board_size=3), files.load(tunings.GO["weights"]).model
    used, rng = Network(model, env.compiled_position(), 1), np.random.default_rng(0)
    used.cache.keys = used.cache.keys[:7]  # so that positions meet in its slots
    for _ in range(20):
        env.reset()
        for _ in range(5):
            new = Network(model, env.compiled_position(), 1)
            np.testing.assert_equal(answer(used, env), answer(new, env))
            env.step(rng.choice(np.flatnonzero(env.last()[0]["action_mask"][:9])))


def test_a_network_that_has_grown_answers_as_before_and_so_does_its_quick_head():
    env, rng = midgame("go", board_size=5), np.random.default_rng(0)
    shipped, position = files.load(tunings.GO["weights"]).model, env.compiled_position()
    layers = random_layers(shipped.layout, len(shipped.ranges), rng, depth=5)
    small = dataclasses.replace(shipped, layers=layers, quick_head=None)
    deep = grown(small, 10**9)
    assert len(deep.layers) > len(small.layers) and grown(small, 0) is small
    for model in deep, deep.for_policy:
        np.testing.assert_equal(*(answer(Network(m, position, 1), env) for m in (model, small)))
