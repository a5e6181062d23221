"""The objects that a user may pickle, and what each must still say when it is opened."""

import zlib

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

import mcps_agents
import mcps_envs
from mcps_adapters import RememberMask, Replayable, legal_actions
from mcps_adapters.openspiel.env import SpielEnv
from mcps_agents import (
    AgentPolicy,
    BatchPolicy,
    OpponentEnv,
    OpponentWrapper,
    ParallelOpponentWrapper,
    PolicyAgent,
    RandomAgent,
    make_agent,
)
from tests.released import users_code

WEIGHTS = "hex.npz"  # in the release's folder, which is the working directory
HEX = "hex:board_size=4"
KUHN = "openspiel:kuhn_poker"
LEARNED = {"n-tuples": "tictactoe_v3", "table": KUHN, "network": KUHN}  # the other kinds of model
SPECS = [
    "mcps:playouts=60,rho=5,window=40,temperature=0.5",
    "grave:playouts=60,bias=0.01",
    "rave:playouts=60,random_moves=0.3",
    "uct:playouts=60,exploration=0.7,solver=true",
    "puct:playouts=60,first_play_value=0.5,root_noise=0.2",
    "gumbel:playouts=16",
    "greedy:playouts=60,epsilon=0.3",
    "flat:playouts=60",
    "strong:playouts=60,rho=8,trust=50,reuse=false",
    f"strong:playouts=60,weights={WEIGHTS},policy_weight=0.5",
    "policy:temperature=0.5",
    f"policy:weights={WEIGHTS}",
    "alphabeta:depth=2",
    "random",
    "level2",
    "level5",
]


def begun(game, moves=0, **options):
    env, agent = mcps_envs.make(game, **options), RandomAgent(seed=0)
    env.reset(seed=0)
    for _ in range(moves):
        env.step(agent.act(env))
    return env


def next_moves(agent):
    """Six moves of Hex by an agent, or by a policy."""
    env = begun("hex", board_size=5)
    for _ in range(6):
        env.step(agent.act(env) if hasattr(agent, "act") else agent(*env.last()[0].values()))
    return list(env.moves)


def with_assigned_options():
    agent = make_agent("mcps:playouts=20")
    agent.playouts, agent.temperature, agent.rho = 70, 1, 4
    return agent


AGENTS = {
    "assigned options": with_assigned_options,
    "evaluator": lambda: make_agent("puct", playouts=20, evaluator=users_code.evaluator),
    "subclass": lambda: users_code.CountingAgent("mine", playouts=40, rho=3),
    "PolicyAgent": lambda: PolicyAgent(users_code.policy),
    "BatchPolicy": lambda: BatchPolicy(users_code.batch_policy),
    "AgentPolicy": lambda: AgentPolicy("level3", begun("hex", board_size=5)),
}


def openspiel(name):
    import pyspiel

    return SpielEnv(pyspiel.load_game(name))


def against(opponent, **options):
    return OpponentEnv(begun("hex", board_size=5), opponent, **options)


ENVS = {
    "Gymnasium id": lambda: gymnasium.make("mcps_agents:mcps/Go-v0", board_size=5),
    "pool": lambda: against(
        ["level2", "policy:temperature=0.25", "random", users_code.policy], opening_moves=2
    ),
    "script": lambda: against("script:e5 d5 c5 b5 a5", seat="second"),
    "OpponentWrapper": lambda: OpponentWrapper(begun("go", board_size=5), "level2", seats=0),
    "parallel": lambda: ParallelOpponentWrapper(users_code.Pennies(), "level1", seats="odd"),
    "RememberMask": lambda: RememberMask(users_code.Stairs()),
    "Replayable": lambda: Replayable(RememberMask(users_code.Stairs())),
    "own compiled game": users_code.CompiledStairs,
    "OpenSpiel": lambda: openspiel("connect_four"),
    "OpenSpiel opponent": lambda: OpponentEnv(openspiel("connect_four"), "level1"),
}


def step(env):
    """Play the first legal action. Return what the player saw, and whether the game is over."""
    if isinstance(env, ParallelEnv):
        return env.step(dict.fromkeys(env.agents, 0))[0], not env.agents
    if isinstance(env, AECEnv):
        seen = env.last()[0]
        env.step(int(seen["action_mask"].argmax()))
        return seen, any(env.terminations.values()) or any(env.truncations.values())
    seen, _, terminated, truncated, _ = env.step(legal_actions(env)[0])
    return seen, terminated or truncated


def position(env):
    """All that an env says of its game in progress, without a move by any opponent."""
    game = getattr(env.unwrapped, "game", None)
    if isinstance(env, ParallelEnv):
        return [env.agents, env.unwrapped.left]
    if isinstance(env, AECEnv):
        return [env.agent_selection, plain(env.last()[:4])]
    return [plain(legal_actions(env)), position(game) if game else env.unwrapped.left]


def a_match():
    return mcps_agents.play_match(HEX, "level2", "random", games=2, workers=0)


def search(spec):
    return make_agent(spec).search(begun("hex", 2, board_size=4))


PLAN = {"game": HEX, "games": 2, "players": ["level1", "random"]}
# How each result is made, and the fields or methods that hold what it says.
RESULTS = {
    "SearchResult": (
        lambda: search("mcps:playouts=100"),
        "action value principal_variation visits policy direct amaf permutation proven "
        "proven_values playouts seconds reused mean_depth compiled route",
    ),
    "AlphaBetaResult": (
        lambda: search("alphabeta:depth=2"),
        "action value proven depth nodes seconds compiled route",
    ),
    "SelfPlayData": (
        lambda: mcps_agents.self_play(begun("hex", board_size=4), "mcps:playouts=20", games=2),
        "__dict__",
    ),
    "MatchResult": (a_match, "to_dict"),
    "TournamentResult": (lambda: mcps_agents.play_tournament(PLAN, workers=0), "rows anchor"),
    "Rating": (
        lambda: mcps_agents.rate("level1", "hex:board_size=7", max_games=4, workers=0),
        "elo elo_interval level",
    ),
    "Review": (lambda: mcps_agents.review(a_match(), workers=0), "rows"),
    "Exploitation": (lambda: mcps_agents.exploit(KUHN, "random"), "to_dict"),
    "LearnedResponse": (
        lambda: mcps_agents.exploit(HEX, "random", minutes=0.01, guide=None, games=2),
        "to_dict",
    ),
}


def fields(result, names):
    found = {name: getattr(result, name) for name in names}
    return {name: plain(value() if callable(value) else value) for name, value in found.items()}


def plain(value):
    """As JSON holds it, with a checksum for each array."""
    if isinstance(value, np.ndarray):
        return zlib.crc32(value.tobytes())
    if isinstance(value, mcps_agents.Estimate):
        return plain([value.mean, value.count])
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
