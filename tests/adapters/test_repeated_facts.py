"""An open env may keep a fact twice. What it keeps and does not show is still refused."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from mcps_adapters.hidden.trials import games, repeats, suspects
from mcps_agents import UCTAgent
from tests.adapters.toys import begun

WALL, WALKER, GOAL, COIN = 1, 2, 3, 4


class Room(gymnasium.Env):
    """The observation is a grid, and the rules go by attributes that say the same."""

    action_space, observation_space = spaces.Discrete(4), spaces.Box(0, 4, (4, 4), int)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.walls = self.np_random.random((4, 4)) < 0.2
        self.grid = WALL * self.walls
        self.place, self.goal = self.put(WALKER), self.put(GOAL)
        self.coins = [self.put(COIN) for _ in range(3)]
        self.distances = abs(np.indices((4, 4)).T - self.goal).sum(2).T
        return self.show(), {}

    def put(self, mark):
        place = tuple(self.np_random.choice(np.argwhere(self.grid == 0)).tolist())
        self.grid[place] = mark
        return place

    def show(self):
        return self.grid.copy()

    def step(self, action):
        rows, columns = [(0, 1), (1, 0), (0, -1), (-1, 0)][action]
        to = self.place[0] + rows, self.place[1] + columns
        if min(to) >= 0 and max(to) < 4 and not self.walls[to]:
            self.grid[self.place], self.grid[to], self.place = 0, WALKER, to
        reward = self.pay() - self.distances[self.place] / 10
        return self.show(), reward, self.place == self.goal, False, {}

    def pay(self):
        return float(self.place in self.coins)


class Painted(Room):
    def show(self):
        colours = np.uint8([[0, 0, 0], [255, 255, 255], [255, 0, 0], [0, 255, 0], [255, 255, 0]])
        return colours[self.grid].repeat(3, 0).repeat(3, 1)


class InOrder(Room):
    def pay(self):
        return float(self.place == self.coins[0])


class Disguised(Room):
    def show(self):
        return np.minimum(self.grid, GOAL)  # so a coin looks like the goal


class Tour(gymnasium.Env):
    action_space, observation_space = spaces.Discrete(5), spaces.Box(0, 1, (5, 2))
    noise = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cities, self.place = self.np_random.random((5, 2)), 0
        self.distances = np.linalg.norm(self.cities[:, None] - self.cities, axis=2)
        self.distances += self.noise * self.np_random.random((5, 5))
        return np.float32(self.cities), {}

    def step(self, action):
        reward, self.place = -self.distances[self.place, action], action
        return np.float32(self.cities), reward, False, False, {}


class Jammed(Tour):
    noise = 0.1


def test_a_grid_world_with_its_goal_in_an_attribute_is_searched(monkeypatch):
    monkeypatch.setattr(suspects, "SECONDS", 60)
    assert UCTAgent(playouts=2, horizon=3).search(begun(Room())).playouts == 2


@pytest.mark.parametrize(
    ("kind", "unclear"),
    [
        (Painted, ()),
        (Tour, ()),
        (InOrder, ("coins",)),
        (Disguised, ("coins", "distances", "goal")),
        (Jammed, ("distances",)),
    ],
)
def test_only_what_the_observation_tells_is_cleared(kind, unclear, monkeypatch):
    monkeypatch.setattr(games, "_variables", [])
    names = ["distances", *["walls", "place", "goal", "coins"] * issubclass(kind, Room)]
    assert repeats.remaining(games.copying_dealer(begun(kind())), names) == unclear
