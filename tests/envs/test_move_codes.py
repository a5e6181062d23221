import copy

import numba
import pytest

from mcps_agents import MCPSAgent
from mcps_envs import stone_at
from tests.envs.playing import GAMES, STONE_GAMES, contents, is_over, legal, midgame, play_on, start
from tests.envs.referees import referee_for


def parity(state, action):
    """Uses each field that the docs promise."""
    return 2 * state.player + (action + state.board_size + state.last_move) % 2


def west_neighbour(state, action):
    return stone_at(state, action - 1) + 1


plain_and_jitted = pytest.mark.parametrize("coding", [parity, numba.njit(parity)])


@pytest.mark.parametrize("game", GAMES)
def test_built_in_codes_are_in_range_and_tell_the_players_apart(game):
    env, codes = start(game), {"player_0": set(), "player_1": set()}
    for seed in range(6):
        codes[env.agent_selection] |= set(map(env.move_code, range(env.action_space("player_0").n)))
        play_on(env, 1, seed)
    first, second = codes.values()
    assert first.isdisjoint(second) and first | second <= set(range(env.num_move_codes))


@pytest.mark.parametrize(
    ("game", "coding"), [*((game, None) for game in STONE_GAMES), ("wargame", "exact")]
)
def test_a_code_is_the_player_and_the_action(game, coding):
    env = midgame(game, move_coding=coding)
    actions = env.action_space("player_1").n
    assert env.num_move_codes == 2 * actions
    assert [env.move_code(a) for a in legal(env)] == [actions + a for a in legal(env)]


def test_the_wargame_codes_player_destination_and_combat():
    env, fights = start("wargame", board_size=7), 0
    referee = referee_for(env)
    while not is_over(env):
        for action in legal(env):
            combat = bool(referee.targets(action))
            cell = referee.player * 49 + referee.destination(action)
            assert env.move_code(action) == 2 * cell + combat
            fights += combat
        referee.play(play_on(env, 1, len(env.moves)).moves[-1])
    assert fights


@plain_and_jitted
@pytest.mark.parametrize("game", GAMES)
def test_a_function_of_ones_own_gives_the_whole_code(game, coding):
    env = copy.deepcopy(midgame(game, move_coding=coding, num_move_codes=4))
    row, column = env.action_cell(env.moves[-1])
    shift = env.board_size + row * env.board_size + column
    assert env.num_move_codes == 4
    assert [env.move_code(a) for a in legal(env)] == [2 + (a + shift) % 2 for a in legal(env)]


@pytest.mark.parametrize("jitted", [False, True])
def test_the_planner_uses_the_coding_and_stays_compiled_if_it_is_jitted(jitted):
    coding = numba.njit(west_neighbour) if jitted else west_neighbour
    env = start("hex", "a1 a2", board_size=4, move_coding=coding, num_move_codes=3)
    result = MCPSAgent(playouts=50, seed=0).search(env)
    alike = [action for action in legal(env) if env.move_code(action) == 0]
    assert len(alike) == 12 and len(set(result.amaf.count[alike])) == 1
    assert result.compiled or not jitted


@pytest.mark.parametrize("game", STONE_GAMES)
@pytest.mark.parametrize("size", [9, 19])
def test_stone_at_reads_the_board_and_is_empty_beyond_it(game, size):
    env = midgame(game, board_size=size)
    owners = {cell: player for player, cells in enumerate(contents(env)) for cell in cells}
    for point in [*range(-3, size * size + 3), 10**9]:
        assert stone_at(env.compiled_position().state, point) == owners.get(point, -1)
