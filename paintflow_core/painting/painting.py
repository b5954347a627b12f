"""Algorithm 2: propose a candidate, then confirm or revert it, again and again."""

from __future__ import annotations

import json
import logging
import os
import threading
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import IO, Any, NamedTuple

from PIL import Image

from paintflow_core import images
from paintflow_core.errors import PaintFlowError
from paintflow_core.geometry import Box, Size
from paintflow_core.painting import exports
from paintflow_core.painting.candidates import disturbs, step_of
from paintflow_core.painting.canvas import Canvas, CanvasImage
from paintflow_core.painting.manifest import Manifest
from paintflow_core.painting.original import base_of, read_original
from paintflow_core.painting.steps import Margins, Step
from paintflow_core.painting.store import NO_DRAFT, Conflict, NotSaved, Store
from paintflow_core.painting.stored import Stored
from paintflow_core.stages import Result

MAX_CANDIDATES = 4

Folder = str | os.PathLike[str]

log = logging.getLogger(__name__)


class Unconfirmed(NamedTuple):
    """The work in progress of one holder of a painting. The folder has room for only one holder's."""

    token: str  # of the canvas that the candidates were painted on
    candidates: tuple[Step, ...]
    chosen: int
    attachments: dict[str, Stored]
    draft: bytes
    unsaved: bool

    def facts(self) -> tuple[Any, ...]:
        """What stays the same when it is saved and opened."""
        files = {name: file.name for name, file in self.attachments.items()}
        return [step.id for step in self.candidates], self.chosen, files, self.draft


