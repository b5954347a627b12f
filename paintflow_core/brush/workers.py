"""Compiled kernels, and the threads that run them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Job = TypeVar("Job")
Done = TypeVar("Done")

# Kernels release the GIL and share no state, so any number of edits may run at once.
kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


def in_parallel(work: Callable[[Job], Done], jobs: Iterable[Job]) -> Iterator[Done]:
    """Results in the order of `jobs`. Callers cut jobs by size alone, so the number of cores changes no picture."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        yield from pool.map(work, jobs)
    finally:
        pool.shutdown(cancel_futures=True)
