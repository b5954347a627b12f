import unicodedata
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from paintflow_core import images
from paintflow_core.dataset.recipe import Recipe
from paintflow_core.dataset.sources import find_sources, split_sources
from paintflow_core.errors import PaintFlowError
from tests.dataset.pictures import captioned_folder, photograph

CAPTION = "A café, “Chez Zoë”; at night"


def diffusiondb(folder, inner="", parts="images", metadata="metadata.parquet"):
    """Part 1 is downloaded and part 2 is not."""
    rows = [
        ("a.png", "a fox", 1, 0.1, 0.1),
        ("b.png", "A  fox", 1, 0.2, 0.0),
        ("c.png", "a hen", 1, 0.0, 0.0),
        ("flagged.png", "x", 1, 0.9, 0.0),
        ("blurred.png", "x", 1, 2.0, 0.0),
        ("lewd.png", "x", 1, 0.0, 0.9),
        ("elsewhere.png", "x", 2, 0.0, 0.0),
    ]
    (folder / parts).mkdir()
    with zipfile.ZipFile(folder / parts / "part-000001.zip", "w") as archive:
        for seed, (name, *_) in enumerate(rows[:-1]):
            archive.writestr(inner + name, images.encode(photograph(seed)))
    columns = ["image_name", "prompt", "part_id", "image_nsfw", "prompt_nsfw"]
    table = pa.table(dict(zip(columns, zip(*rows, strict=True), strict=True)))
    pq.write_table(table.set_column(2, "part_id", table["part_id"].cast(pa.uint16())), folder / metadata)
    return folder


@pytest.mark.parametrize("layout", [(), ("part-000001/", "diffusiondb-large-part-1", "metadata-large.parquet")])
def test_diffusiondb_gives_its_downloaded_and_unflagged_pictures(tmp_path, layout):
    sources = find_sources(diffusiondb(tmp_path, *layout), 0.5)
    assert [(s.name, s.prompt) for s in sources] == [("a.png", "a fox"), ("b.png", "A fox"), ("c.png", "a hen")]
    assert np.array_equal(sources[2].read(), photograph(2))


def test_pictures_of_one_prompt_stay_in_one_split(tmp_path):
    sources = find_sources(diffusiondb(tmp_path), 0.5)
    for seed in range(8):
        splits = split_sources(sources, Recipe(seed=seed))
        assert sorted(sorted(s.name for s in split) for split in splits.values()) == [["a.png", "b.png"], ["c.png"]]


def test_a_damaged_part_or_table_is_named(tmp_path):
    (diffusiondb(tmp_path) / "images/part-000001.zip").write_bytes(b"PK")
    with pytest.raises(PaintFlowError, match=r"part-000001\.zip"):
        find_sources(tmp_path, 0.5)[0].read()
    (tmp_path / "metadata.parquet").unlink()
    with pytest.raises(PaintFlowError, match=r"metadata\.parquet is missing"):
        find_sources(tmp_path, 0.5)


def test_given_splits_are_kept_and_a_copy_of_a_test_picture_never_trains(tmp_path):
    captioned_folder(tmp_path / "train", 3, 0)
    captioned_folder(tmp_path / "test", 1, 1)
    splits = split_sources(find_sources(tmp_path, 0.5), Recipe())
    assert {s.name for s in splits["train"]} == {"train/ball1.png", "train/ball2.png"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Café.txt", f"{CAPTION}\r\n"),
        ("café.jpg.TXT", "A café, “Chez Zoë”;\r\n\r\n  at night"),
        ("metadata.csv", f'file_name,text\r\nCafé.JPG,"{CAPTION}"\r\n'),
        ("metadata.csv", f'My pictures\n\nCaption; File Name\n;\n"{CAPTION}"; .\\café.jpg\n'),
        ("metadata.jsonl", f'{{"file_name": "Café.JPG", "prompt": "{CAPTION}"}}\r\n\r\n'),
    ],
)
def test_captions_as_people_save_them(tmp_path, name, text, encoding):
    photograph(0).save(tmp_path / unicodedata.normalize("NFD", "Café.JPG"), "JPEG")
    (tmp_path / "._Café.JPG").write_bytes(b"macOS's attributes")
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert [source.prompt for source in find_sources(tmp_path, 0.5)] == [CAPTION]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file_name,text\na.jpg,a fox, asleep", "Line 2 .* more cells"),
        ("file_name,notes\na.jpg,a fox", "Line 2 .* text, caption or prompt"),
        ("a.jpg,a fox", "needs a header"),
        ("file_name,text\nb.jpg,a fox", "No file_name"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(tmp_path, text, message):
    photograph(0).save(tmp_path / "a.jpg")
    (tmp_path / "metadata.csv").write_text(text)
    with pytest.raises(PaintFlowError, match=message):
        find_sources(tmp_path, 0.5)
