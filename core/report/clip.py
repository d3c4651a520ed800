"""Film one episode of a run, in a child process that replays it."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path

from ..config.changeable_settings import why_no_evaluation
from ..config.run_config import FIRST_TEST_SEED
from ..doctor.error_findings import FindingError
from ..envs.frames import PackedImage
from ..errors import BadInput
from ..launch.moved_project import relocated
from ..launch.resolve_paths import resolve_paths
from ..playback.episodes.messages import Checked, Play, Played, Replayed
from ..playback.video import VideoWriter, check_video_path
from ..process.child_task import ChildTask
from ..runs.checkpoints import CheckpointInfo
from ..runs.episode import MEDIAN, RecordedEpisode
from ..runs.folder import RunFolder
from ..runs.read_whole_run import read_config
from ..runs.recordings import list_recordings
from ..util.formatting import capitalized, counted, format_value

_MOST_SECONDS = 20
_MOST_FRAMES = 1000
_SECONDS_TO_FILM = 120


@dataclass(frozen=True)
class Clip:
    """A clip is an MP4 with its caption. Without a video, the caption says why there is none."""

    caption: str
    video: bytes = b""


def film(folder: RunFolder, checkpoint: CheckpointInfo | None, cancelled: Callable[[], bool]) -> Clip:
    """Film the median episode of the last evaluation, which unpickles nothing, or else one that `checkpoint` plays."""
    try:
        with tempfile.TemporaryDirectory() as temporary:
            return _film(folder, checkpoint, Path(temporary, "clip.mp4"), cancelled)
    except (BadInput, FindingError, TimeoutError) as error:
        problem = error.finding.message if isinstance(error, FindingError) else str(error) or "filming took too long"
        return Clip(f"There is no clip. {capitalized(problem).rstrip('.')}.")


def _film(folder: RunFolder, checkpoint: CheckpointInfo | None, path: Path, cancelled: Callable[[], bool]) -> Clip:
    check_video_path(path)
    config = read_config(folder)
    if config.simulator.single_instance:
        raise BadInput("a simulator with a single instance is never replayed")
    if problem := why_no_evaluation(config):
        raise BadInput(problem)
    config = resolve_paths(relocated(config, folder, checkpoint))
    source = Play(0, checkpoint, FIRST_TEST_SEED) if checkpoint else _median_episode(folder)
    function = "sb3_reins.core.playback.episodes.server:replay_start"
    deadline = time.monotonic() + _SECONDS_TO_FILM
    frames = {}
    with ChildTask(config, function, source, checkpoint, _MOST_SECONDS, _MOST_FRAMES) as task:
        while answer := task.next(deadline, cancelled):
            match answer:
                case Played(_, episode):
                    pass
                case Replayed(_, position, frame):
                    frames[position] = frame
                case Checked(is_last=True) if answer.difference or not frames:
                    raise BadInput(answer.why_no_picture or f"the episode does not repeat: {answer.difference}")
    if cancelled():
        raise CancelledError
    writer = VideoWriter(path, episode.context.steps_per_second * len(frames) / (max(frames) + 1))
    for _, frame in sorted(frames.items()):
        writer.add([frame.unpacked() if isinstance(frame, PackedImage) else frame])
    writer.finish()
    info = episode.info
    which = f"Seed {info.seed:,}" if checkpoint else "The median episode of the last evaluation"
    shown = f", of which the first {max(frames):,} are shown" if max(frames) < info.length else ""
    result = f"reward {format_value(info.reward)} in {counted(info.length, 'step')}{shown}"
    return Clip(f"{which}, by the policy of step {info.step:,}: {result}.", path.read_bytes())


def _median_episode(folder: RunFolder) -> RecordedEpisode:
    for recording in list_recordings(folder)[-1:]:
        for info in recording.episodes:
            if MEDIAN in info.ranks and info.seed is not None:
                return recording.read(info)
    raise BadInput("the run has no recorded episode with a seed. To film a checkpoint, export with --checkpoint NAME")
