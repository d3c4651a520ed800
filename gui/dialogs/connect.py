"""Provide the Connect dialog, and those in which `ssh` asks its questions."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from ...core.errors import BadInput
from ...core.remote.askpass import Question, Wanted
from ...core.remote.ssh import ReinsNotFound, check_name
from ...core.util.formatting import capitalized
from ...core.util.remote_paths import split_machine
from ..models.connections import Answer, give
from ..widgets import STRETCH, Dialog, column, footer, label, set_size
from .setting_field import Field, form

_ACCEPT_TITLES = {Wanted.SECRET: "Sign in", Wanted.HOST_KEY: "Trust this key", Wanted.CONSENT: "Yes"}


class ConnectDialog(Dialog):
    """Ask for a host, and for a folder of runs or logs there. It shows the `problem` of an earlier attempt."""

    def __init__(self, parent: QWidget, machine: str, folder: str, problem: BaseException | None) -> None:
        super().__init__(parent, "Connect")
        page, grid = form(label_characters=12, editor_characters=32)
        self.host_line = QLineEdit(machine, placeholderText="lab, or me@lab.example.org")
        self.folder_line = QLineEdit(folder, placeholderText="none")
        self.place_line = QLineEdit(placeholderText="~/reins")
        self._host_field = Field(
            grid, "Host", self.host_line, "As you would give it to ssh. Your ~/.ssh/config applies."
        )
        Field(grid, "Also list", self.folder_line, "A folder there with other runs or logs, such as ~/logs.")
        place = Field(grid, "Reins is in", self.place_line, "Its folder there, or its reins program.")
        place.set_visible(isinstance(problem, ReinsNotFound))
        text = str(problem or "")
        self.problem_label = label(capitalized(text), "caution", wrap=True)
        self.problem_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.problem_label.setHidden(not text)
        bottom, self.connect_button = footer(self, "Connect", label())
        introduction = label("List, watch and steer the runs of another machine that has Reins.", "muted", wrap=True)
        self.setLayout(column(column(introduction, margin=4), page, self.problem_label, STRETCH, bottom, margin=16))
        set_size(self, 105, 220)
        self.host_line.textChanged.connect(self._validate)
        self._validate()
        (self.place_line if isinstance(problem, ReinsNotFound) else self.host_line).setFocus()

    @property
    def machine_and_folder(self) -> tuple[str, str]:
        """Return what was typed. The host's field may hold `HOST:PATH`."""
        machine, folder = split_machine(typed := self.host_line.text().strip().removeprefix("ssh ").strip())
        return (
            (machine, self.folder_line.text().strip() or folder)
            if machine
            else (typed, self.folder_line.text().strip())
        )

    def _validate(self) -> None:
        machine, _ = self.machine_and_folder
        problem = None
        try:
            check_name(machine)
        except BadInput as error:
            problem = str(error)
        self._host_field.show_problem(problem if machine[1:] else None)
        self.connect_button.setEnabled(not problem)


class QuestionDialog(Dialog):
    """Ask a host's question, and set its answer. The dialog closes if the question is withdrawn."""

    _answered = Signal()

    def __init__(self, parent: QWidget, machine: str, question: Question, answer: Answer) -> None:
        super().__init__(parent, machine if question.wanted is Wanted.CONSENT else f"Sign in to {machine}")
        is_secret = question.wanted is Wanted.SECRET
        # The buttons take the place of the line that asks for yes or no.
        text = question.text.rpartition("\n")[0] if question.wanted is Wanted.HOST_KEY else ""
        advice = "\n\nTrust it only if this is the fingerprint that the machine's administrator gives you."
        self.text_label = label(text + advice if text else question.text.strip(), wrap=True)
        self.text_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.secret_line = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self.secret_line.setAccessibleName("Answer")
        remark = label("It goes to ssh, and is not stored." * is_secret, "muted")
        bottom, self.accept_button = footer(self, _ACCEPT_TITLES[question.wanted], remark)
        self.setLayout(column(self.text_label, self.secret_line, STRETCH, bottom, margin=16))
        self.secret_line.setVisible(is_secret)
        if not is_secret:  # a stray Return or space must not accept a key
            cancel = next(each for each in self.findChildren(QPushButton) if each is not self.accept_button)
            cancel.setDefault(True)
            cancel.setFocus()
        set_size(self, 90, 120)
        self.accepted.connect(lambda: give(answer, self.secret_line.text() if is_secret else "yes"))
        self.rejected.connect(lambda: give(answer, None))
        self._answered.connect(self.close, Qt.ConnectionType.QueuedConnection)
        answer.add_done_callback(lambda _: self._answered.emit())
