"""Finding the move in a wordy reply. Where that would take a guess, the reply is refused.

Reasoning names many moves, so the surest sign counts: first a marked answer such as `Move: d4`,
then a phrase such as `I play d4` or a move on a last line of its own, then a move in bold, and last
the only legal move that is named at all. An illegal answer is never replaced by a legal aside.
"""

import re
import string
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from mcps_agents.play.notations import Notation
from mcps_agents.players.text.names import LONGEST_ANSWER, IllegalReply, Names

LONGEST_READ = 20_000  # characters, from the end of a reply
CUT_OFF = "\n[cut off]"
"""It is added to a reply that ran out of tokens."""
_MOST_SIGNS = 20
_SEVERAL = "Your reply names several legal moves, and does not say which you play."

_THOUGHTS = re.compile(
    r".*(?:</(?:think|thinking|reasoning)>|\[/think\])", re.DOTALL | re.IGNORECASE
)
_UNFINISHED = re.compile(
    r"(?:<(?:think|thinking|reasoning)>|\[think\]).*", re.DOTALL | re.IGNORECASE
)
_MARKED = re.compile(
    r"""(?:^|[.!?{,]|\b(?:my|final|chosen|the(?=\ best))\ )(?:[^\w\n]|_){0,8}
        (?:best\ )?(?:move|answer|action)[*_"']{0,3}\ ?[:=][*_]{0,2}\s{0,8}
    | ^[#*]{1,6}\ ?(?:my\ |final\ )?(?:move|answer)\*{0,2}\n\s{0,8}
    | \\boxed\{(?:\\text\w{0,4}\{)?
    | <(?:move|answer|action)>\s{0,8}""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_PHRASED = re.compile(
    r"""(?<!if\ )(?<!unless\ )(?<!after\ )(?<!when\ )(?<!should\ )(?<!can\ )
        \b(?:I|let's|let\ me)(?:['\u2019]ll|['\u2019]m|\ will|\ shall|\ am|\ should)?
        (?:\ going\ to|\ now)?
        \ (?:play|choos|pick|select|plac|put|drop|mov|mark|tak|go|respond|repl)(?:e|y|ing)?\b
    | (?<!'s\ )(?<!your\ )(?<!their\ )(?<!second.)(?<!next.)
        \b(?:my|best|final)\ (?!next|second|last)(?:\w{1,12}\ )?(?:move|choice|answer|action)
        \ (?:is|will\ be)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!?]\ |hmm,\ )[*_]{0,2}(?:(?:but|no|oh),?\ )?(?:wait|actually|on\ second\ thought)\b",
    re.IGNORECASE | re.MULTILINE,
)
_STRESSED = re.compile(r"\*\*([^*\n]{1,80})\*\*|`([^`\n]{1,80})`|(\[[^\]\n]{1,80}\])")


def find_move(reply: str, notation: Notation) -> int:
    """The legal action that the reply chooses."""
    text = _without_thoughts(reply.removesuffix(CUT_OFF))[-LONGEST_READ:]
    names, text = Names(notation), notation.tidy(text).lstrip()
    if reply.endswith(CUT_OFF):
        return _opening_answer(names, text)
    action = _chosen(names, text := text.rstrip())
    if doubt := next(_last_first(_SECOND_THOUGHT, text), None):
        later = names.mentions(text[doubt.end() :])
        if later and action not in later:
            raise IllegalReply(_SEVERAL)
    return action


def _opening_answer(names: Names, text: str) -> int:
    """The rest of an unfinished reply is reasoning, and its last word may be half of a name."""
    text = text.rstrip(f"{string.ascii_letters}{string.digits}-=")
    if (mark := _MARKED.match(text)) is not None:
        action = names.leading(_line_after(mark), is_marked=True)
        if action is not None and not _MARKED.search(text, mark.end()):
            return action
    raise IllegalReply("Your reply was cut off before its move. Be briefer.")


def _chosen(names: Names, text: str) -> int:
    if (action := names.whole(text)) is not None:
        return action
    for mark in _last_first(_MARKED, text):
        if (action := names.leading(_line_after(mark), is_marked=True)) is not None:
            return action
        if names.mentions(_line_after(mark)):  # a wordy answer, which still replaces earlier ones
            text = text[mark.start() :]
            break
    signs = _phrased(names, text), _on_last_line(names, text)
    if len(named := {action for action in signs if action is not None}) > 1:
        raise IllegalReply(_SEVERAL)
    if named:
        return named.pop()
    stressed = (names.whole("".join(groups)) for groups in _STRESSED.findall(text))
    mentioned = {action for action in stressed if action is not None} or names.mentions(text)
    if len(mentioned) > 1:
        raise IllegalReply(_SEVERAL)
    if not mentioned:
        raise IllegalReply("Your reply names no legal move.")
    if not names.is_meant(action := mentioned.pop(), text):
        raise IllegalReply("Your reply does not say which move you play.")
    return action


def _last_first(sign: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    return islice(reversed([*sign.finditer(text)]), _MOST_SIGNS)


def _line_after(sign: re.Match[str]) -> str:
    return sign.string[sign.end() : sign.end() + LONGEST_ANSWER].partition("\n")[0]


def _phrased(names: Names, text: str) -> int | None:
    """If phrases differ, the last may be a second thought or a plan for later, so none counts."""
    named: set[int | None] = set()
    for phrase in _last_first(_PHRASED, text):
        try:
            named.add(names.leading(_line_after(phrase), is_marked=False))
        except IllegalReply:
            if named <= {None}:
                raise
            raise IllegalReply("Your reply plays several moves. Choose one.") from None
    named.discard(None)
    return named.pop() if len(named) == 1 else None


def _on_last_line(names: Names, text: str) -> int | None:
    """The move that is alone on the last line, unless that only ends a list of moves."""
    *_, before, last = f"\n{text}".split("\n")
    action = names.whole(last)
    with suppress(IllegalReply):
        if names.whole(before) not in (None, action):
            return None
    return action


def _without_thoughts(text: str) -> str:
    text = text[found.end() :] if (found := _THOUGHTS.match(text)) else text
    return _UNFINISHED.sub("", text)
