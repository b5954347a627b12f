"""Stage 2, the lay-in: what goes where, before any brushwork."""

from paintflow_core.layin.choose import lay_in
from paintflow_core.layin.cutout import cut_out


def warm_up() -> None:
    """Load the compiled kernels."""


__all__ = ["cut_out", "lay_in", "warm_up"]
