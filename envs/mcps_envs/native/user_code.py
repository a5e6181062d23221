"""numba's compiler, with three additions for a user's functions.

It compiles the plain functions that they call. A bad index names its line. And under a `Watch`,
each line at which an index counts from the end is noted.
"""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType, ModuleType

import numba
import numpy as np
from llvmlite.ir import IRBuilder
from numba import types

from mcps_envs.native.cache import fingerprint, is_of_library
from mcps_envs.native.diagnostics import BadIndex, SourceLine, noting, takes
from mcps_envs.native.internals import (
    CompilerState,
    CPUDispatcher,
    callconv,
    cgutils,
    compiler,
    compiler_machinery,
    compiler_pass,
    cpu,
    cpu_target,
    has_default_compiler,
    ir,
    ir_utils,
    lowering,
    typed_passes,
)

WATCHED = {"boundscheck": True, "error_model": "python"}  # numba's options under a `Watch`


class Watch:
    """The negative indices that compiled code has used. It must outlive that code."""

    def __init__(self) -> None:
        self._cells: dict[SourceLine, np.ndarray] = {}

    def address(self, place: SourceLine) -> int:
        return self._cells.setdefault(place, np.zeros(1, np.int64)).ctypes.data

    def seen(self) -> dict[SourceLine, int]:
        """The latest negative index at each line."""
        return {place: int(cell[0]) for place, cell in self._cells.items() if cell[0]}


class UsersFunction(CPUDispatcher):
    is_helper = False

    def get_call_template(
        self, arguments: Sequence[types.Type], keywords: Mapping[str, types.Type]
    ) -> object:
        given = [*arguments, *dict(keywords).values()]
        if self.is_helper and not takes(self.py_func, given):  # the caller's mistake
            return super().get_call_template(arguments, keywords)
        with noting(self.py_func, given):
            return super().get_call_template(arguments, keywords)


@functools.cache  # which also keeps each watch alive
def pipeline(watch: Watch | None) -> type:
    class Pipeline(compiler.CompilerBase):
        def define_pipelines(self) -> list[compiler_machinery.PassManager]:
            self.state.metadata["watch"] = watch
            manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
            kinds = [kind for kind, _ in manager.passes]
            manager.passes[kinds.index(typed_passes.NativeLowering)] = _Lowering, "lowering"
            typing = kinds.index(typed_passes.NopythonTypeInference)
            manager.passes.insert(typing, (_CompileHelpers, "compile helpers"))
            manager.finalize()
            return [manager]

    return Pipeline


# Helpers


@compiler_pass("mcps_compile_helpers")
class _CompileHelpers(compiler_machinery.FunctionPass):
    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: CompilerState) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                if isinstance(named := assignment.value, ir.Global | ir.FreeVar):
                    named.value = _stand_in(named.value, state.metadata["watch"])
        return True


def _stand_in(value: object, watch: Watch | None) -> object:
    """What compiled code gets for a name from outside its function."""
    if isinstance(value, ModuleType):
        return value if is_of_library(value.__name__) else _module(value, watch)
    if not callable(value):
        return value
    if type(value) is CPUDispatcher:  # declared types and threads are left to numba
        is_plain = has_default_compiler(value) and not vars(value)["targetoptions"].get("parallel")
    else:
        is_plain = isinstance(value, FunctionType) and not _is_known_to_numba(value)
    if not is_plain or hasattr(value, "trusted") or is_of_library(value.__module__):
        return value
    return _helper(value, watch, fingerprint(value))


@functools.cache
def _module(module: ModuleType, watch: Watch | None) -> ModuleType:
    view = ModuleType(module.__name__)
    vars(view)["__getattr__"] = lambda name: _stand_in(getattr(module, name), watch)
    return view


def _is_known_to_numba(function: Callable[..., object]) -> bool:
    """As it is after `@overload` or `@register_jitable`."""
    try:
        return cpu_target.typing_context.resolve_value_type(function) is not None
    except ValueError:
        return False


@functools.cache
def _helper(function: Callable[..., object], watch: Watch | None, _content: str) -> UsersFunction:
    """Compile a function that a user's function calls. `_content` only keys the cache."""
    options = dict(getattr(function, "targetoptions", {"boundscheck": True, "forceinline": True}))
    options |= {"nopython": True, "locals": getattr(function, "locals", {})}
    options |= WATCHED if watch else {}
    source = getattr(function, "py_func", function)
    compiled = numba.jit(**options, pipeline_class=pipeline(watch))(source)
    compiled.__class__, compiled.is_helper = UsersFunction, True
    return compiled


# Indices


class _Convention(callconv.CPUCallConv):
    def return_user_exc(
        self,
        builder: IRBuilder,
        exc: type[BaseException],
        exc_args: tuple[object, ...] | None = None,
        loc: ir.Loc | None = None,
        func_name: str | None = None,
    ) -> None:
        if loc is None and (lower := getattr(builder, "lower", None)):
            loc, func_name = lower.loc, lower.place.function
            if exc is IndexError:
                exc, exc_args = BadIndex, tuple(lower.place)
        super().return_user_exc(builder, exc, exc_args, loc, func_name)


class _Context(cpu.CPUContext):
    call_conv = property(_Convention)


class _Lower(lowering.Lower):
    def init(self) -> None:
        super().init()
        self.context.__class__ = _Context  # this function's own copy
        self.context.error_model = copy.copy(self.context.error_model)
        self.context.error_model.call_conv = self.context.call_conv

    @property
    def place(self) -> SourceLine:
        return SourceLine(self.loc.filename, self.loc.line, self.func_ir.func_id.func_name)

    def lower_inst(self, instruction: ir.Inst) -> None:
        self.builder.lower = self
        if watch := self.metadata["watch"]:
            value = instruction.value if isinstance(instruction, ir.Assign) else None
            if isinstance(instruction, ir.SetItem):
                self._note_negative(watch, instruction.target, instruction.index)
            elif isinstance(value, ir.Expr) and value.op == "getitem":
                self._note_negative(watch, value.value, value.index)
        super().lower_inst(instruction)

    def _note_negative(self, watch: Watch, container: ir.Var, index: ir.Var) -> None:
        if not isinstance(self.typeof(container.name), types.Array | types.BaseTuple):
            return
        builder, kind, value = self.builder, self.typeof(index.name), self.loadvar(index.name)
        axes = [(kind, value, index)]
        if isinstance(kind, types.BaseTuple):
            made = ir_utils.guard(ir_utils.get_definition, self.func_ir, index)
            items = made.items if getattr(made, "op", "") == "build_tuple" else [index] * len(kind)
            axes = list(zip(kind, cgutils.unpack_tuple(builder, value), items, strict=True))
        for kind, value, variable in axes:
            is_written_out = ir_utils.guard(ir_utils.find_const, self.func_ir, variable) is not None
            if isinstance(kind, types.Integer) and kind.signed and not is_written_out:
                word = self.context.cast(builder, value, kind, types.int64)
                with cgutils.if_unlikely(builder, cgutils.is_neg_int(builder, word)):
                    cell = self.context.add_dynamic_addr(
                        builder, watch.address(self.place), "watch"
                    )
                    builder.store(word, builder.bitcast(cell, word.type.as_pointer()))


@compiler_pass("mcps_lowering")
class _Lowering(typed_passes.NativeLowering):
    lowering_class = _Lower
