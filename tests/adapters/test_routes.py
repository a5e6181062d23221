"""Which route is taken, move codes, and that no change to the rules is bypassed."""

import numba
import numpy as np
import pytest
from pettingzoo.utils import BaseWrapper, OrderEnforcingWrapper, TerminateIllegalWrapper

import mcps_envs
from mcps_adapters import Simulator
from mcps_adapters.hidden import gate
from mcps_adapters.hidden.secrets import Kind, Secret
from mcps_adapters.routes import RouteOptions, Router
from mcps_agents import MCPSAgent, StrongAgent, UCTAgent
from tests.adapters.toys import HookedNim, Nim, begun, stock

HexEnv = mcps_envs.GAMES["hex"]
TicTacToe = type(stock("tictactoe").unwrapped)

# In each, after these moves, the last action wins at once.
WINS_IN_ONE = {
    "hex": (lambda kind=HexEnv: kind(board_size=3), HexEnv, [0, 1, 3, 4], 6),
    "tictactoe": (lambda kind=TicTacToe: kind(), TicTacToe, [0, 3, 1, 4], 2),
}


def negate(env):
    for table in env.rewards, env._cumulative_rewards:
        table.update({agent: -reward for agent, reward in table.items()})


def by_wrapper(make, base, monkeypatch):
    class Misere(BaseWrapper):
        def step(self, action):
            super().step(action)
            negate(self.unwrapped)

    return OrderEnforcingWrapper(Misere(make()))


def by_last(make, base, monkeypatch):
    class Misere(BaseWrapper):
        def last(self, observe=True):
            observation, reward, *rest = self.env.last(observe)
            return observation, -reward, *rest

    return Misere(make())


def misere_step(step):
    def misere(env, action):
        step(env, action)
        negate(env)

    return misere


def by_subclass(make, base, monkeypatch):
    return make(type("Misere", (base,), {"step": misere_step(base.step)}))


def by_instance_patch(make, base, monkeypatch):
    env = make()
    env.step = misere_step(base.step).__get__(env)
    return env


def by_class_patch(make, base, monkeypatch):
    MCPSAgent(playouts=1).act(begun(make()))  # the class was trusted before
    monkeypatch.setattr(base, "step", misere_step(base.step))
    return make()


@pytest.mark.parametrize("game", WINS_IN_ONE)
@pytest.mark.parametrize(
    "change", [by_wrapper, by_last, by_subclass, by_instance_patch, by_class_patch]
)
def test_changed_rewards_are_not_bypassed(game, change, monkeypatch):
    make, base, moves, winning = WINS_IN_ONE[game]
    plain = UCTAgent(playouts=60, seed=0).search(begun(make(), moves))
    assert (plain.compiled, plain.direct.mean[winning]) == (True, 1)
    env = begun(change(make, base, monkeypatch), moves)
    result = UCTAgent(playouts=10, seed=0).search(env)
    assert (result.compiled, result.direct.mean[winning]) == (False, -1)
    for route in "compiled", "twin":
        with pytest.raises(ValueError, match=f"route='{route}' cannot be taken, as"):
            MCPSAgent(route=route).act(env)


@pytest.mark.parametrize("game", WINS_IN_ONE)
def test_changed_actions_are_not_bypassed(game):
    class Mirror(BaseWrapper):
        def observe(self, agent):
            return {"action_mask": super().observe(agent)["action_mask"][::-1]}

        def step(self, action):
            super().step(8 - action)

    make, _, moves, winning = WINS_IN_ONE[game]
    env = begun(Mirror(make()), [8 - move for move in moves])
    assert StrongAgent(playouts=100, seed=0).search(env).direct.mean[8 - winning] == 1


def test_state_that_a_subclass_adds_is_copied_though_inherited_hooks_miss_it():
    class Taxed(HexEnv):
        steps = 0

        def step(self, action):
            super().step(action)
            self.steps += 1
            self.rewards = dict.fromkeys(self.agents, self.steps)

    result = MCPSAgent(playouts=10, horizon=2).search(begun(Taxed(board_size=3), [0]))
    assert (result.route, result.value) == ("snapshot", 2 + 3)


