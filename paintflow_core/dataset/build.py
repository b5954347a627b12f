"""Algorithm 1's loop.

Each shard has its own share of the pictures and of the samples, and each use of a picture its own seed. So a shard
comes out the same whoever builds it and whenever, and a build resumes by skipping the shards that are there.
"""

from __future__ import annotations

import hashlib
import json
import logging
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from itertools import chain
from logging.handlers import MemoryHandler
from pathlib import Path
from typing import Any, NamedTuple

from paintflow_core import images
from paintflow_core.dataset import masks
from paintflow_core.dataset.crew import Crew, place
from paintflow_core.dataset.pairs import Segment, make_pairs
from paintflow_core.dataset.recipe import Recipe, seed_of
from paintflow_core.dataset.scenes import Scene, set_scene
from paintflow_core.dataset.shards import SPLITS, VERSION, Row, Split, shard_path, write_shard
from paintflow_core.dataset.sheet import contact_sheet
from paintflow_core.dataset.sources import Source, find_sources, split_sources
from paintflow_core.dataset.subjects import by_rules
from paintflow_core.errors import PaintFlowError
from paintflow_core.folders import make_folder, replacing
from paintflow_core.workers import own_cores

log = logging.getLogger(__name__)

RECIPE, SHEET, LOG = "recipe.json", "contact-sheet.png", "dataset.log"


class Draw(NamedTuple):
    """One use of a picture."""

    source: Source
    backdrop: Source | None
    seed: int


@dataclass(frozen=True)
class Shard:
    path: Path
    samples: int  # at most
    turns: range  # through `sources`, round and round
    sources: list[Source]
    backdrops: list[Source]

    def draws(self, recipe: Recipe) -> Iterator[Draw]:
        for turn in self.turns:
            variation, index = divmod(turn, len(self.sources))
            seed = seed_of(recipe.seed, self.sources[index].name, variation)
            on_photograph = self.backdrops and seed_of(seed, "ground") % 4
            yield Draw(self.sources[index], self.backdrops[seed % len(self.backdrops)] if on_photograph else None, seed)


def build(
    source: Path,
    out: Path,
    recipe: Recipe,
    workers: int | None = None,
    download: bool = False,
    advance: Callable[[float], None] | None = None,
) -> dict[str, Split] | None:
    """Builds this process's shards that `out` lacks. Returns the splits, unless other processes are still at work."""
    if out.resolve().is_relative_to(source.resolve()):
        raise PaintFlowError("--out must lie outside the folder of pictures.")
    workers = workers or own_cores()
    with _logging_to(out / LOG) as start_log, closing(Crew(recipe, workers, download)) as crew:
        sources = find_sources(source, recipe.max_nsfw)
        shards = plan_shards(split_sources(sources, recipe), recipe, out)
        description = _describe(recipe, sources)
        _check_folder(out, description)
        rank, processes = place()
        if own := [shard for shard in shards[rank::processes] if not shard.path.exists()]:
            crew.check(photographs=recipe.background_share < 1 and any(source.opaque for source in sources))
            for folder in {shard.path.parent for shard in own}:
                make_folder(folder)
            with replacing(out / RECIPE) as file:
                file.write(json.dumps(description, indent=2).encode())
            start_log()
            _build_shards(own, crew, workers, advance or (lambda done: None))
    if not all(shard.path.exists() for shard in shards):
        return None
    splits = {split: Split(out, split, may_be_empty=True) for split in SPLITS}
    if not any(splits.values()):
        for path in [out / RECIPE, *(shard.path for shard in shards)]:  # so that another recipe may use the folder
            path.unlink(missing_ok=True)
        raise PaintFlowError(
            f"No picture gave a subject (see {out / LOG}): try another --detector, or --background-share 1."
        )
    images.save(contact_sheet(splits["train"] or splits["test"]), out / SHEET)
    return splits


def plan_shards(splits: dict[str, list[Source]], recipe: Recipe, out: Path) -> list[Shard]:
    shards = []
    for split, sources in splits.items():
        wanted, turns = getattr(recipe, split), len(sources) * recipe.variations
        count = math.ceil(min(wanted, turns) / recipe.shard_size)
        backdrops = [source for source in sources if source.opaque]
        for number in range(count):
            samples = len(range(number, wanted, count))
            shards.append(
                Shard(shard_path(out, split, number), samples, range(number, turns, count), sources, backdrops)
            )
    return shards


