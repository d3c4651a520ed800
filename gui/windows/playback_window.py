"""A window that plays a checkpoint, two side by side on the same seed, or the person's own keys."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QPushButton, QWidget

from ...core.config.references import short_name
from ...core.config.run_config import FIRST_TEST_SEED, RunConfig
from ...core.envs.keymaps.keymap import KeyMap
from ...core.playback.messages import PlaybackUpdate, PlayerKind, PlayerSpec, PlayerState, PlayRequest, RecordVideo
from ...core.protocol.commands import HoldKeys, Pause, Resume
from ...core.runs.checkpoints import BEST, FINAL, CheckpointInfo
from ...core.util.formatting import counted, format_value
from ..dialogs.file_pickers import pick_target
from ..dialogs.keymap_editor import edit_keys
from ..models.workspace import Workspace
from ..panels.env_view import EnvView
from ..panels.key_legend import KeyLegend
from ..panels.policy_output import PolicyOutputBars
from ..theme import Theme
from ..widgets import Card, ComboBox, ElidedLabel, column, label, message_box, row
from ..workers.playback_worker import PlaybackWorker


def title_of(player_spec: PlayerSpec | None) -> str:
    if not isinstance(player_spec, CheckpointInfo):
        return {PlayerKind.USER: "You", PlayerKind.UNTRAINED: "Untrained"}.get(
            player_spec or PlayerKind.NEWEST, "No second player"
        )
    name = player_spec.name or (player_spec.kind if player_spec.kind in (BEST, FINAL) else "")
    return f"Step {player_spec.step:,}{name and ', '}{name}"


class PlayerCard(Card):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.title = label(role="figure")
        self.words = ElidedLabel(role="muted")
        self.words.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.display = EnvView(theme)
        self.opinion = PolicyOutputBars(theme)
        self.last_score: float | None = None
        heading = row(self.title, self.words)
        heading.setStretch(1, 1)
        self.setLayout(column(heading, row(self.display, self.opinion), margin=10))

    def show_take(self, take: PlayerState, keymap: KeyMap | None, config: RunConfig) -> None:
        self.last_score = take.score if take.is_over else self.last_score
        last = "" if self.last_score is None else f" · last {format_value(self.last_score)}"
        self.words.setText(f"{counted(take.length, 'step')}, return {format_value(take.score)}{last}")
        self.display.show_frame(take.frame)
        self.opinion.show_policy_output(take.opinion, keymap, config.algorithm)


class PlaybackWindow(QDialog):
    """`offered` is who can be chosen, and `chosen` who plays first."""

    def __init__(
        self,
        parent: QWidget,
        workspace: Workspace,
        theme: Theme,
        config: RunConfig,
        offered: list[PlayerSpec],
        chosen: tuple[PlayerSpec, ...],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Play {short_name(config.env)}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint)
        self._workspace = workspace
        self._config = config
        self._offered = offered
        self._keymap: KeyMap | None = None
        self._cast = PlayRequest((), FIRST_TEST_SEED)
        self.seed = FIRST_TEST_SEED
        self.player = PlaybackWorker(config, workspace)
        self.cards = [PlayerCard(theme), PlayerCard(theme)]
        self.boxes = [ComboBox(), ComboBox()]
        for box, side, first in zip(self.boxes, ("Left", "Right"), (*chosen, None), strict=False):
            box.setAccessibleName(f"{side} player")
            box.addItems([title_of(each) for each in (*offered, *([None] if side == "Right" else []))])
            box.setCurrentIndex(offered.index(first) if first else len(offered))
            box.setVisible(len(offered) > 1 and (side == "Left" or not config.simulator.single_instance))
            box.currentIndexChanged.connect(lambda: self._recast(self.seed))
        self.legend = KeyLegend()
        self.note = ElidedLabel(role="muted")
        self.pause_button = self._button("Pause", "P")
        self.pause_button.setCheckable(True)
        self.pause_button.toggled.connect(lambda is_down: self.player.send(Pause() if is_down else Resume()))
        next_button = self._button("Next episode", "Ctrl+N")
        self.keys_button = self._button("Keys…", "Ctrl+K")
        self.save_button = self._button("Save episode…", "Ctrl+S")
        next_button.clicked.connect(lambda: self._recast(self.seed + 1))
        self.keys_button.clicked.connect(self._edit_keys)
        kinds = {"mp4": "Video", "gif": "Animation"}
        name = short_name(config.env)
        self.save_button.clicked.connect(lambda: self.pause_button.setChecked(True))  # or another episode would come
        self.save_button.clicked.connect(partial(pick_target, self, "Save episode", name, kinds, self.save_episode))
        tools = row(
            *self.boxes, self.note, self.keys_button, self.pause_button, next_button, self.save_button, spacing=6
        )
        tools.setStretch(2, 1)
        cards = row(*self.cards)
        for place in range(2):
            cards.setStretch(place, 1)
            self.cards[place].display.keys_changed.connect(self._hold_keys)
        layout = column(cards, self.legend, tools, margin=12)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.resize(1180 if len(chosen) > 1 else 860, 520)
        self.player.updated.connect(self._show_scene)
        self.player.keymap_found.connect(lambda stock: workspace.find_keys(stock, self._take_keymap))
        self.player.recorded.connect(self._recorded)
        self.player.recording_failed.connect(self._recorded)
        self.player.failed.connect(self._fail)
        self.finished.connect(self._end)
        self._is_open = True
        self._recast(self.seed)
        self.player.start()

    def save_episode(self, path: Path) -> None:
        self.player.send(RecordVideo(path))
        self.note.setText(f"Saving {path.name}…")
        self._offer_tools(False)

    def _button(self, title: str, key: str) -> QPushButton:
        button = QPushButton(title, autoDefault=False)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setShortcut(QKeySequence(key))
        button.setToolTip(QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText))
        return button

    def _recast(self, seed: int) -> None:
        places = (box.currentIndex() for box in self.boxes)
        player_specs = tuple(self._offered[place] for place in places if place < len(self._offered))
        player_specs = player_specs[: 1 if player_specs == (PlayerKind.USER,) * 2 else None]
        is_new = player_specs != self._cast.player_specs
        self._cast = PlayRequest(player_specs, seed)
        self.seed = seed
        self.player.send(self._cast)
        self.pause_button.setChecked(False)
        for place, card in enumerate(self.cards if is_new else ()):
            card.setVisible(place < len(player_specs))
            card.title.setText(title_of(player_specs[place]) if place < len(player_specs) else "")
            card.last_score = None
            card.display.show_frame(None)
            card.display.show_words(placeholder="Loading…", overlay="")
        self._show_keys()

    def _take_keymap(self, keymap: KeyMap) -> None:
        if self._is_open:
            self._keymap = keymap
            self.player.send(keymap)
            self._show_keys()

    def _show_keys(self) -> None:
        keymap = self._keymap if PlayerKind.USER in self._cast.player_specs else None
        for card, player_spec in zip(self.cards, (*self._cast.player_specs, None), strict=False):
            card.display.listen_for(keymap.keys if keymap and player_spec is PlayerKind.USER else frozenset())
            if player_spec is PlayerKind.USER:
                card.display.setFocus()
        if keymap:
            self.legend.show_keymap(keymap)
        for widget in (self.legend, self.keys_button):
            widget.setVisible(keymap is not None)

    def _edit_keys(self) -> None:
        if self._keymap:
            edit_keys(self, self._workspace, self._keymap, "Save", self._take_keymap)

    def _hold_keys(self, keys: tuple[str, ...]) -> None:
        self.player.send(HoldKeys(keys))
        self.legend.light(keys)

    def _show_scene(self, scene: PlaybackUpdate) -> None:
        if scene.cast != self._cast:
            return
        if scene.seed != self.seed or not self.note.text():
            self.note.setText(f"Seed {scene.seed:,}")
        self.seed = scene.seed
        for card, player_spec, take in zip(self.cards, scene.cast.player_specs, scene.takes, strict=False):
            card.show_take(take, self._keymap, self._config)
            is_waiting = scene.waits_for_a_key and player_spec is PlayerKind.USER
            card.display.show_words(placeholder="", overlay="Press a key to start" if is_waiting else "")

    def _offer_tools(self, enabled: bool) -> None:
        for tool in (*self.boxes, *self.findChildren(QPushButton, options=Qt.FindChildOption.FindDirectChildrenOnly)):
            tool.setEnabled(enabled)

    def _recorded(self, result: Path | BaseException) -> None:
        self._offer_tools(True)
        self.pause_button.setChecked(False)
        self.note.setText(f"Saved {result}" if isinstance(result, Path) else "")
        if not isinstance(result, Path):
            message_box(self, "Save episode", f"The episode cannot be saved.\n\n{result}").open()

    def _fail(self, error: BaseException) -> None:
        self._workspace.failed.emit("It cannot be played", error)
        self.reject()

    def _end(self) -> None:
        self._is_open = False
        self.player.dismiss()
