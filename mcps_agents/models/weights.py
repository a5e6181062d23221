"""What `learn` has learned, and its file: an .npz of plain arrays. See docs/formats.md."""

import functools
import inspect
import json
import os
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mcps_adapters.game import Game
from mcps_adapters.openspiel.route import seat_in
from mcps_adapters.reading.moves import Seat
from mcps_adapters.root import Root
from mcps_agents.models.convolutions.model import Convolutions, from_version_1
from mcps_agents.models.evaluator import Evaluator
from mcps_agents.models.model import Arrays, Model
from mcps_agents.models.ntuples.model import NTuples
from mcps_agents.models.strategies.network import Network
from mcps_agents.models.strategies.strategy import Strategy
from mcps_agents.models.strategies.table import Table
from mcps_envs import checks

VERSION = 2
MAX_BYTES = 2**26  # of all the arrays, unpacked
MODELS: dict[str, type[Model]] = {
    model.name: model for model in (Convolutions, NTuples, Table, Network)
}
MCPS, BEST_FIRST, MIXTURE = SEARCHES = "mcps", "best-first", "mixture"
_OF_DRAWING = "render_", "screen_", "dynamic_rescaling"  # how the names of such options begin


class Checkpoint(NamedTuple):
    """How well the weights played after so much learning."""

    seconds: float
    games: float
    mean: float
    """The score against unlearned `strong`, or else what the learner measures of itself."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Weights:
    game: str
    settings: str
    """The options of the env that it was learned on, as JSON, or empty if they are not known."""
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

    @property
    def strategy(self) -> Strategy | None:
        """The model, if it is one for a game with secrets."""
        return self.model if isinstance(self.model, Strategy) else None

    def evaluator(self, root: Root, game: Game, rows: int) -> Evaluator:
        if root.traits.secrets and not self.strategy:
            raise ValueError(f"Weights of {self.model.name} need a game with nothing hidden.")
        return self.model.evaluator(root, game, rows)

    def check_game(self, env: object) -> None:
        if name_of(env) != self.game:
            raise ValueError(f"These weights are for {self.game}, not for {name_of(env)}.")
        if self.strategy and (settings := settings_of(env)) != self.settings:
            raise ValueError(
                f"These weights are for {self.game} with the settings {self.settings}, not "
                f"{settings}."
            )

    def save(self, path: Path) -> None:
        """Replace the file in one step, and only by one that can be loaded.

        So neither a kill nor a model that has diverged loses the old one.
        """
        arrays: dict[str, Any] = vars(self) | self.model.to_arrays()
        arrays |= {"model": self.model.name, "curve": np.reshape(self.curve, (-1, 3))}
        try:
            _check_size(np.asarray(array).nbytes for array in arrays.values())
            _from_arrays({name: np.asarray(array) for name, array in arrays.items()})
        except ValueError as error:
            raise ValueError(f"These weights are not fit to be saved in {path}: {error}") from None
        draft = path.with_name(f"{path.name}.part")  # the next save removes what a kill has left
        try:
            with draft.open("wb") as file:
                np.savez_compressed(file, version=VERSION, **arrays)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def name_of(env: Any) -> str:
    """That of an env, or of an OpenSpiel state or a `Seat` in one."""
    if spiel := _spiel_game(env):
        return f"openspiel:{spiel.get_type().short_name}"
    game = _unwrapped(env)
    given = getattr(game, "name", None) or getattr(game, "metadata", {}).get("name")
    return str(given or type(game).__name__)


def settings_of(env: Any) -> str:
    """The options that tell this form of its game from others, as JSON."""
    game = _unwrapped(env)
    settings = getattr(game, "settings", {})
    if spiel := _spiel_game(env):
        usual = spiel.get_type().parameter_specification
        settings = {
            key: value for key, value in spiel.get_parameters().items() if value != usual.get(key)
        }
    elif not settings:
        given = sorted(_arguments_of(game).items())
        settings = {key: value for key, value in given if not key.startswith(_OF_DRAWING)}
        # An object's text may hold its address, which the next process would not share.
        return json.dumps(settings, skipkeys=True, default=lambda value: type(value).__name__)
    return json.dumps(settings, sort_keys=True, default=repr)


def _arguments_of(game: Any) -> dict[str, object]:
    """Those from `gymnasium.make`, or else those that `EzPickle` has kept and are no defaults."""
    if spec := getattr(game, "spec", None):
        return spec.kwargs
    parameters = inspect.signature(type(game)).parameters
    given = dict(zip(parameters, getattr(game, "_ezpickle_args", ()), strict=False))
    given |= getattr(game, "_ezpickle_kwargs", {})
    usual = {name: repr(each.default) for name, each in parameters.items()}
    return {name: value for name, value in given.items() if repr(value) != usual.get(name)}


def _unwrapped(env: object) -> Any:
    env = env.env if isinstance(env, Seat) else env
    return getattr(env, "unwrapped", env)


def _spiel_game(env: Any) -> Any:
    """OpenSpiel's game, or `None` if the env is none of those."""
    may_be_spiel = not hasattr(env, "metadata") or env.metadata.get("name") == "openspiel"
    return seat.env.get_game() if may_be_spiel and (seat := seat_in(env)) else None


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
            _check_size(member.file_size for member in archive.infolist())
        with np.load(path, allow_pickle=False) as file:
            version = file["version"].item()
            weights = _from_arrays(_migrated(dict(file))) if version <= VERSION else None
    except Exception as error:  # a damaged archive can raise almost anything
        cause = f"it lacks an array: {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or is no file of weights: {cause}") from error
    if weights is None:
        raise ValueError(f"{path} has format {version}: update mcps-agents.")
    return weights


def _check_size(sizes: Iterable[int]) -> None:
    if sum(sizes) > MAX_BYTES:
        raise ValueError(f"it holds more than {MAX_BYTES:,} bytes")


def _migrated(arrays: dict[str, np.ndarray]) -> Arrays:
    """Version 1 had only one model and one search, and knew the settings of our games alone."""
    if arrays["version"] == 1:
        arrays |= from_version_1(arrays)
        arrays |= {"model": np.array(Convolutions.name), "search": np.array(MCPS)}
        arrays |= {"settings": np.array("")} if arrays["settings"] == "{}" else {}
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
