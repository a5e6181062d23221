"""What the permutation statistics are worth: python -m benchmarks.permutations [--sizes 7]

MCPS counts a playout that holds a node's path, in whatever order, like one that began with that
path. This tests the assumption without a search. Random playouts from a position are filtered by
the codes of the next moves, and their means by code are compared with those of playouts that
really follow these moves.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numba
import numpy as np
import typer

import mcps_envs
from benchmarks.paper import GAMES
from mcps_adapters import legal_actions
from mcps_agents import make_agent
from mcps_envs import GameEnv
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random
from mcps_envs.rules import GAME_OVER, Coding, Rules, new_flags

SIZES, WINDOW, POSITIONS, POSITIONS_A_GAME = [7, 13], 10_000, 200, 10
FEWEST, MOST = 30, 7_000  # playouts that hold the path. The node's others measure the truth.
UNDECIDED = 0.8  # where the mean return is further from 0, there is little left to estimate


class Playouts(NamedTuple):
    holds: np.ndarray  # [playout, player, code]
    returns: np.ndarray  # [playout], of the first player

    def part(self, chosen: np.ndarray | slice) -> "Playouts":
        return Playouts(self.holds[chosen], self.returns[chosen])

    def advantages(self, player: int, codes: list[int]) -> np.ndarray:
        """Each code's mean return less that of all, since only differences select a move."""
        held = self.holds[:, player, codes].astype(np.float32)
        means = (self.returns - self.returns.mean()) @ held / np.maximum(held.sum(0), 1)
        return means - means.mean()


class Comparison(NamedTuple):
    playouts: int  # that hold the path
    error: float  # of their advantages, squared
    least_error: float  # the same for as many playouts that begin with the path
    signal: float  # the true advantages, squared


@functools.cache
def _sampler(rules: Rules, coding: Coding) -> Callable[..., None]:
    step, random_move = rules.step, rules.random_move
    finish = rules.finish or kernel(lambda state, rng, played: False)
    code_of = coding.function or kernel(lambda state, action: action)

    @numba.njit
    def play_out(start: np.ndarray, rng: Random, played: np.ndarray, into: Playouts) -> None:
        base = start.copy()
        for index in range(len(into.returns)):
            base[0], played[:], state = start[0], 0, base[0]
            while state.player != GAME_OVER and not finish(state, rng, played):
                action = random_move(state, rng)
                played[state.player, code_of(state, action)] = 1
                step(state, action, rng)
            into.holds[index] = played[:, : into.holds.shape[2]]
            into.returns[index] = state.rewards[0]

    return play_out


def sample(env: GameEnv, rng: Random) -> Playouts:
    rules, coding, state, *_ = env.compiled_position()
    playouts = Playouts(np.zeros((WINDOW, 2, coding.size), bool), np.zeros(WINDOW, np.float32))
    _sampler(rules, coding)(state.base, rng, new_flags(2, coding.size), playouts)
    return playouts


def compare(env: GameEnv, path: tuple[int, ...], rng: Random) -> Comparison | None:
    permuted, size = sample(env, rng), env.compiled_position().coding.size
    for action in path:
        player, code = divmod(env.move_code(action), size)
        permuted = permuted.part(permuted.holds[:, player, code])
        env.step(action)
    own, count = sample(env, rng), len(permuted.returns)
    player = env.possible_agents.index(env.agent_selection)
    codes = sorted({env.move_code(action) % size for action in legal_actions(env).tolist()})
    if not FEWEST <= count <= MOST or len(codes) == 1 or abs(own.returns.mean()) > UNDECIDED:
        return None
    # The truth is measured twice, so that its own noise drops out of the products below.
    truths = own.part(slice(count, None, 2)), own.part(slice(count + 1, None, 2))
    one, other = (each.advantages(player, codes) for each in truths)
    estimates = [each.advantages(player, codes) for each in (permuted, own.part(slice(count)))]
    return Comparison(count, *(np.mean((each - one) * (each - other)) for each in (*estimates, 0)))


def comparisons(env: GameEnv, depth: int) -> Iterator[Comparison]:
    """At positions that are drawn from games of GRAVE against itself."""
    rng, draws = Random(), np.random.default_rng(0)
    for seed in itertools.count():
        agent, states = make_agent("grave:playouts=1000", seed=seed), []
        env.reset()
        while not env.terminations[env.agent_selection]:
            states.append(env.clone_state())
            env.step(agent.search(env).action)
        moves = env.moves
        for turn in draws.permutation(len(moves) - depth)[:POSITIONS_A_GAME]:
            env.restore_state(states[turn])
            if comparison := compare(env, moves[turn : turn + depth], rng):
                yield comparison


def main(games: list[str] = GAMES, sizes: list[int] = SIZES, depth: int = 2) -> None:
    print("| Game | Playouts that hold the path | Each is worth | Signal over error |")
    for name, size in itertools.product(games, sizes):
        found = comparisons(mcps_envs.make(name, board_size=size), depth)
        counts, errors, least, signals = np.array(list(itertools.islice(found, POSITIONS))).T
        count, worth, clarity = np.nanmedian([counts, least / errors, signals / errors], axis=1)
        print(f"| {name} {size} | {count:,.0f} | {worth:.2f} | {clarity:.1f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
