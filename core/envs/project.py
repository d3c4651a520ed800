"""The project that a user's file belongs to: where it runs, and where its imports start."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..errors import BadInput
from .browsing import parse_file

_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "environment.yml", ".git", ".hg")
_LONGEST_PATH = 200


def project_root(file: Path) -> Path:
    """The nearest folder that looks like a project, unless the files that `file` names are found better below it."""
    nearest, folders = package_root(file) or file.parent, []
    for folder in file.parents:
        if folder == Path.home() or folder == folder.parent:
            break
        folders.append(folder)
        if nearest.is_relative_to(folder) and any((folder / marker).exists() for marker in _MARKERS):
            nearest = folder
            break
    mentioned = set(_mentioned_paths(file))
    return max([nearest, *folders], key=lambda folder: sum(_exists(folder / each) for each in mentioned))


def package_root(file: Path) -> Path | None:
    """The folder above the outermost package that holds `file`, if any does."""
    root = next((folder for folder in file.parents if not (folder / "__init__.py").is_file()), file.parent)
    # A folder needs no `__init__.py` to be imported from relatively.
    depth = max(file.parents.index(root), _relative_depth(file))
    return file.parents[min(depth, len(file.parents) - 1)] if depth else None


def _relative_depth(file: Path) -> int:
    with suppress(BadInput):
        return max((node.level for node in ast.walk(parse_file(file)) if isinstance(node, ast.ImportFrom)), default=0)
    return 0


def _mentioned_paths(file: Path) -> Iterator[str]:
    with suppress(BadInput):
        for node in ast.walk(parse_file(file)):
            match node:
                case ast.Constant(value=str() as text) if len(text) < _LONGEST_PATH and "." in text.strip("./"):
                    yield text
                case ast.ImportFrom(module=str() as module, level=0):
                    yield from _module_paths(module)
                case ast.Import(names=names):
                    yield from (path for each in names for path in _module_paths(each.name))


def _module_paths(module: str) -> tuple[str, str]:
    path = module.replace(".", "/")
    return f"{path}.py", f"{path}/__init__.py"


def _exists(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return path.exists()
    return False
