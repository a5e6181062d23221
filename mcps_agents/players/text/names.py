"""Spotting the names of moves in prose, and telling a move that is meant from an aside."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from mcps_agents.play.notations import Notation

LONGEST_ANSWER = 400  # characters

# A word, such as Ng1-f3, e8=Q, I'd or 2.5, or else any one mark. Play_0 is read as Play 0.
_TOKEN = re.compile(
    r"[^\W_]+(?:(?:[-=]|(?<=\d)\.(?=\d)|(?<=[^\W\d])[.'\u2019](?=[^\W\d]))[^\W_]+)*|[^\s_\\]"
)
_LIKE_A_MOVE = re.compile(r"\w{0,5}\d[\w=-]{0,4}|[^\W\da]|[Oo0]-[Oo0].*")
# The words that may stand between "I play" and the move.
_FILLER = re.compile(
    "an?|the|my|at|on|in|into|from|to|with|for|is|it|i|will|play|place|drop|choose|move|stone|disc|piece"
    "|mark|pawn|x|o|column|square|cell|point|position|action|black|white",
    re.IGNORECASE,
)
# Before any other word, "a" is an article and not the name of a column.
_AFTER_A_NAME = re.compile("and|as|because|blocks|for|is|looks|or|seems|since|to|which|wins|would")
_NEW_CLAUSE = re.compile("[.,;:!?(]|but|so")
# A move is only an aside if one of these words comes before it in its clause.
_ASIDE = re.compile(
    r"not|never|cannot|\w+n['\u2019]t|if|unless|after|avoid\w*|than|instead|threaten\w*"
    r"|attacks|blocks|controls|covers|defends|guards|protects"
)
_IS = r"(?:is|looks|seems|would be) (?:(?:a|the|my|too|very) )?"
_BLAME = re.compile(rf"loses|fails|isn.t|{_IS}(?:not|bad|weak|worse|risky|mistake|blunder)\b")
_PRAISE = re.compile(rf"wins|it is|{_IS}(?:best|better|good|strong|winning|move|choice)")

Words = tuple[str, ...]


class IllegalReply(ValueError):
    """The message tells the player what was wrong."""


class Names:
    """The names of the legal moves as runs of tokens, so that d1 is never found in d10."""

    def __init__(self, notation: Notation) -> None:
        choices = notation.choices()
        legal = set(choices.values())
        names = {name: act for name, act in notation.other_names().items() if act in legal}
        names |= choices
        self._exact = {_words(name): action for name, action in names.items()}
        self._folded: dict[Words, int | None] = {}  # None where only case tells two moves apart
        for words, action in self._exact.items() if notation.ignores_case else ():
            key = _lower(words)
            self._folded[key] = action if self._folded.get(key, action) == action else None
        self._longest = max(map(len, self._exact), default=0)

    def whole(self, text: str) -> int | None:
        """The move, if the text holds no other word. It raises if that is an illegal move."""
        words = _words(text[:LONGEST_ANSWER])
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
                is_prose = re.match(_IS, _sequel(words, after)) and len(self.mentions(text)) > 1
                return None if is_prose else found[0]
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

    def mentions(self, text: str) -> set[int]:
        return {action for action, _, _ in self._places(_words(text))}

    def is_meant(self, action: int, text: str) -> bool:
        """Whether the move's last mention is no aside. Praise of an illegal move raises."""
        words = _words(text.replace("\n", " ; "))
        places = list(self._places(words))
        named = {at for _, start, end in places for at in range(start, end)}
        for at, word in enumerate(words):
            is_other = at not in named and not _FILLER.fullmatch(word)
            if is_other and _LIKE_A_MOVE.fullmatch(word) and _PRAISE.match(_sequel(words, at + 1)):
                raise _illegal(word)
        spans = [(start, end) for found, start, end in places if found == action]
        return bool(spans) and not _is_aside(words, *spans[-1])

    def _places(self, words: Words) -> Iterator[tuple[int, int, int]]:
        """Each move that is named, with where its name starts and ends."""
        start = 0
        while start < len(words):
            if found := self._at(words, start):
                yield found[0], start, start + found[1]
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


def _sequel(words: Words, start: int) -> str:
    """The next few words in small letters, without the marks of emphasis."""
    return " ".join(word for word in _lower(words[start : start + 8]) if word not in '*`]"')


def _is_word(token: str) -> bool:
    return token[0].isalnum()


def _is_article(words: Words, place: int) -> bool:
    if words[place].lower() != "a" or _lower(words[place - 1 : place]) == ("column",):
        return False
    following = next((word for word in words[place + 1 : place + 4] if word not in '*"'), ".")
    return _is_word(following) and not _AFTER_A_NAME.fullmatch(following)


def _is_aside(words: Words, start: int, end: int) -> bool:
    earlier = reversed(_lower(words[:start]))
    clause = takewhile(lambda word: not _NEW_CLAUSE.fullmatch(word), earlier)
    return any(map(_ASIDE.fullmatch, clause)) or bool(_BLAME.match(_sequel(words, end)))


def _illegal(move: str) -> IllegalReply:
    return IllegalReply(f"{move[:40]} is not one of the legal moves.")
