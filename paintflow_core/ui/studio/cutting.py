"""The reference's cut-out, for the page to show. A sketch helps to find the subject, as it does in the edit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image

from paintflow_core import images, layin
from paintflow_core.edit import Edit
from paintflow_core.errors import Cancelled
from paintflow_core.geometry import Box
from paintflow_core.images import shrunk
from paintflow_core.region import crop_region, unless_astray
from paintflow_core.ui import worker
from paintflow_core.ui.studio.drawing import Mark, rasterise
from paintflow_core.ui.worker import Job

SHOWN_SIDE = 720  # of the reference and its cut-out on the page
PAUSE = 0.8  # seconds without a stroke before the subject is looked for again


class Cutting:
    def __init__(
        self, reference: Image.Image, selection: Box | np.ndarray | None, canvas: Image.Image, marks: Sequence[Mark]
    ) -> None:
        self.reference, self.selection = reference, selection
        self.guides = _guides(marks)
        self.shown = self._start(canvas, pause=0)
        self.next: Job[bytes] | None = None

    def follow(self, canvas: Image.Image, marks: Sequence[Mark]) -> None:
        """Cut again once the sketch has changed. The old cut-out stays up meanwhile."""
        if (guides := _guides(marks)) != self.guides:
            if self.next:
                self.next.cancel.set()
            self.guides = guides
            self.next = self._start(canvas, PAUSE)
        elif self.next and self.next.finished:
            if self.next.result != self.shown.result:
                self.shown = self.next
            self.next = None

    def _start(self, canvas: Image.Image, pause: float) -> Job[bytes]:
        guides = self.guides

        def cut(job: Job[bytes]) -> bytes:
            if job.cancel.wait(pause):
                raise Cancelled
            reference = images.in_profile(self.reference, canvas.info.get("icc_profile"))
            mask, sketch = rasterise(guides, "mask", canvas.size), rasterise(guides, "sketch", canvas.size)
            if mask and unless_astray(sketch, mask, canvas.size):
                region = crop_region(canvas, mask, sketch, None)
                subject = layin.subject_of(region, Edit(reference=reference, selection=self.selection)) or reference
            else:
                subject = layin.cut_out(reference, self.selection)
            subject.info = dict(reference.info)
            return for_display(subject)

        return worker.start_aside(cut)


def _guides(marks: Sequence[Mark]) -> list[Mark]:
    """The marks that bear on the cut-out: a sketch counts only together with a mask."""
    guides = [mark for mark in marks if mark.layer != "colours"]
    return guides if len({mark.layer for mark in guides}) == 2 else []


def for_display(image: Image.Image) -> bytes:
    """Encoded once, and not at each rerun."""
    return images.encode(images.to_srgb(shrunk(image, SHOWN_SIDE)), "JPEG" if image.mode == "RGB" else "PNG")
