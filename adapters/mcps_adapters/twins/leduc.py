"""Leduc hold'em as RLCard plays it: six cards, one for each player and one on the table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pettingzoo import AECEnv

from mcps_adapters.hidden.cards import CARD_TUNING
from mcps_adapters.information.state import FIRST, InformationState, view_of
from mcps_adapters.information.tree import CHANCE, GameTree, Node
from mcps_envs import GAME_OVER, Coding, Knowledge, Rules, new_state
from mcps_envs.native.compiler import kernel
from mcps_envs.native.random import Random, below
from mcps_envs.rules import Observer, Position, State, copy_state, new_flags

CALL, RAISE, FOLD, CHECK = range(4)
ACTIONS = "call", "raise", "fold", "check"
RANKS, NO_CARD, TABLE = "JQK", -1, 2
BIG_BLIND, MOST_RAISES = 2, 2

_EMPTY = new_state(
    2,
    cards=(np.int64, (3,)),  # the ranks of the players' and of the table's
    chips=(np.int64, (2,)),  # that each has put in
    raises=np.int64,  # in this round
    settled=np.int64,  # the players who need not speak again in it
    moves=(np.int8, (8,)),  # of this hand, in which the players alternate
    num_moves=np.int64,
)


@kernel
def legal_moves(state: State, mask: np.ndarray) -> None:
    mask[CALL if state.chips[0] != state.chips[1] else CHECK] = 1
    mask[RAISE], mask[FOLD] = state.raises < MOST_RAISES, 1


@kernel
def play(state: State, action: int, rng: Random) -> None:
    mover, other, is_first_round = state.player, 1 - state.player, state.cards[TABLE] == NO_CARD
    state.moves[state.num_moves], state.num_moves = action, state.num_moves + 1
    if action == FOLD:
        _pay(state, other, state.chips[mover])
        return
    state.chips[mover], state.player = state.chips[other], other
    state.settled += 1
    if action == RAISE:
        state.chips[mover] += BIG_BLIND if is_first_round else 2 * BIG_BLIND
        state.raises, state.settled = state.raises + 1, 1
    elif state.settled == 2 and is_first_round:
        state.cards[TABLE], state.raises, state.settled = _draw(state, rng), 0, 0
    elif state.settled == 2:
        first, second = _strength(state, 0), _strength(state, 1)
        _pay(state, 1 if second > first else 0, state.chips[0] * (first != second))


@kernel
def observe(state: State, player: int, planes: np.ndarray) -> None:
    planes[state.cards[player]] = 1
    if state.cards[TABLE] != NO_CARD:
        planes[3 + state.cards[TABLE]] = 1
    planes[6 + state.chips[player]] = planes[21 + state.chips[1 - player]] = 1


@kernel
def resample_hidden(state: State, player: int, rng: Random) -> None:
    state.cards[1 - player] = NO_CARD
    state.cards[1 - player] = _draw(state, rng)


@kernel
def _draw(state: State, rng: Random) -> int:
    """The rank of a card that is not in play. There are two of each."""
    while True:
        card = below(rng, 2 * len(RANKS))
        rank, suit = card // 2, card % 2
        if suit >= (state.cards[0] == rank) + (state.cards[1] == rank) + (state.cards[2] == rank):
            return rank


@kernel
def _strength(state: State, player: int) -> int:
    return len(RANKS) if state.cards[player] == state.cards[TABLE] else state.cards[player]


@kernel
def _pay(state: State, winner: int, chips: int) -> None:
    state.rewards[winner], state.rewards[1 - winner] = chips / BIG_BLIND, -chips / BIG_BLIND
    state.player = GAME_OVER


RULES = Rules(
    legal_moves=legal_moves,
    play=play,
    chance=True,
    observe=observe,
    resample_hidden=resample_hidden,
    knowledge=Knowledge(tuning={**CARD_TUNING, "weights": Path(__file__).with_suffix(".npz")}),
)
_OBSERVER = Observer(observe, (36,), np.dtype(np.float32))


def start(env: AECEnv) -> Position | None:
    return _position(copy_state(_EMPTY), [])


def deal(state: State, rng: np.random.Generator) -> None:
    _begin(state, rng.permutation(6)[:2] // 2, int(rng.integers(2)))


def _begin(state: State, hands: Sequence[int] | np.ndarray, opener: int) -> State:
    state.cards, state.player = [*hands, NO_CARD], opener
    state.chips[opener], state.chips[1 - opener] = BIG_BLIND // 2, BIG_BLIND
    return state


def read(env: AECEnv, observes: bool) -> Position | None:
    """It does not read the opponent's card."""
    game, state = env.env.game, copy_state(_EMPTY)
    if (len(game.players), game.big_blind, game.allowed_raise_num) != (2, BIG_BLIND, MOST_RAISES):
        return None
    state.player, state.cards = game.game_pointer, NO_CARD
    state.cards[state.player] = RANKS.index(game.players[state.player].hand.rank)
    if game.public_card:
        state.cards[TABLE] = RANKS.index(game.public_card.rank)
    state.chips = [player.in_chips for player in game.players]
    state.raises, state.settled = game.round.have_raised, game.round.not_raise_num
    moves = [ACTIONS.index(move) for _, move in env.env.action_recorder]
    state.moves[: len(moves)], state.num_moves = moves, len(moves)
    return _position(state, list(env.next_legal_moves))


