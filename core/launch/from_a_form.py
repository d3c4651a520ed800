"""Check and prepare what the user has typed into a form, on the machine that is to train it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..config.code_references import absolute_name
from ..config.run_config import RunConfig, Settings
from ..config.yaml_io import read_document
from ..doctor.config_checks import Memory
from ..envs.description import EnvDescription
from ..protocol.job import Job
from ..runs.labels import Labels, write_labels
from ..util.cores import usable_cores
from .env_check import check_environment, measure_memory
from .inspect_user_file import FileInfo, remember_python
from .prepare_job import prepare_run, prepare_script
from .resolve_paths import resolve_paths


def read_for_a_form(file: Path) -> dict[Any, Any]:
    """Read a file of settings, and name its environment so that it is found from any folder."""
    document = read_document(file)
    return document | ({"env": absolute_name(str(document["env"]), file.parent)} if "env" in document else {})


def check_for_a_form(
    config: RunConfig, base: Path | None, cancelled: Callable[[], bool]
) -> tuple[EnvDescription | None, Memory, int]:
    """Describe the environment of settings that are still being typed, and return it with the memory and cores."""
    checked = check_environment(resolve_paths(config, base), playing=False, cancelled=cancelled)
    return checked.description, measure_memory(), usable_cores()


def prepare_from_a_form(
    settings: Settings, host: str | None, base: Path | None, name: str, file: FileInfo | None
) -> Job:
    """Create a run, give it any `name`, and remember the Python for the project of its environment's `file`."""
    if file:
        remember_python(file.root, settings.get("python", ""))
    job = prepare_run(settings, None, host, base)
    if name:
        write_labels(job.folder.labels, Labels(name))
    return job


def prepare_script_from_a_form(script: FileInfo, arguments: list[str], settings: Settings) -> Job:
    remember_python(script.root, settings.get("python", ""))
    return prepare_script(script.file, arguments, settings)
