"""A game that values positions by a waiting player's observation still plays by the rules."""

import numpy as np

from mcps_adapters.python.glancing import glance
from mcps_adapters.routes import RouteOptions, Router
from mcps_adapters.settings import Settings
from tests.adapters.toys import Nim, begun


def glancing_game(env):
    root = Router(RouteOptions(observes=True, allow_peeking=True)).open(env)
    game = root.new_game(Settings(horizon=9, proves=True, observes=True, glances=True))
    game.load(root)
    return game


class Rolled(Nim):
    """A die that shows only in the mover's mask limits the stones that may be taken."""

    def reset(self, seed=None, options=None):
        super().reset()
        self.np_random, self.die = np.random.default_rng(seed), 3

    def take(self, count):
        super().take(count)
        self.die = int(self.np_random.integers(1, 4))

    def observe(self, agent):
        mask = np.arange(1, 4) <= self.die * (agent == self.agent_selection)
        return {"observation": self.stones, "action_mask": mask}


def test_draws_that_only_the_mover_is_shown_are_different_outcomes():
    seen = set()
    with (game := glancing_game(begun(Rolled()))).searching():
        for _ in range(40):
            game.restart()
            game.play(0)
            seen.add((game.frame.outcome, game.at_hand().env.die))
    assert len(seen) == len(dict(seen)) == 3


class Deserted(Nim):
    """The player between the other two has left."""

    possible_agents = ("a", "gone", "b")

    def observe(self, agent):
        return super().observe(agent) | {"observation": self.agents.index(agent)}


def test_a_player_who_has_left_is_not_asked_what_they_see():
    with (game := glancing_game(begun(Deserted()))).searching():
        game.restart()
        assert glance(game) == 1
