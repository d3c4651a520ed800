import os
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomllib
from scripted import TESTS, run

CHECKOUT = TESTS.parent


def modules_after(code):
    program = f"{code}\nimport sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-P", "-c", program], text=True).splitlines()[-1].split())


def test_opening_the_window_and_a_run_does_not_import_torch():
    folder = run(env="CartPole-v1", steps=64, n_steps=64).folder
    code = f"""
import sb3_reins.__main__, sb3_reins.gui.app.application
from PySide6.QtWidgets import QApplication
from sb3_reins.core.runs.create_and_find import find_run
from sb3_reins.gui.main_window import MainWindow
application, window = QApplication(), MainWindow()
window.show()
import sys; assert "pyqtgraph" not in sys.modules
window.workspace.open(find_run({folder.name!r}))
window.controls["new"].trigger()
while not window.workspace.shown:
    application.processEvents()
window.close()
"""
    assert "torch" not in modules_after(code)


def test_the_terminal_commands_do_not_import_qt():
    code = (
        "from sb3_reins.__main__ import main; assert main('train --env CartPole-v1 --algo a2c --steps 5'.split()) == 0"
    )
    assert "PySide6" not in modules_after(code)


def test_every_package_is_shipped():
    shipped = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {file.parent for top in ("core", "gui", "resources") for file in (CHECKOUT / top).rglob("*.py")}
    assert set(shipped) == {
        "sb3_reins",
        *(".".join(("sb3_reins", *each.relative_to(CHECKOUT).parts)) for each in folders),
    }


@pytest.mark.parametrize(
    ("module", "line", "complaint"),
    [
        ("core/runs", "from PySide6 import QtCore", "sb3_reins.core.runs.planted -> PySide6"),
        (
            "core/runs",
            "from ..doctor import probe",
            "sb3_reins.core.runs is not allowed to import sb3_reins.core.doctor",
        ),
        ("gui/models", "from ..panels import details", "gui.models is not allowed to import sb3_reins.gui.panels"),
        ("core/training", "import yaml", "sb3_reins.core.training.planted -> yaml"),
        ("core/training", "from .speedups import adam", "planted -> sb3_reins.core.training.speedups.adam"),
    ],
)
def test_the_import_contracts_catch_a_planted_import(module, line, complaint, tmp_path):
    for top in ("core", "gui", "resources"):
        shutil.copytree(CHECKOUT / top, tmp_path / "sb3_reins" / top, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "sb3_reins" / "__init__.py").touch()
    (tmp_path / "sb3_reins" / module / "planted.py").write_text(f"def f():\n    {line}")
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", "--config", CHECKOUT / "pyproject.toml"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "COLUMNS": "200"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert complaint in result.stdout


def test_every_function_that_a_child_is_told_to_call_exists():
    sources = [file for top in ("core", "gui") for file in (CHECKOUT / top).rglob("*.py")]
    text = "".join(file.read_text(encoding="utf-8") for file in sources)
    references = set(re.findall(r'"(sb3_reins\.[\w.]+:\w+)"', text))
    assert len(references) >= 8
    assert all(callable(pkgutil.resolve_name(each)) for each in references)
