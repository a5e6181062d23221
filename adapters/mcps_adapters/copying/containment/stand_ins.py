"""What runs in place of `open`, `os.remove` and their like when the code of a copy calls them.

Each stand-in takes the search's `Effects`, the real function, and then the arguments of the call.
To contain another function, write its stand-in and add it to `BY_MODULE`.
"""

import functools
import os
from collections.abc import Callable
from typing import IO, Any

from mcps_adapters.copying.containment import databases
from mcps_adapters.copying.containment.effects import (
    Effects,
    call_for_real,
    database_authorizer,
    is_called_by,
    is_within,
    refusal,
)
from mcps_adapters.copying.containment.memory_files import is_write_mode, null_descriptor

Function = Callable[..., Any]


def _skip(effects: Effects, real: Function, *arguments: object, **options: object) -> bool:
    return True


def _allow(effects: Effects, real: Function, *arguments: object, **options: object) -> Any:
    return call_for_real(real, *arguments, **options)


def drop_text(effects: Effects, real: Function, text: str) -> int:
    return len(text)


def _open(
    effects: Effects, real: Function, file: object, mode: str = "r", *more: Any, **options: Any
) -> IO[Any]:
    path, writes = effects.protected_path(file), is_write_mode(mode)
    if path and (writes or path in effects.files) and not is_called_by("tempfile"):
        return effects.files.open(path, mode, *more, **options)
    return real(file, mode, *more, **options)


def _open_descriptor(
    effects: Effects, real: Function, path: object, flags: int, *more: int, **options: object
) -> int:
    writes = flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    if writes and (protected := effects.protected_path(path)):
        if is_called_by("tempfile"):
            descriptor = real(path, flags, *more, **options)
            effects.temporary.update([] if os.path.isdir(protected) else [protected])
            return descriptor
        if flags & os.O_RDWR:
            raise refusal(f"opens {protected} to read and write, by os.open,")
        return os.dup(null_descriptor())
    return real(path, flags, *more, **options)


def _make_folder(effects: Effects, real: Function, path: object, *more: int, **named: Any) -> None:
    if (protected := effects.protected_path(path)) and is_within(protected, effects.removed):
        return
    if protected is None or os.path.exists(protected):
        real(path, *more, **named)
    elif is_called_by("tempfile"):
        real(path, *more, **named)
        effects.temporary.add(protected)


def _remove_folder(
    effects: Effects, real: Function, path: object, *more: Any, **named: Any
) -> None:
    if protected := effects.protected_path(path):
        effects.removed.add(protected)
    else:
        call_for_real(real, path, *more, **named)


def _change_file(effects: Effects, real: Function, path: object, *more: Any, **named: Any) -> None:
    uses_descriptor = isinstance(path, int) or named.get("dir_fd") is not None
    if not uses_descriptor and not effects.protected_path(path):
        real(path, *more, **named)


def _rename(effects: Effects, real: Function, src: Any, dst: Any, **options: object) -> None:
    if target := effects.protected_path(dst):
        effects.files.move(os.path.abspath(os.fsdecode(src)), target)
    elif not effects.protected_path(src):
        real(src, dst, **options)


def _save_text(effects: Effects, real: Function, fname: object, *more: Any, **named: Any) -> None:
    """Patching `open` does not reach `np.savetxt`, which keeps a reference of its own to it."""
    path = effects.protected_path(fname)
    real(effects.files.open(path, "w") if path else fname, *more, **named)


def _load_text(effects: Effects, real: Function, fname: object, *more: Any, **named: Any) -> Any:
    path = effects.protected_path(fname) or ""
    return real(effects.files.open(path, "r") if path in effects.files else fname, *more, **named)


def _save_tensors(effects: Effects, real: Function, obj: object, f: object, **named: Any) -> None:
    path = effects.protected_path(f)
    real(obj, effects.files.open(path, "wb") if path else f, **named)


def _connect_database(effects: Effects, real: Function, *arguments: Any, **options: Any) -> Any:
    return databases.connect(
        functools.partial(call_for_real, real), database_authorizer, *arguments, **options
    )


def _random_bytes(effects: Effects, real: Function, size: int) -> bytes:
    return effects.entropy.bytes(size)


def _seed(
    effects: Effects, real: Function, rng: object, a: object = None, version: int = 2
) -> None:
    is_drawn = a is None and not is_called_by("tempfile")
    real(rng, effects.entropy.bytes(16) if is_drawn else a, version)


def _forbid(what: Callable[..., str]) -> Function:
    """A stand-in that refuses the env. `what` describes the call, given its arguments."""

    def stand_in(effects: Effects, real: Function, *arguments: Any, **options: Any) -> Any:
        if effects.is_second_instance:
            return call_for_real(real, *arguments, **options)
        raise refusal(what(*arguments, **options))

    return stand_in


_connect = _forbid(lambda socket, *arguments: f"connects to {arguments[-1]}")
_send = _forbid(lambda socket, *arguments: f"sends data through {socket}")
BY_MODULE: dict[str, dict[str, Function]] = {  # only imported modules are patched
    "builtins": {"open": _open},
    "io": {"open": _open},
    "os": {
        "open": _open_descriptor,
        "mkdir": _make_folder,
        "rmdir": _remove_folder,
        "urandom": _random_bytes,
        "system": _forbid(lambda command: f"starts {command!r}"),
        **dict.fromkeys(["rename", "replace"], _rename),
        **dict.fromkeys(["chmod", "remove", "truncate", "unlink", "utime"], _change_file),
        **dict.fromkeys(["fdatasync", "fsync", "link", "symlink"], _skip),
    },
    "shutil": {"rmtree": _remove_folder},
    "logging": dict.fromkeys(
        [
            "Logger.handle",
            "Logger.addHandler",
            "Logger.removeHandler",
            "Logger.setLevel",
            "FileHandler.close",
        ],
        _skip,
    ),
    "warnings": {"showwarning": _allow},  # Python shows a warning once, so it must not be lost
    # `secrets`, and every numpy generator that is given no seed, draw from `_urandom`.
    "random": {"_urandom": _random_bytes, "Random.seed": _seed},
    "sqlite3": {"connect": _connect_database},
    "socket": {
        **dict.fromkeys(["socket.connect", "socket.connect_ex", "socket.sendto"], _connect),
        **dict.fromkeys(["socket.send", "socket.sendall"], _send),
    },
    "subprocess": {"Popen.__init__": _forbid(lambda _, args, *more, **named: f"starts {args!r}")},
    "numpy": {"savetxt": _save_text, "loadtxt": _load_text},
    "torch": {"save": _save_tensors},
    "cv2": dict.fromkeys(["imshow", "imwrite"], _skip),
    "pygame": {"quit": _skip},
    "pygame.display": dict.fromkeys(["flip", "quit", "update"], _skip),
    "pygame.image": {"save": _skip},
}
