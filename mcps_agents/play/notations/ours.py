"""Our five games, which name their own moves and draw their own boards."""

from mcps_agents.play.notations import rules
from mcps_agents.play.notations.base import Notation, Place
from mcps_envs.games.wargame.rules import DIRECTIONS

STONE_SIDES, STONE_COLOURS = ("Black (X)", "White (O)"), ("Black", "White")
POINTS = "A move is a column's letter and a row's number. The last move is in parentheses."
_NO_PASS = "There is no pass, and a player with no legal move loses."


class _Stones(Notation):
    sides, colours = STONE_SIDES, STONE_COLOURS


class Hex(_Stones):
    def _rules(self) -> str:
        swap = (
            " White's first move may be swap, which turns the black stone white and mirrors it, "
            "with its row and column exchanged."
        )
        return f"{rules.HEX} Black moves first.{swap * self.game.settings['swap']} {POINTS}"


class Go(_Stones):
    def _rules(self) -> str:
        settings = self.game.settings
        superko = " No move may bring back an earlier board." * (settings["ko"] == "positional")
        return (
            f"{rules.GO} White adds a komi of {settings['komi']:g}.{superko} The game also ends "
            f"after {settings['max_moves']} moves. {POINTS}"
        )

    def _seen(self) -> str:
        has_passed = self.game.moves[-1:] == (self.game.board_size**2,)
        return self.draw() + "\nYour opponent has just passed." * has_passed


class AtariGo(_Stones):
    def _rules(self) -> str:
        return (
            f"This is AtariGo. {rules.STONES} You win at once by leaving a chain of your "
            f"opponent's with no liberty. Suicide is illegal. {_NO_PASS} {POINTS}"
        )


class NoGo(_Stones):
    def _rules(self) -> str:
        return (
            f"This is NoGo. {rules.STONES} No move may leave a chain of either colour with no "
            f"liberty. {_NO_PASS} {POINTS}"
        )


class Wargame(Notation):
    sides = "the attacker (A)", "the defender (D)"
    colours = "Attacker", "Defender"

    def place(self, action: int) -> Place:
        unit = divmod(action // DIRECTIONS, self.game.board_size)
        return super().place(action)._replace(origin=unit)

    def _rules(self) -> str:
        return (
            "This is a wargame. A5 is an attacker's unit with 5 hit points, and D6 a defender's "
            'with 6. # is rock, " is cover and * is the objective. On your turn one of your units '
            "holds, or steps to an empty cell that is not rock. An attacker's step must bring it "
            "nearer to the objective. That unit then strikes every enemy on the four cells next "
            "to it. A strike takes 2 hit points, plus 1 for each other unit of your side next to "
            "the target, less 1 if the target is in cover or on the objective. A unit with no hit "
            "points is removed. The attacker wins by entering the objective or by destroying "
            "every defender. The defender wins by destroying every attacker, or when the moves "
            "run out. A move is the unit's square and H to hold, or N, E, S or W to step up, "
            "right, down or left, as in c1N."
        )
