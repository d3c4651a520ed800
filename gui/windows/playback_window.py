"""Play a checkpoint or the user's own keys in a window, alone or two side by side on the same seed."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QPushButton, QWidget

from ...core.config.code_references import short_name
from ...core.config.run_config import FIRST_TEST_SEED, RunConfig
from ...core.envs.keymaps.keymap import KeyMap
from ...core.playback.messages import (
    CorrectionStart,
    PlaybackUpdate,
    PlayerKind,
    PlayerSpec,
    PlayerState,
    PlayRequest,
    RecordVideo,
)
from ...core.protocol.commands import HoldKeys, Pause, Resume
from ...core.runs.checkpoints import REPLACED, CheckpointInfo
from ...core.util.formatting import counted, format_value
from ..dialogs.file_pickers import pick_target
from ..dialogs.keymap_editor import edit_keys
from ..models.workspace import Workspace
from ..panels.env_view import EnvView
from ..panels.key_legend import KeyLegend
from ..panels.policy_output import PolicyOutputBars
from ..theme import Theme
from ..widgets import Card, ComboBox, Dialog, ElidedLabel, column, label, message_box, row
from ..workers.playback_worker import PlaybackWorker


def title_of(player_spec: PlayerSpec | None) -> str:
    """Return the name under which a player is listed and shown."""
    if not isinstance(player_spec, CheckpointInfo):
        return {PlayerKind.USER: "You", PlayerKind.UNTRAINED: "Untrained"}.get(
            player_spec or PlayerKind.NEWEST, "No second player"
        )
    name = player_spec.name or (player_spec.kind if player_spec.kind in REPLACED else "")
    return f"Step {player_spec.step:,}{name and ', '}{name}"


class PlayerCard(Card):
    """Show one player's frame, its return so far and its policy's output."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.title = label(role="figure")
        self.words = ElidedLabel(role="muted")
        self.words.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.display = EnvView(theme)
        self.opinion = PolicyOutputBars(theme)
        self.opinion.is_wide = True
        self.last_score: float | None = None
        heading = row(self.title, self.words, grow=self.words)
        self.setLayout(column(heading, self.display, self.opinion, margin=10, grow=self.display))

    def show_state(self, state: PlayerState, keymap: KeyMap | None, config: RunConfig) -> None:
        self.last_score = state.score if state.is_over else self.last_score
        last = "" if self.last_score is None or state.is_over else f" · last episode {format_value(self.last_score)}"
        self.words.setText(f"{counted(state.length, 'step')}, return {format_value(state.score)}{last}")
        self.display.show_frame(state.frame)
        self.opinion.show_policy_output(state.opinion, keymap, config.algorithm)


