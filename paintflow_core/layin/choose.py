"""Which kind of lay-in the inputs call for."""

import numpy as np
from PIL import Image, ImageOps

from paintflow_core.edit import Edit
from paintflow_core.layin.cutout import cut_out
from paintflow_core.layin.fit import fit
from paintflow_core.layin.outline import read_outline, working_copy
from paintflow_core.layin.rasters import bled, size_of, to_bytes
from paintflow_core.stages import LayIn, Region


def lay_in(region: Region, edit: Edit) -> LayIn | None:
    whole = region.mask.astype(np.float32)
    if not isinstance(edit.reference, Image.Image):
        return LayIn("fill", to_bytes(bled(region.canvas, ~region.mask)), whole)
    if edit.settings.whole_picture or (region.blank and region.sketch is None):
        return LayIn("scene", np.array(ImageOps.fit(edit.reference.convert("RGB"), size_of(whole))), whole)
    subject = cut_out(edit.reference, edit.selection)
    guides = None
    if region.sketch is None:
        box, coverage = working_copy(region.mask)
        silhouette = coverage > 0.5
    else:
        outline = read_outline(region.sketch, 1.0)
        box, silhouette, guides = outline.box, outline.silhouette, outline.inner_lines(region.sketch)
    fitted = fit(subject, box, silhouette, region.sketch is not None)
    laid = np.dstack([region.canvas, np.zeros(whole.shape, np.uint8)])
    shared = box.grown(0, size_of(whole))
    laid[shared.slices] = fitted[shared.relative_to(box).slices]
    return LayIn("subject", laid[..., :3].copy(), whole * laid[..., 3] / 255, guides, subject=subject)
