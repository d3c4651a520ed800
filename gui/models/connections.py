"""Keep the window connected to the machines that the user has named, and pass on their questions."""

import json
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QObject, QSettings, QTimer, Signal

from ...core.remote.askpass import Question, Wanted
from ...core.remote.machines import machine_named
from ...core.remote.ssh import NeedsTheUser, Prompts, SignInRefused
from ..workers.background import Background

_KEY = "remote/machines"
_POLL_MS = 250
_FIRST_RETRY_SECONDS = 1.0
_LAST_RETRY_SECONDS = 30.0

Answer = Future[str | None]
OnFailure = Callable[[BaseException], object]


@dataclass
class _Attempts:
    """This holds how connecting to one machine has gone, and who waits for it."""

    problem: BaseException | None = None
    retry_at: float = 0.0
    retry_seconds: float = _FIRST_RETRY_SECONDS
    current: object = None
    """Stands for the attempt that is under way. Any other gives up."""
    waiting: list[tuple[Callable[[], object], OnFailure]] = field(default_factory=list)


class Connections(QObject):
    """Connect to the remembered machines, and again whenever a connection is lost.

    Only a connection that the user has asked for may ask them anything. The others give up instead.
    """

    changed = Signal()
    """The machines, or the `state_of` one, have changed."""
    asked = Signal(str, Question, object)
    """Carries the machine, its question, and the `Answer` to set. A question that is withdrawn has that cancelled."""
    noticed = Signal(str)

    def __init__(self, background: Background, preferences: QSettings, parent: QObject) -> None:
        super().__init__(parent)
        self._background = background
        self._preferences = preferences
        self.names: list[str] = []
        with suppress(ValueError, TypeError):
            self.names = [each for each in json.loads(str(preferences.value(_KEY))) if isinstance(each, str)]
        self._attempts = {name: _Attempts() for name in self.names}
        self._announced: tuple[list[str], dict[str, str]] = ([], {})
        self._answers: dict[Answer, str] = {}
        self._is_closing = False
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()

    @property
    def new_machine(self) -> str:
        """Return a machine that is not yet listed, since its first connection is still being made, or ""."""
        return next((name for name, each in self._attempts.items() if each.waiting and name not in self.names), "")

    def stale(self, name: str) -> str:
        """Return why what is known of a machine may be out of date, or "" if it answers or is this one."""
        return name and machine_named(name).stale

    def state_of(self, name: str) -> str:
        """Return a few words on a machine that does not answer, or "" if it does."""
        attempts = self._attempts[name]
        if not self.stale(name):
            return ""
        if attempts.waiting:
            return "Connecting…"
        if isinstance(attempts.problem, NeedsTheUser):
            return "Click to sign in" if isinstance(attempts.problem, SignInRefused) else "Failed. Click to try again"
        return "Out of reach. Trying…"

    def problem_of(self, name: str) -> str:
        return str(self._attempts[name].problem or self.stale(name))

    def when_connected(self, name: str, then: Callable[[], object], on_failure: OnFailure) -> None:
        """Call `then` once the machine answers. If need be, connect to it first, and let it ask the user."""
        if not self.stale(name) and name in ("", *self.names):
            then()
            return
        attempts = self._attempts.setdefault(name, _Attempts())
        attempts.waiting.append((then, on_failure))
        if len(attempts.waiting) == 1:
            # For a listed machine, Disconnect acts on the selection, which may be on another.
            advice = " To give up, choose File → Disconnect" if name == self.new_machine else ""
            self.noticed.emit(f"Connecting to {name}…{advice}")
            self._connect(name, may_ask=True)

    def remove(self, name: str) -> None:
        """Disconnect from a machine, and do not connect to it again."""
        self._attempts.pop(name).current = None
        self._withdraw_questions(name)
        self._background.forget((self, name))
        self._background.do(machine_named(name).disconnect, lambda _: None, lambda _: None)
        self._remember([each for each in self.names if each != name])

    def stop_connecting(self) -> None:
        """Give up all attempts and questions, so that no thread waits for them while the window closes."""
        self._is_closing = True
        self._timer.stop()
        for name, attempts in self._attempts.items():
            attempts.current = None
            self._withdraw_questions(name)

    def _poll(self) -> None:
        for name in self.names:
            attempts = self._attempts[name]
            is_due = time.monotonic() >= attempts.retry_at and not isinstance(attempts.problem, NeedsTheUser)
            if is_due and not (attempts.current or machine_named(name).is_connected):
                self._connect(name, may_ask=False)
        # The names count too, since a new machine can be seen to answer before `_finish` has added it to them.
        now = (self.names, {name: self.state_of(name) for name in self._attempts})
        if now != self._announced:
            self._announced = now
            self.changed.emit()

    def _connect(self, name: str, *, may_ask: bool) -> None:
        attempts = self._attempts[name]
        attempt = attempts.current = object()
        machine = machine_named(name)
        machine.ask = partial(self._ask, name)
        work = partial(
            machine.connect, machine.ask if may_ask else Prompts.NOWHERE, lambda: attempts.current is not attempt
        )
        self._background.run((self, name), work, partial(self._finish, name), partial(self._finish, name))

    def _finish(self, name: str, problem: BaseException | None) -> None:
        attempts = self._attempts[name]
        waiting = attempts.waiting
        attempts.waiting = []
        attempts.current = None
        self._withdraw_questions(name)
        was_declined = isinstance(problem, CancelledError)
        attempts.problem = SignInRefused("you have not signed in") if was_declined else problem
        attempts.retry_at = time.monotonic() + attempts.retry_seconds
        attempts.retry_seconds = (
            min(2 * attempts.retry_seconds, _LAST_RETRY_SECONDS) if problem else _FIRST_RETRY_SECONDS
        )
        if waiting:
            self.noticed.emit("" if problem else f"Connected to {name}")
        if not problem and name not in self.names:
            self._remember([*self.names, name])
        self._poll()
        for then, on_failure in waiting:
            if not problem:
                then()
            elif not was_declined:
                on_failure(problem)

    def _remember(self, names: list[str]) -> None:
        self.names = names
        self._preferences.setValue(_KEY, json.dumps(names))
        self._poll()

    def _ask(self, name: str, question: Question) -> str | None:
        """Wait for the user's answer, on a background thread."""
        if question.wanted is Wanted.NOTHING:
            self.noticed.emit(question.text)
            return ""
        answer = Answer()
        self._answers[answer] = name
        with suppress(CancelledError):
            try:
                if not self._is_closing:
                    self.asked.emit(name, question, answer)
                    return answer.result()
            finally:
                del self._answers[answer]
        return None

    def _withdraw_questions(self, name: str) -> None:
        for answer, asker in list(self._answers.items()):
            if asker == name:
                answer.cancel()


def give(answer: Answer, text: str | None) -> None:
    """Answer a question, unless it has been withdrawn."""
    with suppress(InvalidStateError):
        answer.set_result(text)
