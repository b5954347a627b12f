"""The study's plan, shuffles and tally. tests/ui/test_study.py has its page."""

import json
from collections import Counter
from pathlib import Path

import pytest

from paintflow_core.errors import PaintFlowError
from paintflow_core.evaluation.study import CRITERIA, begin, new_participant
from tests.evaluation.pictures import evaluated, strokes


@pytest.fixture
def run(tmp_path):
    return evaluated(tmp_path)


def rank(study, participant, case, **places):
    shown = [places[study.rows[row]] for row in study.shown(participant, case)]
    study.answer(participant, case, dict.fromkeys(CRITERIA, shown))


def test_every_order_of_rows_and_cases_is_about_as_common(run):
    study, people = begin(run), [f"{number:012x}" for number in range(600)]
    for orders in (
        Counter(tuple(study.shown(person, 0)) for person in people),
        Counter(tuple(study.shown(people[0], case)) for case in range(600)),
        Counter(tuple(study.remaining(person)) for person in people),
    ):
        assert len(orders) == 6 and min(orders.values()) > 50


def test_the_tally_is_the_mean_rank_and_ties_share_their_places(run, paintflow, capsys):
    study, one, other = begin(run), new_participant(), new_participant()
    assert paintflow("study", run, "--tally") == 0
    assert capsys.readouterr().out == "Nobody has ranked a case yet.\n"

    rank(study, one, 0, crimson=3, lime=2, navy=1)
    rank(study, one, 0, crimson=1, lime=2, navy=3)  # from a second tab: it counts once
    rank(study, one, 1, crimson=1, lime=3, navy=2)
    rank(study, other, 1, crimson=1, lime=1, navy=2)
    assert study.remaining(one) == [2]
    assert paintflow("study", run, "--tally") == 0
    tally = json.loads((run / "study/tally.json").read_text())
    assert (tally["participants"], tally["rankings"]) == (2, 3)
    means = {row: ranks["style"]["value"] for row, ranks in tally["mean_ranks"].items()}
    assert means == pytest.approx({"crimson": 3.5 / 3, "lime": 6.5 / 3, "navy": 8 / 3})
    assert "| crimson | 1.17 ± " in capsys.readouterr().out


def test_a_study_with_answers_keeps_the_pictures_that_were_ranked(run, tmp_path):
    first = begin(run, ["navy", "lime"], 2)
    assert begin(run, ["navy", "lime"], 2) == first
    study = begin(run)
    assert (study.rows, len(study.cases)) == (["crimson", "lime", "navy"], 3)
    rank(study, new_participant(), 0, crimson=1, lime=2, navy=3)
    pictures = {path: path.read_bytes() for path in (run / "study/pictures").iterdir()}

    evaluated(tmp_path, ["lime", "gold"])
    assert begin(run) == study
    assert pictures == {path: path.read_bytes() for path in (run / "study/pictures").iterdir()}
    with pytest.raises(PaintFlowError, match="holds answers on other rows or cases"):
        begin(run, ["lime", "gold"])


def test_mistakes_are_named(run, paintflow):
    assert "holds no report.json" in paintflow("study", ".")
    assert "its rows are 'crimson', 'lime', 'navy'" in paintflow("study", run, "--row", "teal")
    assert "at least two rows" in paintflow("study", run, "--row", "lime", "--row", "lime")
    strokes(3).save(Path(run, "pictures/lime/two.png"))
    assert "two.png is not what the report scored" in paintflow("study", run)
    with pytest.raises(PaintFlowError, match="not a participant's code"):
        begin(run, ["crimson", "navy"]).remaining("../../elsewhere")
