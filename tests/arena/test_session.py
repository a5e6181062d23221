"""A game in progress: undoing moves, and what a player is told."""

import numpy as np
import pytest

from mcps_agents.play.games import make_game
from mcps_agents.play.session import Session

NAMES = ["A", "B"]


def snapshot(session):
    seen = None if session.over else (repr(session.observe()), session.legal_actions().tolist())
    return seen, session.moves[:], session.returns[:], session.over, session.describe(NAMES)


@pytest.mark.parametrize(
    "game", ["go:board_size=3", "tictactoe_v3", "FrozenLake-v1", "rps_v2:max_cycles=3"]
)
def test_undo_goes_back_through_every_position(game):
    session, rng, history = Session(make_game(game), 5), np.random.default_rng(0), []
    while not session.over:
        history.append(snapshot(session))
        session.play(int(rng.choice(session.legal_actions())))
    while history:
        session.undo()
        assert snapshot(session) == history.pop()
    with pytest.raises(ValueError, match="no move to undo"):
        session.undo()


def test_a_description_names_the_mover_and_then_the_winner():
    session = Session(make_game("hex:board_size=2"))
    session.play_all(["a1"])
    assert "(X)" in session.describe(NAMES) and session.describe(NAMES).endswith("B is to move.")
    session.play_all(["b1", "a2"])
    assert session.describe(NAMES).endswith("A won.")


def test_a_description_depends_on_the_movers_card_alone():
    pytest.importorskip("pyspiel")
    told = {}
    for seed in range(40):
        session = Session(make_game("openspiel:kuhn_poker"), seed)
        own, other = session.env.game_state.history()
        told[own, other] = session.describe(NAMES)
    assert len(told) == 6
    assert len({(own, text) for (own, _), text in told.items()}) == len(set(told.values())) == 3
