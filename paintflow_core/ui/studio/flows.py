"""The loaded models, shared by every tab."""

import os
from functools import cache, lru_cache

from paintflow_core.pipeline import PaintFlow, resolve
from paintflow_core.ui import worker


def default_model() -> str:
    return os.environ.get("PAINTFLOW_MODEL") or "auto"


def flow_for(model: str) -> PaintFlow:
    """Call it on the worker: loading weights takes a while. What `auto` means changes after a download."""
    return _load(resolve(model))


@lru_cache(maxsize=2)
def _load(name: str) -> PaintFlow:
    return PaintFlow.load(name)


@cache
def warm_up(model: str) -> None:
    """Load the model and its kernels while the painter draws. If that fails, Generate will say why."""
    worker.submit(lambda job: flow_for(model).warm_up())
