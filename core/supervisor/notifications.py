"""Notify the user that a run has finished, failed or stalled."""

import json
import os
import subprocess
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import yaml

from ..config.parsers import flag
from ..config.yaml_io import read_document
from ..desktop.notify import notify_desktop
from ..errors import BadInput, did_you_mean
from ..findings.finding import Code
from ..runs.folder import RunFolder
from ..runs.labels import read_labels
from ..runs.listing import is_study
from ..runs.status import State, Status
from ..util.atomic import write_atomically
from ..util.data_folder import home
from ..util.external_programs import run_program, split_words

_SECONDS_FOR_A_COMMAND = 30
_LONGEST_MESSAGE = 1000


@dataclass(frozen=True)
class NotificationSettings:
    """These settings say whether to show desktop notifications, and which command to run for each one."""

    desktop: bool = True
    command: str = ""


@dataclass(frozen=True)
class Notification:
    """A notification says that a run has finished, failed or stalled."""

    event: str
    name: str
    folder: str
    steps: int
    message: str


def settings_file() -> Path:
    return home() / "notify.yml"


def read_notification_settings() -> NotificationSettings:
    stored = read_document(settings_file()) if settings_file().exists() else {}
    known = asdict(NotificationSettings())
    for key in stored.keys() - known.keys():
        raise BadInput(f"{settings_file()}: {key} is no setting.{did_you_mean(str(key), known)}")
    try:
        return NotificationSettings(flag(stored.get("desktop", True)), str(stored.get("command") or ""))
    except ValueError as problem:
        raise BadInput(f"{settings_file()}: desktop: {problem}") from None


def write_notification_settings(settings: NotificationSettings) -> None:
    home().mkdir(parents=True, exist_ok=True)
    write_atomically(settings_file(), yaml.safe_dump(asdict(settings), allow_unicode=True).encode())


def command_words(command: str) -> list[str]:
    """Split a command line into its arguments, and expand `~` in each."""
    try:
        words = split_words(command)
    except ValueError as problem:
        raise BadInput(f"the command cannot be read: {str(problem).lower()}") from None
    return [os.path.expanduser(each) for each in words]  # noqa: PTH111 (most are not paths)


def send_notification(notification: Notification, settings: NotificationSettings) -> bool:
    """Show a notification on the desktop and run the user's command, and return whether the desktop showed it.

    The command gets the notification as JSON on its standard input and in `REINS_*` environment variables, never in its
    arguments.
    """
    is_shown = settings.desktop and notify_desktop(
        f"{notification.name} has {notification.event}", notification.message
    )
    if not (words := command_words(settings.command)):
        return is_shown
    variables = {f"REINS_{key.upper()}": str(value).replace("\0", "") for key, value in asdict(notification).items()}
    try:
        result = run_program(
            words, _SECONDS_FOR_A_COMMAND, text=json.dumps(asdict(notification)), variables=os.environ | variables
        )
    except OSError as error:
        raise BadInput(f"{words[0]} cannot be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise BadInput(f"{words[0]} was ended after {_SECONDS_FOR_A_COMMAND} s") from None
    if result.returncode:
        output = (result.stdout + result.stderr).strip()[-_LONGEST_MESSAGE:]
        raise BadInput(f"{words[0]} ended with status {result.returncode}{output and ': '}{output}")
    return is_shown


class Notifier:
    """Watch a run's status, and send a notification when it finishes, fails or stalls.

    If a notification fails, `on_error` is called on another thread with a line for the run's log.
    """

    def __init__(self, folder: RunFolder, on_error: Callable[[str], None]) -> None:
        self._folder = folder
        self._on_error = on_error
        self._last_event = ""
        self._threads: list[threading.Thread] = []

    def observe(self, status: Status) -> None:
        # A study tells of its own end, in place of that of each trial.
        has_ended = status.state in (State.FINISHED, State.FAILED) and not is_study(self._folder.path.parent)
        event = status.state.value if has_ended else Code.STALLED.value if status.stall else ""
        if event and event != self._last_event:
            thread = threading.Thread(target=self._announce, args=(event, status), name="reins-alert", daemon=True)
            self._threads = [*(each for each in self._threads if each.is_alive()), thread]
            thread.start()
        self._last_event = event

    def wait(self) -> None:
        for thread in self._threads:
            thread.join()

    def _announce(self, event: str, status: Status) -> None:
        causes = (each.message for each in status.findings if each.is_error and not each.cleared)
        best = "" if status.best_eval is None else f" Best evaluation: {status.best_result}."
        cause = status.stall.message if status.stall else next(causes, "") if status.state is State.FAILED else best
        message = f"At step {status.steps:,}. {cause.strip()}".strip()[:_LONGEST_MESSAGE]
        name = read_labels(self._folder.labels).name or self._folder.name
        try:
            send_notification(
                Notification(event, name, str(self._folder.path), status.steps, message), read_notification_settings()
            )
        except BadInput as problem:
            self._on_error(f"The notification failed: {problem}\n")
