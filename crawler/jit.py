"""The numba options of this package.

Kernels allocate nothing, and reference counting would cost more than their own work, so numba's
runtime is off.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit, typeof

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

kernel = njit(cache=True, **_OPTIONS)
"""Decorator for a compiled function that Python calls."""

inline_kernel = njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
"""Decorator for a compiled function that only other compiled functions can call."""


def bind_kernel(function: Any, bound: tuple, examples: tuple) -> Callable[..., Any]:
    """Bind the leading arguments of a kernel, and skip numba's type dispatch on each call.

    Args:
        function: A `kernel`.
        bound: Its leading arguments.
        examples: Values with the types of the remaining arguments. Calls are not checked
            against these types.
    """
    return partial(function.compile(tuple(map(typeof, bound + examples))), *bound)
