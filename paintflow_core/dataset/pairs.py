"""Algorithm 1, lines 4 to 12: one photograph and its segments become training pairs."""

from typing import Literal, NamedTuple

import numpy as np

from paintflow_core.brush import stylize
from paintflow_core.dataset import edges, masks
from paintflow_core.dataset.recipe import seed_of
from paintflow_core.dataset.scenes import Scene
from paintflow_core.dataset.shards import Sample
from paintflow_core.dataset.sources import Source
from paintflow_core.edit import MANNERS


class Segment(NamedTuple):
    subject: str
    pixels: np.ndarray  # bool


def make_pairs(
    source: Source, scene: Scene, segments: list[Segment], seed: int, strength: np.ndarray | None = None
) -> list[Sample]:
    """A foreground sample for each segment or, given none, one background sample.

    `strength` holds the photograph's edges, if a network has found them.
    """
    rng = np.random.default_rng(seed_of(seed, "pairs"))
    kind: Literal["foreground", "background"] = "foreground" if segments else "background"
    manner = MANNERS[rng.integers(len(MANNERS))]
    oil = np.asarray(stylize(scene.photo, manner=manner, seed=seed))
    lines = edges.binarise(edges.canny(scene.photo) if strength is None else strength, edges.THRESHOLDS[kind])

    samples = []
    for index, (subject, segment) in enumerate(segments or [Segment("", masks.background_crop(len(oil), rng))]):
        own_seed = seed_of(seed, source.name, kind, index)
        mask = masks.distort(segment, np.random.default_rng(own_seed))
        samples.append(
            Sample(
                id=f"{seed:08x}{own_seed:08x}",
                kind=kind,
                prompt=source.prompt,
                subject=subject,
                manner=manner,
                source=source.name,
                backdrop=scene.backdrop,
                seed=own_seed,
                photo=scene.photo,
                oil=oil,
                mask=mask,
                segment=segment,
                sketch=lines & mask,
            )
        )
    return samples
