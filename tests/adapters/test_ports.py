"""A user's port as the twin of their env."""

import copy
import threading

import gymnasium
import numpy as np
import pytest
from pettingzoo.utils import wrappers

from mcps_adapters.compiled.boards import Boards
from mcps_adapters.routes import RouteOptions, Router
from mcps_adapters.twins import comparison, ports
from mcps_adapters.twins.ports import register_twin
from mcps_agents import UCTAgent
from tests.adapters.test_cards import COIN_RULES, CoinEnv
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
    env = begun(Race(slip="mask"), [1, 2, 1])
    env.lock = threading.Lock()  # so that only the legal moves of the real env can be compared
    with pytest.raises(ValueError, match="differ on whether action 1 is legal"):
        UCTAgent(route="twin").act(env)
    register_twin(Race, RollsPort, read=read_race)
    with pytest.raises(ValueError, match="same players and actions"):
        route(Race())


class Misere(Race):
    """Its option is out of reach of any look at the env's own attributes."""

    def __init__(self, misere):
        super().__init__(goal=8)
        self.engine = {"misere": misere}

    def step(self, action):
        super().step(action)
        if action is not None and (self.engine["misere"] or self.slip):
            self.rewards = {agent: -reward for agent, reward in self.rewards.items()}


def test_a_port_stands_in_only_for_the_options_that_it_plays_like():
    register_twin(Misere, RacePort, read=read_race)
    assert route(Misere(False)) == "twin" and Boards.of(Misere(False), 1) is not None
    env = begun(Misere(True))
    with pytest.warns(UserWarning, match="its port plays another game: a move pays"):
        found = UCTAgent(solver=True, max_return=1, seed=0).search(env)
        assert Boards.of(Misere(True), 1) is None
        with pytest.raises(ValueError, match="route='twin' cannot be taken, as its port"):
            route(Misere(True), route="twin")
    truth = UCTAgent(solver=True, max_return=1, seed=0, route="snapshot").search(env)
    assert (found.route, found.action, found.value) == ("snapshot", truth.action, truth.value)
    assert env.left == 8


def test_a_port_that_cannot_be_compared_stands_in_only_if_the_user_vouches_for_it():
    env = Race()
    env.lock = threading.Lock()
    cannot_compare = pytest.warns(UserWarning, match="cannot be compared .* route='twin'")
    with cannot_compare, pytest.raises(ValueError, match="cannot be copied"):
        route(env)
    assert route(env, route="twin") == "twin"


def test_an_env_is_compared_once_and_again_when_an_option_changes(monkeypatch):
    register_twin(Misere, RacePort, read=read_race)
    env, router, steps = begun(Misere(False)), Router(RouteOptions()), []
    assert router.open(env).route == "twin"
    step = comparison.AECSimulator.step
    monkeypatch.setattr(comparison.AECSimulator, "step", lambda *a: steps.append(0) or step(*a))
    env.step(0)
    assert router.open(env).route == "twin" and not steps
    assert route(Misere(False)) == "twin" and 0 < len(steps) <= 3 * 8  # as for each game of a match
    env.slip = "misere"
    with pytest.warns(UserWarning, match="another game"):
        assert router.open(env).route == "snapshot"


class Late(Misere):
    reverse = False  # a default, so a new env has no such attribute of its own

    def step(self, action):
        self.slip = self.reverse
        super().step(action)

    def move_code(self, action):
        return action


@pytest.mark.parametrize(
    "change", [lambda env: env.engine.update(misere=True), lambda env: setattr(env, "reverse", 1)]
)
def test_an_option_in_a_dict_or_a_new_attribute_is_noticed_after_the_first_move(change):
    register_twin(Late, RacePort, read=read_race)
    env, router = begun(Late(False)), Router(RouteOptions())
    assert router.open(env).route == "twin" and Boards.of(Late(False), 1) is not None
    change(env)
    with pytest.warns(UserWarning, match="another game"):
        assert router.open(env).route == "snapshot"


@pytest.mark.filterwarnings("ignore:Rolls runs in Python")
@pytest.mark.parametrize(("faces", "taken"), [(4, "twin"), (1, "snapshot"), (6, "snapshot")])
def test_a_port_with_chance_must_have_the_envs_odds(faces, taken):
    register_twin(Rolls, RollsPort, read=lambda env, state: setattr(state, "left", env.left))
    assert route(Rolls(faces)) == taken


class Shared(Race):
    """Its copies move the real game, unless hooks bring that back."""

    pile = [0]  # noqa: RUF012
    left = property(lambda env: env.pile[0], lambda env, n: env.pile.__setitem__(0, n))


class SharedWithHooks(Shared):
    def clone_state(self):
        return self.left, copy.deepcopy(vars(self))

    def restore_state(self, state):
        self.left, self.__dict__ = state


def test_the_comparison_leaves_the_real_env_as_it_was():
    for kind in Shared, SharedWithHooks:
        register_twin(kind, RacePort, read=read_race)
    env = begun(SharedWithHooks(), [1])
    assert (Router(RouteOptions()).open(env).route, env.left) == ("twin", 18)
    env = begun(Shared(), [1])
    assert (Router(RouteOptions()).open(env).route, env.left) == ("twin", 18)


def test_only_the_first_of_many_like_envs_with_hooks_is_compared_at_length(monkeypatch):
    register_twin(SharedWithHooks, RacePort, read=read_race)
    steps, step, counts = [], comparison.AECSimulator.step, []
    monkeypatch.setattr(comparison.AECSimulator, "step", lambda *a: steps.append(0) or step(*a))
    for goal in 20, 20, 9:
        steps.clear()
        assert route(SharedWithHooks(goal)) == "twin"
        counts.append(len(steps))
    assert counts[1] <= 3 * 20 and min(counts[0], counts[2]) >= 1_000


class DealtCoin(CoinEnv):
    def deal(self, state, rng):
        state.coin = rng.integers(2)


@pytest.mark.parametrize(
    ("rules", "secret"),
    [(COIN_RULES, "resample_hidden of its port"), (COIN_RULES.in_the_open, "a deal that")],
)
def test_an_env_whose_port_hides_something_is_not_searched_in_the_open(rules, secret):
    register_twin(Variant, lambda env: DealtCoin(rules), read=read_race)
    with pytest.raises(ValueError, match=f"Variant has hidden information: .*{secret}"):
        route(OwnWrapper(Variant()))


def test_an_env_that_its_port_cannot_be_made_for_can_still_be_copied():
    register_twin(Race, lambda env: {20: RacePort}[env.goal](), read=read_race)
    assert route(Variant(goal=9)) == route(Race(goal=9), route="snapshot") == "snapshot"


@pytest.mark.parametrize(
    ("env_class", "port", "read"),
    [(Race(), RacePort, read_race), (Race, Race, read_race), (Race, RacePort, None)],
)
def test_bad_arguments(env_class, port, read):
    with pytest.raises(TypeError):
        register_twin(env_class, port, read=read)
