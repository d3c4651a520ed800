"""Import a user's code by the name that a setting gives it."""

import hashlib
import importlib
import importlib.util
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from ..config.code_references import file_of, split_name
from ..config.run_config import RunConfig
from ..errors import BadSetting, did_you_mean
from ..util.import_hooks import when_imported
from .legacy_gym.patches import enable_legacy_gym
from .off_screen import render_off_screen
from .source_scan import package_root, scan_file, trains_on_import_error

_importing_threads: set[int] = set()
"""The threads that are importing a user's code."""


class _StartsTraining(BaseException):
    """The user's code called `learn()` while it was being imported.

    It derives from `BaseException`, so that the user's own `except Exception` does not catch it.
    """


def allow_imports_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def enter_project(config: RunConfig) -> None:
    """Prepare one of Reins' own processes for a run's code: its folders on `sys.path`, and no windows."""
    render_off_screen()
    for folder in (config.workdir, config.import_root):
        if folder != "auto":
            allow_imports_from(Path(folder))
    if config.script and not config.script_module:
        allow_imports_from(Path(config.script).resolve().parent)


def import_source(source: str) -> ModuleType:
    """Import a user's file or module, and raise `BadSetting` if importing it would start training."""
    enable_legacy_gym()
    file = file_of(source)
    _guard_learn()
    _importing_threads.add(threading.get_ident())
    try:
        return _import_file(file.resolve()) if file else importlib.import_module(source)
    except _StartsTraining as training:
        raise trains_on_import_error(*training.args) from None
    finally:
        _importing_threads.discard(threading.get_ident())


@cache
def _guard_learn() -> None:
    """Make `learn()` raise on a thread that is importing a user's code.

    Parsing a file does not find every call of `learn()`, and the code after such a call may overwrite a saved model.
    """

    @contextmanager
    def refuse_during_import(_model: Any) -> Iterator[None]:
        if threading.get_ident() in _importing_threads:
            caller = next(each for each in reversed(traceback.extract_stack()) if each.name == "<module>")
            raise _StartsTraining(Path(caller.filename), caller.lineno or 0)
        yield

    when_imported("stable_baselines3", lambda: wrap_setup_learn(refuse_during_import))


def wrap_setup_learn(around: Callable[[Any], AbstractContextManager[None]]) -> None:
    """Run SB3's `BaseAlgorithm._setup_learn` inside `around(model)`. Every `learn()` calls it before any callback."""
    algorithm = importlib.import_module("stable_baselines3.common.base_class").BaseAlgorithm
    setup_learn = algorithm._setup_learn

    @wraps(setup_learn)
    def wrapped(model: Any, *args: Any, **kwargs: Any) -> Any:
        with around(model):
            return setup_learn(model, *args, **kwargs)

    algorithm._setup_learn = wrapped


def import_named(key: str, name: str) -> Any:
    """Import the object that `name` refers to: `file.py:Name`, `module:Name` or `module.Name`.

    `key` is the setting that gave the name, for error messages.
    """
    source, attribute = split_name(name) if ":" in name else name.rpartition(".")[::2]
    try:
        module = import_source(source)
    except BadSetting as problem:
        raise BadSetting(key, problem.problem) from None
    except ModuleNotFoundError as error:
        raise BadSetting(key, f"{name} cannot be imported. {missing_import(error)}") from None
    if not hasattr(module, attribute):
        raise BadSetting(key, f"{source} has no {attribute}.{did_you_mean(attribute, vars(module))}")
    return getattr(module, attribute)


def missing_import(error: ModuleNotFoundError) -> str:
    """Return the advice for a module that this Python lacks."""
    return f"The Python at {sys.executable} has no {error.name or error}. Install it there, or choose another Python"


def _import_file(path: Path) -> ModuleType:
    if line := scan_file(path).trains_on_import:
        raise trains_on_import_error(path, line)
    root = package_root(path) or path.parent
    if str(path.parent) not in sys.path and root != path.parent:
        sys.path.append(str(path.parent))  # for a file that is run as a script although it lies in a package
    allow_imports_from(root)
    # Prefer the module's own name, since the project's other modules and saved models refer to it by that.
    name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    return importlib.import_module(name) if _resolves_to(name, path) else _import_under_another_name(path)


def _resolves_to(name: str, path: Path) -> bool:
    """Say whether importing `name` would find the file at `path`, without importing anything."""
    importlib.invalidate_caches()
    top = name.partition(".")[0]
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(top)  # given a dotted name, it would import the parent packages
        origin = Path(spec.origin).resolve() if spec and spec.origin else None
        folders = (spec and spec.submodule_search_locations) or ()
        return origin == path or any(Path(each).resolve() in path.parents for each in folders)
    return False


def _import_under_another_name(path: Path) -> ModuleType:
    name = f"{path.stem.replace('.', '_')}_{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise BadSetting("env", f"{path} cannot be imported")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
