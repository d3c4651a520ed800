"""Reduce a source file to the code that can affect an environment, so that two versions of it can be compared."""

import ast
from collections.abc import Collection
from functools import lru_cache


@lru_cache(maxsize=256)  # the seeds of a batch all have the same files
def meaning_of(source: bytes, classes: tuple[str, ...] = ()) -> str:
    """Return a file's code without comments, docstrings, layout and the block under `if __name__ == "__main__"`.

    With `classes`, return only those classes and the statements that they depend on. That suits a script, whose seed
    and hyperparameters are no part of its environment.
    """
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):  # it may be written for a newer Python
        return source.decode(errors="replace")
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not _is_bare_text(each)]
    statements = _needed_for(classes, tree) if classes else [each for each in tree.body if not _is_main_guard(each)]
    return "\n".join(map(ast.dump, statements))


def _needed_for(classes: Collection[str], tree: ast.Module) -> list[ast.stmt]:
    outer = [inner for each in tree.body for inner in (getattr(each, "body", []) if _is_main_guard(each) else [each])]
    wanted = set(classes)
    needed: list[ast.stmt] = []
    while new := [each for each in outer if each not in needed and not wanted.isdisjoint(_defined_by(each))]:
        needed += new
        wanted |= {name for each in new for name in _used_by(each)}
    return [each for each in outer if each in needed and not isinstance(each, ast.Import | ast.ImportFrom)]


def _defined_by(statement: ast.stmt) -> set[str]:
    """Return the names that a statement binds, or whose items or attributes it assigns."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    stores = (node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store))
    return {node.id for store in stores for node in ast.walk(store) if isinstance(node, ast.Name)}


def _used_by(statement: ast.stmt) -> set[str]:
    """Return the names that a statement reads, without a class's or a function's own variables and parameters."""
    nodes = list(ast.walk(statement))
    own = {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    own -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return {node.id for node in nodes if isinstance(node, ast.Name)} - own


def _is_bare_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"
