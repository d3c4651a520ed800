"""Turn a run's settings into those for a new run like it."""

from ..config.run_config import RunConfig
from ..runs.checkpoints import list_checkpoints, newest_checkpoint
from ..runs.folder import RunFolder
from ..runs.read_whole_run import read_config
from .moved_project import relocated


def config_to_run_again(folder: RunFolder) -> RunConfig:
    """Return a run's settings, with the paths that its project has now."""
    config = read_config(folder)
    checkpoints = list_checkpoints(folder)
    return relocated(config, folder, newest_checkpoint(checkpoints) if checkpoints else None)
