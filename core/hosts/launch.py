"""From settings to a run folder, and from there to a trained model on the calling thread."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ..config.fit import fit_config
from ..config.spec import RunConfig, Settings, parse_config
from ..envs.loading import absolute_name, short_name
from ..envs.probe import describe_env
from ..runs.folder import RunFolder
from ..runs.library import create_run
from ..runs.status import State, Status
from ..training.link import Link
from .output import output_diverted
from .supervisor import Listener, Supervisor


@dataclass(frozen=True)
class PreparedRun:
    config: RunConfig
    folder: RunFolder


def prepare_run(settings: Settings, out: Path | None = None) -> PreparedRun:
    """Bad input raises before any folder is made."""
    config = parse_config(settings)
    config = replace(config, env=absolute_name(config.env))
    config = fit_config(config, describe_env(config.env, config.env_kwargs))
    if config.device == "cuda":
        from ..training.builder import choose_device

        choose_device(config)
    return PreparedRun(config, create_run(config, f"{short_name(config.env)}_{config.algorithm.title}", out))


def host_run(run: PreparedRun, link: Link, listener: Listener, on_loaded: Callable[[], None] = lambda: None) -> Status:
    """The thread host. `listener` is called on the supervisor's thread; `on_loaded` once torch is imported."""
    supervisor = Supervisor(run.folder, link, listener)
    supervisor.start()
    outcome = State.FAILED
    try:
        with output_diverted(link):
            from ..training.trainer import train

            on_loaded()
            outcome = train(run.config, run.folder, link)
    except Exception as error:
        link.report(error)
    finally:
        status = supervisor.finish(outcome)
    return status
