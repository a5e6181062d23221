"""What people get wrong in their own envs is named."""

import gymnasium
import numpy as np
import pytest

from mcps_agents import MCPSAgent
from tests.adapters.toys import Guess, begun


class Masked(Guess):
    def action_masks(self):
        return np.array([True, False])


class Mirrored(gymnasium.ActionWrapper):
    def action(self, action):
        return 1 - action


class MaskAsAttribute(Guess):
    action_masks = np.array([True, False])


class Unpaid(Guess):
    def step(self, action):
        return 0, None, True, False, {}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: begun(Mirrored(Masked(bool))), "Mirrored changes the actions"),
        (lambda: begun(MaskAsAttribute(bool)), "must be a method"),
        (lambda: begun(Unpaid(bool)), "a number for each player"),
        (lambda: gymnasium.make("CartPole-v1"), "call reset"),
    ],
)
def test_the_error_names_the_cause(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        MCPSAgent(playouts=3).act(make())
