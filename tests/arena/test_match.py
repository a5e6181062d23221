import json
import random
import threading

import numpy as np
import pytest
from pettingzoo.classic.tictactoe import tictactoe

import mcps_envs
from mcps_agents import LEVELS, MCPSAgent, TournamentResult, read_results
from mcps_agents.arena.statistics import score_interval
from tests.arena.players import Bids, Cancelled, Exits, Masked, Meddles, Pick, Raises, first_legal
from tests.arena.tools import HEX, TICTACTOE, logged_games, play

PLAYERS = "tests.arena.players"


def test_seats_swap_and_the_result_is_the_first_players():
    # Whoever starts completes a line first.
    result = play(TICTACTOE, [0, 1, 2], "script:3, 4, 5", games=5)
    assert (result.games, result.wins, result.draws, result.losses) == (5, 3, 0, 2)
    assert result.by_seat == {
        "first": {"wins": 3, "draws": 0, "losses": 0},
        "second": {"wins": 0, "draws": 0, "losses": 2},
    }
    assert (result.score, result.pairs, result.distinct_games) == (0.6, [0, 0, 2, 0, 0], 2)
    assert [player.moves for player in result.players] == [13, 12]
    assert "Most games are repeats" in str(result)


def test_search_agents_vary_by_game_and_report_their_work():
    agent = MCPSAgent(playouts=100, seed=1)
    result = play(HEX, agent, "random", games=20)
    assert result.score > 0.8
    assert result.distinct_games == 20
    searcher, guesser = result.players
    assert searcher.playouts_per_second * searcher.seconds == pytest.approx(100 * searcher.moves)
    assert 1 < searcher.mean_depth < 16
    assert guesser.playouts_per_second is guesser.mean_depth is None


def test_repeats_of_deterministic_players_narrow_nothing():
    def figures(games, **options):
        result = play(HEX, Pick(), Pick(place=1), games=games, **options)
        margins = [player["margin"] for player in TournamentResult([result]).standings()]
        return [result.score, *result.score_interval, *margins, result.sprt["llr"]]

    assert figures(60, sprt=(0, 100)) == pytest.approx(figures(2, sprt=(0, 100)))
    book = {"openings": ["a1", "b2", "c3 a4"], "sprt": (0, 100)}
    assert figures(60, **book) == pytest.approx(figures(6, **book))
    sweep = play(Bids, Pick(place=2), Pick(place=0), games=60, sprt=(0, 100))
    assert (sweep.games, sweep.repeated_pairs, sweep.sprt["verdict"]) == (60, 29, None)
    assert sweep.players[0].return_interval is None


def test_games_that_are_alike_by_chance_all_count():
    result = play(Bids, games=200)
    assert result.distinct_games <= 9 and result.repeated_pairs == 0
    assert result.score_interval == score_interval(result.pairs)


def test_a_subclass_is_asked_through_its_own_search():
    class Frugal(MCPSAgent):
        def search(self, env):
            return super().search(env, playouts=7)

    (player, _) = play(HEX, Frugal(playouts=100)).players
    assert player.playouts_per_second * player.seconds == pytest.approx(7 * player.moves)


def test_a_sweep_has_an_interval_and_is_strict_json():
    result = play(HEX, "mcps:playouts=300", Pick(), games=20)
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert data["score_interval"] == pytest.approx([0.722, 1], abs=0.001)
    assert (data["elo"], data["elo_interval"][1]) == (None, None)


@pytest.mark.parametrize(
    "player",
    [
        Pick(),
        Pick,
        lambda: Pick(),
        first_legal,
        lambda observation, mask: mask.argmax(),
        f"{PLAYERS}:Pick",
        f"{PLAYERS}.Pick:place=0",
        f"{PLAYERS}:first_legal",
        "script:A1 b1 c1 d1",
    ],
)
def test_every_kind_of_player(player, tmp_path):
    play(HEX, player, "script:a4 b4 c4 d4", games=1, max_moves=7, out=tmp_path / "log")
    (game,) = logged_games(tmp_path / "log")
    assert (game["moves"], game["ending"]) == ("a1 a4 b1 b4 c1 c4 d1", "move limit")


