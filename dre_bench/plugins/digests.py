"""Hashes that remember their inputs, so that a key can be traced back to the user's code."""

import hashlib
import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from dre_bench.plugins.outline import outline_of


class Source(NamedTuple):
    """One of the user's files."""

    path: Path
    meaning: str  # a hash of what it does


class Digest(str):
    """A hash, with what was hashed. It pickles as a plain string."""

    made_of: Any = None  # plain JSON, which may hold further digests
    source: Source | None = None  # the user's file that it is the hash of
    in_seeds: str | None = None  # what stands for it in a seed, where that is another hash
    plug_ins: frozenset[str] = frozenset()  # the modules whose variables it covers

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def hash_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def plain_digest(plain: Any) -> Digest:
    found = Digest(hash_of(json.dumps(plain, sort_keys=True).encode()))
    found.made_of = plain
    return found


def content_hash(path: Path) -> str:
    """Hash a Python file by its code, and any other file by its bytes."""
    if path.suffix == ".py":
        return _meaning(path.read_bytes())
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def module_digest(path: Path) -> Digest:
    """Hash the file of one of the user's modules, which may be a compiled one."""
    content = path.read_bytes()
    return source_digest(path, content, in_seeds=hash_of(content))


def source_digest(path: Path, source: bytes, in_seeds: str) -> Digest:
    """Hash Python source, ignoring comments, docstrings and layout."""
    path = path.absolute()
    meaning = _meaning(source)
    found = Digest(meaning + place_of(str(path), source))
    found.source = Source(path, meaning)
    found.in_seeds = in_seeds
    return found


def place_of(filename: str, source: bytes) -> str:
    """Return the file's name if its code uses ``__file__``, since copies of it may then behave differently."""
    return filename if b"__file__" in source else ""


def seed_form(value: Any) -> Any:
    """Recompute a digest in the form that seeds are derived from, which must never change.

    In that form a file counts by its exact bytes, and the variables of plug-ins are left out.
    """
    match value:
        case Digest(in_seeds=str(other)):
            return other
        case Digest():
            return str(plain_digest(seed_form(value.made_of)))
        case list():
            return [seed_form(item) for item in value if not (isinstance(item, Digest) and item.plug_ins)]
        case dict():
            return {name: seed_form(item) for name, item in value.items()}
    return value


def sources_of(value: Any) -> dict[str, str]:
    """Return the hash of each of the user's files that went into a digest, by path."""
    sources = [found.source for found in _digests_in(value) if found.source]
    return {str(source.path): source.meaning for source in sources}


def plug_ins_of(value: Any) -> frozenset[str]:
    """Return the modules of the code that went into a digest, other than this package's and Python's."""
    return frozenset(module for found in _digests_in(value) for module in found.plug_ins)


def _digests_in(value: Any) -> Iterator[Digest]:
    match value:
        case Digest():
            yield value
            yield from _digests_in(value.made_of)
        case dict():
            yield from _digests_in(list(value.values()))
        case list():
            for item in value:
                yield from _digests_in(item)


@lru_cache(maxsize=1024)
def _meaning(source: bytes) -> str:
    return hash_of(outline_of(source))
