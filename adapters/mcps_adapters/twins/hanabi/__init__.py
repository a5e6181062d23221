"""PettingZoo's Hanabi, with a blueprint policy that `strong` improves on by search."""

import zlib

import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.hidden.cards import CARD_TUNING
from mcps_adapters.twins.hanabi import beliefs, blueprint, rules
from mcps_adapters.twins.hanabi.rules import MOST_HELD, OF_RANK, PER_COLOUR, RANK_OF, RANKS
from mcps_envs import Coding, Knowledge, Rules
from mcps_envs.native.compiler import entry
from mcps_envs.native.random import Random
from mcps_envs.rules import Observer, Position, State, copy_state

RULES = Rules(
    legal_moves=rules.legal_moves,
    play=rules.play,
    observe=rules.observe,
    resample_hidden=beliefs.resample_hidden,
    knowledge=Knowledge(
        random_move=blueprint.random_move,
        rate_moves=blueprint.rate_moves,
        tuning={**CARD_TUNING, "blueprint": True},
    ),
)
_OBSERVER = Observer(rules.observe, (5,), np.dtype(np.int64))
_FIRST_COPY = np.searchsorted(RANK_OF[:PER_COLOUR], range(RANKS)).tolist()


def read(env: AECEnv, observes: bool) -> Position | None:
    """The mover's real cards tell what its hints touched, and are then wiped out."""
    given, spiel = env._config, env.hanabi_env.game_state
    is_usual = given["ranks"] == RANKS and given["observation_type"] == "card_knowledge"
    if observes or not is_usual or given["random_start_player"]:
        return None
    history = [(move.player, move.action) for move in spiel.full_history()]
    moves = np.array([action for player, action in history if player >= 0], np.int64)
    state = _first_state(given, spiel.get_game().max_game_length())
    kinds = [action for player, action in history if player < 0]
    state.deck[: len(kinds)] = _numbered(kinds, set())
    states = np.empty(len(moves) + 2, state.base.dtype)
    states[0] = state
    _replay(states, moves)
    mover = int(states[-1]["player"])
    own = states[-1]["hands"][mover, : states[-1]["held"][mover]].tolist()
    # Copies are numbered again, as their order would otherwise give away the mover's cards.
    states[0]["deck"][: len(kinds)] = _numbered(kinds, set(own))
    _replay(states, moves)
    states = states[1:]
    states["deck"][:, own] = 0

    state.base[0] = states[-1]
    turns = np.flatnonzero(states["player"][:-1] != mover)[-beliefs.RECALLED :]
    hands, weights = (
        np.zeros((beliefs.CANDIDATES, MOST_HELD), np.int8),
        np.zeros(beliefs.CANDIDATES),
    )
    rng = Random(state=np.uint64(zlib.crc32(state.deck.tobytes() + moves.tobytes())))
    beliefs.weigh(state.base, states[turns], moves[turns], hands, weights, rng)
    mask = np.array(env.infos[env.agent_selection]["action_mask"], np.int8)
    return Position(RULES, Coding(None, len(mask)), state, mask, _OBSERVER.planes, _OBSERVER)


def _first_state(given: dict[str, int], most_steps: int) -> State:
    state = copy_state(rules.empty_state(given["players"]))
    state.colours, state.hand_size = given["colors"], given["hand_size"]
    state.tokens = state.most_tokens = given["max_information_tokens"]
    state.lives, state.turns_left = given["max_life_tokens"], given["players"]
    state.playable, state.steps_left = OF_RANK[0] % 2 ** (PER_COLOUR * given["colors"]), most_steps
    return state


def _numbered(kinds: list[int], last: set[int]) -> list[int]:
    """A number for each card dealt, which OpenSpiel knows only by its colour and rank.

    Of equal cards, those at the places in `last` get the highest numbers.
    """
    cards, copies = [0] * len(kinds), dict.fromkeys(kinds, 0)
    for place in sorted(range(len(kinds)), key=last.__contains__):
        colour, rank = divmod(kind := kinds[place], RANKS)
        cards[place] = colour * PER_COLOUR + _FIRST_COPY[rank] + copies[kind]
        copies[kind] += 1
    return cards


@entry
def _replay(states: np.ndarray, moves: np.ndarray) -> None:
    """From the first of the states, which is yet to be dealt, fill in the one before each move."""
    states[1] = states[0]
    for player in range(len(states[1].held)):
        for _ in range(states[1].hand_size):
            rules.deal_to(states[1], player)
    for turn, move in enumerate(moves):
        states[turn + 2] = states[turn + 1]
        rules.play(states[turn + 2], move)
