"""One evaluation: paint every case with every row, score the results, and write the report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from paintflow_core import images
from paintflow_core.diffusion.devices import best_device
from paintflow_core.errors import PaintFlowError
from paintflow_core.evaluation import previews, report
from paintflow_core.evaluation.cases import Advance, Case, Inputs, pictures_in, read_cases, unpack_dataset
from paintflow_core.evaluation.choices import Choices
from paintflow_core.evaluation.ledger import Ledger, digest, file_name, open_ledger
from paintflow_core.evaluation.rows import Row, Unloadable
from paintflow_core.evaluation.scoring import Judge

Outcome = dict[str, Any]  # one row's try at one case: its `picture`, `digest` and `scores`, or an `error`


def evaluate(
    source: Path,
    rows: list[Row],
    out: Path,
    *,
    choices: Choices,
    real: Path | None = None,
    seed: int = 0,
    limit: int | None = None,
    command: str = "",
    advance: Advance = lambda done, label: None,
    tell: Callable[[str], None] = lambda line: None,
) -> dict[str, Any]:
    """Writes report.json and report.html in `out`, and returns the first. What `out` already holds is reused."""
    name, count = Counter(row.name for row in rows).most_common(1)[0]
    if count > 1:
        raise PaintFlowError(f"{count} rows are named {name!r}: name a folder's row with --results NAME=FOLDER.")
    cases = [] if source.is_dir() else read_cases(source, seed, limit)
    paintings = pictures_in(real, deep=True) if real else []
    if real and len(paintings) < 2:
        raise PaintFlowError(f"FID needs at least two real paintings, and {real} holds {len(paintings)}.")
    for folder in (real, *(row.folder for row in rows)):
        if folder and folder.resolve().is_relative_to(out.resolve()):
            raise PaintFlowError(
                f"{folder} lies inside --out, where this run could overwrite it: choose another --out."
            )

    with open_ledger(out) as ledger:
        cases = cases or read_cases(unpack_dataset(source, out / "inputs", limit, ledger, advance), seed)
        advance(0, "Loading the metrics' networks")
        judge = Judge.load(choices, bool(real), ledger)
        for line in report.not_measured_lines(judge.not_measured):
            tell(line)
        outcomes = _paint(rows, cases, out, ledger, advance, tell)
        judge.take_device()
        described = _score(judge, cases, outcomes, out, advance)

        compared = report.compared_cases(outcomes)
        distances: dict[str, Any] = {}
        warnings: list[str] = []
        if "fid" in judge.loaded:
            results = {
                row: [out / tried[case]["picture"] for case in compared]
                for row, tried in outcomes.items()
                if report.has_results(tried)
            }
            distances, warnings = judge.fid(results, paintings, advance)

        advance(1, "Writing the report")
        summary = {
            "version": report.VERSION,
            "command": command,
            "source": source.resolve().name,
            "device": best_device().name,
            "metrics": report.describe_metrics(judge.network_names, judge.not_measured),
            "warnings": warnings,
            "compared": compared,
            "cases": described,
            "rows": report.describe_rows(rows, outcomes, compared, distances),
        }
        report.write(summary, out)
        return summary


def _paint(
    rows: list[Row], cases: list[Case], out: Path, ledger: Ledger, advance: Advance, tell: Callable[[str], None]
) -> dict[str, dict[str, Outcome]]:
    outcomes: dict[str, dict[str, Outcome]] = {}
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        tried = outcomes[row.name] = {}
        fresh: list[str] = []
        for index, case in enumerate(cases):
            done = (len(outcomes) - 1 + index / len(cases)) / len(rows)
            advance(done, f"Painting {row.name}: case {index + 1} of {len(cases)}")
            picture = f"pictures/{file_name(row.name)}/{file_name(case.name)}.png"
            with _noting_failure(tried.setdefault(case.name, {})) as outcome:
                key = digest(row.digest(case), case.digest)
                outcome |= ledger.file(key, out / picture, partial(_make, row, case, fresh)) | {"picture": picture}
        failed = sum("error" in outcome for outcome in tried.values())
        tell(f"{row.name}: {len(fresh)} new, {len(cases) - len(fresh) - failed} kept from before, {failed} missing.")
        if not (following and following.model is row.model):
            row.release()
    return outcomes


def _make(row: Row, case: Case, fresh: list[str], path: Path) -> dict[str, Any]:
    painted = row.paint(case)
    images.save(painted.picture, path)
    fresh.append(case.name)
    return {"notes": list(painted.notes), "scores": {"seconds": painted.seconds}}


def _score(
    judge: Judge, cases: list[Case], outcomes: dict[str, dict[str, Outcome]], out: Path, advance: Advance
) -> list[dict[str, Any]]:
    """Adds the scores to `outcomes`, and returns the cases as the report describes them."""
    described = []
    for index, case in enumerate(cases):
        advance(index / len(cases), f"Scoring case {index + 1} of {len(cases)}")
        inputs: Callable[[], Inputs] = cache(case.read)
        with _noting_failure({"name": case.name, "prompt": case.prompt, "seed": case.seed}) as description:
            description |= previews.save(case, inputs, out, judge.ledger)
        described.append(description)
        for outcome in (tried[case.name] for tried in outcomes.values() if "error" not in tried[case.name]):
            with _noting_failure(outcome):
                outcome["scores"] |= judge.scores(case, inputs, out / outcome["picture"], outcome["digest"])
    return described


@contextmanager
def _noting_failure(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One bad case must not end a run of hours. It is reported, and tried again on the next run."""
    try:
        yield record
    except Unloadable:
        raise
    except PaintFlowError as error:
        record["error"] = str(error)
    except Exception as error:
        record["error"] = f"{type(error).__name__}: {error}"
