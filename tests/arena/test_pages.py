import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["matches.md", "formats.md", "rating.md", "review.md"])
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "example"})
    assert capsys.readouterr().out
