"""Playing many games side by side, so that a batched policy answers them in one call."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from mcps_adapters.views import stack
from mcps_agents.arena.records import Record
from mcps_agents.arena.referee import Fixture, Game
from mcps_agents.players.named import is_users_code, make_player
from mcps_agents.players.policies import BatchPolicy


def as_batch_policy(player: object) -> BatchPolicy | None:
    """The `BatchPolicy` that a player is, or that its import path or its factory gives."""
    if isinstance(player, str) and not is_users_code(player):
        return None
    made = make_player(player)
    if made is not player and not isinstance(made, BatchPolicy):
        getattr(made, "close", lambda: None)()  # it was made only to be looked at
    return made if isinstance(made, BatchPolicy) else None


class Relay:
    """Takes the policy's seat in one game, and plays what it is handed."""

    answer: int | Exception

    def act(self, env: object) -> int:
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


def play_in_lockstep(fixtures: Sequence[Fixture], policy: BatchPolicy) -> list[Record]:
    """Play games whose player 0 is a `Relay`."""
    with ExitStack() as opened:
        games = [Game(fixture, opened, None) for fixture in fixtures]
        waiting = {game: game.turns() for game in games}
        policy.reseed(fixtures[0].player_seeds[0])
        # Looking for 0 among a game's turns plays it on, until the policy is to move or it ends.
        while waiting := {game: turns for game, turns in waiting.items() if 0 in turns}:
            views = [game.session.view() for game in waiting]
            for game, answer in zip(waiting, _answers(policy, views), strict=True):
                vars(game.agents[0])["answer"] = answer
    return [game.record for game in games if game.record]


def _answers(
    policy: BatchPolicy, views: Sequence[tuple[object, np.ndarray]]
) -> list[int | Exception]:
    """If the policy raises, it is asked for each position alone, so only those at fault forfeit."""
    observations, masks = zip(*views, strict=True)
    try:
        return list(policy.choose_batch(stack(observations), np.array(masks)).tolist())
    except Exception as error:
        return [error] if len(views) == 1 else [_answers(policy, [view])[0] for view in views]
