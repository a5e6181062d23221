"""The text that names a game or an agent, as in `name:option=value,option=value`, or a move."""

import functools
import importlib
import inspect
import pkgutil
import re
from collections.abc import Callable
from typing import Any

import gymnasium

_WORDS = {"true": True, "false": False, "none": None}
_OPTIONS = r"(?::(?P<options>.*))?"
_IMPORT_PATH = re.compile(r"(?P<path>\w+(?:\.\w+)*[.:][A-Za-z_][\w.]*)" + _OPTIONS)
# Gymnasium's way to name an env along with the module that registers it.
_MODULE_AND_ID = re.compile(r"(?P<path>\w+(?:\.\w+)*:(?:[\w-]+/)?[\w.-]+-v\d+)" + _OPTIONS)
_BETWEEN_MOVES = re.compile(r"""[,;'"\[\]\ufeff\uff0c]|\b\d+\.(?:\.\.)?(?=\s+\S|[a-zA-Z])""")


def parse_spec(text: str) -> tuple[str, dict[str, Any]]:
    """Split `"hex:board_size=7,swap=true"` into `("hex", {"board_size": 7, "swap": True})`."""
    if not isinstance(text, str):
        raise TypeError(f"Expected text such as 'name:option=value', not {text!r}.")
    name, _, rest = text.partition(":")
    return name.strip(), parse_options(rest)


def parse_options(text: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for item in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not (key and equals and value):
            raise ValueError(
                f"Expected option=value, with commas between options, but found {item!r}. "
                "For example: hex:board_size=7, or mcps:playouts=100,seed=1."
            )
        if key in options:
            raise ValueError(f"The option {key!r} is given twice in {text!r}.")
        options[key] = _value(value)
    return options


def with_options(text: str, options: str) -> str:
    return f"{text}{',' if '=' in text else ':'}{options}"


def openspiel_part(text: str) -> str | None:
    """What follows `openspiel:` in the name of one of its games or bots."""
    kind, _, rest = text.partition(":")
    return rest.strip() if kind.strip().lower() == "openspiel" else None


def is_import_path(text: str) -> bool:
    """Whether `load` would import a module for this text."""
    if openspiel_part(text) is not None:
        return False
    return bool(_MODULE_AND_ID.fullmatch(text) or _IMPORT_PATH.fullmatch(text))


def load(text: str) -> tuple[Any, dict[str, Any]]:
    """The object and options in `module:name:a=1`, `module.name:a=1` or `module:Id-v0:a=1`."""
    parts = _MODULE_AND_ID.fullmatch(text) or _IMPORT_PATH.fullmatch(text)
    assert parts, "callers check is_import_path"
    path, options = parts["path"], parse_options(parts["options"] or "")
    try:
        if parts.re is _IMPORT_PATH:
            return pkgutil.resolve_name(path), options
        module, _, name = path.partition(":")
        importlib.import_module(module)
        return functools.partial(gymnasium.make, gymnasium.spec(name).id), options
    except (ImportError, AttributeError, gymnasium.error.Error) as error:
        raise ValueError(f"Cannot import {path!r}: {str(error).rstrip('.')}.") from error


def required_arguments(function: Callable[..., object]) -> set[str] | None:
    """The parameters that have no default, or None for native code without a signature."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return None
    return {p.name for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD}


def split_moves(text: str) -> list[str]:
    """The moves of a list as people type or paste it: `d4, c5`, `1. d4 c5` or `['d4', 'c5']`."""
    return _BETWEEN_MOVES.sub(" ", text).split()


def _value(text: str) -> object:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return _WORDS.get(text.lower(), text)
