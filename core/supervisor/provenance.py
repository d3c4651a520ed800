"""Record what each start or resume of a run ran on, so that it can be reproduced."""

import json
import os
import platform
import sys
import time
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from ..config.code_references import file_of
from ..config.run_config import RunConfig
from ..errors import BadInput
from ..process.user_python import installation_of
from ..protocol.job import Job
from ..util.external_programs import output_of
from ..version import __version__

_SECONDS_FOR_GIT = 5


def provenance_line(job: Job) -> str:
    """Return one line of JSON with the job's command line, machine, Python, packages and git commit."""
    config = job.config
    version = platform.python_version()
    packages = _own_packages()
    if config.python:
        version = ""
        packages = {}
        with suppress(BadInput):
            installation = installation_of(Path(config.python))
            version = installation.python
            packages = installation.packages
    record = {
        "wall_time": time.time(),
        "first_step": job.first_step,
        "parent": job.parent or None,
        "command": job.command,
        "working_folder": str(Path.cwd()) if config.workdir == "auto" else config.workdir,
        "machine": {
            "host": platform.node(),
            "system": platform.platform(),
            "cpus": os.cpu_count(),
            "memory": psutil.virtual_memory().total,
        },
        "python": {"version": version, "executable": config.python or sys.executable},
        "reins": __version__,
        "packages": dict(sorted(each for each in packages.items() if each[0])),
        "code": _commit(_source_folder(config)),
    }
    return json.dumps(record) + "\n"


@cache
def _own_packages() -> dict[str, str]:
    """List this Python's packages once, which is slow. A process keeps the versions that it has imported."""
    return {each["Name"]: each["Version"] for each in (found.metadata for found in metadata.distributions())}


def _source_folder(config: RunConfig) -> Path | None:
    if file := file_of(config.script or config.env):
        return file.parent
    return None if config.workdir == "auto" else Path(config.workdir)


def _commit(folder: Path | None) -> dict[str, Any] | None:
    def git(*words: str) -> str | None:
        return output_of(["git", "--no-optional-locks", "-C", str(folder), *words], _SECONDS_FOR_GIT)

    if not (folder and (commit := git("rev-parse", "HEAD"))):
        return None
    changes = git("status", "--porcelain", "--untracked-files=no")
    return None if changes is None else {"folder": str(folder), "commit": commit.strip(), "modified": bool(changes)}
