"""The command line's grammar."""

import argparse
from pathlib import Path

from ... import __version__
from ..config.files import read_settings
from ..config.presets import find_preset
from ..config.spec import HYPERPARAM, Settings, read_assignment

_SHORTHANDS = ("env", "algo", "steps", "seed", "threads")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="reins",
        description="Train Stable-Baselines3 agents and stay in control. With no command, the window opens.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"Reins {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary.capitalize() + ".", allow_abbrev=False)

    train = command("train", "train an agent")
    train.add_argument("config", nargs="?", type=Path, metavar="CONFIG", help="a YAML file, such as a run's config.yml")
    train.add_argument("--preset", metavar="NAME", help="start from a preset, such as cartpole")
    train.add_argument("--env", help="a Gymnasium id, file.py, file.py:Name or module:Name")
    train.add_argument("--algo", metavar="NAME", help="ppo, a2c, dqn, sac, td3 or ddpg")
    train.add_argument("--steps", metavar="N", help="the budget, such as 100000, 1e5 or 100k")
    train.add_argument("--seed", metavar="N", help="the random seed")
    train.add_argument("--threads", metavar="N", help="torch's CPU threads")
    train.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="any setting, such as eval.every=5000"
    )
    train.add_argument("--out", type=Path, metavar="DIR", help="the run folder, new or empty")
    train.add_argument("--window", action="store_true", help="watch and steer in the window")
    train.add_argument("--host", choices=["thread"], help="where the trainer runs")

    export = command("export", "write every point of some runs as a table")
    export.add_argument("runs", nargs="+", metavar="PATH", help="a run's folder or name")
    export.add_argument("--csv", default="-", metavar="FILE", help="where to write; - is standard output")

    show = command("open", "open runs in the window")
    show.add_argument("runs", nargs="+", metavar="PATH", help="a run's folder or name")
    return parser


def train_settings(arguments: argparse.Namespace) -> Settings:
    """The preset, then the file, then the flags, then each `--set`: later ones win."""
    preset = find_preset(arguments.preset).settings if arguments.preset else {}
    layers = [
        read_settings(arguments.config) if arguments.config else {},
        {key: getattr(arguments, key) for key in _SHORTHANDS if getattr(arguments, key) is not None},
        *map(read_assignment, arguments.set),
    ]
    own = {key: value for layer in layers for key, value in layer.items()}
    if preset and str(own.get("algo", preset["algo"])).strip().lower() != preset["algo"]:
        # A preset's hyperparameters are tuned for its own algorithm.
        preset = {key: value for key, value in preset.items() if not key.startswith(HYPERPARAM)}
    return preset | own
