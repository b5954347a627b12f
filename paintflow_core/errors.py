"""What can go wrong that is not a bug."""


class PaintFlowError(Exception):
    """A problem that the user can act on. The message is one plain sentence that names the cause."""


class Cancelled(Exception):
    """The user stopped a job. Nothing has changed."""
