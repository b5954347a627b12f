"""A manner of painting as a handful of numbers, and the named ones."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace

MANNER_PIXEL = 1.7  # in pixels of a painting of the usual size


@dataclass(frozen=True)
class Manner:
    """Lengths are in the manner's pixels, and colour differences in CIELAB units."""

    brush: float = 4.5  # half the width of the brush that does most of the work
    length: float = 4.0  # of a stroke, in widths of its brush
    handling: float = 0.4  # how much of the largest brush's work it goes over, even where that is right
    finish: float = 0.75  # how far small brushes go on correcting the large ones
    broken: float = 2.3  # how much neighbouring strokes differ in lightness
    hues: float = 1.6  # and in hue
    swirl: float = 0.0  # how much strokes curl where no edge leads them
    scatter: float = 0.12  # how far strokes stray from their course, in radians
    wet: float = 0.45  # how much of the paint below a stroke drags along
    dry: float = 0.5  # how soon a stroke runs out of paint
    soft: float = 0.0  # the share of a stroke's width that is feathered
    modelling: float = 0.35  # how much a stroke's colour follows the subject along its way
    impasto: float = 0.9  # the paint's thickness
    weave: float = 0.7  # how much canvas shows through thin paint
    chroma: float = 1.04  # of the paint, against the subject's

    def towards(self, other: Manner, share: float) -> Manner:
        return Manner(*(a + share * (b - a) for a, b in zip(astuple(self), astuple(other), strict=True)))

    def loosened(self, looseness: float) -> Manner:
        """As it is at a looseness of 0.5; twice as careful at 0, and twice as free at 1."""
        free = 2 ** (2 * looseness - 1)
        return replace(self, finish=self.finish / free, broken=self.broken * free, hues=self.hues * free)


NAMED = {
    "classic": Manner(),
    "impasto": Manner(
        brush=6.5, length=3.2, handling=0.5, finish=0.45, broken=3.0, hues=2.2, scatter=0.2,
        wet=0.7, dry=0.35, modelling=0.15, impasto=1.8, weave=0.3, chroma=1.1,
    ),
    "impressionist": Manner(
        brush=3.6, length=2.4, handling=0.9, finish=0.45, broken=3.8, hues=5.5, scatter=0.3,
        wet=0.25, dry=0.8, modelling=0.1, impasto=0.8, weave=0.9, chroma=1.12,
    ),
    "expressionist": Manner(
        brush=3.1, length=6.5, handling=1.0, finish=0.45, broken=6.5, hues=5.5, swirl=1.0, scatter=0.05,
        wet=0.3, dry=0.3, modelling=0.1, impasto=1.1, weave=0.4, chroma=1.25,
    ),
    "glazed": Manner(
        brush=5.0, length=4.5, handling=0.1, finish=1.5, broken=0.6, hues=0.6, scatter=0.06,
        wet=0.5, dry=0.2, soft=0.6, modelling=0.8, impasto=0.25, weave=0.8, chroma=1.0,
    ),
}  # fmt: skip
