"""Recognising the classes of other libraries by name, as those need not be installed."""


def is_named(kind: type, names: dict[str, set[str]]) -> bool:
    """Whether the class or one of its bases is among the `names` listed for its library."""
    return any(base.__name__ in names.get(library_of(base), ()) for base in kind.__mro__)


def library_of(kind: type) -> str:
    return module_of(kind).partition(".")[0]


def module_of(kind: type) -> str:
    return str(getattr(kind, "__module__", ""))  # a native class may have none
