"""Imports a user's code by the name that a setting gives it."""

import hashlib
import importlib
import importlib.util
import os
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from ..config.spec import RunConfig
from ..errors import BadSetting, did_you_mean
from .browsing import browse, trains_when_imported
from .names import file_of, split_name
from .old_gym import offer_old_gym
from .project import package_root


def allow_imports_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def enter_project(config: RunConfig) -> None:
    for folder in (config.workdir, config.import_root):
        if folder != "auto":
            allow_imports_from(Path(folder))


def import_source(source: str) -> ModuleType:
    offer_old_gym()
    file = file_of(source)
    return _import_file(file.resolve()) if file else importlib.import_module(source)


def import_named(key: str, name: str) -> Any:
    """`file.py:Name`, `module:Name` or `module.Name`, as the setting `key` gives it."""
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
    return f"The Python at {sys.executable} has no {error.name or error}. Install it there, or choose another Python"


def _import_file(path: Path) -> ModuleType:
    if line := browse(path).trains_on_import:
        raise trains_when_imported(path, line)
    root = package_root(path) or path.parent
    if str(path.parent) not in sys.path and root != path.parent:
        sys.path.append(str(path.parent))  # for a file that is run as a script although it lies in a package
    allow_imports_from(root)
    # Under its own name where possible: the project's other modules, and saved models, know it by that.
    name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    return importlib.import_module(name) if _leads_to(name, path) else _import_under_another_name(path)


def _leads_to(name: str, path: Path) -> bool:
    importlib.invalidate_caches()
    top = name.partition(".")[0]
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(top)  # of a dotted name, this would import the packages
        origin = Path(spec.origin).resolve() if spec and spec.origin else None
        return origin == path or (origin is not None and origin.name == "__init__.py" and origin.parent in path.parents)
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
