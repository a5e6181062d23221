"""A network from a file: loaded once in a process, and checked against each game."""

import hashlib
import importlib
import io
import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import create_empty_array

from mcps_adapters.reading.actions import numbering
from mcps_adapters.reading.moves import MASKED_KEYS
from mcps_agents.models.checkpoints.cache import Cache
from mcps_agents.models.checkpoints.runtime import NeedsTrust, Runtime

# A file's suffix -> the module that reads it, and the extra that this needs
FORMATS = {
    ".onnx": ("onnx_model", "onnx"),
    ".pt2": ("exported_program", "torch"),
    ".zip": ("sb3_archive", "sb3"),
}
PICKLE_VERSION = 1
MAX_BYTES = 2**32  # of a file, unpacked


class Source:
    """A file's bytes. Two with the same bytes share one loaded network."""

    def __init__(self, suffix: str, content: bytes, beside: Mapping[str, bytes] = {}) -> None:
        self.suffix, self.content, self.beside = suffix, content, dict(beside)
        """`beside` has the file in which an ONNX model may keep its weights, by its name."""
        digest = hashlib.sha256(content)
        for part in beside.values():
            digest.update(part)
        self.digest = digest.hexdigest()

    @property
    def size(self) -> int:
        return sum(map(len, (self.content, *self.beside.values())))


class Answer(NamedTuple):
    logits: np.ndarray
    """[row, action], which is minus infinity for an illegal move"""
    values: np.ndarray | None


@dataclass
class _Loaded:
    runtime: Runtime
    fitting: dict[object, int] = field(default_factory=dict)
    """The shapes of each game that it is found to fit, and how many values it gives there."""


class SavedNetwork:
    """It is an evaluator function. A copy holds the file's bytes, so it never changes."""

    def __init__(self, source: Source, name: str, trusted: bool = False) -> None:
        self.source, self.name, self.trusted = source, name, trusted
        try:
            key = source.suffix, source.digest, trusted
            self._loaded = _LOADED.get(key, source.size, lambda: _load(source, trusted))
        except NeedsTrust as error:
            raise ValueError(
                f"To load {name} would run code from it, as {error}. If you trust whoever made "
                "it, pass trusted=true."
            ) from None
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # a damaged file can raise almost anything
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{name} is no checkpoint that can be played: {cause}") from error

    def __call__(self, observations: object, masks: np.ndarray) -> tuple[np.ndarray, Any]:
        logits, values = self.answer(observations, masks)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True), values

    def check(self, env: Any, players: int | None = None) -> None:
        """Raise unless it can play one of the env's seats, and give values for any `players`."""
        try:
            examples = examples_of(env)
        except AttributeError:  # the env declares no spaces, so only its first move can tell
            return
        errors, fitting = [], self._loaded.fitting
        for observations, masks in examples:
            shapes = *(part.shape for part in parts_of(observations)), masks.shape
            try:
                if shapes not in fitting:
                    values = self._outputs(observations, masks).values
                    fitting[shapes] = 0 if values is None else values.shape[1]
                if players and fitting[shapes]:
                    self._check_values(fitting[shapes], players)
                return
            except ValueError as error:
                errors.append(error)
        raise errors[0]

    def answer(self, observations: object, masks: np.ndarray) -> Answer:
        scores, values = self._outputs(observations, masks)
        are_probabilities = (scores >= 0).all(axis=1) & (abs(scores.sum(axis=1) - 1) < 1e-3)
        scores[are_probabilities] = np.log(scores[are_probabilities] + 1e-300)
        logits = np.where(masks, np.maximum(scores, -1e300), -np.inf)
        if not (logits < np.inf).all():
            raise ValueError(f"{self.name} gives NaN or infinity for a legal move.")
        return Answer(logits, values)

    def __repr__(self) -> str:
        return self.name

    def __getstate__(self) -> dict[str, Any]:
        plain = {k: v for k, v in vars(self).items() if k != "_loaded"}
        return plain | {"version": PICKLE_VERSION}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if (version := stored.pop("version")) > PICKLE_VERSION:
            raise ValueError(f"This checkpoint has format {version}: update mcps-agents.")
        vars(self).update(stored)
        SavedNetwork.__init__(self, self.source, self.name, self.trusted)

    def _check_values(self, count: int, players: int) -> None:
        if count != players and (count, players) != (1, 2):
            mover = ", or (1,) for the mover's" if players == 2 else ""
            raise ValueError(
                f"{self.name} gives values of shape ({count},) for a position, but a search of "
                f"this game needs the shape ({players},) for each player's{mover}."
            )

    def _outputs(self, observations: object, masks: np.ndarray) -> Answer:
        rows, arrays = len(masks), self._inputs(parts_of(observations), masks)
        try:
            scores, *others = _run(self._loaded.runtime, arrays)
        except Exception as error:
            shapes = _in_words([array.shape[1:] for array in arrays])
            raise ValueError(f"{self.name} fails on inputs of shape {shapes}: {error}") from error
        if scores.shape != masks.shape:
            raise ValueError(
                f"{self.name} gives outputs of shape {scores.shape[1:]} for a position, but this "
                f"game needs the shape {masks.shape[1:]}: a logit for each action."
            )
        return Answer(np.array(scores, float), others[0].reshape(rows, -1) if others else None)

    def _inputs(self, parts: list[np.ndarray], masks: np.ndarray) -> list[np.ndarray]:
        """The parts of the observations, and then the masks if it has an input for them."""
        inputs = self._loaded.runtime.inputs
        given = [*parts, masks] if len(inputs) == len(parts) + 1 else parts
        shapes = [each.fit(part.shape[1:]) for each, part in zip(inputs, given, strict=False)]
        if len(inputs) != len(given) or None in shapes:
            raise ValueError(
                f"{self.name} takes inputs of shape {_in_words([each.shape for each in inputs])}, "
                f"but this game gives {_in_words([part.shape[1:] for part in given])}."
            )
        return [
            np.array(part, each.dtype).reshape(len(masks), *shape or ())
            for each, part, shape in zip(inputs, given, shapes, strict=True)
        ]


