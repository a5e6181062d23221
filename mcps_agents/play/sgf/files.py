"""The main lines of an SGF file. What could make a move vanish unseen is mended or refused."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

from sgfmill import sgf_grammar

MOST_BYTES = 10_000_000
MOST_NODES = 5_000  # in a main line

Node = dict[str, list[bytes]]
"""Each property's values in UTF-8, still with their escapes."""

_CHARSET = re.compile(rb"(?<![A-Z])CA\s*\[\s*([\w.:-]{1,40})\s*\]", re.IGNORECASE)
# Files that name the first often hold characters of the second.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
# A value, which stays as it is; a property's name; or a game that starts without a semicolon.
_MENDABLE = re.compile(
    rb"(\[(?:[^\\\]]|\\.)*+\]?)|\b([a-z]{1,2})(?=\s*\[)|\((?=\s*[a-z]{1,2}\s*\[)",
    re.DOTALL | re.IGNORECASE,
)
_GAME_START = re.compile(rb"\(\s*;")
_PART_OF_A_GAME = re.compile(rb"\A[^\[\]]*\]|;\s*[A-Z]{1,2}\s*\[")
_SWALLOWED_MOVE = re.compile(rb";\s*[BW]\[[\w-]{0,11}\Z")
_BRACKETS = r"Text must end with ], and write a ] of its own as \] and a \ as \\"


def split_games(path: Path, encoding: str | None = None) -> list[bytes]:
    """The text of each game in the file, in UTF-8."""
    if not path.is_file():
        raise ValueError(f"{path} is no file")
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"an SGF file may have {MOST_BYTES:,} bytes at most")
    # Decode first: in Shift JIS or GBK, half of a character can look like a backslash or a bracket.
    data = _MENDABLE.sub(_mend, _to_utf8(path.read_bytes(), encoding))
    games, end = list[bytes](), 0
    while True:
        start = _GAME_START.search(data, end)
        if stray := _PART_OF_A_GAME.search(data[end : start.start() if start else None]):
            line = data.count(b"\n", 0, end + stray.end()) + 1
            raise ValueError(f"line {line} has SGF outside any game. {_BRACKETS}")
        if not start:
            break
        end = sgf_grammar.tokenise(data, start.start())[1]
        games.append(data[start.start() : end])
    if not games:
        raise ValueError("no SGF data found")
    return games


def main_line(game: bytes) -> list[Node]:
    """The nodes of a game's first variation."""
    nodes = list(sgf_grammar.main_sequence_iter(sgf_grammar.parse_sgf_game(game)))
    if len(nodes) > MOST_NODES:
        raise ValueError(f"a main line may have {MOST_NODES:,} nodes at most")
    for number, node in enumerate(nodes, 1):
        if "" in node:  # sgfmill drops small letters from a name, as old versions of SGF ask
            raise ValueError(f"node {number} has a property whose name has no capital letter")
        for name, values in node.items():
            if name in ("B", "W") and len(values) > 1:
                raise ValueError(f"node {number} has several moves: put a ; before each")
            if any(map(_SWALLOWED_MOVE.search, values)):
                raise ValueError(f"{name} in node {number} runs into the next move. {_BRACKETS}")
    return nodes


def text(node: Node, name: str) -> str:
    """A property's first value, or nothing."""
    return sgf_grammar.text_value(node.get(name, [b""])[0]).decode().strip()


def _mend(found: re.Match[bytes]) -> bytes:
    return found[1] or (found[2].upper() if found[2] else b"(;")


def _to_utf8(data: bytes, encoding: str | None) -> bytes:
    name = encoding or _declared_encoding(data)
    try:
        name = codecs.lookup(name).name
        return data.decode(_SUPERSETS.get(name, name)).encode()
    except LookupError:
        raise ValueError(f"{name!r} is no text encoding") from None
    except UnicodeError:
        raise ValueError(
            f"its text is not in the encoding {name}. Name the right one with --encoding or "
            "encoding=, such as gbk, shift_jis, euc_kr, latin-1 or utf-16"
        ) from None


def _declared_encoding(data: bytes) -> str:
    """The one that `CA` names. It is UTF-8 if the file names none, several or an impossible one."""
    with suppress(LookupError, ValueError):
        (name,) = {codecs.lookup(name.decode()).name for name in _CHARSET.findall(data)}
        if rb"(;C[\]])".decode(name) == r"(;C[\]])" and not data.startswith(codecs.BOM_UTF8):
            return name
    return "utf-8"
