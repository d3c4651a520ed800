"""`start` and the launchers, run for real on a miniature project that needs no network."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from download_site import CHECKOUT, download_site, path_without_python

pytestmark = [pytest.mark.long, pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's programs")]
UV = Path(sys.executable).with_name("uv")
needs_uv = pytest.mark.skipif(not (UV.exists() or os.environ.get("CI")), reason="needs uv, from .ci/requirements.txt")

BACKEND = """
import os, pathlib, shutil, signal
def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    if os.path.exists("power-cut"):
        os.killpg(0, signal.SIGKILL)
    return os.path.basename(shutil.copy("sb3_reins-1-py3-none-any.whl", wheel_directory))
"""
MAIN = "import needed, sys; print(sys.argv[1:]); sys.exit(7)"


def make_wheel(folder, name, files, version="1", tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{info}/RECORD", "")


class Project:
    def __init__(self, folder):
        self.wheels = folder / "wheels"
        self.path = folder / "my checkout é & (1)"
        for part in ("core/installer", "resources/launchers"):
            shutil.copytree(CHECKOUT / part, self.path / part)
        for file in ("start", "core/__init__.py"):
            shutil.copy(CHECKOUT / file, self.path / file)
        make_wheel(self.wheels, "needed", {"needed.py": "whole = True"})
        make_wheel(self.path, "sb3_reins", {"sb3_reins/__main__.py": MAIN})
        (self.path / "backend.py").write_text(BACKEND)
        build = '[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]'
        (self.path / "pyproject.toml").write_text(build)
        self.require("")
        # Nothing of this machine's own Pythons, mirrors or cards is to be seen.
        self.variables = {
            "HOME": str(folder),
            "REINS_HOME": str(folder / "home"),
            "PATH": path_without_python(folder / "bin"),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_RETRIES": "1",
        }

    def require(self, lines):
        (self.path / "requirements.txt").write_text(f"--no-index\n--find-links {self.wheels}\n\nneeded==1\n{lines}")

    def run(self, *command, **variables):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "start_new_session": True}
        return subprocess.run(command, env=self.variables | variables, check=False, **options)

    def start(self, *arguments, python=sys.executable, **variables):
        return self.run(python, self.path / "start", *(arguments or ("train", "a b")), **variables)

    def launch(self, **variables):
        return self.run(self.path / "resources/launchers/Reins-Linux.sh", **variables)

    def installed(self, name):
        return next(self.path.glob(f".venv/lib/*/site-packages/{name}"), None)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def site(tmp_path):
    with download_site(tmp_path / "site") as site:
        yield site


@pytest.fixture
def uv_wheel(project, tmp_path):
    """Pack the installed uv as a wheel, and pin that in the project."""
    wheel = tmp_path / "uv-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(UV, "uv-1.data/scripts/uv")
    pin = f"Linux-{platform.machine()} {hashlib.sha256(wheel.read_bytes()).hexdigest()} {wheel.name}\n"
    (project.path / "core/installer/uv_wheels.txt").write_text(pin)
    return wheel


def python_that_says(folder, version):
    """Return a real Python that takes itself for another version."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    # pip is told the truth, or it would look for another version's modules.
    claim = f"import sys; sys.version_info = sys.version_info if 'pip' in sys.orig_argv else {(*version, 0)}"
    (next(folder.glob("lib/*/site-packages")) / "version.pth").write_text(claim)
    return folder / "bin/python"


def test_set_up_recovers_and_then_stays_out_of_the_way(project):
    (project.path / "power-cut").touch()
    assert project.start().returncode == -9
    (project.path / "power-cut").unlink()
    project.installed("needed.py").unlink()  # listed as installed, but not whole

    recovered = project.start()
    assert (recovered.returncode, recovered.stdout) == (7, "['train', 'a b']\n")
    assert "3/3" in recovered.stderr
    assert not (project.path / ".tools").exists()
    again = project.start()
    assert (again.returncode, again.stdout, again.stderr) == (7, recovered.stdout, "")

    project.require("unobtainable==1\n")
    failed = project.start()
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "no wheel of unobtainable==1" in failed.stderr
    assert "run the same command again" in failed.stderr
    assert "network" not in failed.stderr


