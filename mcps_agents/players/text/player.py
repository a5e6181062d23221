"""A function from a prompt to a reply as an agent."""

import copy
import functools
import inspect
import zlib
from collections.abc import Callable, Iterator
from types import CodeType

import numpy as np

from mcps_agents.agents.base import new_generator
from mcps_agents.play.games import Env
from mcps_agents.play.notations import notation_of
from mcps_agents.players.text.dialogue import RETRIES, Dialogue, check_options
from mcps_envs import checks

MOST_CONCURRENCY = 256


class NoReply(ConnectionError):
    """The model could not be asked. That says nothing of how it plays, so it is never a loss."""


class NoLegalReply(ValueError):
    """The model used up its retries."""


class TextPlayer:
    """Plays by asking `function(prompt)` for a reply. See docs/language-models.md.

    Args:
        function: Any callable from text to text. A match calls it in this process, uncopied.
        retries: How often it is asked again for one move, after a reply with no legal move.
        fallback: What follows when those run out: `"forfeit"`, or a `"random"` legal move.
        concurrency: How many games of a match may wait for it at once, each in a thread.
        rules: Text for the top of each prompt, in place of the game's own rules.
        name: What reports call it, and what a log knows it by.
    """

    keeps_own_time = False
    """Whether a match's `move_timeout` leaves it alone."""

    def __init__(
        self,
        function: Callable[[str], str],
        *,
        retries: int = RETRIES,
        fallback: str = "forfeit",
        concurrency: int = 1,
        rules: str | None = None,
        name: str | None = None,
    ) -> None:
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise TypeError(
                f"A TextPlayer needs a plain function of a prompt, not {type(function).__name__}."
            )
        if not isinstance(name, str | None):
            raise TypeError(f"name must be text, not {name!r}.")
        check_options(retries, rules)
        self.function, self.retries, self.rules = function, retries, rules
        self.fallback = checks.one_of("fallback", fallback, ("forfeit", "random"))
        self.concurrency = checks.integer("concurrency", concurrency, 1, MOST_CONCURRENCY)
        inner = function.func if isinstance(function, functools.partial) else function
        self.__name__: str = name or getattr(inner, "__name__", type(inner).__name__)
        self._identity = name or f"{self.__name__} {_digest(list(_settings_of(function)))}"
        self.reseed(None)

    def reseed(self, seed: int | None) -> None:
        self._generator = new_generator(seed)

    def act(self, env: Env) -> int:
        return self.choose(env)

    def choose(self, env: Env, observation: object = None) -> int:
        """Internal: `act`, with the observation that a Gymnasium env does not keep."""
        dialogue = self.begin(env, observation)
        while not dialogue.is_over:
            dialogue.hear(self.reply(dialogue.prompt))
        return self.conclude(dialogue, self._generator)

    # A match takes the steps of `choose` itself, to log them and to play on while a call waits.

    def begin(self, env: Env, observation: object) -> Dialogue:
        return Dialogue(notation_of(env), self.retries, self.rules, observation)

    def reply(self, prompt: str) -> str:
        try:
            reply = self.function(prompt)
        except NoReply:
            raise
        except Exception as error:
            raise NoReply(f"Its function raised {type(error).__name__}: {error}") from error
        if not isinstance(reply, str):
            raise NoReply(f"Its function must return text, not {type(reply).__name__}.")
        return str(reply)

    def conclude(self, dialogue: Dialogue, generator: np.random.Generator) -> int:
        if dialogue.action is not None:
            return dialogue.action
        if self.fallback == "random":
            return int(generator.choice(list(dialogue.choices.values())))
        count = len(dialogue.turns)
        raise NoLegalReply(f"It gave no legal move in {count} repl{'ies' if count > 1 else 'y'}.")

    def __deepcopy__(self, memo: dict[int, object]) -> "TextPlayer":
        """A copy shares the function, which may hold a model or a connection."""
        other = copy.copy(self)
        other._generator = copy.deepcopy(self._generator)
        return other

    def __repr__(self) -> str:
        """All that decides its games. Any text in the function, such as a key, is only digested."""
        rules = "" if self.rules is None else f", rules={_digest(self.rules)}"
        options = f"retries={self.retries}, fallback={self.fallback}{rules}"
        return f"TextPlayer({self._identity}, {options})"


def _settings_of(thing: object) -> Iterator[object]:
    """A function's code, and the texts and fractions that it holds, such as a model's name.

    Its clients, counters and lists change as it is called, and would keep a log from resuming.
    """
    held: list[object] = []
    if isinstance(thing, functools.partial):
        yield from _settings_of(thing.func)
        held = [*thing.args, *thing.keywords.values()]
    elif inspect.ismethod(thing):
        yield from _settings_of(thing.__func__)
        held = list(getattr(thing.__self__, "__dict__", {}).values())
    elif inspect.isfunction(thing):
        yield from _settings_of(thing.__code__)
        used = inspect.getclosurevars(thing)
        held = [*(thing.__defaults__ or ()), *used.nonlocals.values()]
        held += [used.globals[name] for name in sorted(used.globals)]
    elif isinstance(thing, CodeType):
        yield thing.co_names
        held = list(thing.co_consts)
        for inner in held:
            yield from _settings_of(inner) if isinstance(inner, CodeType) else ()
    else:
        held = list(getattr(thing, "__dict__", {}).values())
    yield from (value for value in held if isinstance(value, str | float))


def _digest(content: object) -> str:
    return f"#{zlib.crc32(ascii(content).encode()):08x}"
