"""The public checkpoints that PaintFlow can use, and how they come into the Hugging Face cache.

Only `download` touches the network, and nothing here imports torch.
"""

from __future__ import annotations

import hashlib
import io
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

from filelock import FileLock, Timeout
from huggingface_hub import constants

from paintflow_core.errors import Cancelled, PaintFlowError

SPARE_BYTES = 200_000_000  # left free on the disk


@dataclass(frozen=True)
class Repo:
    """The files that are needed from one repository on the hub."""

    id: str
    role: str
    licence: str
    size: int  # bytes
    files: tuple[str, ...]

    @property
    def url(self) -> str:
        """The model card, which holds the licence's terms."""
        return f"https://huggingface.co/{self.id}"


@dataclass(frozen=True)
class Bundle:
    title: str
    purpose: str
    repos: tuple[Repo, ...]

    @property
    def size(self) -> int:
        return sum(repo.size for repo in self.repos)

    @property
    def terms(self) -> str:
        """What to show before asking whether to download."""
        parts = (f"  {repo.role}, {readable(repo.size)}, under {repo.licence}: {repo.url}" for repo in self.repos)
        return "\n".join((f"{self.title}, {readable(self.size)}. {self.purpose}", *parts))


HALF_WEIGHTS = "diffusion_pytorch_model.fp16.safetensors"
ADAPTER_WEIGHTS = "models/ip-adapter-plus_sd15.safetensors"
LORA_WEIGHTS = "pytorch_lora_weights.safetensors"

INPAINTING = Repo(
    "stable-diffusion-v1-5/stable-diffusion-inpainting",
    "Stable Diffusion 1.5 inpainting",
    "CreativeML OpenRAIL-M",
    2_134_000_000,
    (
        "model_index.json",
        "scheduler/scheduler_config.json",
        "tokenizer/merges.txt",
        "tokenizer/special_tokens_map.json",
        "tokenizer/tokenizer_config.json",
        "tokenizer/vocab.json",
        "text_encoder/config.json",
        "text_encoder/model.fp16.safetensors",
        "vae/config.json",
        f"vae/{HALF_WEIGHTS}",
        "unet/config.json",
        f"unet/{HALF_WEIGHTS}",
    ),
)
IP_ADAPTER = Repo(
    "h94/IP-Adapter",
    "IP-Adapter Plus, with OpenCLIP ViT-H/14",
    "Apache-2.0",
    2_627_000_000,
    (ADAPTER_WEIGHTS, "models/image_encoder/config.json", "models/image_encoder/model.safetensors"),
)
SCRIBBLE = Repo(
    "lllyasviel/control_v11p_sd15_scribble",
    "ControlNet scribble",
    "OpenRAIL",
    723_000_000,
    ("config.json", HALF_WEIGHTS),
)
LCM_LORA = Repo("latent-consistency/lcm-lora-sdv1-5", "LCM-LoRA", "OpenRAIL++", 135_000_000, (LORA_WEIGHTS,))
CONTROL_INPAINT = Repo(
    "lllyasviel/control_v11p_sd15_inpaint", "ControlNet inpaint", "OpenRAIL", 723_000_000, ("config.json", HALF_WEIGHTS)
)
SAM = Repo(
    "facebook/sam-vit-base",
    "Segment Anything, ViT-B",
    "Apache-2.0",
    375_000_000,
    ("config.json", "preprocessor_config.json", "model.safetensors"),
)

BUNDLES = {
    "pretrained": Bundle(
        "Pretrained diffusion model",
        "Paints from words, sketches and references with Stable Diffusion 1.5. Best with a GPU.",
        (INPAINTING, IP_ADAPTER, SCRIBBLE, LCM_LORA),
    ),
    "cutout": Bundle("Cut-out model", "Finds a subject's outline on a photograph.", (SAM,)),
    "baseline": Bundle(
        "Inpainting baseline", "Only for `paintflow evaluate`, which compares with it.", (CONTROL_INPAINT,)
    ),
}


