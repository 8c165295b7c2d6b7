"""What makes two methods, datasets or metrics the same, so that stored results can be reused."""

import dataclasses
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from logging import Logger, LoggerAdapter
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from dre_bench.plugins import registry
from dre_bench.plugins.digests import Digest, hash_of, module_digest, plain_digest, source_digest
from dre_bench.plugins.estimator import Estimator
from dre_bench.plugins.fingerprints import exact_fingerprint, fingerprint
from dre_bench.plugins.packing import note_modules
from dre_bench.plugins.parameters import as_spec, defaults
from dre_bench.plugins.sources import drop_in_source, is_found_by_name
from dre_bench.plugins.user_code import Imports, imports_of, is_built_in, is_installed
from dre_bench.plugins.variables import Reach, reach
from dre_bench.protocol import InputError

# Raised when the harness changes what it hands to any plug-in, or what ``make_dataset`` gives to one.
_PLUG_IN_REVISION = 1


def digest(value: Any) -> str:
    """Return a hash of a value that changes whenever its behaviour might."""
    return plain_digest(canonical(value))


def canonical(value: Any) -> Any:
    """Describe a value as plain JSON that changes whenever its behaviour might."""
    match value:
        case np.generic():
            return canonical(value.item())
        case None | bool() | int() | float() | str():
            return value
        case list() | tuple():
            return [canonical(item) for item in value]
        case set() | frozenset():
            return sorted(map(digest, value))
        case Mapping():
            return {str(key): canonical(item) for key, item in value.items()}
        case np.ndarray() if value.dtype.kind != "O":
            return [str(value.dtype), value.shape, hash_of(value.tobytes())]
        case partial():
            return canonical([value.func, value.args, value.keywords])
        case type() | FunctionType():
            return code_identity(value)
    return object_identity(value) if dataclasses.is_dataclass(value) else _pickle_identity(value)


def _pickle_identity(value: Any) -> list[Any]:
    """Describe a value by its class and its pickle, and by the code that the pickle only names."""
    reached = reach(value)
    exact = exact_fingerprint(value)
    # Only a whole pickle shows what a local class or function encloses.
    is_plain = all("<" not in code.__qualname__ for code in reached.code)
    is_users = bool(reached.code) or isinstance(value, Logger | LoggerAdapter)
    content = Digest(fingerprint(value) if is_users and is_plain else exact)
    content.in_seeds = exact
    parts = [code_identity(type(value)), content]
    if reached.code:
        parts.append(_reach_digest(reached, {code.__module__ for code in reached.code}))
    return parts


def object_identity(instance: Any) -> Any:
    """Describe an object by its class's code, its attributes and the methods that it is built of."""
    cls = type(instance)
    if not hasattr(instance, "__dict__"):
        return _pickle_identity(instance)
    code = code_identity(cls, declared="revision" in vars(instance))
    state = canonical(keyed(cls, vars(instance)))
    return [code, state, *parts_identity(instance)]


