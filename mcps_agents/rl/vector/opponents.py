"""The opponents that can play compiled games without an env."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.compiled.boards import NO_MOVE, Boards, generator_of
from mcps_adapters.reading import stock
from mcps_agents.agents.base import Agent
from mcps_agents.agents.policy import LearnedPolicy
from mcps_agents.agents.random import RandomAgent
from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.models.sampler import Sampler, draw_in
from mcps_agents.players.policies import BatchPolicy
from mcps_agents.rl.vector.searches import Searches
from mcps_agents.rl.vector.steps import IN_PYTHON, RANDOM, Replier, Thread
from mcps_agents.search import compiled_move
from mcps_agents.search.compiled_move import CompiledMove
from mcps_agents.search.core import loop
from mcps_envs.native.compiler import entry
from mcps_envs.native.random import next_word
from mcps_envs.native.structs import bind

PLAYOUT_FUEL = 64  # a playout is about as much work as so many moves
_MODEL_FUEL = 512  # and so is an answer of a learned model


class Seated(NamedTuple):
    """An agent, made ready for some `Boards`."""

    agent: Any
    repliers: list[Any]  # for each thread: RANDOM, IN_PYTHON or a `Replier`
    answer: Callable[[np.ndarray, np.ndarray], Any] | None = None
    """If IN_PYTHON: from some slots, and a seed for each, to their actions."""


def needs_env(agent: Agent, sample: AECEnv) -> bool:
    """Whether only an env will do for this agent, in a game that has a compiled form.

    In `Boards` an agent meets no env, so here is also where it refuses another game's weights.
    """
    act = getattr(agent.act, "__func__", None)
    if isinstance(agent, SearchAgent) and act is SearchAgent.act:
        stock.reset(sample, 0)
        return not agent.searcher.open(sample).traits.compiled
    if isinstance(agent, LearnedPolicy) and act is LearnedPolicy.act:
        stock.reset(sample, 0)
        return agent.sampler_for(sample) is None
    return not (
        act is RandomAgent.act or (isinstance(agent, BatchPolicy) and act is BatchPolicy.act)
    )


def seat(agent: Agent, sample: AECEnv, boards: Boards, threads: int) -> Seated:
    """Compile and allocate for an agent that needs no env."""
    in_python = [IN_PYTHON] * threads
    if isinstance(agent, BatchPolicy):
        return Seated(agent, in_python, functools.partial(_ask_policy, agent, boards))
    if isinstance(agent, LearnedPolicy):
        samplers = (agent.sampler_for(sample) for _ in range(threads))
        return Seated(agent, [ModelReplier(sampler, boards) for sampler in samplers if sampler])
    if not isinstance(agent, SearchAgent):
        return Seated(agent, [RANDOM] * threads)
    if agent.searcher.batches:
        return Seated(agent, in_python, functools.partial(_ask_search, agent, boards))
    if not (first := agent.searcher.compiled_move(boards)):
        return Seated(agent, in_python, Searches(agent, boards, threads))
    moves = [first, *(agent.searcher.compiled_move(boards) for _ in range(threads - 1))]
    return Seated(agent, [SearchReplier(move) for move in moves if move])


def _ask_policy(policy: BatchPolicy, boards: Boards, slots: np.ndarray, _: object) -> np.ndarray:
    return policy.choose_legal(
        boards.observe(slots), boards.masks[slots, : boards.num_actions] != 0
    )


def _ask_search(agent: SearchAgent, boards: Boards, slots: np.ndarray, _: object) -> list[int]:
    return agent.act_many([boards.position(slot) for slot in slots.tolist()])


class ModelReplier(Replier):
    boards: Boards
    sampler: Sampler

    def __init__(self, sampler: Sampler, boards: Boards) -> None:
        super().__init__(boards=boards, sampler=sampler)
        self.reply = bind(_reply_by_model, self, Thread())


@entry
def _reply_by_model(replier: ModelReplier, thread: Thread) -> None:
    boards, sampler, slot = replier.boards, replier.sampler, thread.slot
    draw_in(sampler, boards.states[slot], boards.masks[slot], generator_of(boards, slot))
    thread.action, thread.fuel = sampler.action, thread.fuel - _MODEL_FUEL


class SearchReplier(Replier):
    """A search whose whole move is machine code. Its slot's generator decides all of it."""

    move: CompiledMove

    def __init__(self, move: CompiledMove) -> None:
        super().__init__(move=move)
        self.reply = bind(_reply_by_search, self, Thread())


@entry
def _reply_by_search(replier: SearchReplier, thread: Thread) -> None:
    """Search for as long as the fuel lasts. The thread's action is NO_MOVE until the end."""
    move, search = replier.move, replier.move.search
    if thread.playouts_left == 0:
        search.frame.rng.state = next_word(generator_of(move.boards, thread.slot))
        compiled_move.take_up(move, thread.slot)
        if move.action == NO_MOVE:
            compiled_move.start(move)
            thread.playouts_left = search.planned
    if thread.playouts_left:
        batch = min(thread.playouts_left, 1 + thread.fuel // PLAYOUT_FUEL)
        loop.run(search, move.game, batch)
        thread.fuel -= batch * PLAYOUT_FUEL
        thread.playouts_left = 0 if search.tree.finished else thread.playouts_left - batch
        if thread.playouts_left == 0:
            compiled_move.choose(move)
    thread.action = move.action
