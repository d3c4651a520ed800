"""Run `reins export --onnx`, which writes a checkpoint's policy as one ONNX file."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import BadInput
from ..onnx_export.export import export_onnx
from .evaluate import named_or_best


def export_policy(runs: Sequence[str], checkpoint_name: str | None, destination: Path) -> int:
    """Export the policy of one run, and print what the file takes and gives, what it lacks, and how to run it."""
    if len(runs) != 1:
        raise BadInput("--onnx takes one run")
    exported = export_onnx(*named_or_best(runs[0], checkpoint_name), destination.expanduser())
    print(*exported.summary, *(f"Not in the file: {each}" for each in exported.not_included), sep="\n")
    print(f"\nTo run it, without torch or Reins:\n\n{exported.snippet}", end="")
    return 0
