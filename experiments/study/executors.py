"""Where jobs run: processes on this machine, or a Dask cluster."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import loky

MAX_JOBS = 256
CONNECT_TIMEOUT_SECONDS = 10
WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # loky would take the import of JAX, or a large replay buffer, for a memory leak.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "2e9",
}


class Workers(NamedTuple):
    """An executor, and a function that raises ConnectionError once it is unreachable."""

    executor: Executor
    check_connection: Callable[[], None] = lambda: None


class IsolatedProcessPool(ThreadPoolExecutor):
    """A process pool in which the death of a worker affects only its own job.

    An ordinary pool fails every pending job when one worker dies. Here each worker is a pool of
    its own, and its job is retried once in a new process.
    """

    def __init__(self, worker_count: int, log_message: Callable[[str], None]) -> None:
        super().__init__(worker_count)
        self._pools: dict[int, loky.ProcessPoolExecutor] = {}
        self._log_message = log_message
        self._is_closing = False
        # Only this process holds the write end, so workers read EOF however it exits.
        self._exit_reader, self._exit_writer = multiprocessing.Pipe(duplex=False)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        def run_with_retry() -> Any:
            try:
                return self._run_in_process(function, *args, **kwargs)
            except BrokenProcessPool:
                if self._is_closing:
                    raise
                self._log_message("A worker died. Its run starts again.")
                return self._run_in_process(function, *args, **kwargs)

        return super().submit(run_with_retry)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._is_closing = True
        super().shutdown(wait=False, cancel_futures=cancel_futures)
        for pool in list(self._pools.values()):
            pool.shutdown(wait=wait, kill_workers=True)
        self._exit_writer.close()

    def _run_in_process(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        thread_id = threading.get_ident()
        if thread_id not in self._pools:
            self._pools[thread_id] = loky.ProcessPoolExecutor(
                1,
                env=WORKER_ENVIRONMENT,
                initializer=_exit_with_parent,
                initargs=(self._exit_reader,),
            )
        try:
            return self._pools[thread_id].submit(function, *args, **kwargs).result()
        except BrokenProcessPool:
            del self._pools[thread_id]
            raise


def _exit_with_parent(exit_reader: Any) -> None:
    def wait_and_exit() -> None:
        with suppress(EOFError, OSError):
            exit_reader.recv()
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


@contextmanager
def open_workers(
    jobs: int | None, scheduler: str | None, log_message: Callable[[str], None]
) -> Iterator[Workers]:
    """Start `jobs` local workers, by default one per core, or connect to a Dask `scheduler`."""
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise ValueError(f"jobs must be 1 to {MAX_JOBS}, but got {jobs}.")
    if scheduler is None:
        with IsolatedProcessPool(jobs or min(loky.cpu_count(), MAX_JOBS), log_message) as pool:
            yield Workers(pool)
        return
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise ModuleNotFoundError('--scheduler needs Dask: pip install ".[cluster]"') from None
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ValueError(f"No Dask scheduler answers at {scheduler}: {error}") from None

    # The client would log a traceback for each attempt to reconnect.
    logging.getLogger("distributed.client").addFilter(_has_no_traceback)

    def check_connection() -> None:
        if client.status != "running":
            raise ConnectionError(
                f"Lost the connection to the Dask scheduler at {scheduler}. "
                "Finished runs are kept, and the same command continues from them."
            )

    with client:
        yield Workers(client.get_executor(pure=False), check_connection)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info
