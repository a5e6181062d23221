"""OpenSpiel's games, which name their moves and describe what each player knows."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mcps_adapters.openspiel import states
from mcps_adapters.openspiel.loading import import_pyspiel
from mcps_agents.play.notations import rules
from mcps_agents.play.notations.base import Notation
from mcps_agents.specs import split_moves

if TYPE_CHECKING:
    import pyspiel

# OpenSpiel has no text of any game's rules. These hold while only `_SIZES` are changed.
RULES = {
    "breakthrough": (
        "This is Breakthrough. A piece moves one square straight or diagonally forward to an empty "
        "square, and captures only diagonally forward. You win by reaching the far row, or by "
        "capturing every piece. The first player has the pieces marked b."
    ),
    "chess": f"{rules.CHESS} The position is given as FEN.",
    "connect_four": f"{rules.CONNECT_FOUR} The first player is x. Columns count from 0.",
    "go": f"{rules.GO} The first player is Black (X), and White adds the komi.",
    "hanabi": rules.HANABI,
    "hex": f"{rules.HEX} The first player is x, and a1 is at the top left.",
    "kuhn_poker": (
        "This is Kuhn poker. Each player antes a chip, and gets one of the cards 0, 1 and 2. You "
        "may pass (p), or bet (b) one more chip. To pass after a bet is to fold, and to bet is to "
        "call. Unless one folds, the higher card wins the pot. You see your card and the moves."
    ),
    "leduc_poker": (
        f"{rules.LEDUC} The ante is 1 chip, and a call is a check if there is no bet to match. "
        "Cards 0 and 1 are jacks, 2 and 3 queens, and 4 and 5 kings."
    ),
    "liars_dice": (
        "This is liar's dice. Each player has one hidden die. A bid such as 2-3 says that at least "
        "2 of all the dice show a 3, where a 6 counts as any face. You must bid higher, or call "
        "Liar, which wins if the last bid was false and else loses. You see your die and the bids."
    ),
    "othello": (
        "This is Othello. A move places a disc so that it encloses a straight line of the "
        "opponent's discs with another of yours, and all such lines turn over. You pass only if "
        "you have no move. When neither has one, the player with more discs wins."
    ),
    "tic_tac_toe": f"{rules.TIC_TAC_TOE} The first player is x. A move is (row,column) from 0.",
}
_SIZES = {"board_size", "rows", "columns", "num_rows", "num_cols", "komi", "max_game_length"}
# Many names begin by saying who moves, which a player is likely to leave out.
_MOVER = re.compile(r"^(?:[BW] |[xo](?=[(\d])|\[P\d+\]|player=\d+ move=|Player: \d+ Action: )")


class OpenSpiel(Notation):
    depends_on_position = True

    @property
    def state(self) -> "pyspiel.State":
        return self.game.game_state

    def to_text(self, action: int) -> str:
        return _word(self.state, self.seat, action)

    def line(self, actions: Sequence[int]) -> list[str]:
        """After chance or a secret, the state that a move was meant for is not known."""
        names, state = list(map(str, actions)), self.state.clone()
        names[:1] = map(self.to_text, actions[:1])
        for place in range(1, 0 if states.hides(self.game.game) else len(actions)):
            if state.current_player() < 0 or actions[place - 1] not in state.legal_actions():
                break
            state.apply_action(actions[place - 1])
            names[place] = _word(state, state.current_player(), actions[place])
        return names

    def other_names(self) -> dict[str, int]:
        choices = self.choices().items()
        short = [(_MOVER.sub("", name).strip("()+#; "), action) for name, action in choices]
        return names if len(names := dict(short)) == len(short) else {}

    def mover(self) -> str:
        """Games differ in whether they count their players from 0."""
        order = ("first", "second", "third", "fourth")
        return f"the {order[self.seat]} player" if self.seat < len(order) else super().mover()

    def _full_name(self, action: int) -> str:
        return self.state.action_to_string(self.seat, action)

    def _rules(self) -> str:
        game = self.game.game
        declared, given = game.get_type(), game.get_parameters()
        text = f"This is {declared.long_name}."
        if (name := declared.short_name) in RULES:
            usual = import_pyspiel().load_game(name).get_parameters()
            if all(given[key] == usual.get(key) for key in given.keys() - _SIZES):
                text = RULES[name]
        settings = ", ".join(f"{key}={value}" for key, value in sorted(given.items()))
        return (
            f"{text} The game is OpenSpiel's {name}{f', with {settings}' * bool(settings)}. Gain "
            f"as high a return as you can, from {game.min_utility():g} to {game.max_utility():g}."
        )

    def _seen(self) -> str:
        """Where nothing is hidden, an information state is only a list of action numbers."""
        declared, seen = self.game.game.get_type(), []
        if declared.provides_observation_string:
            seen.append(self.state.observation_string(self.seat))
        if declared.provides_information_state_string and (
            states.hides(self.game.game) or not seen
        ):
            known = self.state.information_state_string(self.seat)
            seen = [known] if all(part in known for part in seen) else [*seen, f"History: {known}"]
        return "\n".join(part.rstrip() for part in seen)

    def _is_as_shipped(self) -> bool:
        return self.env is self.game


def _word(state: "pyspiel.State", player: int, action: int) -> str:
    """The action's name if a list of moves can hold it, and else its number."""
    if player < 0 or action not in state.legal_actions(player):  # OpenSpiel may crash on it
        return str(action)
    name = "_".join(state.action_to_string(player, action).split())
    return name if split_moves(name) == [name] and not name.lstrip("-").isdecimal() else str(action)
