"""Every use of numba's private modules and attributes. If a new numba breaks us, look here."""

import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import TypeAlias

import numba
from llvmlite import binding as llvm

NEWEST_TESTED = (0, 68)

# What we subclass, override or call outside a compilation, by its path under `numba.core`.
_RELIED_ON = """
    caching.NullCache callconv.CPUCallConv.return_user_exc
    codegen.JITCodeLibrary._optimize_functions codegen.JITCodeLibrary._optimize_final_module
    codegen.JITCodeLibrary._finalize_final_module codegen.JITCodeLibrary.get_pointer_to_function
    compiler.CompilerBase.define_pipelines compiler.CompileResult._rebuild
    compiler.CompileResult._reduce compiler.CompileResult.entry_point compiler.StateDict
    compiler_machinery.FunctionPass compiler_machinery.register_pass cpu.CPUContext
    imputils.lower_builtin imputils.lower_getattr_generic imputils.lower_setattr_generic
    ir.Inst ir.Loc ir.Var lowering.Lower.lower_inst pythonapi._UnboxContext
    registry.CPUDispatcher.add_overload registry.CPUDispatcher.get_call_template
    typed_passes.NativeLowering.lowering_class typing.Context typing.templates.AbstractTemplate
    typing.templates.AttributeTemplate typing.templates.Signature
""".split()  # noqa: SIM905


def is_untested() -> bool:
    return numba.version_info.short > NEWEST_TESTED


def version_advice() -> str:
    major, minor = NEWEST_TESTED
    return (
        f"mcps-agents uses private parts of numba. It is tested up to numba {major}.{minor}, and "
        f"this is {numba.__version__}. Update mcps-agents, or run: "
        f'pip install "numba<{major}.{minor + 1}"'
    )


try:
    from numba.core import (  # noqa: F401
        caching,
        callconv,
        cgutils,
        codegen,
        compiler,
        compiler_machinery,
        cpu,
        imputils,
        ir,
        ir_utils,
        lowering,
        pythonapi,
        serialize,
        typed_passes,
        typing,
    )
    from numba.core.compiler_lock import global_compiler_lock  # noqa: F401
    from numba.core.datamodel import DataModelManager  # noqa: F401
    from numba.core.registry import CPUDispatcher, cpu_target  # noqa: F401
    from numba.core.typing import templates

    operator.attrgetter(*_RELIED_ON)(numba.core)
except (ImportError, AttributeError) as error:
    raise ImportError(f"{version_advice()} ({error})") from None

Context: TypeAlias = cpu.CPUContext
TypingContext: TypeAlias = typing.Context
UnboxContext: TypeAlias = pythonapi._UnboxContext
Signature: TypeAlias = templates.Signature
CompileResult: TypeAlias = compiler.CompileResult
CompilerState: TypeAlias = compiler.StateDict

REFERENCE_COUNTS = "_nrt"
"""The compiler option that lets code allocate arrays."""


def use_cache(function: CPUDispatcher, cache: caching.NullCache) -> None:
    function._cache = cache


def has_default_compiler(function: CPUDispatcher) -> bool:
    """Whether a jitted function has neither declared types nor a pipeline of its own."""
    return function._can_compile and function._compiler.pipeline_class is compiler.Compiler


def python_function(value: object) -> object:
    """The function behind a jitted one or an intrinsic. Any other value is returned as it is."""
    return getattr(value, "py_func", None) or getattr(value, "_defn", value)


def dump_result(result: CompileResult) -> bytes:
    """A compiled function as bytes, with the names of the outside symbols that it needs."""
    module = result.library._final_module
    symbols = (*module.functions, *module.global_variables)
    needed = [s.name for s in symbols if s.is_declaration and not s.name.startswith("llvm.")]
    return serialize.dumps((needed, result._reduce()))


def load_result(context: Context, stored: bytes) -> CompileResult:
    needed, parts = serialize.loads(stored)
    if not all(map(llvm.address_of_symbol, needed)):
        context.refresh()  # loads all of numba's library, which takes long
    return CompileResult._rebuild(context, *parts)


def compiler_pass(name: str) -> Callable[[type], type]:
    """A class decorator that makes a pass known to numba."""

    def register(kind: type) -> type:
        kind._name = name  # type: ignore[attr-defined]
        return compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)(kind)

    return register


# A shorter way through the compiler for kernels, which are only ever inlined. numba would optimise
# each one and make machine code of it, and then do so again inside each of its callers. Here a
# kernel stays LLVM's intermediate code until an entry has taken it in.

# The passes that kernels never need, each of which would cost time all the same.
_UNUSED = {
    *("with_lifting", "inline_closure_likes", "make_function_op_code_to_jit_function"),
    *("inline_inlinables", "find_literally", "literal_unroll", "LiteralPropagation"),
    *("inline_overloads", "nopython_rewrites", "nopython_supported_feature_validation"),
}


class KernelPipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[compiler_machinery.PassManager]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_KernelLowering if kind is typed_passes.NativeLowering else kind, words)
            for kind, words in manager.passes
            if kind.name() not in _UNUSED
        ]
        manager.finalize()
        return [manager]


class _UnoptimisedLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        """Since 0.62, numba sets up its optimiser anew for each function, even a declared one."""
        if numba.version_info.short >= (0, 62):
            module.data_layout = self._codegen._data_layout
            defined = [function for function in module.functions if not function.is_declaration]
            module = SimpleNamespace(functions=defined)
        super()._optimize_functions(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@compiler_pass("mcps_kernel_lowering")
class _KernelLowering(typed_passes.NativeLowering):
    def run_pass(self, state: CompilerState) -> bool:
        state.library = _UnoptimisedLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags.no_compile = True
        super().run_pass(state)
        state.cr = state.cr._replace(cfunc=object())  # only the key by which callers find it
        state.targetctx.insert_user_function(state.cr.cfunc, state.cr.fndesc, [state.library])
        return True
