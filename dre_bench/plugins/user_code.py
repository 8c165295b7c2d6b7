"""Finding what a user's file depends on. Its source is read, so that imports inside functions count too."""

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
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from dre_bench.plugins.digests import file_digest

_MAKERS = {"make_method", "tuned"}


class Dependencies(NamedTuple):
    files: dict[str, str]  # the user's own modules, and data files beside them: name -> digest
    built_ins: set[str]  # imported modules of dre_bench.methods
    texts: set[str]  # strings that may name a method
    makes_methods: bool


class _Scan(NamedTuple):
    imports: list[str]
    texts: list[str]
    names: set[str]


def dependencies(path: Path, source: bytes, package: str = "") -> Dependencies:
    """Return what a file depends on, following its imports through the user's own modules."""
    files: dict[str, str] = {}
    built_ins: set[str] = set()
    texts: set[str] = set()
    makes_methods = False
    pending = [(path, source, package)]
    while pending:
        path, source, package = pending.pop()
        scan = _scan(source, package)
        if scan.names & _MAKERS:
            makes_methods = True
            texts.update(scan.texts)
        for text in scan.texts if "__file__" in scan.names else ():
            if _is_file(beside := path.parent / text):
                files[f"./{text}"] = file_digest(beside)
        built_ins.update(name for name in scan.imports if name.startswith("dre_bench.methods."))
        for name, origin in chain.from_iterable(map(_own_modules, scan.imports)):
            if name not in files and origin != path:
                files[name] = file_digest(origin)
                parent = name if origin.stem == "__init__" else name.rpartition(".")[0]
                pending += [(origin, origin.read_bytes(), parent)] if origin.suffix == ".py" else []
    return Dependencies(files, built_ins, texts, makes_methods)


def is_users_module(name: str) -> bool:
    """Whether a module is the user's own: not ours, not Python's, and not an installed package's."""
    package, file = name.partition(".")[0], getattr(sys.modules.get(name), "__file__", None)
    if package == "dre_bench" or (package in sys.stdlib_module_names and package != "__main__"):
        return False
    if file is None:  # a notebook, or a compiled part of a package
        return name == package or is_users_module(package)
    return not is_installed(Path(file))


@lru_cache(maxsize=4096)
def is_installed(path: Path) -> bool:
    """Whether a file is in Python's own folders, or an installer put it elsewhere, such as on PYTHONPATH."""
    if any(path.is_relative_to(folder) for folder in _library_folders()):
        return True
    return any(path.relative_to(folder).as_posix() in _installed_in(folder) for folder in path.parents)


@cache
def _installed_in(folder: Path) -> set[str]:
    """Return the files that installers have recorded in a folder. An editable install records no source file."""
    files: set[str] = set()
    with suppress(OSError):
        for record in folder.glob("*.dist-info/RECORD"):
            files.update(row[0] for row in csv.reader(record.read_text("utf-8", "replace").splitlines()) if row)
    return files


@cache
def _library_folders() -> set[str]:
    return {*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")}


@lru_cache(maxsize=1024)
def _scan(source: bytes, package: str) -> _Scan:
    scan = _Scan([], [], set())
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # importing it will say so
        return scan
    for node in nodes:
        match node:
            case ast.Import():
                scan.imports.extend(alias.name for alias in node.names)
            case ast.ImportFrom() if node.level <= (package.count(".") + 1 if package else 0):
                base = resolve_name("." * node.level + (node.module or ""), package)
                scan.imports.extend(f"{base}.{alias.name}" for alias in node.names)
                scan.names.update(alias.name for alias in node.names)
            case ast.Constant(value=str(text)) if len(text) < 256:
                scan.texts.append(text)
            case ast.Name(id=name) | ast.Attribute(attr=name):
                scan.names.add(name)
    return scan


def _own_modules(dotted: str) -> Iterator[tuple[str, Path]]:
    """Yield the name and file of each of the user's modules that importing this name would run."""
    name, *inner = dotted.split(".")
    if name in ("dre_bench", "__main__") or name in sys.stdlib_module_names:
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
        name, folders = f"{name}.{inner[0]}", list(spec.submodule_search_locations)
        spec = PathFinder.find_spec(inner.pop(0), folders)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # most strings are no file name
        return False
