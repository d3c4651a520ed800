"""Define the subcommands and options of `reins`."""

import argparse
from pathlib import Path

from ..protocol.commands import ctl_commands
from ..util.formatting import capitalized
from ..version import __version__

FILES_TO_START_FROM = (".py", ".yml", ".yaml", ".zip")
"""The suffixes of the files that `reins open` takes besides runs and logs."""

_RUN_HELP = "a run's folder or name"
_OR_REMOTE = "; on another machine, HOST:PATH or HOST:NAME"
_ENV_HELP = "a Gymnasium id, file.py, file.py:Name or module:Name"
_PYTHON_HELP = "the project's own Python, venv or conda environment"
_PATH_HELP = f"{_RUN_HELP}, a folder with runs or other tools' logs anywhere below it, or one log file{_OR_REMOTE}"
_YES_HELP = "do not ask before the trials drive a simulator"
_CHECKPOINT_HELP = "best, most_successful, final, a step or a name"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="reins",
        description="Train Stable-Baselines3 agents and stay in control. With no command, the window opens.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"Reins {__version__}")
    parser.add_argument(
        "--no-terminal", action="store_true", help="as a shortcut starts it: errors go to a dialog and a log"
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=capitalized(summary) + ".", allow_abbrev=False)

    train = command("train", "train an agent")
    _add_settings(train)
    train.add_argument("--seed", metavar="N", help="the random seed")
    _add_run_options(train, "the run folder, new or empty")

    batch = command("batch", "train several seeds of several settings; run it again to finish what is missing")
    _add_settings(batch)
    batch.add_argument("--seeds", default="0-4", help="such as 0-4, the default, or 1,5,9")
    batch.add_argument("--grid", action="append", default=[], metavar="KEY=A,B", help="values of a setting to try")
    _add_queue_options(batch)

    tune = command("tune", "search for better settings, and confirm them on fresh seeds; run it again to continue")
    _add_settings(tune)
    tune.add_argument("--seed", metavar="N", help="the random seed of the search and of its trials")
    tune.add_argument("--trials", metavar="N", help="how many settings to try; 30 by default")
    tune.add_argument(
        "--space",
        action="append",
        default=[],
        metavar="KEY=LOW..HIGH[:log]|KEY=A,B",
        help="a setting to search, in place of the algorithm's own space; `--space default` keeps that too",
    )
    tune.add_argument("--yes", action="store_true", help=_YES_HELP)
    _add_queue_options(tune)

    script = command("run", "run an SB3 script as it is, and watch and steer it")
    script.add_argument("--python", metavar="PATH", help=_PYTHON_HELP)
    _add_run_options(script, "the run folder, new or empty", can_choose_host=False)
    script.add_argument("-m", action="store_true", dest="is_module", help="run a module, as python -m does")
    script.add_argument("script", metavar="SCRIPT.py|MODULE", help="Reins' own options come before it")
    script.add_argument("words", nargs=argparse.REMAINDER, metavar="ARGS", help="the script's arguments")

    check = command("check", "try an environment, and say what would go wrong in training")
    check.add_argument("env", metavar="ENV", help=f"{_ENV_HELP}; or a YAML file or a run's folder")
    check.add_argument("--algo", metavar="NAME", help="the algorithm to check it for; ppo by default")
    check.add_argument("--python", metavar="PATH", help=_PYTHON_HELP)
    _add_set_option(check)
    check.add_argument("--speed", action="store_true", help="time n_envs, vec_env, threads and device instead")
    check.add_argument("--yes", action="store_true", help=_YES_HELP)
    check.add_argument("--json", action="store_true", help="print the result as JSON")

    resume = command("resume", "go on from a checkpoint: resume, extend or branch a run")
    resume.add_argument("run", metavar="RUN", help=_RUN_HELP)
    resume.add_argument("--steps", metavar="NEW_TOTAL", help="a new budget, counted from the start of the run")
    resume.add_argument("--checkpoint", metavar="NAME", help=f"{_CHECKPOINT_HELP}; by default the newest")
    _add_run_options(resume, "make a branch in this folder, and leave the run as it is")

    listing = command("list", "print runs, batches and studies, with their state, progress, best score and findings")
    listing.add_argument("runs", nargs="*", metavar="PATH", help=f"{_PATH_HELP}; by default all that the window lists")
    listing.add_argument("--json", action="store_true", help="print the runs as JSON")

    control = command("ctl", "steer a running run, or all those of a batch, and wait until that has taken effect")
    control.add_argument("run", metavar="RUN", help=f"the folder or name of a run, a batch or a study{_OR_REMOTE}")
    control.add_argument("verb", metavar="COMMAND", help=", ".join(ctl_usages()))
    control.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)

    test = command("eval", "score a checkpoint on seeds that it has never met")
    test.add_argument("run", metavar="RUN", help=_RUN_HELP + _OR_REMOTE)
    test.add_argument("--checkpoint", metavar="NAME", help=f"{_CHECKPOINT_HELP}; by default the best")
    test.add_argument("--episodes", metavar="N", default="20", help="how many; 20 by default")
    test.add_argument("--seed", metavar="N", help="the seed of the first episode")
    test.add_argument("--stochastic", action="store_true", help="sample actions as in training")
    _add_set_option(test)
    test.add_argument("--json", action="store_true", help="print the result as JSON")

    episodes = command("episodes", "list the episodes that evaluations have kept, or write the steps of one as a table")
    episodes.add_argument("run", metavar="RUN", help=_RUN_HELP + _OR_REMOTE)
    episodes.add_argument("--id", metavar="ID", help="one of the listed episodes, such as 20480-worst")
    episodes.add_argument(
        "--checkpoint", metavar="NAME", help=f"play a new episode with {_CHECKPOINT_HELP}; by default the newest"
    )
    episodes.add_argument("--seed", metavar="N", help="play a new episode on this seed")
    episodes.add_argument("--csv", metavar="FILE", help="where to write that episode's steps; - is standard output")
    episodes.add_argument("--json", action="store_true", help="print the list as JSON")

    diagnose = command("diagnose", "try a few changes of a run's settings briefly, and say which of them help")
    diagnose.add_argument("run", metavar="RUN", help=_RUN_HELP)
    diagnose.add_argument("--steps", metavar="N", help="the budget of each trial; by default a part of the run's")
    diagnose.add_argument("--out", type=Path, metavar="DIR", help="the folder that gets a folder for each trial")
    diagnose.add_argument("--yes", action="store_true", help=_YES_HELP)
    diagnose.add_argument("--json", action="store_true", help="print the result as JSON")

    export = command("export", "write every point of some runs as a table, a report on them, or a policy as ONNX")
    export.add_argument("runs", nargs="+", metavar="PATH", help=_PATH_HELP)
    export.add_argument("--csv", default="-", metavar="FILE", help="where to write; - is standard output")
    instead = export.add_mutually_exclusive_group()
    instead.add_argument("--episodes", type=Path, metavar="FILE.npz", help="write the episodes that you drove instead")
    instead.add_argument("--onnx", type=Path, metavar="FILE", help="write a checkpoint's policy instead")
    instead.add_argument("--report", type=Path, metavar="FILE.html", help="write a report instead")
    export.add_argument(
        "--checkpoint",
        metavar="NAME",
        help=f"the one for --onnx, by default the best, or for a report's clip: {_CHECKPOINT_HELP}",
    )

    for each in (test, episodes, export):
        each.add_argument("--yes", action="store_true", help="do not ask before a policy plays on a login node")

    show = command("open", "open runs, or other tools' logs, in the window")
    show.add_argument(
        "runs", nargs="*", metavar="PATH", help=f"{_PATH_HELP}; or a script, an environment, settings or a model"
    )

    shortcut = command("shortcut", "put Reins in the application menu and on the desktop")
    shortcut.add_argument("--remove", action="store_true", help="take it away again")

    command("serve", "answer Reins on another machine, which starts this through ssh")
    return parser


