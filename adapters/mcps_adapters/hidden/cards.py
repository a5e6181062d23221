"""Other libraries' card games: above all, redraws of what the mover cannot see in a copy.

A redraw must not depend on the real cards even by their order, or a seed would show them.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from pettingzoo import AECEnv

if TYPE_CHECKING:
    from gymnasium.envs.toy_text.blackjack import BlackjackEnv

# For `strong`. Luck outweighs a move, and a bet is not worth the same whenever it is made.
CARD_TUNING = {"trust": 1, "exploration": 1.0}
_MOST_STARTS = 1_000


def redeal_poker(env: AECEnv, rng: np.random.Generator) -> None:
    """Shuffle the other players' cards with the deck, in Leduc and Texas hold'em."""
    game, mover = env.env.game, env.possible_agents.index(env.agent_selection)
    others = [player for seat, player in enumerate(game.players) if seat != mover]
    has_two = isinstance(others[0].hand, list)
    held = [card for player in others for card in (player.hand if has_two else [player.hand])]
    # Leduc's suits are not shown, and do not count.
    unseen = sorted(held + game.dealer.deck, key=lambda card: (card.rank, card.suit))
    deck = game.dealer.deck = [unseen[place] for place in rng.permutation(len(unseen)).tolist()]
    for player in others:
        player.hand = [deck.pop(), deck.pop()] if has_two else deck.pop()


def redeal_blackjack(env: "BlackjackEnv", rng: np.random.Generator) -> None:
    """The deck is endless, and four cards in thirteen are worth ten."""
    env.dealer[1] = min(int(rng.integers(1, 14)), 10)


def redeal_hanabi(env: AECEnv, rng: np.random.Generator) -> None:
    """Replay the game with other cards in the mover's hand, which fit every hint that it had."""
    spiel, rules = env.hanabi_env, env._config
    if rules["observation_type"] == "seer":  # where players see their own cards
        return
    real = spiel.game_state
    history = [(move.player, move.action) for move in real.full_history()]
    actions, hand = [action for _, action in history], _hand(history, real.current_player(), rules)

    # A card is its colour times the number of ranks, plus its rank.
    copies = [3, *[2] * (rules["ranks"] - 2), 1] * rules["colors"]
    seen = [card for turn, (player, card) in enumerate(history) if player < 0 and turn not in hand]
    unseen = np.array(copies) - np.bincount(np.array(seen, int), minlength=len(copies))
    for turn, card in zip(hand, _draw_hand(list(hand.values()), unseen, rng), strict=True):
        actions[turn] = card

    # A game that picks who starts does so in `new_initial_state`, with a generator of its own.
    starter = next((player for player, _ in history if player >= 0), real.current_player())
    dealt = rules["players"] * rules["hand_size"]
    for _ in range(_MOST_STARTS):
        state = real.get_game().new_initial_state()
        for action in actions[:dealt]:
            state.apply_action(action)
        if state.current_player() == starter:
            for action in actions[dealt:]:
                state.apply_action(action)
            spiel.game_state = state
            return
    raise ValueError("This game of Hanabi cannot be replayed, as another player always starts.")


def sensible_hanabi_moves(env: AECEnv, legal: Sequence[int]) -> Sequence[int]:
    """For playouts: play a card only when the hints show that it fits, and then do."""
    state, size = env.hanabi_env.game_state, env._config["hand_size"]
    table, _, hands = state.observation_string(state.current_player()).partition("Hands:")
    next_ranks = {
        colour: str(int(rank) + 1) for colour, rank in re.findall(r"\b([A-Z])(\d)", table)
    }
    own = hands.partition("Cur player")[2].partition("-----")[0]
    plays = [
        size + place
        for place, (colours, ranks) in enumerate(re.findall(r"\|\| ..\|([A-Z]+)(\d+)", own))
        if all(next_ranks[colour] == ranks for colour in colours)
    ]
    return plays or [action for action in legal if not size <= action < 2 * size] or legal


def _hand(
    history: list[tuple[int, int]], mover: int, rules: dict[str, int]
) -> dict[int, np.ndarray]:
    """For each card of the mover's: the turn that dealt it, and the cards that its hints allow."""
    size, colours, ranks, players = (rules[k] for k in ("hand_size", "colors", "ranks", "players"))
    colour_of, rank_of = np.divmod(np.arange(colours * ranks), ranks)
    hands: list[dict[int, np.ndarray]] = [{} for _ in range(players)]
    for turn, (player, action) in enumerate(history):
        if player < 0:  # a deal
            next(hand for hand in hands if len(hand) < size)[turn] = np.ones(len(rank_of), bool)
        elif action < 2 * size:  # a discard, or else a play
            del hands[player][list(hands[player])[action % size]]
        else:  # the hints of colour for each other player in turn, and then those of rank
            hint, by_colour = action - 2 * size, (players - 1) * colours
            trait = colour_of if hint < by_colour else rank_of
            other, named = (
                divmod(hint, colours) if hint < by_colour else divmod(hint - by_colour, ranks)
            )
            for dealt, allowed in hands[(player + 1 + other) % players].items():
                allowed &= (trait == named) == (trait[history[dealt][1]] == named)
    return hands[mover]


def _draw_hand(
    allowed: list[np.ndarray], unseen: np.ndarray, rng: np.random.Generator
) -> list[int]:
    """Uniformly among the ways to give each place a different one of the unseen cards."""
    deck = np.repeat(np.arange(len(unseen)), unseen)
    choices = [np.flatnonzero(each[deck]) for each in allowed]
    while True:
        picks = [int(each[rng.integers(len(each))]) for each in choices]
        if len(set(picks)) == len(picks):
            return deck[picks].tolist()