_SOURCES, _LOADED, _NAMED = Cache[Source](), Cache[_Loaded](), Cache[SavedNetwork]()


def load(path: str | os.PathLike[str]) -> SavedNetwork:
    """The same object for as long as it is in use and the file stays the same."""
    source, name = read(path), os.fspath(path)
    return _NAMED.get((source.digest, name), source.size, lambda: SavedNetwork(source, name))


def read(path: str | os.PathLike[str]) -> Source:
    path = Path(path).expanduser()
    if path.suffix.lower() not in FORMATS:
        raise ValueError(
            f"{path} is no checkpoint. Give an ONNX model (.onnx), a program from "
            "torch.export.save (.pt2) or a model of Stable-Baselines3 (.zip)."
        )
    if not path.is_file():
        raise FileNotFoundError(f"There is no checkpoint at {path}.")
    beside = path.with_name(f"{path.name}.data")
    paths = [path, beside] if path.suffix.lower() == ".onnx" and beside.is_file() else [path]
    stats = [each.stat() for each in paths]
    check_size(size := sum(stat.st_size for stat in stats))
    # A run's checkpoints have one size, and copying or unpacking can give them one time of writing.
    stamps = [(s.st_ino, s.st_ctime_ns, s.st_mtime_ns, s.st_size) for s in stats]
    return _SOURCES.get((path.absolute(), *stamps), size, lambda: _read(*paths))


def _read(path: Path, *beside: Path) -> Source:
    others = {each.name: each.read_bytes() for each in beside}
    return Source(path.suffix.lower(), path.read_bytes(), others)


def _load(source: Source, trusted: bool) -> _Loaded:
    module = format_module(source.suffix)
    if source.suffix != ".onnx":
        with zipfile.ZipFile(io.BytesIO(source.content)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
    return _Loaded(module.load(source.content, source.beside, trusted))


def format_module(suffix: str) -> Any:
    name, extra = FORMATS[suffix]
    try:
        return importlib.import_module(f"{__package__}.{name}")
    except ModuleNotFoundError as error:
        raise ImportError(f'A {suffix} file needs: pip install "mcps-agents[{extra}]"') from error


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"It holds {size:,} bytes, and the limit is {MAX_BYTES:,}.")


def examples_of(env: Any) -> list[tuple[Any, np.ndarray]]:
    """For each seat, a batch of two blank observations and their masks."""
    pairs: list[tuple[spaces.Space, spaces.Space]]
    if seats := getattr(env, "possible_agents", None):
        pairs = [(env.observation_space(seat), env.action_space(seat)) for seat in seats]
    else:
        pairs = [(env.observation_space, env.action_space)]
    return [
        (create_empty_array(seen, 2), np.ones((2, numbering(actions).size), bool))
        for seen, actions in pairs
    ]


def parts_of(batch: Any) -> list[np.ndarray]:
    """The arrays of some observations, without the mask. A dict's come in the order of its keys."""
    if isinstance(batch, Mapping):
        keys = ["observation"] if batch.keys() == MASKED_KEYS else sorted(batch)
        batch = tuple(batch[key] for key in keys)
    if isinstance(batch, tuple):
        return [array for part in batch for array in parts_of(part)]
    return [np.asarray(batch)]


def _run(runtime: Runtime, arrays: list[np.ndarray]) -> Sequence[np.ndarray]:
    """A network that takes only one size of batch gets such batches, filled up with repeats."""
    rows, size = len(arrays[0]), runtime.batch_size
    if size is None:
        return runtime.run(arrays)
    batches = np.arange(-(-rows // size) * size).reshape(-1, size) % rows
    answers = [runtime.run([array[batch] for array in arrays]) for batch in batches]
    return [
        np.concatenate([*map(np.atleast_1d, output)])[:rows]
        for output in zip(*answers, strict=True)
    ]


def _in_words(shapes: Sequence[tuple[int | None, ...]]) -> str:
    return " and ".join(str(shape).replace("None", "any") for shape in shapes)
