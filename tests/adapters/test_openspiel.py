"""OpenSpiel's states, games and bots."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

from mcps_adapters.openspiel import histories, route, worlds
from mcps_adapters.openspiel.states import view_of
from mcps_adapters.python.game import SteppedGame
from mcps_agents import make_agent, play_match
from mcps_agents.play.games import make_game
from mcps_agents.specs import load
from tests.adapters.lookalikes import lookalike, movers, play, random_state, settle

pyspiel = pytest.importorskip("pyspiel")
QUICK = {"games": 2, "workers": 0, "progress": False}


def state_of(name, *actions):
    state = pyspiel.load_game(name).new_initial_state()
    for action in actions:
        state.apply_action(action)
    return state


def test_it_proves_nim_as_bouton_does():
    state = state_of("nim(pile_sizes=1;2;4,is_misere=false)")
    result = make_agent("strong", playouts=20_000, seed=0).search(state)
    assert (result.route, result.proven, result.value) == ("openspiel", True, 1)
    assert state.history() == [] and str(state.child(result.action)).endswith("1 2 3")


@pytest.mark.parametrize("name", ["mancala", "pig(winscore=10)", "cliff_walking(horizon=8)"])
def test_the_quick_driver_searches_as_the_plain_one(name, monkeypatch):
    state = random_state(pyspiel.load_game(name), 2, 0)
    quick = make_agent("strong", playouts=200, seed=0).search(state)
    monkeypatch.setattr(route, "SpielGame", SteppedGame)
    plain = make_agent("strong", playouts=200, seed=0).search(state)
    for part in "direct", "amaf", "permutation":
        own, other = getattr(quick, part), getattr(plain, part)
        np.testing.assert_array_equal([own.count, own.mean], [other.count, other.mean])


@pytest.mark.parametrize(
    "name", ["kuhn_poker(players=3)", "goofspiel(num_cards=3)", "catch", "matrix_pd", "sheriff"]
)
def test_it_plays_legally_to_the_end(name):
    agent, rng = make_agent("strong", playouts=10, seed=0), random.Random(0)
    state = settle(state_of(name), rng)
    while not state.is_terminal():
        play(state, lambda player: agent.act(state, player=player), rng)
    assert state.history()


@pytest.mark.parametrize(
    ("name", "moves"), [("leduc_poker", 3), ("liars_dice", 2), ("phantom_ttt", 3), ("hearts", 13)]
)
def test_states_that_look_the_same_get_the_same_search(name, moves):
    state = random_state(pyspiel.load_game(name), moves, moves)
    other = lookalike(state, movers(state)[0], 0)
    honest = [make_agent("strong:playouts=60,seed=0").search(s).direct for s in (state, other)]
    assert other.history() != state.history()
    np.testing.assert_array_equal(*([each.count, each.mean] for each in honest))


@pytest.mark.parametrize(
    "name",
    [
        *("hearts", "hearts(pass_cards=false,qs_breaks_hearts=false,can_lead_any_club=true)"),
        *("bargaining", "bridge(use_double_dummy_result=false)", "universal_poker"),
        "universal_poker(numPlayers=3,blind=100 100 0,stack=900 900 900,numHoleCards=2)",
        *("kuhn_poker(players=3)", "leduc_poker(players=3)"),
    ],
)
def test_each_redraw_of_a_whole_game_has_a_legal_history(name):
    game, rng = pyspiel.load_game(name), np.random.default_rng(0)
    seen = view_of(game)
    for seed in range(3):
        state = settle(game.new_initial_state(), dice := random.Random(seed))
        while not state.is_terminal():
            world = worlds.worlds_of(state, state.current_player())(rng)
            assert seen(world, state.current_player()) == seen(state, state.current_player())
            again = game.new_initial_state()
            for action in world.history():
                assert action in (
                    dict(again.chance_outcomes())
                    if again.is_chance_node()
                    else again.legal_actions()
                )
                again.apply_action(action)
            assert str(again) == str(world)
            play(state, lambda player: dice.choice(state.legal_actions()), dice)  # noqa: B023


def test_universal_poker_deals_evenly_from_the_cards_that_the_mover_has_not_seen():
    state = state_of("universal_poker", 3, 7, 1, 1, 20)  # two hands, two checks and the board
    draw, rng = worlds.worlds_of(state, 0), np.random.default_rng(0)
    drawn = Counter(draw(rng).history()[1] for _ in range(2_200))
    assert drawn.keys() == {*range(24)} - {3, 20}
    assert all(65 < count < 135 for count in drawn.values())


def test_hearts_deals_evenly_among_the_hands_that_the_tricks_allow():
    state = random_state(game := pyspiel.load_game("hearts(pass_cards=false)"), 44, 1)
    mover, history, possible = state.current_player(), state.history(), set()

    def hands(history):
        return tuple(frozenset(history[1 + player : 53 : 4]) for player in range(4))

    hidden = [
        at for at in range(1, 53) if (at - 1) % 4 != mover and history[at] not in history[53:]
    ]
    for cards in itertools.permutations([history[at] for at in hidden]):
        other, world = (
            dict(enumerate(history)) | dict(zip(hidden, cards, strict=True)),
            game.new_initial_state(),
        )
        if all(a in world.legal_actions() and not world.apply_action(a) for a in other.values()):
            possible.add(hands(world.history()))
    draw, rng = worlds.worlds_of(state, mover), np.random.default_rng(0)
    drawn = Counter(hands(draw(rng).history()) for _ in range(60 * len(possible)))
    assert drawn.keys() == possible and 1 < len(possible) < 90  # of 6! / 2!^3 deals
    assert all(30 < count < 90 for count in drawn.values())


def test_the_filter_weighs_the_deals_that_are_possible():
    state = state_of("kuhn_poker(players=3)", 2, 0, 3, 0)  # three cards, and a pass
    sampler = histories.Filter(state.get_game(), 1, random.Random(0).random, 10_000)
    weights = Counter()
    for world, weight in sampler.run(histories.recall(state, 1)):
        weights[tuple(world.history())] += weight
    expected = {(a, 0, b, 0): 1 / 6 for a, b in itertools.permutations([1, 2, 3], 2)}
    assert weights == pytest.approx(expected)


def test_it_defects_in_the_prisoners_dilemma():
    state = state_of("matrix_pd")
    action = make_agent("strong:playouts=300,seed=0").search(state, player=1).visits.argmax()
    assert state.action_to_string(1, action) == "Defect"


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (lambda: state_of("kuhn_poker"), "Chance is to move"),
        (lambda: state_of("tic_tac_toe", 0, 3, 1, 4, 2), "game is over"),
        (lambda: state_of("matrix_rps"), "give player="),
        (lambda: state_of("mfg_garnet"), "mean-field"),
        (lambda: random_state(pyspiel.load_game("negotiation"), 0, 0), "own random generator"),
        (lambda: random_state(pyspiel.load_game("bridge"), 0, 0), "use_double_dummy_result"),
        (lambda: random_state(pyspiel.load_game("skat"), 0, 0), "trial moves"),
    ],
)
def test_refusals_give_their_reason(state, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_agent("strong").act(state())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("openspiel:breakthru", "Did you mean 'breakthrough'"),
        ("openspiel:breakthrough:row=6", "Did you mean 'rows'"),
        ("openspiel:breakthrough:rows=-1", "cannot play"),
    ],
)
def test_a_bad_name_or_parameter_is_named(name, message):
    with pytest.raises(ValueError, match=message):
        make_game(name)


def test_shimmys_wrapper_is_searched_through_its_state():
    shimmy = pytest.importorskip("shimmy")
    env = shimmy.OpenSpielCompatibilityV0(game_name="tic_tac_toe")
    env.reset(seed=0)
    for action in 0, 3, 1, 4:
        env.step(action)
    for text in "strong", "mcps", "uct:allow_peeking=true":
        result = make_agent(text, playouts=100, seed=0).search(env)
        assert (result.route, result.action) == ("openspiel", 2)


@pytest.mark.parametrize(
    ("game", "bot"),
    [("connect_four", "mcts:playouts=5"), ("kuhn_poker", "ismcts:playouts=5"), ("nim", "random")],
)
def test_its_bots_play_matches(game, bot):
    result = play_match(f"openspiel:{game}", "strong:playouts=200", f"openspiel:{bot}", **QUICK)
    assert not any(player.forfeits for player in result.players)
    assert result.score == 1 or game == "kuhn_poker"


class Follower(pyspiel.Bot):
    """Keeps its own count of the moves, as a bot with a tree would."""

    def __init__(self):
        pyspiel.Bot.__init__(self)

    def restart(self):
        self.moves = []

    def inform_action(self, state, player, action):
        self.moves.append(action)

    def step(self, state):
        assert self.moves == state.history()
        self.moves.append(state.legal_actions()[0])
        return self.moves[-1]


@pytest.mark.parametrize("openings", [0, 3])
def test_a_users_bot_hears_of_every_move(openings):
    game = "openspiel:pig:winscore=20"
    result = play_match(game, Follower, "random", openings=openings, **QUICK)
    assert not any(player.forfeits for player in result.players)


class Forcible(Follower):
    """Expects the moves of an opening in its seat by `force_action`, as `spiel_bots.h` says."""

    def __init__(self, player_id):
        super().__init__()
        self.seat = player_id

    def provides_force_action(self):
        return True

    def force_action(self, state, action):
        assert state.current_player() == self.seat
        self.moves.append(action)

    def inform_action(self, state, player, action):
        assert player == state.current_player() != self.seat
        self.moves.append(action)


class Restartable(Forcible):
    def provides_force_action(self):
        return False

    def restart_at(self, state):
        self.moves = state.history()


def stateful(game, player_id, seed):
    """OpenSpiel's own test bot, which raises if its copy of the state is not the game's."""
    return pyspiel.make_stateful_random_bot(game, player_id, seed)


UNIFORM = "open_spiel.python.bots.uniform_random:UniformRandomBot"


@pytest.mark.parametrize("bot", [UNIFORM, Forcible, Restartable, stateful])
@pytest.mark.parametrize("openings", [0, 3])
@pytest.mark.parametrize("game", ["tic_tac_toe", "pig:players=3,winscore=20"])
def test_a_bot_is_told_its_seat_and_its_opening(bot, game, openings):
    result = play_match(f"openspiel:{game}", bot, "random", openings=openings, **QUICK)
    assert not any(player.forfeits for player in result.players)


@pytest.mark.parametrize("game", ["goofspiel:players=3,num_cards=3", "negotiation"])
def test_a_bot_plays_joint_moves_and_unlisted_chance(game):
    result = play_match(f"openspiel:{game}", UNIFORM, "random", **QUICK)
    assert not any(player.forfeits for player in result.players)


@pytest.mark.parametrize(
    "bot", [lambda: load(UNIFORM)[0](0, np.random), lambda: pyspiel.make_uniform_random_bot(0, 0)]
)
def test_a_bot_that_was_made_for_one_seat_is_refused_and_loses_no_game(bot):
    with pytest.raises(ValueError, match="made for one seat"):
        play_match("openspiel:tic_tac_toe", bot, "random", **QUICK)
