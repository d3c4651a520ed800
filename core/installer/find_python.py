"""Find a Python for which torch and Box2D have wheels, or have uv download one."""

import glob
import os
import re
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
_VARIABLES_FOR_PIP_SETTINGS = {
    "index-url": ("PIP_INDEX_URL",),
    "proxy": ("HTTPS_PROXY", "https_proxy"),
    "cert": ("SSL_CERT_FILE", "CURL_CA_BUNDLE"),
}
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


def find_python() -> str:
    """Return a suitable Python: the running one, another on this machine, a downloaded one, or one without Box2D."""
    problem = why_unsuitable(sys.executable, VERSIONS, "ensurepip")
    if not problem:
        return sys.executable
    need = f"Reins needs Python {VERSIONS[-1]} to {VERSIONS[0]}, and {sys.executable} {problem}."
    say(need + " Looking for another...")
    found = _installed(VERSIONS) or (_download() and _installed(VERSIONS)) or _installed((VERSION_WITHOUT_BOX2D,))
    if not found:
        debian = " On Debian and Ubuntu:  sudo apt-get install python3-venv" * problem.endswith("ensurepip")
        raise SetupError(f"{need} No other was found, and the download has failed for the reason above.{debian}")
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
    script = Path(__file__).resolve().with_name("get_python.bat" if os.name == "nt" else "get_python.sh")
    variables = dict(os.environ, REINS_ANY_PYTHON=sys.executable, REINS_GET_PYTHON=str(script))
    settings = output_of([sys.executable, "-m", "pip", "config", "list"])  # a mirror may be named only in pip's files
    for setting, value in re.findall(r"^(?:global|install|:env:)\.(\S+)='(.+)'", settings, re.MULTILINE):
        for name in _VARIABLES_FOR_PIP_SETTINGS.get(setting, ()):
            variables[name] = os.environ.get(name, value)
    # In a variable, a & or a bracket in the path is not read as cmd's syntax.
    command = '"%REINS_GET_PYTHON%"' if os.name == "nt" else '/bin/sh "$REINS_GET_PYTHON"'
    return subprocess.call(command, shell=True, cwd=str(CHECKOUT), env=variables, stdout=sys.stderr) == 0
