"""Reading and setting a variable outside an env, wherever Python keeps it."""

from enum import Enum
from types import CellType
from typing import Any


class Unset(Enum):
    UNSET = 0


UNSET = Unset.UNSET
"""The value of a variable that does not exist."""


class Variable:
    """A name in a module, a class or a function, or else the content of a cell."""

    def __init__(self, owner: Any, name: str, label: str) -> None:
        self.owner, self.name, self.label = owner, name, label
        self._is_slot = isinstance(owner, CellType) or name == "__defaults__"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variable) and self.owner is other.owner and self.name == other.name

    def __hash__(self) -> int:
        return hash((id(self.owner), self.name))

    def get(self) -> Any:
        if not self._is_slot:
            return vars(self.owner).get(self.name, UNSET)
        try:
            return getattr(self.owner, self.name)
        except ValueError:  # an empty cell
            return UNSET

    def set(self, value: object) -> None:
        if value is not UNSET:
            setattr(self.owner, self.name, value)
        elif self.get() is not UNSET:
            delattr(self.owner, self.name)


class Item(Variable):
    """An entry of a dict, which may be the `__dict__` of an object."""

    def get(self) -> Any:
        return self.owner.get(self.name, UNSET)

    def set(self, value: object) -> None:
        if value is UNSET:
            self.owner.pop(self.name, None)
        else:
            self.owner[self.name] = value
