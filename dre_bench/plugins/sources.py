"""Users' Python files: loading them, and carrying what they define to workers that lack the files."""

import hashlib
import io
import linecache
import sys
import traceback
from importlib.util import decode_source
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from dre_bench.protocol import InputError

_LOADED: dict[str, tuple[str, bytes]] = {}  # module name -> file name and content


def load_file(path: Path) -> ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        return _load(str(path), source)
    except (Exception, SystemExit) as error:
        raise import_failure(str(path), error) from None


def import_failure(name: str, error: BaseException) -> InputError:
    """Show the plug-in's own frames, without ours."""
    trace = traceback.TracebackException.from_exception(error)
    ours = (str(Path(__file__).parent), "<frozen importlib")
    trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(ours)]
    return InputError(f"{name} failed to import:\n{''.join(trace.format()).rstrip()}")


def is_drop_in(module: str) -> bool:
    """The name of such a module holds the digest of its source."""
    return module in _LOADED


def pack(value: object) -> bytes:
    """Pickle for a worker. This is transport only: nothing pickled is ever stored."""
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and is_drop_in(value.__module__) and "<" not in value.__qualname__:
            return _member, (*_LOADED[value.__module__], value.__qualname__)
        return super().reducer_override(value)


def _member(filename: str, source: bytes, qualified_name: str) -> Any:
    member: Any = _load(filename, source)
    for part in qualified_name.split("."):
        member = getattr(member, part)
    return member


def _load(filename: str, source: bytes) -> ModuleType:
    name = f"dre_bench_plugin_{hashlib.sha256(source).hexdigest()[:20]}"
    if name not in _LOADED:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = filename
        linecache.cache[filename] = (len(source), None, decode_source(source).splitlines(True), filename)
        exec(compile(source, filename, "exec", dont_inherit=True), vars(module))
        _LOADED[name] = filename, source
    return sys.modules[name]
