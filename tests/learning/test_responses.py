"""`exploit` with minutes. A clock that ticks once for each reading makes the runs repeat."""

import itertools
import json
import threading

import numpy as np
import pytest

from mcps_adapters.information.state import InformationState
from mcps_agents import BatchPolicy, TextPlayer, cli, exploit, play_match
from mcps_agents.learning.responses import responder, run

HEX = "hex:board_size=4"


@pytest.fixture(autouse=True)
def a_game_takes_three_seconds(monkeypatch):
    monkeypatch.setattr(run, "CLOCKS", {"wall": itertools.count().__next__})


def first_free(observation, mask):
    return int(mask.argmax())


def test_it_finds_a_line_that_always_beats_a_player_who_never_varies():
    found = exploit(HEX, first_free, minutes=6, guide=None, games=8)
    assert found.score == 1 and [seat.repeats for seat in found.seats] == [4, 4]
    for number, seat in enumerate(found.seats):
        script = seat.line.split()[number::2]
        players = (first_free, script) if number else (script, first_free)
        (game,) = play_match(HEX, *players, games=1, workers=0).rows()
        assert (game["moves"], game["score"]) == (seat.line, 1 - number)
        assert seat.line in str(found) and seat.board in str(found)


@pytest.mark.parametrize("kind", [BatchPolicy, TextPlayer])
def test_a_player_that_is_never_copied_is_not_copied_here(kind):
    calls, lock = [], threading.Lock()  # which cannot be pickled

    def answer(*asked):
        with lock:
            calls.append(asked)
        return asked[1].argmax(axis=1) if kind is BatchPolicy else "a1"

    found = exploit(HEX, kind(answer), minutes=0.1, guide=None, games=2)
    assert len(calls) > found.match.players[1].moves > 0


def test_it_comes_near_the_exact_best_response_and_sees_no_cards():
    def always_bets(observation, mask):
        return 1

    game = "openspiel:kuhn_poker"
    exact = np.mean(exploit(game, always_bets, samples=1).responses)
    found = exploit(game, always_bets, minutes=12, guide=None, games=300).match.players[0]
    low, high = found.return_interval
    assert exact == pytest.approx(1 / 3) and 0.05 < low < exact < high < 0.6


def test_the_command_keeps_the_guide_that_does_best(capsys, monkeypatch):
    monkeypatch.setattr(run, "GUIDES", ("random", "level5"))
    with pytest.raises(SystemExit):
        cli.main(
            ["exploit", "hex:board_size=7", "level2", "--minutes", "4", "--games", "6", "--json"]
        )
    told = json.loads(capsys.readouterr().out)
    assert [seat["guide"] for seat in told["seats"]] == ["level5", "level5"]
    assert told["score"] > 0.8 and told["match"]["games"] == 6


def test_a_full_book_keeps_the_states_that_come_up_often(monkeypatch):
    monkeypatch.setattr(responder, "MOST_STATES", 20)
    learner = responder.Responder(np.random.default_rng(0))
    for game in range(300):
        first = learner.choose(start := InformationState(0, 0, [0, 1, 2]), None, True)
        second = learner.choose(InformationState(0, game, [0], start, first.action), None, True)
        learner.learn([first, second], float(first.action == 2), False)
        assert len(learner._book) <= 20
    assert learner.choose(start, lambda: 0, False).action == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": 0}, "minutes"),
        ({"minutes": None, "guide": "random"}, "give minutes too"),
        ({"guide": "levle1"}, "Did you mean 'level1'"),
        ({"game": "FrozenLake-v1"}, "no opponent"),
        ({"player": lambda observation, mask: 1 / 0}, "gave no move in 8 games"),
        ({"player": BatchPolicy(lambda observations, masks: 1 / 0)}, "ZeroDivisionError"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        exploit(**{"game": HEX, "player": "random", "minutes": 1, "guide": None} | options)
