"""Slow jobs, run outside the page's script so that a rerun neither restarts nor loses them.

One thread does all the painting, for every tab in turn: the model and the GPU serve one edit at a time.
"""

from __future__ import annotations

import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, TypeVar

from paintflow_core.errors import NO_MEMORY, Cancelled, PaintFlowError, is_out_of_memory
from paintflow_core.stages import Progress

T = TypeVar("T")
log = logging.getLogger(__name__)


def explain(error: Exception) -> str:
    """One sentence for the painter. A bug's traceback goes to the log."""
    if isinstance(error, PaintFlowError):
        return str(error)
    if is_out_of_memory(error):
        return NO_MEMORY
    log.error("Unexpected failure", exc_info=error)
    return f"Something went wrong ({type(error).__name__}: {error}). The terminal has the details."


class Job(Generic[T]):
    """When it is `finished`, it has a `result`, or an `error`, or neither because it was cancelled."""

    def __init__(self, work: Callable[[Job[T]], T]) -> None:
        self._work = work
        self._ended = threading.Event()
        self.cancel = threading.Event()
        self.progress = Progress("Waiting for the brushes", 0)
        self.result: T | None = None
        self.error: str | None = None

    @property
    def finished(self) -> bool:
        return self._ended.is_set()

    def wait(self, seconds: float | None = None) -> bool:
        return self._ended.wait(seconds)

    def report(self, progress: Progress) -> None:
        """For the work to call as it goes. It raises `Cancelled` when the user has asked to stop."""
        if self.cancel.is_set():
            raise Cancelled
        if progress.preview is None:  # the last preview stays up until there is a newer one
            progress = replace(progress, preview=self.progress.preview, box=self.progress.box)
        self.progress = progress

    def run(self) -> None:
        try:
            if not self.cancel.is_set():
                self.result = self._work(self)
        except Cancelled:
            pass
        except Exception as error:
            self.error = explain(error)
        finally:
            self._ended.set()


_waiting: queue.SimpleQueue[Job[Any]] = queue.SimpleQueue()


def _serve() -> None:
    while True:
        _waiting.get().run()


# Daemon threads, so that Ctrl+C stops the server in the middle of a job.
threading.Thread(target=_serve, name="painter", daemon=True).start()


def submit(work: Callable[[Job[T]], T]) -> Job[T]:
    """Queue work that paints. It must not call Streamlit."""
    job = Job(work)
    _waiting.put(job)
    return job


def start_aside(work: Callable[[Job[T]], T]) -> Job[T]:
    """Start work that does not paint, such as a download, in a thread of its own."""
    job = Job(work)
    threading.Thread(target=job.run, daemon=True).start()
    return job
