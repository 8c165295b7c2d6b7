"""Finding code by its name: a built-in, an entry point, or a file in ./methods, ./datasets or ./networks."""

import difflib
import inspect
import logging
import pkgutil
import sys
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from dre_bench.introspection import signature_of
from dre_bench.plugins.reads import METHOD_EVENT
from dre_bench.plugins.sources import import_failure, load_file
from dre_bench.protocol import FLOOR, TRUTH, InputError

Kind = Literal["method", "dataset", "network", "suite"]
VERBS = {"method": ("fit",), "dataset": ("draw", "load")}
BUILT_IN = "built-in"
ALWAYS_BUILT_IN = (FLOOR, TRUTH)  # every score is measured against these two
_log = logging.getLogger(__name__)


class BuiltIn(str):
    """A name in a built-in suite or a default. It always means the built-in, even if a plug-in has the same name."""


def built_in_names(kind: Kind) -> list[str]:
    """Return the names of the built-ins of one kind."""
    if kind == "suite":
        return [name.replace("_", "-") for name in _modules(kind)]
    return list(_modules(kind))


@cache
def _modules(kind: Kind) -> list[str]:
    folder = Path(__file__).parents[1] / f"{kind}s"
    modules = pkgutil.iter_modules([str(folder)])
    return [module.name for module in modules if not module.ispkg]


def built_in_module(kind: Kind, name: str) -> ModuleType:
    """Import the module that defines a built-in."""
    if (kind, name) == ("method", TRUTH):
        return import_module("dre_bench.plugins.truth")
    return import_module(f"dre_bench.{kind}s.{name.replace('-', '_')}")


def origins(kind: Kind) -> dict[str, str]:
    """Return every known name and where it comes from, without importing anything. A plug-in beats a built-in."""
    known = dict.fromkeys(built_in_names(kind), BUILT_IN)
    known |= {name: str(path) for name, path in _drop_ins(kind).items()}
    known |= {name: point.value for name, point in _entry_points(kind).items()}
    if kind == "method":
        known |= dict.fromkeys(ALWAYS_BUILT_IN, BUILT_IN)
    return known


def find(kind: Kind, name: str) -> Any:
    """Return the class or function that a name, or the path of a .py file, stands for."""
    if kind == "method" and not isinstance(name, BuiltIn):
        sys.audit(METHOD_EVENT, name)
    if name.endswith(".py"):
        return _only_member(kind, load_file(Path(name)))
    if isinstance(name, BuiltIn):
        return _only_member(kind, built_in_module(kind, name))
    known = origins(kind)
    if name not in known:
        raise unknown(kind, name, known)
    path = _drop_ins(kind).get(name)
    if path and known[name] != str(path):
        _note_once(f"{path} is not used, because the name {name!r} is taken ({known[name]}). Rename it.")
    if known[name] == BUILT_IN:
        return _only_member(kind, built_in_module(kind, name))
    if name in built_in_names(kind):
        _note_once(f"{name} means your {known[name]}, not the built-in {kind} of that name.")
    if path and known[name] == str(path):
        return _only_member(kind, load_file(path))
    try:
        return _entry_points(kind)[name].load()
    except (Exception, SystemExit) as error:
        raise import_failure(known[name], error) from None


def unknown(what: str, name: object, choices: Iterable[str]) -> InputError:
    """Return the error for an unknown name, which lists the choices and suggests the closest."""
    names = sorted(set(choices))
    close = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Known: {', '.join(names) or 'none'}.")


@cache
def _note_once(text: str) -> None:
    _log.warning("%s", text)


def _only_member(kind: Kind, module: ModuleType) -> Any:
    return _only_network(module) if kind == "network" else _only_class(kind, module)


def _only_network(module: ModuleType) -> Any:
    """Return the one network that a module defines. A function is preferred to a class, which it may use."""
    for is_kind in (inspect.isfunction, inspect.isclass):
        found = set(filter(_takes_two, _public_members(module, is_kind)))
        candidates = set(filter(_takes_inputs_and_outputs, found)) or found
        if len(candidates) == 1:
            return candidates.pop()
        if found:
            break
    raise InputError(
        f"{module.__file__} must define exactly one function of (inputs, outputs) that returns a torch module. "
        "Names that start with _ do not count."
    )


def _public_members(module: ModuleType, is_kind: Callable[[Any], bool]) -> list[Any]:
    """Return the functions or classes that a module itself defines, under names that do not start with _."""
    members = inspect.getmembers(module, is_kind)
    return [member for name, member in members if member.__module__ == module.__name__ and not name.startswith("_")]


def _takes_inputs_and_outputs(function: Any) -> bool:
    names = list(signature_of(function).parameters)
    return names[:2] == ["inputs", "outputs"]


def _takes_two(function: Any) -> bool:
    try:
        signature_of(function).bind(1, 1)
    except (TypeError, ValueError):
        return False
    return True


def _only_class(kind: Kind, module: ModuleType) -> type:
    defined: list[type] = _public_members(module, inspect.isclass)
    classes = {cls for cls in defined if any(hasattr(cls, verb) for verb in VERBS[kind])}
    if len(classes) != 1:
        raise InputError(
            f"{module.__file__} must define exactly one class with `{VERBS[kind][0]}`, and it has {len(classes)}. "
            "Classes whose names start with _ do not count."
        )
    return classes.pop()


def _drop_ins(kind: Kind) -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(f"{kind}s").glob("[!_.]*.py"))}


@cache
def _entry_points(kind: Kind) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=f"dre_bench.{kind}s")}
