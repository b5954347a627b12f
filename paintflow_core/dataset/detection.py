"""Algorithm 1, line 7: Grounded-SAM. A detector finds a box for each subject, and SAM cuts out what is in it."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from torchvision.ops import nms
from transformers import AutoImageProcessor, AutoModelForObjectDetection, AutoProcessor
from transformers import AutoModelForZeroShotObjectDetection as GroundedModel

from paintflow_core import downloads
from paintflow_core.dataset.pairs import Segment
from paintflow_core.dataset.recipe import Recipe
from paintflow_core.errors import PaintFlowError
from paintflow_core.layin import sam

MAX_SEGMENTS = 3  # for one picture, so that a crowd does not outweigh the rest of the dataset
SAME_THING = 0.6  # the overlap (IoU) from which two boxes count as one


class Detection(NamedTuple):
    subject: str
    box: list[float]
    score: float


@dataclass
class Detector(ABC):
    processor: Any
    model: Any

    @abstractmethod
    def __call__(self, photo: Image.Image, subjects: list[str]) -> list[Detection]: ...


class GroundingDino(Detector):
    """The paper's detector, which takes any phrase. The thresholds are Grounded-SAM's."""

    def __call__(self, photo: Image.Image, subjects: list[str]) -> list[Detection]:
        text = " ".join(f"{subject.replace('.', ' ')}." for subject in subjects)
        inputs = self.processor(images=photo, text=text, truncation=True, return_tensors="pt").to(self.model.device)
        (found,) = self.processor.post_process_grounded_object_detection(
            self.model(**inputs), inputs.input_ids, threshold=0.3, text_threshold=0.25, target_sizes=[photo.size[::-1]]
        )
        # A label is whichever tokens passed the threshold: a part of one subject, or parts of several.
        named = (max(subjects, key=lambda s: SequenceMatcher(None, s, label).ratio()) for label in found["text_labels"])
        return list(map(Detection, named, found["boxes"].tolist(), found["scores"].tolist()))


class Detr(Detector):
    """A lighter detector, for the subjects that are among COCO's 80 classes."""

    OTHER_NAMES = {  # noqa: RUF012
        "person": "man men woman women boy girl child children people lady king queen knight astronaut",
        "bird": "owl duck goose swan parrot toucan heron penguin chicken hen rooster eagle gull pelican kingfisher",
        "cat": "kitten",
        "dog": "puppy",
        "cow": "calf bull cattle",
        "sheep": "lamb",
        "horse": "pony foal",
        "boat": "ship sailboat",
        "cup": "mug",
    }

    def __call__(self, photo: Image.Image, subjects: list[str]) -> list[Detection]:
        named = {
            number: subject
            for number, label in self.model.config.id2label.items()
            for subject in reversed(subjects)
            if re.search(rf"\b({'|'.join([label, *self.OTHER_NAMES.get(label, '').split()])})(e?s)?$", subject)
        }
        if not named:
            return []
        outputs = self.model(**self.processor(images=photo, return_tensors="pt").to(self.model.device))
        (found,) = self.processor.post_process_object_detection(outputs, threshold=0.7, target_sizes=[photo.size[::-1]])
        every = zip(found["labels"].tolist(), found["boxes"].tolist(), found["scores"].tolist(), strict=True)
        return [Detection(named[label], box, score) for label, box, score in every if label in named]


DETECTORS = {
    "grounding-dino": (GroundingDino, AutoProcessor, GroundedModel, "IDEA-Research/grounding-dino-tiny"),
    "detr": (Detr, AutoImageProcessor, AutoModelForObjectDetection, "facebook/detr-resnet-50"),
}


def load_detector(recipe: Recipe, device: torch.device, download: bool) -> Detector:
    """The recipe's detector, once SAM is there too."""
    kind, processor, model, published = DETECTORS[recipe.detector]
    name = recipe.detector_weights or published
    try:
        detector = kind(
            processor.from_pretrained(name, local_files_only=not download),
            model.from_pretrained(name, local_files_only=not download, use_safetensors=True).to(device).eval(),
        )
    except (OSError, ValueError, SafetensorError) as error:
        remedy = (
            "check the name and the network, or try another --detector" if download else "add --download to fetch it"
        )
        raise PaintFlowError(f"Could not load the detector {name}: {remedy}.") from error
    if download:
        downloads.ensure("cutout")
    downloads.folder(downloads.SAM)  # says how to get it
    return detector


@torch.inference_mode()
def segment(detector: Detector, photo: np.ndarray, subjects: list[str]) -> list[Segment]:
    """The likeliest things that `subjects` name, the likeliest first."""
    picture = Image.fromarray(photo)
    if not (found := detector(picture, subjects)):
        return []
    kept = nms(torch.tensor([d.box for d in found]), torch.tensor([d.score for d in found]), SAME_THING)
    return [Segment(found[i].subject, sam.select(picture, box=found[i].box)) for i in kept[:MAX_SEGMENTS].tolist()]