def keyed(cls: type, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters that count in keys and seeds: all but the ``later`` fields that have their old value."""
    old = _old_values(cls)
    return {name: value for name, value in params.items() if name not in old or canonical(value) != old[name]}


def name_digest(name: str) -> str:
    """Hash the method that a name stands for now. A name that stands for none has the empty digest."""
    try:
        method = registry.find("method", name)
    except InputError:
        return ""
    return str(digest([method, _later_settings(method), parts_identity(method)]))


def parts_identity(method: Any, outer: tuple[type, ...] = ()) -> list[Any]:
    """Describe the methods that a method is built of, so that a change to one of them changes its key.

    A built-in part with no revision and no changed ``later`` field adds nothing. ``outer`` holds the classes that are
    being described already, which guards against cycles.
    """
    if not hasattr(method, "fit"):
        return []
    outer = (*outer, _class_of(method))
    marks = []
    for part in _parts(method):
        if _class_of(part) not in outer:
            _name, *code = code_identity(_class_of(part))
            marks += [*code, *_later_settings(part), *parts_identity(part, outer)]
    return marks


def _parts(method: Any) -> Iterator[Any]:
    """Yield the methods that a method declares in ``parts`` or holds, and the built-ins that its code imports."""
    held = [] if isinstance(method, type) else list(getattr(method, "__dict__", {}).values())
    declared = getattr(method, "parts", ())
    if not isinstance(declared, list | tuple):
        declared = ()
    yield from (x._method for x in (*declared, *held) if isinstance(x, Estimator))
    yield from (x for x in declared if hasattr(x, "fit") and not isinstance(x, Estimator))
    names = {x for x in declared if isinstance(x, str)}
    for owner in _class_of(method).__mro__:
        imported = _imports(owner).built_in_methods & set(registry.built_in_names("method"))
        names.update(map(registry.BuiltIn, imported))
    for text in sorted(names):
        with suppress(InputError):  # a plug-in may use `parts` for something else
            yield registry.find("method", as_spec(text).target)


def _later_settings(method: Any) -> list[Any]:
    """Return the name and value of each ``later`` field of a class or object that is not at its old value."""
    cls = _class_of(method)
    settings = defaults(cls) if method is cls else getattr(method, "__dict__", {})
    later = _old_values(cls)
    return [[name, canonical(value)] for name, value in keyed(cls, settings).items() if name in later]


def _class_of(value: Any) -> type:
    return value if isinstance(value, type) else type(value)


def _old_values(cls: type) -> dict[str, Any]:
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return {field.name: canonical(field.metadata["old"]) for field in fields if "old" in field.metadata}


def code_identity(code: Any, *, declared: bool = False) -> list[Any]:
    """Describe a class or function: a built-in by its ``revision``, and other code also by its files and variables.

    Code with neither a file nor a revision cannot be recognised again, so it gets a new identity every time.
    ``declared`` says that an instance has declared a revision on the code's behalf.
    """
    if isinstance(code, FunctionType) and "__wrapped__" in vars(code) and not is_found_by_name(code):
        # functools.wraps gave it another function's name and module. A copy takes its own from its code.
        own = FunctionType(code.__code__, code.__globals__, closure=code.__closure__)
        return [*code_identity(own), canonical(vars(code)["__wrapped__"]), getattr(code, "revision", None)]
    parts: list[Any] = [code.__qualname__]
    plug_ins = set()
    for owner in getattr(code, "__mro__", [code]):
        if (revision := vars(owner).get("revision")) is not None:
            parts.append(str(revision))
            declared = True  # which vouches for the base classes too
        if not is_built_in(owner):
            parts += _files_identity(owner, declared)
            plug_ins.add(owner.__module__)
    if plug_ins:
        parts.append(_reach_digest(reach(code), plug_ins))
    return parts


def _files_identity(code: Any, declared: bool) -> list[Any]:
    """Describe the file of a class or function, and the user's modules that it imports."""
    file = _file_digest(code)
    is_closure = "<" in code.__qualname__  # whose behaviour depends on values that its file does not show
    if not declared and (file is None or is_closure):
        file = uuid.uuid4().hex
    modules = {name: module_digest(path) for name, path in _imports(code).own_modules.items()}
    return [file, digest(modules)] if modules else [file]


def _reach_digest(reached: Reach, plug_ins: set[str]) -> Digest:
    """Hash the files of the user's code that was reached, and the values of the variables that it reads."""
    note_modules(reached.variables)
    files = sorted(set(filter(None, map(_file_digest, reached.code))))
    values = sorted([x.reader.__qualname__, x.name, x.fingerprint] for x in reached.variables)
    found = plain_digest([_PLUG_IN_REVISION, files, values])
    found.plug_ins = frozenset(plug_ins)
    return found


def _module_file(code: Any) -> Path | None:
    path = Path(getattr(sys.modules.get(code.__module__), "__file__", None) or "")
    return path if path.is_file() else None


def _file_digest(code: Any) -> str | None:
    if drop_in := drop_in_source(code.__module__):
        name, source = drop_in
        return source_digest(Path(name), source, in_seeds=code.__module__)
    if (path := _module_file(code)) is None:
        return None
    return hash_of(path.read_bytes()) if is_installed(path) else module_digest(path)


def _imports(code: Any) -> Imports:
    if drop_in := drop_in_source(code.__module__):
        name, source = drop_in
        return imports_of(Path(name), source)
    if is_built_in(code) or (path := _module_file(code)) is None or is_installed(path):
        return Imports({}, set())
    return imports_of(path, path.read_bytes(), sys.modules[code.__module__].__package__ or "")
