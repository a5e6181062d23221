"""The opponents that can play compiled games without an env."""

import copy
import functools
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from mcps_adapters.compiled.boards import NO_MOVE, Boards, generator_of
from mcps_adapters.compiled.game import CompiledGame, load_root
from mcps_agents.agents.policy import PatternAgent
from mcps_agents.agents.search_agent import RandomAgent, SearchAgent, _limits
from mcps_agents.models.patterns import Chooser, choose
from mcps_agents.models.weights import Weights
from mcps_agents.players.policies import BatchPolicy
from mcps_agents.rl.vector.steps import IN_PYTHON, RANDOM, Replier, Thread
from mcps_agents.search.core import loop
from mcps_agents.search.core.state import Search
from mcps_agents.search.storage.tree import ROOT
from mcps_envs.native.compiler import copy_bytes, entry
from mcps_envs.native.random import next_word, random_flag, uniform
from mcps_envs.native.structs import bind
from mcps_envs.rules import Position

PLAYOUT_FUEL = 64  # a playout is about as much work as so many moves


class Seated(NamedTuple):
    """An agent, made ready for some `Boards`."""

    agent: Any
    repliers: list[Any]  # for each thread: RANDOM, IN_PYTHON or a `Replier`
    answer: Callable[[np.ndarray], Any] | None = None  # slots -> their actions, if IN_PYTHON


def needs_env(agent: Any, route: str) -> bool:
    """Whether only an env will do for this agent, in a game with this compiled route."""
    act = getattr(agent.act, "__func__", None)
    if act is SearchAgent.act:
        return not agent._router.takes(route)
    is_batched = isinstance(agent, BatchPolicy) and act is BatchPolicy.act
    return not (is_batched or act in (RandomAgent.act, PatternAgent.act))


def check_weights(agent: Any, env: Any) -> None:
    """In `Boards` an agent meets no env, from which it could tell another game's weights."""
    options = getattr(agent, "_options", None)
    weights = agent._weights if isinstance(agent, PatternAgent) else getattr(options, "weights", 0)
    if isinstance(weights, Weights):
        weights.check_game(env)


def seat(agent: Any, boards: Boards, threads: int) -> Seated:
    """Compile and allocate for an agent that needs no env."""
    if isinstance(agent, RandomAgent):
        return Seated(agent, [RANDOM] * threads)
    if isinstance(agent, BatchPolicy):
        return Seated(agent, [IN_PYTHON] * threads, functools.partial(_ask_policy, agent, boards))
    sample = Boards(boards.first, boards.deal, 1)
    sample.reset(0, 0)
    if isinstance(agent, PatternAgent):
        return Seated(agent, [Patterned(agent, boards, sample.position(0)) for _ in range(threads)])
    position = agent._router.open(sample.position(0))
    playouts, seconds = _limits(agent._options)
    games = 0 if agent.evaluator is None else len(boards)  # that it searches in step
    hooks = agent._built_for(position, playouts, games).planners[0].hooks
    if games or any(hooks.values()) or seconds < np.inf or agent.temperature:
        return Seated(agent, [IN_PYTHON] * threads, functools.partial(_ask_search, agent, boards))
    agents = [agent, *(copy.deepcopy(agent) for _ in range(threads - 1))]
    return Seated(agent, [Searcher(each, boards, position, playouts) for each in agents])


def _ask_policy(policy: BatchPolicy, boards: Boards, slots: np.ndarray) -> np.ndarray:
    return policy.choose_legal(
        boards.observe(slots), boards.masks[slots, : boards.num_actions] != 0
    )


def _ask_search(agent: Any, boards: Boards, slots: np.ndarray) -> Any:
    return agent.act_many([boards.position(slot) for slot in slots.tolist()])


class Patterned(Replier):
    boards: Boards
    chooser: Chooser

    def __init__(self, agent: PatternAgent, boards: Boards, position: Position) -> None:
        super().__init__(boards=boards, chooser=agent.chooser(position))
        self.reply = bind(_reply_by_pattern, self, Thread())


@entry
def _reply_by_pattern(replier: Patterned, thread: Thread) -> None:
    boards, chooser, slot = replier.boards, replier.chooser, thread.slot
    copy_bytes(chooser.sight.state, boards.states[slot])
    choose(chooser, boards.players[slot], boards.masks[slot], generator_of(boards, slot))
    thread.action = chooser.action


class Searcher(Replier):
    """A search whose whole move is machine code. Its slot's generator decides all of it."""

    boards: Boards
    search: Search
    game: CompiledGame
    playouts: int
    random_moves: float
    every_action: Annotated[np.ndarray, np.bool_, 1]

    def __init__(self, agent: Any, boards: Boards, position: Position, playouts: int) -> None:
        self._planner = planner = agent._built_for(position, playouts).planners[0]
        planner.reserve(playouts)
        super().__init__(
            boards=boards,
            search=planner.workers[0].search,
            game=planner.game,
            playouts=playouts,
            random_moves=agent.random_moves,
            every_action=np.ones(boards.num_actions, bool),
        )
        self.search.planned, self.reply = playouts, bind(_reply, self, Thread())


@entry
def _reply(searcher: Searcher, thread: Thread) -> None:
    search, game, boards = searcher.search, searcher.game, searcher.boards
    rng = game.frame.rng
    if thread.playouts_left == 0:
        load_root(game, boards.states[thread.slot], boards.masks[thread.slot])
        rng.state = next_word(generator_of(boards, thread.slot))
        if uniform(rng) < searcher.random_moves:
            thread.action = random_flag(game.root_legal, boards.num_actions, rng)
            return
        loop.reset(search, np.bool_(True))  # type: ignore[arg-type]
        search.start()
        thread.playouts_left = searcher.playouts
    batch = min(thread.playouts_left, 1 + thread.fuel // PLAYOUT_FUEL)
    loop.run(search, game, batch)
    thread.fuel -= batch * PLAYOUT_FUEL
    thread.playouts_left = 0 if search.tree.finished else thread.playouts_left - batch
    thread.action = NO_MOVE
    if thread.playouts_left == 0:
        search.choose(np.int64(ROOT), searcher.every_action, rng)
        thread.action = search.path.action
