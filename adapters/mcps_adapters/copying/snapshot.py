"""Copying an env in the middle of a game.

`copy.deepcopy` will not do. It starts a new game in any env built on `EzPickle`, hands the planner
the real dice, fails on a window, and leaves closures and array views attached to the original.
"""

import ast
import copyreg
import functools
import io
import itertools
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from numba.extending import is_jitted
from pettingzoo import AECEnv, ParallelEnv

from mcps_adapters.copying import caches, drawing, readers
from mcps_adapters.copying.chance import GENERATORS, Dice
from mcps_adapters.copying.classes import library_of, module_of
from mcps_adapters.copying.containment import sinks
from mcps_adapters.copying.containment.patching import Patch
from mcps_adapters.errors import CopyError
from mcps_adapters.reading.layers import layers, through_conversions
from mcps_adapters.reading.stock import facts
from mcps_envs import Rules

WRITE_HOOKS = (
    "Give {}, or a wrapper around it, a clone_state() that returns its state as plain data "
    "and a restore_state(state) that brings it back. For a Gymnasium env, the wrapper "
    "mcps_adapters.Replayable does so by replaying the episode."
)

_ALLOW = "allow_side_effects"
_ENVS = (AECEnv, ParallelEnv, gymnasium.Env)
_PLAIN = frozenset({type(None), bool, int, float, str, bytes, tuple, list, dict, set, frozenset})
_STAND_INS = (sinks.NullFile, sinks.NullRecorder, sinks.Proxy, Patch)
_CONSTANT = (type, ModuleType, CodeType, np.dtype, EnvSpec, Rules, *_STAND_INS)
_NOT_IN_KEYS = (dict, EnvSpec, *GENERATORS)  # of what copies share, these are no part of a position
_WATCHERS = {"HumanRendering", "PassiveEnvChecker", "RecordVideo", "RenderCollection"}
_ONLOOKERS = dict.fromkeys(["gymnasium", "pettingzoo"], _WATCHERS)


class Snapshot:
    """An object frozen as it is now, from which any number of copies can be made.

    `given` maps the ids of objects to what stands for them in every copy. With `lenient`, what
    cannot be copied is shared with the original instead of being an error. The objects in `copied`
    are no constants, whatever their names.
    """

    def __init__(
        self,
        value: object,
        dice: Dice,
        given: Mapping[int, Any] | None = None,
        lenient: bool = False,
        copied: Iterable[object] = (),
    ) -> None:
        file = io.BytesIO()
        self._source = value, given or {}, lenient
        freezer = _Freezer(file, value, dice, given or {}, lenient)
        freezer.copied.update(map(id, copied))
        try:
            freezer.dump(value)
        except Exception as error:  # an object's own pickling code may raise anything
            raise self._failure(error) from error
        self.frozen, self._shared = file.getvalue(), freezer.shared
        self.envs = freezer.envs
        """Every env and wrapper inside the original."""
        self.handles = freezer.handles
        """What `lenient` has shared with the original."""

    def thaw(self) -> Any:
        thawer = pickle.Unpickler(io.BytesIO(self.frozen))
        thawer.persistent_load = self._shared.__getitem__  # type: ignore[method-assign]
        try:
            return thawer.load()
        except Exception as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> CopyError:
        value, given, lenient = self._source
        what, owner = "The env", "the env"
        if found := next(uncopyable(value, given, lenient), None):
            layer, name = found
            owner, kind = type(layer).__name__, type(vars(layer)[name]).__name__
            what = f"The env's attribute {owner}.{name}, of type {kind},"
        cause = f"{type(error).__name__}: {error}"
        return CopyError(f"{what} cannot be copied ({cause}). {WRITE_HOOKS.format(owner)}")


def allows_side_effects(env: object) -> bool:
    """Whether the user lets the env's copies act on the world as the env itself does."""
    *_, base = stack = list(through_conversions(env))
    owners = [vars(layer) for layer in stack if hasattr(layer, "__dict__")]
    return any(each.get(_ALLOW) for each in owners) or bool(getattr(type(base), _ALLOW, False))


def frozen_or_none(value: object) -> bytes | None:
    """Bytes that differ once a value has changed, apart from its generators and native objects."""
    try:
        return Snapshot([value], Dice(), lenient=True, copied=[value]).frozen
    except CopyError:
        return None


def key_of(
    value: object, dice: Dice, given: Mapping[int, Any], copied: Iterable[object] = ()
) -> bytes | None:
    """Bytes that are the same only for equal objects, though not always for those."""
    freezer = _KeyFreezer(file := io.BytesIO(), value, dice, given, lenient=False)
    freezer.copied.update(map(id, copied))
    try:
        freezer.dump(value)
    except Exception:  # as in `Snapshot`
        return None
    parts = (each for each in freezer.shared if not isinstance(each, _NOT_IN_KEYS))
    shared = [id(each) for each in parts if not _is_prop(_kind(each))]
    return file.getvalue() + repr(shared).encode()


