"""The metrics' networks by name. Apart from their loaders, so that `--help` can show them without importing torch."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Choices:
    gram: str = "resnet50.a1_in1k"
    clip: str = "ViT-H-14:laion2b_s32b_b79k"
    aesthetic: str = "ViT-L-14-quickgelu:openai"  # the embedding that the head was trained on
    aesthetic_head: Path | None = None
    inception: Path | None = None
    download: bool = False  # may the two CLIP networks, of some gigabytes, be fetched?
