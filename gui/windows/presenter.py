"""Show one run full screen, large enough to read from the back of a room."""

import math
import re
import threading
from collections.abc import Iterator

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QFontInfo, QKeyEvent, QResizeEvent, QScreen
from PySide6.QtWidgets import QApplication, QWidget

from ...core.config.code_references import short_name
from ...core.runs import metrics
from ...core.runs.status import State
from ...core.util.formatting import format_value
from ...core.util.ticks import round_step
from ..curves.metric_info import REWARD
from ..curves.series import View
from ..models.run_controller import RunController
from ..models.run_model import RunModel
from ..panels.env_panel import EnvPanel
from ..plots.chart import legend_html
from ..plots.run_chart import RunChart
from ..plots.run_chart_grid import step_span
from ..theme import Theme
from ..widgets import Card, ElidedLabel, column, label, row

_REDRAW_MS = 150
_FIRST_SPAN = 8000
_PIXELS_PER_POINT = 52
_TITLE = "An AI agent learns {}, by trial and error"
_TITLES = {
    State.FINISHED: "An AI agent has practised {}, by trial and error",
    State.STOPPED: "An AI agent has practised {}, by trial and error",
    State.FAILED: "An error has ended this agent's practice of {}",
}
_CAPTIONS = {"Agent": "Agent's score", "You": "Your score", "Steps": "Steps of practice"}
_STYLE = """
QWidget {{ font-size: {base}pt; }}
QLabel[role="title"], QLabel[role="guide"] {{ font-size: {medium}pt; }}
QLabel[role="agent"], QLabel[role="you"] {{ font-size: {large}pt; padding: 0 {base}px; }}
QLabel[role="key"], QLabel[role="held-key"] {{ font-size: {medium}pt; padding: 0 {base}px; }}
QLabel[role="figure"] {{ font-size: {huge}pt; }}
QDialog, QDialog QWidget {{ font-size: {usual}pt; }}
"""


