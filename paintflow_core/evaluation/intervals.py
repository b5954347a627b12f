"""Means, and how far to trust them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats


def summarise(values: Sequence[float]) -> dict[str, Any] | None:
    """The mean with its 95% Student's t interval. One value gives no interval, and none gives no mean."""
    if not values:
        return None
    mean = float(np.mean(values))
    interval = None
    if len(values) > 1:
        reach = float(stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / np.sqrt(len(values)))
        interval = [mean - reach, mean + reach]
    return {"value": mean, "interval": interval, "count": len(values)}


def summarise_groups(groups: Sequence[Sequence[float]]) -> dict[str, Any] | None:
    """The mean of all values, with an interval over the groups: one person's answers are not independent."""
    if not groups:
        return None
    mean, size = np.concatenate(groups).mean(), np.mean([len(group) for group in groups])
    return summarise([mean + (sum(group) - mean * len(group)) / size for group in groups])


def written(summary: dict[str, Any], digits: int, sign: str = "") -> tuple[str, str]:
    """The value and its "± reach" as text. Only an exact 0 is written as 0."""

    def number(value: float, sign: str = "") -> str:
        if value == 0:
            return "0"
        small = abs(value) < 10**-digits
        return np.format_float_positional(value, 1 if small else digits, False, not small, sign=bool(sign))

    interval = summary["interval"]
    reach = f"± {number((interval[1] - interval[0]) / 2)}" if interval and (summary["value"] or interval[1]) else ""
    return number(summary["value"], sign), reach
