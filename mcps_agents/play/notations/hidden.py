"""PettingZoo's classic games with secrets. Each view is built from what the mover is shown."""

from collections.abc import Sequence

from mcps_agents.play.notations import rules
from mcps_agents.play.notations.base import FixedNames

_HOLDEM = (
    "Each player gets two private cards. Four rounds of betting follow: before the flop, after "
    "its three public cards, after the turn and after the river. At the showdown the best five "
    "cards win. A card is its rank and its suit, so Ts is the ten of spades. The blinds are 1 and "
    "2 chips."
)


class _Poker(FixedNames):
    def _names(self) -> Sequence[str]:
        return "call", "raise", "fold", "check"

    def _seen(self) -> str:
        state, seats = self.game.env.get_state(self.seat), self.game.possible_agents
        seen = state["raw_obs"]
        public = seen.get("public_cards") or seen.get("public_card") or ()
        bets = (f"{seat} {chips}" for seat, chips in zip(seats, seen["all_chips"], strict=True))
        moves = (f"{seats[seat]} {self._recorded(move)}" for seat, move in state["action_record"])
        return (
            f"Your hand: {_cards(seen['hand'])}\nPublic cards: {_cards(public) or 'none'}\n"
            f"Chips in the pot: {', '.join(bets)}\nMoves so far: {', '.join(moves) or 'none'}"
        )

    def _recorded(self, move: object) -> str:
        """RLCard records a move by its name, or else as a member of an enum."""
        return self.to_text(move.value) if hasattr(move, "value") else str(move)


class Leduc(_Poker):
    def _rules(self) -> str:
        return f"{rules.LEDUC} The blinds are 1 and 2 chips. A card is its rank and its suit."


class LimitHoldem(_Poker):
    def _rules(self) -> str:
        return (
            f"This is limit Texas hold'em. {_HOLDEM} A raise is 2 chips in the first two rounds "
            "and 4 in the others, with at most four in a round. Win as many chips as you can."
        )


class NoLimitHoldem(_Poker):
    def other_names(self) -> dict[str, int]:
        spaced = {name.replace("-", " "): action for name, action in self.choices().items()}
        bets = self.game.env.get_state(self.seat)["raw_obs"]["all_chips"]
        return spaced | {"check": 1} if bets[self.seat] == max(bets) else spaced

    def _names(self) -> Sequence[str]:
        return "fold", "call", "raise-half-pot", "raise-pot", "all-in"

    def _rules(self) -> str:
        return (
            f"This is no-limit Texas hold'em. {_HOLDEM} Each player starts with 100. A call is a "
            "check if there is no bet to match. A raise puts in as many chips as half the pot, or "
            "as the whole pot. Win as many chips as you can."
        )


def _cards(cards: str | Sequence[str]) -> str:
    """RLCard writes the suit first."""
    listed = [cards] if isinstance(cards, str) else cards
    return " ".join(card[1:] + card[0].lower() for card in listed)


class Hanabi(FixedNames):
    def _names(self) -> Sequence[str]:
        state = self.game.hanabi_env.game_state
        names = (state.action_to_string(0, move) for move in range(state.num_distinct_actions()))
        return [name.strip("()").replace(" ", "_") for name in names]

    def _full_name(self, action: int) -> str:
        return self.to_text(action).replace("_", " ")

    def _rules(self) -> str:
        return rules.HANABI

    def _seen(self) -> str:
        return self.game.hanabi_env.game_state.observation_string(self.seat)


class RockPaperScissors(FixedNames):
    def _names(self) -> Sequence[str]:
        count = self.env.action_space(self.game.possible_agents[0]).n
        named = "rock", "paper", "scissors", "spock", "lizard"
        return [*named[:count], *(f"action{number + 1}" for number in range(len(named), count))]

    def _rules(self) -> str:
        names = self._names()

        def beaten_by(move: int) -> str:
            beaten = (each for each in range(len(names)) if (move - each) % 2 == (move > each))
            return " and ".join(names[each] for each in beaten if each != move)

        wins = "; ".join(f"{name} beats {beaten_by(move)}" for move, name in enumerate(names))
        return (
            f"This is rock-paper-scissors, for {self.game.max_cycles} rounds. In each, both "
            f"players choose at once: {wins}. A win gains a point, and a loss costs one."
        )

    def _seen(self) -> str:
        last, rounds = int(self.env.observe(self.env.agent_selection)), self.game.num_moves
        before = f" In the last one your opponent chose {self.to_text(last)}." if rounds else ""
        return f"This is round {rounds + 1}.{before}"
