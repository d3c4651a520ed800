"""`start`, run for real on a miniature project that needs no network."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from scripted import TESTS

BACKEND = """
import os, pathlib, shutil, signal
def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    if os.path.exists("power-cut"):
        os.killpg(0, signal.SIGKILL)
    return os.path.basename(shutil.copy("sb3_reins-1-py3-none-any.whl", wheel_directory))
"""


def make_wheel(folder, name, files, version="1"):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.mark.long
@pytest.mark.skipif(os.name != "posix", reason="kills a process group")
def test_set_up_recovers_and_then_stays_out_of_the_way(tmp_path, monkeypatch):
    checkout = tmp_path / "my checkout é"
    checkout.mkdir()
    shutil.copy(TESTS.parent / "start", checkout)
    make_wheel(tmp_path, "needed", {"needed.py": ""})
    make_wheel(checkout, "sb3_reins", {"sb3_reins/__main__.py": "import needed, sys; print(sys.argv[1:]); sys.exit(7)"})
    (checkout / "requirements.txt").write_text(f"--no-index\n--find-links {tmp_path}\nneeded==1\n")
    (checkout / "backend.py").write_text(BACKEND)
    (checkout / "pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]')

    def start():
        command = [sys.executable, checkout / "start", "train", "a b"]
        return subprocess.run(command, capture_output=True, text=True, start_new_session=True, check=False)

    (checkout / "power-cut").touch()
    assert start().returncode == -9
    (checkout / "power-cut").unlink()
    next((checkout / ".venv").glob("lib/*/site-packages/needed.py")).unlink()  # listed as installed, but not whole

    recovered = start()
    assert (recovered.returncode, recovered.stdout) == (7, "['train', 'a b']\n")
    assert "3/3" in recovered.stderr
    again = start()
    assert (again.returncode, again.stdout, again.stderr) == (7, recovered.stdout, "")

    (tmp_path / "cpu").mkdir()
    make_wheel(tmp_path, "torch", {"torch.py": "cuda"})
    make_wheel(tmp_path / "cpu", "torch", {"torch.py": "cpu"}, "1+cpu")
    (tmp_path / "cpu" / "index.html").write_text('<a href="torch-1%2Bcpu-py3-none-any.whl">torch</a>')
    for page, build in (("unreachable.html", "cuda"), ("index.html", "cpu")) if sys.platform == "linux" else ():
        monkeypatch.setenv("REINS_CPU_TORCH", (tmp_path / "cpu" / page).as_uri())
        (checkout / "requirements.txt").write_text(f"--no-index\n--find-links {tmp_path}\ntorch==1\n# {build}")
        assert start().returncode == 7
        assert next((checkout / ".venv").glob("lib/*/site-packages/torch.py")).read_text() == build
        shutil.rmtree(next((checkout / ".venv").glob("lib/*/site-packages/torch-*")))

    (checkout / "requirements.txt").write_text("--no-index\nunobtainable==1\n")
    failed = start()
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "run the same command again" in failed.stderr
