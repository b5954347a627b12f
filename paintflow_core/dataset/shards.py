"""The stored form of a dataset: `train/` and `test/` folders of Parquet shards, one row for each sample."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from paintflow_core.errors import PaintFlowError
from paintflow_core.folders import replacing
from paintflow_core.geometry import box_of

VERSION = 1
SPLITS = ("train", "test")
PICTURES = ("photo", "oil")
MASKS = ("mask", "segment", "sketch")
TEXTS = ("id", "kind", "prompt", "subject", "manner", "source", "backdrop")
_VERSION_KEY = b"paintflow.dataset.version"

_FEATURES = {
    **{name: {"_type": "Value", "dtype": "string"} for name in TEXTS},
    "seed": {"_type": "Value", "dtype": "uint32"},
    **{name: {"_type": "Image"} for name in PICTURES + MASKS},
}
SCHEMA = pa.schema(
    [(name, pa.string()) for name in TEXTS]
    + [("seed", pa.uint32())]
    + [(name, pa.struct([("bytes", pa.binary()), ("path", pa.string())])) for name in PICTURES + MASKS],
    # `datasets` reads the second entry, and then decodes the pictures by itself.
    metadata={_VERSION_KEY: str(VERSION), b"huggingface": json.dumps({"info": {"features": _FEATURES}})},
)

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Sample:
    """One pair of Algorithm 1. Its arrays are square and of one size."""

    id: str
    kind: Literal["foreground", "background"]
    prompt: str
    subject: str  # the phrase of the prompt that was segmented; empty for a background
    manner: str
    source: str  # the picture that it was made from
    backdrop: str  # the picture behind a cut-out, if any
    seed: int
    photo: np.ndarray  # uint8 RGB; x_s
    oil: np.ndarray  # uint8 RGB; x_oil
    mask: np.ndarray  # bool; m, the grown segment. True means repaint
    segment: np.ndarray  # bool; m_j, the subject itself or the background's crop
    sketch: np.ndarray  # bool; the edges inside `mask`

    def reference(self, of: Literal["oil", "photo"] = "oil") -> Image.Image:
        """x_r: the segment alone, as an RGBA cut-out."""
        box = box_of(self.segment)  # empty segments are filtered out
        return Image.fromarray(np.dstack([getattr(self, of), self.segment * np.uint8(255)])[box.slices])

    def to_row(self) -> Row:
        row = {name: getattr(self, name) for name in (*TEXTS, "seed")}
        for name in PICTURES:
            row[name] = _encoded(getattr(self, name), format="JPEG", quality=95, subsampling=0)
        for name in MASKS:
            row[name] = _encoded(getattr(self, name), format="PNG")
        return row

    @classmethod
    def from_row(cls, row: Row) -> Sample:
        arrays = {name: np.array(Image.open(io.BytesIO(row[name]["bytes"]))) for name in PICTURES + MASKS}
        return cls(**{**row, **arrays})


def _encoded(pixels: np.ndarray, **options: Any) -> dict[str, bytes | None]:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, **options)
    return {"bytes": file.getvalue(), "path": None}


def shard_path(folder: Path, split: str, number: int) -> Path:
    return folder / split / f"{number:05d}.parquet"


def write_shard(path: Path, rows: list[Row]) -> None:
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    with replacing(path) as file, pq.ParquetWriter(file, SCHEMA, **options) as writer:
        for row in rows:  # each in a group of its own, so that the trainer can read them in any order
            writer.write_table(pa.Table.from_pylist([row], SCHEMA))


def is_dataset(folder: Path) -> bool:
    return any(next((folder / split).glob("*.parquet"), None) for split in SPLITS)


class Split(Sequence[Sample]):
    """The samples of one split, read from disk as they are asked for."""

    def __init__(self, folder: Path | str, name: str = "train", may_be_empty: bool = False) -> None:
        self.paths = sorted((Path(folder) / name).glob("*.parquet"))
        self._starts = np.cumsum([0, *map(_count_rows, self.paths)])
        if not len(self) and not may_be_empty:
            raise PaintFlowError(f"{folder} has no {name} samples; `paintflow dataset` makes them.")

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, index: int) -> Sample:  # type: ignore[override]
        index = range(len(self))[index]
        shard = int(np.searchsorted(self._starts, index, side="right")) - 1
        with _opened(self.paths[shard]) as file:
            rows = file.read_row_group(index - int(self._starts[shard]), use_threads=False)
            return Sample.from_row(rows.to_pylist()[0])

    def column(self, name: str) -> list[Any]:
        """One of the text fields of every sample, without decoding a picture."""
        values = []
        for path in self.paths:
            with _opened(path) as file:
                values += file.read([name])[name].to_pylist()
        return values


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            yield file
    except (OSError, pa.ArrowException) as error:
        raise PaintFlowError(f"{path} is damaged; delete it and run `paintflow dataset` again.") from error


def _count_rows(path: Path) -> int:
    with _opened(path) as file:
        version = (file.schema_arrow.metadata or {}).get(_VERSION_KEY)
        if version is None:
            raise PaintFlowError(f"{path} was not written by `paintflow dataset`.")
        if int(version) > VERSION:
            raise PaintFlowError(f"{path} was written by a newer PaintFlow; update to read it.")
        return file.metadata.num_rows
