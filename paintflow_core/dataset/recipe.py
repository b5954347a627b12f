"""Everything that decides a dataset's samples. The same recipe and pictures give the same shards."""

import hashlib
from dataclasses import dataclass
from typing import Literal

Detector = Literal["grounding-dino", "detr", "none"]


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's."""

    train: int = 50_000
    test: int = 3_000
    background_share: float = 0.2
    size: int = 512
    seed: int = 0
    variations: int = 1  # times that a picture may be used, each with its own crop or placement, manner and masks
    shard_size: int = 100
    max_nsfw: float = 0.5
    pidinet: str | None = None  # its checkpoint; without one the edges are Canny's
    llm_url: str | None = None  # without one, rules find the subjects
    llm_model: str = "deepseek-flash"
    detector: Detector = "grounding-dino"
    detector_weights: str | None = None  # a folder or repository in place of the published one


def seed_of(*parts: object) -> int:
    """A seed that depends on its parts alone: not on the process, the machine or the order of work."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=4).digest())
