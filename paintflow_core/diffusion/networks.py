"""The networks of one model, and the weights folder that holds a trained one."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from diffusers import AutoencoderKL, AutoencoderTiny, DDIMScheduler, UNet2DConditionModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import CLIPTextModel, CLIPTokenizer, CLIPVisionModelWithProjection

from paintflow_core.diffusion import MANIFEST
from paintflow_core.diffusion.denoiser import Denoiser, SemanticExtractor
from paintflow_core.diffusion.unet import Network
from paintflow_core.errors import PaintFlowError, is_out_of_memory

FORMAT = 1
SEMANTICS = "semantics.safetensors"
AUTOENCODERS = {kind.__name__: kind for kind in (AutoencoderKL, AutoencoderTiny)}


class FaultyWeights(PaintFlowError):
    """A file that is missing, damaged, or made for another model."""


@dataclass(eq=False)
class Networks:
    denoiser: Denoiser
    vae: Network  # AutoencoderKL or AutoencoderTiny
    tokenizer: Any
    text_encoder: Network  # CLIPTextModel
    image_encoder: Network  # CLIPVisionModelWithProjection
    scheduler: Any  # a DDIMScheduler that holds the noise schedule of training
    controlnet: Network | None = None  # without one, the sketch is a channel

    @property
    def factor(self) -> int:
        """Pixels to a latent cell, along one side."""
        return 2 ** (len(self.vae.config.block_out_channels) - 1)

    @property
    def unit(self) -> int:
        """Pixels to a cell of the U-Net's coarsest level, along one side."""
        return self.factor * 2 ** (len(self.denoiser.unet.config.block_out_channels) - 1)

    @property
    def size(self) -> int:
        """The side of the pictures that the U-Net learnt from."""
        return self.denoiser.unet.config.sample_size * self.factor

    @property
    def modules(self) -> list[Network]:
        every = (self.denoiser, self.controlnet, self.vae, self.text_encoder, self.image_encoder)
        return [module for module in every if module is not None]


def save_folder(networks: Networks, folder: Path, dtype: torch.dtype = torch.float16) -> None:
    """Write a weights folder. The manifest comes last, so a folder that has one is whole."""

    def stored(module: Network) -> dict[str, torch.Tensor]:
        return {key: value.to("cpu", dtype, copy=True).contiguous() for key, value in module.state_dict().items()}

    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST).unlink(missing_ok=True)
    for name, module in (("unet", networks.denoiser.unet), ("vae", networks.vae)):
        # The path that a network was loaded from is the trainer's own business.
        config = {key: value for key, value in json.loads(module.to_json_string()).items() if key != "_name_or_path"}
        if isinstance(module, AutoencoderTiny):
            del config["block_out_channels"]  # it derives this key, and warns on loading it
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "config.json").write_text(json.dumps(config, indent=2), "utf-8")
        save_file(stored(module), folder / name / "diffusion_pytorch_model.safetensors")
    for name, module in (("text_encoder", networks.text_encoder), ("image_encoder", networks.image_encoder)):
        with quietly():
            module.save_pretrained(folder / name, state_dict=stored(module))
    networks.tokenizer.save_pretrained(folder / "tokenizer")
    networks.scheduler.save_pretrained(folder / "scheduler")
    semantics = {key: value for key, value in stored(networks.denoiser).items() if not key.startswith("unet.")}
    save_file(semantics, folder / SEMANTICS)
    manifest = {"format": FORMAT, "queries": semantics["extractor.queries"].shape[1]}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2), "utf-8")


def load_folder(folder: Path, dtype: torch.dtype = torch.float32) -> Networks:
    with reading(folder / MANIFEST):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise PaintFlowError(f"The weights in {folder} are from a later PaintFlow: upgrade to use them.")
    unet = load_network(UNet2DConditionModel, folder / "unet", dtype)
    image_encoder = load_network(CLIPVisionModelWithProjection, folder / "image_encoder", dtype)
    with reading(folder / SEMANTICS):
        widths = image_encoder.config.hidden_size, unet.config.cross_attention_dim
        with torch.device("meta"):
            denoiser = Denoiser(unet, SemanticExtractor(*widths, manifest["queries"]))
        load_semantics(denoiser, load_file(folder / SEMANTICS), folder / SEMANTICS, dtype)
    return Networks(
        denoiser,
        load_network(autoencoder_kind(folder / "vae"), folder / "vae", dtype),
        load_tokenizer(folder / "tokenizer"),
        load_network(CLIPTextModel, folder / "text_encoder", dtype),
        image_encoder,
        load_scheduler(folder / "scheduler"),
    )


def autoencoder_kind(folder: Path) -> Any:
    with reading(folder):
        return AUTOENCODERS[json.loads((folder / "config.json").read_bytes())["_class_name"]]


def load_network(kind: Any, folder: Path, dtype: torch.dtype, variant: str | None = None) -> Network:
    """A diffusers or transformers model, from safetensors that hold its keys and no others."""
    with reading(folder), quietly():
        (folder / "config.json").stat()  # or the libraries take the path for a name on the hub
        network, found = kind.from_pretrained(
            folder, dtype=dtype, variant=variant, use_safetensors=True, local_files_only=True, output_loading_info=True
        )
    check_keys(folder, found["missing_keys"], found["unexpected_keys"])
    return network.eval().requires_grad_(False)


def load_semantics(denoiser: Denoiser, weights: Mapping[str, torch.Tensor], file: Path, dtype: torch.dtype) -> None:
    """Fill in the extractor and the reference's projections: the only keys that the U-Net's own file lacks."""
    found = denoiser.load_state_dict({key: value.to(dtype) for key, value in weights.items()}, False, assign=True)
    check_keys(file, [key for key in found.missing_keys if not key.startswith("unet.")], found.unexpected_keys)
    denoiser.eval().requires_grad_(False)


def load_tokenizer(folder: Path) -> Any:
    with reading(folder):
        (folder / "tokenizer_config.json").stat()
        return CLIPTokenizer.from_pretrained(folder, local_files_only=True)


def load_scheduler(folder: Path) -> Any:
    with reading(folder):
        config = json.loads((folder / "scheduler_config.json").read_bytes())
        return DDIMScheduler(**DDIMScheduler.extract_init_dict(config)[0])  # less other schedulers' keys


def check_keys(source: Path, missing: Iterable[str], unexpected: Iterable[str]) -> None:
    for fault, keys in (("lack", sorted(missing)), ("hold the unknown key", sorted(unexpected))):
        if keys:
            others = f" and {len(keys) - 1} more" if keys[1:] else ""
            raise FaultyWeights(f"The weights in {source} {fault} {keys[0]}{others}.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the many ways in which the libraries meet a damaged file into one sentence that names it."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, MemoryError, SafetensorError) as error:
        if is_out_of_memory(error):
            raise PaintFlowError("There is too little memory to load the model: close other programs.") from error
        raise FaultyWeights(f"The weights in {path} are missing or damaged.") from error


@contextmanager
def quietly() -> Iterator[None]:
    """Without the libraries' progress bars and reports on keys: `check_keys` says what matters."""
    with ExitStack() as restore:
        for log in (diffusers.utils.logging, transformers.utils.logging):
            restore.callback(log.set_verbosity, log.get_verbosity())
            if log.is_progress_bar_enabled():
                restore.callback(log.enable_progress_bar)
            log.set_verbosity(log.CRITICAL)
            log.disable_progress_bar()
        yield