def test_harmless_wrappers_and_subclasses_stay_compiled():
    class Labelled(HexEnv):
        def action_to_text(self, action):
            return f"#{action}"

    env = begun(OrderEnforcingWrapper(TerminateIllegalWrapper(Labelled(board_size=3), -1)), [0])
    assert MCPSAgent(playouts=5).search(env).route == "compiled"
    env.step(0)
    with pytest.raises(ValueError, match="game is over"):
        MCPSAgent(playouts=5).act(env)


@pytest.mark.parametrize("route", ["compiled", "hooks", "snapshot"])
def test_every_route_of_our_own_env_finds_the_same_win(route):
    env = begun(HexEnv(board_size=3), [0, 1, 3, 4])
    result = StrongAgent(playouts=100, seed=0, route=route).search(env)
    assert (result.route, result.action, env.moves) == (route, 6, (0, 1, 3, 4))


def test_a_python_coding_of_our_own_env_takes_its_hooks():
    env = begun(HexEnv(board_size=3, move_coding=lambda state, action: 0, num_move_codes=1))
    result = MCPSAgent(playouts=20).search(env)
    assert result.route == "hooks"
    assert result.amaf.count.tolist() == [20] * 9


class CodedNim(HookedNim):
    num_move_codes = 11

    def move_code(self, action):
        return self.stones - action


def stones_left(env, action):
    return env.unwrapped.stones - action


@pytest.mark.parametrize(
    ("kind", "options"),
    [(CodedNim, {}), (Nim, {"move_coding": stones_left, "num_move_codes": 11})],
)
def test_a_move_code_from_the_env_or_the_agent_is_used(kind, options):
    # The same player cannot leave 9 stones, or 8, after any other first move.
    result = StrongAgent(playouts=200, seed=0, **options).search(begun(kind(10)))
    assert np.array_equal(result.amaf.count[:2], result.visits[:2])


def test_by_default_a_code_is_the_action_and_counted_tells_repeats_apart():
    plain, ignored, counted = (
        MCPSAgent(playouts=100, exploration=5, seed=0, move_coding=coding).search(begun(kind(60)))
        for kind, coding in [(Nim, None), (CodedNim, "action"), (Nim, "counted")]
    )
    assert min(plain.amaf.count) > 95
    assert np.array_equal(plain.amaf.count, ignored.amaf.count)
    assert max(counted.amaf.count) < 85  # often the opponent is the first to play it


