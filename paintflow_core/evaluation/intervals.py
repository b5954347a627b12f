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


def written(summary: dict[str, Any], digits: int, signed: bool = False, cases: int = 0) -> tuple[str, str]:
    """The mean as text, and what goes after it: its reach, and its count if that is fewer than `cases`."""
    value, interval, after = summary["value"], summary["interval"], []
    if interval and any(interval):
        after.append(f"± {number((interval[1] - interval[0]) / 2, digits)}")
    if summary["count"] < cases:
        after.append(f"({summary['count']} of {cases} cases)")
    return number(value, digits, signed), " ".join(after)


def number(value: float, digits: int, signed: bool = False) -> str:
    """Only an exact 0 is written as 0: anything too small for `digits` keeps its first figure."""
    if value == 0:
        return "0"
    if abs(value) < 10**-digits:
        return np.format_float_positional(value, 1, unique=False, fractional=False, trim="-", sign=signed)
    return f"{value:{'+' * signed}.{digits}f}"
