"""Table 2: people rank each case's results without knowing whose they are.

A study keeps its own copies of the pictures, named by number, so that a later evaluation in the same folder cannot
change what was ranked. Each answer is a file of its own, so that participants never write to the same one.
"""

from __future__ import annotations

import json
import random
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from scipy.stats import rankdata

from paintflow_core import images
from paintflow_core.errors import PaintFlowError
from paintflow_core.evaluation import previews
from paintflow_core.evaluation.intervals import summarise_groups, written
from paintflow_core.evaluation.ledger import digest, file_digest
from paintflow_core.folders import make_folder, replacing
from paintflow_core.geometry import Box

VERSION = 1
CASES = 50  # as in the paper
CRITERIA = {
    "semantics": "does it show what the words, the reference and the sketch ask for?",
    "style": "does it look painted by the same hand as the rest?",
    "quality": "is it a good picture, free of seams and faults?",
}


@dataclass(frozen=True)
class Study:
    folder: Path
    rows: list[str]
    cases: list[dict[str, Any]]  # each with its `name`, its `prompt` and whether it has a `reference`
    count: int  # the most cases that were asked for
    secret: str  # seeds the shuffles, so that a participant cannot work them out
    made_from: str  # a digest of the pictures that it copied

    @classmethod
    def open(cls, run: Path) -> Study:
        path = run / "study" / "plan.json"
        plan = _read(path, f"{path} does not exist: `paintflow study` makes it when a study begins.")
        return cls(run / "study", plan["rows"], plan["cases"], plan["count"], plan["secret"], plan["made_from"])

    def picture(self, case: int, part: str | int, whole: bool = False) -> Path:
        """`part` is a row's number, "marks" or "reference"."""
        return self.folder / "pictures" / f"{case}-{part}{'-whole' * whole}.jpg"

    def remaining(self, participant: str) -> list[int]:
        """The cases that the participant has yet to rank, in their own order."""
        order = self._shuffled(len(self.cases), participant)
        return [case for case in order if not self._answer_file(participant, case).exists()]

    def shown(self, participant: str, case: int) -> list[int]:
        """The rows' numbers, from left to right."""
        return self._shuffled(len(self.rows), f"{participant} {case}")

    def answer(self, participant: str, case: int, places: dict[str, list[int]]) -> None:
        """`places` ranks the pictures as they were shown, for each criterion. Ties share the mean of their ranks."""
        names = [self.rows[row] for row in self.shown(participant, case)]
        ranks = {name: dict(zip(names, rankdata(places[name]).tolist(), strict=True)) for name in CRITERIA}
        answer = {"participant": participant, "case": self.cases[case]["name"], "shown": names, "ranks": ranks}
        _write(self._answer_file(participant, case), answer)

    def answer_files(self) -> list[Path]:
        return sorted((self.folder / "answers").glob("[!.]*.json"))

    def tally(self) -> dict[str, Any]:
        """Each row's mean rank for each criterion, with an interval over the participants."""
        given: dict[str, list[dict[str, dict[str, float]]]] = {}
        for answer in map(_read, self.answer_files()):
            given.setdefault(answer["participant"], []).append(answer["ranks"])
        means = {
            row: {
                name: summarise_groups([[ranks[name][row] for ranks in answers] for answers in given.values()])
                for name in CRITERIA
            }
            for row in self.rows
        }
        return {"participants": len(given), "rankings": sum(map(len, given.values())), "mean_ranks": means}

    def _shuffled(self, count: int, seed: str) -> list[int]:
        return random.Random(f"{self.secret} {seed}").sample(range(count), count)

    def _answer_file(self, participant: str, case: int) -> Path:
        if not is_participant(participant):
            raise PaintFlowError(f"{participant!r} is not a participant's code.")
        return self.folder / "answers" / f"{participant}-{case}.json"


def new_participant() -> str:
    return secrets.token_hex(6)


