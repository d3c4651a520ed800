"""Find a Python file's environments and its project root by parsing the file, without running it."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import BadInput, BadSetting

Function = ast.FunctionDef

_ENV_BASE = re.compile(r"Env(ironment)?(\b|[A-Z_])")
_FACTORY_NAME = re.compile(r"^_*(make|create|build|get)_?\w*env|env_?(fn|factory|creator)$", re.IGNORECASE)

_PROJECT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "environment.yml", ".git", ".hg")
_LONGEST_PATH = 200


@dataclass(frozen=True)
class Parameter:
    """A parameter describes one argument of an environment's constructor or factory, as source text."""

    name: str
    default: str | None
    """The default's source text; None if the argument is required."""
    annotation: str


@dataclass(frozen=True)
class Candidate:
    """A candidate is a class, factory function or registered id that seems to make an environment."""

    name: str
    kind: str
    """`class`, `factory` or `registration`."""
    parameters: tuple[Parameter, ...] = ()
    is_base: bool = False
    """Whether another environment class in the file derives from it."""


@dataclass(frozen=True)
class FileScan:
    """A file's contents are the environments that it defines, and whether it trains."""

    candidates: tuple[Candidate, ...]
    trains_on_import: int | None
    """The line at which importing the file would call `learn()`."""
    trains: bool
    """Whether the file calls `learn()` anywhere."""

    @property
    def default_candidate(self) -> Candidate | None:
        """Return the candidate to use when only the file is named, or None if there is no single one.

        Classes come before factories, and factories before registrations. Base classes do not count.
        """
        for kind in ("class", "factory", "registration"):
            if found := [each for each in self.candidates if each.kind == kind]:
                leaves = [each for each in found if not each.is_base]
                return leaves[0] if len(leaves) == 1 else None
        return None


def parse_file(path: Path) -> ast.Module:
    """Parse a Python file, and raise `BadSetting` if it cannot be read or is not valid Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(path.read_bytes(), str(path))
    except FileNotFoundError:
        raise BadSetting("env", f"there is no file {path}") from None
    except OSError as error:
        raise BadSetting("env", f"cannot read {path}: {error.strerror}") from None
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        raise BadSetting("env", f"{path}{line} is not valid Python: {error.msg}") from None
    except (ValueError, RecursionError):
        raise BadSetting("env", f"{path} is not a Python text file") from None


def scan_file(path: Path) -> FileScan:
    """List the public environments that a file defines, and find its calls of `learn()`."""
    tree = parse_file(path)
    on_import = list(_nodes_run_on_import(tree.body))
    classes = {node.name: node for node in on_import if isinstance(node, ast.ClassDef)}
    functions = {node.name: node for node in on_import if isinstance(node, Function)}
    envs = {name: node for name, node in classes.items() if _is_env(node, classes)}
    bases = {ast.unparse(base) for node in envs.values() for base in node.bases}
    candidates = [
        *(
            Candidate(name, "class", _constructor_parameters(node, classes), name in bases)
            for name, node in envs.items()
        ),
        *(Candidate(name, "factory", _parameters(node)) for name, node in functions.items() if _is_factory(node, envs)),
        *_registrations(on_import, envs, classes),
    ]
    calls = (node for node in on_import if isinstance(node, ast.Call))
    line = next((call.lineno for call in calls if _reaches_learn(call, functions, set())), None)
    trains = any(_called_name(node) == "learn" for node in ast.walk(tree))
    return FileScan(tuple(each for each in candidates if not each.name.startswith("_")), line, trains)


def trains_on_import_error(path: Path, line: int) -> BadSetting:
    """Return the error for a file that calls `learn()` when it is imported."""
    return BadSetting(
        "env",
        f"{path.name} starts training when it is imported (line {line}). To watch it as it is, use: reins run {path}. "
        'To train its environment with other settings, put the training under `if __name__ == "__main__":`',
    )


def _nodes_run_on_import(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Walk the nodes that run on import, skipping function bodies, class bodies and `__main__` blocks."""
    for node in nodes:
        yield node
        if isinstance(node, ast.If) and re.fullmatch(
            r"__name__ == '__main__'|'__main__' == __name__", _first_condition(node)
        ):
            yield from _nodes_run_on_import(node.orelse)
        elif not isinstance(node, Function | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda):
            yield from _nodes_run_on_import(ast.iter_child_nodes(node))


def _first_condition(node: ast.If) -> str:
    return ast.unparse(node.test).partition(" and ")[0]


def _called_name(node: ast.AST | None) -> str:
    if not isinstance(node, ast.Call):
        return ""
    return getattr(node.func, "attr", None) or getattr(node.func, "id", "")


