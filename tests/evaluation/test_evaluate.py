"""`paintflow evaluate`, from the command to its report."""

import json
import re
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from PIL import Image, ImageCms
from safetensors.torch import load_file, save_file

from paintflow_core import Edit, PaintFlow, Settings
from paintflow_core.diffusion.networks import save_folder
from paintflow_core.evaluation import rows
from paintflow_core.evaluation.cases import Case
from tests.diffusion import standins
from tests.evaluation.pictures import ball, strokes, write_cases, write_results

TOOLS = "--results", "red", "--results", "Green tool=green"


@pytest.fixture
def evaluate(paintflow, tmp_path, empty_hub, texture_folder, monkeypatch):
    """Evaluates three small cases into out/. Returns what the command exits with, and the report."""
    write_cases(tmp_path / "cases")
    for colour in ("red", "green"):
        write_results(tmp_path / colour, colour)
    monkeypatch.setattr(rows, "example", lambda: (strokes(0), Edit()))  # a warm-up that is refused at once

    def run(*options):
        said = paintflow("evaluate", "cases/cases.json", "--out", "out", "--gram-network", texture_folder, *options)
        report = Path("out/report.json")
        return said, json.loads(report.read_text()) if report.exists() else None

    return run


@pytest.fixture
def painted(monkeypatch):
    """The seeds of the edits that models paint for the cases."""
    seeds, paint = [], rows.ModelRow.paint
    monkeypatch.setattr(rows.ModelRow, "paint", lambda row, case: seeds.append(case.seed) or paint(row, case))
    return seeds


def scores(report, row, metric):
    return [outcome["scores"][metric] for outcome in report["rows"][row]["results"].values()]


def test_brush_is_scored_on_what_the_api_paints_and_missing_networks_are_named(evaluate, capsys):
    said, report = evaluate("--model", "brush", "--seed", 3, "--limit", 2)
    assert said == 0
    edit = Edit("cases/mask.png", "cases/sketch.png", reference="cases/ball.png", prompt="a red ball", seed=3)
    expected = PaintFlow.load("brush").paint("cases/canvas1.png", edit).image
    assert Image.open("out/pictures/brush/two.png").tobytes() == expected.tobytes()

    means = report["rows"][0]["means"]
    assert means["outside"] == {"value": 0, "interval": [0, 0], "count": 2}
    assert means["sketch"]["value"] == pytest.approx(sum(scores(report, 0, "sketch")) / 2)
    assert means["sketch"]["value"] > 0.5 and means["seconds"]["value"] > 0
    assert report["metrics"]["gram"]["network"] == "tiny-resnet"
    for metric, remedy in {
        "clip_t": "--download",
        "clip_i": "--download",
        "aesthetic": "--download",
        "fid": "--real",
    }.items():
        assert means[metric] is None
        assert remedy in report["metrics"][metric]["not_measured"]
    assert Path("out/report.html").read_text("utf-8").count(">not measured<") == 4
    printed = capsys.readouterr()
    assert re.search(rf"\| brush +\| {means['gram']['value']:.3f} ± ", printed.out)
    assert "Not measured: CLIP-T and CLIP-I." in printed.err


def test_every_metric_is_measured_when_its_network_is_there(evaluate, clip_folder, aesthetic_head, inception_file):
    real = shutil.copytree("red", "real/by painter", ignore=shutil.ignore_patterns("three.*"))
    Path(real, "torn.JPG").write_text("not a picture")
    Path(real, "notes.txt").write_text("nor this")
    networks = "--clip-network", clip_folder, "--aesthetic-network", clip_folder, "--aesthetic-head", aesthetic_head
    said, report = evaluate(*TOOLS, *networks, "--real", "real", "--fid-network", inception_file, "--limit", 2)
    assert said == 0
    assert not any(metric["not_measured"] for metric in report["metrics"].values())
    red, green = ({key: mean and mean["value"] for key, mean in row["means"].items()} for row in report["rows"])
    assert all(red[key] > green[key] for key in ("clip_t", "clip_i", "aesthetic"))
    assert red["fid"] < green["fid"] / 100
    assert red["seconds"] is None
    assert report["rows"][1]["against"]["differences"]["clip_t"]["value"] == pytest.approx(
        green["clip_t"] - red["clip_t"]
    )
    unread, few = report["warnings"]
    assert "torn.JPG" in unread and "2 results a row and 2 real paintings" in few


