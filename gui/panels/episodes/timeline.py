"""Move through the steps of an episode: with a slider, with buttons, with keys, or in real time."""

import time

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from ...theme import Theme
from ...widgets import Slider, label, row, small_button

_FRAME_MS = 16
_STEPS_WITH_SHIFT = 10


class Timeline(QWidget):
    """Hold the position, from 0 to an episode's length, in `slider`. Further buttons go into `tools`."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.slider = Slider("Step of the episode")
        self.play_button = small_button("", "Play or pause the episode. (Space)")
        self.play_button.setAccessibleName("Play")
        self.play_button.setIconSize(QSize(14, 14))
        back = small_button("←", "One step back. (Left; ten with Shift; Home for the start)")
        forward = small_button("→", "One step on. (Right; ten with Shift)")
        back.setAccessibleName("One step back")
        forward.setAccessibleName("One step on")
        self.end_button = small_button("End", "Jump to the end of the episode. (End)")
        self.place = label(role="muted")
        self.place.setMinimumWidth(self.fontMetrics().horizontalAdvance("Step 0,000 of 0,000"))
        self._steps_per_second = 1.0
        self._started = 0.0, 0
        """The time and the position at which playing began."""
        self._timer = QTimer(self, interval=_FRAME_MS, timerType=Qt.TimerType.PreciseTimer)
        self.tools = row(self.end_button, spacing=4)
        steps = row(self.play_button, back, forward, spacing=2)
        self.setLayout(row(steps, self.slider, self.place, self.tools, spacing=8, grow=self.slider))
        for button, steps_moved in ((back, -1), (forward, 1)):
            button.setAutoRepeat(True)
            button.clicked.connect(lambda _checked=False, by=steps_moved: self.go_to(self.position + by))
        self.play_button.clicked.connect(self.toggle_playing)
        self.end_button.clicked.connect(lambda: self.go_to(self.slider.maximum()))
        self.slider.valueChanged.connect(self._moved)
        self._timer.timeout.connect(self._advance)
        self._is_advancing = False
        theme.changed.connect(self._show_state)
        self._show_state()

    @property
    def position(self) -> int:
        return self.slider.value()

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    def set_episode(self, length: int, steps_per_second: float) -> None:
        """Fit the slider to an episode. A position at the end stays at the end."""
        was_at_the_end = 0 < self.position == self.slider.maximum()
        self._steps_per_second = steps_per_second
        self.slider.setMaximum(length)
        self.slider.setPageStep(max(length // 10, 1))
        if was_at_the_end:
            self.slider.setValue(length)
        self._show_state()

    def go_to(self, position: int) -> None:
        self.pause()
        self.slider.setValue(position)

    def pause(self) -> None:
        self._timer.stop()
        self._show_state()

    def toggle_playing(self) -> None:
        if self.is_playing:
            self.pause()
            return
        self.slider.setValue(self.position % max(self.slider.maximum(), 1))
        self._started = time.monotonic(), self.position
        self._timer.start()
        self._show_state()

    def handle_key(self, event: QKeyEvent) -> bool:
        """Carry out a key that moves through the episode, and return whether it is one."""
        step = _STEPS_WITH_SHIFT if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1
        targets = {
            Qt.Key.Key_Left: self.position - step,
            Qt.Key.Key_Right: self.position + step,
            Qt.Key.Key_PageUp: self.position - self.slider.pageStep(),
            Qt.Key.Key_PageDown: self.position + self.slider.pageStep(),
            Qt.Key.Key_Home: 0,
            Qt.Key.Key_End: self.slider.maximum(),
        }
        key = event.keyCombination().key()
        if key in targets:
            self.go_to(targets[key])
        elif key == Qt.Key.Key_Space and not event.isAutoRepeat():
            self.toggle_playing()
        return key in (*targets, Qt.Key.Key_Space)

    def _advance(self) -> None:
        began, first = self._started
        self._is_advancing = True
        self.slider.setValue(first + int((time.monotonic() - began) * self._steps_per_second))
        self._is_advancing = False
        if self.position == self.slider.maximum():
            self.pause()

    def _moved(self) -> None:
        if not self._is_advancing:
            self._started = time.monotonic(), self.position
        self.place.setText(f"Step {self.position:,} of {self.slider.maximum():,}")

    def _show_state(self) -> None:
        self.play_button.setIcon(self._theme.icon("pause" if self.is_playing else "play"))
        self._moved()
