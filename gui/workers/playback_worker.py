"""The thread that stands for a stage in the window."""

from collections import deque
from pathlib import Path

from PySide6.QtCore import QMetaMethod, QObject, QThread, Signal

from ...core.config.run_config import RunConfig
from ...core.envs.keymaps.keymap import KeyMap
from ...core.playback.client import News, PlaybackClient
from ...core.playback.messages import PlaybackUpdate


class PlaybackWorker(QThread):
    """Its parent waits for it at the end. Before that, `dismiss` lets it go without waiting."""

    updated = Signal(PlaybackUpdate)
    keymap_found = Signal(KeyMap)
    recorded = Signal(object)
    """A `Path`."""
    recording_failed = Signal(object)
    failed = Signal(object)
    """The stage has gone, for this exception."""
    _scene_waiting = Signal()

    def __init__(self, config: RunConfig, parent: QObject) -> None:
        super().__init__(parent)
        self.setObjectName("reins-player")
        self._player = PlaybackClient(config)
        self.send = self._player.send
        self._scenes: deque[PlaybackUpdate] = deque(maxlen=1)
        self._scene_waiting.connect(self._show_newest)

    def dismiss(self) -> None:
        for signal in (self.updated, self.keymap_found, self.recorded, self.recording_failed, self.failed):
            if self.isSignalConnected(QMetaMethod.fromSignal(signal)):
                signal.disconnect()
        self.finished.connect(self.deleteLater)
        self.requestInterruption()
        if self.isFinished():
            self.deleteLater()

    def run(self) -> None:
        try:
            self._player.run(self._tell, self.isInterruptionRequested)
        except Exception as error:
            self.failed.emit(error)

    def _tell(self, news: News) -> None:
        if isinstance(news, PlaybackUpdate):
            self._scenes.append(news)
            self._scene_waiting.emit()
        elif isinstance(news, KeyMap):
            self.keymap_found.emit(news)
        else:
            (self.recorded if isinstance(news, Path) else self.recording_failed).emit(news)

    def _show_newest(self) -> None:
        if self._scenes:
            self.updated.emit(self._scenes.pop())