class Presenter(QWidget):
    """Show a run's environment, reward chart and main figures, in type that scales with the screen."""

    closed = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.setObjectName("presenter")
        self.setWindowTitle("Presenter")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
        self._theme = theme
        self._run: RunModel | None = None
        self._live: RunController | None = None
        self._allow_sleep = threading.Event()
        self.env = EnvPanel(theme, is_plain=True)
        self.env.opinion.fixed_title = "What the agent would do"
        self.env.display.dims_bright_frames = True
        self.chart = RunChart(REWARD, theme.colors, boldness=2.8, is_plain=True)
        self.chart.heading[0].setText("Score, over steps of practice")
        self.chart.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)  # its read-outs use the terms of RL
        self.chart.log_button.hide()
        self.chart.menu_button.hide()
        self.chart.heading[1].hide()
        self.title = ElidedLabel(role="title")
        self.tutorial = label(role="guide", wrap=True)
        self.figures = {name: ElidedLabel(role="figure", smallest=0.5) for name in _CAPTIONS}
        numbers = Card()
        self._captions = {name: ElidedLabel(text, "muted") for name, text in _CAPTIONS.items()}
        tiles = {name: column(self._captions[name], self.figures[name], spacing=0) for name in _CAPTIONS}
        self._meaning = label(role="muted", wrap=True)
        numbers.setLayout(
            column(row(tiles["Agent"], tiles["You"], spacing=28), self._meaning, tiles["Steps"], margin=16, spacing=8)
        )
        self.legend = label(role="muted", wrap=True)
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.legend.setAlignment(Qt.AlignmentFlag.AlignCenter)
        side = column(numbers, self.chart, self.legend, grow=self.chart)
        middle = row(self.env, side)
        middle.setStretch(0, 70)
        middle.setStretch(1, 30)
        footer = self.footer = label(role="muted")
        footer.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(column(self.title, self.tutorial, middle, footer, margin=16, grow=middle))
        self.show_tutorial("")
        self._timer = QTimer(self, interval=_REDRAW_MS)
        self._timer.timeout.connect(self._redraw)
        theme.changed.connect(lambda: self.chart.set_colors(theme.colors))
        self.env.display.focus_changed.connect(self._show_state)

    def present_on(self, screen: QScreen) -> None:
        """Go full screen on `screen`, and keep the screen awake until the window closes."""
        self.setScreen(screen)
        self.setGeometry(screen.geometry())
        self.showFullScreen()
        self.activateWindow()
        self.env.display.setFocus()
        if not self._timer.isActive():
            self._timer.start()
            self._allow_sleep = threading.Event()
            threading.Thread(
                target=_keep_the_screen_on, args=(self._allow_sleep,), name="reins-awake", daemon=True
            ).start()

    def show_run(self, run: RunModel | None, live: RunController | None) -> None:
        if run is not self._run:
            for each, change in ((self._run, "disconnect"), (run, "connect")):
                if each:
                    getattr(each.frame_changed, change)(self._show_frame)
                    getattr(each.status_changed, change)(self._show_state)
        self._run = run
        self._live = live
        self._show_frame()
        self._redraw()

    def show_tutorial(self, text: str) -> None:
        self.tutorial.setText(text)
        self.tutorial.setVisible(bool(text))
        self.title.setVisible(not text)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # During a takeover, Esc is the shortcut that hands back, and does not arrive here.
        if event.key() == Qt.Key.Key_Escape and not event.isAutoRepeat():
            self.close()

    def resizeEvent(self, event: QResizeEvent) -> None:
        base = round(min(self.height(), self.width() * 9 / 16) / _PIXELS_PER_POINT * 96 / self.logicalDpiY())
        sizes = {"base": base, "medium": round(base * 1.4), "large": base * 2, "huge": round(base * 2.8)}
        self.setStyleSheet(_STYLE.format(**sizes, usual=QFontInfo(QApplication.font()).pointSizeF()))
        self.chart.canvas.set_text_size(base * 0.85)

    def closeEvent(self, event: QCloseEvent) -> None:
        self._timer.stop()
        self._allow_sleep.set()
        self.closed.emit()

    def _show_frame(self) -> None:
        if self._run and self.isVisible():
            self.env.show_frame(self._run)
            self._show_state()

    def _show_state(self) -> None:
        if self._run and self.isVisible():
            self.env.show_state(self._run, can_steer=bool(self._live), driving=bool(self._live and self._live.driving))

    def _redraw(self) -> None:
        if not ((run := self._run) and self.isVisible()):
            return
        status = run.status
        span = min(step_span(run), _FIRST_SPAN * 2 ** math.ceil(math.log2(max(1.1 * status.steps / _FIRST_SPAN, 1))))
        task = re.sub(r"^ALE/|-v\d+$", "", short_name(run.config.env))
        self.title.setText(_TITLES.get(status.state, _TITLE).format(task))
        is_negative = min(status.recent_reward or 0, run.user_score or 0) < 0
        meaning = "A score is an average of tries.\nHigher is better" + (": −10 beats −20." if is_negative else ".")
        success = (
            "" if status.recent_success is None else f"\nThe agent succeeds {status.recent_success:.0%} of the time."
        )
        self._meaning.setText(meaning + success)
        for widget in (self._captions["You"], self.figures["You"]):
            widget.setVisible(bool(self._live) or run.user_score is not None)
        self._show_state()  # the actions may have changed since the run did
        self.footer.setText("  ·  ".join(self._keys(run)))
        self.figures["Agent"].setText(format_value(status.recent_reward))
        self.figures["You"].setText(format_value(run.user_score))
        self.figures["Steps"].setText(f"{status.steps:,}")
        self.env.episode.show_status(status, shows_training=not run.player_state)
        self._show_legend(run)
        self.chart.draw(run, View((0, span * 1.015), False, round_step(max(0.05 * span, 1))))

    def _show_legend(self, run: RunModel) -> None:
        colors = self._theme.colors
        entries = {
            metrics.EPISODE_REWARD: (colors.accent, "━", "practice"),
            metrics.EVAL_REWARD: (colors.evaluation, "●", "tests"),
            metrics.TAKEOVER_REWARD: (colors.user, "◆", "you"),
        }
        self.legend.setText(legend_html([each for metric, each in entries.items() if metric in run.series]))

    def _keys(self, run: RunModel) -> Iterator[str]:
        """Yield a hint for each key that does something at this moment."""
        if self._live and self._live.driving:
            if self._live.paused:
                yield "P resumes"
            yield "T or Esc lets the agent drive"
            return
        if self._live:
            yield "T lets you drive"
            yield "P resumes" if self._live.paused else "P pauses"
        if self.env.play_button.isVisible():
            yield "Shift+P plays the agent"
        if not run.config.script:
            yield "F5 starts a new agent"
        yield "Esc leaves"


def _keep_the_screen_on(until: threading.Event) -> None:
    """Keep the screen awake with wakepy until `until` is set, or do nothing on a desktop that does not allow it.

    It runs on its own thread, since asking the desktop can take a while.
    """
    import wakepy

    with wakepy.keep.presenting(on_fail="pass"):
        until.wait()