def uncopyable(root: object, given: Mapping[int, Any], lenient: bool) -> Iterator[tuple[Any, str]]:
    """Each layer of an env, from the outside in, with each attribute of it that has no copy."""
    stack = _layers_in(root)
    for layer in (layer for layer in stack if id(layer) not in given):
        for name, value in vars(layer).items():
            others = {**given, **{id(other): other for other in stack}}
            try:
                Snapshot([value], Dice(), others, lenient).thaw()
            except CopyError:
                yield layer, name


def _layers_in(root: object) -> list[Any]:
    parts = root if type(root) is tuple else [root]
    return [layer for part in parts if isinstance(part, _ENVS) for layer in layers(part)]


class _Freezer(pickle.Pickler):
    def __init__(
        self, file: io.BytesIO, root: object, dice: Dice, given: Mapping[int, Any], lenient: bool
    ) -> None:
        super().__init__(file, protocol=5)
        self._dice, self._lenient = dice, lenient
        stack = _layers_in(root)
        self._layers = set(map(id, stack))
        self._has_hooks = lenient and any(hasattr(type(layer), "clone_state") for layer in stack)
        self._shares_state = lenient and any(map(allows_side_effects, stack))
        self._renders = any(vars(layer).get("render_mode") for layer in stack)
        self.copied: set[int] = set()
        self._alive: list[Any] = []  # so that no id in `_places` is used again
        self._places = {key: place for place, key in enumerate(given)}
        self._constants = functools.cache(_constants_of)
        self.shared: list[Any] = list(given.values())
        self.envs: list[Any] = []
        self.handles: list[Any] = []

    def persistent_id(self, value: object) -> int | None:
        """The place in `shared` of each object that all copies have in common."""
        if id(value) in self._places:
            return self._places[id(value)]
        if type(value) in _PLAIN:
            return None
        if isinstance(value, GENERATORS):
            return self._share(value, self._dice.stand_in(value))
        kind: Any = type(value)
        if _is_prop(kind) and (prop := self._prop(value, kind)) is not NotImplemented:
            return self._share(value, prop)
        if self._is_common(value):
            return self._share(value, value)
        if self._lenient and _is_handle(value) and not readers.is_reader(value):
            self.handles.append(value)
            return self._share(value, value)
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _ENVS):
            return self._reduce_env(value)
        if isinstance(value, gymnasium.Space) and not hasattr(value, "spaces"):
            fields = vars(value) | {"_np_random": self._dice.default}  # envs may call `sample`
            self._share(fields, fields)
            return _new_space, (type(value), fields)
        if isinstance(value, FunctionType):
            self._share(value.__globals__, value.__globals__)
            parts = (value.__code__, value.__globals__, self._env_globals(value), value.__closure__)
            state = value.__defaults__, value.__kwdefaults__, vars(value)
            return _new_function, parts, state, None, None, _fill_function
        if isinstance(value, CellType):
            return CellType, (), (value.cell_contents,), None, None, _fill_cell
        if isinstance(value, MethodType):
            return MethodType, (value.__func__, value.__self__)
        if isinstance(value, caches.Cache) and isinstance(value.__wrapped__, MethodType):
            return caches.new_cache, (value.__wrapped__, value.cache_parameters())
        if drawing.is_pen(kind := _kind(value)):
            return drawing.reduce_pen(value)
        if readers.is_reader(value):
            return readers.reduce_reader(value)
        if kind is itertools.count:  # which Python 3.14 no longer pickles
            return kind, ast.literal_eval(f"{repr(value).removeprefix('count')[:-1]},)")
        if _is_view(value):
            offset = value.ctypes.data - value.base.ctypes.data
            return np.ndarray, (value.shape, value.dtype, value.base, offset, value.strides)
        if isinstance(getattr(kind, "__del__", None), FunctionType):
            make, arguments, *state = value.__reduce_ex__(5)
            if make is copyreg.__newobj__:  # type: ignore[attr-defined]
                return kind.__new__, (_without_finalizer(kind), *arguments[1:]), *state
        return NotImplemented

    def _share(self, value: object, substitute: object) -> int:
        self._alive.append(value)
        self.shared.append(substitute)
        self._places[id(value)] = place = len(self.shared) - 1
        return place

    def _prop(self, value: object, kind: type) -> object:
        """What copies have for a font, a display or an output, or else `NotImplemented`."""
        if drawing.is_font(kind):
            return value
        if drawing.is_display(kind):
            return None if self._renders else self._dice.prop(value, drawing.off_screen)
        sink = self._dice.prop(value, lambda real: sinks.stand_in(real, self._shares_state))
        return NotImplemented if sink is None else sink

    def _is_common(self, value: object) -> bool:
        if isinstance(value, FunctionType):
            is_local = "<" in value.__code__.co_qualname
            return not is_local and not self._env_globals(value)
        if isinstance(value, _CONSTANT) or is_jitted(value):
            return True
        if isinstance(value, BuiltinFunctionType):
            return isinstance(value.__self__, ModuleType)
        if isinstance(value, (*_ENVS, CellType)) or id(value) in self.copied:
            return False
        kind: Any = type(value)
        # Code knows these by their identity, so a copy of one would be a stranger to it.
        return kind is object or (
            kind.__eq__ is object.__eq__ and id(value) in self._constants(module_of(kind))
        )

    def _env_globals(self, function: FunctionType) -> dict[str, Any]:
        """The globals through which a function, as typed in a notebook, reaches the real env."""
        names = function.__globals__.keys() & set(function.__code__.co_names)
        used = {name: function.__globals__[name] for name in sorted(names)}
        return {
            name: value
            for name, value in used.items()
            if id(value.__self__ if isinstance(value, MethodType) else value) in self._layers
        }

    def _reduce_env(self, env: Any) -> Any:
        kind: Any = type(env)
        if _only_looks_on(kind):
            return _itself, (env.env,)
        self.envs.append(env)
        if name := facts(env).constant:
            self._share(vars(env)[name], vars(env)[name])
        state = object.__getstate__(env) if _pickles_anew(kind) else env.__getstate__()
        if viewers := facts(env).drawing:
            state = {name: None if name in viewers else each for name, each in vars(env).items()}
        empty = (_without_finalizer(kind),)
        # Hooks may pickle all attributes, which a cache would break, and they need few copies.
        parts = state, self._dice.default, not self._has_hooks
        return object.__new__, empty, parts, None, None, _fill_env


