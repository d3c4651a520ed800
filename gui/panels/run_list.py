"""List all runs, for the user to search, sort, open and tick."""

from pathlib import Path

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QSettings, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFrame, QListView

from ...core.runs.listing import ListedRun
from ...core.util.remote_paths import machine_of, path_on
from ..models.workspace import MOST_COMPARED_ON_OPENING, Workspace
from ..theme import Theme
from ..widgets import ComboBox, ElidedLabel, SearchBox, column, label, row
from .run_list_painter import ARROW_WIDTH, TICK_WIDTH, RunPainter, indent_of
from .run_list_rows import ORDERS, Heading, Row, RunRows

_ORDER = "runs/order"
_SELECT = QItemSelectionModel.SelectionFlag


class _View(QListView):
    """Show the rows, and let a click on a row's check box tick the run without opening it."""

    tick_wanted = Signal(int, bool)
    """Carries the row, and whether Shift extends the tick to the range up to it."""
    open_wanted = Signal()
    members_wanted = Signal(Path, bool)
    """Carries the folder of a batch, and whether its runs should be listed."""
    heading_clicked = Signal(Heading)

    def __init__(self, rows: RunRows) -> None:
        super().__init__()
        self._rows = rows
        self.setModel(rows)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        row = self._rows.rows[index.row()] if index.isValid() and event.button() == Qt.MouseButton.LeftButton else None
        if isinstance(row, Heading):
            super().mousePressEvent(event)
            self.heading_clicked.emit(row)
        elif row and event.position().x() < indent_of(row) + TICK_WIDTH:
            self.tick_wanted.emit(index.row(), bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        elif row and row.is_batch and event.position().x() > self.viewport().width() - ARROW_WIDTH - 10:
            self.members_wanted.emit(row.path, row.path not in self._rows.open_batches)
        else:
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() == Qt.MouseButton.NoButton:  # a slip of the mouse must not select
            super().mouseMoveEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row = self._rows.rows[self.currentIndex().row()] if self.currentIndex().isValid() else None
        is_return = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if isinstance(row, Heading) and (is_return or event.key() == Qt.Key.Key_Space):
            self.heading_clicked.emit(row)
        elif row and event.key() == Qt.Key.Key_Space:
            self.tick_wanted.emit(self.currentIndex().row(), False)
        elif is_return:
            self.open_wanted.emit()
        elif isinstance(row, Row) and event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            if batch := row.runs[0].batch:
                self.members_wanted.emit(batch, event.key() == Qt.Key.Key_Right)
        else:
            super().keyPressEvent(event)


class RunList(QFrame):
    """Show the sidebar of runs, and keep its selection in step with what the workspace shows."""

    choice_changed = Signal()

    def __init__(self, workspace: Workspace, theme: Theme, preferences: QSettings) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self._workspace = workspace
        self._catalog = workspace.catalog
        self._comparison = workspace.comparison
        self._selected: list[Path] = []
        self._shown: object = None
        self._last_ticked = 0
        self._scroll_target: Path | None = None
        self._is_restoring = False
        self.rows = RunRows(self._comparison, workspace.connections, self)
        self.view = _View(self.rows)
        self.view.setItemDelegate(RunPainter(self.rows, self._comparison, theme))
        self.view.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.view.setMouseTracking(True)
        self.view.setAccessibleName("Runs")
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.search = SearchBox("Search runs")
        self.order = ComboBox()
        self.order.addItems(list(ORDERS))
        self.order.setCurrentText(str(preferences.value(_ORDER)))
        self.order.setAccessibleName("Order of the runs")
        self.order.setProperty("role", "plain")
        self._title = ElidedLabel("Runs", "strong")
        self._note = label(role="muted", wrap=True)
        self.tools = row(spacing=0)
        heading = row(self._title, self.order, spacing=4, grow=self._title)
        top = column(heading, self.search, self._note, margin=4, spacing=4)
        self.setLayout(column(top, self.view, self.tools, margin=5, spacing=2))
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 27)

        self.view.selectionModel().selectionChanged.connect(self._on_selection_changed)
        self.view.tick_wanted.connect(self._tick)
        self.view.open_wanted.connect(self._open_current)
        self.view.members_wanted.connect(self._list_members)
        self.view.heading_clicked.connect(self._click_heading)
        workspace.machine_opened.connect(self._show_machine)
        self.search.returnPressed.connect(self._open_current)
        for signal in (self._catalog.listed, self.search.textChanged, self.order.currentIndexChanged):
            signal.connect(self._refresh_rows)
        self.order.currentTextChanged.connect(lambda text: preferences.setValue(_ORDER, text))
        self._catalog.progressed.connect(self.rows.update_run)
        self._comparison.changed.connect(self._repaint_ticks)
        self._comparison.ticks_changed.connect(self._repaint_ticks)
        self._ticks: object = None
        workspace.changed.connect(self._select_shown_run)
        self._refresh_rows()

    @property
    def chosen(self) -> list[ListedRun]:
        """Return the selected runs, or else the compared ones or those of the shown study."""
        runs = self._catalog.runs
        selected = [runs[path] for path in self._selected_runs() if path in runs]
        return selected or self._comparison.runs or self._workspace.runs_of(self._workspace.study)

    @property
    def chosen_studies(self) -> list[Path]:
        """Return the studies that are chosen as a whole."""
        studies = dict.fromkeys(each.study for each in self.chosen)
        rows = self._selected or (self._workspace.study,)
        return [each for each in studies if each and each in rows]

    @property
    def chosen_machine(self) -> str:
        """Return the other machine that the selection is on, or without a selection, the only one.

        One that is being connected for the first time comes before those, as it has no row to select.
        """
        connections = self._workspace.connections
        chosen = set(map(machine_of, self._selected)) or set(connections.names)
        return connections.new_machine or next((name for name in connections.names if {name} == chosen), "")

    def _click_heading(self, heading: Heading) -> None:
        if heading.trouble:
            self._workspace.open_paths([heading.path])
        else:
            self.rows.closed_machines ^= {heading.title}
            self._refresh_rows()

    def _show_machine(self, name: str) -> None:
        self.rows.closed_machines.discard(name)
        self._refresh_rows()
        self._scroll_target = path_on(name, "")
        self._scroll_to_target()

    def _scroll_to_target(self) -> None:
        """Bring a machine's heading to the top. That can take effect only once its runs are listed below it."""
        if self._scroll_target in self.rows.places:
            place = self.rows.places[self._scroll_target]
            self.view.scrollTo(self.rows.index(place), QListView.ScrollHint.PositionAtTop)
            if any(run.machine == machine_of(self._scroll_target) for run in self.rows.runs):
                self._scroll_target = None

    def _selected_runs(self) -> list[Path]:
        """Return the paths of the selected runs, with those of a selected batch in its place."""
        rows = self.rows
        selected = (
            [each.path for each in rows.rows[rows.places[path]].runs] if path in rows.places else [path]
            for path in self._selected
        )
        return list(dict.fromkeys(path for paths in selected for path in paths))

    def _list_members(self, batch: Path, is_wanted: bool) -> None:
        (self.rows.open_batches.add if is_wanted else self.rows.open_batches.discard)(batch)
        self._refresh_rows()
        if not (is_wanted or self.view.currentIndex().isValid()):  # it was on one of those runs
            self._restore_selection(batch)

    def _refresh_rows(self) -> None:
        total = len(self._catalog.runs)
        position = self.view.verticalScrollBar().value()
        current = self.rows.rows[self.view.currentIndex().row()].path if self.view.currentIndex().isValid() else None
        if self.rows.show_runs(self._catalog.runs, self.search.text(), self.order.currentText()):
            self._restore_selection(current)
            self.view.doItemsLayout()
            self.view.verticalScrollBar().setValue(position)
            self._scroll_to_target()
            self.choice_changed.emit()
        count = len(self.rows.runs)
        self._title.setText(f"{count:,} of {total:,}" if count < total else f"{total:,} runs" if total > 1 else "Runs")
        self._note.setText(
            "No run matches." if total else "Your runs will be listed here. Drop a folder of logs to add it."
        )
        self._note.setVisible(not count and bool(total or not self.rows.rows))

    def _select_shown_run(self) -> None:
        run = self._workspace.shown
        paths = self._comparison.paths
        shown = [run.folder.path] if run else paths if paths != self._comparison.ticked else []
        if self._workspace.study:
            shown = [self._workspace.study]
        if (shown, paths) != self._shown:
            self._shown = (shown, paths)
            listed = self._catalog.runs.get(run.folder.path) if run else None
            if listed and listed.machine in self.rows.closed_machines:
                self._show_machine(listed.machine)
            if listed and listed.batch:
                self._list_members(listed.batch, True)
            batches = (
                row for row in self.rows.rows if isinstance(row, Row) and row.is_batch and _compared(row) == paths
            )
            self._selected = [row.path for row in batches] or list(shown)
            self._restore_selection(next(iter(self._selected), None))
            self.choice_changed.emit()

    def _restore_selection(self, current: Path | None) -> None:
        rows = self.rows.places
        selection = QItemSelection()
        self._is_restoring = True
        for index in (self.rows.index(rows[path]) for path in self._selected if path in rows):
            selection.select(index, index)
        if current in rows:
            self.view.selectionModel().setCurrentIndex(self.rows.index(rows[current]), _SELECT.NoUpdate)
        self.view.selectionModel().select(selection, _SELECT.ClearAndSelect)
        self._is_restoring = False

    def _on_selection_changed(self) -> None:
        if not self._is_restoring:
            rows = [self.rows.rows[index.row()] for index in self.view.selectedIndexes()]
            self._selected = [row.path for row in rows]
            if len(rows) == 1 and isinstance(rows[0], Row):
                self._open(rows[0])
            self.choice_changed.emit()

    def _open_current(self) -> None:
        rows = self.rows.rows[max(self.view.currentIndex().row(), 0) :]
        if first := next((each for each in rows if isinstance(each, Row)), None):
            self.view.setFocus()
            self._open(first)

    def _open(self, row: Row) -> None:
        """Show a run or a study, or compare a batch's runs. The ticks stay as they are."""
        if row.is_study:
            self._workspace.show_study(row.path)
        elif row.is_batch:
            self._workspace.show(None, _compared(row))
        else:
            self._workspace.open_listed(row.runs[0])

    def _tick(self, place: int, is_range: bool) -> None:
        """Toggle the tick of a row, of the selection that holds it, or of the range from the last toggled row."""
        ticked = self._comparison.ticked
        path = self.rows.rows[place].path
        first, last = sorted((place, self._last_ticked if is_range else place))
        in_range = [run.path for each in self.rows.rows[first : last + 1] for run in each.runs]
        paths = self._selected_runs() if path in self._selected else in_range
        self._last_ticked = place
        is_ticked = self.rows.is_ticked(self.rows.rows[place])
        self._workspace.compare([each for each in ticked if each not in paths] if is_ticked else ticked + paths)
        self._restore_selection(path)

    def _repaint_ticks(self) -> None:
        if (ticks := (self._comparison.ticked, dict(self._comparison.curve_styles))) != self._ticks:
            self._ticks = ticks
            self.view.viewport().update()


def _compared(batch: Row) -> list[Path]:
    """Return the runs that are compared when a batch is opened, in an order that its progress does not change."""
    return [each.path for each in sorted(batch.runs, key=ORDERS["Name"])][:MOST_COMPARED_ON_OPENING]