def _position(state: State, legal: list[int]) -> Position:
    mask = np.isin(np.arange(4), legal).astype(np.int8)
    return Position(RULES, Coding(None, 4), state, mask, _OBSERVER.planes, _OBSERVER)


def recall(state: State) -> InformationState:
    """Replay the hand. What the mover saw does not depend on the opponent's card."""
    mover, moves = int(state.player), state.moves[: state.num_moves].tolist()
    opener = (mover + len(moves)) % 2
    then = _Node(_begin(copy_state(_EMPTY), [state.cards[mover]] * 2, opener))
    last, action = None, FIRST
    for move in moves:
        if then.player == mover:
            last, action = InformationState(mover, then.seen(), then.moves(), last, action), move
        if (then := then.child(move)).player == CHANCE:
            then = then.child(state.cards[TABLE])
    return InformationState(mover, then.seen(), then.moves(), last, action)


class _Node(Node):
    """Chance names the table's card by its rank, and the deal by its place in `_DEALS`."""

    def __init__(self, state: State = None, move: int = -1, mask: np.ndarray | None = None) -> None:
        """The nodes of one tree share their `mask`, as scratch space."""
        self._state, self.player = state, CHANCE
        self._mask = new_flags(len(ACTIONS)) if mask is None else mask
        if state is not None:
            table = state["cards"][TABLE]
            mover, _ = RULES.advance(state.base, _UNUSED, self._mask, len(ACTIONS), move)
            self.player = mover if state["cards"][TABLE] == table else CHANCE
            self._legal = self._mask.nonzero()[0].tolist()

    def moves(self) -> Sequence[int]:
        return range(len(self.odds())) if self.player == CHANCE else self._legal

    def odds(self) -> Sequence[float]:
        if self._state is None:
            return [(1 if first == second else 2) / 30 for first, second, _ in _DEALS]
        return [(2 - self._state.cards[:2].tolist().count(rank)) / 4 for rank in range(len(RANKS))]

    def child(self, move: int) -> "_Node":
        if self._state is None:
            return _Node(_begin(copy_state(_EMPTY), _DEALS[move][:2], _DEALS[move][2]))
        state = np.frombuffer(bytearray(self._state.base), _EMPTY.base.dtype)[0]  # a quick copy
        if self.player == CHANCE:
            state["cards"][TABLE], move = move, -1
        return _Node(state, move, self._mask)

    def seen(self) -> np.ndarray:
        return _OBSERVER.planes(self._state, self.player)

    def view(self) -> int:
        return view_of(self.player, self.seen(), self.moves())

    def returns(self) -> Sequence[float]:
        return self._state["rewards"].tolist()


_DEALS = [*np.ndindex(len(RANKS), len(RANKS), 2)]  # both hands, and who opens
_UNUSED = Random()  # it draws a card for the table, which `_Node.child` replaces
TREE = GameTree(RULES, 2, True, True, _Node)
