import io
import shlex
from pathlib import Path

import pytest


@pytest.fixture
def mcps(capsys, monkeypatch, tmp_path):
    """Runs a command line in an empty folder, and returns what it printed."""
    from mcps_agents.cli import main

    def run(line, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line))
        return ending.value.code or capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return run
