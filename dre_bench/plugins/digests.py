"""Hashes that remember what they were made of, so that a key can be traced to the user's files."""

import ast
import hashlib
import json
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
    made_of: Any  # a Source, or plain JSON that may hold further digests

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def plain_digest(plain: Any) -> Digest:
    found = Digest(hash_of(json.dumps(plain, sort_keys=True).encode()))
    found.made_of = plain
    return found


def hash_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def file_digest(path: Path) -> Digest:
    if path.suffix == ".py":
        source = path.read_bytes()
        return source_digest(path, source, hash_of(source))
    with path.open("rb") as stream:
        found = Digest(hashlib.file_digest(stream, "sha256").hexdigest()[:32])
    found.made_of = Source(path.absolute(), str(found), str(found))
    return found


def source_digest(path: Path, source: bytes, exact: str, place: str = "") -> Digest:
    """Comments, docstrings and layout do not count. ``place`` does, for a file that knows where it lies."""
    found = Digest(_meaning(source) + place)
    found.made_of = Source(path.absolute(), _meaning(source), exact)
    return found


def sources_of(value: Any) -> Iterator[Source]:
    """The files behind a digest."""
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
    return hash_of(ast.unparse(tree).encode(errors="backslashreplace"))
