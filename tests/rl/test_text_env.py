"""The opponent env in words."""

import copy

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from mcps_agents import League, OpponentEnv, TextOpponentEnv, TextPlayer
from tests.arena.chat_server import first_move

HEX = "hex:board_size=3"


def test_it_is_a_gymnasium_env_and_can_be_batched():
    check_env(TextOpponentEnv(HEX, "random"), skip_render_check=True)
    envs = gymnasium.vector.SyncVectorEnv([lambda: TextOpponentEnv(HEX, "random")] * 2)
    prompts, _ = envs.reset(seed=0)
    assert all(envs.step(tuple(map(first_move, prompts)))[4]["move"])


@pytest.mark.parametrize("game", [HEX, "leduc_holdem_v4", "openspiel:kuhn_poker"])
def test_it_plays_the_games_of_the_opponent_env(game):
    text = TextOpponentEnv(game, "random")
    plain = OpponentEnv(copy.deepcopy(text.game), "random")
    for seed in range(12):
        (_, info), is_over = text.reset(seed=seed), False
        plain.reset(seed=seed)
        while not is_over:
            moves = info["legal_moves"] or ["anything"]
            _, reward, is_over, _, info = text.step(f"Move: {moves[0]}")
            assert (reward, is_over) == plain.step(plain.action_masks().argmax())[1:3]


def test_info_names_a_move_as_the_prompt_does():
    env = TextOpponentEnv("openspiel:tic_tac_toe", "random", seat="first")
    assert "x(1,1)" in env.reset(seed=0)[1]["legal_moves"]
    assert env.step("Move: (1, 1)")[4]["move"] == "x(1,1)"


def test_illegal_replies_are_steps_and_then_a_forfeit():
    league = League(["random"])
    env = TextOpponentEnv(HEX, league, seat="first", retries=1, forfeit_reward=-2)
    first, _ = env.reset(seed=0)
    prompt, *outcome, info = env.step("I play z9")
    assert outcome == [0, False, False] and info["error"] in prompt and info["error"] not in first
    assert env.step("No.")[1:3] == (-2, True) and [(m.games, m.points) for m in league] == [(1, 0)]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step("a1")


@pytest.mark.parametrize(("move", "lost"), [("b2", 0), ("a1", 2)])
def test_the_value_lost_is_that_of_the_solved_game(move, lost):
    env = TextOpponentEnv(HEX, TextPlayer(first_move), seat="first", judge="strong:playouts=300")
    env.reset(seed=0)
    info = env.step(move)[4]
    assert (info["move"], info["value_lost"]) == (move, lost) and info["best_move"] != "a1"


def test_the_judge_follows_the_opening_and_the_opponent():
    env = TextOpponentEnv(HEX, "script:b2 c1", seat="second", judge="strong:playouts=300")
    env.reset(seed=0)
    assert env.step("b1")[4]["value_lost"] == 0  # the game was lost already
    env = TextOpponentEnv(HEX, "script:a1 c3", seat="second", judge="strong:playouts=300")
    env.reset(seed=0)
    assert env.step("a2")[4]["value_lost"] == 2


def test_a_judge_that_cannot_judge_is_refused():
    with pytest.raises(ValueError, match="no search agent"):
        TextOpponentEnv(HEX, "random", judge="random")
    with pytest.raises(ValueError, match="hides cards"):
        TextOpponentEnv("openspiel:kuhn_poker", "random", judge="mcps")