class PlaybackWindow(Dialog):
    """Let the user choose one or two players, watch their episodes, and save an episode as a video.

    `offered` lists the players that can be chosen, and `chosen` those that play when the window opens. With
    `start`, every episode begins there.
    """

    def __init__(
        self,
        parent: QWidget,
        workspace: Workspace,
        theme: Theme,
        machine: str,
        config: RunConfig,
        offered: list[PlayerSpec],
        chosen: tuple[PlayerSpec, ...],
        start: CorrectionStart | None = None,
    ) -> None:
        super().__init__(parent, f"Play {short_name(config.env)}" + f" on {machine}" * bool(machine))
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint)
        self._workspace = workspace
        self.config = config
        self._offered = offered
        self._keymap: KeyMap | None = None
        self._request = PlayRequest((), FIRST_TEST_SEED)
        self.seed = FIRST_TEST_SEED
        self._start = start
        self.worker = PlaybackWorker(machine, config, workspace)
        self.cards = [PlayerCard(theme), PlayerCard(theme)]
        self.boxes = [ComboBox(), ComboBox()]
        for box, side, first in zip(self.boxes, ("Left", "Right"), (*chosen, None), strict=False):
            box.setAccessibleName(f"{side} player")
            box.addItems([title_of(each) for each in (*offered, *([None] if side == "Right" else []))])
            box.setCurrentIndex(offered.index(first) if first else len(offered))
            box.setVisible(len(offered) > 1 and (side == "Left" or not config.simulator.single_instance))
            box.currentIndexChanged.connect(lambda: self._request_playback(self.seed))
        self.legend = KeyLegend()
        self.note = ElidedLabel(role="muted")
        self.pause_button = self._button("Pause", "P")
        self.pause_button.setCheckable(True)
        self.pause_button.setMinimumWidth(self.fontMetrics().horizontalAdvance("Resume") + 40)
        self.pause_button.toggled.connect(self._set_paused)
        self.next_button = self._button("Next episode", "Ctrl+N")
        self.keys_button = self._button("Keys…", "Ctrl+K")
        self.save_button = self._button("Save episode…", "Ctrl+S")
        self.next_button.clicked.connect(lambda: self._request_playback(self.seed + 1))
        self.keys_button.clicked.connect(self._edit_keys)
        kinds = {"mp4": "Video", "gif": "Animation"}
        name = short_name(config.env)
        self.save_button.clicked.connect(lambda: self.pause_button.setChecked(True))  # or the next episode starts
        self.save_button.clicked.connect(partial(pick_target, self, "Save episode", name, kinds, self.save_episode))
        buttons = self.keys_button, self.pause_button, self.next_button, self.save_button
        self.tools = row(*self.boxes, self.note, *buttons, spacing=6, grow=self.note)
        cards = row(*self.cards)
        for index in range(2):
            cards.setStretch(index, 1)
            self.cards[index].display.keys_changed.connect(self._hold_keys)
        self.setLayout(column(cards, self.legend, self.tools, margin=12, grow=cards))
        self.resize(1180 if len(chosen) > 1 else 860, 620)
        self.worker.updated.connect(self._show_update)
        self.worker.keymap_found.connect(lambda stock: workspace.find_keys(stock, self._set_keymap))
        self.worker.recorded.connect(self._on_recorded)
        self.worker.recording_failed.connect(self._on_recorded)
        self.worker.failed.connect(self._fail)
        self.finished.connect(self._end)
        self._is_open = True
        self._request_playback(self.seed)
        self.worker.start()

    def save_episode(self, path: Path) -> None:
        """Ask the playback loop to replay the current episode into a video at `path`."""
        self.worker.send(RecordVideo(path))
        self.note.setText(f"Saving {path.name}…")
        self._set_tools_enabled(False)

    def _button(self, title: str, key: str) -> QPushButton:
        button = QPushButton(title, autoDefault=False)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setShortcut(QKeySequence(key))
        button.setToolTip(QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText))
        return button

    def _set_paused(self, is_paused: bool) -> None:
        self.worker.send(Pause() if is_paused else Resume())
        key = self.pause_button.shortcut()
        self.pause_button.setText("Resume" if is_paused else "Pause")
        self.pause_button.setShortcut(key)  # `setText` clears it

    def _request_playback(self, seed: int) -> None:
        """Ask the playback loop to play the players that the combo boxes name, from `seed`."""
        indices = (box.currentIndex() for box in self.boxes)
        player_specs = tuple(self._offered[index] for index in indices if index < len(self._offered))
        player_specs = player_specs[: 1 if player_specs == (PlayerKind.USER,) * 2 else None]
        is_new = player_specs != self._request.player_specs
        seed = self._start.episode.info.seed or 0 if self._start else seed
        self._request = PlayRequest(player_specs, seed)
        self.seed = seed
        self.worker.send(replace(self._request, start=self._start))
        self.pause_button.setChecked(False)
        for index, card in enumerate(self.cards if is_new else ()):
            card.setVisible(index < len(player_specs))
            card.title.setText(title_of(player_specs[index]) if index < len(player_specs) else "")
            card.last_score = None
            card.display.show_frame(None)
            card.display.show_messages(placeholder="Loading…", overlay="")
        self._show_keys()

    def _set_keymap(self, keymap: KeyMap) -> None:
        if self._is_open:
            self._keymap = keymap
            self.worker.send(keymap)
            self._show_keys()

    def _show_keys(self) -> None:
        keymap = self._keymap if PlayerKind.USER in self._request.player_specs else None
        for card, player_spec in zip(self.cards, (*self._request.player_specs, None), strict=False):
            card.display.listen_for(keymap.keys if keymap and player_spec is PlayerKind.USER else frozenset())
            if player_spec is PlayerKind.USER:
                card.display.setFocus()
        self.legend.show_keymap(keymap)
        self.keys_button.setVisible(keymap is not None)

    def _edit_keys(self) -> None:
        if self._keymap:
            edit_keys(self, self._workspace, self._keymap, "Save", self._set_keymap)

    def _hold_keys(self, keys: tuple[str, ...]) -> None:
        self.worker.send(HoldKeys(keys))
        self.legend.highlight(keys)

    def _show_update(self, update: PlaybackUpdate) -> None:
        if update.request != self._request:
            return
        if update.seed != self.seed or not self.note.text():
            self.note.setText(f"Seed {update.seed:,}")
        self.seed = update.seed
        for card, player_spec, state in zip(
            self.cards, update.request.player_specs, update.player_states, strict=False
        ):
            card.show_state(state, self._keymap, self.config)
            is_waiting = update.waits_for_a_key and player_spec is PlayerKind.USER
            card.display.show_messages(placeholder="", overlay="Press a key to start" if is_waiting else "")

    def _set_tools_enabled(self, enabled: bool) -> None:
        for tool in (*self.boxes, *self.findChildren(QPushButton, options=Qt.FindChildOption.FindDirectChildrenOnly)):
            tool.setEnabled(enabled)

    def _on_recorded(self, result: Path | BaseException) -> None:
        self._set_tools_enabled(True)
        self.pause_button.setChecked(False)
        self.note.setText(f"Saved {result}" if isinstance(result, Path) else "")
        if not isinstance(result, Path):
            message_box(self, "Save episode", f"The episode cannot be saved.\n\n{result}").open()

    def _fail(self, error: BaseException) -> None:
        self._workspace.failed.emit("It cannot be played", error)
        self.reject()

    def _end(self) -> None:
        self._is_open = False
        self.worker.dismiss()
