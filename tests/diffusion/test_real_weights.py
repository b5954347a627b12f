"""The real checkpoints, end to end. It downloads 5.6 GB, so it runs only with PAINTFLOW_REAL_WEIGHTS=1."""

import os
from dataclasses import replace

import numpy as np
import pytest

from paintflow_core import PaintFlow, Settings, downloads
from paintflow_core.example import example

pytestmark = pytest.mark.skipif(not os.environ.get("PAINTFLOW_REAL_WEIGHTS"), reason="set PAINTFLOW_REAL_WEIGHTS=1")


@pytest.mark.parametrize("preset", ["fast", "balanced"])
def test_the_real_weights_download_load_and_paint_something_like_the_brush(preset):
    downloads.download("pretrained")
    canvas, edit = example()
    brushed = PaintFlow.load("brush").paint(canvas, edit)
    diffused = PaintFlow.load("pretrained").paint(canvas, replace(edit, settings=Settings(preset=preset, brushwork=0)))
    # Noise, or a flat patch, would have nothing in common with the brush's picture of the same subject.
    coarse = [np.asarray(result.patch.resize((12, 12))).ravel() for result in (brushed, diffused)]
    assert np.corrcoef(coarse)[0, 1] > 0.6
    assert not diffused.unused
