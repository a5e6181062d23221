"""A user's port as the twin of their env."""

import gymnasium
import numpy as np
import pytest
from pettingzoo.utils import wrappers

from mcps_adapters.compiled.boards import Boards
from mcps_adapters.routes import RouteOptions, Router
from mcps_adapters.twins import ports
from mcps_adapters.twins.ports import register_twin
from mcps_agents import UCTAgent
from tests.adapters.toys import begun
from tests.cli.ported import Race, RacePort, Rolls, RollsPort, read_race


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(ports, "_PORTS", {})
    register_twin(Race, RacePort, read=read_race)


def route(env, **options):
    return Router(RouteOptions(redraws=True, **options)).open(begun(env)).route


def test_the_twin_proves_what_a_snapshot_proves_from_the_middle_of_a_game():
    env = begun(wrappers.OrderEnforcingWrapper(Race(goal=12)), [2, 0, 1])
    twin, snapshot = (
        UCTAgent(solver=True, max_return=1, seed=0, route=name).search(env)
        for name in ("auto", "snapshot")
    )
    assert (twin.route, twin.compiled, twin.proven, snapshot.proven) == ("twin", True, True, True)
    assert (twin.action, twin.value, env.unwrapped.left) == (snapshot.action, snapshot.value, 6)


class Variant(Race):
    pass


class OwnWrapper(wrappers.BaseWrapper):
    pass


class Secretive(Race):
    def resample_hidden(self, agent, rng):
        pass


def test_what_could_change_the_rules_or_show_a_secret_is_left_to_python():
    patched = Race()
    patched.slips = lambda kind: False
    register_twin(Secretive, RacePort, read=read_race)
    for env in Variant(), patched, OwnWrapper(Race()), Secretive():
        assert route(env) == "snapshot"
    with pytest.raises(ValueError, match="the method slips of its Race has been replaced"):
        route(patched, route="twin")


def test_a_method_that_is_replaced_on_the_class_turns_the_twin_off(monkeypatch):
    register_twin(Race, RacePort, read=read_race)
    assert route(Race()) == "twin"
    monkeypatch.setattr(Race, "slips", lambda self, kind: False)
    assert route(Race()) == "snapshot"


def test_a_gymnasium_env_keeps_its_twin_under_harmless_wrappers_only():
    register_twin(Rolls, lambda env: RollsPort(), read=lambda env, s: setattr(s, "left", env.left))
    assert route(gymnasium.wrappers.RecordEpisodeStatistics(Rolls())) == "twin"
    assert route(gymnasium.wrappers.TimeLimit(Rolls(), 5)) == "snapshot"


def test_many_games_at_once_begin_as_the_env_does():
    boards = Boards.of(Race(goal=9), 2)
    boards.reset([0, 1], [0, 1])
    boards.step([0, 2])
    assert np.array_equal(boards.observe(), [[8, 0], [6, 2]])


def test_a_twin_that_disagrees_is_refused():
    with pytest.raises(ValueError, match="differ on whether action 1 is legal"):
        UCTAgent().act(begun(Race(slip="mask"), [1, 2, 1]))
    register_twin(Race, RollsPort, read=read_race)
    with pytest.raises(ValueError, match="same players and actions"):
        route(Race())


@pytest.mark.parametrize(
    ("env_class", "port", "read"),
    [(Race(), RacePort, read_race), (Race, Race, read_race), (Race, RacePort, None)],
)
def test_bad_arguments(env_class, port, read):
    with pytest.raises(TypeError):
        register_twin(env_class, port, read=read)
