"""An opponent with no search: it plays by what `learn` has learned."""

import os
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.compiled.root import CompiledRoot
from mcps_adapters.information.state import InformationState
from mcps_adapters.openspiel import states
from mcps_adapters.reading.actions import numbering
from mcps_adapters.reading.moves import open_actions, without_mask
from mcps_adapters.routes import RouteOptions, Router
from mcps_agents.agents.base import new_generator
from mcps_agents.models import weights as files
from mcps_agents.models.evaluator import Evaluator
from mcps_agents.models.model import Model
from mcps_agents.models.ntuples.evaluator import NTupleEvaluator
from mcps_agents.models.ntuples.model import NTuples
from mcps_agents.models.sampler import Sampler, compiled_sampler, draw, draw_in
from mcps_agents.models.strategies.following import Follower, legal_in, numbering_in
from mcps_agents.models.strategies.strategy import Strategy, place_of, sharpened
from mcps_envs import checks
from mcps_envs.native.compiler import compile_for
from mcps_envs.native.random import Random
from mcps_envs.rules import copy_state

PICKLE_VERSION = 2  # version 1 had no skill
_TEMPERATURE = 0.6
_NO_WEIGHTS = (
    "This game comes with no weights. Make them with `mcps learn GAME --out FILE.npz`, "
    "and play policy:weights=FILE.npz."
)


