"""The sets of numba options that kernels are compiled with.

Each set states `fastmath`, since a kernel would otherwise inherit it from its first caller.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit, typeof

_compile = partial(njit, cache=True, error_model="numpy")

kernel = _compile(fastmath=False)
# Inlined before type inference, so it takes the options of its caller.
inline_kernel = _compile(inline="always")
# May reorder sums and fuse multiplications with additions, which lets reductions vectorize.
vectorized_kernel = _compile(fastmath={"reassoc", "contract"})
# Also assumes that no value is NaN or infinite, which lets min and max vectorize.
finite_kernel = _compile(fastmath=True)
# Cannot allocate. Reference counting would cost most of the time of a short call.
allocation_free_kernel = _compile(fastmath=False, _nrt=False)


def specialize(function: Any, *example_arguments: Any) -> Callable[..., Any]:
    """Return a kernel's entry point for the types of `example_arguments`.

    Calling it skips type dispatch, which takes microseconds for named tuples and structured
    arrays. It does not check that the arguments have those types and are contiguous.
    """
    return function.compile(tuple(map(typeof, example_arguments)))
