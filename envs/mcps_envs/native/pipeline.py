"""A short way through numba's compiler, for kernels and entries.

They count no references and use few of Python's features, so most of numba's passes have nothing to
do for them, and each would cost time all the same. A kernel ends as LLVM's intermediate code, and
only an entry becomes machine code.
"""

import collections
import functools
import operator
from collections.abc import Mapping, Sequence

from llvmlite.ir import Value
from numba import types

from mcps_envs.native import shortcuts
from mcps_envs.native.internals import (
    CompilerState,
    EntryLibrary,
    KernelLibrary,
    Signature,
    TypingContext,
    VectorisedLibrary,
    cgutils,
    compiler,
    compiler_machinery,
    compiler_pass,
    imputils,
    ir,
    ir_utils,
    lowering,
    rewrites,
    ssa,
    strip_phis,
    transforms,
    typed_passes,
    untyped_passes,
)

Arguments = Sequence[types.Type]
Keywords = Mapping[str, types.Type]


class KernelPipeline(compiler.CompilerBase):
    library: type = KernelLibrary

    def define_pipelines(self) -> list[compiler_machinery.PassManager]:
        state = self.state
        state.typingctx = state.targetctx.typing_context = _remembering(state.typingctx)
        state.library = self.library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        manager = compiler_machinery.PassManager("nopython")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.RewriteSemanticConstants,
            untyped_passes.DeadBranchPrune,
            _Preparation,
            typed_passes.NopythonTypeInference,
            _Lowering,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(step, step.name())
        manager.finalize()
        return [manager]


class EntryPipeline(KernelPipeline):
    library = EntryLibrary


class VectorisedPipeline(KernelPipeline):
    library = VectorisedLibrary


# Before types are known


@compiler_pass("mcps_preparation")
class _Preparation(compiler_machinery.FunctionPass):
    """numba's rewrites and its SSA form, without finding each variable's lifetime after each."""

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: CompilerState) -> bool:
        function = state.func_ir
        blocks = function.blocks = transforms.canonicalize_cfg(function.blocks)
        for kind in rewrites.rewrite_registry.rewrites["before-inference"]:
            rewrite = kind(state)
            for label in blocks:
                while rewrite.match(function, blocks[label], None, None):
                    blocks[label] = rewrite.apply()
        _take_shortcuts(function)
        ssa.reconstruct_ssa(function)
        return True


def _take_shortcuts(function: ir.FunctionIR) -> None:
    definition = functools.partial(ir_utils.guard, ir_utils.get_definition, function)
    for block in function.blocks.values():
        looped_over = [definition(loop.value) for loop in block.find_exprs("getiter")]
        for call in block.find_exprs("call"):
            named, count = definition(call.func), len(call.args)
            if not isinstance(named, ir.Global) or call.vararg or call.kws:
                continue
            if named.value is range and any(call is each for each in looped_over):
                named.name, named.value = "counter", shortcuts.COUNTERS[count]
            elif count == 2 and (named.value is min or named.value is max):
                named.value = shortcuts.smaller if named.value is min else shortcuts.larger


# Types


class _Function(types.Function):
    """numba would work out the type of each `a + b` several times, by trying dozens of rules."""

    @functools.cached_property
    def known(self) -> dict[object, Signature]:
        return {}

    def get_call_type(self, context: TypingContext, given: Arguments, named: Keywords) -> Signature:
        key = (*given, *dict(named).items())
        if key not in self.known:
            self.known[key] = super().get_call_type(context, given, named)
        return self.known[key]


@functools.cache
def _remembered(function: types.Function) -> _Function:
    return _Function(function.templates)


class _Remembering(TypingContext):
    def resolve_value_type(self, value: object) -> types.Type:
        kind = super().resolve_value_type(value)
        return _remembered(kind) if type(kind) is types.Function else kind

    def resolve_function_type(self, kind: object, given: Arguments, named: Keywords) -> Signature:
        if isinstance(kind, _Function):
            return kind.get_call_type(self, given, named)
        return super().resolve_function_type(kind, given, named)


@functools.cache
def _remembering(context: TypingContext) -> _Remembering:
    """A view of numba's context. Other users of numba keep the context as it is."""
    view = object.__new__(_Remembering)
    view.__dict__ = vars(context)
    return view


# From types to LLVM


class _Lower(lowering.Lower):
    """Only a variable that changes is kept in memory. Blocks must come after those they need."""

    def init(self) -> None:
        """numba would look for variables that stay within one block."""

    def pre_lower(self) -> None:
        super().pre_lower()
        assignments = collections.Counter(
            assignment.target.name
            for block in self.blocks.values()
            for assignment in block.find_insts(ir.Assign)
        )
        self.values: dict[str, Value] = {}
        self.places = {
            name: cgutils.alloca_once(self.builder, self.context.get_value_type(self.typeof(name)))
            for name, count in assignments.items()
            if count > 1
        }

    def loadvar(self, name: str) -> Value:
        return self.builder.load(self.places[name]) if name in self.places else self.values[name]

    def storevar(self, value: Value, name: str, argidx: int | None = None) -> None:
        if name in self.places:
            self.builder.store(value, self.places[name])
        else:
            self.values[name] = value

    def lower_assign(self, kind: types.Type, assignment: ir.Assign) -> Value:
        if isinstance(kind, types.Dispatcher):  # its type says all, and numba would add an address
            return self.context.get_dummy_value()
        return super().lower_assign(kind, assignment)

    def lower_expr(self, kind: types.Type, expression: ir.Expr) -> Value:
        if expression.op in _OF_A_PAIR:
            pair = self.loadvar(expression.value.name)
            return self.builder.extract_value(pair, _OF_A_PAIR.index(expression.op))
        is_power = expression.op == "binop" and expression.fn is operator.pow
        if is_power and self.typeof(expression.rhs.name) == types.literal(2):
            name, multiply = expression.lhs.name, kind(kind, kind)
            base = self.context.cast(self.builder, self.loadvar(name), self.typeof(name), kind)
            return self.context.get_function(operator.mul, multiply)(self.builder, (base, base))
        return super().lower_expr(kind, expression)

    def emit_environment_object(self) -> None:
        """Only an entry always needs one. A kernel that prints gets one then."""
        if isinstance(self.library, EntryLibrary):
            super().emit_environment_object()

    def post_lower(self) -> None:
        super().post_lower()
        self.metadata["can_fail"] = shortcuts.can_fail(self.function)


_OF_A_PAIR = "pair_first", "pair_second"  # an iterator's item, and whether it had one


@compiler_pass("mcps_short_lowering")
class _Lowering(typed_passes.NativeLowering):
    lowering_class = _Lower

    def run_pass(self, state: CompilerState) -> bool:
        strip_phis(state.func_ir)
        state.func_ir.blocks = ir_utils.rename_labels(state.func_ir.blocks)  # in the order of flow
        is_kernel = isinstance(state.library, KernelLibrary)
        # An entry has had `forceinline` only for numba's own helpers, which inherit it.
        state.flags.no_compile = state.flags.forceinline = is_kernel
        super().run_pass(state)
        callee = state.cr.fndesc
        callee.typemap = callee.calltypes = None  # large, and of no more use
        if is_kernel:
            can_fail, key = state.metadata["can_fail"], object()  # by which callers find it
            call = imputils.user_function(callee, ()) if can_fail else shortcuts.plain_call(callee)
            vars(call)["libs"] = [state.library]  # which each caller then links
            state.cr = state.cr._replace(cfunc=key)
            state.targetctx.insert_func_defn([(call, key, callee.argtypes)])
        return True