def test_a_code_out_of_range_is_refused():
    with pytest.raises(ValueError, match="num_move_codes"):
        MCPSAgent(move_coding=stones_left, num_move_codes=3).act(begun(Nim()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"route": "snapshots"}, "Did you mean 'snapshot'"),
        ({"move_coding": "cell"}, "Unknown move_coding"),
        ({"move_coding": numba.njit(stones_left)}, "give it to the env"),
        ({"num_move_codes": 5}, "goes with a move_coding"),
        ({"move_coding": stones_left, "num_move_codes": 0}, "num_move_codes"),
        ({"resample": True}, "must be a function"),
        ({"allow_peeking": "no"}, "true or false"),
        ({"route": "twin", "resample": print}, "runs no Python"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        MCPSAgent(**options)


def test_forcing_hooks_that_do_not_exist():
    with pytest.raises(ValueError, match="it has no clone_state"):
        MCPSAgent(route="hooks").act(begun(Nim()))


def test_each_route_before_the_one_taken_gives_its_reason():
    router = Router(RouteOptions(redraws=True))
    root, refusals = router.explain(begun(BaseWrapper(by_wrapper(*WINS_IN_ONE["hex"][:2], None))))
    assert (root.route, list(refusals)) == ("hooks", ["compiled", "twin", "openspiel"])
    assert refusals["compiled"].reason == "a wrapper could change its rules, from Misere inwards"


def test_a_new_detector_is_heard_on_every_route(monkeypatch):
    def detect(layer):
        yield Secret(Kind.STATE, "It", "a trapdoor")

    monkeypatch.setattr(gate, "DETECTORS", [detect])
    for env in HexEnv(board_size=3), TicTacToe(), HookedNim(), Nim():
        with pytest.raises(ValueError, match="it holds a trapdoor"):
            UCTAgent(playouts=2).act(begun(env))
        assert UCTAgent(playouts=2, allow_peeking=True).search(env).playouts == 2


def test_a_game_that_is_known_to_take_turns_may_call_itself_parallelizable():
    for env in HexEnv(board_size=3), TicTacToe():
        env.metadata = {**env.metadata, "is_parallelizable": True}
        assert UCTAgent(playouts=2).search(begun(env)).compiled


def test_a_secret_is_named_though_the_env_cannot_be_copied():
    env = begun(Nim())
    env.lines, env.resample_hidden = (line for line in ""), lambda agent, rng: None
    with pytest.raises(ValueError, match="hidden information"):
        Router(RouteOptions()).open(env)


class Countdown(Simulator):
    """The simulator of docs/your-env.md."""

    num_players, num_actions = 2, 3

    def __init__(self, stones):
        self.root = stones

    def restart(self, rng):
        self.stones, self.player = self.root, 0

    def legal_actions(self):
        return range(min(3, self.stones))

    def step(self, action):
        self.stones -= action + 1
        mover, self.player = self.player, 1 - self.player if self.stones else -1
        return None if self.stones else [1 - 2 * mover, 2 * mover - 1]


def test_a_simulator_of_ones_own():
    result = StrongAgent(playouts=500, seed=0).search(Countdown(7))
    assert (result.route, result.action) == ("custom", 2)


def test_the_users_functions_are_given_their_own_simulator():
    game, given = Countdown(30), set()

    def policy(simulator, legal, rng):
        given.add(simulator)
        return legal[-1]

    StrongAgent(playouts=5, playout_policy=policy).act(game)
    assert given == {game}
    coding = {"move_coding": lambda game, action: game.stones - action, "num_move_codes": 31}
    result = StrongAgent(playouts=100, seed=0, **coding).search(game)
    assert np.array_equal(result.amaf.count[:2], result.visits[:2])


def test_a_time_budget_ends_a_search_in_the_middle_of_a_playout():
    result = StrongAgent(seconds=0.05, clock="cpu").search(Countdown(1000))
    assert result.visits.sum() == result.playouts
    assert result.seconds < 0.2


@pytest.mark.parametrize("stones_when_faulty", [range(100), range(60, 100), range(20)])
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("legal_actions", [-1], "legal action"),
        ("legal_actions", [3], "legal action"),
        ("legal_actions", [0.0], "legal action"),
        ("legal_actions", [True, False, True], "legal action"),
        ("legal_actions", [], "no legal move"),
        ("move_code", -1, "move code"),
        ("move_code", 3, "move code"),
        ("step", [0, 0, 0], "2 rewards"),
        ("step", [np.inf, 0], "finite"),
        ("step", [1e300, 0], "finite"),
    ],
)
def test_nothing_unchecked_reaches_compiled_code(name, value, message, stones_when_faulty):
    def faulty(simulator, *arguments):
        right = getattr(Countdown, name)(simulator, *arguments)
        return value if simulator.stones in stones_when_faulty else right

    kind = type("Faulty", (Countdown,), {name: faulty, "num_move_codes": 3})
    with pytest.raises((TypeError, ValueError), match=message):
        MCPSAgent(playouts=5).act(kind(80))


@pytest.mark.parametrize("player", [-2, 2, None])
def test_a_simulator_with_no_such_player(player):
    class Faulty(Countdown):
        def step(self, action):
            self.player = player

    with pytest.raises((TypeError, ValueError), match="The player"):
        MCPSAgent().act(Faulty(5))