def test_a_missing_wheel_costs_one_feature_or_is_replaced_by_an_older_one(project):
    for name in ("window", "physics"):
        make_wheel(project.wheels, name, {f"{name}.py": "2"}, "2", "py3-none-win_amd64")
    make_wheel(project.wheels, "window", {"window.py": "1"})
    make_wheel(project.wheels, "last", {"last.py": ""})
    project.require("\n# Optional: a window\nwindow==2  # or 1\n\n# Optional: landing\nphysics==2\n\nlast==1\n")
    result = project.start()
    assert result.returncode == 7
    assert (project.installed("window.py").read_text(), project.installed("physics.py")) == ("1", None)
    assert project.installed("last.py")
    assert result.stderr.count("Reins is set up without") == 1
    assert "without landing. The package index has no wheel of physics==2" in result.stderr

    make_wheel(project.wheels, "physics", {"physics.py": ""}, "2")
    again = project.start("setup")
    assert (again.returncode, again.stdout, "without" in again.stderr) == (0, "", False)
    assert project.installed("physics.py")


def test_trouble_with_the_index_is_named_and_costs_no_feature(project, site, tmp_path):
    with download_site(tmp_path / "closed") as closed:
        pass
    (project.path / "requirements.txt").write_text("needed==1\n\n# Optional: landing\nphysics==2\n")
    for cause, variables in {
        "cannot be reached": {"PIP_INDEX_URL": closed.url},
        "The proxy does not answer": {"PIP_INDEX_URL": closed.url, "HTTP_PROXY": closed.url},
        "refuses access": {"PIP_INDEX_URL": f"{site.url}/error/403"},
        "out of order": {"PIP_INDEX_URL": f"{site.url}/error/503"},
        "put the packages elsewhere": {"PIP_NO_INDEX": "1", "PIP_TARGET": str(tmp_path / "elsewhere")},
    }.items():
        failed = project.start(PIP_FIND_LINKS=str(project.wheels), **variables)
        assert (failed.returncode, cause in failed.stderr.splitlines()[-2]) == (1, True), failed.stderr
    assert project.start(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(project.wheels)).returncode == 7

    assert project.start("setup", PIP_INDEX_URL=closed.url).returncode == 1
    still_working = project.start(PIP_INDEX_URL=closed.url)
    assert (still_working.returncode, still_working.stderr) == (7, "")


def test_the_build_of_torch_follows_the_card(project, site, tmp_path):
    make_wheel(project.wheels, "torch", {"torch.py": "pypi"})
    for build in ("cpu", "cu126"):
        make_wheel(site.folder / build / "torch", "torch", {"torch.py": build}, f"1+{build}")
    project.require("torch==1\n")

    def set_up(card="", *, mirror=site.url, **variables):
        (tmp_path / "bin/nvidia-smi").write_text(f"#!/bin/sh\necho '{card}'\n")
        (tmp_path / "bin/nvidia-smi").chmod(0o755)
        result = project.start("setup", REINS_TORCH_MIRROR=mirror, **variables)
        assert result.returncode == 0
        return project.installed("torch.py").read_text(), result.stderr

    build, said = set_up("6.1, 580.1", mirror=f"{site.url}/nowhere")
    assert (build, "cu126 build is missing, so Reins may be unable to use the GPU" in said) == ("pypi", True)
    build, said = set_up("6.1, 580.1", mirror=site.url.replace("//", "//me:secret@"))
    assert (build, "secret" in said) == ("cu126", False)
    assert set_up("8.9, 580.1", REINS_CPU_TORCH=f"{site.url}/cpu/torch/")[0] == "cpu"
    make_wheel(project.wheels, "torch", {"torch.py": "pypi"}, "2")
    make_wheel(site.folder / "cpu" / "torch", "torch", {"torch.py": "cpu"}, "2+cpu")
    project.require("torch==2\n")  # an update keeps the build
    assert (project.start(REINS_TORCH_MIRROR=site.url).returncode, project.installed("torch.py").read_text()) == (
        7,
        "cpu",
    )
    assert set_up("8.9, 580.1")[0] == "pypi"


