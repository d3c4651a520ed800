"""The `reins` command. Each branch imports only what it needs, so that none waits for Qt or torch in vain."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from .core.cli.arguments import build_parser, train_settings
from .core.errors import BadInput
from .gui.preflight import why_no_window


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        return _run(arguments)
    except BadInput as error:
        print(f"reins: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _run(arguments: argparse.Namespace) -> int:
    if arguments.command == "export":
        from .core.cli.export import export_runs

        return export_runs(arguments.runs, arguments.csv)
    if arguments.command == "train" and not arguments.window:
        from .core.cli.train import train_in_terminal
        from .core.hosts.launch import prepare_run

        return train_in_terminal(prepare_run(train_settings(arguments), arguments.out))
    return _open_window(arguments)


def _open_window(arguments: argparse.Namespace) -> int:
    from .core.hosts.launch import prepare_run
    from .core.runs.library import find_run, remember

    folders = [find_run(run) for run in arguments.runs] if arguments.command == "open" else []
    if problem := why_no_window():
        print(f"reins: {problem}", file=sys.stderr)
        return 1
    for folder in folders:
        remember(folder)
    run = prepare_run(train_settings(arguments), arguments.out) if arguments.command == "train" else None

    from .gui.application import run_application

    return run_application(run, folders)


if __name__ == "__main__":
    sys.exit(main())
