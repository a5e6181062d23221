"""A model behind any server with OpenAI's chat interface, by the official client.

That client would send `OPENAI_API_KEY`, and other secrets from the environment, to any address. So
it is given no key, and each request leaves with only the headers that are listed here.
"""

import functools
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from mcps_agents.players.text.dialogue import RETRIES
from mcps_agents.players.text.player import NoReply, TextPlayer
from mcps_agents.players.text.replies import CUT_OFF
from mcps_agents.report.display import one_line
from mcps_agents.specs import parse_options
from mcps_envs import checks

if TYPE_CHECKING:
    import httpx
    import openai

EXAMPLE = "chat:url=http://127.0.0.1:8080/v1,model=NAME"
_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")
_KEY_ADVICE = "Put any key in an environment variable, and give that variable's name as key_env."


class ChatPlayer(TextPlayer):
    """The player `chat:`. Making one contacts nobody. See docs/language-models.md."""

    keeps_own_time = True  # or waiting for a server to come back would forfeit

    def __init__(
        self,
        *,
        url: str | None = None,
        model: object = None,
        key_env: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        max_completion_tokens: int | None = None,
        reasoning_effort: str | None = None,
        timeout: float = 600,
        reconnects: int = 10,
        retries: int = RETRIES,
        fallback: str = "forfeit",
        concurrency: int = 8,
    ) -> None:
        if url is None or model is None:
            raise ValueError(f"Give the server's url and its model, as in {EXAMPLE}.")
        request: dict[str, object] = {"model": str(model)}
        if temperature is not None:
            request["temperature"] = checks.number("temperature", temperature, 0, 100)
        limits = {"max_tokens": max_tokens, "max_completion_tokens": max_completion_tokens}
        for name, limit in limits.items():
            if limit is not None:
                request[name] = checks.integer(name, limit, 1, 10**7)
        if reasoning_effort is not None:
            request["reasoning_effort"] = str(reasoning_effort)
        server = _Server(
            _checked_url(url),
            _checked_variable(key_env),
            checks.number("timeout", timeout, 0.001, 1e6),
            checks.integer("reconnects", reconnects, 0, 10_000),
            request,
        )
        name = "chat:" + ",".join(f"{key}={value}" for key, value in request.items())
        super().__init__(
            server, retries=retries, fallback=fallback, concurrency=concurrency, name=name
        )

    @classmethod
    def from_text(cls, text: str) -> "ChatPlayer":
        """No error repeats the text, in which a user may have put a key by mistake."""
        try:
            options = parse_options(text)
        except ValueError:
            raise ValueError(f"Give each option once, as in {EXAMPLE}. {_KEY_ADVICE}") from None
        if options.keys() - set(known := checks.option_names(cls)):
            raise ValueError(f"The options of chat: are {', '.join(known)}. {_KEY_ADVICE}")
        if options.get("reasoning_effort", "") is None:  # servers know the word, and it is no gap
            options["reasoning_effort"] = "none"
        return cls(**options)

    def prepare(self, env: object) -> None:
        """A missing package or key shows before any game."""
        assert isinstance(self.function, _Server)
        self.function.client()


class _Server:
    """It keeps only the name of the key's variable, so no copy or pickle holds the key."""

    def __init__(
        self,
        url: str,
        key_env: str | None,
        timeout: float,
        reconnects: int,
        request: Mapping[str, object],
    ) -> None:
        self._url, self._key_env, self._request = url, key_env, request
        self._timeout, self._reconnects = timeout, reconnects

    def client(self) -> "openai.OpenAI":
        return _client(self._url, self._key(), self._timeout, self._reconnects)

    def __call__(self, prompt: str) -> str:
        client: Any = self.client()
        try:
            messages = [{"role": "user", "content": prompt}]
            answer = client.chat.completions.create(messages=messages, **self._request)
        except Exception as error:
            problem = self._explain(error)
        else:
            if (reply := _reply_in(answer)) is not None:
                return self._without_key(reply)
            problem = f"gave no chat completion, but {answer}"
        # Raised here, it carries neither the client's error nor the request that that holds.
        raise NoReply(f"The server at {self._url} {one_line(self._without_key(problem))}")

    def _explain(self, error: Exception) -> str:
        status = getattr(error, "status_code", None)
        if status in (401, 403):  # the text of such an answer may quote a part of the key
            advice = f"Check the key in {self._key_env}." if self._key_env else _KEY_ADVICE
            return f"refused access, with status {status}. {advice}"
        if status:
            return f"answered with status {status}: {getattr(error, 'body', None) or 'no text'}"
        return f"did not answer: {error} {error.__cause__ or ''}"

    def _key(self) -> str:
        if self._key_env is None:
            return ""
        key = os.environ.get(self._key_env, "").strip()
        if not re.fullmatch(r"[!-~]+", key):
            raise NoReply("The variable that key_env names is not set, or holds no key.")
        return key

    def _without_key(self, text: str) -> str:
        """A key as short as a word is a local server's stand-in, and could be part of a move."""
        return text.replace(key, "[key]") if len(key := self._key()) >= 8 else text


def _reply_in(answer: Any) -> str | None:
    """A model that refuses, or uses its tokens up in thinking, has replied with no move."""
    try:
        choice = answer.choices[0]
        reply = choice.message.content or getattr(choice.message, "refusal", None) or ""
    except (AttributeError, LookupError, TypeError):
        return None
    ending = getattr(choice, "finish_reason", None)
    if not isinstance(reply, str) or ending in ("error", "abort"):
        return None
    return reply + CUT_OFF if ending == "length" else reply


@functools.lru_cache(maxsize=32)
def _client(url: str, key: str, timeout: float, reconnects: int) -> "openai.OpenAI":
    """All games and threads share it. It retries outages and rate limits, with growing waits."""
    try:
        import openai
    except ImportError:
        raise ImportError('chat: needs its extra: pip install "mcps-agents[chat]".') from None

    def set_headers(request: "httpx.Request") -> None:
        for name in set(request.headers) - set(_HEADERS):
            del request.headers[name]
        if key:
            request.headers["authorization"] = f"Bearer {key}"

    # The key must reach no address that the user did not name. A redirection would take it to one,
    # and so would the environment's proxy, unless the call is encrypted.
    connection = openai.DefaultHttpxClient(
        event_hooks={"request": [set_headers]},
        follow_redirects=False,
        trust_env=urlsplit(url).scheme == "https",
    )
    return openai.OpenAI(
        base_url=url,
        api_key="unused",
        timeout=openai.Timeout(timeout, connect=min(timeout, 10)),
        max_retries=reconnects,
        http_client=connection,
    )


def _checked_url(url: object) -> str:
    parts = urlsplit(str(url))
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"The url must begin with http:// or https://, as in {EXAMPLE}.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError(f"The url may hold no password and no query. {_KEY_ADVICE}")
    return str(url)


def _checked_variable(name: object) -> str | None:
    if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", str(name)):
        raise ValueError(f"key_env must be a name in capitals, such as MY_KEY. {_KEY_ADVICE}")
    return None if name is None else str(name)
