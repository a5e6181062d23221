"""Two players who share one Gymnasium env."""

import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.test import api_test, parallel_api_test

from mcps_adapters import EnvError, MoveAtOnce, TakeTurns, legal_actions
from mcps_agents import make_agent, play_match
from tests.adapters.toys import begun


class Pile(gymnasium.Env):
    """Take one to three stones; the last stone wins. The winning move leaves a multiple of four."""

    action_space, observation_space = spaces.Discrete(3, start=1), spaces.Discrete(99)

    def __init__(self, stones=10, pays="mover", first=1, name="current_player", place="attribute"):
        self.settings = stones, first
        self.pays, self.name, self.place = pays, name, place

    def reset(self, *, seed=None, options=None):
        self.stones, self.side = self.settings
        return self.show()

    def action_masks(self):
        return np.arange(1, 4) <= self.stones

    def step(self, action):
        assert 1 <= action <= self.stones
        self.stones -= int(action)
        reward = (self.stones == 0) * (1 if self.pays in ("mover", self.side) else -1)
        self.side = 3 - self.side
        observation, info = self.show()
        return observation, reward, self.stones == 0, False, info

    def show(self):
        shown = {self.name: np.int64(self.side)}
        if self.place == "attribute":
            vars(self).update(shown)
        stones = np.int64(self.stones)
        observation = {**shown, "stones": stones} if self.place == "observation" else stones
        return observation, shown if self.place == "info" else {}


PLACES = ["attribute", "observation", "info"]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", ["current_player", "_to_play", "turn"])
def test_an_agent_asks_who_moves(name, place):
    with pytest.raises(EnvError, match=rf"TakeTurns\(env, who_moves='{name}'"):
        make_agent("strong:playouts=50,seed=0").act(begun(Pile(20, name=name, place=place)))


@pytest.mark.parametrize("place", PLACES)
def test_a_match_asks_who_moves_though_nobody_plans(place):
    with pytest.raises(EnvError, match="who_moves='current_player'"):
        play_match(lambda: Pile(place=place), "random", "random", games=2, workers=0)


def test_it_is_noticed_where_few_moves_pass_the_turn():
    class Picky(Pile):
        action_space, action_masks = spaces.Discrete(500), None

        def step(self, action):
            return super().step(1) if action == 7 else (0, 0, False, False, {})

    with pytest.raises(EnvError, match="who_moves"):
        make_agent("uct:playouts=600,horizon=2,seed=0").act(begun(Picky()))


class WithOpponent(gymnasium.Wrapper):
    def step(self, action):
        result = self.env.step(action)
        return result if result[2] else self.env.step(1)


class Counting(Pile):
    def show(self):
        self.turn, self.side = self.settings[0] - self.stones, 1
        return 0, {}


def alone():
    env = Pile()
    env.one_player = True
    return env


@pytest.mark.parametrize("make", [lambda: WithOpponent(Pile(pays=1)), Counting, alone])
def test_an_env_for_one_is_not_taken_for_two(make):
    assert play_match(make, "uct:playouts=30", "random", games=2, workers=0).games == 2


@pytest.mark.parametrize("first", [1, 2])
@pytest.mark.parametrize("pays", ["mover", 1, 2])
@pytest.mark.parametrize("place", PLACES)
def test_both_seats_play_to_win(place, pays, first):
    env = TakeTurns(Pile(10, pays, first, place=place), "current_player", pays)
    agent = make_agent("strong:playouts=600,seed=0")
    assert agent.act(begun(env)) == 2
    assert agent.act(begun(env, [3])) == 3 and env.agent_selection == "player_1"
    assert legal_actions(begun(env, [3, 3, 2])).tolist() == [1, 2]
    assert begun(env, [3, 3, 2, 2]).rewards == {"player_0": -1, "player_1": 1}


def test_a_player_may_move_twice_and_a_function_can_say_so():
    class Twice(Pile):
        def step(self, action):
            mover, result = self.side, super().step(action)
            self.side = mover if action == 3 else self.side
            return result

    env = begun(TakeTurns(Twice(4), lambda env: env.side, "mover"))
    assert make_agent("strong:playouts=200,seed=0").act(env) == 3


def test_a_game_is_named_with_who_moves():
    game = f"{__name__}:Pile:stones=6,pays=2,who_moves=current_player,reward_to=2"
    result = play_match(game, "alphabeta:depth=6", "alphabeta:depth=5", games=2, workers=0)
    assert (result.by_seat["first"]["wins"], result.by_seat["second"]["losses"]) == (1, 1)


def test_the_hooks_of_the_shared_env_are_used():
    class Locked(Pile):
        def clone_state(self):
            return self.stones, self.side

        def restore_state(self, state):
            self.stones, self.side = state

    inner = Locked(6, place="info")
    inner.lock = threading.Lock()
    env = begun(TakeTurns(inner, "current_player", "mover"))
    result = make_agent("strong:playouts=200,seed=0").search(env)
    assert (result.route, result.action, inner.stones) == ("hooks", 2, 6)


