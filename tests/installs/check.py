"""Installs Reins into a new environment outside the checkout, trains, and opens the window on a run.

Usage: .venv/bin/python tests/installs/check.py wheel|sdist|git|launcher [--oldest] [--keep FOLDER]

`launcher` double-clicks the Linux launcher of a copy of the checkout, with no Python on PATH, and clicks a preset.
A server on loopback offers the real uv, and this Python repacked.
`--oldest` takes the oldest version of each dependency that pyproject.toml accepts, and else the tested ones are taken.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import tomllib

CHECKOUT = Path(__file__).resolve().parents[2]
UNSHIPPED = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")


def built(source, folder):
    """Build from a copy, since a build leaves files behind. The wheel comes from the sdist, as in a release."""
    if source == "git":
        return f"git+{CHECKOUT.as_uri()}"
    shutil.copytree(CHECKOUT, folder / "source", ignore=UNSHIPPED)
    subprocess.run(
        [sys.executable, "-m", "build", "--quiet", "--outdir", folder / "dist", folder / "source"], check=True
    )
    return next((folder / "dist").glob("*.whl" if source == "wheel" else "*.tar.gz"))


def constraints(oldest):
    tested = (CHECKOUT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    if not oldest:
        return tested
    accepted = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    floors = ["==".join(re.match(r"([\w-]+).*?>=([\d.]+)", each).groups()) for each in accepted]
    return floors + [each for each in tested if each.startswith("torch==")]  # SB3 says which it accepts


def check(source, oldest, folder):
    package = built(source, folder)
    scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    venv.create(folder / "venv")
    (folder / "constraints.txt").write_text("\n".join(constraints(oldest)), encoding="utf-8")
    install = [
        "--python",
        folder / "venv",
        "install",
        "--quiet",
        "--no-compile",
        "-c",
        folder / "constraints.txt",
        package,
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    variables = {"QT_QPA_PLATFORM": "offscreen"} | os.environ | {"REINS_HOME": str(folder / "home é"), "PYTHONPATH": ""}
    train = [scripts / "reins", "train", "--preset", "cartpole", "--steps", "512"]
    subprocess.run(train, cwd=folder, env=variables, check=True)
    final = folder / "shown" / "final" / "model.zip"
    with subprocess.Popen([*train, "--window", "--out", "shown"], cwd=folder, env=variables) as window:
        deadline = time.monotonic() + 180
        while not final.exists() and window.poll() is None and time.monotonic() < deadline:
            time.sleep(0.2)
        time.sleep(2)
        is_open = window.poll() is None
        window.terminate()
    log = folder / "home é" / "reins.log"
    if not (final.exists() and is_open) or log.exists():
        sys.exit(f"The window did not work. {log.read_text(encoding='utf-8') if log.exists() else ''}")
    print(f"Reins works from its {source}.")


def check_launcher(folder):
    sys.path.append(str(CHECKOUT / "tests" / "support"))
    from desktop import Desktop, status_of, virtual_display
    from download_site import copy_checkout, download_site, download_uv, path_without_python
    from terminal import wait_for

    clone = folder / "my clone é"
    copy_checkout(clone)
    run = folder / "home" / "runs" / "CartPole-v1_PPO_1"
    with download_site(folder / "site") as site, virtual_display() as display:
        site.offer_uv(download_uv(f"Linux-{platform.machine()}", folder))
        site.offer_this_python()
        variables = os.environ | display | site.variables
        bare = {"PATH": path_without_python(folder / "bin"), "REINS_HOME": str(folder / "home")}
        launch = [clone / "resources/launchers/Reins-Linux.sh"]
        subprocess.run(launch, env=variables | bare, stdin=subprocess.DEVNULL, cwd="/", check=True)
        screen = Desktop(variables, None)
        screen.focus("^Reins$")
        screen.click_preset(0)
        wait_for(lambda: (run / "status.json").exists() and status_of(run)["steps"] > 1000)
        screen.do("key", "ctrl+period")
        wait_for(lambda: status_of(run)["state"] == "stopped")
        screen.do("key", "ctrl+q")
    assert ".tools" in (clone / ".venv/pyvenv.cfg").read_text()
    print("Reins works from its launcher, without a Python.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", choices=["wheel", "sdist", "git", "launcher"])
    parser.add_argument("--oldest", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if arguments.source == "launcher":
            check_launcher(arguments.keep or Path(scratch))
        else:
            check(arguments.source, arguments.oldest, arguments.keep or Path(scratch))
