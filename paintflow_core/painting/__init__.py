"""A painting and its making: Algorithm 2, history, autosave and export. docs/format.md describes the folder."""

from paintflow_core.painting.painting import MAX_CANDIDATES, Painting
from paintflow_core.painting.steps import Step
from paintflow_core.painting.store import Conflict, NotSaved

__all__ = ["MAX_CANDIDATES", "Conflict", "NotSaved", "Painting", "Step"]
