"""What can go wrong that is not a bug."""

import re

NO_MEMORY = "There is not enough memory for that: close other programs, or use a smaller picture or mask."
_SHORTAGE = re.compile(
    "out of memory|allocate memory|enough memory|Insufficient memory|bad_alloc|paging file|ALLOC(ATION)?_FAILED"
    "|can't start new thread"
)


class PaintFlowError(Exception):
    """A problem that the user can act on. The message is one plain sentence that names the cause."""


class Cancelled(Exception):
    """The user stopped a job. Nothing has changed."""


def is_out_of_memory(error: Exception) -> bool:
    """Only Python and NumPy raise `MemoryError`. OpenCV, torch, its drivers and new threads each say so in words."""
    return isinstance(error, MemoryError) or _SHORTAGE.search(str(error)) is not None
