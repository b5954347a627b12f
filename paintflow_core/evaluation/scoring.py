"""Which metrics can be measured here, and measuring them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from paintflow_core import images
from paintflow_core.diffusion.devices import best_device
from paintflow_core.errors import PaintFlowError
from paintflow_core.evaluation import metrics, networks
from paintflow_core.evaluation.cases import Advance, Case, Inputs
from paintflow_core.evaluation.choices import Choices
from paintflow_core.evaluation.ledger import Ledger, code_digest, digest, file_digest
from paintflow_core.evaluation.metrics import Scores

_LOADED_FOR = {"gram": ("gram",), "clip": ("clip_t", "clip_i"), "aesthetic": ("aesthetic",), "fid": ("fid",)}
_MEASURES: dict[str, Callable[..., Scores]] = {
    "gram": metrics.gram_scores,
    "clip": metrics.clip_scores,
    "aesthetic": metrics.aesthetic_scores,
}


@dataclass(frozen=True)
class Judge:
    """The networks that loaded, and by metric the reason why another did not."""

    loaded: dict[str, networks.Network]
    not_measured: dict[str, str]
    ledger: Ledger
    code: str

    @classmethod
    def load(cls, choices: Choices, with_fid: bool, ledger: Ledger) -> Judge:
        loaders: dict[str, Callable[[], networks.Network]] = {
            "gram": partial(networks.load_texture, choices.gram),
            "clip": partial(networks.load_clip, choices.clip, choices.download),
            "aesthetic": partial(networks.load_aesthetic, choices.aesthetic, choices.aesthetic_head, choices.download),
        }
        loaded, not_measured = {}, {}
        if with_fid:
            loaders["fid"] = partial(networks.load_inception, choices.inception)
        else:
            not_measured["fid"] = "There are no real paintings to compare with: give --real a folder of them."
        for role, load in loaders.items():
            try:
                loaded[role] = load()
            except PaintFlowError as error:
                not_measured |= dict.fromkeys(_LOADED_FOR[role], str(error))
        parts = (f"evaluation/{name}.py" for name in ("cases", "metrics", "networks"))
        return cls(loaded, not_measured, ledger, code_digest(*parts))

    @property
    def network_names(self) -> dict[str, str]:
        return {metric: network.name for role, network in self.loaded.items() for metric in _LOADED_FOR[role]}

    def take_device(self) -> None:
        """The networks wait in main memory until the models that paint have left the GPU."""
        for network in self.loaded.values():
            network.model.to(best_device().kind)

    def scores(self, case: Case, inputs: Callable[[], Inputs], path: Path, picture_digest: str) -> Scores:
        """Nothing is decoded if every score is in the ledger."""
        result = cache(partial(images.read_picture, path, "result"))
        measures: dict[str, Callable[..., Scores]] = {"pixels": metrics.pixel_scores}
        for role, network in self.loaded.items():
            if role in _MEASURES:
                measures[role + network.digest] = partial(_MEASURES[role], network)
        scores: Scores = {}
        for identity, measure in measures.items():
            key = digest(self.code, identity, case.digest, picture_digest)
            scores |= self.ledger.value(key, lambda measure=measure: measure(inputs(), result()))  # type: ignore[misc]
        for metric, value in scores.items():
            if value is not None and not math.isfinite(value):
                raise PaintFlowError(f"The network for {metrics.METRICS[metric].label} gave {value} for this result.")
        return scores

    def features(self, path: Path) -> np.ndarray:
        inception = self.loaded["fid"]
        assert isinstance(inception, networks.Inception)
        key = digest(self.code, inception.digest, file_digest(path))
        found = self.ledger.value(key, lambda: metrics.fid_features(inception, images.read_picture(path, "painting")))
        return np.array(found, np.float32)

    def fid(self, results: dict[str, list[Path]], real: list[Path], advance: Advance) -> tuple[dict, list[str]]:
        """Each row's FID, and warnings."""
        paintings, warnings = [], []
        for index, path in enumerate(real):
            advance(index / len(real), "Reading the real paintings")
            try:
                paintings.append(self.features(path))
            except PaintFlowError as error:
                warnings.append(f"FID leaves out one of the real paintings. {error}")
        count = min(map(len, results.values()), default=0)
        amounts = f"{count} results a row and {len(paintings)} real paintings"
        if min(count, len(paintings)) < 2:
            self.not_measured["fid"] = f"It needs at least two pictures on each side, and there are {amounts}."
            return {}, warnings
        if min(count, len(paintings)) < metrics.ENOUGH_FOR_FID:
            warnings.append(
                f"FID rests on {amounts}. With fewer than {metrics.ENOUGH_FOR_FID} of either it is too high and "
                "unsteady: compare it only between the rows of this report."
            )
        distances = {}
        for row, paths in results.items():
            features = []
            for index, path in enumerate(paths):
                advance(index / len(paths), f"FID of {row}")
                features.append(self.features(path))
            distances[row] = {"value": metrics.fid(features, paintings), "interval": None, "count": count}
        return distances, warnings
