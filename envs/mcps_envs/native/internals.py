"""The private parts of numba that the toolkit uses. If a new numba breaks it, look here first."""

from numba.core import caching, cgutils, compiler, imputils, serialize, utils  # noqa: F401
from numba.core.registry import CPUDispatcher  # noqa: F401
from numba.core.typing import templates  # noqa: F401
