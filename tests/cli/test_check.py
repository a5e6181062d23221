"""`mcps check`, on ports whose envs differ from them in known ways."""

import ast
import dataclasses
import re

import numba
import numpy as np
import pytest

from mcps_adapters.twins import ports
from mcps_agents.checking import route
from mcps_agents.checking.report import Check, Failed
from mcps_envs import GAME_OVER, GameEnv, new_state
from tests.cli.ported import Race, RacePort, Rolls, RollsPort, read_race


@pytest.fixture(autouse=True)
def no_twins(monkeypatch):
    monkeypatch.setattr(ports, "_PORTS", {})
    monkeypatch.setattr(route, "_SECONDS", 0.01)


@pytest.fixture(autouse=True)
def compile_once(monkeypatch, compiled={}):  # noqa: B006
    """Watched rules are not cached on disk, so the tests share them."""
    from mcps_agents.checking import report, sides

    def rules_side(game, observes):
        methods = type(game).planes, type(game).deal  # a side calls these on its first game
        key = game.compiled_start().rules, methods, observes, game._start.tobytes()
        if key not in compiled:
            compiled[key] = sides.RulesSide(game, observes)
        side = compiled[key]
        side.read, side.name, side.changed_by_read = None, type(game).__name__, set()
        return side

    monkeypatch.setattr(report, "RulesSide", rules_side)


def check(game, against=None, games=30):
    said = []
    Check(make=game, games=games, max_moves=50, seed=0, observes=True, say=said.append).run(against)
    return "\n".join(said)


def test_the_command_passes_a_true_port_and_names_both_routes(mcps):
    line = "check tests.cli.ported:RacePort --agent uct --games 9 --against tests.cli.ported:Race"
    printed = mcps(line)
    assert "RacePort agrees with Race: 9 games" in printed and "Warning" not in printed
    assert re.search(r"RacePort takes the route 'compiled', at [\d,]+ playouts", printed)
    assert re.search(
        r"Race takes the route 'snapshot'.*\n  Not 'compiled', as it is no Ga", printed
    )
    assert mcps(f"{line}:goal=9").startswith("Failed: Player 0's observation at [0] is 20")


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ("mover", "The mover is player 1 in RacePort, and 0 in Race"),
        ("mask", r"Action \d is illegal in RacePort, and legal in Race"),
        ("reward", r"The rewards are \[0.0, 0.0\] in RacePort, and \[1.0, 0.0\] in Race"),
        ("ending", "The game goes on in RacePort, and is over in Race"),
        ("observation", r"observation at \[0\] is 13 in RacePort, and 14 in Race"),
        ("error", r"ported.py, line \d+, in step: KeyError"),
    ],
)
def test_a_difference_is_named_with_a_shortest_game(slip, message):
    with pytest.raises(Failed, match=message) as caught:
        check(RacePort, Race(slip=slip))
    actions = ast.literal_eval(re.search(r"actions (\[.*\])", str(caught.value))[1])
    assert len(actions) == 3 and sum(actions) + 3 == 7


def test_an_error_that_passes_through_no_line_of_the_users_has_its_type():
    env = Race()
    env.step = {}.__getitem__
    with pytest.raises(Failed, match=r"^KeyError: \d"):
        check(lambda: env)


def test_chance_agrees_if_the_port_can_do_what_the_env_did_and_about_as_often():
    assert "Warning" not in check(RollsPort, Rolls())
    assert "the odds seem to differ. A game's length" in check(RollsPort, Rolls(faces=1))
    with pytest.raises(Failed, match=r"(?s)None of 5,000 draws.*actions \[1\]"):
        check(RollsPort, Rolls(faces=9))


def test_a_twin_is_read_at_every_move():
    ports.register_twin(Race, RacePort, read=read_race)
    assert "A twin read at any move agrees" in check(RacePort, Race())
    ports.register_twin(Race, RacePort, read=lambda env, state: None)
    with pytest.raises(Failed, match="in its twin"):
        check(RacePort, Race())


def test_the_twin_is_checked_with_the_options_that_agents_will_get():
    def read(env, state):  # it counts on the port's own goal
        state.left, state.before = state.left - (env.goal - env.left), env.before

    ports.register_twin(Race, RacePort, read=read)
    with pytest.raises(Failed, match="is 20 in its twin, and 9 in Race"):
        check(lambda: RacePort(goal=9), Race(goal=9))


class CountedRolls(Rolls):
    def step(self, action):
        self.turn = getattr(self, "turn", 0) + 1
        return super().step(action)


class ForgetfulPort(RollsPort):
    def __init__(self):
        start = new_state(1, left=np.int64, turn=np.int64)
        GameEnv.__init__(self, self.rules, start, 2, Rolls.observation_space, {})


def test_a_field_that_only_read_changes_is_named():
    def read(env, state):
        state.left, state.turn = env.left, getattr(env, "turn", 0)

    ports.register_twin(CountedRolls, ForgetfulPort, read=read)
    said = check(ForgetfulPort, CountedRolls())
    assert "the field turn changes in the env, but never in play()" in said
    assert "the field left" not in said


def divide(state, player, planes):
    planes[0] = 20 // state.left


def stretch(state, player, planes):
    planes[:] = np.zeros(3, np.int8)


@pytest.mark.parametrize(("observe", "cause"), [(divide, "ZeroDivision"), (stretch, "cannot")])
def test_an_error_that_numba_raises_names_the_users_function(observe, cause):
    class Port(RacePort):
        rules = dataclasses.replace(RacePort.rules, observe=observe)

    with pytest.raises(Failed, match=rf"test_check.py, line \d+, in {observe.__name__}: {cause}"):
        check(Port)


class Misshapen(RacePort):
    def planes(self, state, player):
        return np.zeros(3, np.int8)


class Forgetful(RacePort):
    def deal(self, state, rng):
        state.left = np.random.default_rng().integers(5, 30)


@pytest.mark.filterwarnings("ignore:planes")
@pytest.mark.parametrize(
    ("game", "message"),
    [(Misshapen, r"shape \(3,\), not \(2,\)"), (Forgetful, "in its replay")],
)
def test_a_game_alone(game, message):
    with pytest.raises(Failed, match=message):
        check(game)


@numba.njit
def pay(rewards, player, amount):  # with no index checks of its own
    rewards[player] = amount


def careless_play(state, action):
    state.left, state.player = state.left - 1, GAME_OVER
    pay(state.rewards, state.player if action < 2 else 2, 1 + action)


class Careless(RacePort):
    rules = dataclasses.replace(RacePort.rules, play=careless_play, observe=None)


def test_slips_that_a_search_would_not_name():
    said, causes = [], set()
    for seed in range(12):
        steps = Check(
            make=Careless, games=1, max_moves=9, seed=seed, observes=False, say=said.append
        )
        try:
            steps.run(None)
        except Failed as failure:
            causes.add(str(failure).splitlines()[0].rpartition(": ")[2])
    assert causes == {
        "An index is out of bounds.",
        "A player wins or loses 2, but max_return is 1.",
    }
    assert re.search(r"Warning: .*test_check.py, line \d+, in pay: The index -1 counts", said[-1])
