"""Export a checkpoint: have a child process trace it, check the graph with onnxruntime, and only then write it."""

import importlib.util
import math
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from ..analysis.export import refuse_to_overwrite, require_a_place_for, save_file
from ..config.changeable_settings import evaluation_caveat, why_no_evaluation
from ..config.code_references import with_arguments
from ..config.run_config import RunConfig
from ..doctor.error_findings import FindingError
from ..doctor.report import finding_text
from ..doctor.watch_steps import row_of
from ..envs.adapters import leaves
from ..errors import BadInput, CommandFailed, install_advice
from ..findings.finding import Code
from ..launch.moved_project import relocated_checkpoint
from ..launch.resolve_paths import resolve_paths
from ..process.child_task import ChildTask
from ..remote.machines import on_machine
from ..runs.checkpoints import CheckpointInfo
from ..runs.folder import RunFolder
from ..runs.liveness import read_status
from ..runs.recordings import list_recordings
from ..util.formatting import counted
from ..version import __version__
from .snippet import playing_snippet
from .traced import ACTION, NEXT_STATES, Traced, batch_axis, name_of

_TOLERANCE = 1e-4
_MOST_STORED_OBSERVATIONS = 300


@dataclass(frozen=True)
class Exported:
    """This says what an export has written, in sentences for the user."""

    summary: list[str]
    not_included: list[str]
    """What has to be done outside the file."""
    snippet: str


def export_onnx(
    folder: RunFolder, checkpoint: CheckpointInfo, target: Path, cancelled: Callable[[], bool] = lambda: False
) -> Exported:
    """Write a checkpoint's policy to `target`. If it would not act as `predict` does, raise `CommandFailed` instead."""
    if target.suffix.lower() != ".onnx":
        refuse_to_overwrite(target, [folder.path])
    require_a_place_for(target)
    graph, exported = on_machine(folder.machine, checked_graph)(folder, checkpoint, str(target), cancelled)
    save_file(target, graph)
    return exported


def checked_graph(
    folder: RunFolder, checkpoint: CheckpointInfo, target: str, cancelled: Callable[[], bool]
) -> tuple[bytes, Exported]:
    """Return the file's contents, and what to tell the user once they are in `target`."""
    for package in ("onnx", "onnxruntime"):
        if not importlib.util.find_spec(package):
            raise BadInput(f"an export to ONNX needs {package}. {install_advice(package)}")
    checkpoint, _ = relocated_checkpoint(folder, checkpoint)
    config = resolve_paths(checkpoint.config)
    traced = _trace(folder, config, checkpoint, cancelled)
    not_included = _not_included(folder, config, traced)
    about = {"env": Path(config.env).name, "algo": config.algo, "run": folder.name, "step": str(checkpoint.step)}
    graph = _with_metadata(traced.graph, about | {"not_included": "\n".join(not_included)})
    session = _checked_session(graph, traced)
    random = len(traced.near_ties) - traced.real_observations
    counts = [
        counted(count, f"{kind} observation")
        for kind, count in (("real", traced.real_observations), ("random", random))
        if count
    ]
    summary = [
        f"The policy of step {checkpoint.step:,} is in {target}. Its actions match SB3's on {' and '.join(counts)}.",
        f"Inputs: {_listed(session.get_inputs())}",
        f"Outputs: {_listed(session.get_outputs())}",
    ]
    if traced.normalizes:
        summary.append("Give it raw observations. It normalises them itself, with the statistics of that step.")
    return graph, Exported(summary, not_included, playing_snippet(Path(target), traced.interface))


def _trace(folder: RunFolder, config: RunConfig, checkpoint: CheckpointInfo, cancelled: Callable[[], bool]) -> Traced:
    # A simulator may move hardware, and in the other cases the model has not seen what a new environment would give.
    may_make_env = not (
        config.simulator.single_instance
        or why_no_evaluation(config)
        or evaluation_caveat(config)
        or config.hyperparams["vec_env_wrapper"]
    )
    function = "sb3_reins.core.onnx_export.trace:trace_checkpoint"
    try:
        with ChildTask(config, function, checkpoint, may_make_env, _recorded_observations(folder)) as task:
            traced: Traced | None = task.next(cancelled=cancelled)
    except FindingError as error:
        raise CommandFailed(f"the policy cannot be exported.\n{finding_text(error.finding).rstrip()}") from None
    if not traced:
        raise CancelledError
    return traced


