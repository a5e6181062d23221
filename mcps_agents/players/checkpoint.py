"""A network in a file as a player."""

import importlib.util
import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import numpy as np

from mcps_agents.agents.base import new_generator
from mcps_agents.models.checkpoints import network as files
from mcps_agents.models.checkpoints.network import SavedNetwork, Source
from mcps_agents.play.games import make_game
from mcps_agents.play.observations import discrete
from mcps_agents.players.policies import BatchPolicy
from mcps_agents.specs import parse_options, required_arguments
from mcps_envs import checks

_SUFFIXES = "|".join(re.escape(suffix) for suffix in (*files.FORMATS, ".pth", ".pt"))
_TEXT = re.compile(rf"(?P<path>.+?(?:{_SUFFIXES}))(?::(?P<options>[^:]*=[^:]*))?", re.IGNORECASE)


class Checkpoint(SavedNetwork, BatchPolicy):
    """A network that no longer changes, as a player or an `evaluator`. See docs/checkpoints.md.

    Args:
        path: An ONNX model, a program from `torch.export.save`, or a Stable-Baselines3 model.
        temperature: 0 plays the best legal move, and 1 draws from the network's probabilities.
        trusted: Whether loading may run code from the file.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | Source,
        *,
        temperature: float = 0.0,
        trusted: bool = False,
        seed: int | None = None,
    ) -> None:
        self.temperature = checks.number("temperature", temperature, 0, 1e6)
        if isinstance(path, Source):
            source, name = path, f"checkpoint {path.digest[:8]}"
        else:
            source, name = files.read(path), os.fspath(path)
        super().__init__(source, name, checks.flag("trusted", trusted))
        self._first_action = 0
        self.reseed(seed)

    @classmethod
    def freeze(cls, learner: Any, game: object, *, temperature: float = 1.0) -> Self:
        """A copy of a `torch.nn.Module` or of a Stable-Baselines3 model, as it plays `game` now."""
        with closing(make_game(game)) as env:
            source = _saved(learner, env)
            try:
                frozen = cls(source, temperature=temperature)
            except ValueError:  # it has parts of its own, and the caller has just run those
                frozen = cls(source, temperature=temperature, trusted=True)
            frozen.check(env)
        return frozen

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write its file, and return the path."""
        path, source = Path(path).expanduser(), self.source
        if path.suffix.lower() != source.suffix:
            raise ValueError(f"This checkpoint's file must end in {source.suffix}, unlike {path}.")
        if source.beside:
            raise ValueError(f"{self.name} has its weights in a second file. Copy both instead.")
        replace_file(path, source.content)
        return path

    def reseed(self, seed: int | None) -> None:
        self._generator = new_generator(seed)

    def prepare(self, env: Any) -> None:
        """Raise unless its shapes fit the game."""
        self.check(env)
        seats = getattr(env, "possible_agents", None)
        space = env.action_space(seats[0]) if seats else env.action_space
        self._number_from(int(discrete(space).start))

    def _number_from(self, first_action: int) -> None:
        self._first_action = first_action

    def policy(self, observations: object, masks: np.ndarray) -> np.ndarray:
        return self.choose_for([self] * len(masks), observations, masks)

    def choose_for(
        self, copies: Sequence["Checkpoint"], observations: object, masks: np.ndarray
    ) -> np.ndarray:
        """Internal: what each of these copies would play in its row, by one call of the network."""
        logits = self.answer(observations, masks).logits
        if self.temperature:
            noise = [each._generator.gumbel(size=masks.shape[1]) for each in copies]
            logits += self.temperature * np.array(noise)
        return logits.argmax(axis=1) + copies[0]._first_action

    def __repr__(self) -> str:
        return self.name + (f":temperature={self.temperature:g}" if self.temperature else "")


def named_checkpoint(player: object) -> tuple[str | os.PathLike[str], dict[str, Any]] | None:
    """The path and the options, if this is a path or text such as `runs/best.onnx:temperature=1`.

    Text such as `my_module:load:path=best.onnx` names another player.
    """
    if isinstance(player, os.PathLike):
        return player, {}
    if not (isinstance(player, str) and (found := _TEXT.fullmatch(player.strip()))):
        return None
    path = found["path"]
    if os.path.isfile(os.path.expanduser(path)) or not (":" in path or _may_be_imported(path)):
        return path, parse_options(found["options"] or "")
    return None


def _may_be_imported(path: str) -> bool:
    """`models.pt` is also how the object `pt` in a module `models` is named."""
    module = path.partition(".")[0]
    is_ambiguous = module.isidentifier() and path.endswith((".pt", ".pth"))
    return is_ambiguous and (module in sys.modules or importlib.util.find_spec(module) is not None)


def load_checkpoint(player: object) -> Checkpoint | None:
    """The checkpoint that a path or a text names, if it names one."""
    if not (named := named_checkpoint(player)):
        return None
    checks.options("checkpoint", Checkpoint, named[1])
    return Checkpoint(named[0], **named[1])


def replace_file(path: Path, content: bytes) -> None:
    """In one step, so that a kill leaves the old file whole."""
    draft = path.with_name(f"{path.name}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _saved(learner: Any, env: object) -> Source:
    if hasattr(learner, "policy_class") and hasattr(learner, "save"):
        learner.save(file := io.BytesIO())
        return Source(".zip", file.getvalue())
    if not (hasattr(learner, "forward") and hasattr(learner, "state_dict")):
        raise TypeError(
            f"Only a torch.nn.Module or a Stable-Baselines3 model can be frozen, not {learner!r}. "
            "For any other network, give a copy of it to a BatchPolicy."
        )
    observations, masks = files.examples_of(env)[0]
    examples = [part.astype(np.float32) for part in files.parts_of(observations)]
    if len(required_arguments(learner.forward) or ()) > len(examples):
        examples.append(masks)
    return Source(".pt2", files.format_module(".pt2").export(learner, examples))
