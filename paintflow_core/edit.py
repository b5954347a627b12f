"""What the painter asks for. The page, the command and the evaluation all build the same `Edit`."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from paintflow_core.errors import PaintFlowError

if TYPE_CHECKING:
    from paintflow_core.geometry import Layer
    from paintflow_core.images import Picture

MANNERS = ("classic", "impasto", "impressionist", "expressionist", "glazed")
PRESETS = ("paper", "balanced", "fast")
MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Control:
    """How a setting is offered. The command's flags and the page's controls are both made from these."""

    label: str
    help: str
    kind: type
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] | None = None
    diffusion: bool = False  # read by the diffusion models alone

    def check(self, name: str, value: Any) -> None:
        if self.choices:
            fits, wanted = value in self.choices, f"one of {', '.join(self.choices)}"
        elif self.limits:
            low, high = self.limits
            fits = isinstance(value, Integral if self.kind is int else Real) and low <= float(value) <= high
            wanted = f"a {'whole ' if self.kind is int else ''}number from {low} to {high}"
        else:
            fits, wanted = isinstance(value, self.kind), f"a {self.kind.__name__}"
        if not fits:
            raise PaintFlowError(f"The {name.replace('_', ' ')} must be {wanted}, not {value!r}.")


def _setting(default: Any, label: str, help: str, kind: type, **options: Any) -> Any:
    return field(default=default, metadata={"control": Control(label, help, kind, **options)})


def _diffusion(label: str, help: str, kind: type, **options: Any) -> Any:
    return _setting(None, label, help, kind, diffusion=True, **options)


@dataclass(frozen=True)
class Settings:
    """How to paint. `None` leaves the choice to the canvas, the model or its preset."""

    looseness: float = _setting(
        0.5, "Looseness", "From 0, faithful to the reference, to 1, lost in the painting.", float, limits=(0, 1)
    )
    manner: str | None = _setting(
        None, "Manner", "Paint in a named manner in place of the canvas's own.", str, choices=MANNERS
    )
    whole_picture: bool = _setting(
        False, "Use the whole picture", "Paint the reference as a background, without cutting anything out.", bool
    )
    shadow: bool = _setting(True, "Cast a shadow", "Add a shadow where the subject stands on something.", bool)

    preset: str | None = _diffusion("Preset", "The sampler. Fewer steps trade quality for time.", str, choices=PRESETS)
    steps: int | None = _diffusion("Steps", "Denoising steps.", int, limits=(1, 200))
    guidance: float | None = _diffusion("Guidance", "Classifier-free guidance (Eq. 9).", float, limits=(1, 15))
    text_weight: float | None = _diffusion(
        "Text weight λ", "Weight of the prompt (Eq. 4). 0 switches text off.", float, limits=(0, 2)
    )
    reference_scale: float | None = _diffusion(
        "Reference scale", "Weight of the reference (Eq. 4). 0 switches it off.", float, limits=(0, 2)
    )
    sketch_scale: float | None = _diffusion(
        "Sketch scale", "How closely to follow the sketch. 0 switches it off.", float, limits=(0, 2)
    )
    style_strength: float | None = _diffusion(
        "Style strength", "AdaIN towards the canvas's style (Eq. 6-7). 0 switches it off.", float, limits=(0, 1)
    )
    strength: float | None = _diffusion(
        "Strength", "How much noise covers the lay-in at the start. 1 is pure noise.", float, limits=(0.05, 1)
    )
    brushwork: float | None = _diffusion(
        "Brushwork", "The canvas's own strokes over the model's result. 0 switches them off.", float, limits=(0, 1)
    )
    negative_prompt: str | None = _diffusion("Negative prompt", "What to steer away from.", str)

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if value is not None or setting.default is not None:
                CONTROLS[setting.name].check(setting.name, value)


CONTROLS: dict[str, Control] = {setting.name: setting.metadata["control"] for setting in fields(Settings)}
SEED = Control("Seed", "The same inputs and seed give the same picture.", int, limits=(0, MAX_SEED))


@dataclass(frozen=True, eq=False)
class Edit:
    """One turn of Algorithm 2. Every part is optional."""

    mask: Picture | Layer | None = None  # white, or opaque on transparency, means repaint
    sketch: Picture | Layer | None = None
    colours: Picture | Layer | None = None  # rough colour on transparency
    reference: Picture | None = None
    selection: Picture | tuple[int, int, int, int] | None = None  # the subject on the reference: a mask or a box
    prompt: str = ""
    seed: int = 0
    settings: Settings = field(default_factory=Settings)

    def __post_init__(self) -> None:
        SEED.check("seed", self.seed)
