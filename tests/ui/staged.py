"""The app with stand-ins for what a test cannot count on: a graphics card, a slow model and Segment Anything."""

import time

import numpy as np
import streamlit as st
from PIL import Image

from paintflow_core import PaintFlow, Painting, downloads, folders
from paintflow_core.diffusion.devices import Device
from paintflow_core.layin import sam
from paintflow_core.painting import exports
from paintflow_core.stages import Progress
from paintflow_core.ui import navigation
from paintflow_core.ui.studio import flows

DEVICES = {"good": Device("cuda", "RTX 4090"), "bad": Device("cpu", "CPU", "Update the driver of your RTX 4090.")}


class SlowFlow(PaintFlow):
    """Shows a red preview until a file called `go` appears."""

    def paint(self, canvas, edit, progress, cancel):
        preview = Image.new("RGB", (32, 32), "red")
        while not (folders.home() / "go").exists():
            progress(Progress("Denoising", 0.5, preview, edit.mask.box.grown(40, canvas.size)))
            time.sleep(0.05)
        return super().paint(canvas, edit, progress, cancel)


def slow_export(painting, format, timelapse):
    """A time-lapse runs out of memory once a file called `fail` appears."""
    if not timelapse:
        return exports.encode(painting.current.canvas, format, timelapse)
    while not (folders.home() / "fail").exists():
        time.sleep(0.05)
    raise MemoryError


def same_colour(image, points):
    [(x, y)] = points
    return (np.array(image) == image.getpixel((int(x), int(y)))).all(axis=2)


flows.flow_for = lambda model: SlowFlow("brush")
Painting.encode = slow_export
downloads.is_downloaded = lambda name: False
sam.is_ready, sam.select = lambda: True, same_colour
if card := st.query_params.pop("card", None):
    flows.best_device = lambda found=DEVICES[card]: found
    flows._search_once.cache_clear()

navigation.run()
