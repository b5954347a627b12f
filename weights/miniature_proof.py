"""Does a trained model follow its conditions? Paints held-out samples from pure noise, with no brush stage.

    python weights/miniature_proof.py WEIGHTS DATASET --out FOLDER [--base BASE] [--count 64]

The mask is the subject's box, so only the sketch can tell the outline. The reference is the mirrored photograph,
not the answer's pixels. The prompt names a colour chosen in turn, whatever the subject's own was.
It draws two sheets: the first held-out samples, and plain shapes of our own that the model has never seen.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from miniature_sources import COLOURS
from PIL import Image, ImageOps
from skimage import data

from paintflow_core import Edit, diffusion, images
from paintflow_core.dataset.pairs import Segment, make_pairs
from paintflow_core.dataset.scenes import Scene
from paintflow_core.dataset.shards import Sample, Split
from paintflow_core.dataset.sheet import grid, hole
from paintflow_core.dataset.sources import Source
from paintflow_core.diffusion.memory import Place
from paintflow_core.diffusion.model import Model
from paintflow_core.edit import Settings
from paintflow_core.geometry import Box
from paintflow_core.pixels import to_lab
from paintflow_core.stages import Region, unreported
from paintflow_core.training.base import load_base
from paintflow_core.training.views import outline


class Case(NamedTuple):
    sample: Sample
    mask: np.ndarray
    sketch: np.ndarray
    reference: Image.Image
    colour: str
    other_sketch: np.ndarray  # the next case's, stretched to this subject's box
    other_reference: Image.Image


def held_out(dataset: Path, count: int) -> list[Sample]:
    """Subjects with some bulk, going round the test split's cut-outs so that each is used about as often."""
    families: dict[str, list[Sample]] = {}
    for sample in Split(dataset, "test"):
        if sample.kind == "foreground" and sample.segment.mean() > 0.1:
            families.setdefault(sample.source.rpartition("/")[0], []).append(sample)
    return [family[turn] for turn in range(count) for family in families.values() if turn < len(family)][:count]


def drawn(size: int) -> list[Sample]:
    """A star, a triangle, a cross and so on, over crops of scikit-image's public-domain photographs."""
    grounds = data.rocket(), data.coffee()[:, 420:], data.chelsea(), data.rocket()[:, 380:]
    shapes = [[1, 0.5] * 5, [1] * 3, [1] * 24, [1, 0.4] * 4, [1, 0.55] * 2, [1, 1, 0.45] * 3]  # each corner's radius
    samples = []
    colours = "yellow", "green", "blue", "white", "red", "purple"
    for seed, (radii, colour) in enumerate(zip(shapes, colours, strict=True)):
        angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
        corners = size * (0.5 + 0.36 * np.array(radii) * [np.sin(angles), -np.cos(angles)])
        segment = cv2.fillPoly(np.zeros((size, size), np.uint8), [np.int32(corners.T)], 1) > 0
        photo = np.array(ImageOps.fit(Image.fromarray(grounds[seed % len(grounds)]), (size, size)))
        photo[segment] = COLOURS[colour]
        samples += make_pairs(Source("", "", "", Path()), Scene(photo), [Segment("", segment)], seed)
    return samples


def as_cases(samples: list[Sample]) -> list[Case]:
    references = [ImageOps.mirror(sample.reference("photo")) for sample in samples]
    cases = []
    for index, sample in enumerate(samples):
        other, box = (index + 1) % len(samples), Box.around(sample.segment)
        mask, shape = np.zeros_like(sample.mask), np.zeros_like(sample.mask)
        mask[Box.around(sample.mask).slices] = True
        shape[box.slices] = np.asarray(samples[other].reference().getchannel("A").resize(box.size)) > 127
        colour = list(COLOURS)[index % len(COLOURS)]
        cases.append(
            Case(sample, mask, outline(sample.segment), references[index], colour, outline(shape), references[other])
        )
    return cases


def paint(
    model: Model,
    case: Case,
    seed: int,
    sketch: np.ndarray,
    reference: Image.Image | None,
    prompt: str = "",
    **settings: float,
) -> np.ndarray:
    size = case.mask.shape
    canvas = hole(case.sample.oil, case.mask)
    region = Region(Box(0, 0, *size), size, canvas, np.ones(size, bool), case.mask, sketch, None)
    edit = Edit(prompt=prompt, seed=seed, settings=Settings(**{"style_strength": 0, **settings}))
    return model.paint(region, edit, reference, None, unreported)


def on_outline(case: Case, picture: np.ndarray) -> float:
    """How many times steeper the colour changes under the sketch than in the mask as a whole. Chance is 1."""
    slopes = np.gradient(cv2.GaussianBlur(to_lab(picture), (0, 0), 1.5), axis=(0, 1))
    steepness = np.sqrt(np.square(slopes).sum(axis=(0, 3)))
    return float(steepness[case.sketch].mean() / steepness[case.mask].mean())


