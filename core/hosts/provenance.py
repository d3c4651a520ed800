"""What a stretch of training ran on, for whoever wants to repeat it."""

import json
import os
import platform
import subprocess
import sys
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from ... import __version__
from ..envs.loading import source_folder
from ..training.job import Job


def provenance_line(job: Job) -> str:
    record = {
        "wall_time": time.time(),
        "first_step": job.first_step,
        "parent": job.parent or None,
        "command": job.command,
        "working_folder": str(Path.cwd()),
        "machine": {
            "host": platform.node(),
            "system": platform.platform(),
            "cpus": os.cpu_count(),
            "memory": psutil.virtual_memory().total,
        },
        "python": {"version": platform.python_version(), "executable": sys.executable},
        "reins": __version__,
        "packages": dict(sorted((each.name, each.version) for each in metadata.distributions() if each.name)),
        "code": _commit(source_folder(job.config.env)),
    }
    return json.dumps(record) + "\n"


def _commit(folder: Path | None) -> dict[str, Any] | None:
    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(folder), *words]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=5).stdout.strip()

    with suppress(OSError, subprocess.SubprocessError):
        if folder:
            modified = bool(git("status", "--porcelain", "--untracked-files=no"))
            return {"folder": str(folder), "commit": git("rev-parse", "HEAD"), "modified": modified}
    return None
