"""An opponent with no search: it plays by what `learn` has learned."""

import os
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.openspiel import states
from mcps_adapters.reading.actions import numbering
from mcps_adapters.reading.moves import open_actions, without_mask
from mcps_adapters.routes import RouteOptions, Router
from mcps_agents.agents.base import new_generator
from mcps_agents.models import weights as files
from mcps_agents.models.convolutions.model import Convolutions
from mcps_agents.models.convolutions.patterns import Chooser, choose
from mcps_agents.models.ntuples.evaluator import NTupleEvaluator
from mcps_agents.models.ntuples.model import NTuples
from mcps_envs import checks
from mcps_envs.native.random import Random
from mcps_envs.rules import Position, new_flags

_NO_WEIGHTS = (
    "This game comes with no weights. Make them with `mcps learn GAME --out FILE.npz`, "
    "and play policy:weights=FILE.npz."
)


class PatternAgent:
    """The agent `policy`. Some games come with their `weights`. See docs/learning.md."""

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
        # For convolutions: the kind of game last played, its chooser, and a mask
        self._built: tuple[object, Chooser, np.ndarray] | None = None
        self._reader: tuple[NTuples, NTupleEvaluator] | None = None
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._generator = new_generator(seed)
        if self._reader:
            self._reader[1].forget()

    def prepare(self, env: object) -> None:
        """Compile for `env` now, and not during the first move."""
        if isinstance(model := self.model_for(env), NTuples):
            self._evaluator(model)
        else:
            self._by_patterns(env, Random())

    def act(self, env: Any) -> int:
        model = self.model_for(env)
        if isinstance(model, Convolutions):
            seed = np.uint64(self._generator.bit_generator.random_raw())
            return self._by_patterns(env, Random(state=seed))
        if states.is_spiel(env, "State"):
            player, legal = states.checked_mover(env, None), env.legal_actions()
            self._evaluator(model).check_sizes(env.num_players(), env.num_distinct_actions())
            return self._by_observation(model, states.observation(env, player), legal, player)
        if not isinstance(env, AECEnv):
            raise TypeError(
                f"A {type(env).__name__} keeps no observation for a policy to play by. "
                "Call agent.choose(observation, mask) instead."
            )
        (actions, legal), mover = open_actions(env), env.agent_selection
        self._evaluator(model).check_sizes(len(env.possible_agents), _most_actions(env))
        player = env.possible_agents.index(mover)
        index = self._by_observation(model, env.observe(mover), legal, player)
        return actions.action(index)

    def choose(self, observation: object, mask: np.ndarray | None = None, player: int = 0) -> int:
        """The index of an action, for this seat. Without a mask, all actions are legal."""
        if not (self._weights and isinstance(model := self._weights.model, NTuples)):
            raise ValueError("To choose from an observation alone, policy needs n-tuple weights.")
        checks.integer("player", player, 0, len(model.value.hidden) - 1)
        actions = model.features.actions
        if mask is not None and not (np.ndim(mask) == 1 and len(mask) <= actions and np.any(mask)):
            raise ValueError(f"The mask must have a flag for each of {actions} actions, not all 0.")
        legal = np.arange(actions) if mask is None else np.flatnonzero(mask)
        return self._by_observation(model, observation, legal, player)

    def model_for(self, env: object) -> Convolutions | NTuples:
        """Internal: that of its weights, unless they are another game's, or else the game's own."""
        if self._weights:
            self._weights.check_game(env)
            return self._weights.model  # type: ignore[return-value]
        if not (own := (self._router.open(env).tuning or {}).get("weights")):
            raise ValueError(_NO_WEIGHTS)
        return files.load(own).model  # type: ignore[arg-type, return-value]

    def chooser(self, position: Position) -> Chooser:
        """Internal: a new one for this game, whose model is known to be convolutions."""
        if position.rules.resample_hidden:
            raise ValueError("policy plays only games with nothing hidden.")
        weights = self._weights or files.load((position.rules.knowledge.tuning or {})["weights"])
        return Chooser(weights.model, position, self._temperature)  # type: ignore[arg-type]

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

    def _evaluator(self, model: NTuples) -> NTupleEvaluator:
        if not self._reader or self._reader[0] is not model:
            self._reader = model, NTupleEvaluator(model, 1)
        return self._reader[1]

    def _by_observation(self, model: NTuples, observation: object, legal: Any, player: int) -> int:
        evaluator, legal = self._evaluator(model), np.asarray(legal)
        evaluator.take_in(without_mask(observation), player, 0)
        evaluator.masks[0] = 0
        evaluator.masks[0, legal] = 1
        evaluator.evaluate(1)
        noise = self._temperature * self._generator.gumbel(size=len(legal))
        return int(legal[np.argmax(np.log(evaluator.priors[0, legal]) + noise)])

    def _by_patterns(self, env: object, rng: Random) -> int:
        if not isinstance(root := self._router.open(env), CompiledRoot):
            raise ValueError("These weights hold patterns that need a compiled game or a twin.")
        position, kind = root.position, root.kind
        if not self._built or self._built[0] != kind:
            self._built = kind, self.chooser(position), new_flags(len(position.mask))
        _, chooser, legal = self._built
        chooser.planes.record[0], legal[: len(position.mask)] = position.state, position.mask
        choose(chooser, int(position.state["player"]), legal, rng)
        return chooser.action


def _most_actions(env: AECEnv) -> int:
    return max(numbering(env.action_space(agent)).size for agent in env.possible_agents)
