"""Reduce a source file to the code that can affect an environment, so that two versions of it can be compared."""

import ast
from collections.abc import Collection
from functools import lru_cache

_CHANGING_METHODS = ("update", "append", "extend", "insert", "add", "pop", "remove", "setdefault", "fill")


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
    for each in needed:
        if isinstance(each, ast.Import | ast.ImportFrom):  # the same line may also import the algorithm
            each.names = [alias for alias in each.names if _imported_as(alias) in wanted]
    return [each for each in outer if each in needed]


def _imported_as(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _defined_by(node: ast.AST) -> set[str]:
    """Return the names that a statement binds, or whose values it changes in place."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {_imported_as(node)}
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return _names_in(node)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and isinstance(node.value.func, ast.Attribute):
        return _names_in(node.value.func) if node.value.func.attr in _CHANGING_METHODS else set()
    return {name for child in ast.iter_child_nodes(node) for name in _defined_by(child)}


def _used_by(node: ast.AST) -> set[str]:
    """Return the names that a statement reads, without each function's own variables and parameters."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    used = {name for child in ast.iter_child_nodes(node) for name in _used_by(child)}
    if not isinstance(node, ast.FunctionDef | ast.Lambda | ast.ListComp | ast.GeneratorExp | ast.DictComp):
        return used
    nodes = list(ast.walk(node))
    own = {each.arg for each in nodes if isinstance(each, ast.arg)}
    own |= {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    own -= {name for each in nodes if isinstance(each, ast.Global) for name in each.names}
    in_defaults = _used_by(node.args) if isinstance(node, ast.FunctionDef | ast.Lambda) else set()
    return used - own | in_defaults


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _is_bare_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"
