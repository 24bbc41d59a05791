import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from mc2vae_plugin.threads import one_blas_thread


def blas_threads():
    return {
        pool["num_threads"]
        for pool in threadpool_info()
        if pool["user_api"] == "blas" and "scipy" in pool["prefix"]
    }


def test_overlapping_calls_restore_the_callers_setting_only_at_the_end():
    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}
