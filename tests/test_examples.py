"""The examples that need no trainer run. `tests/rl/trainers.py` has the others."""

import re

from examples import puct_network


def test_a_network_trained_on_self_play_helps_puct(capsys):
    puct_network.main(training_games=150, match_games=30)
    score = re.search(r"scores ([\d.]+)% .* against puct", capsys.readouterr().out)
    assert float(score[1]) > 65
