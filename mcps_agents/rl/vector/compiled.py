"""Episodes of a compiled game or a twin."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pettingzoo import AECEnv
from pettingzoo.utils import TerminateIllegalWrapper

from mcps_adapters.compiled.boards import Boards
from mcps_adapters.reading.layers import layers
from mcps_agents.jobs.threads import run_in_threads
from mcps_agents.rl.members import score_of
from mcps_agents.rl.opposition import SEEDS, no_first_move
from mcps_agents.rl.roster import Roster
from mcps_agents.rl.vector import opponents, steps
from mcps_agents.rl.vector.results import START, STEP, Results
from mcps_agents.rl.vector.searches import Searches
from mcps_agents.search.budget import Budget
from mcps_envs.env import FORFEIT_REWARD, GameEnv
from mcps_envs.native.structs import Struct, address_of
from mcps_envs.native.vectors import aligned

_FIRST_FUEL = 128 * opponents.PLAYOUT_FUEL  # is sure to be spent quickly
_ENDLESS = Budget(2**62, time.perf_counter, math.inf)
_SHARES = 32  # for each thread, so that all finish at about the same time


class Forfeit(NamedTuple):
    """How a masked action ends an episode."""

    reward: float
    gift: float  # to each of the other seats
    truncates: bool


def forfeit_of(game: AECEnv) -> Forfeit | None:
    """`None` if a masked action is an error."""
    for layer in layers(game):
        if isinstance(layer, TerminateIllegalWrapper):
            return Forfeit(float(layer._illegal_value), 0.0, True)
        if isinstance(layer, GameEnv) and layer.illegal_action == "lose":
            return Forfeit(FORFEIT_REWARD, 1 / max(len(game.possible_agents) - 1, 1), False)
    return None


class CompiledEpisodes:
    def __init__(
        self,
        game: AECEnv,
        boards: Boards,
        results: Results,
        seats: Sequence[int] | None,
        opening_moves: int,
        threads: int,
    ) -> None:
        """Without `seats` to draw from, the learner has them all."""
        count, observer, planes = len(boards), boards.observer, results.observations
        draws = observer and (observer.shape, observer.dtype) == (planes.shape[1:], planes.dtype)
        self._sample, self.forfeit = game, forfeit_of(game)
        self._episodes = steps.Episodes(
            boards=boards,
            results=results,
            seats=np.array(seats or [0], np.int64),
            has_all_seats=seats is None,
            pool=np.zeros(0, np.int64),
            opening_moves=opening_moves,
            forfeit_reward=self.forfeit.reward if self.forfeit else 0.0,
            forfeit_gift=self.forfeit.gift if self.forfeit else 0.0,
            forfeit_truncates=bool(self.forfeit and self.forfeit.truncates),
            deals=boards.deal is not None,
            planes=planes.ctypes.data if draws else 0,
            plane_bytes=planes.nbytes // count,
            phases=np.zeros(count, np.int8),
            actions=np.zeros(count, np.int64),
            opponents=np.zeros(count, np.int64),
            gains=np.zeros_like(results.returns),
            starts=np.zeros(count, np.int32),
            counters=aligned((steps.WAITING + 1,), np.int64),
            share=max(count // (_SHARES * threads), 1),
        )
        self._threads = [steps.Thread() for _ in range(threads)]
        self._seated: list[opponents.Seated] = []
        self._generator = np.random.default_rng()  # seeds the opponents that Python asks
        self._scored = np.full(
            count, None
        )  # [slot] -> a league's member, until its game is counted
        self._names = self._members = np.zeros(0, object)  # [index in the pool]
        self._has_met_league = False

    def choose(self, roster: Roster) -> None:
        """Set the agents that later episodes draw from. Those in play stay until they are done."""
        episodes, threads, pool = self._episodes, len(self._threads), roster.agents
        in_play, places = np.unique(episodes.opponents, return_inverse=True)
        seated = [self._seated[place] for place in in_play] if self._seated else []
        place_of = {id(each.agent): place for place, each in enumerate(seated)}
        for agent in pool:
            if id(agent) not in place_of:  # a network that comes twice still gets one batch
                place_of[id(agent)] = len(seated)
                seated.append(opponents.seat(agent, self._sample, episodes.boards, threads))
        self._seated, episodes.opponents[:] = seated, places
        episodes.pool = np.array([place_of[id(agent)] for agent in pool], np.int64)
        for number, thread in enumerate(self._threads):
            repliers = (seated.repliers[number] for seated in self._seated)
            thread.repliers = np.array(
                [address_of(r) if isinstance(r, Struct) else r for r in repliers], np.int64
            )
        self._names = np.array([member.name for member in roster.members], object)
        self._members = np.array([m if roster.keeps_score else None for m in roster.members])
        self._has_met_league |= roster.keeps_score
        self.weigh(roster.chances)
        self._reseed_pool()

    def weigh(self, chances: np.ndarray) -> None:
        self._episodes.thresholds = chances.cumsum()

    def seed(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        self._episodes.boards.generators[slots] = seeds
        self._generator = np.random.default_rng(seeds[0])
        for seated in self._seated:
            if isinstance(seated.answer, Searches):
                seated.answer.forget(slots)
        self._reseed_pool()

    def play(self, orders: np.ndarray, actions: np.ndarray) -> None:
        """Carry out each slot's order. The actions are in range."""
        episodes = self._episodes
        episodes.phases[:], episodes.actions[:] = orders, actions
        self._run()
        while episodes.counters[steps.WAITING]:
            self._attend()
            self._run()
        results, started = episodes.results, np.flatnonzero(orders == START)
        if not episodes.planes and (slots := orders.nonzero()[0]).size:
            results.observations[slots] = episodes.boards.observe(slots, results.seats[slots])
        results.names[started] = self._names[results.opponents[started]]
        if self._has_met_league:
            self._scored[started] = self._members[results.opponents[started]]
            self._count(np.flatnonzero((orders == STEP) & results.terminated))

    def _count(self, slots: np.ndarray) -> None:
        """Tell the leagues how these slots' episodes have ended."""
        results = self._episodes.results
        columns = (
            self._scored[slots],
            results.seats[slots].tolist(),
            results.returns[slots].tolist(),
        )
        for member, seat, returns in zip(*columns, strict=True):
            if member:
                member.record(score_of([returns.pop(seat)], returns))

    def _reseed_pool(self) -> None:
        for place in self._episodes.pool.tolist():
            if self._seated[place].answer:
                self._seated[place].agent.reseed(int(self._generator.integers(SEEDS)))

    def _attend(self) -> None:
        """Do for the waiting slots what only Python can. Deals come first, to fill the batches."""
        episodes, phases = self._episodes, self._episodes.phases
        if (phases == steps.GAVE_UP).any():
            raise no_first_move(episodes.opening_moves)
        if (slots := np.flatnonzero(phases == steps.AWAITS_DEAL)).size:
            for slot, seed in zip(slots.tolist(), episodes.actions[slots].tolist(), strict=True):
                episodes.boards.deal_to(slot, seed)
            phases[slots] = steps.DEALT
            return
        waiting = np.flatnonzero(phases == steps.AWAITS_ANSWER)
        asked = episodes.opponents[waiting]
        for place, seated in enumerate(self._seated):
            if seated.answer and (slots := waiting[asked == place]).size:
                episodes.actions[slots] = seated.answer(slots, episodes.actions[slots])
        phases[waiting] = steps.ANSWERED

    def _run(self) -> None:
        """Serve every slot. Other threads help if there is much to do; none outlives the call."""
        episodes, first = self._episodes, self._threads[0]
        episodes.counters[:] = 0
        for thread in self._threads:
            thread.slot = thread.end = thread.playouts_left = 0
        if steps.work(episodes, first, _FIRST_FUEL):
            return
        errors: list[BaseException] = []

        def work(number: int) -> None:
            for fuel in _ENDLESS.batches(_FIRST_FUEL):
                if errors or steps.work(episodes, self._threads[number], fuel):
                    return

        run_in_threads(work, len(self._threads), errors)
