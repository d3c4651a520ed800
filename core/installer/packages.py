"""Install torch, the other packages and Reins into the virtual environment with pip."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from . import torch_build
from .checkout import CHECKOUT, PYTHON, REQUIREMENTS, VENV, say
from .failures import NoWheel, SetupError, pip_failure
from .requirements import Group, read_groups


def pip_install(*arguments: "str | Path") -> None:
    """Run pip with its output shown, and raise a `SetupError` that names the cause if it fails."""
    command = [str(PYTHON), "-I", "-m", "pip", "install", "--disable-pip-version-check", *map(str, arguments)]
    variables = dict(os.environ, PIP_USER="0")  # a user's own setting, which pip refuses in a virtual environment
    errors = ""
    with subprocess.Popen(command, env=variables, stdout=sys.stderr, stderr=subprocess.PIPE, errors="replace") as pip:
        for line in pip.stderr or ():
            say(line.rstrip())
            errors += line
    if pip.returncode:
        raise pip_failure(errors, pip.returncode)


def _install_wheels(*arguments: "str | Path") -> None:
    pip_install("--only-binary=:all:", *arguments)  # building from source needs a compiler, and fails obscurely


def install_torch(notes: "list[str]", *, replace: bool) -> None:
    """Install the build of torch that suits the machine, unless that is the package index's own.

    A CPU or CUDA build that is installed already may be the user's choice, so it stays unless `replace` is set.
    """
    pinned = re.search(r"^torch==(\S+)", REQUIREMENTS.read_text(encoding="utf-8"), re.MULTILINE)
    if not pinned:
        return
    version = pinned.group(1)
    installed = [each.stem.partition("+")[2] for each in _distributions() if each.match(f"torch-{version}[.+]*")]
    if any(installed) and not replace:
        return
    build = torch_build.wanted_build(notes)
    present = "".join(installed) or torch_build.ON_PYPI
    if build == present or (installed and build == torch_build.CPU and not replace):
        return
    page = torch_build.page_of(build)
    problem = f"{page} cannot be reached, or does not offer torch {version}."
    if torch_build.offers(page, f"{version}+{build}"):
        say(f"Taking torch's {build} build, from {page}")
        try:
            _install_wheels("--find-links", page, "-c", REQUIREMENTS, f"torch=={version}+{build}")
        except SetupError as error:
            problem = str(error)
        else:
            return
    if build == torch_build.CPU:
        say(f"{problem} The package index's torch will do.")
    else:
        notes.append(f"torch's {build} build is missing, so Reins cannot use the GPU. {problem}")


def install_requirements(notes: "list[str]") -> None:
    """Install all of `requirements.txt` at once, or if a wheel is missing, each group that this machine can have."""
    try:
        _install_wheels("-r", REQUIREMENTS)
    except NoWheel:
        say("\nNot every package has a wheel for this machine. Installing those that do...")
        installed = ""
        for group in read_groups(REQUIREMENTS.read_text(encoding="utf-8")):
            installed += _install_group(group, installed, notes)


def _install_group(group: Group, installed: str, notes: "list[str]") -> str:
    """Install the first of a group's choices that has wheels and keeps `installed` as it is, and return it."""
    options = re.findall(r"^-.*\n", REQUIREMENTS.read_text(encoding="utf-8"), re.MULTILINE)
    wanted = VENV / "reins-group.txt"
    kept = VENV / "reins-constraints.txt"
    kept.write_text(installed, encoding="utf-8")
    errors = []
    for choice in group.choices:
        wanted.write_text("".join([*options, choice]), encoding="utf-8")
        try:
            _install_wheels("-r", wanted, "-c", kept)
        except NoWheel as error:
            errors.append(error)
        else:
            return choice
    if not group.feature:
        raise errors[0]
    notes.append(f"Reins is set up without {group.feature}. {errors[0]}")
    return ""


def install_reins() -> None:
    pip_install("--no-deps", "-e", CHECKOUT)
    # pip compiles what it installs, but not a checkout.
    folders = [str(CHECKOUT / "core"), str(CHECKOUT / "gui")]
    subprocess.call([str(PYTHON), "-I", "-m", "compileall", "-qq", *folders], stdout=sys.stderr)


def forget_damaged_packages(since: float) -> None:
    """Make pip install again each package that an interrupted pip has written since then, and left incomplete."""
    for distribution in _distributions():
        if distribution.stat().st_mtime >= since and not _is_whole(distribution):
            shutil.rmtree(str(distribution))


def _distributions() -> "list[Path]":
    return list(VENV.glob("Lib/site-packages/*.dist-info" if os.name == "nt" else "lib/*/site-packages/*.dist-info"))


def _is_whole(distribution: Path) -> bool:
    try:
        rows = list(csv.reader((distribution / "RECORD").read_text(encoding="utf-8").splitlines()))
        found = ((size, str((distribution.parent / name).stat().st_size)) for name, _, size in rows)
        return bool(rows) and all(recorded in ("", actual) for recorded, actual in found)
    except (OSError, ValueError):
        return False