def _recorded_observations(folder: RunFolder) -> list[Any]:
    for recording in list_recordings(folder)[-1:]:
        with suppress(BadInput):
            episode = recording.read(recording.episodes[-1])
            rows = episode.observations.get("", episode.observations)
            return [row_of(rows, index) for index in range(min(episode.observation_count, _MOST_STORED_OBSERVATIONS))]
    return []


def _not_included(folder: RunFolder, config: RunConfig, traced: Traced) -> list[str]:
    wrappers = [
        name for key in ("env_wrapper", "vec_env_wrapper") for name, _ in with_arguments(config.hyperparams[key])
    ]
    wrappers += (config.script_env or {}).get("left_out") or []
    notes = []
    if wrappers or (config.script and not traced.is_own_environment):
        names = f" ({', '.join(wrappers)})" if wrappers else ", if the script has any"
        notes.append(f"Your wrappers{names}. Wrap the environment in them, as for training.")
    if (interface := traced.interface).frames > 1:
        padding = "NaN, or 0 in integers" if math.isnan(interface.padding) else "zeros"
        notes.append(
            f"Frame stacking. Give the last {interface.frames} observations, oldest first, joined along their last "
            f"axis or an image's channels. Those from before the episode's start are {padding}."
        )
    if not traced.is_own_environment:  # then its own spaces are unknown
        if config.repair.rescale_actions:
            notes.append("The scaling of actions. They are in [-1, 1], which stands for the environment's bounds.")
        adaptations = (each for each in read_status(folder.status).findings if each.code == Code.UNSUPPORTED_SPACE)
        notes += [f"The adaptation of spaces. {each.message}" for each in adaptations]
    return notes


def _with_metadata(graph: bytes, metadata: dict[str, str]) -> bytes:
    import onnx

    model = onnx.load_model_from_string(graph)
    onnx.helper.set_model_props(model, metadata | {"reins_version": __version__})
    return bytes(model.SerializeToString())


def _checked_session(graph: bytes, traced: Traced) -> Any:
    """Run the graph on the whole batch and on one row, and raise `CommandFailed` if it differs from `predict`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # its errors are raised as well
    tolerances: dict[str, Any] = dict.fromkeys(NEXT_STATES, 10 * _TOLERANCE)
    for path, part in leaves(traced.interface.action_space):
        tolerances[name_of(ACTION, path)] = _TOLERANCE * (part.high - part.low) if isinstance(part, spaces.Box) else 0
    batches = np.arange(len(traced.near_ties)), np.array([len(traced.near_ties) - 1])
    try:
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        results = [session.run(list(traced.outputs), _rows(traced.inputs, rows)) for rows in batches]
    except Exception as error:  # onnxruntime's errors have no base class of their own
        raise CommandFailed(f"onnxruntime cannot run this policy, so nothing was written: {error}") from None
    for rows, result in zip(batches, results, strict=True):
        for (name, wanted), given in zip(_rows(traced.outputs, rows).items(), result, strict=True):
            difference = f"its shape is {given.shape}, and not {wanted.shape}"
            if given.shape == wanted.shape:
                is_wrong = ~(np.abs(given.astype(float) - wanted) <= tolerances[name])
                wrong = rows[np.moveaxis(is_wrong, batch_axis(name), 0).reshape(len(rows), -1).any(1)]
                count = np.count_nonzero(~traced.near_ties[wrong])
                difference = f"it does so on {count:,} of {counted(len(rows), 'observation')}" if count else ""
            if difference:
                raise CommandFailed(
                    f"the exported {name} differs from that of predict, so nothing was written: {difference}. "
                    "A network of your own may branch on its input, use NumPy, or draw random numbers"
                )
    return session


def _rows(batches: dict[str, Any], rows: Any) -> dict[str, Any]:
    return {name: each.take(rows, batch_axis(name)) for name, each in batches.items()}


def _listed(arguments: list[Any]) -> str:
    kinds = {"tensor(float)": "float32", "tensor(double)": "float64"}
    return "; ".join(
        f"{each.name}, {kinds.get(each.type, each.type[len('tensor(') : -1])} [{', '.join(map(str, each.shape))}]"
        for each in arguments
    )
