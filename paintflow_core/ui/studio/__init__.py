"""The studio page: the easel, the sidebar and the buttons of Algorithm 2."""

from paintflow_core.ui.studio.layout import page

__all__ = ["page"]
