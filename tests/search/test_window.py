"""The bitset window against a list of sets."""

import numpy as np
import pytest

from mcps_agents.search.storage import window as bitsets
from mcps_agents.search.storage.statistics import count_playout, one_row
from mcps_envs.native.compiler import entry

pytestmark = pytest.mark.kernels

REWARDS = {
    "wins and losses": lambda rng: rng.choice([-1.0, 1.0]),
    "draws too": lambda rng: rng.choice([-1.0, 0.0, 1.0]),
    "nearly always won": lambda rng: 2.5 if rng.random() < 0.95 else 0.0,
    "real": lambda rng: rng.normal() * 100,
    "tiny": lambda rng: rng.random() * 1e-20,
}


@entry
def add(window, codes, returns, running):
    count_playout(running, 0, codes, returns, 1)
    bitsets.add(window, codes, returns, running, 0)


@entry
def freeze(window, path, table):
    bitsets.freeze(window, path, table, 0)


@entry
def keep(window, path, table):
    bitsets.keep(window, window.added, path, table, 0)


@pytest.mark.parametrize("rewards", REWARDS)
@pytest.mark.parametrize("size", [1, 2, 31, 32, 33, 64, 65, 100, 1000])
def test_counts_and_sums_through_several_laps(size, rewards):
    rng = np.random.default_rng([size, len(rewards)])
    players = int(rng.integers(1, 4))
    columns = 32 * players
    window, running = bitsets.new_window(size, players, columns), one_row(columns, players)
    for array in (window.bits, window.results):
        array[:] = rng.integers(-(2**31), 2**31, array.shape)  # what an earlier search left
    playouts, tolerance = [], 1e-30 if rewards == "tiny" else 1e-8

    def assert_matches(table, path):
        for code in range(columns):
            found = [r[code // 32] for codes, r in playouts[-size:] if codes >= {code, *path}]
            assert table.visits[0, code] == len(found)
            assert abs(table.totals[0, code] - sum(found)) <= tolerance

    for _ in range(12):
        for _ in range(rng.integers(1, size // 2 + 3)):
            moves = rng.integers(columns, size=rng.integers(1, 2 * columns))  # with repeats
            returns = np.array([REWARDS[rewards](rng) for _ in range(players)])
            flags = np.isin(np.arange(256), moves)
            add(window, np.packbits(flags, bitorder="little").view(np.uint16), returns, running)
            playouts.append((set(moves.tolist()), returns))
        path, frozen = rng.integers(columns, size=rng.integers(5)), one_row(columns, players)
        freeze(window, path.astype(np.uint32), frozen)
        assert_matches(frozen, path.tolist())
        assert_matches(running, [])
    assert len(playouts) > size

    path = rng.integers(columns, size=2)
    kept, frozen = one_row(columns, players), one_row(columns, players)
    keep(window, path.astype(np.uint32), kept)
    freeze(window, np.zeros(0, np.uint32), frozen)
    assert window.added == sum(codes >= {*path} for codes, _ in playouts[-size:])
    assert_matches(kept, path.tolist())
    assert_matches(frozen, path.tolist())
