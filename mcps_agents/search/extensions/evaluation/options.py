"""The options that name an evaluator, and the choice of the way in which it guides the search."""

import os
from pathlib import Path
from typing import NamedTuple

from mcps_adapters.game import Game
from mcps_adapters.root import Root
from mcps_agents.models import weights as files
from mcps_agents.models.blend import Blend
from mcps_agents.models.checkpoints import network
from mcps_agents.models.evaluator import Evaluator, Uniform
from mcps_agents.models.function import Function, FunctionEvaluator
from mcps_agents.search.extension import Setup
from mcps_agents.search.options import Need, OptionSet, Values, option
from mcps_envs import checks

_FOR_LEAVES = "batch_size", "root_noise"


def checked_weights(name: str, value: object) -> files.Weights | bool:
    if value is False or isinstance(value, files.Weights):
        return value
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be the path of a file from `mcps learn`, not {value!r}.")
    return files.load(value)


def checked_evaluator(name: str, value: object) -> Function:
    if not isinstance(value, str | os.PathLike):
        return checks.function(name, value)
    if Path(value).suffix.lower() not in network.FORMATS:
        raise ValueError(
            f"{name} must be a function or a checkpoint's file ({', '.join(network.FORMATS)}), "
            f"and {value} is no checkpoint."
        )
    return network.load(value)


def checked_trust(name: str, value: object) -> str | float:
    if isinstance(value, str):
        return checks.one_of(name, value, ["auto"])
    return checks.number(name, value, 0, 1)


class Blended(NamedTuple):
    function: Function
    weights: files.Weights | None


def is_blended(setup: Setup) -> bool:
    """Whether a user's evaluator only advises the search, as `credit.py` explains."""
    return setup.options.evaluator is not None and _may_doubt(setup) and is_lazy(setup)


def _may_doubt(setup: Setup) -> bool:
    """With secrets, a node stands for many positions, so its playouts cannot judge an answer."""
    return setup.options.evaluator_trust != 1 and not setup.traits.secrets


def model_of(setup: Setup) -> Function | files.Weights | Blended | None:
    options = setup.options
    if is_blended(setup):
        return Blended(options.evaluator, options.weights or None)
    return options.weights or None if options.evaluator is None else options.evaluator


def is_lazy(setup: Setup) -> bool:
    """By default a learned model is asked lazily, and a function that is trusted fully in batches.

    A rule with priors in its formula needs them at every node. Simultaneous moves use no formula.
    """
    options, rule = setup.options, setup.rule
    has_formula = rule.is_selective and not setup.traits.simultaneous
    if rule.reads_priors or not has_formula or "playout_weight" in options.given:
        return False
    advises = _may_doubt(setup) and options.given.isdisjoint(_FOR_LEAVES)
    return options.evaluator is None or advises or "evaluate_after" in options.given


def _heeds_priors(setup: Setup) -> bool:
    return setup.rule.is_selective and (setup.rule.reads_priors or setup.options.prior_weight > 0)


def _may_ask(setup: Setup) -> bool:
    """With `knowledge`, a game that is still unknown may bring weights of its own."""
    return model_of(setup) is not None or (setup.options.knowledge and not setup.knows_game)


def may_ask_lazily(setup: Setup) -> bool:
    return _may_ask(setup) and is_lazy(setup)


_AT_LEAVES = Need("an evaluator that sees every leaf", lambda s: _may_ask(s) and not is_lazy(s))
_LAZY = Need("weights or an evaluator that evaluate_after applies to", may_ask_lazily)


class Options(OptionSet):
    evaluator: Function | str | os.PathLike[str] | None = option(None, checked_evaluator)
    weights: str | os.PathLike[str] | bool | None = option(
        None,
        checked_weights,
        needs=Need(
            "evaluator=None, or an evaluator_trust below 1",
            lambda setup: setup.options.evaluator is None or is_blended(setup),
        ),
    )
    evaluator_trust: float | str = option(
        1.0,
        checked_trust,
        needs=Need(
            "an evaluator that evaluate_after applies to",
            lambda setup: is_blended(setup) or setup.options.evaluator_trust == 1,
        ),
    )

    batch_size: int = option(8, checks.integer, 1, 1_024, needs=_AT_LEAVES)
    playout_weight: float | None = option(None, checks.number, 0, 1, needs=_AT_LEAVES)
    root_noise: float = option(
        0.0, checks.number, 0, 1, needs=Need("a rule that heeds priors", _heeds_priors)
    )
    noise_alpha: float = option(
        0.3, checks.number, 1e-3, 1e6, needs=Need("root_noise", lambda s: s.options.root_noise)
    )

    evaluate_after: int = option(2, checks.integer, 1, 10**9, needs=_LAZY)
    policy_weight: float = option(0.3, checks.number, 0, 1e6, needs=_LAZY)
    log_weight: float = option(0.02, checks.number, 0, 1e6, needs=_LAZY)
    value_weight: float = option(0.9, checks.number, 0, 1e6, needs=_LAZY)
    value_temperature: float = option(1.0, checks.number, 0.1, 10, needs=_LAZY)


def new_evaluator(
    model: Function | files.Weights | Blended | None, root: Root, game: Game, rows: int
) -> Evaluator:
    if model is None:
        return Uniform(game, rows)
    if isinstance(model, files.Weights):
        return model.evaluator(root, game, rows)
    if isinstance(model, Blended):
        own = model.weights.evaluator(root, game, 1) if model.weights else None
        return Blend(own, FunctionEvaluator(model.function, root, game, 1), game)
    return FunctionEvaluator(model, root, game, rows)


def check_weights(options: Values, root: Root) -> None:
    """Another game's weights may have the same shapes, so only the env's name tells them apart."""
    is_used = options.evaluator is None or options.evaluator_trust != 1
    if options.weights and is_used and root.env is not None:
        options.weights.check_game(root.env)
