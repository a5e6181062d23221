"""What `learn` has learned, and its file: an .npz of plain arrays. See docs/formats.md."""

import functools
import itertools
import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mcps_agents.models.layout import MAX_EXTRAS, MAX_KINDS, MAX_PLANES, ORDERS, Geometry, Layout
from mcps_envs import checks
from mcps_envs.native.vectors import LANES, padded
from mcps_envs.rules import Position

VERSION = 1
MAX_BYTES = 2**26  # of all the arrays, unpacked
PATTERNS = 4**8
_LARGEST = 1e3  # weight


class Patterns(NamedTuple):
    """The logits that `patterns.py` plays by."""

    depth: int  # how many planes the observation has
    planes: np.ndarray  # the two that tell a cell's state
    signs: np.ndarray  # whether their positive or their negative numbers do
    by_pattern: np.ndarray  # [player, kind, pattern]
    by_place: np.ndarray  # [player, kind, row, column]
    by_extra: np.ndarray  # [player, extra]


@dataclass(frozen=True, eq=False, kw_only=True)
class Weights:
    game: str
    settings: str
    """The options of the env that it was learned on, as JSON."""
    layout: Layout
    ranges: np.ndarray
    """[plane] -> the largest size of its numbers, by which they are divided."""
    max_return: float
    """What a value of 1 stands for."""
    layers: tuple[np.ndarray, ...]
    patterns: Patterns
    positions: int = 0
    """How many it has learned from."""
    seconds: float = 0.0
    """How long that took."""

    def board(self, position: Position, for_patterns: bool = False) -> Geometry:
        """How it lies over this game, which must have the same planes and kinds of action."""
        board = Geometry(self.layout, position, for_patterns)
        fits = 0 <= board.num_actions - board.on_grid <= MAX_EXTRAS
        if not fits or board.planes != (self.patterns.depth if for_patterns else len(self.ranges)):
            raise ValueError(
                f"These weights are for {self.game}. This game has other planes or actions."
            )
        return board

    def check_game(self, env: Any) -> None:
        if name_of(env) != self.game:
            raise ValueError(f"These weights are for {self.game}, not for {name_of(env)}.")

    def save(self, path: Path) -> None:
        """Replace the file in one step, so that a kill leaves the old one whole."""
        arrays = {name: value for name, value in vars(self).items() if name != "layers"}
        arrays |= arrays.pop("layout")._asdict() | arrays.pop("patterns")._asdict()
        arrays |= {name: arrays[name].astype(np.float16) for name in Patterns._fields[-3:]}
        arrays |= {f"layer{n}": layer.astype(np.float16) for n, layer in enumerate(self.layers)}
        draft = path.with_name(f"{path.name}.{os.getpid()}.part")
        try:
            with draft.open("wb") as file:
                np.savez_compressed(file, version=VERSION, **arrays)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def name_of(env: Any) -> str:
    game = env.unwrapped
    return str(getattr(game, "name", None) or game.metadata.get("name", type(game).__name__))


def settings_of(env: Any) -> str:
    return json.dumps(getattr(env.unwrapped, "settings", {}), sort_keys=True, default=repr)


def load(path: str | os.PathLike[str]) -> Weights:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file of weights at {path}: `mcps learn` makes one.")
    status = path.stat()
    return _load(path.resolve(), status.st_mtime_ns, status.st_size)


@functools.lru_cache(maxsize=16)
def _load(path: Path, *_changes: int) -> Weights:
    """The file's time and size are arguments so that the cache misses once it has changed."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it holds more than {MAX_BYTES:,} bytes")
        with np.load(path, allow_pickle=False) as file:
            version = file["version"].item()
            weights = _from_arrays(dict(file)) if version <= VERSION else None
    except Exception as error:  # a damaged archive can raise almost anything
        cause = f"it lacks an array: {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or is no file of weights: {cause}") from error
    if weights is None:
        raise ValueError(f"{path} has format {version}: update mcps-agents.")
    return weights


def _from_arrays(arrays: dict[str, np.ndarray]) -> Weights:
    """Compiled code trusts the shapes, so all of them are checked here."""
    layout = Layout(
        checks.flag("planes_first", arrays["planes_first"].item()),
        checks.one_of("order", arrays["order"].item(), ORDERS),
        checks.integer("kinds", arrays["kinds"].item(), 0, MAX_KINDS),
        checks.integer("extras", arrays["extras"].item(), 0, MAX_EXTRAS),
    )
    names = itertools.takewhile(arrays.__contains__, (f"layer{n}" for n in itertools.count(1)))
    layers = tuple(_numbers(arrays, name) for name in ("layer0", *names))
    ranges = arrays["ranges"].astype(np.float32)
    if ranges.ndim != 1 or not (np.isfinite(ranges) & (ranges > 0)).all():
        raise ValueError("its ranges are not all positive numbers")
    checks.integer("The number of planes", len(ranges), 1, MAX_PLANES)
    width = layers[0].shape[-1]
    if width % LANES or [each.shape for each in layers] != shapes(
        layout, len(ranges), width, len(layers) - 1
    ):
        raise ValueError("its layers do not fit each other")
    return Weights(
        game=str(arrays["game"].item()),
        settings=str(arrays["settings"].item()),
        layout=layout,
        ranges=ranges,
        max_return=checks.number("max_return", arrays["max_return"].item(), 1e-18, 1e18),
        layers=layers,
        patterns=_patterns(arrays, layout),
        positions=checks.integer("positions", arrays["positions"].item(), 0, 2**62),
        seconds=checks.number("seconds", arrays["seconds"].item(), 0, 1e12),
    )


def _numbers(arrays: dict[str, np.ndarray], name: str) -> np.ndarray:
    if not (abs(arrays[name]) <= _LARGEST).all():
        raise ValueError(f"{name} holds a NaN, or a number larger than {_LARGEST:g}")
    return arrays[name].astype(np.float32, order="C")


def _patterns(arrays: dict[str, np.ndarray], layout: Layout) -> Patterns:
    depth = checks.integer("depth", arrays["depth"].item(), 1, MAX_PLANES)
    planes = [checks.integer("A plane", each, 0, depth - 1) for each in arrays["planes"].tolist()]
    found = Patterns(depth, np.array(planes), *(_numbers(arrays, n) for n in Patterns._fields[2:]))
    rows, columns = found.by_place.shape[-2:]
    table, places = (2, layout.kinds, PATTERNS), (2, layout.kinds, rows or 1, columns or 1)
    if [np.shape(part) for part in found[1:]] != [(2,), (2,), table, places, (2, layout.extras)]:
        raise ValueError("its tables of patterns do not fit each other")
    return found


def shapes(layout: Layout, planes: int, width: int, depth: int) -> list[tuple[int, int]]:
    """Of `depth` 3x3 layers and a 1x1 head. Each has a last row of biases."""
    outputs = padded(1 + max(layout.kinds, 1) + layout.extras)
    hidden = [(9 * width + 1, width)] * (depth - 1)
    return [(9 * planes + 1, width), *hidden, (width + 1, outputs)]
