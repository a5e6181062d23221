"""Asking a player in words for one move."""

from typing import NamedTuple

from mcps_agents.play.notations import Notation
from mcps_agents.players.text.names import IllegalReply
from mcps_agents.players.text.replies import find_move
from mcps_envs import checks

RETRIES = 3
# It shows no sample answer, as a small model would copy that.
REQUEST = 'Which legal move do you play? End your reply with "Move:" and the name of that move.'
_QUOTED = 300  # characters from the end of an illegal reply


class Turn(NamedTuple):
    prompt: str
    reply: str
    error: str | None
    """Why the reply was refused."""


class Dialogue:
    """It holds a `prompt` until it is over, and then an `action`, unless no reply had a legal one.

    Each prompt stands alone, so a player needs no memory of those before it.
    """

    def __init__(
        self, notation: Notation, retries: int, rules: str | None = None, observation: object = None
    ) -> None:
        self._notation, self._tries = notation, retries + 1
        self.choices = notation.choices()
        # A name may hold a comma itself.
        between = "\n" if any("," in name for name in self.choices) else ", "
        listed = between.join(self.choices)
        self._question = (
            f"{notation.rules() if rules is None else rules}\n\n"
            f"You are {notation.mover()}, and it is your turn.\n\n"
            f"{notation.position(observation)}\n\nLegal moves:{between[-1]}{listed}"
        ).lstrip("\n")
        self.prompt = f"{self._question}\n\n{REQUEST}"
        self.turns: list[Turn] = []
        self.action: int | None = None

    @property
    def is_over(self) -> bool:
        return self.action is not None or len(self.turns) == self._tries

    def hear(self, reply: str) -> Turn:
        try:
            self.action, error = find_move(reply, self._notation), None
        except IllegalReply as refusal:
            error = str(refusal)
        self.turns.append(turn := Turn(self.prompt, reply, error))
        if not self.is_over:
            ending = "..." * (len(reply) > _QUOTED) + " ".join(reply[-_QUOTED:].split())
            left = self._tries - len(self.turns)
            self.prompt = (
                f'{self._question}\n\nYou replied: "{ending}"\n{error} '
                f"You have {left} more {'try' if left == 1 else 'tries'}.\n\n{REQUEST}"
            )
        return turn


def check_options(retries: int, rules: str | None) -> None:
    checks.integer("retries", retries, 0, 100)
    if not isinstance(rules, str | None):
        raise TypeError(f"rules must be text, not {rules!r}.")