def test_a_stopped_run_goes_on_and_a_finished_one_does_nothing_again(evaluate, painted, monkeypatch):
    paint = rows.ModelRow.paint

    def stop_at_the_second(row, case):
        if case.name == "two":
            raise KeyboardInterrupt
        return paint(row, case)

    with monkeypatch.context() as patched:
        patched.setattr(rows.ModelRow, "paint", stop_at_the_second)
        assert evaluate("--model", "brush") == (130, None)
    first = evaluate("--model", "brush")
    assert len(painted) == 3
    monkeypatch.setattr(Case, "read", lambda case: pytest.fail("A case was read again."))
    assert evaluate("--model", "brush") == first
    assert len(painted) == 3


def test_nothing_made_from_other_inputs_or_settings_is_reused(evaluate, painted, monkeypatch):
    def repaints(*options):
        painted.clear()
        assert evaluate("--model", "brush", "--limit", 1, *options)[0] == 0
        return bool(painted)

    assert repaints() and not repaints()
    assert repaints("--seed", 1) and repaints("--looseness", 0.9) and repaints()
    write_cases(Path("cases"), prompt="a green ball")
    assert repaints()
    ball("green").save("cases/ball.png")
    assert repaints()
    strokes(5).save("out/pictures/brush/one.png")
    assert repaints()
    monkeypatch.setattr(rows, "code_digest", lambda *parts: "a later release")
    assert repaints()


def test_a_changed_result_or_network_is_scored_again(evaluate, texture_folder):
    before = evaluate("--results", "red")[1]
    strokes(8).save("red/two.png")
    after = evaluate("--results", "red")[1]
    assert scores(before, 0, "outside") == [0, 0, 0]
    assert [bool(change) for change in scores(after, 0, "outside")] == [False, True, False]

    other = shutil.copytree(texture_folder, "tiny-resnet")
    weights = load_file(texture_folder / "model.safetensors")
    save_file(weights | {"conv1.0.weight": -weights["conv1.0.weight"]}, Path(other, "model.safetensors"))
    again = evaluate("--results", "red", "--gram-network", other)[1]
    assert not set(scores(again, 0, "gram")) & set(scores(after, 0, "gram"))


def test_a_missing_result_is_shown_and_left_out_of_every_rows_means(evaluate):
    evaluate(*TOOLS)
    Path("green/two.png").unlink()
    Path("nothing").mkdir()
    said, report = evaluate(*TOOLS, "--results", "nothing")
    assert said.startswith("Missing results: 4") and "green has no picture named two" in said
    assert report["compared"] == ["one", "three"]
    one, _, three = scores(report, 0, "gram")
    assert report["rows"][0]["means"]["gram"]["value"] == pytest.approx((one + three) / 2)
    assert [row["means"]["gram"] and row["means"]["gram"]["count"] for row in report["rows"]] == [2, 2, None]
    assert [path.parent.name for path in Path("out/pictures").glob("*/two.png")] == ["red"]
    page = Path("out/report.html").read_text("utf-8")
    assert "the 2 of 3 cases that every row finished" in page and page.count(">No result<") == 4


def test_a_case_that_fails_does_not_end_the_run(evaluate):
    Path("cases/canvas0.png").write_text("not a picture")
    said, report = evaluate(*TOOLS)
    assert "canvas0.png is not a picture" in said
    assert report["compared"] == ["two", "three"]


def test_another_tools_pictures_as_such_tools_save_them(evaluate):
    ball("red", strokes(0)).resize((320, 256)).save("red/one.JPG")
    Path("red/one.png").rename("red/._one.png")
    strokes(1).resize((128, 128)).save("red/two.png")
    strokes(2).save("red/three.webp")
    one, two, three = evaluate("--results", "red")[1]["rows"][0]["results"].values()
    assert one["notes"] == ["Scaled from 320x256."] and 0 < one["scores"]["outside"] < 10
    assert two["error"] == "The result is 128x128, which is not the shape of the 160x128 canvas."
    assert "three.png or three.webp" in three["error"]


def test_a_tool_that_drops_the_canvass_profile_has_changed_nothing(evaluate):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, green = profile.index(b"rXYZ"), profile.index(b"gXYZ")
    profile[red], profile[green] = ord("g"), ord("r")  # so that converting would change every pixel
    strokes(0).save("cases/canvas0.png", icc_profile=bytes(profile))
    assert scores(evaluate("--results", "red", "--limit", 1)[1], 0, "outside") == [0]


