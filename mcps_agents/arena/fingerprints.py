"""Digests of what no description shows: a game's rules, a player's weights, and our own code."""

import functools
import hashlib
import io
import os
import random
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import cloudpickle
import numba
import numpy as np
from llvmlite import binding

import mcps_adapters
import mcps_envs
from mcps_adapters.reading.layers import steps_left
from mcps_agents.models.checkpoints.network import SavedNetwork
from mcps_agents.play.entrants import fresh_env
from mcps_agents.play.games import full_name
from mcps_agents.play.session import Session

_TRIAL_MOVES, _TRIAL_GAMES = 300, 20
_WEIGHTS_FILE = re.compile(r"[^\s,=:'\"]+\.(?:np[yz]|pth?2?|ckpt|onnx|safetensors|zip|bin|gz)\b")


def digest(content: object) -> str:
    return hashlib.blake2b(ascii(content).encode(), digest_size=8).hexdigest()


def of_rules(game: bytes) -> tuple[str, ...]:
    """A digest of the game's size and one of seeded random games, unless those do not repeat.

    Logs keep these, so every release must work them out in the same way.
    """
    with fresh_env(game, 0) as env:
        session, core = Session(env, 0), env.unwrapped
        size: list[object] = [len(getattr(env, "possible_agents", ())), session.numbering().size]
        size.append(None if session.aec else steps_left(env))
        if isinstance(core, mcps_envs.GameEnv):
            is_ours = type(core) in mcps_envs.GAMES.values()
            size += [core.num_move_codes, full_name(core) if is_ours else None]
    first, again = (digest(list(_random_games(game))) for _ in range(2))
    return (digest(str(size)), first) if first == again else (digest(str(size)),)


def _random_games(game: bytes) -> Iterator[object]:
    rng, moves_left = random.Random(0), _TRIAL_MOVES
    for seed in range(_TRIAL_GAMES):
        with fresh_env(game, seed) as env:
            session = Session(env, seed)
            try:
                while moves_left and not session.over:
                    legal = session.legal_actions().tolist()
                    session.play(legal[int(rng.random() * len(legal))])
                    moves_left -= 1
                    yield legal, session.movers[-1], session.over, rounded(session.returns)
            except Exception:  # an env without a mask may refuse a move that its players never make
                yield "refused"
        if not moves_left:
            return


def rounded(returns: Iterable[float]) -> str:
    """Returns to as many digits as every machine agrees on."""
    return " ".join(f"{each:z.4g}" for each in returns)


def of_weights(player: object) -> str:
    """A digest of the PyTorch parameters that a player holds, and the model files it names."""
    found: set[str] = set()

    class Searcher(cloudpickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            """Anything but None keeps the pickler out of the value."""
            if isinstance(value, str | os.PathLike):
                found.update(_file_digests(os.fsdecode(value)))
            elif isinstance(value, SavedNetwork):
                found.add(value.source.digest)
            elif type(value).__module__ == "torch.nn.parameter":
                numbers = value.detach().float().cpu().numpy()  # type: ignore[attr-defined]
                found.add(hashlib.sha256(numbers.tobytes()).hexdigest())
            elif not isinstance(value, np.ndarray):
                return None
            return 0

    with suppress(Exception):  # a `BatchPolicy` is never copied, so it may hold anything
        Searcher(io.BytesIO()).dump(player)
    return digest(sorted(found)) if found else ""


def _file_digests(text: str) -> Iterator[str]:
    """A path may hold spaces, and a player's text may hold several paths."""
    names = _WEIGHTS_FILE.findall(text) if len(text) < 10_000 else []
    names = names and [text, *names]
    names += [f"{name}.data" for name in names if name.endswith(".onnx")]  # may hold its weights
    for name in filter(os.path.isfile, map(os.path.expanduser, names)):
        with open(name, "rb") as file:
            yield hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def of_build() -> str:
    """A digest of our code and of this CPU, on both of which our agents' seeded moves depend."""
    packages = [
        Path(__file__).parents[1],
        *(Path(p.__path__[0]) for p in (mcps_adapters, mcps_envs)),
    ]
    files = sorted(file for package in packages for file in package.rglob("*.py"))
    code = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
    cpu = numba.config.CPU_NAME, binding.get_host_cpu_name()
    return digest((code, cpu, numba.__version__, np.__version__))[:8]