def is_participant(code: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{12}", code))


def tally_table(tally: dict[str, Any]) -> tuple[str, list[list[str]]]:
    """A sentence on what was counted, and Table 2 with its headings first. There is no table before an answer."""
    if not tally["rankings"]:
        return "Nobody has ranked a case yet.", []
    counted = (
        f"Mean ranks ± 95% intervals; 1 is best. Participants: {tally['participants']}; rankings: {tally['rankings']}."
    )
    rows = [
        [row, *(" ".join(written(means[name], 2)).strip() for name in CRITERIA)]
        for row, means in tally["mean_ranks"].items()
    ]
    return counted, [["Row", *(f"{name.capitalize()} ↓" for name in CRITERIA)], *rows]


def save_tally(study: Study) -> dict[str, Any]:
    tally = study.tally()
    _write(study.folder / "tally.json", tally)
    return tally


def begin(
    run: Path, rows: Sequence[str] = (), count: int | None = None, advance: Callable[[float], None] = lambda done: None
) -> Study:
    """The study of the evaluation in `run`. Once anyone has answered, it stays as it began."""
    folder = run / "study"
    begun = Study.open(run) if (folder / "plan.json").exists() or (folder / "answers").exists() else None
    if begun and begun.answer_files():
        if (rows and set(rows) != set(begun.rows)) or (count and count != begun.count):
            raise PaintFlowError(f"{begun.folder} holds answers on other rows or cases: move it away to begin anew.")
        return begun

    report = _read(run / "report.json", f"{run} holds no report.json: give the --out folder of `paintflow evaluate`.")
    results = {
        row["name"]: {case: outcome for case, outcome in row["results"].items() if "error" not in outcome}
        for row in report["rows"]
    }
    for row in rows:
        if row not in results:
            raise PaintFlowError(f"The report has no row {row!r}; its rows are {', '.join(map(repr, results))}.")
    names = list(dict.fromkeys(rows)) or [row for row in results if results[row]]
    if len(names) < 2:
        raise PaintFlowError("A study needs the results of at least two rows to rank.")
    whole = [
        case for case in report["cases"] if "error" not in case and all(case["name"] in results[row] for row in names)
    ]
    if not whole:
        raise PaintFlowError("No case has a result in every one of these rows.")
    chosen = random.Random(0).sample(whole, min(len(whole), count or CASES))
    made_from = digest(names, count, chosen, [results[row][case["name"]]["digest"] for row in names for case in chosen])
    if begun and begun.made_from == made_from:
        return begun

    study = Study(folder, names, [], count or CASES, secrets.token_hex(16), made_from)
    (folder / "plan.json").unlink(missing_ok=True)  # it is written last, so that it never names other pictures
    for index, case in enumerate(chosen):
        advance(index / len(chosen))
        _copy_pictures(study, index, case, [results[row][case["name"]] for row in names])
        study.cases.append(
            {"name": case["name"], "prompt": case["prompt"], "reference": "reference" in case["previews"]}
        )
    _write(folder / "plan.json", {key: value for key, value in asdict(study).items() if key != "folder"})
    return study


def _copy_pictures(study: Study, index: int, case: dict[str, Any], outcomes: list[dict[str, Any]]) -> None:
    """All results are cropped, scaled and encoded alike, so that nothing in a file tells its maker."""
    run = study.folder.parent

    def copy(path: str, to: Path) -> None:
        _save(to, images.encode(images.read_picture(run / path), "JPEG"))

    copy(case["previews"]["close"], study.picture(index, "marks"))
    copy(case["previews"]["whole"], study.picture(index, "marks", whole=True))
    if "reference" in case["previews"]:
        copy(case["previews"]["reference"], study.picture(index, "reference"))
    for row, outcome in enumerate(outcomes):
        if file_digest(run / outcome["picture"]) != outcome["digest"]:
            raise PaintFlowError(f"{run / outcome['picture']} is not what the report scored: run the evaluation again.")
        result = images.read_picture(run / outcome["picture"])
        for whole, box in ((False, Box(*case["close_up"])), (True, None)):
            _save(study.picture(index, row, whole), images.encode(previews.view(result, box, 1024), "JPEG"))


def _read(path: Path, absent: str | None = None) -> dict[str, Any]:
    if absent and not path.is_file():
        raise PaintFlowError(absent)
    try:
        content = json.loads(path.read_bytes())
        newer = content["version"] > VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PaintFlowError(f"{path} is damaged and cannot be read.") from error
    if newer:
        raise PaintFlowError(f"{path} was written by a newer PaintFlow; update to read it.")
    return content


def _write(path: Path, content: dict[str, Any]) -> None:
    _save(path, json.dumps({"version": VERSION} | content, indent=1).encode())


def _save(path: Path, content: bytes) -> None:
    make_folder(path.parent)
    with replacing(path) as file:
        file.write(content)
