"""The rows of the table: models with their ablations and sweeps, stock baselines, and other tools' results."""

from __future__ import annotations

import gc
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from pydantic import TypeAdapter, ValidationError

from paintflow_core import diffusion, downloads, images
from paintflow_core.diffusion.devices import best_device
from paintflow_core.edit import CONTROLS, Settings
from paintflow_core.errors import PaintFlowError
from paintflow_core.evaluation.cases import Case, pictures_in, tidied
from paintflow_core.evaluation.ledger import code_digest, digest, file_digest, file_name, tree_digest
from paintflow_core.example import example
from paintflow_core.pipeline import PaintFlow, resolve

ABLATIONS = {"text": "text_weight", "reference": "reference_scale", "style": "style_strength"}
STRETCH = 0.03  # how far from the canvas's shape another tool's result may be, since they round to multiples of 8


@dataclass(frozen=True)
class Painted:
    picture: Image.Image  # the whole canvas
    seconds: float | None = None
    notes: tuple[str, ...] = ()


class Row:
    name: str
    varies: str | None = None  # the row that this one is an ablation or a variation of
    folder: Path | None = None  # where its results are read from
    model: object = None  # what rows in a run share, and load once

    @property
    def recipe(self) -> dict[str, Any]:
        """How its results come about, for the report."""
        raise NotImplementedError

    def digest(self, case: Case) -> str:
        """Of everything that decides the result, other than the case."""
        raise NotImplementedError

    def paint(self, case: Case) -> Painted:
        raise NotImplementedError

    def release(self) -> None:
        """Frees the memory of its model."""


class Unloadable(PaintFlowError):
    """A model that does not load ends the run, where a case that fails does not."""


@dataclass(eq=False)
class Model:
    """A model that is loaded only if some case has to be painted."""

    name: str
    load: Callable[[], PaintFlow]
    weights: object  # what tells its weights from any others; None for `brush`

    def __post_init__(self) -> None:
        # Now, not when its turn comes: by then the files may differ from the code that is running.
        code = code_digest("layin", "brush", "evaluation/rows.py", *(["diffusion"] if self.weights else []))
        self.digest = digest(code, self.weights, best_device().name)

    @cached_property
    def flow(self) -> PaintFlow:
        try:
            return self.load()
        except PaintFlowError as error:
            raise Unloadable(str(error)) from error


@dataclass(eq=False)
class ModelRow(Row):
    name: str
    settings: Settings
    model: Model = field()
    varies: str | None = None
    warm: bool = False

    @property
    def recipe(self) -> dict[str, Any]:
        return {"model": self.model.name, "settings": asdict(self.settings)}

    def digest(self, case: Case) -> str:
        return digest(self.model.digest, asdict(self.settings))

    def paint(self, case: Case) -> Painted:
        inputs, flow = case.read(), self.model.flow
        if not self.warm:  # on a picture of its own, so that no case is timed with what a model does only once
            self.warm = True
            flow.warm_up()
            canvas, edit = example()
            with suppress(PaintFlowError):
                flow.paint(canvas, replace(edit, settings=self.settings))
        result = flow.paint(inputs.canvas, replace(inputs.edit, settings=self.settings))
        unused = [name for name in result.unused if name not in CONTROLS]
        return Painted(result.image, result.seconds, (f"Not used: {', '.join(unused)}.",) if unused else ())

    def release(self) -> None:
        if self.model.weights and "flow" in vars(self.model):
            del self.model.flow
            gc.collect()
            torch.cuda.empty_cache()


@dataclass(eq=False)
class FolderRow(Row):
    """Another tool's results: for each case, a picture with the case's name."""

    name: str
    folder: Path = field()

    def __post_init__(self) -> None:
        self._files: dict[str, list[Path]] = {}
        for path in pictures_in(self.folder):
            self._files.setdefault(tidied(path.stem), []).append(path)

    @property
    def recipe(self) -> dict[str, Any]:
        return {"folder": self.folder.resolve().name}

    def digest(self, case: Case) -> str:
        return digest(code_digest("evaluation/rows.py"), [file_digest(path) for path in self._found(case)])

    def paint(self, case: Case) -> Painted:
        found = self._found(case)
        if not found:
            raise PaintFlowError(f"The folder {self.folder.resolve().name} has no picture named {case.name}.")
        if len(found) > 1:
            raise PaintFlowError(f"It is unclear which is the result: {' or '.join(path.name for path in found)}.")
        canvas, result = case.read().canvas, images.read_picture(found[0], "result")
        # A tool that drops the colour profile has still worked on the canvas's own numbers.
        result.info = result.info or canvas.info
        result = images.in_profile(result, canvas.info.get("icc_profile"))
        if result.size == canvas.size:
            return Painted(result)
        size, wanted = ("{}x{}".format(*picture.size) for picture in (result, canvas))
        if abs(result.width * canvas.height / (result.height * canvas.width) - 1) > STRETCH:
            raise PaintFlowError(f"The result is {size}, which is not the shape of the {wanted} canvas.")
        return Painted(result.resize(canvas.size, Image.Resampling.LANCZOS), notes=(f"Scaled from {size}.",))

    def _found(self, case: Case) -> list[Path]:
        return self._files.get(case.name) or self._files.get(file_name(case.name), [])


