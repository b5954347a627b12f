"""A base model and a dataset that train in a second."""

import numpy as np

from paintflow_core.dataset.masks import distort
from paintflow_core.dataset.shards import Sample, shard_path, write_shard
from paintflow_core.training.config import Config
from paintflow_core.training.views import outline
from tests.diffusion.standins import Maker

SETTINGS = {
    "epochs": 2,
    "batch_size": 4,
    "learning_rate": 1e-3,
    "new_learning_rate": 2e-3,
    "warmup_steps": 1,
    "precision": "no",
    "gradient_checkpointing": False,
    "workers": 0,
    "log_every": 1,
}


def config(base, **changes):
    return Config(**{**SETTINGS, "base": str(base), **changes})


def sample(seed, size=32):
    """A red disc on a grey photograph, and on a blue painting."""
    rng = np.random.default_rng(seed)
    segment = np.hypot(*(np.indices((size, size)) - rng.uniform(0.4, 0.6, (2, 1, 1)) * size)) < size / 5
    photo, oil = (np.where(segment[..., None], (200, 30, 30), rgb).astype(np.uint8) for rgb in (128, (30, 30, 200)))
    words = "foreground", "a ball", "ball", "classic", f"{seed}.png", ""
    return Sample(str(seed), *words, seed, photo, oil, distort(segment, rng), segment, outline(segment))


def write_dataset(folder, first=0):
    for split, seeds in (("train", range(first, first + 6)), ("test", [99])):
        (folder / split).mkdir(parents=True)
        write_shard(shard_path(folder, split, 0), [sample(seed).to_row() for seed in seeds])
    return folder


def write_base(folder):
    make = Maker()
    make.unet().save_pretrained(folder / "unet")
    networks = make.networks(make.unet())
    for part in ("vae", "tokenizer", "text_encoder", "image_encoder", "scheduler"):
        getattr(networks, part).save_pretrained(folder / part)
    return folder
