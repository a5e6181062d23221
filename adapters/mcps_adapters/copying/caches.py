"""Methods with an `lru_cache`, which holds each `self` and so would keep every copy alive."""

import functools
from types import FunctionType, MethodType
from typing import Any

Cache: Any = type(functools.cache(len))


def give_own(copy: object) -> None:
    """Shadow each cached method of a copy's class by a cache that ends with the copy."""
    kind: type = type(copy)
    for name, cache in _cached_methods(kind).items():
        if name not in vars(copy):
            method = MethodType(cache.__wrapped__, copy)
            vars(copy)[name] = new_cache(method, cache.cache_parameters())


def new_cache(method: MethodType, parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(method)


@functools.lru_cache(maxsize=256)
def _cached_methods(kind: type) -> dict[str, Any]:
    """None if the class clears a cache, as it may do so in a way that would miss a copy's own."""
    members = {name: each for base in kind.__mro__[::-1] for name, each in vars(base).items()}
    codes = [each.__code__ for each in members.values() if isinstance(each, FunctionType)]
    if any("cache_clear" in code.co_names for code in codes):
        return {}
    return {name: each for name, each in members.items() if isinstance(each, Cache)}
