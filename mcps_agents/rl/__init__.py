"""The planner in a training loop: as an opponent, as a policy and as a teacher.

`opposition` plays the seats that no learner holds, `env` shows the rest to Gymnasium and `wrapper`
to PettingZoo, `vector` plays many such games at once, `policies` turns policies into agents and
back, and `teacher` records self-play.
"""

from mcps_agents.learning.self_play.run import SelfPlayData, iter_self_play, self_play
from mcps_agents.players.policies import AgentPolicy, BatchPolicy, PolicyAgent
from mcps_agents.rl.env import OpponentEnv
from mcps_agents.rl.vector.env import OpponentVectorEnv
from mcps_agents.rl.wrapper import OpponentWrapper, ParallelOpponentWrapper

__all__ = [
    "AgentPolicy",
    "BatchPolicy",
    "OpponentEnv",
    "OpponentVectorEnv",
    "OpponentWrapper",
    "ParallelOpponentWrapper",
    "PolicyAgent",
    "SelfPlayData",
    "iter_self_play",
    "self_play",
]
