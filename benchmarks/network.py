"""One evaluation by a shipped network: ours, ONNX Runtime's, and the float code of version 0.2.0.

python benchmarks/network.py PYTHON [--rounds 9]

PYTHON is an interpreter that has that version, which is given layers of the same sizes but no means
to read. It needs `pip install onnx onnxruntime`. Each has one thread and one board, and they take
turns.
"""

import json
import statistics
import subprocess
import time
import timeit
from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime
import typer
from onnx import TensorProto, helper, numpy_helper

import mcps_envs
from mcps_agents.models import weights as files
from mcps_agents.models.convolutions import layers as in_bytes
from mcps_agents.models.convolutions.grid import Grid
from mcps_agents.models.convolutions.network import Network

# It reads a board's size and the layers' shapes, and answers with the seconds of 100 evaluations.
SERVER = """
import json, sys, time, timeit, numpy
from mcps_agents.network.layers import Grid, Stack, forward
for line in sys.stdin:
    size, shapes = json.loads(line)
    stack = Stack(Grid(1, size, size), [numpy.full(shape, 0.001, "f") for shape in shapes])
    forward(stack)
    print(timeit.timeit(lambda: forward(stack), timer=time.thread_time, number=100), flush=True)
"""


def by_onnx(layers: Sequence[np.ndarray], board: np.ndarray) -> Callable[[], np.ndarray]:
    """`board` is [row, column, plane]. The function returns [cell, channel]."""
    nodes, constants, name = [], [], "board"
    for number, layer in enumerate(layers):
        side = 1 if layer is layers[-1] else 3
        taps = layer[:-1].reshape(side * side + 1, -1, layer.shape[1])
        kernel = taps[:-1].reshape(side, side, *taps.shape[1:]).transpose(3, 2, 0, 1)
        given = [f"kernel{number}", f"of_means{number}", f"biases{number}"]
        constants += map(
            numpy_helper.from_array, (kernel, taps[-1].T[..., None, None], layer[-1]), given
        )
        nodes += [
            helper.make_node("Conv", [name, given[0]], [f"near{number}"], pads=[side // 2] * 4),
            helper.make_node("GlobalAveragePool", [name], [f"means{number}"]),
            helper.make_node("Conv", [f"means{number}", *given[1:]], [f"far{number}"]),
            helper.make_node("Add", [f"near{number}", f"far{number}"], [name := f"c{number}"]),
        ]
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


def compare(game: str, size: int, rounds: int, release: subprocess.Popen) -> str:
    env, rng = mcps_envs.make(game, board_size=size), np.random.default_rng(0)
    env.reset()
    for _ in range(size * size // 3):
        env.step(rng.choice(np.flatnonzero(env.last()[0]["action_mask"][: size * size])))
    position, cells = env.compiled_position(), Grid(1, size, size).cells[0]
    model = files.load(position.rules.knowledge.tuning["weights"]).model
    network = Network(model, position, 1)
    board, stack = network.inputs(position), network.stack
    stack.inputs[cells, : board.shape[1]] = board
    onnx = by_onnx(model.layers, board.reshape(size, size, -1))
    in_bytes.forward(stack)
    error = (stack.outputs[cells] - onnx())[:, 1].std() / onnx()[:, 1].std()
    *hidden, head = model.layers
    shapes = [(len(each) // 10 * 9 + 1, each.shape[1]) for each in hidden]
    shapes.append((len(head) // 2 + 1, head.shape[1]))
    times = []
    for _ in range(rounds):
        runs = lambda: in_bytes.forward(stack), onnx
        times.append([timeit.timeit(run, timer=time.thread_time, number=100) for run in runs])
        print(json.dumps([size, shapes]), file=release.stdin, flush=True)
        times[-1].append(float(release.stdout.readline()))
    ours = 1e4 * statistics.median(each[0] for each in times)
    ratios = [statistics.median(each[peer] / each[0] for each in times) for peer in (2, 1)]
    return f"| {game} {size} | {ours:.0f} | {ratios[0]:.1f} | {ratios[1]:.1f} | {error:.1%} |"


def main(python: str, rounds: int = 9) -> None:
    print("| Game | µs | Version 0.2.0 takes | ONNX Runtime takes | Error of the logits |")
    command, pipe = [python, "-I", "-c", SERVER], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as release:
        for game, size in ("hex", 11), ("go", 9), ("go", 19):
            print(compare(game, size, rounds, release))


if __name__ == "__main__":
    typer.run(main)
