"""Running the search on a position, within a budget."""

import weakref
from dataclasses import replace
from typing import Any

import numpy as np

from mcps_adapters import learning
from mcps_adapters.compiled import CompiledGame
from mcps_adapters.frame import is_duel
from mcps_adapters.settings import Settings
from mcps_adapters.simulator import Simulator
from mcps_adapters.stepped import SteppedGame
from mcps_agents.search import crew, result, reuse
from mcps_agents.search.algorithm import AUTO, MAX_PLAYOUTS, MCPS, Algorithm
from mcps_agents.search.budget import Budget, Clock
from mcps_agents.search.evaluation import Evaluation
from mcps_agents.search.state import MAX_DEPTH, Search, new_search, set_trust
from mcps_agents.search.tactics import Tactics
from mcps_agents.search.tree import ROOT
from mcps_agents.search.trust import Evidence
from mcps_agents.search.walkers import Game, Walker, run_together
from mcps_envs.native.compiler import compile_for
from mcps_envs.native.random import Random
from mcps_envs.rules import Position

_MOVES_PER_PLAYOUT = 20  # that minimax may make for each playout that a proof leaves unspent


class Planner:
    """Keeps a game's simulation and the search's memory from one move to the next."""

    def __init__(
        self, algorithm: Algorithm, settings: Settings, max_memory: int, rng: Random
    ) -> None:
        self.algorithm, self._settings = algorithm, settings
        self._max_memory, self._rng, self._capacity = max_memory, rng, 0
        self.game: Any = None
        self.search: Search
        self.trees: list[Search]  # one search for each tree
        self.reused = self.best = 0  # of the last search
        self.choice: int | None = None  # a move to play in place of `best`
        self.forget()

    def forget(self) -> None:
        """Have the next search start afresh."""
        self._last_move: tuple[weakref.ref[Any], int] | None = None
        self._age = 0  # the searches that have grown the tree
        self._evidence = Evidence()

    def remember(self, env: Any, action: int) -> None:
        """Note the move that the last search led to, for the next to follow."""
        if self.algorithm.reuse:
            self._last_move = weakref.ref(env), action

    def prepare(self, position: Position | Simulator, budget: Budget) -> None:
        """Compile and allocate whatever this position needs."""
        kind: Any = CompiledGame if isinstance(position, Position) else SteppedGame
        suits = type(self.game) is kind and self.game.suits(position)
        if not suits or budget.playouts > self._capacity:
            self.game = None  # until all is built, as building can fail
            self.forget()
            self._build(position, kind, budget.playouts)

    def run(self, env: Any, position: Position | Simulator, budget: Budget, clock: Clock) -> None:
        """Search a prepared position, for at least one playout. The frame then shows the root."""
        game, start = self.game, clock()
        deadline = start + budget.seconds
        if self._is_simple:
            game.load(position)
            self._walkers[0].begin(True)
            with game.searching():
                self._walkers[0].run(budget.playouts, clock, deadline)
            self.best = self._choose()
            return
        self._take_up(env, position)
        playouts = min(budget.playouts, MAX_PLAYOUTS - self.reused)
        with game.searching():
            began = clock()
            if self._tactics:
                with game.until(clock, start + budget.seconds / 3):
                    self._tactics.survey()
            reserve = clock() - began  # the look for traps at the end takes about as long
            if self._evaluation:
                self._evaluation.evaluate_root(np.random.default_rng(self._rng.state))
            if self.algorithm.trust == AUTO:
                self._set_trust()
            self._search(playouts, clock, deadline - reserve)
            self._merge_trees()
            self.best = self._choose()
            if self._tactics:
                with game.until(clock, deadline):
                    self._check_tactics(self._tactics, playouts, clock, deadline)
        if self.algorithm.trust == AUTO:
            self._weigh_evidence()

    @property
    def playouts(self) -> int:
        return self._root_visits() - self.reused

    @property
    def total_depth(self) -> int:
        return sum(walker.search.total_depth for walker in self._walkers)

    def principal_variation(self) -> list[tuple[int, int]]:
        return result.principal_variation(self.search, self.best, self._best_action)

    def _build(self, position: Position | Simulator, kind: Any, playouts: int) -> None:
        algorithm = self.algorithm
        settings = replace(
            self._settings,
            playout_policy=algorithm.playout_policy,
            knowledge=algorithm.knowledge,
            rates=algorithm.knowledge and algorithm.prior_weight > 0,
            proves=algorithm.solves,
        )
        threads = algorithm.threads if kind is CompiledGame else 1
        games: list[Game] = [kind(position, settings) for _ in range(threads)]
        games[0].frame.rng = self._rng
        trees = threads if algorithm.parallel == "root" else 1
        size = algorithm.batch_size if algorithm.evaluator else threads // trees
        room = min(-(-playouts // trees) * (reuse.MAX_AGE if algorithm.reuse else 1), MAX_PLAYOUTS)

        walkers: list[Walker] = []
        for _ in range(trees):
            in_step, first = algorithm.parallel == "leaf" and threads > 1, None
            team = crew.new_crew(size, MAX_DEPTH, algorithm.virtual_loss, in_step)
            for number in range(size):
                game = games[len(walkers) % threads]
                search = new_search(algorithm, game.frame, room, self._max_memory // trees, first)
                search.crew, search.walker, first = team, number, first or search
                walkers.append(Walker(algorithm, search, game))

        self._walkers, self._games, self._capacity = walkers, games, playouts
        self.trees, self.search = [walker.search for walker in walkers[::size]], walkers[0].search
        self._tactics = Tactics(walkers[0]) if algorithm.solves else None
        self._evaluation = Evaluation(algorithm, walkers) if algorithm.has_priors else None
        self._is_simple = algorithm.is_plain and not (algorithm.reuse or settings.learns)
        self._best_action = compile_for(result.best_action, self.search, ROOT, self._rng).call
        result.compile_readers(self.search)
        if algorithm.reuse:
            reuse.compile_reuse(self.search)
        self.game, self.reused = games[0], 0

    def _take_up(self, env: Any, position: Position | Simulator) -> None:
        """Load the position, and keep of each tree what is still of use."""
        last, self._last_move = self._last_move, None  # until this search is complete
        has_room = all(each.tree.used_bytes < each.tree.max_bytes / 2 for each in self.trees)
        keeps_tree = has_room and self._age < reuse.MAX_AGE
        keeps_window = self.algorithm.rule == MCPS and isinstance(self.game, CompiledGame)
        line = codes = None
        if last and last[0]() is env and (keeps_tree or keeps_window):
            line = reuse.find_line(self.search.tree, self.game, last[1], position)
        if line and keeps_window:
            codes = reuse.codes_of(self.game, line)
        self._age = self._age + 1 if line and keeps_tree else 1

        for number, game in enumerate(self._games):
            game.load(position)  # type: ignore[arg-type]
            if line is None:
                learning.forget(game.lessons)
            if number:
                seeds = np.random.SeedSequence([int(self._rng.state), number])
                game.frame.rng.state = seeds.generate_state(1, np.uint64)[0]
        if line is not None:
            with self.game.searching():
                pass  # which leaves the root in the frame
        for walker in self._walkers:
            search, frame = walker.search, self.game.frame
            owns_tree, held = search.walker == 0, search.window.added
            is_kept = owns_tree and line and keeps_tree and reuse.reroot(search, frame, line)
            walker.begin(owns_tree and not is_kept)
            if owns_tree and codes is not None:
                reuse.keep_playouts(search, held, codes)
            if self.algorithm.minimax_depth:
                knows_a_win = is_duel(frame) and frame.discount == 1
                search.minimax_depth = self.algorithm.minimax_depth * knows_a_win
                search.minimax.merits[:] = 0
        self.reused = self._root_visits()

    def _set_trust(self) -> None:
        self.game.restart()
        trust = self._evidence.trust(int(np.count_nonzero(self.game.frame.legal)))
        for walker in self._walkers:
            set_trust(walker.search, trust)

    def _weigh_evidence(self) -> None:
        search, frame = self.search, self.game.frame
        direct, amaf, _ = result.root_estimates(self.trees, frame)
        self._evidence.add(direct, amaf, search.lowest[frame.player], search.highest[frame.player])

    def _search(self, playouts: int, clock: Clock, deadline: float) -> None:
        for each in self.trees if len(self._walkers) > 1 else ():
            crew.muster(each.crew, playouts, self._rng.state)
        if self._evaluation:
            self._evaluation.run(playouts, clock, deadline)
        elif len(self._walkers) == 1 or self.search.tree.solved:
            crew.muster(self.search.crew, 1, self._rng.state)
            self._walkers[0].run(playouts, clock, deadline)
        else:
            for walker in self._walkers:
                walker.begin_again(self._rng.state)
            run_together(self._walkers, playouts, clock, deadline - clock())
            for each in self.trees:
                each.tree.finished = each.tree.solved

    def _merge_trees(self) -> None:
        """Add what the other trees know of the root's moves to the first."""
        tree, frame = self.search.tree, self.game.frame
        for other in (each.tree for each in self.trees[1:]):
            tree.nodes["visits"][ROOT] += other.nodes["visits"][ROOT]
            other.nodes["visits"][ROOT] = 0
            for name in ("visits", "totals"):
                ours = result.at_root(getattr(tree.direct, name), frame)
                ours += result.at_root(getattr(other.direct, name), frame)
            if self._tactics:
                new = result.at_root(tree.verdicts, frame) == 0
                for name in ("verdicts", "proofs"):
                    ours = result.at_root(getattr(tree, name), frame)
                    ours[new] = result.at_root(getattr(other, name), frame)[new]
                self._tactics.conclude()

    def _check_tactics(
        self, tactics: Tactics, playouts: int, clock: Clock, deadline: float
    ) -> None:
        if self.search.tree.solved and self.playouts < playouts:
            moves = _MOVES_PER_PLAYOUT * (playouts - self.playouts)
            tactics.shorten_win(self.best, moves, clock, deadline)
            self.best = self._choose()
        self.best = tactics.safest(self.best)

    def _choose(self) -> int:
        return self._best_action(self.search, ROOT, self._rng)

    def _root_visits(self) -> int:
        return sum(int(each.tree.nodes[ROOT]["visits"]) for each in self.trees)
