"""What `learn` has learned, and its file: an .npz of plain arrays. See docs/formats.md."""

import functools
import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mcps_adapters.game import Game
from mcps_adapters.openspiel.route import seat_in
from mcps_adapters.root import Root
from mcps_agents.models.convolutions.model import Convolutions
from mcps_agents.models.evaluator import Evaluator
from mcps_agents.models.model import Arrays, Model
from mcps_agents.models.ntuples.model import NTuples
from mcps_envs import checks

VERSION = 2
MAX_BYTES = 2**26  # of all the arrays, unpacked
MODELS: dict[str, type[Model]] = {model.name: model for model in (Convolutions, NTuples)}
MCPS, BEST_FIRST = SEARCHES = "mcps", "best-first"


class Checkpoint(NamedTuple):
    """How well the weights played after so much learning."""

    seconds: float
    games: float
    mean: float
    """The score against unlearned `strong`, or in a game for one the return of self-play."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Weights:
    game: str
    settings: str
    """The options of the env that it was learned on, as JSON."""
    model: Model
    search: str = MCPS
    """The one of `SEARCHES` that `strong` plays this model with."""
    positions: int = 0
    """How many it has learned from."""
    seconds: float = 0.0
    """How long that took."""
    raced_for: float = 0.0
    """The length in seconds of the run in which this model beat the others, if it has."""
    curve: tuple[Checkpoint, ...] = ()

    def evaluator(self, root: Root, game: Game, rows: int) -> Evaluator:
        if root.traits.secrets:
            raise ValueError("weights need a game with nothing hidden.")
        return self.model.evaluator(root, game, rows)

    def check_game(self, env: object) -> None:
        if name_of(env) != self.game:
            raise ValueError(f"These weights are for {self.game}, not for {name_of(env)}.")

    def save(self, path: Path) -> None:
        """Replace the file in one step, so that a kill leaves the old one whole."""
        arrays: dict[str, Any] = vars(self) | self.model.to_arrays()
        arrays |= {"model": self.model.name, "curve": np.reshape(self.curve, (-1, 3))}
        draft = path.with_name(f"{path.name}.{os.getpid()}.part")
        try:
            with draft.open("wb") as file:
                np.savez_compressed(file, version=VERSION, **arrays)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def name_of(env: Any) -> str:
    """That of an env, or of an OpenSpiel state or a `Seat` in one."""
    may_be_spiel = not hasattr(env, "metadata") or env.metadata.get("name") == "openspiel"
    if may_be_spiel and (seat := seat_in(env)):
        return f"openspiel:{seat.env.get_game().get_type().short_name}"
    game = getattr(env, "unwrapped", env)
    given = getattr(game, "name", None) or getattr(game, "metadata", {}).get("name")
    return str(given or type(game).__name__)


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
            weights = _from_arrays(_migrated(dict(file))) if version <= VERSION else None
    except Exception as error:  # a damaged archive can raise almost anything
        cause = f"it lacks an array: {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or is no file of weights: {cause}") from error
    if weights is None:
        raise ValueError(f"{path} has format {version}: update mcps-agents.")
    return weights


def _migrated(arrays: dict[str, np.ndarray]) -> Arrays:
    """Version 1 had only one model and one search."""
    if arrays["version"] == 1:
        arrays |= {"model": np.array(Convolutions.name), "search": np.array(MCPS)}
        arrays |= {"raced_for": arrays["seconds"], "curve": np.zeros((0, 3))}
    return arrays


def _from_arrays(arrays: Arrays) -> Weights:
    return Weights(
        game=str(arrays["game"].item()),
        settings=str(arrays["settings"].item()),
        model=MODELS[checks.one_of("model", arrays["model"].item(), MODELS)].from_arrays(arrays),
        search=checks.one_of("search", arrays["search"].item(), SEARCHES),
        positions=checks.integer("positions", arrays["positions"].item(), 0, 2**62),
        seconds=checks.number("seconds", arrays["seconds"].item(), 0, 1e12),
        raced_for=checks.number("raced_for", arrays["raced_for"].item(), 0, 1e12),
        curve=tuple(Checkpoint(*row) for row in arrays["curve"].astype(float).tolist()),
    )