def _reaches_learn(call: ast.Call, functions: dict[str, Function], seen: set[str]) -> bool:
    name = _called_name(call)
    if isinstance(call.func, ast.Attribute):
        return name == "learn"
    if name in seen or name not in functions:
        return False
    seen.add(name)
    calls = (node for node in ast.walk(functions[name]) if isinstance(node, ast.Call))
    return any(_reaches_learn(each, functions, seen) for each in calls)


def _class_and_bases(node: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> Iterator[ast.ClassDef]:
    """Yield a class, then those of its base classes that the same file defines."""
    yield node
    for base in map(ast.unparse, node.bases):
        if base in classes and classes[base].lineno < node.lineno:
            yield from _class_and_bases(classes[base], classes)


def _methods(node: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> dict[str, Function]:
    ancestors = reversed(list(_class_and_bases(node, classes)))
    return {each.name: each for ancestor in ancestors for each in ancestor.body if isinstance(each, Function)}


def _is_env(node: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> bool:
    bases = " ".join(ast.unparse(base) for each in _class_and_bases(node, classes) for base in each.bases)
    if "Wrapper" in bases:  # a wrapper counts only if it makes the environment that it wraps
        return "__init__" in _methods(node, classes) and "env" not in {
            p.name for p in _constructor_parameters(node, classes)
        }
    is_plain_env = {"step", "reset"} <= _methods(node, classes).keys() and "action_space" in ast.unparse(node)
    return "VecEnv" not in bases and (bool(_ENV_BASE.search(bases)) or is_plain_env)


def _is_factory(node: Function, envs: dict[str, ast.ClassDef]) -> bool:
    calls = {_called_name(each) for each in ast.walk(node)}
    returns = any(isinstance(each, ast.Return) and each.value for each in ast.walk(node))
    makes = calls & {*envs, "make"} or _FACTORY_NAME.search(node.name)
    return bool(returns and makes) and not calls & {"learn", "step", "make_vec_env", "DummyVecEnv", "SubprocVecEnv"}


def _constructor_parameters(node: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> tuple[Parameter, ...]:
    constructor = _methods(node, classes).get("__init__")
    return _parameters(constructor)[1:] if constructor else ()


def _parameters(function: Function) -> tuple[Parameter, ...]:
    given = function.args
    positional = [*given.posonlyargs, *given.args]
    defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults, *given.kw_defaults]
    return tuple(
        Parameter(
            each.arg, ast.unparse(default) if default else None, ast.unparse(each.annotation) if each.annotation else ""
        )
        for each, default in zip([*positional, *given.kwonlyargs], defaults, strict=True)
    )


def _registrations(
    nodes: list[ast.AST], envs: dict[str, ast.ClassDef], classes: dict[str, ast.ClassDef]
) -> Iterator[Candidate]:
    for call in nodes:
        if isinstance(call, ast.Call) and _called_name(call) == "register":
            arguments = dict(zip(("id", "entry_point"), call.args, strict=False))
            arguments |= {each.arg: each.value for each in call.keywords if each.arg}
            if isinstance(name := getattr(arguments.get("id"), "value", None), str):
                target = re.findall(r"\w+", ast.unparse(arguments.get("entry_point", call)))[-1]
                own = _constructor_parameters(envs[target], classes) if target in envs else ()
                # The registration may supply the arguments that the constructor requires.
                optional = (Parameter(each.name, each.default or "as registered", each.annotation) for each in own)
                yield Candidate(name, "registration", tuple(optional))


def project_root(file: Path) -> Path:
    """Return the folder that `file` most likely expects to be run from.

    The default is the nearest folder with a project marker, such as `pyproject.toml`, or else the package root or the
    file's own folder. Another parent folder wins if it holds more of the paths and modules that `file` mentions.
    """
    nearest = package_root(file) or file.parent
    folders = []
    for folder in file.parents:
        if folder == Path.home() or folder == folder.parent:
            break
        folders.append(folder)
        if nearest.is_relative_to(folder) and any((folder / marker).exists() for marker in _PROJECT_MARKERS):
            nearest = folder
            break
    mentioned = set(_mentioned_paths(file))
    return max([nearest, *folders], key=lambda folder: sum(_exists(folder / each) for each in mentioned))


def refuse_notebook(name: str) -> None:
    """Raise `BadInput` if a script's path or an environment's name is that of a Jupyter notebook."""
    if found := re.fullmatch(r"(.*\.ipynb)(:\w+)?", name, re.IGNORECASE):
        raise BadInput(
            f"{Path(found[1]).name} is a notebook, which Reins cannot run or import. To watch it train, write in it:\n"
            "    from sb3_reins import ReinsCallback\n"
            "    model.learn(..., callback=ReinsCallback())\n"
            "To check or train its environment from here, move that into a .py file"
        )


def package_root(file: Path) -> Path | None:
    """Return the folder above the outermost package that holds `file`, or None if it is in no package."""
    root = next((folder for folder in file.parents if not (folder / "__init__.py").is_file()), file.parent)
    # Relative imports also work in a folder that has no `__init__.py`.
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
