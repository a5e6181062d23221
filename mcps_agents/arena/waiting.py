"""Playing several games in one thread, so that some go on while others wait for a text player."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue

from mcps_agents.arena.records import Record
from mcps_agents.arena.referee import Fixture, Game, play_game


def play_while_waiting(fixtures: Iterable[Fixture]) -> Iterator[Record]:
    """Yield each game as it finishes. Only the calls run in other threads.

    The first error ends all games under way, and none of those has a record.
    """
    stacks: dict[int, ExitStack] = {}  # what each game under way has opened, by a number
    turns: dict[int, tuple[Game, Iterator[int]]] = {}
    answered: SimpleQueue[int] = SimpleQueue()

    def play_on(number: int) -> Iterator[Record]:
        """Play until the game's next call, or else to its end."""
        game, moves = turns[number]
        for _ in moves:
            if game.call:
                game.call.start(partial(answered.put, number))
                return
        del turns[number]
        stacks.pop(number).close()
        assert game.record
        yield game.record

    try:
        for number, fixture in enumerate(fixtures):
            while len(turns) >= fixture.at_once:
                yield from play_on(answered.get())
            if fixture.at_once == 1:
                yield play_game(fixture)
                continue
            game = Game(fixture, stacks.setdefault(number, ExitStack()), None)
            turns[number] = game, game.turns()
            yield from play_on(number)
        while turns:
            yield from play_on(answered.get())
    finally:
        with ExitStack() as unfinished:
            for stack in stacks.values():
                unfinished.push(stack)
