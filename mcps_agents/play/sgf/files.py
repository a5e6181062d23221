"""The main lines of an SGF file, in UTF-8 whatever the file's encoding."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

from sgfmill import sgf_grammar

MOST_BYTES = 10_000_000
MOST_NODES = 5_000  # in a main line
DEEPEST = 5_000  # variations within variations. Some servers open one for every move.

Node = dict[str, list[bytes]]
"""Each property's values, still with their escapes."""

_CHARSET = re.compile(rb"(?<![A-Z])CA\s*\[\s*([\w.:-]{1,40})\s*\]")
# Files that name the first often hold characters of the second.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}


def main_lines(path: Path) -> list[list[Node]]:
    """The first variation of each game in the file."""
    if not path.is_file():
        raise ValueError(f"{path} is no file")
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"an SGF file may have {MOST_BYTES:,} bytes at most")
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return _parse(data.decode("utf-16", "replace").encode())
    charsets = {name.lower() for name in _CHARSET.findall(data)}
    if len(charsets) <= 1:
        # Decode first: in Shift JIS or GBK, half of a character can look like a bracket.
        return _parse(_to_utf8(data, charsets.pop() if charsets else b""))
    lines = _parse(data)
    for line in lines:
        charset = line[0].get("CA", [b""])[0]
        for node in line:
            node |= {name: [_to_utf8(v, charset) for v in values] for name, values in node.items()}
    return lines


def text(node: Node, name: str) -> str:
    """A property's first value, or nothing."""
    return sgf_grammar.text_value(node.get(name, [b""])[0]).decode(errors="replace").strip()


def _to_utf8(data: bytes, charset: bytes) -> bytes:
    """Without a usable `CA` the standard says Latin-1, but many programs write UTF-8."""
    with suppress(LookupError, ValueError):
        name = codecs.lookup(charset.decode().strip()).name
        if rb"(;C[\]])".decode(name) == r"(;C[\]])" and not data.startswith(codecs.BOM_UTF8):
            return data.decode(_SUPERSETS.get(name, name), "replace").encode(errors="replace")
    with suppress(UnicodeDecodeError):
        return data.decode().encode()
    return data.decode("latin-1").encode()


def _parse(data: bytes) -> list[list[Node]]:
    trees = level = sgf_grammar.parse_sgf_collection(data)
    for _ in range(DEEPEST):
        level = [child for tree in level for child in tree.children]
    if level:
        raise ValueError(f"variations may be nested {DEEPEST:,} deep at most")
    lines = [list(sgf_grammar.main_sequence_iter(tree)) for tree in trees]
    if max(map(len, lines)) > MOST_NODES:
        raise ValueError(f"a main line may have {MOST_NODES:,} nodes at most")
    return lines
