"""Find the user's own code behind an environment: its files, and what its functions can reach."""

import ast
import gc
import inspect
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ..config.code_references import file_of, is_reference, split_name
from .inspect_wrappers import Env, layers_of
from .legacy_gym.wrapper import innermost

_LIBRARIES = frozenset({"sb3_reins", "stable_baselines3", "sb3_contrib", "gymnasium", "gym", "torch", "numpy"})
_INSTALLED = re.compile(r"[\\/](site|dist)-packages[\\/]")
_MOST_FILES = 500
_MOST_FUNCTIONS = 2000


def is_users_module(module: ModuleType | None) -> bool:
    """Say whether a module is the user's own: neither Python's, nor installed, nor a checkout of SB3 or the like."""
    return module is not None and _is_users(module.__name__, vars(module).get("__file__"))


def is_users_class(kind: type) -> bool:
    return is_users_module(sys.modules.get(kind.__module__))


def objects_of(env: Env) -> list[Any]:
    """Return an environment's wrappers and the environment, and the user's own object if that is inside it."""
    layers: list[Any] = layers_of(env)
    return layers if innermost(env) is layers[-1] else [*layers, innermost(env)]


def files_defining(objects: Iterable[Any]) -> dict[Path, list[str]]:
    """Return the user's files that define the classes of these objects, each with the names of those classes."""
    files: dict[Path, list[str]] = {}
    for kind in filter(is_users_class, (kind for each in objects for kind in type(each).__mro__)):
        if file := vars(sys.modules[kind.__module__]).get("__file__"):
            files.setdefault(Path(file).resolve(), []).append(kind.__qualname__.partition(".")[0])
    return files


def with_imports(files: Iterable[Path]) -> list[Path]:
    """Return these files, and those of the user's that they import, at any depth and at any place in them."""
    found = list(dict.fromkeys(files))
    for file in found:  # it grows meanwhile
        found += [each for each in _imported_by(file) if each not in found][: _MOST_FILES - len(found)]
    return found


@cache
def source_as_first_read(file: Path) -> bytes:
    """Return a file's contents when this process first asked. A later edit does not change the code that runs."""
    return file.read_bytes()


def forget_sources() -> None:
    """Read files afresh from now on, for a new run in a process that may have imported them again."""
    source_as_first_read.cache_clear()
    _imported_by.cache_clear()


def files_named(names: Iterable[str]) -> list[Path]:
    """Return the user's files that these settings refer to, as `file.py:Name`, `module:Name` or `module.Name`."""
    files = []
    for name in names:
        if file := file_of(name):
            files += [file.resolve()] if os.path.isfile(file) else []  # noqa: PTH113 (never raises)
        elif is_reference(name):
            files += _files_of(split_name(name)[0], None)
    return files


def reachable_names(roots: Iterable[Any]) -> Iterator[tuple[Any, str]]:
    """Yield each variable of the user's modules and classes that the functions and classes `roots` may use.

    A variable comes as its module or class, and its name. The search goes by names, so it errs towards too many.
    """
    owners: list[Any] = []
    names: set[str] = set()
    pending = list(roots)
    seen: set[tuple[int, str]] = set()
    while pending and len(seen) < _MOST_FUNCTIONS:
        for each in pending:
            new_owners, new_names = _owners_and_names(each)
            owners += [owner for owner in new_owners if not any(owner is known for known in owners)]
            names |= new_names
        pending = []
        for owner in owners:
            for name in sorted(names.intersection(vars(owner))):
                if (id(owner), name) not in seen:
                    seen.add((id(owner), name))
                    pending.append(vars(owner)[name])
                    yield owner, name


def restore_file_names(script: str | None) -> None:
    """Give the functions that cloudpickle has sent to this worker the names of their files again, for tracebacks.

    `script` is the file of the sender's `__main__`.
    """

    def renamed(code: CodeType, file: str) -> CodeType:
        constants = tuple(renamed(each, file) if isinstance(each, CodeType) else each for each in code.co_consts)
        return code.replace(co_filename=file, co_consts=constants)

    for function in gc.get_objects():
        if type(function) is FunctionType and function.__code__.co_filename == "<dynamic-code>":
            module = sys.modules.get(function.__module__)
            if file := script if function.__module__ == "__main__" else getattr(module, "__file__", None):
                function.__code__ = renamed(function.__code__, file)


def _owners_and_names(value: Any) -> tuple[list[Any], set[str]]:
    """Return the user's modules and classes that a value leads to, and the names that its code uses."""
    if isinstance(value, property):
        value = value.fget
    if isinstance(value, staticmethod | classmethod | FunctionType):
        function = inspect.unwrap(getattr(value, "__func__", value))  # type: ignore[arg-type]
        module = sys.modules.get(getattr(function, "__module__", ""))
        is_users = is_users_module(module) and hasattr(function, "__code__")
        return ([module], _names_in(function.__code__)) if is_users else ([], set())
    if isinstance(value, ModuleType):
        return [value] if is_users_module(value) else [], set()
    kinds = list(filter(is_users_class, (value if isinstance(value, type) else type(value)).__mro__))
    return kinds, {name for kind in kinds for name, each in vars(kind).items() if isinstance(each, FunctionType)}


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(each) for each in code.co_consts if isinstance(each, CodeType)))


def _is_users(name: str, file: str | None) -> bool:
    package = name.partition(".")[0]
    if package in ("__main__", "__mp_main__"):
        return not _INSTALLED.search(file or "")
    is_other = package in _LIBRARIES or not file or _INSTALLED.search(file)
    return not (is_other or Path(file or "").is_relative_to(Path(ast.__file__).parent))


@cache
def _imported_by(file: Path) -> list[Path]:
    """Return the user's files that the import statements of `file` name, without importing any."""
    found: list[Path] = []
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source_as_first_read(file))):
            if isinstance(node, ast.Import):
                found += [path for each in node.names for path in _files_of(each.name, None)]
            elif isinstance(node, ast.ImportFrom):
                folder = [str(file.parents[min(node.level, len(file.parents)) - 1])] if node.level else None
                found += [path for each in node.names for path in _files_of(f"{node.module or ''}.{each.name}", folder)]
    return list(dict.fromkeys(found))


def _files_of(dotted_name: str, folders: list[str] | None) -> Iterator[Path]:
    """Yield the user's file for each part of a dotted name, looking in `folders` or else as `import` does."""
    for part in filter(None, dotted_name.split(".")):
        spec = getattr(sys.modules.get(part), "__spec__", None) if folders is None else None
        spec = spec or PathFinder.find_spec(part, folders)
        if not spec or (spec.origin and not _is_users(part if folders is None else "", spec.origin)):
            return
        if spec.origin and spec.origin.endswith(".py"):
            yield Path(spec.origin).resolve()
        folders = list(getattr(spec.submodule_search_locations, "_path", spec.submodule_search_locations) or ())
