"""One HTML page that holds its own style, scripts and data."""

import json
from importlib import resources

from mcps_agents.pages.pictures import Data

_SCRIPTS = "dom", "board", "place", "heading", "verdict", "curve", "lists"
_LIVE_SCRIPTS = "server", "analysis", "play"


def offline_page(posts: Data) -> str:
    """`posts` is all that the page shows, under the keys that place.js lists."""
    return _page(_SCRIPTS, "img-src data:", posts)


def live_page() -> str:
    """It asks the server that it came from for its posts."""
    return _page((*_SCRIPTS, *_LIVE_SCRIPTS), "img-src data: 'self'; connect-src 'self'", None)


def _page(scripts: tuple[str, ...], sources: str, posts: Data | None) -> str:
    parts = {
        "sources": sources,
        "style": _read("page.css"),
        "script": "\n".join(_read(f"{name}.js") for name in (*scripts, "main")),
        # With no "<" in the data, no name can end its element. It comes last, to be left as it is.
        "data": json.dumps(posts, separators=(",", ":")).replace("<", r"\u003c"),
    }
    page = _read("page.html")
    for name, text in parts.items():
        page = page.replace(f"/* {name} */", text)
    return page


def _read(name: str) -> str:
    return (resources.files(__package__) / "static" / name).read_text("utf-8")
