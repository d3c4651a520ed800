"""A late request for a stack dump does not end the process."""

import subprocess
import sys

PROGRAM = """
import os, pathlib, sys
from sb3_reins.core.doctor.stack_dump_thread import DUMP_SIGNAL, StackReporter
StackReporter(pathlib.Path(sys.argv[1]), "", native=True).close()
if DUMP_SIGNAL:
    os.kill(os.getpid(), DUMP_SIGNAL)
"""


def test_the_signal_is_harmless_once_faulthandler_has_let_go_of_it(tmp_path):
    assert subprocess.run([sys.executable, "-P", "-c", PROGRAM, tmp_path], check=False).returncode == 0
