"""Cases files as people write them, and a dataset's test split."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paintflow_core.dataset.shards import Sample, shard_path, write_shard
from paintflow_core.errors import PaintFlowError
from paintflow_core.evaluation.cases import read_cases, unpack_dataset
from paintflow_core.evaluation.ledger import file_name, open_ledger
from tests.evaluation.pictures import REGION, ball, mask, sketch, strokes, write_cases


@pytest.fixture
def file(tmp_path):
    return write_cases(tmp_path, ["étoile"], "un château")


def rewrite(file, **changes):
    file.write_text(json.dumps([json.loads(file.read_text())[0] | changes]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_gives_the_same_case(file, encoding):
    [clean] = read_cases(file)
    rewrite(file, canvas=".\\canvas0.png", subject="nowhere.png", colours="", selection=None)
    text = json.dumps(json.loads(file.read_text()), indent=1, ensure_ascii=False)
    file.write_text(text, encoding, newline="\r\n")
    [case] = read_cases(file)
    assert (case.name, case.prompt, case.digest) == ("étoile", "un château", clean.digest)


def test_accents_and_spaces_have_one_spelling(file):
    rewrite(file, name="e\u0301toile\u00a01", prompt=" un cha\u0302teau\n")
    assert [(case.name, case.prompt) for case in read_cases(file)] == [("étoile 1", "un château")]


def test_a_cases_own_seed_comes_before_the_runs(file):
    assert read_cases(file, seed=5)[0].seed == 5
    rewrite(file, seed=0, name=7)
    assert [(case.name, case.seed) for case in read_cases(file, seed=5)] == [("7", 0)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[{"name": "a",\n}]', "not valid JSON at line [12]"),
        ("[]", "must hold a list of cases"),
        ('{"name": "a"}', "must hold a list of cases"),
        ('[{"name": "a"}]', "Case 1 of .* has no canvas"),
        ('[{"name": "a", "Canvas": "mask.png"}]', "unknown key 'Canvas'"),
        ('[{"name": "a", "canvas": "mask.png", "promt": "x"}]', "unknown key 'promt'"),
        ('[{"name": "a", "canvas": "mask.png", "canvas": "ball.png"}]', "gives 'canvas' 2 times"),
        ('[{"name": "a", "canvas": "mask.png", "seed": -1}]', "has a wrong seed"),
        ('[{"name": "a", "canvas": "mask.png", "mask": "gone.png"}]', "names the mask .*gone.png, which does not"),
        ('[{"name": "a", "canvas": "mask.png"}, {"name": " a", "canvas": "ball.png"}]', "2 cases named 'a'"),
    ],
)
def test_a_mistake_is_named(file, text, said):
    file.write_text(text)
    with pytest.raises(PaintFlowError, match=said):
        read_cases(file)


@given(st.sets(st.text(max_size=300) | st.sampled_from(["dog", "Dog", "../dog", "nul", "dog.", "d o g"]), max_size=6))
def test_any_names_become_distinct_plain_file_names(names):
    files = {file_name(name) for name in names}
    assert len(files) == len(names)
    for name in files:
        assert name.isascii() and name.replace("-", "").replace("_", "").isalnum() and name == name.lower()
        assert name != "nul" and len(name) <= 64


def test_a_test_split_becomes_a_cases_file_without_the_answers(tmp_path):
    oil, photo = np.asarray(ball((255, 0, 0), strokes(0))), np.asarray(ball((0, 255, 0), strokes(1)))
    layers = np.asarray(mask()) > 0, np.asarray(ball("red"))[..., 3] > 0, np.asarray(sketch()) == 0
    (tmp_path / "data/test").mkdir(parents=True)
    samples = [
        Sample(id, "foreground", "a ball", "ball", "", "", "", 0, photo, oil, *layers) for id in ("a/1", "b", "c")
    ]
    write_shard(shard_path(tmp_path / "data", "test", 0), [sample.to_row() for sample in samples])

    with open_ledger(tmp_path / "out") as ledger:
        cases = read_cases(unpack_dataset(tmp_path / "data", tmp_path / "out/inputs", 2, ledger, lambda *_: None))
    assert [(case.name, case.prompt) for case in cases] == [("a/1", "a ball"), ("b", "a ball")]
    read = cases[0].read()
    assert read.mask.box == REGION
    assert np.array_equal(read.sketch.pixels, layers[2][read.sketch.box.slices])
    canvas = np.asarray(read.canvas).astype(int)
    assert np.abs(canvas - oil)[~layers[0]].mean() < 5  # the shards hold JPEGs
    assert canvas[layers[1]][:, 0].mean() < 170
    assert read.reference.getpixel((24, 28)) == pytest.approx((0, 255, 0, 255), abs=4)