@pytest.mark.parametrize(
    "game",
    [
        "classic/tictactoe-v3",
        "pettingzoo.classic.tictactoe.tictactoe",
        "pettingzoo.classic.tictactoe.tictactoe:env",
        tictactoe.env,
        tictactoe.env(),
    ],
)
def test_every_way_to_name_a_game(game):
    assert play(game, [0, 1, 2], [3, 4, 5]).pairs == [0, 0, 2, 0, 0]


@pytest.mark.parametrize("seats", [1, 2, 3, 4])
def test_any_number_of_seats_with_players_who_leave(seats, tmp_path):
    play(f"{PLAYERS}:Bids:seats={seats}", Pick(place=1), Pick(place=2), out=tmp_path / "log")
    assert [game["returns"] for game in logged_games(tmp_path / "log")] == [[2, 3]] * 4


def test_a_gymnasium_env_is_played_by_each_in_turn(tmp_path):
    lake, to_the_goal = "FrozenLake-v1:is_slippery=false", [1, 1, 2, 1, 2, 2]
    assert play(lake, to_the_goal, first_legal, max_moves=20, out=tmp_path / "log").wins == 4
    assert logged_games(tmp_path / "log")[1]["actions"] == [0] * 20 + to_the_goal


def test_a_gymnasium_envs_mask_reaches_agents_and_policies():
    assert play(Masked, Pick(), first_legal).draws == 4
    assert play(Masked, [0], Pick()).players[0].forfeits == 4


@pytest.mark.parametrize(
    ("player", "reason"),
    [
        (Raises(), "KeyError: 'no such weight' (players.py, line"),
        (Exits(), "SystemExit: 3"),
        (Cancelled, "CancelledError"),
        (Meddles(), "changed the env"),
        ("script:a1 a1", "The move a1 is illegal."),
        ([99], "The move 99 is illegal."),
        ([1.0], "must be an integer, not 1.0"),
        ("script:a1", "run out of moves"),
    ],
)
def test_a_faulty_player_forfeits_and_the_match_goes_on(player, reason):
    result = play(HEX, Pick(place=-1), player)
    assert (result.wins, [p.forfeits for p in result.players]) == (4, [0, 4])
    assert "FORFEITS" in str(result)
    assert reason in str(result)


def test_a_policy_may_answer_with_a_tensor_in_any_env():
    class Tensor:
        def __index__(self):
            return 1

    for game in (Bids, Masked):
        assert play(game, lambda observation, mask: Tensor(), Pick()).draws == 4


def test_a_player_that_fails_to_start_or_stop_later_costs_only_its_game(tmp_path):
    class Flaky(Pick):
        def prepare(self, env):
            with open(tmp_path / "starts", "a") as starts:
                starts.write(".")
                assert starts.tell() != 3, "no licence"

        def close(self):
            raise OSError("stuck")

    with pytest.warns(UserWarning, match="stuck"):
        result = play(first=Flaky())
    assert (result.games, result.players[0].forfeits) == (4, 1)


def test_a_player_cancelled_as_it_closes_keeps_its_result():
    with pytest.warns(UserWarning, match="CancelledError"):
        assert play(Bids, lambda: Cancelled("close"), Pick()).draws == 4


def test_an_error_that_cannot_be_printed_is_a_forfeit_too():
    class Mute(Exception):
        def __str__(self):
            raise RuntimeError

    def policy(observation, mask):
        raise Mute

    assert "Mute: no message" in str(play(first=policy))


def test_remarks_are_logged_and_counted(tmp_path):
    class Doubts(Pick):
        remark = None

        def act(self, env):
            if env.agent_selection == 1:
                self.remark = "C3 may\nbe dead."
            return super().act(env)

    result = play(Bids, Doubts(), Pick(), out=tmp_path / "log")
    remarks = [game.get("remark", "absent") for game in logged_games(tmp_path / "log")]
    assert remarks == ["absent", "Doubts: C3 may be dead."] * 2
    assert "Games with a remark: 2. The first: Doubts: C3 may be dead." in str(result)
    assert read_results(tmp_path / "log") == [result]
    assert "remark" not in str(play(Bids, Pick(), Pick()))


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_policys_own_generator_differs_by_game_and_is_left_alone(make):
    rng = make(0)

    def policy(observation, mask):
        return rng.choice(np.flatnonzero(mask).tolist())

    assert play(first=policy, second=policy, games=20).distinct_games == 20
    assert rng.random() == make(0).random()


