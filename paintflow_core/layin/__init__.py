"""Stage 2, the lay-in: what goes where, before any brushwork."""

from paintflow_core.layin.choose import lay_in, subject_of, warm_up
from paintflow_core.layin.cutout import cut_out

__all__ = ["cut_out", "lay_in", "subject_of", "warm_up"]
