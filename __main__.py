"""Run the `reins` command.

Each subcommand imports only what it needs, so that none waits for Qt or torch to load without using them.
"""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence

from .core.cli.arguments import FILES_TO_START_FROM, build_parser
from .core.errors import BadInput, CommandFailed
from .core.util.ast_race import retry_interrupted_parses
from .core.util.data_folder import error_log_file
from .core.util.error_log import LOG, start_error_log
from .gui.app.display_check import why_no_window


def main(argv: Sequence[str] | None = None) -> int:
    """Run the subcommand that `argv` names, and return the exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = build_parser().parse_args(words)
    if arguments.command == "run" and words[-len(arguments.words) - 1] == "--":
        arguments.words.insert(0, "--")  # argparse drops it after the script's name, and Python does not
    start_error_log(error_log_file)
    retry_interrupted_parses()
    if arguments.no_terminal or (sys.stderr is None and arguments.command in (None, "open")):
        return _run_without_a_terminal(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        return _run(arguments)
    except (BadInput, CommandFailed) as error:
        print(f"reins: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # A reader such as `head` has closed the pipe. Python's flush at exit would raise the same error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    finally:
        if machines := sys.modules.get(f"{__package__}.core.remote.machines"):  # importing it would slow every command
            machines.disconnect_all()


def _run_without_a_terminal(arguments: argparse.Namespace) -> int:
    """Run the subcommand with its output in the error log, and show any failure in a dialog."""
    from .core.desktop.redirect_streams import redirect_standard_streams

    redirect_standard_streams()
    try:
        return _run(arguments)
    except Exception as error:
        from .gui.app.startup_error import show_failure

        is_explained = isinstance(error, BadInput | CommandFailed)
        LOG.exception("Reins cannot start")
        show_failure(f"{error if is_explained else repr(error)}\n\nThis is kept in {error_log_file()}")
        return 2 if isinstance(error, BadInput) else 1


def _run(arguments: argparse.Namespace) -> int:
    if arguments.command in ("eval", "episodes", "export") and arguments.yes:
        from .core.cli.locate import allow_login_nodes

        allow_login_nodes(arguments.runs if arguments.command == "export" else [arguments.run])
    match arguments.command:
        case "serve":
            from .core.cli.serve import serve

            return serve()
        case "list":
            from .core.cli.list_runs import list_runs

            return list_runs(arguments.runs, as_json=arguments.json)
        case "export" if arguments.onnx:
            from .core.cli.export_onnx import export_policy

            return export_policy(arguments.runs, arguments.checkpoint, arguments.onnx)
        case "export" if arguments.report:
            from .core.cli.export import export_report

            return export_report(arguments.runs, arguments.checkpoint, arguments.report)
        case "export" if arguments.checkpoint:
            raise BadInput("--checkpoint goes with --onnx or --report")
        case "export" if arguments.episodes:
            from .core.cli.export import export_demonstrations

            return export_demonstrations(arguments.runs, arguments.episodes)
        case "export":
            from .core.cli.export import export_runs

            return export_runs(arguments.runs, arguments.csv)
        case "shortcut":
            from .core.desktop.shortcut import change_shortcuts

            print(change_shortcuts(remove=arguments.remove))
            return 0
        case "ctl":
            from .core.cli.control import control_run

            return control_run(arguments.run, arguments.verb, arguments.words)
        case "eval":
            from .core.cli.evaluate import evaluate_run
            from .core.cli.job_from_arguments import command_line_settings

            positional = arguments.run, arguments.checkpoint, arguments.episodes, arguments.seed
            settings = {key: value for key, value in command_line_settings(arguments).items() if key != "seed"}
            return evaluate_run(*positional, settings, stochastic=arguments.stochastic, as_json=arguments.json)
        case "episodes":
            from .core.cli.episodes import show_episodes

            choice = arguments.run, arguments.id, arguments.checkpoint, arguments.seed
            return show_episodes(*choice, arguments.csv, as_json=arguments.json)
        case "diagnose":
            from .core.cli.diagnose import diagnose_run

            options = arguments.run, arguments.steps, arguments.out
            return diagnose_run(*options, is_confirmed=arguments.yes, as_json=arguments.json)
        case "check" if arguments.speed:
            from .core.cli.check_speed import check_speed
            from .core.cli.job_from_arguments import settings_to_check

            return check_speed(*settings_to_check(arguments), is_confirmed=arguments.yes, as_json=arguments.json)
        case "check":
            from .core.cli.check import check_env
            from .core.cli.job_from_arguments import settings_to_check

            return check_env(*settings_to_check(arguments), as_json=arguments.json)
        case "batch" if not arguments.window:
            from .core.cli.batch import batch_in_terminal, request_from

            return batch_in_terminal(request_from(arguments))
        case "tune":
            return _tune(arguments)
        case "train" | "run" | "resume" if not arguments.window:
            from .core.cli.job_from_arguments import job_from
            from .core.cli.train import train_in_terminal

            return train_in_terminal(job_from(arguments), arguments.host)
    return _open_window(arguments)


def _tune(arguments: argparse.Namespace) -> int:
    from .core.studies.extra import require_optuna

    require_optuna()
    from .core.cli.tune import confirmed_plan, tune_in_terminal

    return _open_window(arguments) if arguments.window else tune_in_terminal(confirmed_plan(arguments))


def _open_window(arguments: argparse.Namespace) -> int:
    from .core.cli.job_from_arguments import job_from
    from .core.cli.locate import split_remote
    from .core.desktop.torch_before_qt import load_torch_library_before_qt
    from .core.runs.create_and_find import find_path
    from .core.runs.listing import add_to_run_list
    from .core.util.remote_paths import machine_of, path_on

    # The window connects to a host itself, so that it can ask for a passphrase.
    named = map(split_remote, arguments.runs if arguments.command == "open" else ())
    paths = [path_on(machine, rest) if machine else find_path(rest) for machine, rest in named]
    for path in paths:
        if not machine_of(path) and (path.suffix.lower() not in FILES_TO_START_FROM or path.is_dir()):
            add_to_run_list(path)
    if problem := why_no_window():
        raise CommandFailed(problem)
    if arguments.command == "batch":
        from .core.cli.batch import request_from

        paths = [each.folder.path for each in request_from(arguments).start_in_the_background().members]
    if arguments.command == "tune":
        from .core.cli.tune import confirmed_plan
        from .core.studies.start import start_in_the_background

        paths = [start_in_the_background(confirmed_plan(arguments)).folder]
    job = job_from(arguments) if arguments.command in ("train", "run", "resume") else None

    gc.disable()  # collections would slow the imports, and the window collects from a timer anyway
    load_torch_library_before_qt()
    from .gui.app.application import run_application

    return run_application(job, arguments.host if job else None, paths)


if __name__ == "__main__":
    sys.exit(main())
