"""A `.zip` file from Stable-Baselines3's `model.save`, or from sb3-contrib's.

Their own `load` unpickles most of the model's settings. Only the policy is needed to play. So this
reads its spaces from their description in JSON, and takes only names of known classes from the
pickles of its class and its options. Any other class needs a trusted file.
"""

import base64
import io
import json
import pickle
import pkgutil
import zipfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first

from mcps_agents.models.checkpoints.runtime import Input, NeedsTrust, Runtime

_KNOWN_MODULES = (
    "stable_baselines3.common.policies",
    "stable_baselines3.common.torch_layers",
    "stable_baselines3.dqn.policies",
    "sb3_contrib.common.maskable.policies",
    "sb3_contrib.qrdqn.policies",
    "torch.nn.modules.activation",
)
_FOR_TRAINING = "optimizer_class", "optimizer_kwargs"


class _Name(NamedTuple):
    """Stands for a class while a pickle is read. It can be neither called nor changed."""

    module: str
    name: str


class _NameReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> _Name:
        return _Name(module, name)


def load(content: bytes, beside: dict[str, bytes], trusted: bool) -> Runtime:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        data = json.loads(archive.read("data"))
        weights = torch.load(io.BytesIO(archive.read("policy.pth")), "cpu", weights_only=True)
    read, read_space = (_unpickled, _unpickled) if trusted else (_setting, _space)
    seen: Any = read_space(data["observation_space"])
    actions = read_space(data["action_space"])
    if not isinstance(actions, spaces.Discrete):
        raise ValueError(f"its actions are {actions}, and not Discrete")
    options = {k: v for k, v in read(data["policy_kwargs"]).items() if k not in _FOR_TRAINING}
    with torch.random.fork_rng([]):  # a new policy draws weights, which must not disturb training
        policy = read(data["policy_class"])(
            seen, actions, lambda _: 0.0, optimizer_class=lambda *_, **__: None, **options
        )
    if hasattr(policy, "lstm_actor"):
        raise ValueError("its policy is recurrent, and a checkpoint keeps no state")
    policy.load_state_dict(weights)
    policy.set_training_mode(False)
    keys = sorted(seen.keys()) if isinstance(seen, spaces.Dict) else None

    @torch.no_grad()
    def run(arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        tensors, _ = policy.obs_to_tensor(
            dict(zip(keys, arrays, strict=True)) if keys else arrays[0]
        )
        return [output.numpy() for output in _outputs(policy, tensors)]

    return Runtime([_input(seen[key]) for key in keys] if keys else [_input(seen)], run)


def _outputs(policy: Any, observations: object) -> list[Any]:
    if hasattr(policy, "q_net"):
        return [policy.q_net(observations)]
    if hasattr(policy, "quantile_net"):
        return [policy.quantile_net(observations).mean(1)]
    return [
        policy.get_distribution(observations).distribution.logits,
        policy.predict_values(observations),
    ]


def _input(space: Any) -> Input:
    """Stable-Baselines3 stores an image's shape with the channels first, and takes either order."""
    if is_image_space(space) and is_image_space_channels_first(space):
        return Input((None, None, None), space.dtype)
    return Input(space.shape, space.dtype)


def _unpickled(stored: dict[str, Any]) -> Any:
    if ":serialized:" not in stored:
        return stored
    return cloudpickle.loads(base64.b64decode(stored[":serialized:"]))


def _setting(stored: dict[str, Any]) -> Any:
    if ":serialized:" not in stored:
        return stored
    try:
        names = _NameReader(io.BytesIO(base64.b64decode(stored[":serialized:"]))).load()
    except Exception:  # it tried to call or change one of the names
        raise NeedsTrust("its policy has classes or functions of its own") from None
    if isinstance(names, dict):
        return {key: _known(each) for key, each in names.items() if key not in _FOR_TRAINING}
    return _known(names)


def _known(value: object) -> object:
    if not isinstance(value, _Name):
        return value
    if value.module in _KNOWN_MODULES and value.name.isidentifier():
        found = pkgutil.resolve_name(f"{value.module}:{value.name}")
        if isinstance(found, type) and issubclass(found, torch.nn.Module):
            return found
    raise NeedsTrust(f"its policy needs {value.module}.{value.name}")


def _space(stored: dict[str, Any]) -> spaces.Space:
    """Of a box's bounds, a policy heeds only whether they are an image's."""
    match stored[":type:"].removesuffix("'>").rpartition(".")[2]:
        case "Discrete":
            return spaces.Discrete(int(stored["n"]), start=int(stored["start"]))
        case "MultiBinary":
            return spaces.MultiBinary(stored["_shape"])
        case "Box":
            is_image = (stored["low_repr"], stored["high_repr"]) == ("0", "255")
            dtype: Any = np.dtype(stored["dtype"])
            return spaces.Box(0, 255 if is_image else 1, stored["_shape"], dtype)
        case kind:
            raise NeedsTrust(f"its {kind} space is pickled")
