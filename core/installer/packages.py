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
from .failures import NetworkError, NoWheel, pip_failure
from .requirements import Group, read_groups

_PIP = [str(PYTHON), "-I", "-m", "pip", "--disable-pip-version-check"]
_WHEELS_ONLY = "--only-binary=:all:"  # building from source needs a compiler, and fails obscurely


def _pip_install(*arguments: "str | Path") -> None:
    """Run pip with its output shown, and raise a `SetupError` that names the cause if it fails."""
    command = [*_PIP, "install", "--no-user", *map(str, arguments)]
    errors = ""
    with subprocess.Popen(command, stdout=sys.stderr, stderr=subprocess.PIPE, errors="replace") as pip:
        for line in pip.stderr or ():
            say(line.rstrip())
            errors += line
    if pip.returncode:
        raise pip_failure(errors, pip.returncode, _log_of_a_dry_run)


def _log_of_a_dry_run(requirement: str) -> str:
    options = ["-vv", "--dry-run", "--ignore-installed", "--no-deps", "--no-input", "--retries=0", _WHEELS_ONLY]
    return _quiet_pip("install", *options, *_index_options(), requirement)


def _quiet_pip(*arguments: str) -> str:
    result = subprocess.run([*_PIP, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    return result.stdout.decode(errors="replace")


def _index_options() -> "list[str]":
    """Return the options that `requirements.txt` itself gives pip, each on a line."""
    lines = re.findall(r"^--.*", REQUIREMENTS.read_text(encoding="utf-8"), re.MULTILINE)
    return [line.replace(" ", "=", 1) for line in lines]


def install_torch(notes: "list[str]", *, choose_again: bool) -> None:
    """Install the build of torch that suits the machine, unless that is the package index's own.

    A build from elsewhere that is installed already may be the user's choice, so it stays unless `choose_again` is set.
    """
    pinned = re.search(r"^torch==(\S+)", REQUIREMENTS.read_text(encoding="utf-8"), re.MULTILINE)
    if not pinned:
        return
    version = pinned.group(1)
    installed = next((each.stem[len("torch-") :] for each in distributions() if each.match("torch-*")), "")
    installed_version, _, installed_build = installed.partition("+")
    build = installed_build if installed_build and not choose_again else torch_build.wanted_build(notes)
    is_current = installed_version == version
    if build == ((is_current and installed_build) or torch_build.ON_PYPI):
        return
    if build == torch_build.ON_PYPI:
        _pip_install(_WHEELS_ONLY, "-c", REQUIREMENTS, f"torch==={version}")  # with ===, no other build will do
    elif build != torch_build.CPU or choose_again or not is_current:  # the CPU's is only smaller
        problem = _install_torch_from(torch_build.page_of(build), f"{version}+{build}")
        if problem and build == torch_build.CPU:
            say(f"{problem} The package index's larger torch will do.")
        elif problem:
            notes.append(f"torch's {build} build is missing, so Reins may be unable to use the GPU. {problem}")


def _install_torch_from(page: str, version: str) -> str:
    """Install a version of torch from a page of wheels, and return what is wrong with the site, if anything is."""
    site = re.sub(r"//[^/]*@", "//", page)  # without its password
    # An install would take minutes to give up on a blocked site.
    listing = _quiet_pip("index", "versions", "--no-index", "--retries=0", "--timeout=5", "--find-links", page, "torch")
    if version not in re.split(r"[,\s]+", listing):
        return f"{site} cannot be reached, or does not offer torch {version}."
    say(f"Taking torch {version} from {site}")
    try:
        _pip_install(_WHEELS_ONLY, "--find-links", page, "-c", REQUIREMENTS, f"torch=={version}")
    except (NetworkError, NoWheel):
        return f"The download from {site} has failed."
    return ""


def install_requirements(notes: "list[str]") -> None:
    """Install all of `requirements.txt` at once, or if a wheel is missing, each group that this machine can have."""
    try:
        _pip_install(_WHEELS_ONLY, "-r", REQUIREMENTS)
    except NoWheel:
        say("\nNot every package has a wheel for this machine. Installing those that do...")
        installed = ""
        for group in read_groups(REQUIREMENTS.read_text(encoding="utf-8")):
            installed += _install_group(group, installed, notes)


def _install_group(group: Group, installed: str, notes: "list[str]") -> str:
    """Install the first of a group's choices that has wheels and keeps `installed` as it is, and return it."""
    wanted = VENV / "reins-group.txt"
    kept = VENV / "reins-constraints.txt"
    kept.write_text(installed, encoding="utf-8")
    errors = []
    for choice in group.choices:
        wanted.write_text(choice, encoding="utf-8")
        try:
            _pip_install(_WHEELS_ONLY, *_index_options(), "-r", wanted, "-c", kept)
        except NoWheel as error:
            errors.append(error)
        else:
            return choice
    if not group.feature:
        raise errors[0]
    notes.append(f"Reins is set up without {group.feature}. {errors[0]}")
    return ""


def install_reins() -> None:
    _pip_install("--no-deps", "-e", CHECKOUT)
    # pip compiles what it installs, but not a checkout.
    folders = [str(CHECKOUT / "core"), str(CHECKOUT / "gui")]
    subprocess.call([str(PYTHON), "-I", "-m", "compileall", "-qq", *folders], stdout=sys.stderr)


def forget_damaged_packages(since: float) -> None:
    """Make pip install again each package that an interrupted pip has written since then, and left incomplete."""
    for distribution in distributions():
        if distribution.stat().st_mtime >= since and not _is_whole(distribution):
            shutil.rmtree(str(distribution))


def distributions() -> "list[Path]":
    """Return the `.dist-info` folder of each installed package."""
    return list(VENV.glob("Lib/site-packages/*.dist-info" if os.name == "nt" else "lib/*/site-packages/*.dist-info"))


def _is_whole(distribution: Path) -> bool:
    try:
        rows = list(csv.reader((distribution / "RECORD").read_text(encoding="utf-8").splitlines()))
        found = ((size, str((distribution.parent / name).stat().st_size)) for name, _, size in rows)
        return bool(rows) and all(recorded in ("", actual) for recorded, actual in found)
    except (OSError, ValueError):
        return False
