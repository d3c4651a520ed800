"""Find a project's own Python, get its environment variables, and check that Reins can train in it."""

import json
import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import BadSetting
from ..util.external_programs import run_program

_OLDEST_PYTHON = (3, 10)
_OLDEST_SB3 = (2, 2)
_EXECUTABLE_PATHS = ("bin/python", "Scripts/python.exe", "python.exe")
_VENV_NAMES = (".venv", "venv", "env", ".env", ".conda")
_QUERY_TIMEOUT = 60
_JSON_PREFIX = "reins:"

# These scripts must run on any Python, however old.
_VARIABLES_SCRIPT = f"import json, os; print('{_JSON_PREFIX}' + json.dumps(dict(os.environ)))"
_INSTALLATION_SCRIPT = f"""
import json, os, sys
told = dict(python='%d.%d.%d' % sys.version_info[:3], sb3='', packages=dict())
if sys.version_info >= (3, 8):
    import importlib.metadata, importlib.util
    sys.path[:] = [folder for folder in sys.path if folder]
    told['packages'] = dict((each.metadata['Name'], each.version) for each in importlib.metadata.distributions())
    told['packages'].pop(None, None)
    spec = importlib.util.find_spec('stable_baselines3')
    if spec and spec.origin:
        told['sb3'] = open(os.path.join(os.path.dirname(spec.origin), 'version.txt')).read().strip()
print('{_JSON_PREFIX}' + json.dumps(told))
"""


@dataclass(frozen=True)
class Installation:
    """An installation lists the versions of a Python, of its SB3 (empty if it has none) and of its packages."""

    python: str
    sb3: str
    packages: dict[str, str]


def locate_python(given: str) -> Path:
    """Return the Python executable for a path, a command name or the folder of a virtual environment.

    Symbolic links are not resolved, because a venv's Python is a link that leads out of the venv.
    """
    path = Path(os.path.abspath(Path(given).expanduser()))  # noqa: PTH100
    candidates = [path / relative for relative in _EXECUTABLE_PATHS] if path.is_dir() else [path]
    on_path = shutil.which(given) if Path(given).name == given else None
    if found := next((each for each in candidates if each.is_file()), on_path):
        return Path(found)
    raise BadSetting("python", f"there is no Python at {path}")


def pythons_near(project: Path | None) -> list[Path]:
    """Return the Pythons of the project's own virtual environments, followed by those of conda's environments."""
    folders = [project / name for name in _VENV_NAMES] if project else []
    with suppress(OSError, ValueError):
        folders += map(Path, (Path.home() / ".conda" / "environments.txt").read_text(encoding="utf-8").splitlines())
    found = (folder / relative for folder in folders for relative in _EXECUTABLE_PATHS)
    return list(dict.fromkeys(each for each in found if os.path.isfile(each)))  # noqa: PTH113 (never raises)


def base_of_venv(python: Path) -> Path | None:
    """Return the executable of the same name in the installation that a venv was made from, if there is one."""
    with suppress(OSError, ValueError):
        for line in (python.parent.parent / "pyvenv.cfg").read_text(encoding="utf-8").splitlines():
            key, _, value = map(str.strip, line.partition("="))
            if key == "home" and (base := Path(value, python.name)).is_file():
                return base
    return None


def variables_of(python: Path) -> dict[str, str]:
    """Return the environment variables as activating this Python's venv or conda environment would set them."""
    prefix = python.parent.parent if python.parent.name in ("bin", "Scripts") else python.parent
    variables = {key: value for key, value in os.environ.items() if key not in ("PYTHONHOME", "VIRTUAL_ENV")}
    folders = [python.parent]
    scripts = []
    if (prefix / "conda-meta").is_dir():
        variables |= {"CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": prefix.name}
        with suppress(OSError, ValueError, KeyError):
            variables |= json.loads((prefix / "conda-meta" / "state").read_bytes())["env_vars"]
        folders += [prefix / "Library" / "bin", prefix / "Scripts"] if os.name == "nt" else []
        scripts = sorted((prefix / "etc" / "conda" / "activate.d").glob("*.sh"))
    elif (prefix / "pyvenv.cfg").is_file():
        variables["VIRTUAL_ENV"] = str(prefix)
        scripts = list(python.parent.glob("activate"))
    variables["PATH"] = os.pathsep.join([*map(str, folders), variables.get("PATH", "")])
    if scripts and os.name == "posix" and (bash := shutil.which("bash")):
        activate = 'for script in "${@:3}"; do source "$script"; done; exec "$1" -c "$2"'
        return dict(
            _run_for_json(
                python, [bash, "-c", activate, "bash", str(python), _VARIABLES_SCRIPT, *map(str, scripts)], variables
            )
        )
    return variables


def installation_of(python: Path) -> Installation:
    """Run a Python to find out which versions it has installed."""
    return Installation(**_run_for_json(python, [str(python), "-c", _INSTALLATION_SCRIPT], variables_of(python)))


def require_usable(python: Path) -> None:
    """Raise `BadSetting` unless this Python and its SB3 are recent enough for Reins."""
    found = installation_of(python)
    if _major_minor(found.python) < _OLDEST_PYTHON:
        problem = f"is Python {found.python}"
    elif not found.sb3:
        raise BadSetting("python", f"{python} has no stable_baselines3. Install it there, or choose another Python")
    elif _major_minor(found.sb3) < _OLDEST_SB3:
        problem = f"has Stable-Baselines3 {found.sb3}"
    else:
        return
    raise BadSetting(
        "python",
        f"{python} {problem}, and Reins trains with Python 3.10 and SB3 2.2 or newer. "
        "Train there as you do now, and look at the results with `reins open`",
    )


def _run_for_json(python: Path, command: list[str], variables: dict[str, str]) -> Any:
    """Run a command and parse the JSON that it prints after `_JSON_PREFIX`."""
    try:
        result = run_program(command, _QUERY_TIMEOUT, variables=variables)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BadSetting(
            "python", f"{python} cannot be run: {getattr(error, 'strerror', 'it does not answer')}"
        ) from None
    with suppress(ValueError):
        return json.loads(result.stdout.rpartition(_JSON_PREFIX)[2])
    last_line = result.stderr.strip().rpartition("\n")[2][:200]
    raise BadSetting("python", f"{python} does not work as a Python{last_line and ': '}{last_line}")


def _major_minor(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
