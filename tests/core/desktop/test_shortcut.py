import configparser
import os
import platform
import plistlib
import shlex
import shutil
import subprocess
import sys

import desktop
import pytest
from logs import stored_run
from scripted import TESTS
from terminal import REINS, status_of, wait_for

from sb3_reins.__main__ import main
from sb3_reins.core.desktop.shortcut import add_shortcuts, remove_shortcuts

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses a Linux desktop's folders")
needs_a_display = pytest.mark.skipif(not (desktop.AVAILABLE or os.environ.get("CI")), reason="needs Xvfb and xdotool")


@pytest.fixture
def their_home(tmp_path, monkeypatch):
    home = tmp_path / "Zoë's 100% $home"
    (home / "Desktop").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("REINS_HOME", str(home / "reins"))
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_DESKTOP_DIR"):
        monkeypatch.delenv(name, raising=False)
    return home


def command_of(entry):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(entry, encoding="utf-8")
    line = parser["Desktop Entry"]["Exec"].replace("\\\\", "\\").removesuffix(" %F").replace("%%", "%")
    return [word.replace("\\$", "$") for word in shlex.split(line)]


def close_the_streams():
    os.closerange(0, 3)


def test_shortcuts_are_made_and_taken_away(their_home, capsys):
    before = set(their_home.rglob("*.*"))
    assert main(["shortcut"]) == 0
    entries = their_home / ".local/share/applications/reins.desktop", their_home / "Desktop/reins.desktop"
    assert all(os.access(each, os.X_OK) and sys.executable in command_of(each) for each in entries)
    bundle, link = add_shortcuts("darwin")
    description = plistlib.loads((link / "Contents/Info.plist").read_bytes())
    assert description["LSArchitecturePriority"] == [platform.machine()]
    assert (bundle / "Contents/Resources" / description["CFBundleIconFile"]).read_bytes()[:4] == b"icns"
    assert subprocess.run(["sh", "-n", bundle / "Contents/MacOS" / description["CFBundleExecutable"]]).returncode == 0
    assert (remove_shortcuts("darwin"), main(["shortcut", "--remove"]), main(["shortcut", "--remove"])) == (
        [bundle, link],
        0,
        0,
    )
    assert {each for each in their_home.rglob("*.*") if each.name != ".local"} == before
    assert capsys.readouterr().out.endswith("There is no shortcut to remove\n")


@pytest.mark.long
@needs_a_display
def test_a_shortcut_works_with_no_streams_and_no_path_and_there_is_one_window(their_home):
    folder = stored_run("handed over", {"episode/reward": ([1, 2], [1, 2])})
    (their_home / "reins" / "window.ini").write_bytes(
        b"[window]\ngeometry=@ByteArray(\\x1)\n\xff[[\n[runs]\nsplit=-1 x\n"
    )
    script = their_home / "my script é.py"
    script.write_text("from stable_baselines3 import A2C\nprint('é')\nA2C('MlpPolicy', 'CartPole-v1').learn(10)\n")
    with desktop.virtual_display() as display:
        bare = display | {"HOME": str(their_home), "PATH": ""}
        command = command_of(add_shortcuts()[0])
        with subprocess.Popen(command, env=bare, cwd="/", preexec_fn=close_the_streams) as first:
            try:
                screen = desktop.Desktop(os.environ | display, first)
                screen.focus("^Reins$")
                assert subprocess.run([*command, folder.path], env=bare, timeout=60).returncode == 0
                screen.focus("handed-over_1")
                assert subprocess.run([*command, script], env=bare, timeout=60).returncode == 0
                screen.focus("script")
                screen.do("key", "Return")
                run = their_home / "reins" / "runs" / "my-script-é_1"
                screen.wait_for(lambda: (run / "status.json").exists() and status_of(run).state.is_over)
                assert (status_of(run).state, "é\n" in (run / "log.txt").read_text()) == ("finished", True)
            finally:
                first.terminate()
    assert "Traceback" not in (their_home / "reins" / "reins.log").read_text()


@needs_a_display
def test_an_error_at_start_up_is_shown_and_logged(their_home, tmp_path):
    (tmp_path / "yaml.py").write_text("raise ImportError('a broken install')")
    with desktop.virtual_display() as display:
        variables = os.environ | display | {"PYTHONPATH": str(tmp_path)}
        with subprocess.Popen(REINS, env=variables, preexec_fn=close_the_streams) as process:
            screen = desktop.Desktop(variables, process)
            screen.focus("Reins cannot start")
            screen.do("key", "Return")
    assert (process.returncode, "a broken install" in (their_home / "reins" / "reins.log").read_text()) == (1, True)


def test_the_file_to_double_click_opens_a_terminal_and_runs_start(tmp_path):
    checkout = tmp_path / "my checkout é"
    shutil.copytree(TESTS.parent / "resources" / "launchers", checkout / "resources" / "launchers")
    (checkout / "start").write_text("import os, sys; open('ran', 'w').write(sys.argv[1] + os.environ['IN'])")
    (tmp_path / "gnome-terminal").write_text('#!/bin/sh\nshift; IN=" in a terminal" exec "$@"\n')
    (tmp_path / "gnome-terminal").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.path.dirname(sys.executable)}"}  # noqa: PTH120
    subprocess.run(
        [checkout / "resources/launchers/Reins-Linux.sh"], env=variables, cwd="/", capture_output=True, check=True
    )
    assert wait_for((checkout / "ran").read_text) == "detach in a terminal"
