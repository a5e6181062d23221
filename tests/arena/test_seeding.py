import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from tests.arena.players import Bids, Pick, draws_from_numpy, draws_from_random
from tests.arena.tools import logged_games, play


@pytest.fixture
def games(tmp_path):
    """Plays a match, and returns the actions of each game."""

    def run(**options):
        (log := tmp_path / "log").unlink(missing_ok=True)
        play(out=log, **options)
        return [tuple(game["actions"]) for game in logged_games(log)]

    return run


def fake_torch():
    rng = random.Random()
    generator = type("Generator", (), {"rng": rng})()
    generator.get_state, generator.set_state = rng.getstate, rng.setstate
    generator.manual_seed = rng.seed
    return SimpleNamespace(default_generator=generator, cuda=SimpleNamespace(default_generators=()))


def draws_from_torch(observation, mask):
    if "torch" not in sys.modules:  # as an import inside the policy does
        sys.modules["torch"] = fake_torch()
    return sys.modules["torch"].default_generator.rng.choice(np.flatnonzero(mask))


def test_global_generators_follow_the_seed_on_any_number_of_workers(games):
    players = {"first": draws_from_numpy, "second": draws_from_random}
    alone = games(**players, seed=1)
    assert len(set(alone)) == 4
    assert games(**players, seed=1) == games(**players, seed=1, workers=2) == alone
    assert not set(games(**players, seed=2)) & set(alone)


def dawdles(observation, mask):
    time.sleep(0.001)  # so that the threads take turns
    return draws_from_numpy(observation, mask)


def test_games_in_threads_that_draw_from_the_global_generators_follow_the_seed(games):
    match = {"first": dawdles, "second": draws_from_random, "games": 12}
    with ThreadPoolExecutor(4) as threads:
        assert sorted(games(**match, executor=threads)) == sorted(games(**match))


class Counted(Bids):
    steps = 0

    def step(self, action):
        Counted.steps += 1
        super().step(action)


def test_searches_in_threads_leave_a_class_attribute_to_the_real_games():
    match = {"game": Counted, "first": "uct:playouts=300", "second": "random", "games": 8}
    with ThreadPoolExecutor(4) as threads:
        play(**match, executor=threads)
    assert 8 <= Counted.steps < 300


MEETING = threading.Barrier(2)


class Meets(Pick):
    def close(self):
        if threading.current_thread() is not threading.main_thread():
            MEETING.wait(20)


def test_games_in_threads_that_draw_nothing_run_side_by_side():
    with ThreadPoolExecutor(2) as threads:
        play(game=Bids, first=Meets(), second="uct:playouts=20", executor=threads, games=4)
    assert not MEETING.broken


def test_a_player_that_draws_as_it_is_made_follows_the_seed(games):
    match = {"game": Bids, "first": lambda: Pick(place=np.random.randint(3)), "games": 20}
    assert games(**match, second=Pick()) == games(**match, second=Pick())


def test_the_callers_generators_are_put_back():
    random.seed(5)
    np.random.seed(5)
    play(first=draws_from_numpy, second=draws_from_random)
    with ThreadPoolExecutor(4) as threads:
        play(first=draws_from_numpy, second=draws_from_random, executor=threads, games=20)
    assert random.random() == random.Random(5).random()
    assert np.random.random() == np.random.RandomState(5).random()


def test_torch_is_seeded_from_when_a_player_imports_it_and_never_imported(games, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)  # so that the test leaves no fake behind
    del sys.modules["torch"]
    play()
    assert "torch" not in sys.modules
    first = games(first=draws_from_torch, second=Pick())
    generator = sys.modules["torch"].default_generator
    state = generator.get_state()
    assert games(first=draws_from_torch, second=Pick()) == first
    assert len(set(first)) == 4
    assert generator.get_state() == state
