"""What Python source does, apart from its comments, docstrings and layout."""

import ast
import linecache
from typing import Any


def outline_of(source: bytes) -> bytes:
    """Return a text that is equal for two files if their code is. Source that does not parse is returned as it is."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # importing it will say so
        return source
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ascii(_as_lists(tree)).encode()


def lambdas_on_line(filename: str, line: int) -> list[str]:
    """Return an outline of each lambda that starts on this line of a file."""
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return []
    lambdas = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda)]
    return [ascii(_as_lists(node)) for node in lambdas if node.lineno == line]


def _as_lists(node: Any) -> Any:
    """Return a syntax tree as nested lists. Unlike the text of ``ast.unparse``, they are equal in every Python."""
    match node:
        case ast.Constant():
            return ascii(node.value)
        case ast.JoinedStr():
            # Some versions put empty strings among an f-string's parts.
            parts = [part for part in node.values if getattr(part, "value", None) != ""]
            return ["f", *map(_as_lists, parts)]
        case ast.AST():
            # Later versions add fields, which are empty in code that earlier ones can read.
            fields = [(name, _as_lists(value)) for name, value in ast.iter_fields(node) if value]
            return [type(node).__name__, *fields]
        case list():
            return list(map(_as_lists, node))
    return node
