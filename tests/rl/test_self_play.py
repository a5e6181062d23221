"""Self-play of many games at once, checked by replaying its games on a plain env."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mcps_envs
from mcps_adapters.reading import turns
from mcps_agents import GumbelAgent, PUCTAgent, iter_self_play, self_play
from mcps_agents.learning.self_play.symmetries import find_symmetries
from tests.adapters.test_own_compiled_game import DiceEnv
from tests.adapters.toys import stock
from tests.rl.toys import Gifts
from tests.search.test_evaluator import even
from tests.search.test_gumbel import network

GAMES = {
    "hex": lambda: mcps_envs.make("hex", board_size=4),
    "go": lambda: mcps_envs.make("go", board_size=3, komi=0.5),
    "twin": lambda: stock("connect_four"),
}


def teacher(evaluator=even, **options):
    return PUCTAgent(playouts=8, evaluator=evaluator, temperature=1, **options)


def assert_replays(env, data, rows):
    env.reset()
    gains = []
    for row in rows:
        seen = env.last()[0]
        assert np.array_equal(data.observations[row], seen["observation"])
        assert np.array_equal(data.masks[row], seen["action_mask"])
        assert env.possible_agents[data.players[row]] == env.agent_selection
        gains.append(turns.play(env, int(data.actions[row])))
    assert turns.is_over(env)
    movers = [env.possible_agents[player] for player in data.players[rows]]
    assert data.outcomes[rows].tolist() == [gains[-1].get(mover, 0) for mover in movers]


@pytest.mark.parametrize(
    ("game", "options"),
    [*((game, {}) for game in GAMES), ("hex", {"solver": True}), ("hex", {"evaluator": None})],
)
def test_parallel_games_replay_and_follow_the_seed(game, options):
    env, agent = GAMES[game](), teacher(random_moves=0.1, **options)
    data, again = (self_play(env, agent, games=10, parallel_games=4, seed=0) for _ in "12")
    assert np.array_equal(data.actions, again.actions)
    assert np.allclose(data.policies.sum(axis=1), 1) and not data.policies[~data.masks].any()
    assert sorted(set(data.games)) == list(range(10)) and (np.diff(data.games) >= 0).all()
    for number in range(10):
        assert_replays(env, data, np.flatnonzero(data.games == number))


@pytest.mark.parametrize("env", [Gifts(), DiceEnv()], ids=["python", "compiled"])
def test_users_games_with_three_players_and_rewards_on_the_way(env):
    agent = teacher(lambda observations, masks: (None, np.zeros((len(masks), 3))))
    data = self_play(env, agent, games=5, parallel_games=3, openings=1, seed=0)
    assert set(data.players) == {0, 1, 2} and set(data.games) == set(range(5))
    assert data.outcomes.any() and len(data.observations) == len(data.actions)


@pytest.mark.parametrize("kind", [PUCTAgent, GumbelAgent])
def test_it_records_what_a_search_of_each_position_finds(kind):
    options = {"gumbel_scale": 0} if kind is GumbelAgent else {}
    agent = kind(playouts=12, evaluator=network, batch_size=1, **options)
    env = mcps_envs.make("hex", board_size=7)
    data = self_play(env, agent, games=3, parallel_games=3, openings=2, max_moves=4, seed=0)
    assert len(data.actions) == 12 and (data.masks.sum(axis=1) == [47, 46, 45, 44] * 3).all()
    for row, action in enumerate(data.actions):
        env.load_observation(
            {"observation": data.observations[row], "action_mask": data.masks[row]}
        )
        found = agent.search(env)
        assert found.policy == pytest.approx(data.policies[row], abs=1e-5)
        assert (found.action, found.value) == (action, pytest.approx(data.values[row]))


def test_a_finished_game_is_replaced_at_once():
    sizes = []

    def counted(observations, masks):
        sizes.append(len(masks))
        return even(observations, masks)

    stream = iter_self_play(GAMES["hex"](), teacher(counted), games=10**6, parallel_games=16)
    assert len({game.games[0] for game in itertools.islice(stream, 100)}) == 100
    assert np.mean(sizes) > 14


@pytest.mark.parametrize("parallel_games", [1, 8])
def test_the_temperature_lasts_for_the_first_moves(parallel_games):
    env, options = mcps_envs.make("hex", board_size=7), {"games": 8, "max_moves": 6, "seed": 0}
    data = self_play(
        env, teacher(network), temperature_moves=3, parallel_games=parallel_games, **options
    )
    is_best = data.policies[np.arange(48), data.actions] == data.policies.max(axis=1)
    assert is_best.reshape(8, 6)[:, 3:].all() and not is_best.all()


@pytest.mark.parametrize(("game", "images"), [("hex", 2), ("go", 8), ("twin", 2)])
def test_each_image_of_a_game_is_a_game(game, images):
    env = GAMES[game]()
    data = self_play(env, teacher(), games=1, symmetries=True, seed=0)
    copies = np.arange(len(data.actions)).reshape(images, -1)
    assert len({data.actions[rows].tobytes() for rows in copies}) == images
    chosen = data.policies[copies, data.actions[copies]]
    assert (chosen == chosen[0]).all()
    for rows in copies:
        assert_replays(env, data, rows)


def test_a_game_without_symmetries_is_told_so():
    with pytest.raises(ValueError, match="no symmetry"):
        find_symmetries(Gifts())


def test_an_executor_plays_the_same_games_on_any_number_of_workers():
    env, runs = GAMES["hex"](), []
    for workers in (1, 3):
        with ThreadPoolExecutor(workers) as pool:
            runs.append(self_play(env, teacher(), games=9, parallel_games=2, seed=0, executor=pool))
    assert np.array_equal(runs[0].actions, runs[1].actions) and set(runs[0].games) == set(range(9))
    assert_replays(env, runs[0], np.flatnonzero(runs[0].games == 8))


@pytest.mark.parametrize("fault", [KeyboardInterrupt, KeyError, None])
def test_a_fault_loses_no_finished_game(fault):
    env, calls = GAMES["hex"](), itertools.count()

    def failing(observations, masks):
        if next(calls) < 300:
            return even(observations, masks)
        if fault:
            raise fault
        return masks * np.nan, np.zeros(len(masks))

    with pytest.raises(fault or ValueError) as caught:
        self_play(env, teacher(failing), games=1_000, parallel_games=4)
    data = caught.value.self_play_data
    assert len(set(data.games)) >= 4
    for number in set(data.games):
        assert_replays(env, data, np.flatnonzero(data.games == number))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parallel_games": 10**6}, "parallel_games"),
        ({"openings": 16}, "opening moves"),
        ({"executor": 2}, "Executor"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        self_play(GAMES["hex"](), teacher(), **options)


def test_without_a_seed_each_call_plays_new_games_unless_the_agent_has_one():
    for seed, distinct in (None, 3), (0, 1):
        agent = teacher(seed=seed)
        runs = [self_play(GAMES["hex"](), agent, games=2).actions.tobytes() for _ in range(3)]
        assert len(set(runs)) == distinct


def test_an_error_that_cannot_be_pickled_still_comes_back_from_a_worker():
    class Picky(Exception):
        def __init__(self, code, text):
            super().__init__(f"{code}: {text}")

    def failing(observations, masks):
        raise Picky(7, "no layer")

    with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="7: no layer"):
        self_play(GAMES["hex"](), teacher(failing), executor=pool)


@pytest.mark.parametrize("parallel_games", [1, 3])
def test_a_game_that_is_cut_off_is_marked(parallel_games):
    data = self_play(
        GAMES["hex"](), teacher(), games=30, max_moves=11, parallel_games=parallel_games, seed=0
    )
    assert 0 < data.truncated.mean() < 1
    assert np.array_equal(data.truncated, data.outcomes == 0)  # as Hex has no draws


def test_so_is_one_that_the_env_cuts_off():
    from pettingzoo.utils import BaseWrapper

    class Short(BaseWrapper):
        def step(self, action):
            super().step(action)
            self.env.truncations = dict.fromkeys(self.agents, len(self.env.moves) == 3)

    data = self_play(Short(GAMES["hex"]()), "mcps:playouts=2")
    assert data.truncated.tolist() == [True] * 3
