"""The window's end of a stage, which plays in a process of its own."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from ..config.run_config import RunConfig
from ..envs.keymaps.keymap import KeyMap
from ..errors import BadInput
from ..launch.paths import located
from ..process.task import ChildTask
from ..process.task_main import Placeholder
from .messages import PlaybackUpdate, RecordVideo
from .video import VideoWriter

News = PlaybackUpdate | KeyMap | Path | BadInput
"""A path is that of a finished film, and `BadInput` says why one could not be made."""


class PlaybackClient:
    def __init__(self, config: RunConfig) -> None:
        self._config = config
        self._messages: SimpleQueue[object] = SimpleQueue()
        self._writer: VideoWriter | None = None
        self._is_filming = False

    def send(self, message: object) -> None:
        """From any thread. It never waits."""
        self._messages.put(message)

    def run(self, tell: Callable[[News], object], cancelled: Callable[[], bool]) -> None:
        """Raises what ends the stage."""
        with ChildTask(located(self._config), "sb3_reins.core.playback.server:play", Placeholder.MESSAGE_QUEUE) as task:
            sender = threading.Thread(target=self._pass_commands, args=(task,), name="reins-player", daemon=True)
            sender.start()
            try:
                while (news := task.next(cancelled=cancelled)) is not None:
                    if findings_text := self._film(news) if self._is_filming or isinstance(news, RecordVideo) else news:
                        tell(findings_text)
            finally:
                self._messages.put(None)
                self._abandon_film()

    def _pass_commands(self, task: ChildTask) -> None:
        while (message := self._messages.get()) is not None:
            task.send(message)

    def _film(self, news: PlaybackUpdate | RecordVideo) -> Path | BadInput | None:
        try:
            if isinstance(news, RecordVideo):
                self._is_filming = not news.is_over
            if isinstance(news, RecordVideo) and self._is_filming:
                self._writer = VideoWriter(news.path, news.frames_per_second)
            elif self._writer and isinstance(news, PlaybackUpdate):
                self._writer.add([take.frame for take in news.takes])
            elif self._writer and isinstance(news, RecordVideo):
                self._writer.finish()
                self._writer = None
                return news.path
        except (BadInput, OSError) as error:
            self._abandon_film()
            return BadInput(getattr(error, "strerror", None) or str(error))
        return None

    def _abandon_film(self) -> None:
        writer = self._writer
        self._writer = None
        if writer:
            with suppress(OSError):
                writer.abandon()
