"""An opponent with no search: the patterns that `learn` has learned."""

import os
from typing import Any

import numpy as np

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.routes import RouteOptions, Router
from mcps_agents.agents.base import new_generator
from mcps_agents.models import weights as files
from mcps_agents.models.patterns import Chooser, choose
from mcps_envs import checks
from mcps_envs.native.random import Random
from mcps_envs.rules import Position, new_flags


class PatternAgent:
    """The agent `policy`. Our five games come with their `weights`. See docs/learning.md."""

    def __init__(
        self,
        *,
        weights: str | os.PathLike[str] | None = None,
        temperature: float = 0.25,
        seed: int | None = None,
    ) -> None:
        self._path, self._temperature = weights, checks.number("temperature", temperature, 0, 1e6)
        self._weights = None if weights is None else files.load(weights)
        self._router = Router(RouteOptions(observes=True, redraws=True))
        # The kind of game last played, its chooser, and a mask
        self._built: tuple[object, Chooser, np.ndarray] | None = None
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._generator = new_generator(seed)

    def prepare(self, env: object) -> None:
        """Compile for `env` now, and not during the first move."""
        self._choose(env, Random())

    def act(self, env: object) -> int:
        return self._choose(
            env, Random(state=np.uint64(self._generator.bit_generator.random_raw()))
        )

    def check_game(self, env: object) -> None:
        """Internal: raise if the weights that it was given are another game's."""
        if self._weights:
            self._weights.check_game(env)

    def chooser(self, position: Position) -> Chooser:
        """Internal: a new one for this game."""
        if position.rules.resample_hidden:
            raise ValueError("policy plays only games with nothing hidden.")
        own = (position.rules.knowledge.tuning or {}).get("weights")
        if not (weights := self._weights or (own and files.load(own))):
            raise ValueError(
                "This game comes with no weights. Make them with `mcps learn GAME --out FILE.npz`, "
                "and play policy:weights=FILE.npz."
            )
        return Chooser(weights, position, self._temperature)

    def __repr__(self) -> str:
        return f"PatternAgent(weights={self._path!r}, temperature={self._temperature})"

    def __getstate__(self) -> dict[str, Any]:
        options = {"weights": self._path, "temperature": self._temperature}
        return {"version": 1, "options": options, "generator": self._generator}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if stored["version"] > 1:
            raise ValueError(f"This agent has format {stored['version']}: update mcps-agents.")
        PatternAgent.__init__(self, **stored["options"])
        self._generator = stored["generator"]

    def _choose(self, env: object, rng: Random) -> int:
        if not isinstance(root := self._router.open(env), CompiledRoot):
            raise ValueError("policy needs a compiled game or a twin.")
        position, kind = root.position, root.kind
        if not self._built or self._built[0] != kind:
            self.check_game(env)
            self._built = kind, self.chooser(position), new_flags(len(position.mask))
        _, chooser, legal = self._built
        chooser.planes.record[0], legal[: len(position.mask)] = position.state, position.mask
        choose(chooser, int(position.state["player"]), legal, rng)
        return chooser.action
