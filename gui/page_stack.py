"""Switch the area beside the run list between the preset gallery, one run, a comparison of runs, and a study.

The last three pages are created on first use, because importing pyqtgraph would take a third of the start-up time.
"""

from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSettings, Qt, QTimer, Signal
from PySide6.QtWidgets import QStackedWidget

from ..core.runs.checkpoints import CheckpointInfo
from ..core.runs.demonstrations import Demonstration
from ..core.util.atomic import write_atomically
from .actions.checkpoints import train_longer
from .actions.findings import apply_fix
from .actions.menus import Actions, menu_button
from .actions.spec import Place
from .actions.teaching import correct_episode
from .dialogs.file_pickers import pick_target
from .models.tutorial import Tutorial
from .models.workspace import Workspace
from .panels.preset_gallery import Gallery
from .plots.layout_prefs import LayoutPrefs
from .theme import Theme

if TYPE_CHECKING:
    from .panels.compare_page import ComparePage
    from .panels.run_page import RunPage
    from .panels.study.page import StudyPage
    from .plots.chart import Chart
    from .plots.chart_grid import ChartGrid


class Pages(QStackedWidget):
    """Show the page that matches the workspace, and connect each page to the window's actions."""

    choice_changed = Signal()
    """The selected checkpoint or demonstration has changed."""
    checkpoint_clicked = Signal(CheckpointInfo)

    def __init__(
        self, workspace: Workspace, theme: Theme, preferences: QSettings, controls: Actions, tutorial: Tutorial
    ) -> None:
        super().__init__()
        self._workspace = workspace
        self._theme = theme
        self._controls = controls
        self._tutorial = tutorial
        self._layout_prefs = LayoutPrefs(preferences, self)
        self._was_taking_keys = False
        self.gallery = Gallery()
        self.addWidget(self.gallery)
        # Create the run page while the run is being loaded in the background.
        workspace.loading.connect(lambda: QTimer.singleShot(0, self, self.prepare_run_page))

    def prepare_run_page(self) -> None:
        """Create the run page before it is needed."""
        self.run_page.ensurePolished()

    @cached_property
    def run_page(self) -> "RunPage":
        from .panels.run_page import RunPage

        page = RunPage(self._workspace, self._theme, self._layout_prefs)
        controls = self._controls
        teaching = page.teaching
        checkpoints = page.checkpoints
        findings = page.diagnosis.findings
        for tools, place in (
            (teaching.tools, Place.TEACHING_PANEL),
            (checkpoints.tools, Place.CHECKPOINT_BUTTON),
            (findings.tools, Place.FINDINGS_PANEL),
        ):
            for button in controls.buttons(place):
                tools.addWidget(button)
            tools.addStretch()
        for button in controls.buttons(Place.TIME_PANEL):
            page.time.tools.addWidget(button)
        more = menu_button("More", controls.at(Place.CHECKPOINT_MORE), is_framed=True)
        checkpoints.tools.insertWidget(checkpoints.tools.count() - 1, more)
        page.env.offer(*controls.at(Place.ENV_PANEL))
        teaching.table.addActions(controls.at(Place.TEACHING_PANEL))
        checkpoints.table.addActions(controls.at(Place.CHECKPOINT_BUTTON | Place.CHECKPOINT_MORE))
        for panel in (teaching, checkpoints):
            panel.choice_changed.connect(self.choice_changed)
        teaching.switch.clicked.connect(controls["learn"].trigger)
        for each in (findings, page.banner):
            each.fix_wanted.connect(partial(apply_fix, self.window(), self._workspace))
        page.banner.report_wanted.connect(controls["report"].trigger)
        page.banner.again_wanted.connect(controls["afresh"].trigger)
        page.banner.cure_wanted.connect(controls["cure"].trigger)
        page.env.display.keys_changed.connect(self._workspace.hold_keys)
        page.episodes.drive_wanted.connect(partial(correct_episode, self.window(), self._workspace, self._theme))
        page.charts.checkpoint_clicked.connect(self.checkpoint_clicked)
        page.show_tutorial(self._tutorial.text)
        self._tutorial.text_changed.connect(page.show_tutorial)
        self._set_up_chart_grid(page.charts)
        self.addWidget(page)
        return page

    @cached_property
    def compare_page(self) -> "ComparePage":
        from .panels.compare_page import ComparePage

        page = ComparePage(self._workspace.comparison, self._theme, self._layout_prefs)
        page.tools.addWidget(menu_button("Export", self._controls.at(Place.EXPORT_MENU), is_framed=True))
        page.final_scores.longer_wanted.connect(partial(train_longer, self.window(), self._workspace))
        self._set_up_chart_grid(page.charts)
        self.addWidget(page)
        return page

    @cached_property
    def study_page(self) -> "StudyPage":
        from .panels.study.page import StudyPage

        page = StudyPage(self._workspace, self._theme, self._layout_prefs.preferences)
        page.report_button.clicked.connect(self._controls["export_report"].trigger)
        self.addWidget(page)
        return page

    @property
    def shows_charts(self) -> bool:
        return bool(self._workspace.shown or self._workspace.comparison.paths)

    @property
    def charts(self) -> "ChartGrid[Any]":
        """Return the chart grid of the shown run, or else that of the comparison."""
        return self.run_page.charts if self._workspace.shown else self.compare_page.charts

    @property
    def checkpoint(self) -> CheckpointInfo | None:
        """Return the shown run's selected checkpoint, or else its newest."""
        return self.run_page.checkpoints.chosen if self._workspace.shown else None

    @property
    def demonstration(self) -> Demonstration | None:
        """Return the shown run's selected demonstration, or else its newest."""
        return self.run_page.teaching.chosen if self._workspace.shown else None

    def refresh(self) -> None:
        """Show the right page, and focus the environment view when the user starts or resumes driving."""
        shown = self._workspace.shown
        live = self._workspace.live
        if study := self._workspace.study:
            self.study_page.show_study(study)
            self.setCurrentWidget(self.study_page)
        else:
            self.setCurrentWidget(
                self.run_page if shown else self.compare_page if self._workspace.comparison.paths else self.gallery
            )
        takes_keys = bool(live and live.driving and not live.paused)
        if shown:
            page = self.run_page
            if shown is not page.run:
                page.show_run(shown)
            page.set_control(ours=bool(self._workspace.interactive), driving=bool(live and live.driving))
            page.teaching.switch.setEnabled(self._controls["learn"].isEnabled())
            page.teaching.switch.setToolTip(self._controls["learn"].toolTip())
            if takes_keys and not self._was_taking_keys:
                page.env.display.setFocus(Qt.FocusReason.OtherFocusReason)
        self._was_taking_keys = takes_keys

    def save_chart(self, chart: "Chart[Any]") -> None:
        """Ask for a file name, and save the chart as PNG or SVG."""
        from .plots.export import chart_file

        def write(path: Path) -> None:
            work = partial(write_atomically, path, chart_file(chart, as_svg=path.suffix.lower() == ".svg"))
            self._workspace.do("The chart cannot be saved", work, f"Saved {path}")

        pick_target(self.window(), "Save chart", chart.metric_info.title, {"png": "Picture", "svg": "Drawing"}, write)

    def _set_up_chart_grid(self, grid: "ChartGrid[Any]") -> None:
        for button in self._controls.buttons(Place.CHART_TOOLS):
            grid.tools.addWidget(button)
        grid.save_wanted.connect(self.save_chart)
