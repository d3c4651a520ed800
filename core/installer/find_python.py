"""Find a Python for which torch and Box2D have wheels, or have uv download one."""

import glob
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from .checkout import CHECKOUT, say
from .failures import SetupError
from .machine import output_of

VERSIONS = ("3.13", "3.12", "3.11")
VERSION_WITHOUT_BOX2D = "3.14"
_DOWNLOADED = CHECKOUT / ".tools" / "python"
_USUAL_FOLDERS = (
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/Library/Frameworks/Python.framework/Versions/{version}/bin",
    "~/.local/bin",
    "~/.pyenv/versions/{version}.*/bin",
)
# It prints the version, and then what is wrong apart from the version.
_PROBE = """
import importlib, platform, sys, sysconfig
print('%d.%d' % sys.version_info[:2])
if platform.python_implementation() != 'CPython' or sysconfig.get_config_var('Py_GIL_DISABLED'):
    sys.exit(print('is not the usual build of CPython'))
is_emulated = sys.platform == 'darwin' and platform.machine() != 'arm64'
if sys.maxsize < 2**32 or is_emulated or sysconfig.get_platform() == 'win-arm64':
    sys.exit(print('is built for a processor for which torch has no wheel'))
for module in ['ssl', 'ctypes'] + sys.argv[1:]:
    try:
        importlib.import_module(module)
    except ImportError:
        sys.exit(print('has no module ' + module))
"""


def why_unsuitable(python: str, versions: "tuple[str, ...]", *modules: str) -> str:
    """Return what is wrong with a Python, to follow its name in a sentence, or an empty string if nothing is."""
    version, _, problem = output_of([python, "-I", "-c", _PROBE, *modules]).strip().partition("\n")
    if not version:
        return "does not run"
    return problem if version.strip() in versions else f"is Python {version.strip()}"


def find_python(notes: "list[str]") -> str:
    """Return a suitable Python: the running one, another on this machine, or a downloaded one.

    If the download fails, one without Box2D will do, and `notes` gets a line that says so.
    """
    problem = why_unsuitable(sys.executable, VERSIONS, "ensurepip")
    if not problem:
        return sys.executable
    need = f"Reins needs Python {VERSIONS[-1]} to {VERSIONS[0]}, and {sys.executable} {problem}."
    say(need + " Looking for another...")
    found = _installed(VERSIONS) or (_download() and _installed(VERSIONS))
    if not found:
        found = _installed((VERSION_WITHOUT_BOX2D,))
        notes.append(
            f"Python {VERSION_WITHOUT_BOX2D} has no Box2D, so LunarLander is missing. "
            f"To get it, install Python {VERSIONS[0]} and delete .venv."
        )
    if not found:
        debian = " On Debian and Ubuntu:  sudo apt-get install python3-venv" * problem.endswith("ensurepip")
        raise SetupError(
            f"{need} No other was found, and the download has failed for the reason above. "
            f"You can also install Python {VERSIONS[0]} yourself, from https://www.python.org/downloads/{debian}"
        )
    say(f"Using {found}")
    return found


def _installed(versions: "tuple[str, ...]") -> str:
    return next((each for each in _candidates(versions) if not why_unsuitable(each, versions, "ensurepip")), "")


def _candidates(versions: "tuple[str, ...]") -> "Iterator[str]":
    yield sys.executable
    yield from map(str, _DOWNLOADED.glob("cpython-3.*.*/" + ("python.exe" if os.name == "nt" else "bin/python3")))
    if os.name == "nt":  # the launcher lists each as "-V:3.13 *    C:\...\python.exe"
        lines = output_of(["py", "-0p"]).splitlines()
        yield from (line[line.rindex(":\\") - 1 :].strip() for line in lines if ":\\" in line)
    names = [*(f"python{version}" for version in versions), "python3", "python"]
    on_path = (shutil.which(name, path=folder) for name in names for folder in os.get_exec_path())
    yield from filter(None, on_path)
    for version in versions:
        for folder in _USUAL_FOLDERS:
            pattern = os.path.expanduser(f"{folder}/python{version}".format(version=version))  # noqa: PTH111
            yield from glob.glob(pattern)  # noqa: PTH207


def _download() -> bool:
    """Run the script by which the launchers get a Python when there is none, and return whether it succeeded."""
    variables = dict(os.environ, REINS_ANY_PYTHON=sys.executable)
    for key in ("global.index-url", "install.index-url"):  # a mirror may be named only in pip's own files
        mirror = output_of([sys.executable, "-m", "pip", "config", "get", key]).strip()
        if mirror and "PIP_INDEX_URL" not in os.environ:
            variables["PIP_INDEX_URL"] = mirror
    # The path is relative because cmd would read a & or a bracket in the checkout's name as syntax.
    script = str(Path("core", "installer", "get_python"))
    command = ["cmd", "/d", "/c", script + ".bat"] if os.name == "nt" else ["/bin/sh", script + ".sh"]
    return subprocess.call(command, cwd=str(CHECKOUT), env=variables, stdout=sys.stderr) == 0
