"""A shorter way through numba's compiler for kernels, which are only ever inlined.

numba would optimise each one and make machine code of it, then again inside each of its callers.
Here a kernel stays LLVM's intermediate code until an entry has taken it in.
"""

from types import SimpleNamespace
from typing import Any

import numba

from mcps_envs.native.internals import codegen, compiler, compiler_machinery, typed_passes

# What kernels never use, by numba's names. Each of these passes would cost time all the same.
_UNUSED = {
    *("with_lifting", "inline_closure_likes", "make_function_op_code_to_jit_function"),
    *("inline_inlinables", "find_literally", "literal_unroll", "LiteralPropagation"),
    *("inline_overloads", "nopython_rewrites", "nopython_supported_feature_validation"),
}


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if kind is typed_passes.NativeLowering else kind, words)
            for kind, words in manager.passes
            if kind.name() not in _UNUSED
        ]
        manager.finalize()
        return [manager]


class _Unfinished(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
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


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "mcps_kernel_lowering"

    def run_pass(self, state: Any) -> bool:
        state.library = _Unfinished(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags.no_compile = True
        super().run_pass(state)
        state.cr = state.cr._replace(cfunc=object())  # only the key by which callers find it
        state.targetctx.insert_user_function(state.cr.cfunc, state.cr.fndesc, [state.library])
        return True
