import shutil
import subprocess
import sys

import pytest

from sb3_reins.gui.app import display_check

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux is checked")


@pytest.mark.skipif(not shutil.which("gcc"), reason="builds a library")
def test_a_missing_library_gets_the_command_that_installs_it(tmp_path, monkeypatch):
    plugin = tmp_path / "PySide6/Qt/plugins/platforms/libqxcb.so"
    needed = tmp_path / "libabsent.so.0"
    plugin.parent.mkdir(parents=True)
    (tmp_path / "PySide6" / "__init__.py").touch()
    compile_nothing = ["gcc", "-shared", "-xc", "/dev/null", "-xnone", "-Wl,--no-as-needed"]
    subprocess.run([*compile_nothing, f"-Wl,-soname,{needed.name}", "-o", needed], check=True)
    subprocess.run([*compile_nothing, needed, "-o", plugin], check=True)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", ":0")
    with monkeypatch.context() as unimported:
        unimported.delitem(sys.modules, "PySide6")
        problem = display_check.why_no_window()
    assert "missing: libabsent.so.0" in problem
    assert "Install them with" in problem


def test_a_display_that_does_not_answer(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", "not a display")
    assert "does not answer" in display_check.why_no_window()


def test_without_qt_the_terminal_is_offered(monkeypatch):
    monkeypatch.setitem(sys.modules, "PySide6", None)
    assert "To train without a window" in display_check.why_no_window()
