"""Show the episodes that the user has driven, and how they compare with the agent's."""

from PySide6.QtCore import QEvent, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QApplication, QCheckBox, QHeaderView, QTreeWidgetItem

from ...core.runs.demonstrations import Demonstration
from ...core.util.formatting import format_value
from ..models.run_model import RunModel
from ..widgets import Card, ElidedLabel, column, label, row, table, tooltip


def teaching_figures(run: RunModel) -> str:
    """Return a sentence on the share of steps that the user drove, and on how often the agent agreed."""
    status = run.status
    if not status.person_steps:
        return ""
    share = status.person_steps / max(status.steps, 1)
    agreed = status.agreed_steps / status.person_steps
    driven = f"{share:.1%}" if share < 0.1 else f"{share:.0%}"
    driver = "You and the controller" if any(each.is_by_controller for each in run.demonstrations) else "You"
    return f"{driver} drove {driven} of the steps; the agent would have chosen the same on {agreed:.0%} of those."


def _remark(demonstration: Demonstration) -> str:
    if demonstration.is_discarded:
        return "thrown away"
    if demonstration.corrected_seed is not None:
        return f"corrects seed {demonstration.corrected_seed}"
    if demonstration.is_by_controller:
        return "controller"
    if demonstration.is_whole:
        return ""
    return "not ended" if demonstration.score is None else f"{demonstration.share:.0%} yours"


class DemonstrationList(Card):
    """List the user's demonstrations, newest first, below the switch for learning from them."""

    choice_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[Demonstration] = []
        self.switch = QCheckBox("Learn from me")
        self.switch.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.versus = ElidedLabel(role="strong")
        self.figures = label(role="muted", wrap=True)
        self.versus.setToolTip(tooltip("The mean of your episodes, against that of the agent's latest in training."))
        self.table = table("Your episodes", ["From step", "Steps", "Score", ""])
        self.table.header().setStretchLastSection(True)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.table.header().setMinimumSectionSize(self.fontMetrics().averageCharWidth() * 16)
        self.tools = row(spacing=6)
        heading = row(self.switch, self.versus, spacing=24, grow=self.versus)
        self.setLayout(column(heading, self.figures, self.tools, self.table, margin=10, spacing=6))
        self.table.itemSelectionChanged.connect(self.choice_changed)

    @property
    def chosen(self) -> Demonstration | None:
        """Return the selected demonstration, or else the newest."""
        items = self.table.selectedItems()
        return self._rows[self.table.indexOfTopLevelItem(items[0]) if items else 0] if self._rows else None

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self._rows:  # the items keep the old theme's grey
            self.show_demonstrations(self._rows[::-1])

    def show_status(self, run: RunModel) -> None:
        score = run.user_score
        agent = run.status.recent_reward
        self.switch.setChecked(run.config.teach.enabled)
        scores = f"Your mean score is {format_value(score)}, and the agent's is {format_value(agent)}."
        self.versus.setText("" if score is None else scores)
        invitation = "" if run.demonstrations else "Take over with T, and the agent learns from what you do."
        self.figures.setText(teaching_figures(run) or invitation)

    def show_demonstrations(self, demonstrations: list[Demonstration]) -> None:
        selected = self.chosen.path.name if self.chosen and self.table.selectedItems() else ""
        self._rows = demonstrations[::-1]
        faint = QApplication.palette().brush(QPalette.ColorRole.PlaceholderText)
        with QSignalBlocker(self.table):
            self.table.clear()
            for each in self._rows:
                remark = _remark(each)
                start = f"{each.first_step:,}" if each.first_step else "earlier"
                item = QTreeWidgetItem(self.table, [start, f"{each.length:,}", format_value(each.score), remark])
                item.setSelected(each.path.name == selected)
                for index in range(4) if each.is_discarded else (3,):
                    item.setForeground(index, faint)
        self.choice_changed.emit()
