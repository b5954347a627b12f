"""The loaded models and the device that they run on, shared by every tab."""

import os
from functools import cache, lru_cache

from paintflow_core.diffusion import defaults
from paintflow_core.diffusion.devices import Device, best_device
from paintflow_core.edit import Settings
from paintflow_core.errors import PaintFlowError
from paintflow_core.pipeline import PaintFlow, installed_models, resolve
from paintflow_core.ui import worker


def default_model() -> str:
    return os.environ.get("PAINTFLOW_MODEL") or "auto"


def flow_for(model: str) -> PaintFlow:
    """Call it on the worker: loading weights takes a while. What `auto` means changes after a download."""
    return _load(resolve(model))


@lru_cache(maxsize=2)
def _load(name: str) -> PaintFlow:
    return PaintFlow.load(name)


def warm_up(model: str) -> None:
    """Load the model and its kernels while the painter draws. If that fails, Generate will say why."""
    _warm_up_once(model, *installed_models())


@cache
def _warm_up_once(model: str, *installed: str) -> None:
    worker.submit(lambda job: flow_for(model).warm_up())


def device_search(model: str) -> worker.Job[Device] | None:
    """Asking an NVIDIA card imports torch, which is slow, and needless for a painter who has chosen `brush`."""
    return None if model == "brush" else _search_once()


@cache
def _search_once() -> worker.Job[Device]:
    return worker.start_aside(lambda job: best_device())


def device(model: str) -> Device | None:
    """None until it is known."""
    search = device_search(model)
    return search.result if search else None


def settled(model: str, settings: Settings) -> Settings:
    """`settings` with what the model would put in the open ones, as far as that is known."""
    if not (found := device(model)) or (name := resolve(model)) == "brush":
        return settings
    try:
        return defaults.settle(settings, name != "pretrained", found.is_gpu)
    except PaintFlowError:  # Generate will say what is wrong with them
        return settings
