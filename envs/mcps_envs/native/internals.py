"""The private parts of numba that the toolkit uses. If a new numba breaks it, look here first."""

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
    serialize,
    typed_passes,
    utils,
)
from numba.core.compiler_lock import global_compiler_lock  # noqa: F401
from numba.core.registry import CPUDispatcher, cpu_target  # noqa: F401
from numba.core.typing import templates  # noqa: F401
