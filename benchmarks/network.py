"""One evaluation by a shipped network: in 8-bit integers, in floats, and by ONNX Runtime.

python benchmarks/network.py [--rounds 9]

It needs `pip install onnx onnxruntime`. Each has one thread and one board, and they take turns.
"""

import statistics
import time
import timeit
from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime
import typer
from onnx import TensorProto, helper, numpy_helper

import mcps_envs
from mcps_agents.learning.convolutions import layers as in_floats
from mcps_agents.models import weights as files
from mcps_agents.models.convolutions import layers as in_bytes
from mcps_agents.models.convolutions.grid import Grid
from mcps_agents.models.convolutions.network import Network


def by_onnx(layers: Sequence[np.ndarray], board: np.ndarray) -> Callable[[], np.ndarray]:
    """`board` is [row, column, plane]. The function returns [cell, channel]."""
    nodes, constants, name = [], [], "board"
    for number, layer in enumerate(layers):
        side = 1 if layer is layers[-1] else 3
        kernel = layer[:-1].reshape(side, side, -1, layer.shape[1]).transpose(3, 2, 0, 1)
        inputs = [name, f"kernel{number}", f"biases{number}"]
        constants += map(numpy_helper.from_array, (kernel, layer[-1]), inputs[1:])
        nodes.append(helper.make_node("Conv", inputs, [name := f"c{number}"], pads=[side // 2] * 4))
        if side > 1:
            nodes.append(helper.make_node("Relu", [name], [name := f"r{number}"]))
    planes = np.ascontiguousarray(board.transpose(2, 0, 1)[None])
    source = helper.make_tensor_value_info("board", TensorProto.FLOAT, planes.shape)
    result = helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "network", [source], [result], constants)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, {"board": planes})[0].reshape(layers[-1].shape[1], -1).T


def compare(game: str, size: int, rounds: int) -> str:
    env, rng = mcps_envs.make(game, board_size=size), np.random.default_rng(0)
    env.reset()
    for _ in range(size * size // 3):
        env.step(rng.choice(np.flatnonzero(env.last()[0]["action_mask"][: size * size])))
    position, grid = env.compiled_position(), Grid(1, size, size)
    model = files.load(position.rules.knowledge.tuning["weights"]).model
    network, floats = Network(model, position, 1), in_floats.Stack(grid, model.layers)
    floats.inputs[grid.cells[0]] = board = network.inputs(position)
    onnx = by_onnx(model.layers, board.reshape(size, size, -1))
    runs = lambda: in_bytes.forward(network.stack), lambda: in_floats.forward(floats), onnx
    for run in runs:
        run()
    exact = floats.outputs[grid.cells[0]]
    np.testing.assert_allclose(onnx(), exact, atol=1e-3)
    error = (network.stack.outputs[grid.cells[0]] - exact)[:, 1].std() / exact[:, 1].std()
    times = [
        [timeit.timeit(run, timer=time.thread_time, number=100) * 1e4 for run in runs]
        for _ in range(rounds)
    ]
    ours = statistics.median(each[0] for each in times)
    ratios = [statistics.median(each[peer] / each[0] for each in times) for peer in (1, 2)]
    return f"| {game} {size} | {ours:.0f} | {ratios[0]:.1f} | {ratios[1]:.1f} | {error:.1%} |"


def main(rounds: int = 9) -> None:
    print("| Game | µs | Floats take | ONNX Runtime takes | Error of the logits |")
    for game, size in ("hex", 11), ("go", 9), ("go", 19):
        print(compare(game, size, rounds))


if __name__ == "__main__":
    typer.run(main)
