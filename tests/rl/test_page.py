from mcps_agents import LEVELS
from tests import pages


def test_the_table_defines_each_level():
    page = (pages.ROOT / "docs/rl.md").read_text("utf-8")
    for name, level in LEVELS.items():
        assert f"| `{name}` | {level.playouts:,} | {level.random_moves:.0%} |" in page
