"""Sending a plug-in to a worker, with the variables that a script has set in the user's modules.

A worker imports those modules afresh, and would otherwise lack the settings.
"""

import pickle
import sys
import time
from contextlib import suppress
from typing import Any, NamedTuple

from dre_bench.plugins import reads
from dre_bench.plugins.fingerprints import fingerprint
from dre_bench.plugins.sources import drop_in_source, pack
from dre_bench.plugins.variables import Variable, reach
from dre_bench.protocol import InputError


class OutdatedModuleError(InputError):
    """The run's process holds a module as it was before an edit."""


class _Setting(NamedTuple):
    module: str
    place: str  # the variable's full name
    name: str
    packed: bytes  # its owner and its value
    fingerprint: str
    held_since: int  # a time by which the run's process had imported the module, in nanoseconds


_applied: dict[str, str] = {}  # by place, the fingerprint of the value that this process last gave to a variable
_first_seen: dict[str, tuple[object, int]] = {}  # by module: its spec, which a reload replaces, and the time


def pack_with_variables(value: Any) -> bytes:
    """Pickle a value for a worker, so that unpickling it also sets the variables that its code reads."""
    settings = []
    for variable in reach(value).variables:
        module = _imported_module_of(variable)
        if module is None:
            continue
        place = f"{module}.{getattr(variable.owner, '__qualname__', '')}.{variable.name}".replace("..", ".")
        with suppress(Exception):  # a lock or a connection cannot travel, and the import makes one anyway
            packed = pack((variable.owner, variable.value))
            settings.append(_Setting(module, place, variable.name, packed, variable.fingerprint, _seen_at(module)))
            _applied[place] = variable.fingerprint
    return pack(_WithSettings(settings, value))


def note_modules(variables: list[Variable]) -> None:
    """Remember that this process holds the variables' modules now, so that a later edit of one can be told."""
    for module in filter(None, map(_imported_module_of, variables)):
        _seen_at(module)


def _imported_module_of(variable: Variable) -> str | None:
    """Return the module that holds a variable, or None if it is a script or a drop-in, which travel whole."""
    owner = variable.owner
    module = owner.__module__ if isinstance(owner, type) else getattr(owner, "__name__", "__main__")
    return None if module == "__main__" or drop_in_source(module) else module


def _seen_at(module: str) -> int:
    spec = getattr(sys.modules.get(module), "__spec__", None)
    if module not in _first_seen or _first_seen[module][0] is not spec:
        _first_seen[module] = spec, time.time_ns()
    return _first_seen[module][1]


class _WithSettings(NamedTuple):
    settings: list[_Setting]
    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _apply, tuple(self)


def _apply(settings: list[_Setting], value: Any) -> Any:
    for setting in settings:
        if _applied.get(setting.place) == setting.fingerprint:
            continue  # once only, or a cache would be emptied before every task
        owner, held = pickle.loads(setting.packed)
        if fingerprint(getattr(owner, setting.name, None)) != setting.fingerprint:
            _require_no_edit(setting)
            setattr(owner, setting.name, held)
        _applied[setting.place] = setting.fingerprint
    return value


def _require_no_edit(setting: _Setting) -> None:
    """Refuse a value that may be left over from before an edit, since nothing tells it from one that a script set."""
    if edited := reads.modified_since(setting.held_since):
        raise OutdatedModuleError(
            f"{edited} has changed since this Python process imported {setting.module}, and {setting.place} has "
            f"another value here than a new import gives. Restart Python, or call importlib.reload({setting.module})."
        )