def off_reference(case: Case, picture: np.ndarray) -> float:
    """ΔE between the mean colours of the subject and of its reference."""
    return _apart(picture[case.sample.segment], case.sample.photo[case.sample.segment])


def off_canvas(case: Case, picture: np.ndarray) -> float:
    """ΔE between the mean colours of the subject and of the canvas round it."""
    return _apart(picture[case.sample.segment], case.sample.oil[~case.mask])


def off_brushwork(case: Case, picture: np.ndarray) -> float:
    """How far the strength of the subject's texture is from that of the true painting, in octaves."""
    inside = cv2.erode(case.sample.segment.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    strengths = []
    for values in (to_lab(picture), to_lab(case.sample.oil)):
        bands = -np.diff([values, *(cv2.GaussianBlur(values, (0, 0), sigma) for sigma in (1, 2, 4))], axis=0)
        strengths.append(np.log2(np.abs(bands[:, inside]).mean(axis=1) + 0.05))
    return float(np.abs(strengths[0] - strengths[1]).mean())


def named_colour(case: Case, picture: np.ndarray) -> float:
    """100 if, of the eight colours, the subject's is nearest to the one in the prompt."""
    nearest = min(COLOURS, key=lambda name: _apart(picture[case.sample.segment], np.array([COLOURS[name]])))
    return 100.0 * (nearest == case.colour)


def _apart(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.linalg.norm(to_lab(first[None])[0].mean(axis=0) - to_lab(second[None])[0].mean(axis=0)))


def untrained(base: Path) -> Model:
    """The base as it was before the paper's stage: it knows text, and neither sketch nor reference."""
    place, networks = Place.choose(), load_base(str(base), queries=16)
    for projection in networks.denoiser.reference_values:
        projection.weight.data.zero_()
    return Model(networks, place)


def trials(model: Model, base: Model | None, case: Case, seed: int) -> dict[str, np.ndarray]:
    thing = case.sample.subject.split()[-1] if case.sample.subject else "thing"
    prompt, other_prompt = (
        f"{colour} {thing}" for colour in (case.colour, np.random.default_rng(seed).choice(list(COLOURS)))
    )
    own = model, case, seed, case.sketch
    return {
        "true painting": case.sample.oil,
        "own inputs": paint(*own, case.reference),
        "shuffled sketch": paint(model, case, seed, case.other_sketch, case.reference),
        "shuffled reference": paint(*own, case.other_reference),
        "AdaIN 0.3": paint(*own, case.reference, style_strength=0.3),
        "AdaIN 1": paint(*own, case.reference, style_strength=1),
        "prompt and reference": paint(*own, case.reference, prompt),
        "prompt alone": paint(*own, None, prompt),
        "shuffled prompt": paint(*own, None, other_prompt),
        **({"prompt, before training": paint(base, *own[1:], None, prompt)} if base else {}),
    }


def sheet(cases: list[Case], painted: list[dict[str, np.ndarray]]) -> Image.Image:
    shown = [name for name in painted[0] if name not in ("true painting", "shuffled prompt", "prompt and reference")]
    rows = [
        (
            f"prompt's colour: {case.colour}",
            [np.where(case.sketch[..., None], np.uint8(255), hole(case.sample.oil, case.mask)), case.reference]
            + [row[name] for name in shown],
        )
        for case, row in zip(cases[:8], painted, strict=False)
    ]
    return grid(["mask and sketch", "reference", *shown], rows, tile=144)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("weights")
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for the two sheets")
    parser.add_argument("--base", type=Path, help="also try the prompts on the model that training began from")
    parser.add_argument("--count", type=int, default=64)
    options = parser.parse_args()

    model, base = diffusion.load(options.weights), options.base and untrained(options.base)
    cases = as_cases(held_out(options.dataset, options.count))
    painted = [trials(model, base, case, seed) for seed, case in enumerate(cases)]

    measures = on_outline, off_reference, off_canvas, off_brushwork, named_colour
    figures: dict[str, dict[str, list[float]]] = {}
    print(f"{len(cases)} samples; means ± 95% intervals\n{'':24}" + "".join(f"{m.__name__:>16}" for m in measures))
    for name in painted[0]:
        scores = np.array([[m(case, row[name]) for m in measures] for case, row in zip(cases, painted, strict=True)])
        pairs = np.transpose([scores.mean(axis=0), 1.96 * scores.std(axis=0, ddof=1) / len(scores) ** 0.5]).round(2)
        figures[name] = dict(zip((measure.__name__ for measure in measures), pairs.tolist(), strict=True))
        print(f"{name:24}" + "".join(f"{f'{mean:.2f} ± {margin:.2f}':>16}" for mean, margin in pairs))
    print(json.dumps(figures))

    options.out.mkdir(parents=True, exist_ok=True)
    images.save(sheet(cases, painted), options.out / "held-out.png")
    cases = as_cases(drawn(model.networks.size))
    images.save(sheet(cases, [trials(model, base, c, seed) for seed, c in enumerate(cases)]), options.out / "proof.png")


if __name__ == "__main__":
    main()
