"""Lay out everything about one run on a page."""

from PySide6.QtCore import QMetaObject, QObject, Qt, QTimer
from PySide6.QtWidgets import QTabWidget, QWidget

from ...core.runs.status import State
from ..models.run_model import RunModel
from ..models.workspace import Workspace
from ..plots.layout_prefs import LayoutPrefs
from ..plots.run_chart_grid import RunGrid
from ..theme import Theme
from ..widgets import GAP, column, label, splitter
from .detail_tabs import Details
from .diagnosis_tab import DiagnosisTab
from .env_panel import EnvPanel
from .episodes.tab import EpisodesTab
from .findings import FindingsBanner
from .key_figures import RunSummary
from .time_shares import TimePanel

_SUMMARY_MS = 200
_SHARE_WHILE_DRIVING = 0.55


class RunPage(QWidget):
    """Show a run's summary, overview, episodes and diagnosis, and update them from its `RunModel`."""

    def __init__(self, workspace: Workspace, theme: Theme, layout_prefs: LayoutPrefs) -> None:
        super().__init__()
        self.run: RunModel | None = None
        self._connections: list[QMetaObject.Connection] = []
        self._can_steer = False
        self._driving = False
        self._sizes_before_driving: list[int] = []
        self._summary_state: object = None
        self._summary_throttle = QTimer(self, singleShot=True, interval=_SUMMARY_MS)
        self.summary = RunSummary()
        self.banner = FindingsBanner()
        self.tutorial = label(role="guide", wrap=True)
        self.tutorial.hide()
        self.charts = RunGrid(theme, layout_prefs)
        self.env = EnvPanel(theme)
        self.details = Details()
        self.time = TimePanel(theme)
        panels = splitter(
            Qt.Orientation.Vertical, {self.env: 55, self.details: 45}, layout_prefs.preferences, "run/side"
        )
        side = QWidget()
        side.setLayout(column(panels, self.time, grow=panels))
        self._splitter = splitter(
            Qt.Orientation.Horizontal, {self.charts: 63, side: 37}, layout_prefs.preferences, "run/split"
        )
        self.episodes = EpisodesTab(workspace, theme)
        self.diagnosis = DiagnosisTab(theme)
        self.tabs = QTabWidget()
        self.tabs.setProperty("role", "page")
        self.tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.tabs.addTab(self._splitter, "Overview")
        self.tabs.addTab(self.episodes, "Episodes")
        self.tabs.addTab(self.diagnosis, "Diagnosis")
        self.setLayout(
            column(self.summary, self.tutorial, self.banner, self.tabs, margin=GAP, spacing=6, grow=self.tabs)
        )
        self.diagnosis.findings.counted.connect(self._show_count)
        self.time.advice_button.clicked.connect(lambda: self.toggle_tab(self.diagnosis))
        self.tabs.currentChanged.connect(self._show_status)
        self.tabs.currentChanged.connect(self._focus_episodes)
        self.env.display.focus_changed.connect(self._show_status)

    def show_run(self, run: RunModel) -> None:
        for connection in self._connections:
            QObject.disconnect(connection)
        self.run = run
        self._summary_state = None
        self._connections = [
            run.status_changed.connect(self._show_status),
            run.frame_changed.connect(self.env.show_frame),
            run.checkpoints_changed.connect(self._show_checkpoints),
            run.demonstrations_changed.connect(self._show_demonstrations),
            run.diagnosis_changed.connect(self.diagnosis.show_diagnosis),
            run.logged.connect(self.details.add_log),
            run.config_changed.connect(self._show_config),
            run.replaced.connect(self._show_everything),
        ]
        self._show_everything()

    def _show_everything(self) -> None:
        assert self.run is not None
        self.charts.show_run(self.run)
        self.details.show_run(self.run)
        self.diagnosis.show_diagnosis(self.run)
        self.episodes.show_run(self.run)
        self.env.show_frame(self.run)
        self._show_status()

    def toggle_tab(self, tab: QWidget) -> None:
        """Show a tab, or the overview if that tab is shown already."""
        if not self._driving:
            self.tabs.setCurrentWidget(self._splitter if tab.isVisible() else tab)

    def _focus_episodes(self) -> None:
        """Give the timeline the keys, unless the user is moving along the tabs with them."""
        if self.tabs.currentWidget() is self.episodes and not self.tabs.tabBar().hasFocus():
            self.episodes.setFocus()

    def _show_count(self, count: int) -> None:
        self.tabs.setTabText(self.tabs.indexOf(self.diagnosis), f"Diagnosis ({count})" if count else "Diagnosis")

    def show_tutorial(self, text: str) -> None:
        self.tutorial.setText(text)
        self.tutorial.setVisible(bool(text))

    def set_control(self, *, ours: bool, driving: bool) -> None:
        """Record whether this window can steer the run (`ours`), and whether the user is driving."""
        if driving != self._driving:
            self._set_driving_layout(driving)
        self._can_steer = ours
        self._driving = driving
        self._show_status()

    def _set_driving_layout(self, driving: bool) -> None:
        """Enlarge the environment's panel while the user drives, and restore the layout afterwards."""
        # The small charts are hidden while the width changes: laying them out again takes 100 ms.
        self.details.setVisible(not driving)
        self._summary_state = None
        self.tabs.tabBar().setVisible(not driving)
        if driving:
            self.tabs.setCurrentWidget(self._splitter)
            self.charts.show_small_charts(False)
            self._sizes_before_driving = charts, side = self._splitter.sizes()
            wide = max(side, round((charts + side) * _SHARE_WHILE_DRIVING))
            self._splitter.setSizes([charts + side - wide, wide])
        else:
            self._splitter.setSizes(self._sizes_before_driving)
            self.charts.show_small_charts(True)

    def _show_status(self) -> None:
        if not self.run:
            return
        status = self.run.status
        # Throttled: figures that change at the frame rate are unreadable, and costly to update.
        state = status.state, status.person_driving
        if status.state is State.PAUSED or state != self._summary_state or not self._summary_throttle.isActive():
            self._summary_state = state
            self._summary_throttle.start()
            self.summary.show_status(status)
            self.env.episode.show_status(status, shows_training=not self.run.player_state)
            self.details.teaching.show_status(self.run)
            self.time.show_run(self.run, has_room=not self._driving)
        tab = self.tabs.currentWidget()
        has_error = any(each.is_error and each.needs_attention for each in status.findings)
        # The episodes need the height, and the Diagnosis tab's title counts the warnings.
        self.banner.show_findings(self.run, is_listed=tab is self.diagnosis or (tab is self.episodes and not has_error))
        self.diagnosis.findings.show_findings(self.run)
        self.env.show_state(self.run, can_steer=self._can_steer, driving=self._driving)

    def _show_demonstrations(self, run: RunModel) -> None:
        self.details.teaching.show_demonstrations(run.demonstrations)
        self.details.teaching.show_status(run)
        self.details.tabs.setCurrentWidget(self.details.teaching)
        self.episodes.show_episodes()

    def _show_checkpoints(self, run: RunModel) -> None:
        self.details.checkpoints.show_checkpoints(run.checkpoints)
        self.episodes.list_episodes()

    def _show_config(self, run: RunModel) -> None:
        self.details.show_config(run.config)
        self.details.teaching.show_status(run)
