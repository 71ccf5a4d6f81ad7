import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from learning.thread_limit import _find_blas_libraries, limit_blas_to_one_thread


def get_thread_counts():
    paths = {library.filepath for library in _find_blas_libraries()}
    return {info["num_threads"] for info in threadpool_info() if info["filepath"] in paths}


@pytest.mark.skipif(not _find_blas_libraries(), reason="This BLAS has no thread control.")
def test_the_limit_holds_inside_the_block_and_ends_even_after_an_error():
    with threadpool_limits(2, "blas"):
        with pytest.raises(ZeroDivisionError), limit_blas_to_one_thread():
            assert get_thread_counts() == {1}
            raise ZeroDivisionError
        assert get_thread_counts() == {2}
