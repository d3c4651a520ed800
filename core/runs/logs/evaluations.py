"""Read the `evaluations.npz` that SB3's `EvalCallback` writes."""

from pathlib import Path

import numpy as np

from ...errors import BadInput
from ...util import size_limits
from .. import metrics
from ..npz import read_arrays
from .log_file import LogFile

_SUMMARIES = (
    (metrics.EVAL_REWARD, "results", np.mean),
    (metrics.EVAL_STD, "results", np.std),
    (metrics.EVAL_LENGTH, "ep_lengths", np.mean),
    (metrics.EVAL_SUCCESS, "successes", np.mean),
)


def read_evaluations(path: Path) -> LogFile:
    """Read the file, and reduce each evaluation's episodes to one point of each `eval/` metric."""
    arrays = {
        name: each
        for name, each in read_arrays(path, size_limits.EVALUATION_BYTES).items()
        if each.dtype.kind in "biuf"
    }
    for name in ("timesteps", "results"):
        if name not in arrays:
            raise BadInput(f"{path} has no numbers called {name}, which SB3's EvalCallback writes")
    log = LogFile(path)
    steps = arrays["timesteps"].ravel()
    for metric, name, summary in _SUMMARIES:
        if name not in arrays or not arrays[name].size:
            continue
        if arrays[name].shape[:1] != steps.shape:
            log.note(f"left out {name}, which does not have a row for each of the timesteps.")
            continue
        with np.errstate(all="ignore"):
            values = summary(arrays[name].reshape(len(steps), -1).astype(float), axis=1)
            log.metrics[metric] = metrics.points_of(steps, path.stat().st_mtime, values)
    if "ep_lengths" in arrays and arrays["ep_lengths"].shape == arrays["results"].shape:
        log.episodes = list(zip(arrays["results"].ravel().tolist(), arrays["ep_lengths"].ravel().tolist(), strict=True))
    return log
