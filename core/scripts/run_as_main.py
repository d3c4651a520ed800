"""Run a file or a module as `__main__`, in the way that the `python` command does."""

import builtins
import os
import runpy
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType


def run_file(name: str, arguments: Sequence[str]) -> None:
    """Do what `python NAME ARGS` does.

    `runpy.run_path` would take the module away at its end, from the threads and exit handlers that outlive it.
    """
    path = os.path.join(Path.cwd(), name)  # noqa: PTH118 (Python keeps a `./`, which `Path` drops)
    main = _new_main([name, *arguments], Path(path).resolve().parent)
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    code = compile(loader.get_data(path), path, "exec", dont_inherit=True)
    exec(code, vars(main))  # noqa: S102 (running the user's script is the job)


def run_module(name: str, arguments: Sequence[str]) -> None:
    """Do what `python -m NAME ARGS` does, through the function that it calls."""
    _new_main(["-m", *arguments], Path.cwd())
    runpy._run_module_as_main(name)  # type: ignore[attr-defined]


def wait_for_threads() -> None:
    """Wait for the threads that are no daemons, as Python does when its main module has ended."""
    threading._shutdown()  # type: ignore[attr-defined]


def report_ending(error: BaseException) -> int:
    """Print what Python prints for the exception that has ended its main module, and return the exit status."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("sb3_reins."):
        frames = frames.tb_next
    error.__traceback__ = frames
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return error.code or 0
        print(error.code, file=sys.stderr)
        return 1
    sys.excepthook(type(error), error, frames)
    return 130 if isinstance(error, KeyboardInterrupt) else 1


def _new_main(argv: list[str], first_on_path: Path) -> ModuleType:
    sys.argv = argv
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, str(first_on_path))
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    sys.modules["__mp_main__"] = main  # `multiprocessing` made this alias when Reins imported it
    return main
