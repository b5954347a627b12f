"""What a painter would finish with a small brush: faces, eyes and other small, telling marks."""

from __future__ import annotations

import numpy as np

from paintflow_core.brush.fields import blur, magnitude, ramp, structure


def find_focus(colour: np.ndarray, unit: float) -> np.ndarray:
    """From 0 to 1 for each pixel of a CIELAB picture."""
    lightness, a, b = (blur(colour[..., c], 0.8 * unit) for c in range(3))
    tensor = structure(lightness, 2 * unit)
    corners = np.sqrt(np.maximum(tensor[..., 2] - magnitude(tensor[..., :2]), 0)) * unit
    # An eye stands alone in a calm face; a leaf among leaves does not.
    marks = ramp(corners / (blur(corners, 14 * unit) + 1.0), 1.0, 1.9)
    hue, chroma = np.arctan2(b, a), np.hypot(a, b)
    skin = ramp(hue, 0.3, 0.55) * ramp(hue, 1.4, 1.2) * ramp(chroma, 6, 11) * ramp(chroma, 44, 34)
    features = ramp(blur(skin, 6 * unit), 0.3, 0.6) * ramp(blur(corners, 6 * unit), 0.6, 1.6)
    return np.clip(np.maximum(1.6 * blur(marks, 2 * unit), features), 0, 1)
