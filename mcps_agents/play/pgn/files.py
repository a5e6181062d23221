"""The games of a PGN file. What could make a move change or vanish unseen is mended or refused.

python-chess skips whatever it does not know, so it would read the German `Sf3` as a pawn's move.
It also ends a game at any empty line. So it is given only what has been checked here.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from mcps_agents.play.notations.chess import FIGURINES

MOST_BYTES = 200_000_000

_DASH = r"[-\u2010-\u2015\u2212]"
_DASHES = re.compile(_DASH)
_END = r"(?![^\s(){}\[;$!?,+\#\u2020\u2021])"  # of a word
_TOKEN = re.compile(
    rf"""
    (?P<tag>\[\s*+(?P<name>\w[\w+\#=:-]*+)\s*+["\u201c](?P<value>(?:\\.|[^\\\n])*?)["\u201d]\s*+\])
    | (?P<comment>\{{[^}}]*+\}})
    | (?P<remark>;[^\n]*+)
    | (?P<result>(?:1{_DASH}0|0{_DASH}1|1/2{_DASH}1/2|\u00bd{_DASH}\u00bd|\*){_END})
    | (?P<move>(?:
        [KQRBN\u2654-\u265f]?[\ufe0e\ufe0f]?[a-h]?[1-8]?(?:x|{_DASH})?[a-h][1-8](?:=?[QRBNqrbn])?
        | [O0]{_DASH}[O0](?:{_DASH}[O0])?
      ){_END})
    | (?P<skipped>
        ^%[^\n]*+ | \d++[ \t]*+[.\u2026]++ | \d++{_END} | \$\d++ | e\.p\. | [!?.,\u2026\ufeff\x1a]++
        | (?:[+\#=/\u00b1\u2020\u2021\u2213\u221e\u2a71\u2a72]|(?<=[+=/])-|-(?=[+/]))++
      )
    | (?P<bracket>[()])
    | (?P<stray>[^\s()][^\s(){{]*+)
    """,
    re.MULTILINE | re.VERBOSE,
)
_SWALLOWED_GAME = re.compile(r'^\[(?:Event|White) "', re.MULTILINE)


def split_games(path: Path, encoding: str | None) -> Iterator[str]:
    """Each game as plain PGN, with its tags, and the moves and comments of its main line."""
    text = _read(path, encoding)
    tags: dict[str, str] = {}
    words: list[str] = []
    opened: list[int] = []  # where each variation that has not ended began
    has_moves = has_ended = False

    def fault(place: int, what: str) -> ValueError:
        return ValueError(f"line {text.count(chr(10), 0, place) + 1} has {what}")

    for token in _TOKEN.finditer(text):
        kind, word = token.lastgroup, token[0]
        if opened and kind == "tag":
            break
        if word == "(":
            opened.append(token.start())
        elif word == ")" and opened:
            opened.pop()
        elif word == ")":
            raise fault(token.start(), "a ) that closes no variation")
        elif kind == "comment" and _SWALLOWED_GAME.search(word):
            raise fault(token.start(), "a { whose comment runs into the next game")
        elif kind == "stray" and (word[0] in "{[" or not opened):
            raise fault(token.start(), _why_stray(word))
        if opened or kind in ("skipped", "bracket"):
            continue
        is_next = kind == "tag" and (has_moves or token["name"] in tags)
        if is_next or (has_ended and kind in ("tag", "move")):
            yield _joined(tags, words)
            tags, words, has_moves, has_ended = {}, [], False, False
        if kind == "tag":
            tags[token["name"]] = token["value"]
        elif kind in ("comment", "remark"):
            inside = word[1:].removesuffix("}").replace("}", ")")
            words.append(f"{{{' '.join(inside.split())}}}")
        else:
            words.append(_DASHES.sub("-", word).translate(FIGURINES).replace("\u00bd", "1/2"))
            has_moves, has_ended = has_moves or kind == "move", kind == "result"
    if opened:
        raise fault(opened[0], "a ( whose variation never ends")
    if not (tags or has_moves):
        raise ValueError("no PGN data found")
    yield _joined(tags, words)


def _read(path: Path, encoding: str | None) -> str:
    if not path.is_file():
        raise ValueError(f"{path} is no file")
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"a PGN file may have {MOST_BYTES:,} bytes at most")
    try:
        return path.read_text(encoding or "utf-8")
    except UnicodeError:
        advice = "name its encoding with --encoding or encoding=, such as cp1252 or utf-16"
        raise ValueError(f"it is not {encoding or 'UTF-8'} text: {advice}") from None
    except LookupError:
        raise ValueError(f"there is no text encoding {encoding!r}") from None


def _why_stray(word: str) -> str:
    if word.startswith("{"):
        return "a { whose comment never ends"
    if word.startswith("["):
        return 'a tag that is not of the form [Name "value"]'
    if word in ("--", "Z0"):
        return "a null move, which is not legal chess"
    return (
        f"{word[:40]!r}, which is no move in English algebraic notation, such as Nf3. "
        "Put any other text in { }"
    )


def _joined(tags: dict[str, str], words: list[str]) -> str:
    head = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
    return f"{head}\n{' '.join(words) or '*'}\n"
