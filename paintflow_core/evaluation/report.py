"""Table 1, as JSON and as one HTML file that needs nothing beside it."""

from __future__ import annotations

import base64
import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from paintflow_core import images
from paintflow_core.evaluation import previews
from paintflow_core.evaluation.intervals import number, summarise, written
from paintflow_core.evaluation.metrics import METRICS
from paintflow_core.evaluation.rows import Row
from paintflow_core.folders import replacing
from paintflow_core.geometry import Box

VERSION = 1
PICTURED = 50  # cases; the pictures of thousands would make a page that no browser opens
SIDE = 512

Tried = dict[str, dict[str, Any]]  # a row's outcomes, by case


def has_results(tried: Tried) -> bool:
    return any("error" not in outcome for outcome in tried.values())


def compared_cases(outcomes: dict[str, Tried]) -> list[str]:
    """The cases that every row finished, so that no row gains by failing on the hard ones.

    A row with no results at all takes no part, or it would leave the others with nothing.
    """
    taking_part = [tried for tried in outcomes.values() if has_results(tried)]
    names = taking_part[0] if taking_part else ()
    return [name for name in names if all("error" not in tried[name] for tried in taking_part)]


def describe_metrics(networks: dict[str, str], not_measured: dict[str, str]) -> dict[str, dict[str, Any]]:
    return {
        key: asdict(metric) | {"network": networks.get(key), "not_measured": not_measured.get(key)}
        for key, metric in METRICS.items()
    }


def describe_rows(
    rows: list[Row], outcomes: dict[str, Tried], compared: list[str], distances: dict[str, Any]
) -> list[dict[str, Any]]:
    """Each row's means, and its mean difference, case by case, from the row that it varies or else the first."""
    described = []
    for row in rows:
        base = row.varies or rows[0].name
        means, differences = {}, {}
        for key in METRICS:
            own, other = (_values(outcomes[name], key, compared) for name in (row.name, base))
            means[key] = summarise(list(own.values()))
            differences[key] = summarise([own[case] - other[case] for case in own if case in other])
        described.append(
            {
                "name": row.name,
                **row.recipe,
                "means": means | {"fid": distances.get(row.name)},
                "against": None if base == row.name else {"row": base, "differences": differences},
                "results": outcomes[row.name],
            }
        )
    return described


def _values(tried: Tried, key: str, compared: list[str]) -> dict[str, float]:
    found = {case: tried[case]["scores"].get(key) for case in compared if "error" not in tried[case]}
    return {case: value for case, value in found.items() if value is not None}


def not_measured_lines(reasons: dict[str, str]) -> list[str]:
    labels: dict[str, list[str]] = {}
    for key in METRICS:
        if reasons.get(key):
            labels.setdefault(reasons[key], []).append(METRICS[key].label)
    return [f"Not measured: {' and '.join(names)}. {reason}" for reason, names in labels.items()]


def heading(metric: dict[str, Any]) -> str:
    return f"{metric['label']} {'↑' if metric['higher_is_better'] else '↓'}"


def table(report: dict[str, Any]) -> list[list[str]]:
    """The means of the measured metrics as text, with the headings first."""
    shown = {key: metric for key, metric in report["metrics"].items() if not metric["not_measured"]}
    lines = [["Row", *map(heading, shown.values())]]
    for row in report["rows"]:
        means = ((row["means"][key], metric["digits"]) for key, metric in shown.items())
        lines.append(
            [
                row["name"],
                *(
                    " ".join(written(*mean, cases=len(report["compared"]))).strip() if mean[0] else "–"
                    for mean in means
                ),
            ]
        )
    return lines


def coverage(report: dict[str, Any]) -> str:
    """What the means are over, in a sentence."""
    count, total = len(report["compared"]), len(report["cases"])
    if count == total == 1:
        return "Scores of a single case, which gives no confidence interval."
    over = f"all {total} cases" if count == total else f"the {count} of {total} cases that every row finished"
    return f"Means over {over}, ± their 95% confidence intervals."


def failures(report: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Row, case and reason."""
    return [
        (row["name"], case, outcome["error"])
        for row in report["rows"]
        for case, outcome in row["results"].items()
        if "error" in outcome
    ]


def write(report: dict[str, Any], out: Path) -> None:
    with replacing(out / "report.json") as file:
        file.write(json.dumps(report, indent=1, allow_nan=False).encode())
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = templates.get_template("report.html").generate(
        report=report,
        measured={key: metric for key, metric in report["metrics"].items() if not metric["not_measured"]},
        coverage=coverage(report),
        failures=failures(report),
        pictured=report["cases"][:PICTURED],
        views=partial(_views, out),
        heading=heading,
        written=written,
        number=number,
    )
    with replacing(out / "report.html") as file:
        file.writelines(part.encode(errors="replace") for part in page)


def _views(out: Path, path: str, *boxes: list[int] | None) -> list[str]:
    """Each box of a picture as a data URL."""
    picture = images.read_picture(out / path)
    return [_data_url(previews.view(picture, Box(*box) if box else None, SIDE)) for box in boxes]


def _data_url(view: Image.Image) -> str:
    small = max(view.size) <= SIDE // 2  # the browser enlarges these, and would enlarge JPEG's blocks too
    file = images.encode(view) if small else images.encode(view, "JPEG", quality=80, subsampling=2)
    return f"data:image/{'png' if small else 'jpeg'};base64,{base64.b64encode(file).decode()}"
