"""One tab's work on one painting. The page draws this and forwards events to it; nothing here knows of Streamlit."""

from __future__ import annotations

import random
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from paintflow_core import images, layers
from paintflow_core.edit import CONTROLS, MAX_SEED, Edit, Settings
from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box, Layer
from paintflow_core.layin import sam
from paintflow_core.painting import MAX_CANDIDATES, NotSaved, Painting, Step, library
from paintflow_core.painting.painting import Unconfirmed
from paintflow_core.painting.steps import new_id
from paintflow_core.pipeline import installed_models
from paintflow_core.stages import Progress, Result
from paintflow_core.ui import worker
from paintflow_core.ui.studio import flows
from paintflow_core.ui.studio.cutting import Cutting, for_display
from paintflow_core.ui.studio.drawing import LAYERS, Drawing, LayerName, Mark, rasterise
from paintflow_core.ui.worker import Job

TABS_REMEMBERED = 16


class Draft(BaseModel):
    """The edit in progress, as it is saved with the painting. The reference and a lasso on it are attachments."""

    version: int = 1
    drawing: Drawing = Field(default_factory=Drawing)
    prompt: str = ""
    model: str | None = None  # unless it is the one that every tab starts with
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    settings: Settings = Field(default_factory=Settings)
    variations: int = Field(default=1, ge=1, le=MAX_CANDIDATES)
    box: Box | None = None  # round the subject on the reference


@dataclass(frozen=True, eq=False)
class Attempt:
    """A press of Generate."""

    job: Job[list[Result]]
    mask: Layer | None
    id: str = field(default_factory=new_id)


# By painting, so that a tab that is reloaded in the middle of an edit picks it up again.
_attempts: dict[Path | None, Attempt] = {}

# By studio, the last used last. A reloaded tab names its old studio, and gets its own work and not another tab's.
_left: OrderedDict[str, tuple[Unconfirmed, Attempt | None]] = OrderedDict()


