"""Run the playback loop in a child process, and exchange messages with it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from ..config.run_config import RunConfig
from ..envs.keymaps.keymap import KeyMap
from ..errors import BadInput
from ..launch.resolve_paths import resolve_paths
from ..process.child_task import ChildTask
from ..process.child_task_main import Placeholder
from .episodes.messages import Answer
from .messages import Correction, PlaybackUpdate, RecordVideo
from .video import VideoWriter

PLAYBACK_LOOP = "sb3_reins.core.playback.server:play"
EPISODE_SERVER = "sb3_reins.core.playback.episodes.server:serve"

PlaybackEvent = PlaybackUpdate | KeyMap | Path | BadInput | Correction | Answer
"""A `Path` names a finished video, and a `BadInput` says why a video could not be written."""


class PlaybackClient:
    """Send messages to the playback loop, pass on its updates, and write the videos that it is asked for.

    `function` may name the episode server instead. It gets the queue of messages, and then `arguments`.
    """

    def __init__(self, config: RunConfig, function: str = PLAYBACK_LOOP, *arguments: object) -> None:
        self._config = config
        self._function = function
        self._arguments = arguments
        self._messages: SimpleQueue[object] = SimpleQueue()
        self._writer: VideoWriter | None = None
        self._is_recording = False

    def send(self, message: object) -> None:
        """Queue a message for the playback loop. Any thread may call this, and it never blocks."""
        self._messages.put(message)

    def run(self, on_event: Callable[[PlaybackEvent], object], cancelled: Callable[[], bool]) -> None:
        """Start the child process and call `on_event` with each event, until `cancelled` returns true.

        An exception that ends the playback loop is raised here.
        """
        with ChildTask(
            resolve_paths(self._config), self._function, Placeholder.MESSAGE_QUEUE, *self._arguments
        ) as task:
            sender = threading.Thread(target=self._forward_messages, args=(task,), name="reins-player", daemon=True)
            sender.start()
            try:
                while (output := task.next(cancelled=cancelled)) is not None:
                    if not (self._is_recording or isinstance(output, RecordVideo)):
                        on_event(output)
                    elif result := self._record(output):
                        on_event(result)
            finally:
                self._messages.put(None)
                self._abandon_video()

    def _forward_messages(self, task: ChildTask) -> None:
        while (message := self._messages.get()) is not None:
            task.send(message)

    def _record(self, output: PlaybackUpdate | RecordVideo) -> Path | BadInput | None:
        """Start, extend or finish a video, and return its path once it is finished, or the error if it fails."""
        try:
            if isinstance(output, PlaybackUpdate):
                if self._writer:
                    self._writer.add([state.frame for state in output.player_states])
                return None
            self._is_recording = not output.is_over
            if self._is_recording:
                self._writer = VideoWriter(output.path, output.frames_per_second)
            elif self._writer:
                self._writer.finish()
                self._writer = None
                return output.path
        except (BadInput, OSError) as error:
            self._abandon_video()
            return BadInput(getattr(error, "strerror", None) or str(error))
        return None

    def _abandon_video(self) -> None:
        writer = self._writer
        self._writer = None
        if writer:
            with suppress(OSError):
                writer.abandon()
