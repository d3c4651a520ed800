"""Connect the playback loop to the window through a thread."""

from collections import deque
from pathlib import Path
from typing import Any

from PySide6.QtCore import QMetaMethod, QObject, QThread, Signal

from ...core.config.run_config import RunConfig
from ...core.envs.keymaps.keymap import KeyMap
from ...core.errors import BadInput
from ...core.playback.client import PlaybackClient, PlaybackEvent
from ...core.playback.messages import PlaybackUpdate
from ...core.playback.remote import RemotePlaybackClient


class PlaybackWorker(QThread):
    """Run a `PlaybackClient` on a machine, and turn its events into signals.

    A busy window gets only the newest update. The parent waits for this thread when it shuts down. `task` goes
    to the client.
    """

    updated = Signal(PlaybackUpdate)
    keymap_found = Signal(KeyMap)
    recorded = Signal(object)
    """Carries the `Path` of a finished video."""
    recording_failed = Signal(object)
    answered = Signal(object)
    """Carries a `Correction`, or an answer of the episode server."""
    failed = Signal(object)
    """Carries the exception that ended the playback loop."""
    _update_waiting = Signal()

    def __init__(self, machine: str, config: RunConfig, parent: QObject, *task: Any) -> None:
        super().__init__(parent)
        self.setObjectName("reins-player")
        self._client = RemotePlaybackClient(machine, config, *task) if machine else PlaybackClient(config, *task)
        self.send = self._client.send
        self._updates: deque[PlaybackUpdate] = deque(maxlen=1)
        self._update_waiting.connect(self._emit_newest_update)

    def dismiss(self) -> None:
        """Disconnect the signals and ask the thread to end, without waiting. It deletes itself once it has ended."""
        for signal in (
            self.updated,
            self.keymap_found,
            self.recorded,
            self.recording_failed,
            self.answered,
            self.failed,
        ):
            if self.isSignalConnected(QMetaMethod.fromSignal(signal)):
                signal.disconnect()
        self.finished.connect(self.deleteLater)
        self.requestInterruption()
        if self.isFinished():
            self.deleteLater()

    def run(self) -> None:
        try:
            self._client.run(self._emit_event, self.isInterruptionRequested)
        except Exception as error:
            self.failed.emit(error)

    def _emit_event(self, event: PlaybackEvent) -> None:
        if isinstance(event, PlaybackUpdate):
            self._updates.append(event)
            self._update_waiting.emit()
        elif isinstance(event, KeyMap):
            self.keymap_found.emit(event)
        elif isinstance(event, Path | BadInput):
            (self.recorded if isinstance(event, Path) else self.recording_failed).emit(event)
        else:
            self.answered.emit(event)

    def _emit_newest_update(self) -> None:
        if self._updates:
            self.updated.emit(self._updates.pop())
