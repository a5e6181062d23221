"""Every choice that shapes a search. A named algorithm is a preset of them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcps_adapters.settings import POLICIES
from mcps_envs import checks

MCPS, GRAVE, UCT, PUCT, FLAT = range(5)  # the selection rules; the first two share statistics
MAX_PLAYOUTS = 2 * 10**9  # with the window's playouts on top, a count still fits 31 bits
MAX_RETURN = 1e18  # keeps selection, which is in single precision, from overflowing
AUTO = "auto"


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """docs/agents.md and docs/options.md explain the fields, which are the agents' options."""

    rule: int
    exploration: float = 0.0
    rho: int = 0  # 0 where there are no reference nodes
    bias: float = 0.0
    window: int = 0
    trust: float | str | None = None
    epsilon: float = 0.0

    first_play_value: float | None = None
    first_play_margin: float | None = None
    expand_after: int = 1
    reuse: bool = False

    solver: bool = False
    minimax_depth: int = 0
    minimax_after: int = 1

    playout_policy: str | Callable[..., int] | None = None
    knowledge: bool = False

    evaluator: Callable[..., Any] | None = None
    batch_size: int = 8
    playout_weight: float | None = None
    prior_weight: float = 1.0
    root_noise: float = 0.0
    noise_alpha: float = 0.3

    threads: int = 1
    parallel: str = "root"
    virtual_loss: int = 1

    def __post_init__(self) -> None:
        if self.has_priors and self.threads > 1:
            raise ValueError("An evaluator and root noise need threads=1. See batch_size.")

    @functools.cached_property
    def solves(self) -> bool:
        return self.solver or self.minimax_depth > 0

    @functools.cached_property
    def has_priors(self) -> bool:
        return self.evaluator is not None or self.root_noise > 0

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether selection and back-up are the paper's, with no option to look out for."""
        first_play = self.first_play_value is not None or self.first_play_margin is not None
        special = self.rule > UCT or self.trust is not None or self.epsilon or self.knowledge
        return not (special or first_play or self.solves or self.has_priors or self.threads > 1)


def _function(name: str, value: Any) -> Any:
    if not callable(value):
        raise TypeError(f"{name} must be a function, not {value!r}.")
    return value


def _policy(name: str, value: Any) -> Any:
    return value if callable(value) else checks.one_of(name, value, POLICIES)


def _trust(name: str, value: Any) -> Any:
    if isinstance(value, str):
        return checks.one_of(name, value, [AUTO])
    return None if value is None else checks.number(name, value, 1e-3, 1e9)


def _within(check: Callable[..., Any], *limits: Any) -> Callable[[str, Any], Any]:
    return lambda name, value: check(name, value, *limits)


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "exploration": _within(checks.number, 0, 1e6),
    "rho": _within(checks.integer, 1, MAX_PLAYOUTS),
    "bias": _within(checks.number, 0, 1e3),
    "window": _within(checks.integer, 1, 10**8),
    "trust": _trust,
    "epsilon": _within(checks.number, 0, 1),
    "first_play_value": _within(checks.number, -MAX_RETURN, MAX_RETURN),
    "first_play_margin": _within(checks.number, -1e3, 1e3),
    "expand_after": _within(checks.integer, 1, MAX_PLAYOUTS),
    "reuse": checks.flag,
    "solver": checks.flag,
    "minimax_depth": _within(checks.integer, 0, 16),
    "minimax_after": _within(checks.integer, 1, MAX_PLAYOUTS),
    "playout_policy": _policy,
    "knowledge": checks.flag,
    "evaluator": _function,
    "batch_size": _within(checks.integer, 1, 1_024),
    "playout_weight": _within(checks.number, 0, 1),
    "prior_weight": _within(checks.number, 0, 1e6),
    "root_noise": _within(checks.number, 0, 1),
    "noise_alpha": _within(checks.number, 1e-3, 1e6),
    "threads": _within(checks.integer, 1, 256),
    "parallel": _within(checks.one_of, ("root", "tree", "leaf")),
    "virtual_loss": _within(checks.integer, 0, 10**6),
}


def checked_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: _CHECKS[name](name, value) for name, value in options.items()}


def chosen_options(given: dict[str, Any]) -> dict[str, Any]:
    """The options of the search among an agent's arguments, checked. `None` chooses nothing."""
    chosen = checked_options({name: given[name] for name in _CHECKS if given.get(name) is not None})
    if chosen.keys() >= {"first_play_value", "first_play_margin"}:
        raise ValueError("Give first_play_value or first_play_margin, not both.")
    return chosen