def test_agents_are_named_by_their_options_and_a_level_is_a_player():
    result = play(first=MCPSAgent(playouts=5), second=LEVELS["level1"])
    assert result.players[0].name == "MCPSAgent(playouts=5)"
    assert result.players[1].playouts_per_second and not result.players[1].forfeits


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"game": "mcps_agents:mcps/Hex-v0"}, "use hex"),
        ({"first": lambda observation: 0}, "function of .observation, mask"),
        ({"first": ["level1", "level2"]}, "'level1' is no move"),
        ({"openings": 4, "max_moves": 2}, "max_moves"),
    ],
)
def test_a_mix_up_is_named_before_the_first_game(options, message):
    with pytest.raises(ValueError, match=message):
        play(**options)


def test_the_sequential_test_stops_early():
    result = play(Bids, Pick(place=2), "random", games=10**6, sprt=(0, 100))
    assert result.sprt["verdict"] == "H1"
    assert "SPRT of logistic Elo 0 (H0) against 100 (H1)" in str(result)
    assert result.sprt["llr"] >= result.sprt["bounds"][1]
    assert result.games == 2 * sum(result.pairs) < 100


def test_random_openings_are_shared_by_a_pair_and_follow_the_seed(tmp_path):
    def openings(seed):
        play(HEX, Pick(), Pick(), openings=3, seed=seed, out=tmp_path / str(seed))
        return [game["actions"][:3] for game in logged_games(tmp_path / str(seed))]

    a, b, c, d = openings(1)
    assert a == b != c == d
    assert openings(2) != [a, b, c, d]


@pytest.mark.parametrize(
    "content",
    [
        b"a1 b2\nc3\n",
        b"\xef\xbb\xbf# Two openings\r\n\r\nA1,\tB2  # sharp\r\n  \r\nC3",
        b"a1;b2\rc3",
    ],
)
def test_openings_files_as_people_save_them(content, tmp_path):
    (tmp_path / "book").write_bytes(content)
    play(games=6, openings=tmp_path / "book", out=tmp_path / "log")
    starts = [game["moves"].split()[: game["opening"]] for game in logged_games(tmp_path / "log")]
    assert starts[::2] == starts[1::2] == [["a1", "b2"], ["c3"], ["a1", "b2"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a1\n\n# note\nb2 z9\n", "line 4: 'z9' is no move"),
        (b"a1 a1", "line 1: The move a1 is illegal"),
        (b"a1 b1 a2 b2 a3 b3 a4", "line 1: The opening ends the game"),
        (b"# nothing\n", "holds no opening"),
        ("a1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_openings_file_is_reported_by_line(content, message, tmp_path):
    (tmp_path / "book").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        play(openings=tmp_path / "book")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"game": "hexx"}, "Did you mean 'hex'"),
        ({"game": "connect_four"}, "Did you mean 'connect_four_v3'"),
        ({"game": "CartPol-v1"}, "Did you mean 'CartPole-v1'"),
        ({"game": "hex:boardsize=5"}, "Did you mean 'board_size'"),
        ({"game": "Pendulum-v1"}, "discrete actions"),
        ({"game": 7}, "A game is a name"),
        ({"first": "mpcs:playouts=5"}, "Did you mean 'mcps'"),
        ({"second": "grave:playout=5"}, "Did you mean 'playouts'"),
        ({"first": "no_such_module:Agent"}, "Cannot import"),
        ({"first": "gtp:no-such-engine"}, "cannot start.*no-such-engine"),
        ({"first": 7}, "needs act"),
        ({"first": Pick(place=threading.Lock())}, "Cannot copy Pick"),
        ({"first": lambda: Cancelled("prepare")}, "cannot start"),
        ({"move_timeout": 0}, "move_timeout must be a finite number from 0.001"),
        ({"games": 0}, "games must be from 1"),
        ({"workers": -1}, "workers must be from 0"),
        ({"openings": 17}, "keep ending the game"),
        ({"sprt": (5, 0)}, "elo0 must be below elo1"),
        ({"names": "ab"}, "two strings"),
    ],
)
def test_bad_input_stops_the_match_before_a_log_is_made(options, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        play(**options, out=tmp_path / "log")
    assert not (tmp_path / "log").exists()


def test_the_callers_env_is_left_alone():
    env = mcps_envs.make("hex", board_size=4)
    env.reset()
    env.step(5)
    assert play(env).game.startswith("hex:board_size=4")
    assert env.moves == (5,)