class Studio:
    def __init__(self, painting: Painting, model: str) -> None:
        self.id = new_id()
        self.painting = painting
        self.model = model
        self.problem = " ".join(painting.losses)  # what went wrong, until the painter does something else
        self.remark = ""  # news for the status line
        self.dialog: str | None = None
        self.pressed: list[Callable[[], None]] = []  # buttons that wait for the strokes made before them
        self.revisions: Counter[str] = Counter()  # of each input, the changes that did not come from its widget
        self.attempt = _attempts.get(painting.folder)
        self.ended: Attempt | None = None
        self.selecting: list[Job[Mark | None]] = []
        self.exporting: list[str] = []  # the suffixes of the files that are being made
        self.name = self.entry.name
        self.shared = False  # whether the painter has been told of another tab
        self._take_up_draft()

    def _take_up_draft(self) -> None:
        try:
            self.draft = Draft.model_validate(self.painting.draft)
        except (ValidationError, PaintFlowError):
            self.draft = Draft()
            self.problem = "The strokes in progress were left out, because their file is damaged."
        if self.draft.model and self.draft.model in ("auto", *installed_models()):
            self.model = self.draft.model
        self.reference = self.painting.attachment("reference")
        self.shown_reference = self.reference and for_display(self.reference)
        lasso = self.painting.attachment("selection")
        self._cut_out(np.asarray(lasso) if lasso else self.draft.box)

    def resume(self, studio_id: str, marks: list[str]) -> None:
        """Go on from the studio that this tab had before it was reloaded, where it had drawn `marks`."""
        if left := _left.get(studio_id):
            work, attempt = left
            if attempt and attempt is self.ended:  # it was finished while the tab reloaded
                work, attempt = work._replace(candidates=self.painting.candidates, chosen=self.painting.chosen), None
            self.attempt = attempt
            if self.painting.resume(work):
                self._take_up_draft()
                self.revisions.update(["prompt", "seed", "model", "variations", *CONTROLS])
        elif set(marks) - {mark.id for mark in self.draft.drawing.marks + self.draft.drawing.undone}:
            self.problem = "The strokes that this tab had are gone: these are the last that any tab saved."

    @property
    def entry(self) -> library.Entry:
        assert self.painting.folder
        return library.Entry(self.painting.folder)

    @property
    def history(self) -> tuple[Step, ...]:
        return self.painting.steps + self.painting.undone

    @property
    def profile(self) -> bytes | None:
        return self.painting.current.info.get("icc_profile")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """A failure becomes a sentence on the page, and the work stays as it is."""
        try:
            yield
        except Exception as error:
            self.problem = worker.explain(error)

    def dismiss(self) -> None:
        self.problem = self.remark = ""

    # Each run of the page

    def type_prompt(self, text: str, studio_id: str) -> None:
        """What is in the field now, or was before a reload."""
        if text != self.draft.prompt:
            self.draft.prompt = text
            self.revisions["prompt"] += studio_id != self.id

    def run_pressed(self) -> None:
        while self.pressed:
            self.dismiss()
            with self.reporting():
                self.pressed.pop(0)()

    def settle(self) -> None:
        """Do what was asked, take in finished jobs and other tabs' work, and save."""
        while self.selecting and self.selecting[0].finished:
            job = self.selecting.pop(0)
            self.problem = job.error or self.problem
            if job.result:
                self.draft.drawing.add(job.result)
        news = ""
        with self.reporting():
            news = self._catch_up()
        if not self.selecting:  # Generate waits for a click that is still being turned into a mask
            self.run_pressed()
        if self.attempt and self.attempt.job.finished:
            self._propose(self.attempt.job)
        self.draft.drawing.follow(_origin(self.painting.steps))
        if self.cutting:
            self.cutting.follow(self.painting.current, self.draft.drawing.marks)
        self._save()
        if not self.shared and self.painting.shared:
            self.shared = True
            self.problem = self.problem or (
                "This painting is also being worked on in another tab. Each tab keeps its own strokes and candidates, "
                "but only those of the tab used last are on disk."
            )
        self.problem = news or self.problem

    def _save(self) -> None:
        self.draft.model = None if self.model == flows.default_model() else self.model
        with self.reporting():
            self.painting.save_draft(self.draft.model_dump(mode="json", exclude_defaults=True) | {"version": 1})
        if self.entry.folder.exists():
            self.name = self.entry.name
        _left.pop(self.id, None)
        _left[self.id] = self.painting.unconfirmed, self.attempt
        if len(_left) > TABS_REMEMBERED:
            _left.popitem(last=False)

    def _catch_up(self) -> str:
        """Take up the history that another tab has saved. Returns what to tell the painter."""
        if not self.painting.outdated:
            return ""
        waiting = self.painting.candidates
        self.painting.reload()
        self.draft.drawing.follow(_origin(self.painting.steps))
        if waiting == self.painting.candidates:
            return "Another tab changed this painting. This is how it stands now."
        return "Another tab changed this part of the painting, so the candidate was dropped: press Generate again."

    # Algorithm 2

    def edit(self) -> Edit:
        draft = self.draft
        mask, sketch, colours = (rasterise(draft.drawing.marks, name, self.painting.size) for name in LAYERS)
        colours = colours and _converted(colours, None, self.profile)
        return Edit(mask, sketch, colours, self.reference, self.selection, draft.prompt, draft.seed, draft.settings)

    def generate(self) -> None:
        if self.attempt:
            return
        canvas, edit, model, count = self.painting.current, self.edit(), self.model, self.draft.variations

        def paint(job: Job[list[Result]]) -> list[Result]:
            job.report(Progress("Loading the model", 0))
            flow = flows.flow_for(model)
            results: list[Result] = []

            def report(progress: Progress) -> None:
                stage = progress.stage if count == 1 else f"{progress.stage} ({len(results) + 1} of {count})"
                job.report(replace(progress, stage=stage, done=(len(results) + progress.done) / count))

            for seed in range(edit.seed, edit.seed + count):
                results.append(flow.paint(canvas, replace(edit, seed=seed % (MAX_SEED + 1)), report, job.cancel))
            return results

        mask = edit.mask if isinstance(edit.mask, Layer) else None
        self.attempt = _attempts[self.painting.folder] = Attempt(worker.submit(paint), mask)

    def again(self) -> None:
        if not self.attempt:
            self.draft.seed = (self.draft.seed + random.randrange(MAX_CANDIDATES, 9000)) % 10_000
            self.revisions["seed"] += 1
            self.generate()

    def cancel(self) -> None:
        if self.attempt:
            self.attempt.job.cancel.set()
            self._end_attempt()
            self.remark = "Cancelled. Nothing has changed."

    def _end_attempt(self) -> None:
        if _attempts.get(self.painting.folder) is self.attempt:
            _attempts.pop(self.painting.folder, None)
        self.ended, self.attempt = self.attempt, None

    def _propose(self, job: Job[list[Result]]) -> None:
        self._end_attempt()
        self.problem = job.error or ""
        for index, result in enumerate(job.result or []):
            with self.reporting():
                self.painting.propose(result, variation=index > 0)

    def confirm(self) -> None:
        if self.painting.candidates and not self.attempt:
            with self._even_unsaved():
                self.painting.confirm()
            self.draft.drawing = Drawing(origin=self.draft.drawing.origin)

    @contextmanager
    def _even_unsaved(self) -> Iterator[None]:
        """A change that the disk refused was still made, so what follows from it must be done too."""
        try:
            yield
        except NotSaved as error:
            self.problem = str(error)

    # History

    def _require_decision(self) -> None:
        if self.attempt:
            raise PaintFlowError("Wait for the edit that is being painted, or cancel it.")
        if self.painting.candidates:
            raise PaintFlowError("Confirm or revert the candidate first.")

    def go_to(self, count: int) -> None:
        if count != len(self.painting.steps) and 0 <= count <= len(self.history):
            self._require_decision()
            self.painting.go_to(count)

    def extend(self, left: int, top: int, right: int, bottom: int) -> None:
        self._require_decision()
        old = Box(0, 0, *self.painting.size).moved(left, top)
        with self._even_unsaved():
            self.painting.extend(left, top, right, bottom)
        self.draft.drawing.follow(_origin(self.painting.steps))
        self.draft.drawing.add(Mark.of_frame(Box(0, 0, *self.painting.size), old))
        self.remark = "The new part is masked. With no reference and no prompt, Generate carries the painting into it."

    def take_settings(self, edit: Edit) -> None:
        """Everything but the layers."""
        self.draft.prompt, self.draft.seed, self.draft.settings = edit.prompt, edit.seed, edit.settings
        self.revisions.update(["prompt", "seed", *CONTROLS])
        self.set_reference(edit.reference, edit.selection)

    def reset_advanced(self) -> None:
        emptied: dict[str, Any] = {name: None for name, control in CONTROLS.items() if control.diffusion}
        self.draft.settings = replace(self.draft.settings, **emptied)
        self.revisions.update(emptied.keys())

    def reuse_layer(self, name: LayerName) -> None:
        """From the step that was just undone, or else the last one that had this layer."""
        history = self.history[: len(self.painting.steps) + 1]
        for count in range(len(history), 0, -1):
            if name in history[count - 1].inputs:
                layer = history[count - 1].inputs[name].value()
                (x, y), (then_x, then_y) = _origin(self.painting.steps), _origin(history[:count])
                layer = _converted(layer, self.profile, None) if name == "colours" else layer
                return self.draft.drawing.add(Mark.of_layer(name, layer).moved(x - then_x, y - then_y))
        raise PaintFlowError(f"No earlier edit had {'colours' if name == 'colours' else f'a {name}'}.")

    # Layers and the reference

    def import_layer(self, name: LayerName, picture: images.Picture | Layer) -> None:
        readers: dict[str, Any] = {
            "mask": layers.read_mask,
            "sketch": layers.read_sketch,
            "colours": layers.read_colours,
        }
        if not (layer := readers[name](picture, self.painting.size)):
            raise PaintFlowError(f"Nothing is drawn in that {name.replace('colours', 'colour layer')}.")
        self.draft.drawing.add(Mark.of_layer(name, layer))

    def select(self, x: float, y: float, erase: bool) -> None:
        """Mask the thing at a point of the canvas."""
        canvas = self.painting.current

        def find(job: Job[Mark | None]) -> Mark | None:
            layer = Layer.trimmed(sam.select(canvas, [(x, y)]))
            return Mark.of_layer("mask", layer, erase) if layer else None

        if 0 <= x < canvas.width and 0 <= y < canvas.height:
            self.selecting.append(worker.start_aside(find))

    def set_reference(self, picture: images.Picture | None, selection: Any = None) -> None:
        self.reference = None if picture is None else images.read_picture(picture, "reference")
        self.shown_reference = self.reference and for_display(self.reference)
        with self._even_unsaved():
            self.painting.attach("reference", self.reference)
        self.set_selection(selection)

    def set_selection(self, selection: Any) -> None:
        """A box, a mask of the reference's shape, or None to leave the subject to be found."""
        if selection is not None and self.reference:
            selection = layers.read_selection(selection, self.reference.size)
        self.draft.box = selection if isinstance(selection, Box) else None
        self._cut_out(selection)
        with self._even_unsaved():
            self.painting.attach("selection", Image.fromarray(selection) if isinstance(selection, np.ndarray) else None)

    def _cut_out(self, selection: Box | np.ndarray | None) -> None:
        self.selection = selection if self.reference else None
        marks = self.draft.drawing.marks
        self.cutting = self.reference and Cutting(self.reference, selection, self.painting.current, marks)

    def export(self, suffix: str, timelapse: bool) -> bytes:
        """Streamlit calls this between runs of the page, and would not say why it failed."""
        self.exporting.append(suffix)
        try:
            return self.painting.encode(suffix, timelapse=timelapse)
        except Exception as error:
            self.problem = f"The export failed. {worker.explain(error)}"
            raise
        finally:
            self.exporting.remove(suffix)

    def rescue(self) -> None:
        """Get unsaved work on disk: in its own folder if that will take it, or else as a new painting."""
        try:
            self.painting.save()
        except PaintFlowError:
            library.create(self.painting, f"{self.name} (rescued)")


def _origin(steps: tuple[Step, ...]) -> tuple[int, int]:
    """Where the first canvas's corner lies after `steps`."""
    margins = [step.margins for step in steps if step.margins]
    return sum(added.left for added in margins), sum(added.top for added in margins)


def _converted(colours: Layer, source: bytes | None, target: bytes | None) -> Layer:
    image = Image.fromarray(colours.pixels)
    image.info = {"icc_profile": source}
    return Layer(colours.box, np.asarray(images.in_profile(image, target)))
