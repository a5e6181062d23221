"""A `.pt2` file from `torch.export.save`.

`torch.export.load` unpickles parts of such a file and evaluates others as Python. So this reads the
graph, which is JSON, and the weights, which are raw numbers, and calls the operators itself. It
knows those that only compute. For any other the file must be trusted, and PyTorch then loads it.
"""

import copy
import functools
import io
import json
import operator
import zipfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from mcps_agents.models.checkpoints.runtime import Input, NeedsTrust, Runtime

Json = dict[str, Any]
Variables = dict[str, Any]

_SCHEMA = 8  # the major version of PyTorch's format
_DTYPES = {
    1: torch.uint8,
    2: torch.int8,
    3: torch.int16,
    4: torch.int32,
    5: torch.int64,
    6: torch.float16,
    7: torch.float32,
    8: torch.float64,
    12: torch.bool,
    13: torch.bfloat16,
}
_OPERATORS = """
    abs adaptive_avg_pool1d adaptive_avg_pool2d adaptive_max_pool2d add addmm alias all amax amin
    __and__ any arange argmax argmin avg_pool1d avg_pool2d batch_norm bitwise_and bitwise_not
    bitwise_or bmm cat ceil celu chunk clamp clamp_max clamp_min clip clone concat constant_pad_nd
    contiguous conv1d conv2d conv3d conv_transpose2d convolution copy cos cumsum detach div dropout
    einsum elu embedding eq erf exp expand expand_as feature_dropout fill flatten flip floor
    floor_divide full full_like gather ge gelu glu group_norm gt hardsigmoid hardswish hardtanh
    index index_select instance_norm layer_norm le leaky_relu lift_fresh_copy linalg_vector_norm
    linear log log1p log_sigmoid log_softmax _log_softmax logical_and logical_not logical_or
    logsumexp lt masked_fill matmul max max_pool1d max_pool2d maximum mean min minimum mish mm
    movedim mul narrow _native_batch_norm_legit_no_training native_layer_norm ne neg new_full
    new_ones new_zeros one_hot ones ones_like __or__ pad permute pow prelu reciprocal relu relu6
    remainder repeat reshape rms_norm roll rot90 round rsqrt rsub scalar_tensor
    scaled_dot_product_attention select selu sigmoid sign silu sin slice softmax _softmax softplus
    split split_with_sizes sqrt square squeeze stack std sub sum swapaxes sym_size t tanh to
    _to_copy transpose tril triu type_as unbind unflatten _unsafe_view unsqueeze var view view_as
    where zeros zeros_like
""".split()  # noqa: SIM905
_OF_SIZES = "add", "sub", "mul", "floordiv", "mod", "eq", "ne", "ge", "gt", "le", "lt"
_CHECKS = "_assert_tensor_metadata", "_assert_scalar", "sym_constrain_range_for_size"


class _Step(NamedTuple):
    function: Callable[..., Any]
    positional: list[Any]
    named: dict[str, Any]
    outputs: list[Any]


class _Variable(NamedTuple):
    name: str


