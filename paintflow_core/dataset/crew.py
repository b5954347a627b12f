"""Who does the work: a process for each core, one thread for the networks, and the other GPUs or machines."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from paintflow_core.dataset.pairs import Segment
from paintflow_core.dataset.recipe import Recipe
from paintflow_core.dataset.subjects import Endpoint, by_rules

if TYPE_CHECKING:
    import torch


def place() -> tuple[int, int]:
    """This process's rank, and how many there are, under `accelerate launch`. They never need to talk."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


class Crew:
    """Any thread may call on it. Torch is imported only if the recipe and the pictures need a network."""

    def __init__(self, recipe: Recipe, workers: int, download: bool = False) -> None:
        self.recipe, self._download = recipe, download
        self.painters = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_painter)
        self._networks = ThreadPoolExecutor(1)  # one copy of each, and torch keeps its choice of GPU by thread
        self._endpoint = Endpoint(recipe.llm_url, recipe.llm_model) if recipe.llm_url else None

    def check(self, photographs: bool) -> None:
        """Load and try each stage, so that a mistake shows before anything is written."""
        if self._endpoint:
            self._endpoint.check()
        self.edges(np.zeros((16, 16, 3), np.uint8))
        if photographs and self.recipe.detector != "none":
            self._networks.submit(lambda: self._detector).result()

    def close(self) -> None:
        self._networks.shutdown(wait=False, cancel_futures=True)
        self.painters.shutdown(cancel_futures=True)

    def subjects(self, prompt: str) -> list[str]:
        return (self._endpoint or by_rules)(prompt)

    def edges(self, photo: np.ndarray) -> np.ndarray | None:
        """PiDiNet's edges. Canny's are left to the painters."""
        return self._networks.submit(lambda: self._pidinet(photo)).result() if self.recipe.pidinet else None

    def segments(self, photo: np.ndarray, subjects: list[str]) -> list[Segment]:
        from paintflow_core.dataset.detection import segment

        return self._networks.submit(lambda: segment(self._detector, photo, subjects)).result()

    @cached_property
    def _device(self) -> torch.device:
        import torch

        if not torch.cuda.is_available():
            return torch.device("cpu")
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        return torch.device("cuda")

    @cached_property
    def _pidinet(self) -> Any:
        from paintflow_core.dataset.pidinet import PiDiNet

        return PiDiNet(Path(str(self.recipe.pidinet)), self._device)

    @cached_property
    def _detector(self) -> Any:
        from paintflow_core.dataset.detection import load_detector

        return load_detector(self.recipe, self._device, self._download)


def _start_painter() -> None:
    def leave_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    threading.Thread(target=leave_with_parent, daemon=True).start()
