"""Every use of numba's private modules and attributes. If a new numba breaks us, look here."""

import operator
from collections.abc import Callable
from typing import TypeAlias

import numba
from llvmlite import binding as llvm
from llvmlite.ir import Module

NEWEST_TESTED = (0, 68)

# What we subclass, override or call outside a compilation, by its path under `numba.core`.
_RELIED_ON = """
    caching.NullCache callconv.CPUCallConv.return_user_exc
    codegen.JITCPUCodegen._check_llvm_bugs codegen.JITCPUCodegen._function_pass_manager
    codegen.JITCPUCodegen._module_pass_manager codegen.JITCodeLibrary._get_module_for_linking
    codegen.JITCodeLibrary._finalize_final_module codegen.JITCodeLibrary.get_pointer_to_function
    compiler.CompilerBase.define_pipelines compiler.CompileResult._rebuild
    compiler.CompileResult._find_referenced_environments
    compiler.CompileResult._reduce compiler.CompileResult.entry_point compiler.StateDict
    compiler_machinery.FunctionPass compiler_machinery.register_pass cpu.CPUContext
    imputils.lower_builtin imputils.lower_getattr_generic imputils.lower_setattr_generic
    ir.Inst ir.Loc ir.Var lowering.Lower.emit_environment_object lowering.Lower.loadvar
    lowering.Lower.lower_assign lowering.Lower.lower_expr lowering.Lower.lower_inst
    lowering.Lower.post_lower lowering.Lower.pre_lower lowering.Lower.storevar
    pythonapi._UnboxContext typed_passes.PreLowerStripPhis._strip_phi_nodes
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
        funcdesc,
        imputils,
        ir,
        ir_utils,
        lowering,
        pythonapi,
        rewrites,
        serialize,
        ssa,
        transforms,
        typed_passes,
        typing,
        untyped_passes,
    )
    from numba.core.compiler_lock import global_compiler_lock  # noqa: F401
    from numba.core.datamodel import DataModelManager  # noqa: F401
    from numba.core.registry import CPUDispatcher, cpu_target  # noqa: F401
    from numba.core.typing import templates
    from numba.np.numpy_support import as_dtype  # noqa: F401

    operator.attrgetter(*_RELIED_ON)(numba.core)
except (ImportError, AttributeError) as error:
    raise ImportError(f"{version_advice()} ({error})") from None

Context: TypeAlias = cpu.CPUContext
TypingContext: TypeAlias = typing.Context
UnboxContext: TypeAlias = pythonapi._UnboxContext
FunctionDescriptor: TypeAlias = funcdesc.FunctionDescriptor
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


def let_kernels_print(entry: CompileResult) -> None:
    """Give an entry's kernels their "environments", without which `print` would hang."""
    for environment in entry._find_referenced_environments():
        entry.library.codegen.set_env(environment.env_name, environment)


def compiler_pass(name: str) -> Callable[[type], type]:
    """A class decorator that makes a pass known to numba."""

    def register(kind: type) -> type:
        kind._name = name  # type: ignore[attr-defined]
        return compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)(kind)

    return register


def strip_phis(function: ir.FunctionIR) -> None:
    """Take a function out of SSA form."""
    typed_passes.PreLowerStripPhis()._strip_phi_nodes(function)


class KernelLibrary(codegen.JITCodeLibrary):
    """A kernel's LLVM code, as it was written. It waits for an entry to take it in.

    numba would link each function with its callees, optimise that and make machine code of it,
    and then do so again for each caller.
    """

    def add_ir_module(self, module: Module) -> None:
        self._final_module = llvm.parse_assembly(str(module))

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> llvm.ModuleRef:
        """numba asks for this when a user's function calls a kernel."""
        module = self._final_module.clone()
        for function in _link_callees(module, self):
            function.linkage = "linkonce_odr"
        return module


class EntryLibrary(codegen.JITCodeLibrary):
    """An entry's code. It takes in each of its kernels once, and optimises the whole once."""

    def add_ir_module(self, module: Module) -> None:
        if module.name == "wrapper":  # it only unpacks Python's arguments
            for function in module.functions:
                if function.blocks:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        self._final_module.link_in(llvm.parse_assembly(str(module)))

    def finalize(self) -> None:
        self._codegen._check_llvm_bugs()
        _link_callees(self._final_module, self)
        self._final_module.verify()
        if numba.version_info.short < (0, 62):  # which has LLVM's older optimiser
            self._codegen._module_pass_manager().run(self._final_module)
        else:
            self._optimise(self._final_module)
        self._finalize_final_module()

    def _optimise(self, module: llvm.ModuleRef) -> None:
        """Inline and simplify. LLVM's later passes would double the time, to unroll short loops."""
        inlining = llvm.create_new_module_pass_manager()
        inlining.add_sroa_pass()
        inlining.add_simplify_cfg_pass()
        inlining.add_always_inliner_pass()
        inlining.add_global_dead_code_eliminate_pass()
        inlining.run(module, self._codegen._pass_builder())
        for function in _defined(module):
            if b"optnone" not in b" ".join(function.attributes):
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)
        tidying = llvm.create_new_module_pass_manager()
        tidying.add_global_dead_code_eliminate_pass()
        tidying.run(module, self._codegen._pass_builder())

    def _get_module_for_linking(self) -> llvm.ModuleRef:
        return self._final_module  # which is only saved, and so needs no copy


class VectorisedLibrary(EntryLibrary):
    def _optimise(self, module: llvm.ModuleRef) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(module, builder)


def _defined(module: llvm.ModuleRef) -> list[llvm.ValueRef]:
    return [function for function in module.functions if not function.is_declaration]


def _link_callees(module: llvm.ModuleRef, caller: codegen.CodeLibrary) -> list[llvm.ValueRef]:
    """Add all that `caller` needs to its module, in private. Return the caller's own functions."""
    own = {function.name for function in _defined(module)}
    libraries = list(dict.fromkeys(caller._linking_libraries))
    for library in libraries:  # which grow meanwhile
        if isinstance(library, KernelLibrary):
            module.link_in(library._final_module, preserve=True)
            callees = dict.fromkeys(library._linking_libraries)
            libraries += [each for each in callees if each not in libraries]
    for library in libraries:  # last, as the linker takes from these only what is called by then
        if not isinstance(library, KernelLibrary):
            module.link_in(library._get_module_for_linking(), preserve=True)
            if hasattr(library, "_reload_init"):  # how to start the threads of `parallel=True`
                caller._reload_init.update(library._reload_init)
    for function in _defined(module):
        if function.name not in own:
            function.linkage = "internal"
    return [function for function in _defined(module) if function.name in own]