def load(content: bytes, beside: dict[str, bytes], trusted: bool) -> Runtime:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        folder = archive.namelist()[0].partition("/")[0]
        program = json.loads(archive.read(f"{folder}/models/model.json"))
        if program["schema_version"]["major"] != _SCHEMA:
            raise ValueError(f"PyTorch {program['torch_version']} wrote it in an unknown format")
        module = program["graph_module"]
        specs = module["signature"]["input_specs"]
        names = [_argument(s["user_input"]["arg"]).name for s in specs if "user_input" in s]
        _refuse_training(module["graph"]["nodes"])
        if trusted:
            forward = torch.export.load(io.BytesIO(content)).module()
        else:
            weights = _weights(archive, folder, specs)
            steps = [step for node in module["graph"]["nodes"] if (step := _step(node))]
            outputs = list(map(_argument, module["graph"]["outputs"]))
            forward = functools.partial(_interpret, steps, weights, names, outputs)
    inputs, batch_size = [], None
    for tensor in map(module["graph"]["tensor_values"].get, names):
        batch_size, *shape = (size.get("as_int") for size in tensor["sizes"])
        dtype = torch.empty(0, dtype=_DTYPES[tensor["dtype"]]).numpy().dtype
        inputs.append(Input(tuple(shape), dtype))

    @torch.no_grad()
    def run(arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        answer = forward(*map(torch.from_numpy, arrays))
        if isinstance(answer, dict):
            answer = list(answer.values())
        tensors = answer if isinstance(answer, list | tuple) else [answer]
        return [tensor.double().numpy() for tensor in tensors]

    return Runtime(inputs, run, batch_size)


def export(network: Any, examples: Sequence[np.ndarray]) -> bytes:
    """The file of a `torch.nn.Module` as it stands, for batches of any size on the CPU."""
    tensors, file = tuple(map(torch.from_numpy, examples)), io.BytesIO()
    shapes = tuple({0: torch.export.Dim.AUTO} for _ in tensors)
    frozen = copy.deepcopy(network).cpu().eval()
    try:  # an export reports this mistake with pages of PyTorch's own workings
        with torch.no_grad():
            frozen(*(tensor.clone() for tensor in tensors))
    except RuntimeError as error:
        given = " and ".join(str(example.shape[1:]) for example in examples)
        raise ValueError(
            f"The network fails on this game's inputs, of shape {given}: {error}"
        ) from error
    torch.export.save(torch.export.export(frozen, tensors, dynamic_shapes=shapes), file)
    return file.getvalue()


def _refuse_training(nodes: list[Json]) -> None:
    """Dropout would make its moves random, and batch norm would tie each game to the others."""
    for given in (each for node in nodes for each in node["inputs"]):
        if given["name"] in ("train", "training") and given["arg"].get("as_bool"):
            raise ValueError("it was exported for training: call eval() on the network first")


def _weights(archive: zipfile.ZipFile, folder: str, specs: list[Json]) -> Variables:
    """The parameters, buffers and constants, under their names in the graph."""
    stored = {}
    for kind in "weights", "constants":
        place = f"{folder}/data/{kind}"
        listing = json.loads(archive.read(f"{place}/model_{kind}_config.json"))
        for name, each in listing["config"].items():
            if each["use_pickle"]:
                raise NeedsTrust(f"its {name} is pickled")
            stored[name] = _tensor(
                archive.read(f"{place}/{each['path_name']}"), each["tensor_meta"]
            )
    found = {}
    for [(kind, spec)] in map(dict.items, specs):
        if kind in ("parameter", "buffer", "tensor_constant"):
            found[spec["arg"]["name"]] = stored[spec[f"{kind}_name"]]
        elif kind != "user_input":
            raise NeedsTrust(f"it takes a {kind}")
    return found


def _tensor(content: bytes, meta: Json) -> Any:
    sizes, strides = ([each["as_int"] for each in meta[key]] for key in ("sizes", "strides"))
    if not content:
        return torch.zeros(0, dtype=_DTYPES[meta["dtype"]]).reshape(sizes)
    numbers = torch.frombuffer(bytearray(content), dtype=_DTYPES[meta["dtype"]])
    return numbers.as_strided(sizes, strides, meta["storage_offset"]["as_int"])


def _step(node: Json) -> _Step | None:
    """One call of the graph, or `None` if it only checks what the export assumed."""
    match node["target"].split("."):
        case ["torch", "ops", "aten", name, _] if name in _CHECKS:
            return None
        case ["torch", "ops", "aten", name, overload] if _is_known(name, overload):
            function = getattr(getattr(torch.ops.aten, name), overload)
        case ["_operator", name] if name in _OF_SIZES:
            function = getattr(operator, name)
        case _:
            raise NeedsTrust(f"it calls {node['target']}")
    given = [(each["name"], each["kind"] == 1, _argument(each["arg"])) for each in node["inputs"]]
    return _Step(
        function,
        [value for _, is_positional, value in given if is_positional],
        {name: value for name, is_positional, value in given if not is_positional},
        list(map(_argument, node["outputs"])),
    )


def _is_known(name: str, overload: str) -> bool:
    is_listed = name in _OPERATORS or name.removesuffix("_") in _OPERATORS  # or works in place
    return is_listed and overload in getattr(torch.ops.aten, name).overloads()


def _argument(stored: Json) -> Any:
    """A constant, a `_Variable`, or a list of those."""
    [(key, value)] = stored.items()
    match kind := key.removeprefix("as_"):
        case "int" | "ints" | "bool" | "bools" | "string":
            return value
        case "float":
            return float(value)  # infinity is stored as text
        case "floats":
            return list(map(float, value))
        case "scalar_type":
            return _DTYPES[value]
        case "none":
            return None
        case "layout":
            return torch.strided
        case "memory_format":
            return torch.contiguous_format
        case "device":
            return torch.device("cpu")
        case "name":
            return _Variable(value)
        case "tensor":
            return _Variable(value["name"])
        case "tensors":
            return [_Variable(each["name"]) for each in value]
        case "sym_int" | "sym_bool" | "sym_float":
            return _argument(value)
        case "sym_ints" | "optional_tensors":
            return list(map(_argument, value))
    raise NeedsTrust(f"it passes a {kind}")


def _interpret(
    steps: list[_Step], weights: Variables, names: list[str], outputs: list[Any], *tensors: object
) -> list[object]:
    variables = weights | dict(zip(names, tensors, strict=True))

    def read(argument: object) -> Any:
        if type(argument) is _Variable:
            return variables[argument.name]
        return list(map(read, argument)) if type(argument) is list else argument

    def write(target: object, value: Any) -> None:
        if type(target) is _Variable:
            variables[target.name] = value
        elif type(target) is list:
            for each in zip(target, value, strict=True):
                write(*each)

    for function, positional, named, targets in steps:
        result = function(*read(positional), **{name: read(each) for name, each in named.items()})
        write(targets[0] if len(targets) == 1 else targets or None, result)
    return read(outputs)
