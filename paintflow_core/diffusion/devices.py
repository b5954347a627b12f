"""Which device the diffusion model would use, found without importing torch unless there is a card to ask about."""

import os
import platform
import shutil
import subprocess
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

REINSTALL = "pip install --force-reinstall torch torchvision --index-url https://download.pytorch.org/whl/{}"


@dataclass(frozen=True)
class Device:
    kind: str  # torch's name for it: cuda, mps or cpu
    name: str
    remedy: str | None = None  # set when there is an NVIDIA card that torch cannot use

    @property
    def is_gpu(self) -> bool:
        return self.kind != "cpu"


@cache
def best_device() -> Device:
    if platform.system() == "Darwin" and platform.machine() == "arm64":
        return Device("mps", "Apple GPU")
    card = _nvidia_card()
    if not card and not Path("/dev/kfd").exists():  # AMD's ROCm, which torch also calls cuda
        return Device("cpu", "CPU")
    import torch

    with warnings.catch_warnings(action="ignore"):  # the remedy says it more plainly
        available = torch.cuda.is_available()
        too_old = available and card and torch.cuda.get_device_capability() < _oldest(torch.cuda.get_arch_list())
    if available and not too_old:
        return Device("cuda", torch.cuda.get_device_name())
    if not card or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return Device("cpu", "CPU")
    if too_old:
        remedy = f"This build of torch is too new for your {card}: run `{REINSTALL.format('cu126')}`"
    elif torch.version.cuda:
        remedy = (
            f"The driver of your {card} is too old for CUDA {torch.version.cuda}: update it from nvidia.com/drivers"
        )
    else:
        remedy = f"This build of torch cannot use your {card}: run `{REINSTALL.format('cu130')}`"
    return Device("cpu", "CPU", f"{remedy}, then start PaintFlow again.")


def _oldest(architectures: list[str]) -> tuple[int, int]:
    """The least compute capability among names such as sm_75 and sm_90a."""
    return divmod(min((int("".join(filter(str.isdigit, name))) for name in architectures), default=0), 10)


def _nvidia_card() -> str | None:
    if not (tool := shutil.which("nvidia-smi")):
        return None
    try:
        listed = subprocess.run([tool, "--query-gpu=name", "--format=csv,noheader"], capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return listed.stdout.decode(errors="replace").partition("\n")[0].strip() if listed.returncode == 0 else None
