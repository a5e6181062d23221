"""Reading the stones off an env, and making an env that shows a changed position."""

import copy
from collections.abc import Sequence

import numpy as np

from mcps_envs.games.go import PASSED, GoEnv
from mcps_envs.games.go import endgame as go_endgame
from mcps_envs.games.stones import OPPONENT, OWN, StoneEnv


def mover(env: StoneEnv) -> int:
    return env.possible_agents.index(env.agent_selection)


def stones(env: StoneEnv) -> dict[int, int]:
    """The player who has each occupied point."""
    planes = _planes(env, 0)
    return {
        int(point): player
        for player, plane in enumerate((OWN, OPPONENT))
        for point in np.flatnonzero(planes[..., plane])
    }


def give_turn(env: StoneEnv, player: int) -> None:
    """Take the same stones up with `player` to move. Raises if that player has no move."""
    _load(env, _planes(env, player))


def with_choice(env: GoEnv, allowed: Sequence[int] | None, after_pass: bool) -> GoEnv:
    """A game of Go in which the mover may play only `allowed`, and the opponent passed or not."""
    observation = env.observe(env.agent_selection)
    planes, mask = observation["observation"], observation["action_mask"]
    if allowed is None and planes[0, 0, PASSED] == after_pass:
        return env  # which keeps its moves, so that an agent can reuse its tree
    planes[..., PASSED] = after_pass
    if allowed is not None:
        mask &= np.isin(np.arange(len(mask)), allowed)
    changed = copy.deepcopy(env)
    changed.load_observation(observation)
    return changed


def score_without(env: GoEnv, dead: Sequence[int]) -> float:
    """Black's lead in a game of Go, once the stones on these points are taken off."""
    planes, cleared = _planes(env, 0), copy.deepcopy(env)
    for point in dead:
        planes[divmod(point, env.board_size)][[OWN, OPPONENT]] = 0
    _load(cleared, planes)
    return cleared.score()


def statuses(env: GoEnv) -> dict[str, list[list[int]]]:
    """The chains of a game of Go that are alive, dead and in seki. A board has one answer."""
    states = [env.state_from(_planes(env, player)) for player in (0, 1)]
    return go_endgame.judge_chains(states, np.random.default_rng(0))


def dead_stones(env: GoEnv) -> list[int]:
    return [point for chain in statuses(env)["dead"] for point in chain]


def cleanup_moves(env: GoEnv, dead: Sequence[int]) -> list[int]:
    """The legal moves that help the mover to capture the opponent's stones among `dead`."""
    observation = env.observe(env.agent_selection)
    state = env.state_from(observation["observation"])
    return go_endgame.cleanup_moves(state, observation["action_mask"], dead)


def _planes(env: StoneEnv, player: int) -> np.ndarray:
    return env.observe(env.possible_agents[player])["observation"]


def _load(env: StoneEnv, planes: np.ndarray) -> None:
    any_move = np.ones_like(env.observe(env.agent_selection)["action_mask"])
    env.load_observation({"observation": planes, "action_mask": any_move})