def test_an_unsuitable_python_finds_another_and_replaces_what_it_has_left(project, tmp_path):
    too_new = python_that_says(tmp_path / "new", (3, 15))
    python_that_says(project.path / ".venv", (3, 15))
    (project.path / ".venv/mine.txt").touch()
    (project.path / ".venv/reins-setup").write_text("installing")
    (tmp_path / "bin/python3.12").symlink_to(Path(sys.executable).resolve())
    result = project.start(python=too_new)
    assert (result.returncode, f"Using {tmp_path}/bin/python3.12" in result.stderr) == (7, True)
    assert not (project.path / ".tools").exists()
    assert (project.path / ".venv-old-1/mine.txt").exists()


def test_an_environment_without_box2d_is_kept_and_says_so(project):
    python_that_says(project.path / ".venv", (3, 14))
    result = project.start()
    assert (result.returncode, "Python 3.14 has no Box2D" in result.stderr) == (7, True)


def test_the_launcher_takes_a_python_that_has_only_its_version_for_a_name(project, tmp_path):
    (tmp_path / "bin/python3.12").symlink_to(Path(sys.executable).resolve())
    (project.path / ".venv").symlink_to(tmp_path / "larger disk")
    assert "Reins is set up." in project.launch().stderr
    assert (tmp_path / "larger disk/pyvenv.cfg").exists()


@needs_uv
def test_a_python_that_is_too_old_gets_another_from_the_mirror(project, site, uv_wheel, tmp_path):
    site.offer_uv(uv_wheel, "/packages/")
    site.offer_this_python()
    oldest = min(Path.home().glob(".pyenv/versions/3.[6-9].*/bin/python3"), default=None)
    python = oldest or python_that_says(tmp_path / "old", (3, 9))
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {site.url}/simple/\n")
    mirror = site.variables | {"UV_DEFAULT_INDEX": "", "PIP_CONFIG_FILE": str(tmp_path / "pip.conf")}
    result = project.start(python=python, **mirror)
    assert (result.returncode, result.stdout) == (7, "['train', 'a b']\n"), result.stderr
    assert ".tools/python" in (project.path / ".venv/pyvenv.cfg").read_text()


@needs_uv
def test_the_launcher_needs_no_python_and_checks_what_it_downloads(project, site, uv_wheel, tmp_path):
    site.offer_this_python()
    assert "uv cannot be downloaded" in project.launch(**site.variables).stderr
    site.offer_uv(uv_wheel)
    with (site.folder / "packages" / uv_wheel.name).open("ab") as altered:
        altered.write(b"more")
    assert "does not have the expected SHA-256" in project.launch(**site.variables).stderr
    assert not list((project.path / ".tools").iterdir())

    site.offer_uv(uv_wheel)
    site.requests.clear()
    before = set(tmp_path.iterdir())
    result = project.launch(**site.variables, http_proxy=site.url)
    assert "Reins is set up." in result.stderr
    assert len(site.requests) == 4
    assert all(each.startswith(site.url) for each in site.requests)  # so each went through the proxy
    assert {each.name for each in set(tmp_path.iterdir()) - before} == {"home"}

    project.path = project.path.rename(tmp_path / "moved")
    assert "Reins is set up." in project.launch(**site.variables).stderr
    assert (len(site.requests), project.start().returncode) == (4, 7)
