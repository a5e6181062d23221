"""What a network sees of our games, against plain counts and known ladders."""

import numpy as np
import pytest

from mcps_agents.models import weights as files
from mcps_agents.models.convolutions.network import Network
from mcps_envs.games.go import features as go
from mcps_envs.games.hex import features as hex
from tests.envs.playing import contents, is_over, play_on, start, stone_position
from tests.envs.referees import around, flood

pytestmark = pytest.mark.kernels


def planes_of(env):
    position = env.compiled_position()
    weights = files.load(position.rules.knowledge.tuning["weights"])
    return Network(weights.model, position, 1).inputs(position).T


@pytest.mark.parametrize("seed", range(10))
def test_liberties_are_counted_as_by_flood_fill(seed):
    env = play_on(start("go"), 30 + 5 * seed, seed)
    assert not is_over(env)
    planes, sides = planes_of(env), [set(stones) for stones in contents(env)]
    for stones in sides:
        for point in stones:
            chain = flood(9, {point}, stones)
            liberties = set().union(*(around(9, p) for p in chain)) - sides[0] - sides[1]
            assert planes[go.LIBERTIES, point] == min(len(liberties) / 8, 1)
            assert planes[go.CHAIN_SIZE, point] == min(len(chain) / 8, 1)


@pytest.mark.parametrize(("far_corner", "works"), [(".......", True), (".....O.", False)])
def test_a_ladder_works_unless_a_stone_breaks_it(far_corner, works):
    env = stone_position("go", f"....... ..XX... .XO.... ....... ....... {far_corner} .......")
    starts = planes_of(env)[go.STARTS_LADDER]
    assert starts[3 * 7 + 2] == works and starts[2 * 7 + 3] == 0  # the other gives three liberties


def test_hex_sees_a_connection_that_only_bridges_make():
    planes = planes_of(stone_position("hex", "..... ...X. ..... ..X.. ....."))
    assert planes[hex.TO_BOTH, [8, 17]].tolist() == [1, 1] and (planes[hex.WINS] == 1).all()
    assert not planes[hex.TO_BOTH + 1].any()


def test_hex_looks_the_same_to_white_on_a_transposed_board():
    black = planes_of(stone_position("hex", "..... ...X. .O... ..X.. ....."))
    white = planes_of(stone_position("hex", "..... ..X.. ...O. .O... .....", player=1))
    transposed = white.reshape(-1, 5, 5).swapaxes(1, 2).reshape(-1, 25)
    exact = [*range(hex.TO_FIRST_EDGE), hex.EMPTY]
    assert np.array_equal(black[exact], transposed[exact])
    assert abs(black - transposed).mean() < 0.03  # the rest is from playouts
