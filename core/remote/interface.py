"""List all that may cross between two machines: the functions that a host offers, and the classes of the values."""

from collections.abc import Callable
from typing import Any

PROTOCOL = 3
"""Increase it when a listed function's parameters, or a listed class's fields, change. A test notices that."""

GREETING = b"reins-link"
"""A host's first line is this word, its `PROTOCOL` and its version. That never changes."""

PACKAGE = "sb3_reins.core."

COMPUTING = frozenset(
    {
        "cli.episodes:play_episode",
        "launch.score_checkpoint:score_in_child",
        "onnx_export.export:checked_graph",
        "playback.remote:serve_playback",
        "report.clip:film",
    }
)
"""These functions play a policy, which the user has to allow on a cluster's login node."""

FUNCTIONS = COMPUTING | {
    "batches.capacity:require_free_simulator",
    "batches.parse_seeds_and_grid:BatchRequest.start_in_the_background",
    "cli.control:control",
    "cli.evaluate:checkpoint_or_best",
    "cures.plan:CurePlan.start",
    "cures.plan:plan_cures",
    "cures.ranking:read_ranking",
    "launch.apply_fix:prepare_fix",
    "launch.from_a_form:check_for_a_form",
    "launch.from_a_form:prepare_from_a_form",
    "launch.from_a_form:prepare_script_from_a_form",
    "launch.from_a_form:read_for_a_form",
    "launch.inspect_user_file:file_info",
    "launch.moved_project:relocated",
    "launch.prepare_job:prepare_branch",
    "launch.prepare_job:prepare_resume",
    "launch.prepare_job:prepare_run",
    "launch.run_again:config_to_run_again",
    "remote.files:list_folder",
    "remote.files:send_folder",
    "remote.listing:add_here",
    "remote.listing:changes_here",
    "remote.login_node:is_login_node",
    "remote.points:missing_points",
    "remote.run_connection:serve_run",
    "report.write:versions_of",
    "runs.checkpoints:find_checkpoint",
    "runs.checkpoints:list_checkpoints",
    "runs.checkpoints:name_checkpoint",
    "runs.create_and_find:find_path",
    "runs.create_and_find:find_run",
    "runs.create_and_find:find_run_or_batch",
    "runs.create_and_find:is_batch",
    "runs.demonstrations:add_demonstration",
    "runs.demonstrations:episodes_file",
    "runs.demonstrations:list_demonstrations",
    "runs.demonstrations:set_discarded",
    "runs.listing:ListedRun.relabel",
    "runs.listing:runs_below",
    "runs.read_whole_run:read_run",
    "runs.recordings:Recording.read",
    "runs.recordings:find_episode",
    "runs.recordings:list_recordings",
    "speed.search:find_faster_for_run",
    "studies.lock:stop_study",
    "studies.results:read_study",
    "studies.start:plan_startable_study",
    "studies.start:prepare_best",
    "studies.start:start_in_the_background",
    "supervisor.file_channel:bug_report_for",
    "supervisor.file_channel:stop_runs",
    "util.atomic:remove_folder",
    "util.data_folder:home",
}

CLASSES = {
    "batches.parse_seeds_and_grid": "BatchRequest",
    "batches.plan": "Member Plan",
    "config.run_config": "RunConfig EvalConfig CheckpointConfig RecordConfig WatchConfig SimulatorConfig TeachConfig "
    "RepairConfig",
    "cures.candidates": "Candidate",
    "cures.plan": "CurePlan",
    "cures.ranking": "Outcome Ranking Trial",
    "doctor.config_checks": "Memory",
    "envs.description": "EnvDescription",
    "envs.frames": "PackedImage TextFrame TraceFrame",
    "envs.keymaps.keymap": "Binding KeyMap",
    "envs.source_scan": "Candidate FileScan Parameter",
    "findings.finding": "Code Finding ProbeFinding Severity",
    "launch.inspect_user_file": "FileInfo",
    "launch.score_checkpoint": "Score",
    "onnx_export.export": "Exported",
    "playback.episodes.messages": "Checked Failed MapRequest Play Played Replay Replayed ValueMap Wanted",
    "playback.messages": "Correction CorrectionRequest CorrectionStart PlaybackUpdate PlayerKind PlayerState "
    "PlayRequest ViewSize",
    "playback.remote": "Video",
    "protocol.commands": "ChangeSettings DumpStacks Evaluate ForceStop HandBack HoldKeys Pause ReloadDemonstrations "
    "Request Resume SaveCheckpoint SetPace SingleStep StartController Stop Subscribe TakeOver",
    "protocol.link": "PolicyCopy Reply",
    "protocol.run_update": "RunUpdate",
    "remote.calls": "Call Callback Failure Result",
    "remote.points": "MissingPoints",
    "report.clip": "Clip",
    "runs.checkpoints": "CheckpointInfo",
    "runs.demonstrations": "Demonstration",
    "runs.diagnosis": "ActionUse Diagnosis Range",
    "runs.episode": "EpisodeContext EpisodeInfo RecordedEpisode",
    "runs.folder": "RunFolder",
    "runs.labels": "Labels",
    "runs.listing": "ListedRun",
    "runs.plot_marks": "Mark",
    "runs.read_whole_run": "RunRecord",
    "runs.recordings": "Recording",
    "runs.source_copy": "SourceCopy",
    "runs.status": "Pace Phase State Status",
    "speed.search": "SpeedOffer SpeedTrial",
    "studies.journal": "Ending Trial",
    "studies.plan": "StudyPlan",
    "studies.results": "Results StudyReading",
    "studies.space": "Choices Range",
}
"""The dataclasses, named tuples and enums, by their modules. Building one runs nothing but its own checks."""

CLASS_NAMES = frozenset(f"{module}:{name}" for module, names in CLASSES.items() for name in names.split())


def name_of(named: Callable[..., Any]) -> str:
    """Return the name under which a function or a class is listed here."""
    return f"{named.__module__.removeprefix(PACKAGE)}:{named.__qualname__}"