class _KeyFreezer(_Freezer):
    def persistent_id(self, value: object) -> Any:
        """Pickle would tell equal texts and arrays apart by what they share with others."""
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return f"{value.dtype.str}{value.shape}".encode() + value.tobytes()
        return ascii(value) if type(value) is str else super().persistent_id(value)


def _constants_of(module: str) -> set[int]:
    names = getattr(sys.modules.get(module), "__dict__", {})
    return {id(value) for name, value in names.items() if name.isupper()}


def _kind(value: object) -> type:
    return type(value)


@functools.lru_cache(maxsize=4096)
def _is_prop(kind: Any) -> bool:
    is_drawn = drawing.is_display(kind) or drawing.is_font(kind)
    return not issubclass(kind, _ENVS) and (is_drawn or sinks.is_output(kind))


@functools.lru_cache(maxsize=1024)
def _only_looks_on(kind: type) -> bool:
    """Whether it is a wrapper that records or checks, or a subclass with the same `step`."""
    stepper = next(base for base in kind.__mro__ if "step" in vars(base))
    return stepper.__name__ in _ONLOOKERS.get(library_of(stepper), ())


def _is_handle(value: object) -> bool:
    """Whether an object stands for something outside Python, as a lock or an engine does."""
    if isinstance(value, (*_ENVS, CellType, FunctionType, itertools.count)) or drawing.is_pen(
        _kind(value)
    ):
        return False
    try:
        value.__reduce_ex__(5)
    except Exception:
        return not isinstance(value, pickle.PickleBuffer)  # an array's data, which pickle copies
    return hasattr(type(value), "__del__")


def _is_view(value: object) -> bool:
    return (
        type(value) is np.ndarray
        and type(value.base) is np.ndarray
        and value.base.flags.forc
        and value.size > 0
        and not value.dtype.hasobject
    )


def _pickles_anew(kind: type) -> bool:
    return kind.__getstate__ is EzPickle.__getstate__


@functools.lru_cache(maxsize=256)
def _without_finalizer(kind: type) -> type:
    """A copy that is thrown away must not close what the real env has open."""
    if not hasattr(kind, "__del__"):
        return kind
    return type(kind.__name__, (kind,), {"__del__": lambda env: None})


def _fill_env(env: Any, parts: tuple[Any, np.random.Generator, bool]) -> None:
    (state, generator, has_own_caches), kind = parts, type(env)
    if hasattr(kind, "__setstate__") and not _pickles_anew(kind):
        env.__setstate__(state)
    else:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        vars(env).update(attributes or {})
        for name, value in slots.items():
            setattr(env, name, value)
    hide_and_seed(env, generator)
    if has_own_caches:
        caches.give_own(env)


def hide_and_seed(env: object, generator: np.random.Generator) -> None:
    """Keep a copy from drawing, and give it `generator` if it has none yet."""
    if "render_mode" in vars(env):
        vars(env)["render_mode"] = None
    if isinstance(env, gymnasium.Env) and env.unwrapped is env and env._np_random is None:
        env._np_random = generator  # or each copy would seed one from the operating system


def _new_space(kind: type, fields: dict[str, Any]) -> Any:
    space: Any = object.__new__(kind)
    vars(space).update(fields)
    return space


def _new_function(
    code: CodeType, scope: dict, own: dict, closure: tuple[CellType, ...] | None
) -> FunctionType:
    return FunctionType(code, scope | own if own else scope, closure=closure)


def _fill_function(function: FunctionType, state: tuple) -> None:
    function.__defaults__, function.__kwdefaults__, function.__dict__ = state


def _fill_cell(cell: CellType, state: tuple[Any]) -> None:
    (cell.cell_contents,) = state


def _itself(value: object) -> Any:
    return value
