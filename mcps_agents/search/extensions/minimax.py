"""MCTS-minimax hybrids (Baier and Winands, 2015): a short search for a forced end at a node."""

from collections.abc import Callable

from mcps_adapters.frame import is_duel
from mcps_adapters.game import Game
from mcps_agents.search.alphabeta import loop as alphabeta
from mcps_agents.search.budget import MAX_PLAYOUTS
from mcps_agents.search.core.loop import arrive
from mcps_agents.search.core.state import LEAVE_TREE, Hook
from mcps_agents.search.extension import UNDISCOUNTED, Extension, Setup
from mcps_agents.search.extensions.solver import proofs
from mcps_agents.search.options import Need, OptionSet, option, warn_unused
from mcps_agents.search.storage.memory import NONE
from mcps_agents.search.tree_planner import TreePlanner
from mcps_agents.search.worker import Worker
from mcps_envs import checks
from mcps_envs.native.compiler import entry
from mcps_envs.rules import GAME_OVER

_MOST_MOVES = 20_000  # for one node, so that it cannot hold up the search


class Options(OptionSet):
    minimax_depth: int = option(0, checks.integer, 0, 16, needs=UNDISCOUNTED)
    minimax_after: int = option(
        1,
        checks.integer,
        1,
        MAX_PLAYOUTS,
        needs=Need("minimax_depth", lambda setup: setup.options.minimax_depth),
    )


class State(Hook):
    solver: proofs.State
    minimax: alphabeta.Minimax
    depth: int  # 0 where it is not known what a win pays
    after: int
    is_due: bool  # whether the walk has stopped for a probe
    probed: int  # the node that had the last one


@entry
def descend(state: State) -> None:
    search, path = state.search, state.search.path
    if state.depth and path.depth and arrive(search):
        node = path.nodes[path.depth]
        if search.tree.nodes[node].visits == state.after and node != state.probed:
            path.action, state.probed, state.is_due = LEAVE_TREE, node, True
            return
    state.inner.descend()


@entry
def walk(state: State, game: Game) -> None:
    frame, path, minimax = game.frame, state.search.path, state.minimax
    state.probed = NONE
    while True:
        state.is_due = False
        state.inner.walk(game)
        if not state.is_due:
            return
        mover = frame.player
        game.mark(0)
        if not frame.certain:
            continue
        alphabeta.set_root(minimax, frame, _MOST_MOVES)
        for depth in range(1, state.depth + 1):
            alphabeta.start(minimax, depth)
            minimax.advance(game)
            if minimax.ply < 0 and minimax.value != 0:
                frame.returns[mover] = frame.max_return if minimax.value > 0 else -frame.max_return
                frame.returns[1 - mover] = -frame.returns[mover]
                state.solver.length, path.leaf_player, path.has_returns = depth, GAME_OVER, True
                return
        game.restart()
        for depth in range(path.depth):
            game.play(int(path.actions[depth]))


class Minimax(Extension[Options]):
    @staticmethod
    def is_wanted(options: Options, setup: Setup) -> bool:
        return bool(options.minimax_depth) and setup.has_one_observer

    def __init__(self, options: Options, setup: Setup) -> None:
        self.options = options
        setup.game.proves = True  # which turns the solver on

    def attach(self, worker: Worker) -> None:
        minimax = alphabeta.new_minimax(worker.game, self.options.minimax_depth)
        [solver], after = worker.find(proofs.State), self.options.minimax_after
        worker.wrap(State(solver=solver, minimax=minimax, after=after), descend=descend, walk=walk)
        worker.first_batch = 1

    def start(self, planner: TreePlanner, inner: Callable[[], None]) -> None:
        frame = planner.frame
        if not is_duel(frame):
            warn_unused({"minimax_depth": "two players and a known max_return"})
        for state in planner.find(State):
            state.depth = self.options.minimax_depth * (is_duel(frame) and frame.discount == 1)
            state.minimax.history[:] = 0
        inner()
