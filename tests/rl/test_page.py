import pytest

from mcps_agents import LEVELS
from tests import test_docs


@pytest.mark.filterwarnings("error:OpponentVectorEnv steps")
def test_the_snippets_run():
    test_docs.test_snippets_run("docs/rl.md")


def test_the_table_defines_each_level():
    page = (test_docs.ROOT / "docs/rl.md").read_text("utf-8")
    for name, level in LEVELS.items():
        assert f"| `{name}` | {level.playouts:,} | {level.random_moves:.0%} |" in page
