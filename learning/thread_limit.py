"""A thread limit that is cheap enough to enter at every update."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController


@contextmanager
def limit_blas_to_one_thread() -> Iterator[None]:
    """Run BLAS on one thread, then restore each library's thread count.

    `ThreadpoolController.limit` also collects a description of every library at each call.
    """
    thread_counts = [
        (library, thread_count)
        for library in _find_blas_libraries()
        if (thread_count := library.get_num_threads()) != 1
    ]
    for library, _ in thread_counts:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, thread_count in thread_counts:
            library.set_num_threads(thread_count)


@cache
def _find_blas_libraries() -> list[LibController]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
