"""Hook into imports: run a function once a module has been imported, or supply a module that is missing."""

import importlib.abc
import importlib.util
import multiprocessing.spawn
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any


def when_imported(name: str, callback: Callable[[], object]) -> None:
    """Call `callback` once the module `name` has been imported, or at once if it already has been.

    Importing it here would be too early: a script may first set environment variables that torch reads on import.
    """
    if name in sys.modules:
        callback()
    else:
        sys.meta_path.insert(0, _ImportHook(name, callback))


class _ImportHook(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, callback: Callable[[], object]) -> None:
        self._name = name
        self._callback = callback
        self._searching = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_call_back(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name and self in sys.meta_path:
                sys.meta_path.remove(self)
                self._callback()

        spec.loader.exec_module = execute_and_call_back  # type: ignore[method-assign]
        return spec


def import_without_sys_path(name: str, folder: Path) -> None:
    """Let the top-level module `name` be imported from `folder` as a last resort, and leave `sys.path` the user's.

    A process that `multiprocessing` spawns gets the folder at the end of its `sys.path` instead.
    """
    sys.meta_path.append(_LastResort(name, folder))
    original = multiprocessing.spawn.get_preparation_data

    def with_folder(process_name: str) -> dict[str, Any]:
        data = original(process_name)
        return data | {"sys_path": [*data["sys_path"], str(folder)]}

    multiprocessing.spawn.get_preparation_data = with_folder  # type: ignore[assignment]


class _LastResort(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, folder: Path) -> None:
        self._name = name
        self._folder = folder

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(self._folder)]) if name == self._name else None
