"""Loading users' Python files, and sending what they define to workers that lack the files."""

import io
import linecache
import pickle
import re
import sys
import traceback
from importlib.util import decode_source
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from dre_bench.introspection import reduce_annotations
from dre_bench.plugins.digests import hash_of, place_of
from dre_bench.protocol import InputError

MODULE_NAME = re.compile(rb"dre_bench_plugin_[0-9a-f]{20}")  # of a drop-in, whose exact source gives the digits
_LOADED: dict[str, tuple[str, bytes]] = {}  # module name -> file name and content


def load_file(path: Path) -> ModuleType:
    """Import a Python file as a module. Files with the same content share one module."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    uses_own_place = bool(place_of(str(path), source))
    filename = str(path.absolute() if uses_own_place else path)
    try:
        module = _load(filename, source)
    except (Exception, SystemExit) as error:
        raise import_failure(str(path), error) from None
    _LOADED[module.__name__] = filename, source  # a run names this file, and not an earlier copy of it
    return module


def import_failure(name: str, error: BaseException) -> InputError:
    """Return the error for a plug-in that failed to import, with a traceback of its own frames only."""
    trace = traceback.TracebackException.from_exception(error)
    ours = (str(Path(__file__).parent), "<frozen importlib")
    trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(ours)]
    return InputError(f"{name} failed to import:\n{''.join(trace.format()).rstrip()}")


def drop_in_source(module: str) -> tuple[str, bytes] | None:
    """Return the file name and content of a module that ``load_file`` loaded, or None for any other."""
    return _LOADED.get(module)


def pack(value: object) -> bytes:
    """Pickle a value for a worker, with the source of any drop-in file that it needs. The result is never stored."""
    return _dump(ForWorkers, value)


def portable(value: object) -> tuple[Any, ...]:
    """Return a ``__reduce__`` value that includes the source of any drop-in file, so that any process can load it."""
    return _restore, (type(value), _dump(_ForKeeping, vars(value)))


def _restore(cls: type, state: bytes) -> Any:
    value: Any = object.__new__(cls)
    vars(value).update(pickle.loads(state))
    return value


def _dump(pickler: type[Any], value: object) -> bytes:
    stream = io.BytesIO()
    pickler(stream).dump(value)
    return stream.getvalue()


def _by_source(value: Any) -> Any:
    if isinstance(value, type | FunctionType) and value.__module__ in _LOADED and is_found_by_name(value):
        return _member, (*_LOADED[value.__module__], value.__qualname__)
    return None


class ForWorkers(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles a drop-in's classes and functions with their file's source, and a script's by value."""

    def reducer_override(self, value: Any) -> Any:
        return _by_source(value) or reduce_annotations(value) or super().reducer_override(value)


class _ForKeeping(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return _by_source(value) or NotImplemented


def is_found_by_name(code: Any) -> bool:
    """Whether a class or function can be found by its module and qualified name, as pickle needs."""
    found: Any = sys.modules.get(code.__module__)
    for part in code.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is code


def _member(filename: str, source: bytes, qualified_name: str) -> Any:
    member: Any = _load(filename, source)
    for part in qualified_name.split("."):
        member = getattr(member, part)
    return member


def _load(filename: str, source: bytes) -> ModuleType:
    place = place_of(filename, source).encode()
    name = f"dre_bench_plugin_{hash_of(source + place)[:20]}"
    if name not in _LOADED:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = filename
        lines = decode_source(source).splitlines(keepends=True)
        linecache.cache[filename] = (len(source), None, lines, filename)
        exec(compile(source, filename, "exec", dont_inherit=True), vars(module))
        _LOADED[name] = filename, source
    return sys.modules[name]
