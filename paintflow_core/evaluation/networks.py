"""The metrics' networks. A loader returns the very network that was named, or says why it cannot."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import open_clip
import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from open_clip.constants import HF_SAFE_WEIGHTS_NAME, HF_WEIGHTS_NAME
from PIL import Image
from torch import nn
from torch.nn import functional
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torchvision.transforms.functional import normalize, pil_to_tensor, to_tensor

from paintflow_core.errors import PaintFlowError

AESTHETIC_HEAD = ("trl-lib/ddpo-aesthetic-predictor", "aesthetic-model.pth")  # LAION's sac+logos+ava1-l14-linearMSE
GRAM_STAGES = (0, 1, 2)  # deeper ones see objects, and the subject is meant to differ from its surroundings
SMALLEST = 32  # pixels a side that any network can pool


@dataclass(frozen=True, eq=False)
class Network:
    name: str  # as the report gives it
    model: nn.Module

    @cached_property
    def digest(self) -> str:
        """Of the weights themselves, since a name or a folder can come to hold others."""
        found = hashlib.sha256(self.name.encode())
        for tensor in self.model.state_dict().values():
            found.update(tensor.cpu().contiguous().numpy().tobytes())
        return found.hexdigest()

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device


@dataclass(frozen=True, eq=False)
class Texture(Network):
    mean: list[float]
    std: list[float]

    @torch.inference_mode()
    def features(self, picture: Image.Image) -> list[torch.Tensor]:
        """(channels, h, w) for each stage."""
        pixels = to_tensor(picture.resize((max(SMALLEST, picture.width), max(SMALLEST, picture.height))))
        return [stage[0] for stage in self.model(normalize(pixels, self.mean, self.std)[None].to(self.device))]


@dataclass(frozen=True, eq=False)
class Clip(Network):
    """Its embeddings have length 1."""

    model: open_clip.CLIP
    preprocess: Callable[[Image.Image], torch.Tensor]
    tokenize: Callable[[list[str]], torch.Tensor]

    @torch.inference_mode()
    def picture(self, picture: Image.Image) -> torch.Tensor:
        return functional.normalize(self.model.encode_image(self.preprocess(picture)[None].to(self.device)))[0]

    @torch.inference_mode()
    def text(self, words: str) -> torch.Tensor:
        return functional.normalize(self.model.encode_text(self.tokenize([words]).to(self.device)))[0]


@dataclass(frozen=True, eq=False)
class Aesthetic(Network):
    clip: Clip
    head: nn.Module

    @torch.inference_mode()
    def rating(self, picture: Image.Image) -> float:
        return float(self.head(self.clip.picture(picture)))


class Inception(Network):
    @torch.inference_mode()
    def features(self, picture: Image.Image) -> torch.Tensor:
        # Shrunk here, because the network's own resizing does not smooth and would alias a large scan's brushwork.
        pixels = pil_to_tensor(picture.resize((299, 299), Image.Resampling.BICUBIC))
        return self.model(pixels[None].to(self.device))[0][0]


def load_texture(name: str) -> Texture:
    """`name` is a convolutional network of timm's, fetched if it is not in the cache, or a folder that timm saved."""
    source, name = (f"local-dir:{name}", Path(name).resolve().name) if Path(name).is_dir() else (name, name)
    with _explaining(name, "--gram-network"):
        model = timm.create_model(source, pretrained=True, features_only=True, out_indices=GRAM_STAGES)
        settings = timm.data.resolve_model_data_config(model)
        texture = Texture(name, model.eval(), settings["mean"], settings["std"])
        texture.features(Image.new("RGB", (48, 40)))  # a network for one size of picture fails here, not mid-run
    return texture


def load_clip(name: str, download: bool, flag: str = "--clip-network") -> Clip:
    """`name` is open_clip's ARCHITECTURE:TAG, or a folder with open_clip_config.json and the weights."""
    options = {}
    if Path(name).is_dir():
        source, name = f"local-dir:{name}", Path(name).resolve().name
    else:
        source, _, tag = name.partition(":")
        if not (published := open_clip.get_pretrained_cfg(source, tag)):
            raise PaintFlowError(f"{name} is neither a folder nor one of open_clip's ARCHITECTURE:TAG: see {flag}.")
        repository, _, file = published["hf_hub"].rpartition("/")
        weights = repository and _cached(repository, *([file] if file else [HF_SAFE_WEIGHTS_NAME, HF_WEIGHTS_NAME]))
        if not (weights or download):
            raise PaintFlowError(f"{name} is not downloaded: add --download to fetch it, or give {flag} a folder.")
        # Given a file, open_clip stays off the network, but no longer knows what goes with the tag.
        options = {f"image_{key}": published[key] for key in ("mean", "std", "interpolation", "resize_mode")}
        options |= {"pretrained": weights or tag, "force_quick_gelu": published.get("quick_gelu", False)}
    with _explaining(name, flag):
        model, preprocess = open_clip.create_model_from_pretrained(source, **options)
        return Clip(name, model.eval(), preprocess, open_clip.get_tokenizer(source))


def load_aesthetic(clip_name: str, head_file: Path | None, download: bool) -> Aesthetic:
    """LAION's aesthetic predictor: five linear layers on a CLIP embedding."""
    clip = load_clip(clip_name, download, "--aesthetic-network")
    name = head_file.name if head_file else AESTHETIC_HEAD[0]
    file = head_file or _cached(*AESTHETIC_HEAD)
    if not (file or download):
        raise PaintFlowError(f"{name} is not downloaded: add --download to fetch it, or give --aesthetic-head a file.")
    head = nn.Sequential(  # the identities stand where it was trained with dropout
        *(nn.Linear(768, 1024), nn.Identity(), nn.Linear(1024, 128), nn.Identity(), nn.Linear(128, 64), nn.Identity()),
        *(nn.Linear(64, 16), nn.Linear(16, 1)),
    )
    with _explaining(name, "--aesthetic-head"):
        weights = torch.load(file or hf_hub_download(*AESTHETIC_HEAD), map_location="cpu", weights_only=True)
        nn.ModuleDict({"layers": head}).load_state_dict(weights)
        aesthetic = Aesthetic(f"{name} on {clip.name}", nn.ModuleList([clip.model, head]), clip, head)
        aesthetic.rating(Image.new("RGB", (SMALLEST, SMALLEST)))  # fails if the embedding is of another width
    return aesthetic


def load_inception(file: Path | None) -> Inception:
    """FID's own Inception v3. Without `file`, torch-fidelity fetches its 96 MB once."""
    name = file.name if file else "inception-2015-12-05"
    with _explaining(name, "--fid-network"):
        if file:
            torch.load(file, weights_only=True)  # the library would run any code that the pickle holds
        return Inception(name, FeatureExtractorInceptionV3("inception-v3-compat", ["2048"], file))


def _cached(repository: str, *names: str) -> str | None:
    found = (try_to_load_from_cache(repository, name) for name in names)
    return next((path for path in found if isinstance(path, str)), None)


@contextmanager
def _explaining(name: str, flag: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library has errors of its own, for the download and for the file
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".: ")[:160] or type(error).__name__
        raise PaintFlowError(f"{name} could not be loaded ({cause}): see {flag}.") from error
