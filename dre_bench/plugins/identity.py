"""What makes two methods, datasets or metrics the same, so that stored results can be reused."""

import dataclasses
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from dre_bench.plugins import registry
from dre_bench.plugins.digests import Unseeded, file_digest, hash_of, plain_digest, source_digest
from dre_bench.plugins.estimator import Estimator
from dre_bench.plugins.parameters import as_spec, defaults
from dre_bench.plugins.sources import drop_in_source, fingerprint, is_found_by_name, place_of
from dre_bench.plugins.user_code import Dependencies, dependencies, is_installed
from dre_bench.plugins.variables import Code, Variable, reach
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
    if dataclasses.is_dataclass(value):
        return object_identity(value)
    # A pickle only names the code that it holds, such as a bound method's class or a cached function.
    reached, variables = reach(value)
    return [code_identity(type(value)), fingerprint(value), *[_reach_digest(reached, variables)] * bool(reached)]


def object_identity(instance: Any) -> Any:
    """Describe an object by its class's code, its attributes and the methods that it is built of."""
    if not hasattr(instance, "__dict__"):
        return [code_identity(type(instance)), fingerprint(instance)]
    state = canonical(keyed(type(instance), vars(instance)))
    return [code_identity(type(instance), declared="revision" in vars(instance)), state, *parts_identity(instance)]


def keyed(cls: type, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters that count in keys and seeds: all but the ``later`` fields that have their old value."""
    old = _old_values(cls)
    return {name: value for name, value in params.items() if name not in old or canonical(value) != old[name]}


def parts_identity(method: Any, outer: tuple[type, ...] = ()) -> list[Any]:
    """Describe the methods that a method is built of, so that a change to one of them changes its key.

    A built-in part with no revision and no changed ``later`` field adds nothing. ``outer`` holds the classes that are
    being described already, which guards against cycles.
    """
    outer = (*outer, _class_of(method))
    marks = []
    for part in _parts(method) if hasattr(method, "fit") else ():
        if (owner := _class_of(part)) not in outer:
            own = defaults(owner) if part is owner else getattr(part, "__dict__", {})
            changed = [[name, canonical(x)] for name, x in keyed(owner, own).items() if name in _old_values(owner)]
            marks += [*code_identity(owner)[1:], *changed, *parts_identity(part, outer)]
    return marks


def _parts(method: Any) -> Iterator[Any]:
    """Yield the methods that a method declares in ``parts`` or holds, and those that its code imports or names."""
    held = [*getattr(method, "__dict__", {}).values()] if not isinstance(method, type) else []
    declared = getattr(method, "parts", ())
    declared = declared if isinstance(declared, list | tuple) else ()
    named = {x for x in declared if isinstance(x, str)}
    for found in filter(None, map(_dependencies, _class_of(method).__mro__)):
        named |= found.texts | {name.split(".")[2] for name in found.built_ins}
        named |= {x for x in held if isinstance(x, str) and found.makes_methods}
    yield from (x._method for x in (*declared, *held) if isinstance(x, Estimator))
    yield from (x for x in declared if hasattr(x, "fit") and not isinstance(x, Estimator))
    known = registry.origins("method") if named else {}
    for text in sorted(named):
        with suppress(InputError):  # most strings name no method
            if (name := as_spec(text).target) in known or name.endswith(".py"):
                yield registry.find("method", name)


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
    for owner in getattr(code, "__mro__", [code]):
        if (revision := vars(owner).get("revision")) is not None:
            parts.append(str(revision))
            declared = True  # which vouches for the base classes too
        if is_built_in(owner):
            continue
        file = _file_digest(owner)
        # A closure's behaviour depends on values that its file does not show.
        if not declared and (file is None or "<" in owner.__qualname__):
            file = uuid.uuid4().hex
        parts.append(file)
        if (found := _dependencies(owner)) and found.files:
            parts.append(digest(found.files))
    if not all(map(is_built_in, getattr(code, "__mro__", [code]))):
        parts.append(_reach_digest(*reach(code)))
    return parts


def _reach_digest(reached: list[Code], variables: list[Variable]) -> Unseeded:
    """Hash the files of the user's code that was reached, and the values of the variables that it reads."""
    values = sorted([x.reader.__qualname__, x.name, x.fingerprint] for x in variables)
    return Unseeded.of([_PLUG_IN_REVISION, sorted(set(filter(None, map(_file_digest, reached)))), values])


def is_built_in(code: Any) -> bool:
    """Whether a class or function belongs to this package or to Python's standard library."""
    package = code.__module__.partition(".")[0]
    return bool(package == "dre_bench" or (package in sys.stdlib_module_names and package != "__main__"))


def _module_file(code: Any) -> Path | None:
    path = Path(getattr(sys.modules.get(code.__module__), "__file__", None) or "")
    return path if path.is_file() else None


def _file_digest(code: Any) -> str | None:
    if drop_in := drop_in_source(code.__module__):
        name, source = drop_in
        return source_digest(Path(name), source, code.__module__, place_of(name, source))
    if (path := _module_file(code)) is None:
        return None
    return hash_of(path.read_bytes()) if is_installed(path) else file_digest(path)


def _dependencies(code: Any) -> Dependencies | None:
    if drop_in := drop_in_source(code.__module__):
        return dependencies(Path(drop_in[0]), drop_in[1])
    if is_built_in(code) or (path := _module_file(code)) is None or is_installed(path):
        return None
    return dependencies(path, path.read_bytes(), sys.modules[code.__module__].__package__ or "")
