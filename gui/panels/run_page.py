"""Lay out everything about one run on a page."""

from functools import partial

from PySide6.QtCore import QMetaObject, QObject, Qt, QTimer
from PySide6.QtWidgets import QTabWidget, QWidget

from ...core.config.yaml_io import config_text
from ...core.runs.status import State
from ..models.run_model import RunModel
from ..models.workspace import Workspace
from ..plots.layout_prefs import LayoutPrefs
from ..plots.run_chart_grid import RunGrid
from ..theme import Theme
from ..widgets import GAP, Card, code_view, column, label, splitter
from .checkpoint_list import CheckpointList
from .demonstration_list import DemonstrationList
from .diagnosis_tab import DiagnosisTab
from .env_panel import EnvPanel
from .episodes.tab import EpisodesTab
from .findings import FindingsBanner
from .key_figures import RunSummary
from .log_view import LogView
from .time_shares import TimePanel

_SUMMARY_MS = 200
_SHARE_WHILE_DRIVING = 0.55


class RunPage(QWidget):
    """Show a run's summary above its tabs, and update them from its `RunModel`."""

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
        self.time = TimePanel(theme)
        side = QWidget()
        side.setLayout(column(self.env, self.time, grow=self.env))
        self._splitter = splitter(
            Qt.Orientation.Horizontal, {self.charts: 53, side: 47}, layout_prefs.preferences, "run/overview"
        )
        self.episodes = EpisodesTab(workspace, theme)
        self.diagnosis = DiagnosisTab(theme)
        self.checkpoints = CheckpointList()
        self.teaching = DemonstrationList()
        self.configuration = code_view("Configuration")
        configuration_card = Card()
        configuration_card.setLayout(column(self.configuration, margin=8))
        self.log = LogView()
        self.tabs = QTabWidget()
        self.tabs.setProperty("role", "page")
        self.tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._titles: dict[QWidget, str] = {
            self._splitter: "Overview",
            self.episodes: "Episodes",
            self.diagnosis: "Diagnosis",
            self.checkpoints: "Checkpoints",
            self.teaching: "Teaching",
            configuration_card: "Configuration",
            self.log: "Log",
        }
        for tab, title in self._titles.items():
            self.tabs.addTab(tab, title)
        self.setLayout(
            column(self.summary, self.tutorial, self.banner, self.tabs, margin=GAP, spacing=6, grow=self.tabs)
        )
        self.diagnosis.findings.counted.connect(partial(self._show_count, self.diagnosis))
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
            run.logged.connect(self.log.append),
            run.config_changed.connect(self._show_config),
            run.replaced.connect(self._show_everything),
        ]
        self._show_everything()

    def _show_everything(self) -> None:
        assert self.run is not None
        self.charts.show_run(self.run)
        self.log.show_run(self.run)
        self.checkpoints.show_checkpoints(self.run.checkpoints)
        self._list_demonstrations(self.run)
        self._show_config(self.run)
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

    def _show_count(self, tab: QWidget, count: int) -> None:
        self.tabs.setTabText(self.tabs.indexOf(tab), self._titles[tab] + (f" ({count:,})" if count else ""))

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
        state = status.state, status.person_driving, status.stale
        if status.state is State.PAUSED or state != self._summary_state or not self._summary_throttle.isActive():
            self._summary_state = state
            self._summary_throttle.start()
            self.summary.show_status(status)
            self.env.episode.show_status(status, shows_training=not self.run.player_state)
            self.teaching.show_status(self.run)
            self.time.show_run(self.run, has_room=not self._driving)
        tab = self.tabs.currentWidget()
        has_error = any(each.is_error and each.needs_attention for each in status.findings)
        # The episodes need the height, and the Diagnosis tab's title counts the warnings.
        self.banner.show_findings(self.run, is_listed=tab is self.diagnosis or (tab is self.episodes and not has_error))
        self.diagnosis.findings.show_findings(self.run)
        self.env.show_state(self.run, can_steer=self._can_steer, driving=self._driving)

    def _show_demonstrations(self, run: RunModel) -> None:
        self._list_demonstrations(run)
        self.episodes.show_episodes()

    def _list_demonstrations(self, run: RunModel) -> None:
        self.teaching.show_demonstrations(run.demonstrations)
        self.teaching.show_status(run)
        self._show_count(self.teaching, len(run.demonstrations))

    def _show_checkpoints(self, run: RunModel) -> None:
        self.checkpoints.show_checkpoints(run.checkpoints)
        self.episodes.list_episodes()

    def _show_config(self, run: RunModel) -> None:
        if self.configuration.toPlainText() != (text := config_text(run.config)):
            self.configuration.setPlainText(text)
        self.teaching.show_status(run)
