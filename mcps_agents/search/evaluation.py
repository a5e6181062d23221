"""The search with a user's evaluator, which gives priors and values for batches of leaves."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mcps_agents.search.algorithm import MAX_RETURN, Algorithm
from mcps_agents.search.budget import Clock
from mcps_agents.search.tree import NONE, ROOT
from mcps_agents.search.walkers import Walker
from mcps_envs.rules import GAME_OVER


class _Leaf(NamedTuple):
    """All of a walk that the game forgets when the next walker takes it."""

    walker: Walker
    player: int  # GAME_OVER where nothing is to be evaluated
    observation: Any
    mask: np.ndarray
    earned: np.ndarray  # [player], on the way here
    weight: float
    played: np.ndarray
    returns: np.ndarray | None  # of the playout, if there was one


class Evaluation:
    """Runs the walkers of one game and one tree, a batch at a time."""

    def __init__(self, algorithm: Algorithm, walkers: Sequence[Walker]) -> None:
        self._algorithm, self._walkers, self._game = algorithm, walkers, walkers[0].game
        self._evaluator: Any = algorithm.evaluator
        self._mix = algorithm.playout_weight
        if self._mix is None:  # shared statistics come from the moves of playouts
            self._mix = 0.5 if algorithm.rho else 0.0
        self._has_values = False

    def evaluate_root(self, generator: np.random.Generator) -> None:
        frame, noise = self._game.frame, self._algorithm.root_noise
        self._has_values = False  # and so there are playouts, until the evaluator shows any
        self._game.restart()
        leaf = self._leaf(self._walkers[0])
        # A Gymnasium env does not keep its last observation.
        prior = self._evaluate([leaf])[0][0] if leaf.observation is not None else _even(leaf.mask)
        if noise:
            alphas = np.full(np.count_nonzero(leaf.mask), self._algorithm.noise_alpha)
            prior[leaf.mask] += noise * (generator.dirichlet(alphas) - prior[leaf.mask])
        self._walkers[0].search.tree.priors[ROOT, : frame.num_actions] = prior

    def run(self, playouts: int, clock: Clock, deadline: float) -> None:
        tree = self._walkers[0].search.tree
        while True:
            walkers = self._walkers[: 1 if tree.finished else playouts]
            self._run_batch(walkers)
            playouts -= len(walkers)
            if not playouts or tree.finished or clock() >= deadline:
                return

    def _run_batch(self, walkers: Sequence[Walker]) -> None:
        leaves, frame = [self._walk(walker) for walker in walkers], self._game.frame
        open_leaves = [leaf for leaf in leaves if leaf.player != GAME_OVER]
        answers = zip(*self._evaluate(open_leaves), strict=True) if open_leaves else iter(())
        for leaf in leaves:
            search, prior, returns = leaf.walker.search, None, leaf.returns
            if leaf.player != GAME_OVER:
                prior, values = next(answers)
                if values is not None:
                    bound = frame.max_return
                    estimate = np.clip(leaf.earned + leaf.weight * values, -bound, bound)
                    mix = 0 if returns is None else self._mix * (returns - estimate)
                    returns = estimate + mix
                elif returns is None:
                    raise ValueError("The evaluator must give values in every call or in none.")
            frame.returns[:], frame.played[:] = returns, leaf.played
            search.back_up(frame)
            if prior is not None and search.path.leaf != NONE:
                search.tree.priors[search.path.leaf, : frame.num_actions] = prior

    def _walk(self, walker: Walker) -> _Leaf:
        game, frame = self._game, self._game.frame
        walker.search.walk(game)
        if walker.search.path.known:
            return self._leaf(walker, over=True)._replace(returns=frame.returns.copy())
        game.publish()
        leaf = self._leaf(walker, over=frame.player == GAME_OVER)
        if leaf.player == GAME_OVER or self._mix or not self._has_values:
            game.playout()
            leaf = leaf._replace(played=frame.played.copy(), returns=frame.returns.copy())
            frame.played[:] = 0
        return leaf

    def _leaf(self, walker: Walker, over: bool = False) -> _Leaf:
        frame = self._game.frame
        observation = None if over or self._evaluator is None else self._game.observe()
        player, mask = GAME_OVER if over else frame.player, frame.legal[: frame.num_actions] != 0
        earned, unplayed = frame.returns.copy(), np.zeros((), np.int8)
        return _Leaf(walker, player, observation, mask, earned, frame.weight, unplayed, None)

    def _evaluate(self, leaves: list[_Leaf]) -> tuple[np.ndarray, Any]:
        """Each leaf's prior over its legal moves, and its values for every player or `None`."""
        masks, priors, values = np.array([leaf.mask for leaf in leaves]), None, None
        if self._evaluator is not None:
            observations = _stack([leaf.observation for leaf in leaves])
            try:
                answer = self._evaluator(observations, masks.copy())
            except Exception as error:
                error.add_note(f"The evaluator raised this, given a batch of {len(leaves)}.")
                raise
            if not (isinstance(answer, tuple | list) and len(answer) == 2):
                kind = type(answer).__name__
                raise TypeError(f"The evaluator must return (priors, values), not this {kind}.")
            priors, values = answer
        self._has_values = values is not None
        movers, players = [leaf.player for leaf in leaves], self._game.frame.num_players
        return (
            _even(masks) if priors is None else _read_priors(priors, masks),
            [None] * len(leaves) if values is None else _read_values(values, movers, players),
        )


def _stack(items: Sequence[Any]) -> Any:
    if isinstance(items[0], Mapping):
        return {key: _stack([item[key] for item in items]) for key in items[0]}
    if isinstance(items[0], tuple):
        return tuple(map(_stack, zip(*items, strict=True)))
    return np.array(items)


def _even(masks: np.ndarray) -> np.ndarray:
    return masks / masks.sum(axis=-1, keepdims=True)


def _numbers(name: str, given: Any, shapes: list[tuple[int, ...]]) -> np.ndarray:
    try:
        numbers = np.asarray(given).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"The evaluator's {name} must be an array of numbers: {error}") from error
    if numbers.shape not in shapes:
        wanted = " or ".join(map(str, dict.fromkeys(shapes)))
        raise ValueError(f"The evaluator's {name} have shape {numbers.shape}, not {wanted}.")
    return numbers


def _read_priors(given: Any, masks: np.ndarray) -> np.ndarray:
    priors = np.where(masks, _numbers("priors", given, [masks.shape]), 0)
    sums = priors.sum(axis=1, keepdims=True)
    if not (np.isfinite(sums).all() and priors.min() >= 0):
        raise ValueError(
            "The evaluator's priors hold NaN, infinity or a negative number for a legal move. "
            "They must be probabilities, not logits."
        )
    return np.divide(priors, sums, out=_even(masks), where=sums > 0)


def _read_values(given: Any, movers: list[int], players: int) -> np.ndarray:
    count = len(movers)
    alone = [(count,), (count, 1)] if players <= 2 else []
    values = _numbers("values", given, [*alone, (count, players)]).reshape(count, -1)
    if not np.abs(values).max() <= MAX_RETURN:
        raise ValueError("The evaluator's values hold NaN, infinity or a number beyond 1e18.")
    if values.shape[1] == players:
        return values
    return np.where(np.arange(players) == np.array(movers)[:, None], values, -values)