class Painting:
    """A canvas with its history. Given a folder, every change is on disk before the call returns.

    If the disk will not take a change, it is made in memory and `NotSaved` is raised. Once someone else has changed
    the folder's history, changing it here raises `Conflict` and does nothing, while candidates and the draft are held
    in memory until `reload`. Threads may share a painting.
    """

    def __init__(self, base: Image.Image, manifest: Manifest) -> None:
        self._manifest = manifest
        self._canvas = Canvas(base, manifest.steps)
        self._candidate: Canvas | None = None
        self._draft = NO_DRAFT
        self._store: Store | None = None
        self._saved_steps = manifest.steps
        self.lock = threading.RLock()  # hold it to read or change several things as one
        self.unsaved = False
        self.losses: tuple[str, ...] = ()  # a sentence on each thing that damaged files cost when it was opened

    @classmethod
    def from_image(cls, picture: images.Picture, folder: Folder | None = None) -> Painting:
        base, original = read_original(picture)
        return cls._new(base, original, folder)

    @classmethod
    def blank(cls, size: Size = (1024, 768), folder: Folder | None = None) -> Painting:
        return cls._new(images.blank_canvas(size), None, folder)

    @classmethod
    def _new(cls, base: Image.Image, original: Stored | None, folder: Folder | None) -> Painting:
        mode: Any = base.mode
        manifest = Manifest(size=base.size, mode=mode, original=original)
        painting = cls(base_of(manifest, base), manifest)
        if folder is not None:
            painting.save(folder)
        return painting

    @classmethod
    def open(cls, folder: Folder) -> Painting:
        store = Store(folder)
        manifest, draft, losses = store.load()
        painting = cls(base_of(manifest), manifest)
        images.check_size(Canvas(painting._canvas.base, manifest.steps + manifest.undone).size)
        painting._store, painting._draft, painting.losses = store, draft, tuple(losses)
        for loss in losses:
            log.warning("%s: %s", store.folder, loss)
        return painting

    # The three canvases. Each is a Pillow image that keeps its pixels whatever happens to the painting later.

    @property
    def current(self) -> Image.Image:
        return CanvasImage(self._canvas)

    @property
    def previous(self) -> Image.Image:
        """The canvas before the last step, or the current one if there has been none."""
        canvas = self._canvas
        return CanvasImage(Canvas(canvas.base, canvas.steps[:-1]))

    @property
    def candidate(self) -> Image.Image | None:
        """The current canvas with the chosen candidate in it, or None if none waits."""
        with self.lock:
            if not self.candidates:
                return None
            steps = (*self.steps, self.candidates[self.chosen])
            if not self._candidate or self._candidate.steps != steps:
                self._candidate = Canvas(self._canvas.base, steps)
            return CanvasImage(self._candidate)

    @property
    def size(self) -> Size:
        return self._canvas.size

    @property
    def token(self) -> str:
        """Names the pixels of `current`: it changes when they do, and is the same after a restart."""
        manifest = self._manifest
        return manifest.steps[-1].id if manifest.steps else manifest.id

    # Algorithm 2

    @property
    def candidates(self) -> tuple[Step, ...]:
        return self._manifest.candidates

    @property
    def chosen(self) -> int:
        """The index of the candidate that `confirm` takes."""
        return self._manifest.chosen

    def propose(self, result: Result | images.Picture, *, variation: bool = False) -> Step:
        """Offer a result, or any picture of the canvas's size, in place of the candidates that wait.

        A variation joins them instead, and leaves the choice as it is.
        """
        with self.lock:
            others = self.candidates if variation else ()
            if len(others) >= MAX_CANDIDATES:
                raise PaintFlowError(f"At most {MAX_CANDIDATES} candidates can wait at once.")
            step = step_of(result, self._canvas)
            self._change(candidates=(*others, step), chosen=self.chosen if others else 0)
            return step

    def choose(self, index: int) -> None:
        with self.lock:
            if index not in range(len(self.candidates)):
                raise PaintFlowError("That candidate is no longer waiting.")
            self._change(chosen=int(index))

    def confirm(self) -> Step:
        """Make the chosen candidate the current canvas."""
        with self.lock:
            if not self.candidates:
                raise PaintFlowError("There is no candidate to confirm.")
            step = self.candidates[self.chosen]
            self._go_to((*self.steps, step), undone=())
            return step

    def revert(self) -> None:
        """Drop the candidates."""
        with self.lock:
            if self.candidates:
                self._change(candidates=(), chosen=0)

    # History. Moving through it drops the candidates, which were painted on the canvas that is left behind.

    @property
    def steps(self) -> tuple[Step, ...]:
        """The steps that made `current`, oldest first."""
        return self._manifest.steps

    @property
    def undone(self) -> tuple[Step, ...]:
        """The steps that `redo` would bring back, next first."""
        return self._manifest.undone

    def undo(self) -> bool:
        """Go back one step. False if there is none."""
        with self.lock:
            return self.go_to(max(0, len(self.steps) - 1))

    def redo(self) -> bool:
        with self.lock:
            return self.go_to(len(self.steps) + bool(self.undone))

    def go_to(self, count: int) -> bool:
        """Undo or redo until `count` steps are in the picture. False if that is so already."""
        with self.lock:
            history = self.steps + self.undone
            if count not in range(len(history) + 1):
                raise PaintFlowError(f"There is no step {count}: the history has {len(history)}.")
            if count == len(self.steps):
                return False
            self._go_to(history[:count], undone=history[count:])
            return True

    def extend(self, left: int = 0, top: int = 0, right: int = 0, bottom: int = 0) -> Step:
        """Add bare primer round the canvas, as a step that can be undone."""
        sides = (left, top, right, bottom)
        if not all(isinstance(side, Integral) and side >= 0 for side in sides) or not any(sides):
            raise PaintFlowError("Extend the canvas by whole numbers of pixels, more than 0 on at least one side.")
        margins = Margins(*map(int, sides))
        with self.lock:
            size = margins.around(self.size)
            images.check_size(size)
            step = Step(Box(0, 0, *size), margins=margins)
            self._go_to((*self.steps, step), undone=())
            return step

    # The edit in progress

    @property
    def draft(self) -> dict[str, Any]:
        return json.loads(self._draft)

    def save_draft(self, draft: dict[str, Any]) -> None:
        """Keep any JSON object with the painting. It has a file of its own, so this is cheap enough for each stroke."""
        text = json.dumps(draft, separators=(",", ":")).encode()
        with self.lock:
            if text != self._draft:
                self._commit(self._manifest, text)

    @property
    def attachments(self) -> dict[str, str]:
        """The name of each attached picture, with a key that changes when the picture does."""
        return {name: file.name for name, file in self._manifest.attachments.items()}

    def attachment(self, name: str) -> Image.Image | None:
        file = self._manifest.attachments.get(name)
        return file.decode() if file else None

    def attach(self, name: str, image: Image.Image | None) -> None:
        """Keep a picture that the draft needs, such as the reference, under `name`. None removes it."""
        file = None if image is None else Stored.of_image("inputs", image)
        with self.lock:
            files = self._manifest.attachments | {name: file}
            self._change(attachments={name: file for name, file in files.items() if file})

    @property
    def unconfirmed(self) -> Unconfirmed:
        with self.lock:
            attachments = self._manifest.attachments
            return Unconfirmed(self.token, self.candidates, self.chosen, attachments, self._draft, self.unsaved)

    def resume(self, work: Unconfirmed) -> bool:
        """Go on with an earlier holder's work, and leave the folder alone until the next change.

        False if that work is here already. Candidates of another canvas are left out.
        """
        with self.lock:
            if work.token != self.token:
                work = work._replace(candidates=(), chosen=0)
            if work.facts() == self.unconfirmed.facts():
                return False
            if self._store and not work.unsaved:
                self._store.shared = True
            held = replace(self._manifest, candidates=work.candidates, chosen=work.chosen, attachments=work.attachments)
            self._take(held, work.draft, work.unsaved)
            return True

    # On disk

    @property
    def folder(self) -> Path | None:
        return self._store.folder if self._store else None

    @property
    def outdated(self) -> bool:
        """Whether another tab or program has changed the history since this one last saw it."""
        with self.lock:
            return bool(self._store and self._store.outdated())

    @property
    def shared(self) -> bool:
        """Whether another tab or program works here too. The folder keeps the unconfirmed work of the last to write."""
        with self.lock:
            return bool(self._store and (self._store.shared or self._store.touched()))

    def save(self, folder: Folder | None = None) -> None:
        """Try again after `NotSaved`. Given a new folder, save the whole painting there, and from now on."""
        with self.lock:
            store = self._store if folder is None else Store(folder)
            if not store:
                raise PaintFlowError("This painting has no folder yet, so name one to save it in.")
            if store.folder == self.folder:
                assert self._store
                self._store.save(self._manifest, self._draft)
            else:
                store.create(self._manifest, self._draft)
                self._store = store
            self.unsaved, self._saved_steps = False, self.steps

    def reload(self) -> None:
        """Take up the history that is on disk. The draft stays, and so do candidates on parts that are as they were."""
        with self.lock:
            if not self._store or not self.outdated:
                return
            store = Store(self._store.folder)
            theirs, _, losses = store.load()
            if theirs.id != self._manifest.id or not set(self.steps) <= set(self._saved_steps):
                raise Conflict("This copy has steps that the folder lacks, so export it or save it in a new folder.")
            known = {step.id: step for step in self.steps + self.undone}
            steps, undone = (tuple(known.get(step.id, step) for step in part) for part in (theirs.steps, theirs.undone))
            crossed = set(steps) ^ set(self.steps)
            waiting = tuple(one for one in self.candidates if not any(disturbs(step, one) for step in crossed))
            chosen = self.chosen if waiting == self.candidates else 0
            store.shared, self._store, self.losses = True, store, tuple(losses)
            caught_up = replace(self._manifest, steps=steps, undone=undone, candidates=waiting, chosen=chosen)
            self._take(caught_up, self._draft, self.unsaved)
            self._saved_steps = steps

    def export(self, target: Folder | IO[bytes], format: str | None = None, *, timelapse: bool = False) -> None:
        """Write `current` as PNG, JPEG, TIFF or OpenRaster, or its making as an animated WebP or GIF.

        A path's suffix gives the format. A file object gets PNG, or WebP for a time-lapse, unless `format` is given.
        """
        if not isinstance(target, str | os.PathLike):
            target.write(self.encode(format, timelapse=timelapse))
            return
        path = Path(target).expanduser()
        if self._store and self._store.holds(path):
            raise PaintFlowError(f"{path} is where the painting itself is saved, so export it somewhere else.")
        exports.save(self._canvas, path, format, timelapse)

    def encode(self, format: str | None = None, *, timelapse: bool = False) -> bytes:
        """What `export` would write."""
        return exports.encode(self._canvas, format or ("webp" if timelapse else "png"), timelapse)

    def _go_to(self, steps: tuple[Step, ...], undone: tuple[Step, ...]) -> None:
        self._change(steps=steps, undone=undone, candidates=(), chosen=0)

    def _change(self, **changes: Any) -> None:
        self._commit(replace(self._manifest, **changes), self._draft)

    def _commit(self, manifest: Manifest, draft: bytes) -> None:
        try:
            if self._store:
                self._store.save(manifest, draft)
        except NotSaved:
            self._take(manifest, draft, unsaved=True)
            raise
        except Conflict:
            if (manifest.steps, manifest.undone) != (self.steps, self.undone):
                raise
            self._take(manifest, draft, unsaved=True)
        else:
            self._take(manifest, draft, unsaved=False)
            self._saved_steps = manifest.steps

    def _take(self, manifest: Manifest, draft: bytes, unsaved: bool) -> None:
        if manifest.steps != self.steps:
            self._canvas = Canvas(self._canvas.base, manifest.steps)
        if not manifest.candidates:
            self._candidate = None
        self._manifest, self._draft, self.unsaved = manifest, draft, unsaved
