"""The learned models, checkpoints and leagues that a release stored. These need the extras."""

import numpy as np
import pytest

from mcps_agents import BatchPolicy, League, play_match
from mcps_agents.models import weights
from tests.arena.test_checkpoints import linear
from tests.released import objects, record
from tests.released.test_stored import holds, named, read, stored


@pytest.mark.parametrize("file", stored("learned/*.npz"), ids=named)
def test_each_kind_of_model_opens_whole_and_plays(file, tmp_path):
    weights.load(file).save(tmp_path / "again.npz")
    with np.load(file) as before, np.load(tmp_path / "again.npz") as after:
        for name in before.keys() - {"version"}:
            np.testing.assert_equal(after[name], before[name], err_msg=name)
    game, player = objects.LEARNED[file.stem], f"policy:weights={file}"
    result = play_match(game, player, "random", games=2, workers=0)
    assert (result.games, result.players[0].forfeits) == (2, 0)


@pytest.mark.parametrize("file", stored("checkpoint.pickle"), ids=named)
def test_a_pickled_checkpoint_plays_its_network_without_its_file(file):
    pytest.importorskip("onnxruntime")
    assert objects.next_moves(read(file)) == objects.next_moves(BatchPolicy(linear))


@pytest.mark.parametrize("file", stored("run.league") + stored("league.pickle"), ids=named)
def test_a_league_has_its_scores_and_goes_on(file):
    pytest.importorskip("onnxruntime")
    mine, said = {"mine": record.MINE}, read(file.with_name("league.json"))
    league = League.load(file, players=mine) if file.suffix == ".league" else read(file)
    assert holds({"rows": league.rows(), "rung": league.rung}, said)
    record.play_in(league)
    assert league["network"].games > said["rows"][0]["games"] > 0
