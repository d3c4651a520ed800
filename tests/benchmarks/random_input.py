"""Lets the monkey loose in a real window, and fails on an error, a hang, a damaged run or a process left behind.

Usage: .venv/bin/python tests/benchmarks/random_input.py thread|process|ssh [MINUTES] [SEED]
With `ssh`, the runs are on another machine, whose link drops every half minute.
"""

import faulthandler
import itertools
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "support"))

from desktop import virtual_display
from event_loop import open_window
from leaks import running_processes
from logs import list_runs
from monkey import Monkey
from PySide6.QtWidgets import QApplication
from ssh_host import ssh_host

LONGEST_WAIT = 5


def drop_now_and_then(lab, done):
    for how in itertools.cycle(["cut", "silent"]):
        if done.wait(25):
            return
        with lab.link_down(how):
            done.wait(4)


def play_over_ssh(window, seed, folder, seconds):
    with ssh_host() as lab:
        lab.set_link(0.05, 10e6)
        (lab.home / "bin" / "sbatch").symlink_to("/bin/false")
        monkey = Monkey(window, seed, "process", folder, "lab")
        done = threading.Event()
        (dropping := threading.Thread(target=drop_now_and_then, args=(lab, done), daemon=True)).start()
        monkey.play(seconds)
        done.set()
        dropping.join()
        with lab.as_home():
            monkey.tidy_up()
            monkey.check_the_runs()
            print(f"{len(list_runs())} runs on the other machine")
        window.close()
        if (log := lab.reins_home / "reins.log").exists():
            monkey.errors.append(log.read_text())
    return monkey


if __name__ == "__main__":
    faulthandler.enable()
    host, minutes, seed = [*sys.argv[1:], *["thread", "10", "0"][len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as folder, virtual_display() as display:
        os.environ.update(
            display, HOME=folder, XDG_DATA_HOME=folder, XDG_CONFIG_HOME=folder, REINS_HOME=f"{folder}/home"
        )
        os.environ.pop("DBUS_SESSION_BUS_ADDRESS", None)
        before = running_processes()
        if host == "ssh":
            monkey = play_over_ssh(open_window(), int(seed), Path(folder), 60 * float(minutes))
        else:
            monkey = Monkey(open_window(), int(seed), host, Path(folder))
            monkey.play(60 * float(minutes))
            monkey.window.close()
        time.sleep(3)
        monkey.check_the_runs()
        leaked = running_processes() - before
        print(f"{monkey.done.total():,} presses, {len(list_runs())} runs, longest wait {monkey.longest_wait:.2f} s")
        print(
            "Never able to press:",
            ", ".join(name for name in monkey.window.controls.specs if not monkey.done[name]) or "nothing",
        )
        for error, count in Counter(monkey.errors).items():
            print(f"{count} times: {error}")
        print("Left running:", leaked or "nothing")
        QApplication.instance().shutdown()
    sys.exit(bool(monkey.errors or leaked or monkey.longest_wait > LONGEST_WAIT))
