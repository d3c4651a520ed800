"""Choose the device to train on, and try a GPU before trusting it."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from ..config.run_config import RunConfig
from ..errors import BadSetting
from ..findings import catalogue
from ..findings.finding import Finding
from ..installer.checkout import VENV, setup_command
from ..util.external_programs import output_of

_QUERY_SECONDS = 20


def choose_device(config: RunConfig, on_fallback: Callable[[Finding], None] = lambda _: None) -> str:
    """Return the torch device to train on. If `auto` passes over a GPU, `on_fallback` gets a finding on why."""
    # SB3 itself warns that such models are slower on a GPU.
    is_small = config.algorithm.on_policy and config.hyperparams["policy"].startswith("Mlp")
    if config.device == "cpu" or (config.device == "auto" and is_small):
        return "cpu"
    if not (problem := why_no_gpu()):
        return "cuda"
    if config.device == "cuda":
        raise BadSetting("device", f"cuda was asked for, but {problem}. Use auto or cpu")
    if torch.cuda.is_available() or _has_a_card():
        on_fallback(catalogue.unusable_gpu(problem, setup_command() if Path(sys.prefix) == VENV else ""))
    return "cpu"


@contextmanager
def gpu_hidden() -> Iterator[None]:
    """Make torch say for the duration of a `with` block that there is no GPU.

    Otherwise even an optimiser on the CPU asks for the GPU's stream at each step, which fails if the card is taken.
    """
    is_available = torch.cuda.is_available
    torch.cuda.is_available = lambda: False
    try:
        yield
    finally:
        torch.cuda.is_available = is_available


def why_no_gpu() -> str:
    """Return why torch cannot compute on the GPU, or an empty string if it can. It draws no random number."""
    version = f"torch {torch.__version__}"
    with warnings.catch_warnings(record=True) as caught:  # torch tells of an old driver only in a warning
        warnings.simplefilter("always")
        is_available = torch.cuda.is_available()
    if not is_available:
        cause = "it is built for the CPU alone" if torch.version.cuda is None else caught and caught[0].message
        return f"{version} finds no GPU" + (f": {_first_line(cause)}" if cause else "")
    try:  # `is_available` is also true of a card for which this build has no kernels, or whose memory is taken
        ones = torch.ones(2, 2, device="cuda")
        (ones @ ones).sum().item()
    except Exception as error:
        return f"{version} cannot compute on the GPU: {_first_line(error)}"
    return ""


def _has_a_card() -> bool:
    """Say whether the machine has an NVIDIA card that the user has not hidden."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and "GPU " in (output_of(["nvidia-smi", "--list-gpus"], _QUERY_SECONDS) or "")


def _first_line(cause: object) -> str:
    return str(cause).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
