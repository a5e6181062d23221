"""A proof in Go holds under superko and the move cap, and covers the moves that `narrow` omits."""

import copy
import random

import numpy as np
import pytest
from gymnasium import spaces

from mcps_agents import make_agent
from mcps_agents.search.alphabeta.exhaustive import Exhaustive
from mcps_envs import GAME_OVER, GameEnv, Rules, new_state
from tests.adapters.toys import begun, stock
from tests.envs.playing import start
from tests.envs.referees import referee_for

SOLVERS = [
    "strong:playouts=3000",
    "mcps:solver=true,playouts=3000,transpositions=true",
    "uct:minimax_depth=3,playouts=3000",
    "alphabeta:nodes=20000",
]


def after(referee, action):
    child = copy.copy(referee)
    child.history = list(referee.history)
    child.play(action)
    return child


def wins(referee, action):
    """Whether a move wins by the plain rules, with nothing remembered between lines."""
    child = after(referee, action)
    if child.result is not None:
        return child.result == 1 - 2 * referee.player
    return not any(wins(child, reply) for reply in sorted(child.legal(), reverse=True))


def position(moves, **options):
    env = start("go", komi=0.5, **options)
    referee = referee_for(env)
    for move in moves.split():
        env.step(action := env.text_to_action(move))
        referee.play(action)
    return env, referee


def check(result, referee):
    """Whatever the result calls proven is so. It returns whether that includes the position."""
    for action, value in enumerate(getattr(result, "proven_values", ())):
        assert np.isnan(value) or value == 2 * wins(referee, action) - 1
    if result.proven:
        assert result.value == 2 * any(wins(referee, action) for action in referee.legal()) - 1
        assert result.value == 2 * wins(referee, result.action) - 1
    return result.proven


@pytest.mark.parametrize("spec", SOLVERS)
def test_superko_decides_the_smallest_board(spec):
    env, referee = position("A1", board_size=2)
    result = make_agent(spec, seed=0).search(env)
    assert check(result, referee) and result.value == -1


def test_a_conceding_pass_has_the_proven_value():
    """Every move loses here, which takes `wins` most of a minute to show."""
    env, _ = position("B2 C3 A1 C1 B3 B1 A3 A2 C2 C3 B3 A3", board_size=3)
    result = make_agent("strong", seed=0).search(env)
    assert result.proven and result.value == -1


@pytest.mark.parametrize(
    "spec", [*SOLVERS[:3], pytest.param(SOLVERS[3], marks=pytest.mark.kernels)]
)
@pytest.mark.parametrize(("size", "cap", "first"), [(2, 12, 0), (3, 18, 12)])
def test_it_agrees_with_brute_force_through_whole_games(spec, size, cap, first):
    agent, generator, proofs = make_agent(spec, seed=0), random.Random(0), []
    for _ in range(12):
        env, referee = position("", board_size=size, max_moves=cap)
        while referee.result is None:
            action = generator.choice(sorted(referee.legal())[:-1] or [size * size])
            if len(env.moves) >= first and referee.player == first % 2:
                proofs.append(check(result := agent.search(env), referee))
                action = result.action if generator.random() < 0.5 else action  # for `reuse`
            env.step(action)
            referee.play(action)
    assert np.mean(proofs) > 0.8


@pytest.mark.parametrize(("past", "is_kept"), [("A1 A3 C1 C3", True), ("C1 A3 A1 C3", False)])
def test_a_tree_is_kept_only_after_the_same_earlier_boards(past, is_kept):
    agent = make_agent("mcps:solver=true,reuse=true,playouts=500,seed=0")
    env, _ = position("A1 A3 C1 C3", board_size=4)
    line = agent.search(env).principal_variation[:2]
    env.reset()
    for action in (*map(env.text_to_action, past.split()), *line):
        env.step(action)
    assert (agent.search(env).visits.sum() > 500) == is_kept


def take_one_or_two(state, mask):
    mask[0], mask[1] = 1, state.left >= 2


def take(state, action):
    """Whoever takes the last counter wins."""
    mover, state.left = state.player, state.left - 1 - action
    state.player = 1 - mover
    if state.left == 0:
        state.rewards[mover], state.rewards[1 - mover], state.player = 1, -1, GAME_OVER


def only_one(state, mask):
    mask[1] = 0


class TimidNim(GameEnv):
    name = "timid_nim"
    RULES = Rules(legal_moves=take_one_or_two, play=take, narrow=only_one, max_return=1)

    def __init__(self, left):
        first = new_state(2, left=np.int64)
        first.left = left
        super().__init__(self.RULES, first, 2, spaces.Box(0, 9, (1,)), {})


@pytest.mark.parametrize("spec", ["mcps:solver=true", "alphabeta"])
@pytest.mark.parametrize(("left", "value", "proven"), [(3, -1, True), (4, 1, True), (5, -1, False)])
def test_a_move_that_narrow_omits_may_be_the_win(spec, left, value, proven):
    """A multiple of 3 is lost. So from 5 the win is to take two, which the planner may not."""
    result = make_agent(spec, seed=0).search(begun(TimidNim(left)))
    assert (result.action, result.value, result.proven) == (0, value, proven)


def test_the_exhaustive_search_gives_up_on_forced_moves_that_never_end():
    root = make_agent("mcps:solver=true").searcher.open(begun(TimidNim(-1)))
    assert Exhaustive(root).solve(root, 0) is None


def test_the_twin_proves_nothing_where_play_can_go_on_for_ever():
    """PettingZoo's Go has simple ko and no cap, so on 2x2 either side can go on for ever."""
    env = stock("go", board_size=2, komi=0.5)
    env.step(0)
    for spec in SOLVERS:
        result = make_agent(spec, seed=0).search(env)
        assert result.route == "twin" and not result.proven
