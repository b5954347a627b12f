"""What may be offered as a canvas's next step."""

from __future__ import annotations

from PIL import Image

from paintflow_core import images
from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box
from paintflow_core.painting.canvas import Canvas, CanvasImage, changed_pixels
from paintflow_core.painting.steps import Step
from paintflow_core.stages import Result


def step_of(offer: Result | images.Picture, canvas: Canvas) -> Step:
    return _step_of_result(offer, canvas) if isinstance(offer, Result) else _step_of_picture(offer, canvas)


def _step_of_result(result: Result, canvas: Canvas) -> Step:
    if not _shows(result.canvas, canvas):
        raise PaintFlowError(
            "This result was not painted on the current canvas, so taking it could undo newer work: paint it again."
        )
    patch, box = result.patch, result.box
    if (patch.size, patch.mode, box.overlap(canvas.box)) != (box.size, canvas.base.mode, box):
        raise PaintFlowError("This result's patch does not fit its box on the canvas.")
    return Step.of_result(result)


def _step_of_picture(picture: images.Picture, canvas: Canvas) -> Step:
    image = images.read_picture(picture, "candidate")
    if image.size != canvas.size:
        raise PaintFlowError("The candidate is {}x{}, but the canvas is {}x{}.".format(*image.size, *canvas.size))
    if image.mode != canvas.base.mode:
        image = image.convert("RGBA") if canvas.base.mode == "RGBA" else images.flatten(image)
    if image.info:  # untagged pixels are taken to be in the canvas's colours already
        image = images.in_profile(image, canvas.base.info.get("icc_profile"))
    box = Box.around(changed_pixels(canvas.whole, image)) or Box(0, 0, 1, 1)
    patch = image.crop(box)
    patch.info = dict(canvas.base.info)
    return Step.of_patch(box, patch)


def disturbs(step: Step, candidate: Step) -> bool:
    """Whether doing or undoing `step` changes the paint that `candidate` was made on."""
    return bool(step.margins or step.box.overlap(candidate.box))


def _shows(image: Image.Image, canvas: Canvas) -> bool:
    shown = image.canvas if isinstance(image, CanvasImage) else None
    if shown and shown.base is canvas.base and shown.steps == canvas.steps:
        return True
    alike = (image.size, image.mode) == (canvas.size, canvas.base.mode)
    return alike and not changed_pixels(image, canvas.whole).any()
