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


def own_cores() -> int:
    """This process's share of the machine's cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def in_parallel(work: Callable[[Job], Done], jobs: Iterable[Job], most: int | None = None) -> Iterator[Done]:
    """Results in the order of `jobs`. Callers cut jobs by size alone, so the number of cores changes no picture.

    `most` bounds the jobs in hand at once.
    """
    pool = ThreadPoolExecutor(min(own_cores(), most or own_cores()))
    try:
        yield from pool.map(work, jobs)
    finally:
        pool.shutdown(cancel_futures=True)
