"""PaintFlow: paint a subject into an oil painting, in that painting's own brushwork."""

from importlib import import_module
from typing import TYPE_CHECKING

from paintflow_core.edit import Edit, Settings
from paintflow_core.errors import Cancelled, PaintFlowError

if TYPE_CHECKING:
    from paintflow_core.brush import stylize
    from paintflow_core.painting import Painting
    from paintflow_core.pipeline import PaintFlow

__all__ = ["Cancelled", "Edit", "PaintFlow", "PaintFlowError", "Painting", "Settings", "stylize"]

# Imported on first use, so that `paintflow --help` does not wait for numba and OpenCV.
_HOMES = {"PaintFlow": "pipeline", "Painting": "painting", "stylize": "brush"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
