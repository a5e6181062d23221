"""Finding the move in what a language model writes."""

import pytest

from mcps_agents.play.games import make_game
from mcps_agents.play.session import Session
from mcps_agents.players.text.names import IllegalReply
from mcps_agents.players.text.replies import CUT_OFF, LONGEST_READ, find_move

HEX = "hex", "d4"
FOUR = "connect_four_v3", "c c c c c c"
CHESS = "chess_v6:fen=4k3/6P1/8/8/8/2n5/1P2PP2/R3K1N1 w Q - 0 1", ""
POKER = "texas_holdem_no_limit_v6", ""
SPIEL = "openspiel:tic_tac_toe", "4"
NUMBERS = "openspiel:mancala", ""


def check(game, reply):
    session = Session(make_game(game[0]))
    session.play_all(game[1].split())
    names = {action: name for name, action in session.notation.choices().items()}
    return names[find_move(reply, session.notation)]


@pytest.mark.parametrize(
    ("game", "reply", "move"),
    [
        (HEX, "C5", "c5"),
        (HEX, "d10.", "d10"),
        (HEX, "e5 and f6 both look good.\n\n**Move:** `c5`\n\nIt keeps b7 open.", "c5"),
        (HEX, "Move: e5\nWait, that loses.\nFinal answer:\nc5", "c5"),
        (HEX, "After d4, e5 is tempting, but I'll place a stone at c5, which guards b6.", "c5"),
        (HEX, "I play c5. If I play e5, you take f6.", "c5"),
        (HEX, "Your move: d4 was good. So c5 it is!", "c5"),
        (HEX, "<think>I play e5. Move: e5</think>c5", "c5"),
        (HEX, r"e5 or c5? The answer is $\boxed{\text{c5}}$.", "c5"),
        (HEX, '{"reason": "e5 is weak", "move": "c5"}', "c5"),
        (HEX, "Not e5. <move>c5</move>", "c5"),
        (HEX, "Not e5 but [c5], I think.", "c5"),
        (HEX, "Both e5 and f6 fail.\nc5", "c5"),
        (HEX, "Answer: let me think about that.\nc5 blocks you.", "c5"),
        (HEX, "Best move: c5\nSecond best move: e5\nWhite's best move: f6", "c5"),
        (HEX, "Move: e5\nFinal answer: on reflection I like c5 more than that.", "c5"),
        (HEX, "My move is c5. Your best move is e5, and my next move is f6.", "c5"),
        (HEX, "Should I play e5? No. I play c5.", "c5"),
        (HEX, "I play e5. Wait, that loses to f6.\nMove: c5", "c5"),
        (HEX, "### Move\nc5\n\n### Why\nIt beats e5.", "c5"),
        (HEX, "[THINK]Move: e5[/THINK]c5", "c5"),
        (HEX, "d4 is taken, so the cell beside it at c5 gives me the most.", "c5"),
        (HEX, f"Move: c5. It is better than e{CUT_OFF}", "c5"),
        (FOUR, "I'd say that a good move is d, e.g. for a fork.", "d"),
        (FOUR, "I will drop a disc in column a to block.", "a"),
        (FOUR, "Move: A", "a"),
        (FOUR, "Move: d1", "d"),
        (CHESS, "Move: 1. Nf3!", "Nf3"),
        (CHESS, "1.f3", "f3"),
        (CHESS, "Knight to f3 looks natural.", "Nf3"),
        (CHESS, "I play \u2658f3", "Nf3"),
        (CHESS, "My move is e2-e4.", "e4"),
        (CHESS, "I move the pawn from e2 to e4.", "e4"),
        (CHESS, "g7g8n", "g8=N"),
        (CHESS, "Move: g8=Q", "g8=Q+"),
        (CHESS, "Move: bxc3", "bxc3"),
        (CHESS, "I develop the knight on g1 to the f3 square.", "Nf3"),
        (CHESS, "I will play the **knight** to **f3**", "Nf3"),
        (CHESS, "I bring my knight out to f3.", "Nf3"),
        (CHESS, "Move: f3 with the knight", "Nf3"),
        (CHESS, "Move: f3 with my knight kept at home", "f3"),
        (HEX, "Why not e5? \u2705 `Move: c5`, which beats f6.", "c5"),
        (CHESS, "Move: Knight f3", "Nf3"),
        (CHESS, "MOVE: NF3", "Nf3"),
        (CHESS, "Move: pawn from e2 to e4", "e4"),
        (("hanabi_v5", ""), r"\boxed{\text{Play\_0}}", "Play 0"),
        ((POKER[0], "call"), "Move: check", "call"),
        (POKER, "I won't fold. I go all in!", "all-in"),
        (POKER, "Action: Raise pot", "raise-pot"),
        (SPIEL, "I play (0, 2).", "o(0,2)"),
        (NUMBERS, "With 4 seeds in pit 1, I choose 3.", "3"),
    ],
)
def test_the_move_is_found(game, reply, move):
    assert check(game, reply) == move


@pytest.mark.parametrize(
    ("game", "reply", "why"),
    [
        (HEX, "", "no legal move"),
        (HEX, "Move: d4 (which blocks c5)", "d4 is not"),
        (HEX, "I play d4 to block c5.", "d4 is not"),
        (HEX, "c5 is weak.\nd4", "d4 is not"),
        (HEX, "c5 is weak.\nMove: resign", "resign is not"),
        (HEX, "d12", "d12 is not"),
        (HEX, "c5 is good. e5 is bad.", "several"),
        (HEX, "I'll play c5. Next turn I'll play e5.", "several"),
        (HEX, "I play d4. Then I will play e5.", "several"),
        (HEX, "Move: c5 or e5", "several"),
        (HEX, "<think>I play c5, unless", "no legal move"),
        pytest.param(HEX, f"<think>{'Hm. ' * LONGEST_READ}I play c5", "no legal move", id="long"),
        (HEX, "Move: e5\n\nWait, that loses. c5 is better.", "several"),
        (HEX, "Answer: e5 is tempting, but c5 holds.", "several"),
        (HEX, "I'll play e5. Hm, no.\n\nc5", "several"),
        (HEX, "The options:\n- e5\n- c5", "several"),
        (HEX, "You threaten **c5**, so I take the corner.", "does not say"),
        (HEX, "I can't play c5 here.", "does not say"),
        (HEX, "c5 is too risky.", "does not say"),
        (HEX, "d4 is best, with an eye on c5.", "d4 is not"),
        (HEX, f"Let me think. Say I play c5, and then{CUT_OFF}", "cut off"),
        (HEX, f"Move: d1{CUT_OFF}", "cut off"),
        ((POKER[0], "all-in"), "Move: check", "check is not"),
        (FOUR, "Move: 4", "4 is not"),
        (FOUR, "d is weak, so I play c.", "c is not"),
        (FOUR, "This is a hard game.", "no legal move"),
        (CHESS, "Move: Bxc3", "Bxc3 is not"),
        (CHESS, "Bishop to f3", "Bf3 is not"),
        (CHESS, "Move: O-O", "O-O is not"),
        (SPIEL, "Move: o(1,1)", "is not"),
    ],
)
def test_nothing_is_guessed(game, reply, why):
    with pytest.raises(IllegalReply, match=why):
        check(game, reply)


def test_a_huge_reply_is_read_from_its_end():
    for junk in ("<think>", "Move: ", "*", "[", "a ", "I play ", "a-"):
        assert check(FOUR, junk * 300_000 + "</think>\nMove: d") == "d"
        with pytest.raises(IllegalReply):
            check(HEX, junk * 300_000)
