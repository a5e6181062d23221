"""The words for any env: its own where it has some, and else numbers and observations."""

import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mcps_adapters.hidden.gate import has_secrets
from mcps_adapters.reading.layers import definer, name_of, peel
from mcps_adapters.reading.moves import open_actions, without_mask
from mcps_agents.play.games import Env
from mcps_envs import GameEnv

if TYPE_CHECKING:
    from mcps_envs.render import Scene

Cell = tuple[int, int]  # of a scene: the row from the top, and the column
_COLOURS = re.compile(r"\x1b\[[\d;]*m")  # a terminal's


class Place(NamedTuple):
    """Where a move is on the board. A pass has no target, and a new stone has no origin."""

    target: Cell | None = None
    origin: Cell | None = None


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text)


class Notation:
    """It reads the env's present position, which only `decline_draw` changes.

    An env may speak for itself by `action_to_text(action)`, `text_to_action(text)`, `rules_text()`
    and `position_text(agent)`. For a game that does not, a subclass here gives the same.
    """

    depends_on_position = False
    """Whether an action's name, or the action that a name stands for, differs by position."""
    ignores_case = True
    sides: Sequence[str] = ()
    """What the rules call the player in each seat, as a text drawing marks it."""
    colours: Sequence[str] = "First", "Second"
    """What a picture's two sides are called."""

    def __init__(self, env: Env) -> None:
        self.env: Any = env
        self.game: Any = env.unwrapped
        # An env that only writes names has them looked up among its legal moves.
        self._looks_up = hasattr(self.game, "action_to_text") and not hasattr(
            self.game, "text_to_action"
        )
        self.depends_on_position |= self._looks_up

    # Naming moves

    def to_text(self, action: int) -> str:
        """The action's name as one word, which `to_action` reads back."""
        return getattr(self.game, "action_to_text", str)(action)

    def line(self, actions: Sequence[int]) -> list[str]:
        """The names of moves that follow each other from here."""
        return [self.to_text(action) for action in actions]

    def to_action(self, text: str) -> int:
        """The action with this name or number, whether or not it is legal."""
        if hasattr(self.game, "text_to_action"):
            return self.game.text_to_action(text)
        if text.removeprefix("-").isdecimal() and not self._has_own_numbers():
            return int(text)
        return self._named(text)

    def choices(self) -> dict[str, int]:
        """The legal moves by their full names, as a player is offered them."""
        named: dict[str, int] = {}
        for action in self.legal_actions():
            name = " ".join(self._full_name(action).split()) or str(action)
            named[f"{name} #{action}" if name in named else name] = action
        return named

    def other_names(self) -> dict[str, int]:
        """Further ways in which people write the legal moves."""
        return {}

    def tidy(self, prose: str) -> str:
        """Prose in which the moves that are spelled out in words have their names instead."""
        return prose

    def legal_actions(self) -> list[int]:
        actions, indices = open_actions(self.env)
        return [actions.start + int(index) for index in indices]

    # Describing the game

    @property
    def seat(self) -> int:
        """The mover's place among the agents."""
        seats = getattr(self.game, "possible_agents", None)
        return seats.index(self.env.agent_selection) if seats else 0

    def mover(self) -> str:
        """What the rules call the player who is to move."""
        if self.sides:
            return self.sides[self.seat]
        return str(getattr(self.env, "agent_selection", "the only player"))

    def rules(self) -> str:
        if own := definer(self.env, "rules_text"):
            return str(own.rules_text())
        if not (rules := self._rules()):
            return f"The game is {name_of(self.env)}. Gain as much reward as you can."
        return rules if self._is_as_shipped() else f"{rules} This version may differ from that."

    def position(self, observation: object = None) -> str:
        """All that the mover may see, and no more. A Gymnasium env keeps no `observation`."""
        agent = getattr(self.env, "agent_selection", None)
        if own := definer(self.env, "position_text"):
            return str(own.position_text(agent))
        if self._is_as_shipped() and (seen := self._seen()):
            return seen
        if not has_secrets(self.env) and (drawing := self.draw()):
            return without_colours(drawing)
        if agent is not None:
            observation = self.env.observe(agent)
        elif observation is None:
            raise ValueError("This env keeps no observation: give it position_text(agent).")
        with np.printoptions(threshold=sys.maxsize):
            return f"Observation: {without_mask(observation)}"

    # Drawing the game

    def scene(self) -> "Scene | None":
        """The board and its pieces, secrets included, in a game that has any."""
        game = self.game
        has_scene = isinstance(game, GameEnv) and type(game).scene is not GameEnv.scene
        return game.scene() if has_scene else None

    def place(self, action: int) -> Place:
        """That of a legal move, in the `scene`."""
        return Place(self.game.action_cell(action) if isinstance(self.game, GameEnv) else None)

    def draw(self) -> str:
        """The whole position as text, secrets included. It is empty if the env cannot be drawn."""
        if scene := self.scene():
            from mcps_envs.render import to_text

            return to_text(scene)
        game, modes = self.game, getattr(self.env, "metadata", {}).get("render_modes", ())
        if "ansi" in modes and not isinstance(game, GameEnv):
            mode, game.render_mode = getattr(game, "render_mode", None), "ansi"
            try:
                return str(self.env.render() or "")
            finally:
                game.render_mode = mode
        seats = getattr(self.env, "possible_agents", None)
        planes = without_mask(self.env.observe(seats[0])) if seats else None
        if isinstance(planes, np.ndarray) and planes.shape[2:] == (2,):  # each player's marks
            marks = np.select([planes[..., 0] > 0, planes[..., 1] > 0], ["X", "O"], ".")
            return "\n".join(map(" ".join, marks))
        return ""

    def image(self) -> np.ndarray | None:
        """A picture of the position, for an env that cannot render one once it is made."""
        return None

    def decline_draw(self) -> bool:
        """Reopen a game that has just ended in a draw that a player need not claim, if it has."""
        return False

    # What a subclass supplies

    def _rules(self) -> str:
        return ""

    def _seen(self) -> str:
        """What the mover sees in the game as it was shipped, if that is not just the drawing."""
        return ""

    def _full_name(self, action: int) -> str:
        return self.to_text(action)

    def _named(self, text: str) -> int:
        if not self.depends_on_position:
            raise ValueError(f"Moves in this game are action numbers, not {text!r}.")
        choices, wanted = self.choices(), text.strip()
        names = choices | {self.to_text(action): action for action in choices.values()}
        found = {action for name, action in names.items() if name.lower() == wanted.lower()}
        if wanted not in names and len(found) != 1:
            raise ValueError(f"{text!r} is no legal move.")
        return names[wanted] if wanted in names else found.pop()

    def _has_own_numbers(self) -> bool:
        """Whether the env's names are other numbers than its actions, as when they count from 1."""
        choices = self.choices() if self._looks_up else {}
        return any(name.isdecimal() and int(name) != action for name, action in choices.items())

    def _is_as_shipped(self) -> bool:
        core, as_shipped = peel(self.env)
        return as_shipped and core is self.game


class FixedNames(Notation):
    """For a game in which each action has one name, whatever the position."""

    def to_text(self, action: int) -> str:
        names = self._names()
        return names[action] if 0 <= action < len(names) else str(action)

    def _names(self) -> Sequence[str]:
        raise NotImplementedError

    def _named(self, text: str) -> int:
        names = self._names()
        if (wanted := text.strip().lower()) not in (lower := [name.lower() for name in names]):
            raise ValueError(f"{text!r} is no move of this game ({names[0]} ... {names[-1]}).")
        return lower.index(wanted)
