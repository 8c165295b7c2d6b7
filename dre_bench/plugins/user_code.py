"""Telling the user's code from installed code, and finding what it imports."""

import ast
import csv
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any, NamedTuple


class Imports(NamedTuple):
    """What a file imports, directly or through the user's other modules."""

    own_modules: dict[str, Path]  # by name
    built_in_methods: set[str]


def is_built_in(code: Any) -> bool:
    """Whether a class or function belongs to this package or to Python's standard library."""
    return _is_built_in_module(code.__module__)


def is_users_module(name: str) -> bool:
    """Whether a module is the user's own: not ours, not Python's, and not an installed package's."""
    if _is_built_in_module(name):
        return False
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is not None:
        return not is_installed(Path(file))
    # A notebook has no file, and nor has a compiled part of a package.
    package = name.partition(".")[0]
    return name == package or is_users_module(package)


@lru_cache(maxsize=4096)
def is_installed(path: Path) -> bool:
    """Whether a file is in Python's own folders, or an installer put it elsewhere, such as on PYTHONPATH."""
    if any(path.is_relative_to(folder) for folder in _library_folders()):
        return True
    return any(path.relative_to(folder).as_posix() in _installed_in(folder) for folder in path.parents)


def imports_of(path: Path, source: bytes, package: str = "") -> Imports:
    """Follow a file's imports. Its source is read and not run, so imports inside functions count too."""
    found = Imports({}, set())
    pending = [(path, source, package)]
    while pending:
        path, source, package = pending.pop()
        for dotted in _imported_names(source, package):
            if dotted.startswith("dre_bench.methods."):
                found.built_in_methods.add(dotted.split(".")[2])
            for name, origin in _own_modules(dotted):
                if name in found.own_modules or origin == path:
                    continue
                found.own_modules[name] = origin
                if origin.suffix == ".py":
                    parent = name if origin.stem == "__init__" else name.rpartition(".")[0]
                    pending.append((origin, origin.read_bytes(), parent))
    return found


def _is_built_in_module(name: str) -> bool:
    package = name.partition(".")[0]
    return package == "dre_bench" or (package in sys.stdlib_module_names and package != "__main__")


@cache
def _installed_in(folder: Path) -> set[str]:
    """Return the files that installers have recorded in a folder. An editable install records no source file."""
    files: set[str] = set()
    with suppress(OSError):
        for record in folder.glob("*.dist-info/RECORD"):
            lines = record.read_text("utf-8", "replace").splitlines()
            files.update(row[0] for row in csv.reader(lines) if row)
    return files


@cache
def _library_folders() -> set[str]:
    return {*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")}


@lru_cache(maxsize=1024)
def _imported_names(source: bytes, package: str) -> list[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # importing it will say so
        return []
    depth = len(package.split(".")) if package else 0
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= depth:
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{base}.{alias.name}" for alias in node.names]
    return names


def _own_modules(dotted: str) -> Iterator[tuple[str, Path]]:
    """Yield the name and file of each of the user's modules that importing this name would run."""
    name, *inner = dotted.split(".")
    if name == "__main__" or _is_built_in_module(name):
        return
    try:
        # The path comes first, since a module of this name from another folder may be loaded already.
        spec = PathFinder.find_spec(name) or find_spec(name)
    except ValueError:
        return
    while spec is not None:
        if spec.has_location and spec.origin:
            if is_installed(Path(spec.origin)):
                return
            yield name, Path(spec.origin)
        if not (inner and spec.submodule_search_locations):
            return
        submodule = inner.pop(0)
        name = f"{name}.{submodule}"
        spec = PathFinder.find_spec(submodule, list(spec.submodule_search_locations))
