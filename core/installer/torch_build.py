"""Choose the build of torch that this machine can use, and the page that offers it."""

import os
import re
import shutil
import sys
from pathlib import Path

from .failures import SetupError
from .machine import output_of

CPU = "cpu"
NEW_CUDA = "cu130"
"""Runs on compute capability 7.5 and above, with driver 580 or newer."""
OLD_CUDA = "cu126"
"""Runs on compute capability 5.0 to 9.0, with driver 528 or newer."""
ON_PYPI = NEW_CUDA if sys.platform == "linux" else CPU
_SITE = "https://download.pytorch.org/whl"


def build_for_cards(listing: str) -> str:
    """Return the build for the cards that `nvidia-smi` lists, each as "compute capability, driver version"."""
    cards = re.findall(r"^(\d+\.\d+), (\d+)", listing, re.MULTILINE)
    capabilities = [float(capability) for capability, _ in cards]
    driver = int(cards[0][1]) if cards else 0
    if driver >= 580 and (min(capabilities) >= 7.5 or max(capabilities) >= 10):
        return NEW_CUDA
    return OLD_CUDA if driver >= 528 and any(5 <= each < 10 for each in capabilities) else CPU


def wanted_build(notes: "list[str]") -> str:
    """Return the build that the user has asked for, or else the one that suits the machine."""
    chosen = os.environ.get("REINS_TORCH_BUILD", "").strip().lower()
    if chosen and not re.fullmatch(r"cpu|xpu|cu\d+|rocm[\d.]+", chosen):
        raise SetupError(f"REINS_TORCH_BUILD must be {CPU}, {OLD_CUDA} or {NEW_CUDA}, not {chosen}.")
    cpu_page = os.environ.get("REINS_CPU_TORCH")
    if chosen or sys.platform == "darwin" or cpu_page == "":
        return chosen or ON_PYPI
    if cpu_page:
        return CPU
    listing = output_of(["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"])
    if not listing:  # a driver may be loaded later, and a cluster's login node has no GPU though its jobs do
        may_use_cuda = Path("/proc/driver/nvidia").exists() or shutil.which("nvidia-smi") or shutil.which("sbatch")
        return ON_PYPI if may_use_cuda else CPU
    build = build_for_cards(listing)
    if build == CPU:
        notes.append("The NVIDIA card or its driver is too old for torch, so Reins trains on the CPU.")
    return build


def page_of(build: str) -> str:
    site = os.environ.get("REINS_TORCH_MIRROR", "").rstrip("/") or _SITE
    return (build == CPU and os.environ.get("REINS_CPU_TORCH")) or f"{site}/{build}/torch/"