class LearnedPolicy:
    """The agent `policy`. Some games come with their `weights`. See docs/rl.md."""

    def __init__(
        self,
        *,
        weights: str | os.PathLike[str] | None = None,
        temperature: float = _TEMPERATURE,
        skill: float = 1.0,
        seed: int | None = None,
    ) -> None:
        self._path, self._temperature = weights, checks.number("temperature", temperature, 0, 1e6)
        self._skill = checks.number("skill", skill, 0, 1)
        self._weights = None if weights is None else files.load(weights)
        self._router = Router(RouteOptions(observes=True, redraws=True))
        self._compiled: tuple[object, Sampler] | None = None  # for the kind of game last played
        self._reader: tuple[NTuples, NTupleEvaluator, Sampler] | None = None
        self.evaluator: Evaluator | None = None
        """Internal: its first row holds the priors and values that the last move was drawn by."""
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._generator, self._follower = new_generator(seed), Follower()

    def prepare(self, env: object) -> None:
        """Compile for `env` now, and not during the first move."""
        if isinstance(model := self.model_for(env), Strategy):
            model.prepare()
        elif isinstance(model, NTuples):
            compile_for(draw, self._reading(model)[1], Random())
        else:
            self._in_compiled_game(model, env, Random())

    def act(self, env: Any) -> int:
        if isinstance(model := self.model_for(env), Strategy):
            index = self._by_strategy(model, self._follower.read(env, model))
            return numbering_in(env).action(index)
        if not isinstance(model, NTuples):
            return self._in_compiled_game(model, env, self._new_rng())
        evaluator = self._reading(model)[0]
        if states.is_spiel(env, "State"):
            player, legal = states.checked_mover(env, None), env.legal_actions()
            evaluator.check_sizes(env.num_players(), env.num_distinct_actions())
            return self._by_observation(model, states.observation(env, player), legal, player)
        if not isinstance(env, AECEnv):
            raise TypeError(
                f"A {type(env).__name__} keeps no observation for a policy to play by. "
                "Call agent.choose(observation, mask) instead."
            )
        (actions, legal), mover = open_actions(env), env.agent_selection
        evaluator.check_sizes(len(env.possible_agents), _most_actions(env))
        player = env.possible_agents.index(mover)
        index = self._by_observation(model, env.observe(mover), legal, player)
        return actions.action(index)

    def choose(
        self,
        observation: object,
        mask: np.ndarray | None = None,
        player: int = 0,
        *,
        episode_start: bool | None = None,
    ) -> int:
        """The index of an action, for this seat. Without a mask, all actions are legal."""
        if self._weights and (strategy := self._weights.strategy):
            state = self._follower.take(observation, mask, player, episode_start, strategy)
            return self._by_strategy(strategy, state)
        if not (self._weights and isinstance(model := self._weights.model, NTuples)):
            raise ValueError("To choose from an observation alone, policy needs n-tuple weights.")
        checks.integer("player", player, 0, len(model.value.hidden) - 1)
        legal = legal_in(mask, model.features.actions)
        return self._by_observation(model, observation, legal, player)

    @property
    def weights(self) -> str | os.PathLike[str] | None:
        return self._path

    def weights_for(self, env: object) -> files.Weights:
        """Internal: its weights, unless they are another game's, or else the game's own."""
        if self._weights:
            self._weights.check_game(env)
            return self._weights
        if not (own := (self._router.open(env).tuning or {}).get("weights")):
            raise ValueError(_NO_WEIGHTS)
        return files.load(own)  # type: ignore[arg-type]

    def model_for(self, env: object) -> Model:
        """Internal: what it plays by."""
        return self.weights_for(env).model.for_policy

    def sampler_for(self, env: object) -> Sampler | None:
        """Internal: a new one for this game, if its moves can be made in machine code."""
        model = self.model_for(env)
        if isinstance(model, Strategy) or (isinstance(model, NTuples) and model.glances):
            return None
        root = self._router.open(env)
        if isinstance(root, CompiledRoot) and not root.traits.secrets:
            return compiled_sampler(model, root, self._temperature, self._skill)
        return None

    def odds(self, strategy: Strategy, state: InformationState) -> np.ndarray:
        """Internal: those of the legal moves. The default options play them as they were learned.

        An equilibrium seldom tells how bad a move is, so a lower skill mixes in random ones.
        """
        odds = sharpened(strategy.mixture(state).odds, self._temperature / _TEMPERATURE)
        return self._skill * odds + (1 - self._skill) / len(odds)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self._options().items())
        return f"LearnedPolicy({options})"

    def __getstate__(self) -> dict[str, Any]:
        return {"version": PICKLE_VERSION, "options": self._options(), "generator": self._generator}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if stored["version"] > PICKLE_VERSION:
            raise ValueError(f"This agent has format {stored['version']}: update mcps-agents.")
        LearnedPolicy.__init__(self, **stored["options"])
        self._generator = stored["generator"]

    def _options(self) -> dict[str, object]:
        return {"weights": self._path, "temperature": self._temperature, "skill": self._skill}

    def _new_rng(self) -> Random:
        return Random(state=np.uint64(self._generator.bit_generator.random_raw()))

    def _by_strategy(self, strategy: Strategy, state: InformationState) -> int:
        index = state.legal[place_of(self._generator.random(), self.odds(strategy, state))]
        self._follower.note(index)
        return index

    def _reading(self, model: NTuples) -> tuple[NTupleEvaluator, Sampler]:
        if not self._reader or self._reader[0] is not model:
            evaluator = NTupleEvaluator(model, 1)
            self._reader = model, evaluator, Sampler(evaluator, self._temperature, self._skill)
        return self._reader[1:]

    def _by_observation(self, model: NTuples, observation: object, legal: Any, player: int) -> int:
        evaluator, sampler = self._reading(model)
        evaluator.take_in(without_mask(observation), player, 0)
        evaluator.masks[0] = 0
        evaluator.masks[0, np.asarray(legal)] = 1
        evaluator.evaluate(1)
        draw(sampler, self._new_rng())
        self.evaluator = evaluator
        return sampler.action

    def _in_compiled_game(self, model: Model, env: object, rng: Random) -> int:
        if not isinstance(root := self._router.open(env), CompiledRoot):
            raise ValueError("These weights hold a network that needs a compiled game or a twin.")
        if not self._compiled or self._compiled[0] != root.kind:
            sampler = compiled_sampler(model, root, self._temperature, self._skill)
            self._compiled = root.kind, sampler
        sampler = self._compiled[1]
        state = copy_state(root.position.state).base.view(np.uint8)
        draw_in(sampler, state, np.array(root.position.mask, np.int8), rng)
        self.evaluator = sampler.evaluator
        return sampler.action


PatternAgent = LearnedPolicy  # the name in the pickles of version 0.2


def _most_actions(env: AECEnv) -> int:
    return max(numbering(env.action_space(agent)).size for agent in env.possible_agents)
