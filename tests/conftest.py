import os
import sys
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest
from fork_server import ForkServer
from leaks import running_processes, running_threads

from sb3_reins.core.envs.off_screen import render_off_screen
from sb3_reins.core.process import spawn
from sb3_reins.core.util.ast_race import retry_interrupted_parses
from sb3_reins.gui.app.display_check import why_no_window

# The processes that a run starts find the tests' environments as the tests do.
os.environ["PYTHONPATH"] = str(Path(__file__).parent / "support")
# Torch's threads wait by spinning, which starves tests that run side by side.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # for the runs that choose more threads themselves
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of processes would compile Reins anew
os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ.pop("DBUS_SESSION_BUS_ADDRESS", None)  # or every test would notify the desktop
render_off_screen()  # as a trainer does
retry_interrupted_parses()  # as each of Reins' entry points does
if problem := why_no_window():
    raise pytest.UsageError(problem)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("REINS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session", autouse=True)
def fork_server():
    if sys.platform != "linux":  # elsewhere, a fork after importing torch is unsafe or impossible
        yield
        return
    with closing(ForkServer()) as server, patch.object(spawn, "Popen", server.popen):
        yield


@pytest.fixture(autouse=True)
def no_leaks():
    before = running_threads() | running_processes()
    yield
    deadline = time.monotonic() + 3
    while (leaked := (running_threads() | running_processes()) - before) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not leaked, f"the test left threads or processes running: {leaked}"
