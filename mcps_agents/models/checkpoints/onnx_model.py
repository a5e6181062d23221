"""An ONNX file, which holds a graph and numbers, and no code."""

import os
from collections.abc import Sequence

import numpy as np
import onnxruntime

from mcps_agents.models.checkpoints.runtime import Input, Runtime

_DTYPES = {"float": "float32", "double": "float64"}  # the others have numpy's names


def load(content: bytes, beside: dict[str, bytes], trusted: bool) -> Runtime:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # A graph can name files that hold its weights. It gets those `beside` it, and finds no other.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    if beside:
        parts = list(beside.values())
        options.add_external_initializers_from_files_in_memory(
            list(beside), parts, list(map(len, parts))
        )
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    names, inputs, batch_size = [], [], None
    for each in session.get_inputs():
        batch_size, *shape = (size if isinstance(size, int) else None for size in each.shape)
        kind = each.type.removeprefix("tensor(").removesuffix(")")
        names.append(each.name)
        inputs.append(Input(tuple(shape), np.dtype(_DTYPES.get(kind, kind))))

    def run(arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return session.run(None, dict(zip(names, arrays, strict=True)))

    return Runtime(inputs, run, batch_size)
