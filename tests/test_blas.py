import numpy  # noqa: F401  It loads BLAS.
from threadpoolctl import threadpool_info, threadpool_limits

from esmm import blas


def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_the_last_of_overlapping_blocks_gives_the_threads_back():
    with threadpool_limits(2):
        first, second = blas.one_thread(), blas.one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