def readable(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def in_words(advance: Callable[[float, str], None]) -> Callable[[int, int], None]:
    """The `progress` of a download, for a bar that takes the share done and a label."""
    return lambda done, total: advance(done / total, f"{readable(done)} of {readable(total)}")


def cache_folder() -> Path:
    return Path(constants.HF_HUB_CACHE)


def is_downloaded(name: str) -> bool:
    return all(_snapshot(repo) for repo in BUNDLES[name].repos)


def folder(repo: Repo) -> Path:
    """Where the files of `repo` lie, laid out as on the hub."""
    if found := _snapshot(repo):
        return found
    name = next(name for name, bundle in BUNDLES.items() if repo in bundle.repos)
    size = readable(BUNDLES[name].size)
    raise PaintFlowError(f"The {name} weights are not downloaded: run `paintflow weights download {name}` ({size}).")


def download(name: str, progress: Callable[[int, int], None] | None = None, cancel: Event | None = None) -> None:
    """Fetch what a bundle lacks, going on from where an earlier try stopped, and replace any damaged file.

    `progress` is called with the bytes done and the bytes in all.
    """

    def report(done: int, total: int) -> None:
        if cancel and cancel.is_set():
            raise Cancelled
        if progress:
            progress(done, total)

    bundle = BUNDLES[name]
    with _explained():
        (cache_folder() / ".locks").mkdir(parents=True, exist_ok=True)
        with FileLock(cache_folder() / ".locks" / f"paintflow-{name}.lock", timeout=0):
            files = []
            for repo in bundle.repos:
                for path in repo.files:
                    report(0, bundle.size)
                    files.append(_ask(repo, path))
            _check_space(files)
            total, before = sum(file.size for file in files), 0
            for file in files:
                _fetch(file, lambda done, before=before: report(before + done, total))  # type: ignore[misc]
                before += file.size
                report(before, total)


def ensure(name: str, progress: Callable[[int, int], None] | None = None) -> None:
    """Fetch a bundle that the user has agreed to, if it is missing. The processes of one launch take turns."""
    if not is_downloaded(name):
        with _explained(), FileLock(cache_folder() / ".locks" / f"paintflow-{name}-turn.lock"):
            if not is_downloaded(name):
                print(f"Downloading: {BUNDLES[name].terms}", flush=True)
                download(name, progress)


@dataclass(frozen=True)
class _File:
    url: str
    size: int
    digest: str  # SHA-256 for weights; for small text files, git's own hash, which is not checked
    path: Path
    partial: Path

    @property
    def fetched(self) -> int:
        return next((path.stat().st_size for path in (self.path, self.partial) if path.exists()), 0)

    def is_at(self, path: Path) -> bool:
        if not path.exists() or path.stat().st_size != self.size:
            return False
        with path.open("rb") as file:
            return len(self.digest) != 64 or hashlib.file_digest(file, "sha256").hexdigest() == self.digest


def _repo_folder(repo: Repo) -> Path:
    return cache_folder() / f"models--{repo.id.replace('/', '--')}"


def _snapshot(repo: Repo) -> Path | None:
    """The newest whole copy. Following the main branch would lose it whenever another program saw a new commit."""
    snapshots = _repo_folder(repo).glob("snapshots/*")
    whole = [snapshot for snapshot in snapshots if all((snapshot / path).exists() for path in repo.files)]
    return max(whole, key=lambda snapshot: snapshot.stat().st_mtime, default=None)


def _ask(repo: Repo, path: str) -> _File:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(repo.id, path)
    found = get_hf_file_metadata(url)
    commit, digest = found.commit_hash or "", found.etag or ""
    if not (commit.isalnum() and digest.isalnum() and found.size):
        raise PaintFlowError(f"Something other than the model hub answered for {repo.id}: check the proxy or network.")
    home = _repo_folder(repo)
    snapshot = _snapshot(repo)
    if not snapshot:
        snapshot = home / "snapshots" / commit
        for made in (snapshot, home / "refs"):
            made.mkdir(parents=True, exist_ok=True)
        (home / "refs" / "main").write_text(commit)  # by which other programs find these files
    return _File(url, found.size, digest, snapshot / path, home / "blobs" / f"{digest}.incomplete")


def _check_space(files: list[_File]) -> None:
    needed = sum(max(0, file.size - file.fetched) for file in files)
    free = shutil.disk_usage(cache_folder()).free
    if needed and needed + SPARE_BYTES > free:
        raise PaintFlowError(
            f"The download needs {readable(needed + SPARE_BYTES)} but {cache_folder()} has {readable(free)} free: "
            "make room, or set HF_HOME to a folder on another disk."
        )


def _fetch(file: _File, report: Callable[[int], None]) -> None:
    """`hf_hub_download` throws away an unfinished file and cannot be stopped, so this calls the transfer beneath it."""
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers, tqdm

    class Reporting(io.FileIO):
        def write(self, chunk: Any) -> int:
            written = super().write(chunk)
            report(self.tell())
            return written

    class Silent(tqdm):
        def __init__(self, *_: Any, **__: Any) -> None:
            super().__init__(disable=True)

    if file.is_at(file.path):
        return
    for path in (file.partial, file.path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with Reporting(file.partial, "ab") as partial:
        headers, start = build_hf_headers(), partial.tell()
        if start < file.size:
            http_get(file.url, partial, resume_size=start, headers=headers, expected_size=file.size, tqdm_class=Silent)
    if not file.is_at(file.partial):
        file.partial.unlink()
        raise PaintFlowError(f"{file.path.name} arrived damaged: try the download again.")
    file.partial.replace(file.path)


@contextmanager
def _explained() -> Iterator[None]:
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

    try:
        yield
    except (PaintFlowError, Cancelled):
        raise
    except Timeout as error:
        raise PaintFlowError("These weights are already being downloaded, in another window.") from error
    except OfflineModeIsEnabled as error:
        raise PaintFlowError("Downloads are switched off by HF_HUB_OFFLINE.") from error
    except HfHubHTTPError as error:
        raise PaintFlowError(
            f"The model hub refused {error.response.url.path.lstrip('/')} (HTTP {error.response.status_code}): "
            "try again later, or set HF_ENDPOINT to a mirror."
        ) from error
    except Exception as error:  # the hub's HTTP library, and so its errors, differ from version to version
        if isinstance(error, OSError) and error.strerror:
            raise PaintFlowError(f"Could not write to {cache_folder()}: {error.strerror.lower()}.") from error
        raise PaintFlowError(
            "The connection to the model hub failed: check the network and try again, to go on from where it stopped."
        ) from error