@pytest.mark.filterwarnings("ignore")
def test_it_is_a_sound_aec_env():
    class FromZero(Pile):
        action_space = spaces.Discrete(3)

        def action_masks(self):
            return super().action_masks().astype(np.int8)

        def step(self, action):
            return super().step(action + 1)

    api_test(TakeTurns(FromZero(), "current_player", "mover"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["current_player"], "Say whose reward"),
        ([1, "mover"], "a name or a function"),
        (["player", "mover"], "no key of the observation"),
        (["current_player", 0], r"one of \[1, 2\], not 0"),
        (["stones", "mover"], "seats two players"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises((TypeError, EnvError), match=message):
        begun(TakeTurns(Pile(), *arguments), [1, 1])


class Line(gymnasium.Env):
    """Two sides fill a row of cells. Nothing in it is named for them."""

    action_space, observation_space = spaces.Discrete(9), spaces.Discrete(1)

    def __init__(self, kind):
        self.kind = kind

    def reset(self, *, seed=None, options=None):
        self.cells, self.planes = [None] * 9, np.zeros((2, 9), int)
        self.view, self.free = np.zeros(9, int), np.ones(9, bool)
        self.logic = {"v": "x"} if self.kind == "labelled" else {}
        return 0, {}

    def action_masks(self):
        return self.free

    def step(self, action):
        side, self.free[action] = int(self.free.sum()) % 2, False
        if self.kind in ("labelled", "counted", "solitaire"):
            self.cells[action] = "x" if side or self.kind == "solitaire" else "o"
        if self.kind == "labelled":
            self.logic["v"] = "xo"[side]
        self.planes[side, action] = self.kind == "planes"
        self.view[action] = self.kind == "flipped"
        self.view *= -1
        self.blinks = bool(side)
        return 0, 0, not self.free.any(), False, {}


@pytest.mark.parametrize("kind", ["labelled", "counted", "planes", "flipped"])
def test_two_sides_show_in_the_pieces_on_a_board(kind):
    who = "'logic.v'" if kind == "labelled" else "lambda"
    with pytest.raises(EnvError, match=f"two sides in turn.*who_moves={who}"):
        make_agent("uct:playouts=9").act(begun(Line(kind)))


def test_the_advice_on_a_label_inside_an_attribute_works():
    env = begun(TakeTurns(Line("labelled"), "logic.v", "mover"), [0])
    assert env.agent_selection == "player_1"


def test_a_flag_that_blinks_in_a_solitaire_is_no_second_player():
    env = begun(Line("solitaire"))
    env.blinks = False
    assert make_agent("uct:playouts=9").act(env) in range(9)


def test_two_sides_show_in_who_gets_the_last_reward():
    class Unnamed(Pile):
        side = property(lambda env: env.k, lambda env, side: setattr(env, "k", side))

    with pytest.raises(EnvError, match=r"sign of the last reward.*who_moves='k'"):
        make_agent("uct:playouts=9").act(begun(Unnamed(pays=1, name="k")))


class Throws(gymnasium.Env):
    """Both call a number. Between opponents the higher wins, and a team gains the sum."""

    action_space, observation_space = spaces.MultiDiscrete([3, 3]), spaces.Discrete(1)

    def __init__(self, pays="difference", mask=None):
        self.pays, self.info = pays, {} if mask is None else {"action_mask": mask}

    def reset(self, *, seed=None, options=None):
        self.p1_call, self.p2_call, self.place = 0, 0, [0, 0]
        if self.pays == "in pairs":
            self.wins = [0, 0]
        return 0, self.info

    def step(self, action):
        one, other = map(int, action)
        if self.pays in ("cell", "in pairs"):
            self.place = [one, other]
        else:
            self.p1_call, self.p2_call = one, other
        rewards = {"difference": one - other, "each": (one - other, other - one), "late": 0}
        rewards |= {"in pairs": 0, "sum": one + other, "cell": float((one, other) == (2, 1))}
        return 0, rewards[self.pays], True, False, self.info


@pytest.mark.parametrize(
    ("pays", "evidence"),
    [
        ("difference", "negates"),
        ("each", "the other loses"),
        ("late", "steers its p1_call"),
        ("in pairs", "steers its place"),
    ],
)
def test_an_agent_notices_opponents_who_move_at_once(pays, evidence):
    with pytest.raises(EnvError, match=f"{evidence}.*MoveAtOnce"):
        make_agent("uct:playouts=50").act(begun(Throws(pays)))


@pytest.mark.parametrize(("pays", "best"), [("sum", [2, 2]), ("cell", [2, 1])])
def test_a_team_or_a_row_and_a_column_are_no_opponents(pays, best):
    assert make_agent("uct:playouts=50,seed=0").act(begun(Throws(pays))).tolist() == best


@pytest.mark.parametrize(
    ("pays", "reward_to", "best"), [("difference", 0, 2), ("difference", 1, 0), ("each", None, 2)]
)
def test_opponents_who_move_at_once_both_play_to_win(pays, reward_to, best):
    env, agent = (
        begun(MoveAtOnce(Throws(pays), reward_to)),
        make_agent("strong:playouts=400,seed=0"),
    )
    for player in env.agents:
        assert agent.search(env, player=player).policy.argmax() == best


def test_a_match_of_opponents_who_move_at_once_keeps_to_their_masks():
    def game():
        return MoveAtOnce(Throws(mask=np.int8([1, 0, 0, 0, 1, 1])), 0)

    result = play_match(game, "random", "uct:playouts=20", games=4, workers=0)
    assert (result.by_seat["first"]["losses"], result.by_seat["second"]["wins"]) == (2, 2)
    named = f"{__name__}:Throws:who_moves=both,reward_to=0"
    assert play_match(named, "random", "random", games=2, workers=0).games == 2


@pytest.mark.filterwarnings("ignore")
def test_it_is_a_sound_parallel_env():
    parallel_api_test(MoveAtOnce(Throws(), 0))
    with pytest.raises(EnvError, match="Say whose reward"):
        begun(MoveAtOnce(Throws()), [{"player_0": 0, "player_1": 0}])
