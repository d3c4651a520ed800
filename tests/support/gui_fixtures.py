"""The fixtures of the tests that open the window."""

import gc

import pytest
from gui_user import User
from logs import list_runs
from PySide6.QtCore import QEvent, QThread

from sb3_reins.core.protocol.commands import ForceStop
from sb3_reins.core.supervisor.file_channel import send_command
from sb3_reins.core.util.data_folder import error_log_file
from sb3_reins.core.util.error_log import start_error_log
from sb3_reins.gui.app.application import set_up
from sb3_reins.gui.main_window import MainWindow


@pytest.fixture(scope="package", autouse=True)
def application(qapp):
    start_error_log(error_log_file)
    set_up(qapp)
    yield qapp
    gc.enable()


@pytest.fixture
def host():
    """Name the host to train in. Tests of behaviour override this with both hosts."""
    return "thread"


@pytest.fixture
def launch(qtbot, qapp, no_leaks, host, home):
    """Open the app, as often as it is called, and return a scripted user in front of it."""
    windows = []
    # Playing the newest policy costs a process with torch, so only the tests of that ask for it.
    home.mkdir(exist_ok=True)
    (home / "window.ini").write_text("[view]\ntraining_environment=true")

    def launch():
        windows.append(MainWindow())
        windows[-1].resize(1280, 720)
        with qtbot.waitActive(windows[-1]):
            windows[-1].show()
        return User(qtbot, windows[-1], host)

    yield launch
    for window in windows:
        window.windows.close()
        window.workspace.shut_down()
        assert not any(thread.isRunning() for thread in window.findChildren(QThread))
        qapp.processEvents()
        window.close()
        window.deleteLater()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    for run in list_runs():
        if not run.status.state.is_over:
            send_command(run.folder, ForceStop())


@pytest.fixture
def user(launch):
    return launch()
