"""A redraw for OpenSpiel's hearts, whose own deals cards that contradict the passes and the tricks.

A history has the direction of the pass, 52 cards dealt in turn, any passes, and then the tricks.
"""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import random
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pyspiel

_PLAYERS, _PASSED, _FIRST_PASS = 4, 3, 53
_DECK = frozenset(range(52))  # a card is four times its rank, plus its suit
_TWO_OF_CLUBS, _QUEEN_OF_SPADES = 0, 43
_SUITS = [frozenset(range(suit, 52, 4)) for suit in range(4)]
_HEARTS = _SUITS[2]

Room = tuple[int, ...]  # how many more cards each hand takes


class HeartsWorlds:
    """Each way to deal the unseen cards that agrees with the mover's knowledge is as likely."""

    def __init__(self, state: pyspiel.State, mover: int) -> None:
        history = [(move.player, move.action) for move in state.full_history()]
        self._game, self._mover, self._direction = state.get_game(), mover, history[0][1]
        self._dealt = sorted(card for _, card in history[1 + mover : _FIRST_PASS : _PLAYERS])
        passes = history[_FIRST_PASS:][: _PLAYERS * _PASSED * bool(self._direction)]
        self._tricks = history[_FIRST_PASS + len(passes) :]
        self._is_passing = bool(self._direction) and len(passes) < _PLAYERS * _PASSED
        self._passers = [player for player, _ in passes]
        # By the passer, the passes that the mover has seen. Nobody sees the order of another's.
        self._passes = {mover: [card for player, card in passes if player == mover]}
        # Each hand before the first trick, or as it was dealt if the passing is not over.
        self._known = [{c for p, c in self._tricks if p == player} for player in range(_PLAYERS)]
        self._known[mover] |= set(self._dealt)
        if self._direction and not self._is_passing:
            giver, taker = (
                (mover + step) % _PLAYERS for step in (-self._direction, self._direction)
            )
            self._passes[giver] = sorted(card for player, card in passes if player == giver)
            self._known[mover] ^= set(self._passes[mover])
            self._known[mover] |= set(self._passes[giver])
            self._known[taker] |= set(self._passes[mover])
        if self._tricks:  # whoever led first had it
            self._known[self._tricks[0][0]].add(_TWO_OF_CLUBS)
        self._lacks, unseen = self._ruled_out(), _DECK.difference(*self._known)
        free = unseen.difference(*self._lacks)  # anyone may hold these, which are dealt last
        self._unseen, self._num_free = [*sorted(unseen - free), *sorted(free)], len(free)
        self._choices = functools.cache(self._find_choices)

    def __call__(self, rng: np.random.Generator) -> pyspiel.State:
        dice = random.Random(rng.bit_generator.random_raw())
        hands, passes = self._draw_hands(dice), dict(self._passes)
        for player in sorted(set(self._passers) - set(passes)):
            holder = player if self._is_passing else (player + self._direction) % _PLAYERS
            passes[player] = dice.sample(sorted(hands[holder]), _PASSED)
        if not self._is_passing:
            for player, cards in passes.items():
                hands[(player + self._direction) % _PLAYERS] -= set(cards)
                hands[player] |= set(cards)
        deal = [card for turn in zip(*map(sorted, hands), strict=True) for card in turn]
        passed = [card for player in sorted(passes) for card in passes[player]]
        world = self._game.new_initial_state()
        for action in self._direction, *deal, *passed, *(card for _, card in self._tricks):
            world.apply_action(action)
        return world

    def _ruled_out(self) -> list[set[int]]:
        """For each player, the cards with which a card that they played would have been illegal."""
        rules, lacks = self._game.get_parameters(), [set[int]() for _ in range(_PLAYERS)]
        points, is_broken = _HEARTS | {_QUEEN_OF_SPADES}, not rules["must_break_hearts"]
        for turn, (player, card) in enumerate(self._tricks):
            led = _SUITS[self._tricks[turn - turn % _PLAYERS][1] % 4]
            if card not in led:
                lacks[player] |= led
            if turn < _PLAYERS and card in points and rules["no_pts_on_first_trick"]:
                lacks[player] |= _DECK - points
            if turn % _PLAYERS == 0 and card in _HEARTS and not is_broken:
                lacks[player] |= _DECK - (
                    points if rules["can_lead_hearts_instead_of_qs"] else _HEARTS
                )
            is_broken |= card in (points if rules["qs_breaks_hearts"] else _HEARTS)
        return lacks

    def _draw_hands(self, dice: random.Random) -> list[set[int]]:
        hands = [set(known) for known in self._known]
        room = tuple(len(_DECK) // _PLAYERS - len(hand) for hand in hands)
        for card in self._unseen:
            takers, ends = self._choices(room)
            player, room = takers[bisect.bisect(ends, dice.random() * ends[-1], hi=len(ends) - 1)]
            hands[player].add(card)
        return hands

    def _find_choices(self, room: Room) -> tuple[list[tuple[int, Room]], list[float]]:
        """Who may get the next card, with the room left, and running totals of their deals."""
        card = self._unseen[-sum(room)]
        able = (p for p in range(_PLAYERS) if room[p] and card not in self._lacks[p])
        takers = [(p, (*room[:p], room[p] - 1, *room[p + 1 :])) for p in able]
        return takers, [*itertools.accumulate(self._count_deals(left) for _, left in takers)]

    def _count_deals(self, room: Room) -> float:
        if sum(room) <= self._num_free:
            return math.factorial(sum(room)) / math.prod(map(math.factorial, room))
        return sum(self._choices(room)[1][-1:])
