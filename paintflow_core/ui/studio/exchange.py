"""The server's end of the easel's line: events come in, and the state and pictures go out. See `link.js`."""

from __future__ import annotations

import base64
from typing import Any

import numpy as np
from PIL import Image

from paintflow_core import images
from paintflow_core.edit import CONTROLS
from paintflow_core.geometry import Box
from paintflow_core.images import shrunk
from paintflow_core.painting import Painting, Step
from paintflow_core.painting.canvas import CanvasImage
from paintflow_core.painting.steps import THUMBNAIL_SIDE
from paintflow_core.ui.studio.drawing import Mark, rasterise
from paintflow_core.ui.studio.state import Attempt, Studio

TILE = 512
LAYER_SIDE = 4096  # an imported or grown layer is shown no larger; it is painted at full size
START = "start"  # stands in the history for the canvas before any step

Json = dict[str, Any]


class Exchange:
    def __init__(self, studio: Studio) -> None:
        self.studio = studio
        self.message: Json = {"client": None, "serial": 0}
        self.done = 0  # the number of the client's last event that was applied
        self.wants: list[str] = []
        self.preview: Image.Image | None = None  # the last one sent
        self.can_select = False

    @property
    def view(self) -> str:
        """Names every pixel that the easel can show."""
        painting = self.studio.painting
        return " ".join([painting.token, *(candidate.id for candidate in painting.candidates)])

    def receive(self, message: Json | None) -> None:
        if not message or message["to"] != self.studio.id:  # meant for another, as before a restart
            return
        if message["client"] != self.message["client"]:
            self.done = 0
            if (before := message["before"]) and before["session"] != self.studio.id:
                with self.studio.reporting():
                    self.studio.resume(before["session"], before["marks"])
        elif message["serial"] <= self.message["serial"]:
            return
        self.message, self.wants = message, message["wants"]
        for event in message["events"]:
            if event["n"] > self.done:
                self.done = event["n"]
                with self.studio.reporting():
                    self._apply(event)

    def _apply(self, event: Json) -> None:
        studio = self.studio
        if event["type"] not in ("confirm_pressed", "prompt"):
            studio.dismiss()
        steps = [START, *(step.id for step in studio.history)]
        candidates = [candidate.id for candidate in studio.painting.candidates]
        match event:
            case {"type": "mark", "mark": mark}:
                studio.draft.drawing.add(Mark.model_validate(mark))
            case {"type": "undo", "id": id}:
                studio.draft.drawing.undo(id)
            case {"type": "redo", "id": id}:
                studio.draft.drawing.redo(id)
            case {"type": "prompt", "text": str(text), "session": session}:
                studio.type_prompt(text, session)
            case {"type": "confirm_pressed"} if studio.confirm in studio.pressed:
                studio.run_pressed()
            case {"type": "step", "by": by}:
                studio.go_to(len(studio.painting.steps) + by)
            case {"type": "go", "id": id} if id in steps:
                studio.go_to(steps.index(id))
            case {"type": "pick", "id": id} if id in candidates:
                studio.painting.choose(candidates.index(id))
            case {"type": "reuse_step", "id": id} if id in steps[1:]:
                studio.take_settings(studio.history[steps.index(id) - 1].edit)
                studio.remark = "That step's prompt, reference, seed and settings are back in the sidebar."
            case {"type": "reuse_layer", "layer": layer}:
                studio.reuse_layer(layer)
            case {"type": "select", "point": (x, y), "erase": erase}:
                studio.select(x, y, erase)
            case {"type": "import", "layer": layer}:
                studio.dialog = layer
            case {"type": "offer_select"}:
                studio.problem = "Click-to-select needs the cut-out model: download it on the Models page."

    def state(self, busy: bool) -> Json:
        """What the easel is to show, with the parts that it last asked for."""
        studio, painting, drawing = self.studio, self.studio.painting, self.studio.draft.drawing
        wants, self.wants = self.wants, []
        changes = [{"id": START, "box": (0, 0, *painting.size)}]
        for step in painting.steps:
            changes = [_change(step)] if step.margins else [*changes, _change(step)]
        parts = {key: part for key in wants if (part := self._part(*key.split(":"))) is not None}
        bodies = drawing.marks + drawing.undone if "marks" in wants else []
        return {
            "session": studio.id,
            "client": self.message["client"],
            "serial": self.message["serial"],
            "done": self.done,
            "painting": studio.entry.id,
            "size": painting.size,
            "tile": TILE,
            "view": self.view,
            "changes": changes,
            "candidates": [_change(candidate) for candidate in painting.candidates],
            "chosen": painting.chosen,
            "steps": [START, *(step.id for step in studio.history)],
            "position": len(painting.steps),
            "marks": [mark.id for mark in drawing.marks],
            "undone": [mark.id for mark in drawing.undone],
            "bodies": [mark.model_dump(exclude={"png"}) for mark in bodies],
            "parts": parts | self._new_preview(),
            "job": studio.attempt and _progress(studio.attempt),
            "busy": busy,
            "watch": bool(studio.exporting or (studio.cutting and studio.cutting.next)),
            "working": bool(studio.exporting or studio.selecting),
            "status": _status(studio),
            "saved": not painting.unsaved,
            "can_select": self.can_select,
        }

    def _part(self, kind: str, *address: str) -> Json | None:
        """None if the browser asks for something that has since gone."""
        painting, marks = self.studio.painting, self.studio.draft.drawing.marks
        match kind, *address:
            case "tile", level, x, y, change if self.message["view"] == self.view:
                return self._tile(int(level), int(x), int(y), change)
            case "layer", id if id in (ids := [mark.id for mark in marks]):
                return self._layer(marks[: ids.index(id) + 1])
            case "step", id if id == START:
                return _first_card(painting)
            case "step" | "variation", id:
                return next((_card(step) for step in self.studio.history + painting.candidates if step.id == id), None)
        return None

    def _tile(self, level: int, x: int, y: int, change: str) -> Json:
        painting = self.studio.painting
        box = Box(x, y, x + (TILE << level), y + (TILE << level)).grown(0, painting.size)
        tile = painting.current.crop(box)
        for candidate in painting.candidates:
            if candidate.id == change:
                tile.paste(candidate.pixels, candidate.box.relative_to(box)[:2])
        return {"url": _url(tile.reduce(1 << level))}

    def _layer(self, marks: list[Mark]) -> Json:
        layer = rasterise(marks, marks[-1].layer, self.studio.painting.size)
        if not layer:
            return {}
        picture = Image.fromarray(layer.pixels if layer.pixels.ndim == 3 else layer.pixels * np.uint8(255))
        picture = picture.reduce(-(-layer.box.side // LAYER_SIDE))
        return {"url": _url(picture if picture.mode == "RGBA" else Image.merge("LA", [picture] * 2)), "box": layer.box}

    def _new_preview(self) -> Json:
        """The live picture of the edit being painted, cut to its mask."""
        if not (attempt := self.studio.attempt):
            return {}
        progress = attempt.job.progress
        if not progress.preview or not progress.box or progress.preview is self.preview:
            return {}
        self.preview = progress.preview
        picture = progress.preview.copy()
        picture.info = self.studio.painting.current.info
        if attempt.mask:
            picture.putalpha(Image.fromarray(attempt.mask.within(progress.box)).resize(picture.size))
        return {"preview": {"url": _url(picture), "box": progress.box, "job": attempt.id}}


def _url(picture: Image.Image) -> str:
    format = "JPEG" if picture.mode == "RGB" else "PNG"
    file = images.encode(images.to_srgb(picture), format)
    return f"data:image/{format.lower()};base64,{base64.b64encode(file).decode()}"


def _change(step: Step) -> Json:
    return {"id": step.id, "box": step.box}


def _first_card(painting: Painting) -> Json:
    current = painting.current
    assert isinstance(current, CanvasImage) and current.canvas
    first = current.canvas.base
    return {"url": _url(shrunk(first, THUMBNAIL_SIDE)), "title": "Start", "detail": "{} × {}".format(*first.size)}


def _card(step: Step) -> Json:
    if step.margins:
        return {"url": _url(step.thumbnail), "title": "Extended", "detail": "{} × {}".format(*step.box.size)}
    title = step.prompt or "No prompt"
    return {"url": _url(step.thumbnail), "title": title, "detail": f"seed {step.seed}", "reusable": bool(step.model)}


def _progress(attempt: Attempt) -> Json:
    progress = attempt.job.progress
    return {"id": attempt.id, "stage": f"{progress.stage}…", "done": progress.done}


def _status(studio: Studio) -> str:
    painting = studio.painting
    if studio.selecting:
        return "Finding its outline…"
    if studio.exporting:
        return f"Making the .{studio.exporting[0]} file…"
    sentences = [studio.remark]
    if painting.candidates:
        step = painting.candidates[painting.chosen]
        unused = ", ".join(CONTROLS[name].label if name in CONTROLS else name for name in step.unused)
        sentences += [
            step.model and f"Painted by the {step.model} model in {step.seconds:.1f} s.",
            unused and f"Not used: {unused}.",
            *step.notes,
            "Confirm or revert first, then download.",
        ]
    if studio.shared:
        sentences.append("This painting is also open in another tab: unconfirmed work is saved from the one used last.")
    return " ".join(filter(None, sentences))
