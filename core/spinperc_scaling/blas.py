"""Fits work on small matrices, which gain nothing from threads."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On a busy machine, threads that wait for one another make a fit four times as slow."""
    with threadpool_limits(1, "blas"):
        yield