def build_shard(shard: Shard, crew: Crew, count: Callable[[int], None]) -> None:
    """Foreground samples up to their share, and then backgrounds in proportion to those that were found."""
    recipe = crew.recipe
    painted: list[Future[list[Row]]] = []
    unreadable: set[Source] = set()

    def scene_of(draw: Draw) -> Scene | None:
        if draw.source not in unreadable:
            try:
                arguments = draw.source, draw.backdrop, recipe.size, draw.seed, recipe.variations > 1
                return crew.painters.submit(set_scene, *arguments).result()
            except PaintFlowError as error:
                log.warning("Skipped %s: %s", draw.source.name, error)
                unreadable.add(draw.source)
        return None

    def paint(draw: Draw, scene: Scene, segments: list[Segment]) -> None:
        painted.append(crew.painters.submit(_rows, draw.source, scene, segments, draw.seed, crew.edges(scene.photo)))
        count(len(segments) or 1)

    share = recipe.background_share
    quota, found = round(shard.samples * (1 - share)), 0
    draws = shard.draws(recipe)
    without_subject, with_subject = [], []
    while found < quota and (draw := next(draws, None)):
        cut_outs_only = recipe.detector == "none" and draw.source.opaque
        scene = None if cut_outs_only else scene_of(draw)
        if scene and (segments := find_segments(draw.source, scene, crew)[: quota - found]):
            paint(draw, scene, segments)
            found += len(segments)
            with_subject.append(draw)
        else:
            without_subject.append(draw)

    owed = shard.samples - quota if found == quota else round(found * share / (1 - share))
    # The paper takes backgrounds from pictures without a subject. If those are too few, a crop of any will do.
    spare = chain(without_subject, draws, with_subject)
    while owed and (draw := next(spare, None)):
        if scene := scene_of(draw):
            paint(draw, scene, [])
            owed -= 1
    write_shard(shard.path, [row for rows in painted for row in rows.result()])


def find_segments(source: Source, scene: Scene, crew: Crew) -> list[Segment]:
    """Lines 6 and 7, and the filter. A cut-out's own alpha needs no network."""
    segments = []
    if scene.alpha is not None:
        segments = [Segment(next(iter(by_rules(source.prompt)), ""), scene.alpha)]
    elif crew.recipe.detector != "none" and (subjects := crew.subjects(source.prompt)):
        segments = crew.segments(scene.photo, subjects)
    return [segment for segment in segments if masks.usable(segment.pixels)]


def _rows(*arguments: Any) -> list[Row]:
    return [sample.to_row() for sample in make_pairs(*arguments)]


def _build_shards(shards: list[Shard], crew: Crew, workers: int, advance: Callable[[float], None]) -> None:
    """A thread for each shard in hand. They mostly wait, on the painters, the networks and the language model."""
    done = dict.fromkeys((shard.path for shard in shards), 0)
    total = sum(shard.samples for shard in shards)

    def work(shard: Shard) -> None:
        def count(samples: int) -> None:
            done[shard.path] += samples
            advance(sum(done.values()) / total)

        build_shard(shard, crew, count)
        count(shard.samples - done[shard.path])

    threads = ThreadPoolExecutor(workers)
    try:
        for finished in as_completed([threads.submit(work, shard) for shard in shards]):
            finished.result()
    except BrokenProcessPool as error:
        raise PaintFlowError("A worker died, perhaps for lack of memory: run again with fewer --workers.") from error
    finally:
        threads.shutdown(wait=False, cancel_futures=True)  # the others stop when the crew does


def _describe(recipe: Recipe, sources: list[Source]) -> dict[str, Any]:
    listing = hashlib.sha256()
    for source in sources:
        listing.update(json.dumps([source.name, source.prompt, source.family]).encode())
    return {"version": VERSION, **asdict(recipe), "pictures": listing.hexdigest()}


def _check_folder(out: Path, description: dict[str, Any]) -> None:
    """Shards of two recipes must not mix: their splits would share pictures."""
    if any(out.glob("*/*.parquet")):
        try:
            earlier = json.loads((out / RECIPE).read_bytes())
        except (OSError, ValueError) as error:
            raise PaintFlowError(
                f"{out} holds Parquet files but no readable {RECIPE}: choose another --out."
            ) from error
        if changed := [name.replace("_", " ") for name in earlier if earlier[name] != description.get(name)]:
            raise PaintFlowError(f"{out} was begun with other settings ({', '.join(changed)}): choose another --out.")


@contextmanager
def _logging_to(path: Path) -> Iterator[Callable[[], None]]:
    """Holds the stages' warnings until it is told that the folder is ours, and from then on appends them to `path`."""
    held, file = MemoryHandler(capacity=1), logging.FileHandler(path, encoding="utf-8", errors="replace", delay=True)
    logger = logging.getLogger(__package__)
    logger.addHandler(held)

    def start() -> None:
        held.setTarget(file)
        held.flush()

    try:
        yield start
    finally:
        logger.removeHandler(held)
        file.close()
