"""A training run's settings, read from TOML. An unknown key or a wrong type stops the run before it starts."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from paintflow_core.errors import PaintFlowError
from paintflow_core.folders import read_text

CONFIGS = Path(__file__).parent / "configs"

Count = Annotated[int, Field(ge=1)]
Chance = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    # The model
    base: Annotated[str, Field(min_length=1)]  # "pretrained", or a folder in its layout with an image_encoder/
    queries: Count = 16

    # The optimiser
    epochs: Positive = 50
    batch_size: Count = 32  # of one step, over all processes
    learning_rate: Positive = 1e-5
    new_learning_rate: Positive = 1e-4  # for what the base lacks: the extractor, W_ref, and the widened input layer
    warmup_steps: Annotated[int, Field(ge=0)] = 500
    weight_decay: Chance = 0.01
    max_gradient_norm: Positive = 1
    ema_decay: Chance = 0.9999
    noise_emphasis: Chance = 0  # steps are drawn in proportion to ᾱ_t to the minus this; 0 is uniformly
    seed: Annotated[int, Field(ge=0)] = 0

    # What the model is shown
    context: Literal["oil", "photo"] = "oil"  # round the mask
    photo_reference: Chance = 0.5
    loose_mask: Chance = 0.5
    outline_sketch: Chance = 0.3
    drop_reference: Chance = 0.1
    drop_sketch: Chance = 0.1
    cached_views: Annotated[int, Field(ge=0)] = 0  # encode this many views of each sample once, and keep them

    # The machine. These may change when a run is resumed.
    device_batch_size: Count = 4  # at most; gradients accumulate to make up `batch_size`
    precision: Literal["no", "fp16", "bf16"] = "bf16"
    gradient_checkpointing: bool = True
    workers: Annotated[int, Field(ge=0)] = 4
    log_every: Count = 50
    sample_every: Count = 1000
    save_every: Count = 1000

    def course(self) -> dict[str, object]:
        """The settings that decide the result, less `epochs`, which a resumed run may raise."""
        names = list(Config.model_fields)
        return self.model_dump(include=set(names[: names.index("device_batch_size")]) - {"epochs"})


def read_config(name: str) -> Config:
    """One of the configs that come with PaintFlow, or a file. A file's `base` is relative to that file."""
    shipped = {path.stem: path for path in CONFIGS.glob("*.toml")}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise PaintFlowError(f"There is no config {name}: give a TOML file or one of {', '.join(sorted(shipped))}.")
    try:
        config = Config(**tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise PaintFlowError(f"{path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        if fault["type"] == "missing":
            raise PaintFlowError(f'{path} must say what to start from, such as base = "pretrained".') from error
        if fault["type"] != "extra_forbidden":
            wanted = fault["msg"].removeprefix("Input ")
            raise PaintFlowError(f"In {path}, {key} {wanted}, not {fault['input']!r}.") from error
        hint = "".join(f": did you mean {near}" for near in difflib.get_close_matches(key, Config.model_fields, 1))
        raise PaintFlowError(f"{path} has the unknown setting {key}{hint}{'?' if hint else '.'}") from error
    if config.base == "pretrained" or name in shipped:
        return config
    return config.model_copy(update={"base": str((path.parent / Path(config.base).expanduser()).resolve())})