def ctl_usages() -> list[str]:
    """List what can follow `reins ctl RUN`. The first two only read the run, and send it no command."""
    return ["status [--json]", "report", *(kind.usage for kind in ctl_commands().values())]


def _add_set_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="any setting, such as eval.every=5000"
    )


def _add_run_options(parser: argparse.ArgumentParser, out_help: str, *, can_choose_host: bool = True) -> None:
    _add_set_option(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help=out_help)
    parser.add_argument("--window", action="store_true", help="watch and steer in the window")
    parser.set_defaults(host=None)
    if can_choose_host:
        parser.add_argument("--host", choices=["thread", "process"], help="where the trainer runs")


def _add_queue_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--on", choices=["local", "slurm"], help="this machine, the default, or a Slurm cluster")
    parser.add_argument(
        "--parallel", metavar="N", help="how many train at once; by default as many as there is room for"
    )
    _add_run_options(parser, "the folder that gets a folder for each run", can_choose_host=False)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", nargs="?", type=Path, metavar="CONFIG", help="a YAML file, such as a run's config.yml or RL Zoo's"
    )
    parser.add_argument("--preset", metavar="NAME", help="start from a preset, such as cartpole")
    parser.add_argument("--env", help=_ENV_HELP)
    parser.add_argument("--algo", metavar="NAME", help="ppo, a2c, dqn, sac, td3, ddpg, or one of sb3-contrib's")
    parser.add_argument("--steps", metavar="N", help="the budget, such as 100000, 1e5 or 100k")
    parser.add_argument("--threads", metavar="N", help="torch's CPU threads")
    parser.add_argument("--python", metavar="PATH", help=_PYTHON_HELP)