def test_names_and_prompts_stay_text(evaluate, tmp_path):
    words = '../<script>alert("x")</script> {{ 7 * 7 }} 猫'
    write_cases(Path("cases"), [words], words)
    report = evaluate("--model", "brush", "--results", "<b>..</b>=red")[1]
    page = Path("out/report.html").read_text("utf-8")
    assert "<script" not in page and "<b>" not in page and "&lt;/script&gt; {{ 7 * 7 }} 猫" in page
    assert all(source.startswith("data:image/") for source in re.findall(r'src="([^"]*)"', page))
    picture = Path("out", report["rows"][0]["results"][words]["picture"])
    assert picture.resolve().parent == tmp_path.resolve() / "out/pictures/brush" and picture.exists()


def test_ablations_and_new_weights_each_paint_their_own_pictures(evaluate):
    def train():
        save_folder(maker.networks(maker.unet()), Path("mine"))

    maker = standins.Maker()
    train()
    said, report = evaluate("--model", "brush", "--model", "mine", "--ablations", "--steps", 2, "--limit", 1)
    assert said == 0
    assert [(row["name"], row["against"] and row["against"]["row"]) for row in report["rows"]] == [
        ("brush", None),
        ("mine", "brush"),
        *((f"mine without {part}", "mine") for part in ("text", "reference", "style")),
    ]
    assert len({row["results"]["one"]["digest"] for row in report["rows"]}) == 5
    edit = Edit("cases/mask.png", "cases/sketch.png", reference="cases/ball.png", settings=Settings(steps=2))
    wordless = PaintFlow.load("mine").paint("cases/canvas0.png", edit).image
    assert Image.open(Path("out", report["rows"][2]["results"]["one"]["picture"])).tobytes() == wordless.tobytes()

    shutil.rmtree("mine")
    train()
    retrained = evaluate("--model", "mine", "--steps", 2, "--limit", 1)[1]
    assert retrained["rows"][0]["results"]["one"]["digest"] != report["rows"][1]["results"]["one"]["digest"]


def test_a_sweep_has_a_row_for_each_value(evaluate):
    swept = evaluate("--model", "brush", "--sweep", "looseness=0, 1", "--no-shadow", "--limit", 1)[1]["rows"]
    assert [(row["name"], row["settings"]["looseness"], row["settings"]["shadow"]) for row in swept] == [
        ("brush, looseness 0", 0, False),
        ("brush, looseness 1", 1, False),
    ]
    assert len({row["results"]["one"]["digest"] for row in swept}) == 2


def test_the_stock_baselines_run_beside_the_pretrained_model(evaluate, empty_hub):
    baselines = "--baseline", "scribble", "--baseline", "inpaint"
    assert "run `paintflow weights download pretrained`" in evaluate(*baselines)[0]
    with standins.downloaded(empty_hub):
        said, report = evaluate("--model", "pretrained", *baselines, "--steps", 2, "--limit", 1)
    assert said == 0
    assert [row["name"] for row in report["rows"]][1:] == [
        f"IP-Adapter + ControlNet {kind}" for kind in baselines[1::2]
    ]
    assert len({row["results"]["one"]["digest"] for row in report["rows"]}) == 3


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--model brush --model brsh", "There is no model called brsh"),
        ("--model brush --ablations", "The ablations need a diffusion model"),
        ("--model brush --sweep guidance=1,3", "A sweep of guidance needs a diffusion model"),
        ("--model brush --sweep loosness=1", "the settings are looseness, "),
        ("--model brush --sweep looseness=0,much", "'much' is not a value of looseness"),
        ("--model brush --sweep looseness=0,5", "must be a number from 0 to 1"),
        ("--model brush --results brush=red", "2 rows are named 'brush'"),
        ("--results blue", "blue is not a folder"),
        ("--results red --real cases/mask.png", "is not a folder"),
        ("--results red --out .", "red lies inside --out"),
        ("--results red --out green", "green holds other files"),
        ("--results red --out red/one.png", "Could not use red.one.png"),
    ],
)
def test_a_mistake_is_one_sentence_before_any_work(evaluate, options, said):
    before = sorted(Path().rglob("*"))
    assert re.search(said, evaluate(*options.split())[0])
    assert sorted(Path().rglob("*")) == before


def test_two_runs_cannot_share_a_folder(evaluate):
    Path("out").mkdir()
    with FileLock("out/.lock"):
        assert evaluate("--results", "red") == ("Another evaluation is running in out.", None)
