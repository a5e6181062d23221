"""What the permutation statistics are worth: python -m benchmarks.permutations [--sizes 7]

MCPS counts a playout that holds a node's path, in whatever order, like one that began with that
path. This tests the assumption without a search. Random playouts from a position are filtered by
the codes of the next moves, and their means by code are compared with those of playouts that
really follow these moves.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
import typer

import mcps_envs
from benchmarks.paper import GAMES
from mcps_adapters import legal_actions
from mcps_adapters.frame import forget_played
from mcps_agents import make_agent
from mcps_envs import GameEnv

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


@numba.njit
def _play_out(game: Any, into: Playouts) -> None:
    for index in range(len(into.returns)):
        game.restart()
        game.playout()
        for player, code in np.ndindex(into.holds[index].shape):
            into.holds[index, player, code] = game.frame.played[player, code]
        forget_played(game.frame)
        into.returns[index] = game.frame.returns[0]


def sample(env: GameEnv, agent: Any) -> Playouts:
    """The random playouts of this agent's own search, without its tree."""
    codes = env.compiled_position().coding.size
    playouts = Playouts(np.zeros((WINDOW, 2, codes), bool), np.zeros(WINDOW, np.float32))
    _play_out(agent.searcher.decide(env).planner.game, playouts)
    return playouts


def compare(env: GameEnv, path: tuple[int, ...], agent: Any) -> Comparison | None:
    permuted, size = sample(env, agent), env.compiled_position().coding.size
    for action in path:
        player, code = divmod(env.move_code(action), size)
        permuted = permuted.part(permuted.holds[:, player, code])
        env.step(action)
    own, count = sample(env, agent), len(permuted.returns)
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
    draws = np.random.default_rng(0)
    for seed in itertools.count():
        agent, states = make_agent("grave:playouts=1000", seed=seed), []
        env.reset()
        while not env.terminations[env.agent_selection]:
            states.append(env.clone_state())
            env.step(agent.search(env).action)
        moves = env.moves
        for turn in draws.permutation(len(moves) - depth)[:POSITIONS_A_GAME]:
            env.restore_state(states[turn])
            if comparison := compare(env, moves[turn : turn + depth], agent):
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