def _commits(bundle: str) -> list[str]:
    """The commits on the hub that a bundle's files are from. It raises if they are not downloaded."""
    return [downloads.folder(repo).name for repo in downloads.BUNDLES[bundle].repos]


def model_rows(
    names: Sequence[str], settings: Settings, ablations: bool = False, sweep: str | None = None
) -> list[Row]:
    """A row for each model, or for each value of `sweep`, followed by its ablations.

    `brush` has no diffusion settings, so it gets no rows that differ only in those.
    """
    setting, values = _sweep(sweep) if sweep else ("", [])
    models = _models(names)
    if not any(model.weights for model in models) and (ablations or (sweep and CONTROLS[setting].diffusion)):
        what = "The ablations need" if ablations else f"A sweep of {setting.replace('_', ' ')} needs"
        raise PaintFlowError(f"{what} a diffusion model: add --model pretrained, or a weights folder.")
    if sweep and not models:
        raise PaintFlowError("A sweep needs a model: add --model.")
    rows: list[Row] = []
    for model in models:
        diffuses = bool(model.weights)
        own = [ModelRow(model.name, settings, model)]
        if sweep and (diffuses or not CONTROLS[setting].diffusion):
            label = f"{model.name}, {setting.replace('_', ' ')}"
            own = [ModelRow(f"{label} {text}", replace(settings, **{setting: value}), model) for text, value in values]
        for row in own:
            row.varies = None if row is own[0] else own[0].name
            rows.append(row)
            for part, weight in ABLATIONS.items() if ablations and diffuses else ():
                without: dict[str, Any] = {weight: 0.0}
                rows.append(ModelRow(f"{row.name} without {part}", replace(row.settings, **without), model, row.name))
    return rows


def _models(names: Sequence[str]) -> list[Model]:
    """Finds every model before any is loaded, so that a mistyped name does not end a run half way."""
    weights: dict[str, object] = {}
    for name in map(resolve, names):
        if name == "brush":
            weights[name] = None
        elif folder := diffusion.find(name):
            weights[str(folder.resolve())] = tree_digest(folder.resolve())
        else:
            weights[name] = _commits(name)
    short = [Path(source).name for source in weights]
    return [
        Model(name if short.count(name) == 1 else source, partial(PaintFlow.load, source), weights[source])
        for name, source in zip(short, weights, strict=True)
    ]


def _sweep(text: str) -> tuple[str, list[tuple[str, Any]]]:
    """The setting in "guidance=1,3,7.5", and each value as written and as meant."""
    setting, _, listed = text.partition("=")
    setting = setting.strip().lstrip("-").replace("-", "_")
    words = list(dict.fromkeys(word.strip() for word in listed.split(",") if word.strip()))
    if setting not in CONTROLS or not words:
        raise PaintFlowError(
            f"--sweep takes a setting and its values, such as looseness=0,1; the settings are {', '.join(CONTROLS)}."
        )
    kind = CONTROLS[setting].kind
    try:
        return setting, [(word, TypeAdapter(kind).validate_strings(word)) for word in words]
    except ValidationError as error:
        raise PaintFlowError(f"{error.errors()[0]['input']!r} is not a value of {setting.replace('_', ' ')}.") from None


def baseline_row(control: str, steps: int | None = None) -> Row:
    """Stock IP-Adapter with the "scribble" or the "inpaint" ControlNet. Of our settings it takes the steps alone."""
    name = f"IP-Adapter + ControlNet {control}"

    def load() -> PaintFlow:
        from paintflow_core.diffusion.stock import Baseline

        return PaintFlow(name, Baseline.load(control))

    weights = control, _commits("pretrained"), control == "inpaint" and _commits("baseline")
    return ModelRow(name, Settings(steps=steps), Model(name, load, weights))


def folder_row(text: str) -> Row:
    """From "MagicQuill=results/quill", or from a folder alone, which gives the row its name."""
    name, _, folder = text.partition("=")
    if Path(text).is_dir() or not folder:
        return FolderRow(Path(text).resolve().name, Path(text))
    return FolderRow(name.strip() or Path(folder).resolve().name, Path(folder).expanduser())
