"""Finding the move in a wordy reply. Where that would take a guess, the reply is refused.

Reasoning names many moves, so the surest sign counts: first a marked answer such as `Move: d4`,
then a phrase such as `I play d4`, then a move on a last line of its own or in bold, and last the
only legal move that is named at all. An illegal answer is never replaced by a legal aside.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from mcps_agents.play.notations import Notation

LONGEST_READ = 20_000  # characters, from the end of a reply
_LONGEST_ANSWER, _MOST_SIGNS = 400, 20

_THOUGHTS = re.compile(r".*</(?:think|thinking|reasoning)>", re.DOTALL | re.IGNORECASE)
_UNFINISHED = re.compile(r"<(?:think|thinking|reasoning)>.*", re.DOTALL | re.IGNORECASE)
_MARKED = re.compile(
    r"""(?:^|[.!{,]|\b(?:my|final|best|chosen)\ )[ *_#>"'-]{0,8}(?:move|answer|action)[*_"']{0,3}
        \ ?[:=][*_]{0,2}\s{0,8}
    | \\boxed\{(?:\\text\w{0,4}\{)?
    | <(?:move|answer|action)>\s{0,8}""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_PHRASED = re.compile(
    r"""(?<!if\ )\b(?:I|let's|let\ me)(?:['\u2019]ll|['\u2019]m|\ will|\ shall|\ am|\ should)?
        (?:\ going\ to|\ now)?
        \ (?:play|choos|pick|select|plac|put|drop|mov|mark|tak|go|respond|repl)(?:e|y|ing)?\b
    | \b(?:my|best|final)\ (?:\w{1,12}\ )?(?:move|choice|answer|action)\ (?:is|will\ be)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_STRESSED = re.compile(r"\*\*([^*\n]{1,80})\*\*|`([^`\n]{1,80})`|(\[[^\]\n]{1,80}\])")
# A word, such as Ng1-f3, e8=Q, I'd or 2.5, or else any one mark.
_TOKEN = re.compile(
    r"[^\W_]+(?:(?:[-=]|(?<=\d)\.(?=\d)|(?<=[^\W\d])[.'\u2019](?=[^\W\d]))[^\W_]+)*|\S"
)
_LIKE_A_MOVE = re.compile(r"\w{0,5}\d[\w=-]{0,4}|[^\W\da]|[Oo0]-[Oo0].*")
# The words that may stand between "I play" and the move.
_FILLER = re.compile(
    "an?|the|my|at|on|in|into|to|with|for|is|it|i|will|play|place|drop|choose|move|stone|disc|piece"
    "|mark|pawn|x|o|column|square|cell|point|position|action|black|white",
    re.IGNORECASE,
)
# Before any other word, "a" is an article and not the name of a column.
_AFTER_A_NAME = re.compile("and|as|because|blocks|for|is|looks|or|seems|since|to|which|wins|would")

Words = tuple[str, ...]


class IllegalReply(ValueError):
    """The message tells the player what was wrong."""


def find_move(reply: str, notation: Notation) -> int:
    """The legal action that the reply chooses."""
    text = _UNFINISHED.sub("", _without_thoughts(reply[-LONGEST_READ:]))
    names, text = _Names(notation), notation.tidy(text).strip()
    if (action := names.whole(text)) is not None:
        return action
    for answer in _answers(_MARKED, text):
        if (action := names.leading(answer, is_marked=True)) is not None:
            return action
    if (action := _phrased(names, text)) is not None:
        return action
    if (action := names.whole(text.rpartition("\n")[2])) is not None:
        return action
    stressed = (names.whole("".join(groups)) for groups in _STRESSED.findall(text))
    named = {action for action in stressed if action is not None} or set(names.mentions(text))
    if len(named) > 1:
        raise IllegalReply("Your reply names several legal moves, and does not say which you play.")
    if named:
        return named.pop()
    raise IllegalReply("Your reply names no legal move.")


def _answers(sign: re.Pattern[str], text: str) -> Iterator[str]:
    """The rest of the line after each sign, from the last to the first."""
    for found in islice(reversed([*sign.finditer(text)]), _MOST_SIGNS):
        yield text[found.end() : found.end() + _LONGEST_ANSWER].partition("\n")[0]


def _phrased(names: "_Names", text: str) -> int | None:
    """If phrases differ, the last may be a second thought or a plan for later, so none counts."""
    named: set[int | None] = set()
    for answer in _answers(_PHRASED, text):
        try:
            named.add(names.leading(answer, is_marked=False))
        except IllegalReply:
            if named <= {None}:
                raise
            raise IllegalReply("Your reply plays several moves. Choose one.") from None
    named.discard(None)
    return named.pop() if len(named) == 1 else None


def _without_thoughts(text: str) -> str:
    return text[found.end() :] if (found := _THOUGHTS.match(text)) else text


class _Names:
    """The names of the legal moves as runs of tokens, so that d1 is never found in d10."""

    def __init__(self, notation: Notation) -> None:
        names = notation.other_names() | notation.choices()
        self._exact = {_words(name): action for name, action in names.items()}
        self._folded: dict[Words, int | None] = {}  # None where only case tells two moves apart
        for words, action in self._exact.items() if notation.ignores_case else ():
            key = _lower(words)
            self._folded[key] = action if self._folded.get(key, action) == action else None
        self._longest = max(map(len, self._exact), default=0)

    def whole(self, text: str) -> int | None:
        """The move, if the text holds no other word. It raises if that is an illegal move."""
        words = _words(text[:_LONGEST_ANSWER])
        for start, word in enumerate(words):
            if found := self._at(words, start):
                return None if any(map(_is_word, words[start + found[1] :])) else found[0]
            if _is_word(word):
                if _LIKE_A_MOVE.fullmatch(word) and not any(map(_is_word, words[start + 1 :])):
                    raise _illegal(word)
                break
        return None

    def leading(self, text: str, is_marked: bool) -> int | None:
        """The move that an answer begins with. It raises if that is an illegal one."""
        words = _words(text)
        for start, word in enumerate(words):
            if found := self._at(words, start):
                after = start + found[1]
                if _lower(words[after : after + 1]) == ("or",) and self._at(words, after + 1):
                    raise IllegalReply("Your reply offers several moves. Choose one.")
                return found[0]
            is_move_number = word.isdecimal() and words[start + 1 : start + 2] == (".",)
            is_move_number &= any(map(_is_word, words[start + 2 :]))
            if not _is_word(word) or _FILLER.fullmatch(word) or is_move_number:
                continue
            if _LIKE_A_MOVE.fullmatch(word):
                raise _illegal(word)
            if is_marked and sum(map(_is_word, words)) <= 3:
                raise _illegal(text.strip(" *_`\"'.}"))
            break
        return None

    def mentions(self, text: str) -> Iterator[int]:
        words, start = _words(text), 0
        while start < len(words):
            if found := self._at(words, start):
                yield found[0]
            start += found[1] if found else 1

    def _at(self, words: Words, start: int) -> tuple[int, int] | None:
        """The move with the longest name that begins here, and the length of that name."""
        for length in range(min(self._longest, len(words) - start), 0, -1):
            run = words[start : start + length]
            action = self._exact.get(run, self._folded.get(_lower(run)))
            if action is not None and not (length == 1 and _is_article(words, start)):
                return action, length
        return None


def _words(text: str) -> Words:
    return tuple(_TOKEN.findall(text))


def _lower(words: Sequence[str]) -> Words:
    return tuple(word.lower() for word in words)


def _is_word(token: str) -> bool:
    return token[0].isalnum()


def _is_article(words: Words, place: int) -> bool:
    if words[place].lower() != "a" or _lower(words[place - 1 : place]) == ("column",):
        return False
    following = next((word for word in words[place + 1 : place + 4] if word not in '*_"'), ".")
    return _is_word(following) and not _AFTER_A_NAME.fullmatch(following)


def _illegal(move: str) -> IllegalReply:
    return IllegalReply(f"{move[:40]} is not one of the legal moves.")
