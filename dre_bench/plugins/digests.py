"""Hashes that remember their inputs, so that a key can be traced back to the user's files."""

import ast
import hashlib
import json
import linecache
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple


class Source(NamedTuple):
    """One of the user's files."""

    path: Path
    meaning: str  # a hash of what it does
    exact: str  # of its bytes


class Digest(str):
    """A hash, with what was hashed. It pickles as a plain string."""

    made_of: Any  # a Source, or plain JSON that may hold further digests

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


class Unseeded(Digest):
    """A digest that counts in keys but not in seeds, which were fixed before it was introduced."""

    @classmethod
    def of(cls, plain: Any) -> "Unseeded":
        found = cls(plain_digest(plain))
        found.made_of = plain
        return found


def by_bytes(value: Any) -> Any:
    """Recompute a digest in the form that seeds are derived from, which must never change.

    In that form a file counts by its exact bytes, and ``Unseeded`` parts are left out.
    """
    match value:
        case Digest(made_of=Source(exact=exact)):
            return exact
        case Digest():
            return str(plain_digest(by_bytes(value.made_of)))
        case list():
            return [by_bytes(item) for item in value if not isinstance(item, Unseeded)]
        case dict():
            return {name: by_bytes(item) for name, item in value.items()}
    return value


def plain_digest(plain: Any) -> Digest:
    found = Digest(hash_of(json.dumps(plain, sort_keys=True).encode()))
    found.made_of = plain
    return found


def hash_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def file_digest(path: Path) -> Digest:
    """Hash a Python file by its code, and any other file by its bytes."""
    if path.suffix == ".py":
        source = path.read_bytes()
        return source_digest(path, source, hash_of(source))
    with path.open("rb") as stream:
        found = Digest(hashlib.file_digest(stream, "sha256").hexdigest()[:32])
    found.made_of = Source(path.absolute(), str(found), str(found))
    return found


def source_digest(path: Path, source: bytes, exact: str, place: str = "") -> Digest:
    """Hash Python source, ignoring comments, docstrings and layout.

    ``place`` is appended to the hash. It is the file's path if the code uses ``__file__``, and empty otherwise.
    """
    found = Digest(_meaning(source) + place)
    found.made_of = Source(path.absolute(), _meaning(source), exact)
    return found


def sources_of(value: Any) -> Iterator[Source]:
    """Yield the user's files that went into a digest."""
    match value:
        case Source():
            yield value
        case Digest():
            yield from sources_of(value.made_of)
        case list() | dict():
            for item in value.values() if isinstance(value, dict) else value:
                yield from sources_of(item)


@lru_cache(maxsize=1024)
def _meaning(source: bytes) -> str:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # importing it will say so
        return hash_of(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return hash_of(ascii(_outline(tree)).encode())


def lambdas_on_line(filename: str, line: int) -> list[str]:
    """Return an outline of each lambda that starts on this line of a file."""
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(filename))))
    except (SyntaxError, ValueError):
        return []
    return [ascii(_outline(node)) for node in nodes if isinstance(node, ast.Lambda) and node.lineno == line]


def _outline(node: Any) -> Any:
    """Return a syntax tree as nested lists. Unlike the text of ``ast.unparse``, they are equal in every Python."""
    match node:
        case ast.Constant():
            return ascii(node.value)
        case ast.JoinedStr():  # some versions put empty strings among an f-string's parts
            return ["f", *(_outline(part) for part in node.values if getattr(part, "value", None) != "")]
        case ast.AST():  # later versions add fields, which are empty in code that earlier ones can read
            return [type(node).__name__, *((name, _outline(x)) for name, x in ast.iter_fields(node) if x)]
        case list():
            return list(map(_outline, node))
    return node
