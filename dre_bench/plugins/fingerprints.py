"""Hashing any value by its pickle, to the same hash in every process."""

import io
import pickle
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeGuard

import numpy as np

from dre_bench.plugins.digests import hash_of
from dre_bench.plugins.outline import lambdas_on_line
from dre_bench.plugins.sources import MODULE_NAME, ForWorkers, is_found_by_name
from dre_bench.plugins.user_code import is_users_module

Code = type | FunctionType


def is_users(code: Any) -> TypeGuard[Code]:
    """Whether a value is one of the user's own classes or functions."""
    if isinstance(code, FunctionType):
        return is_users_module(code.__globals__.get("__name__", "__main__"))
    return isinstance(code, type) and is_users_module(code.__module__)


def fingerprint(value: Any, met: list[Code] | None = None) -> str:
    """Hash a value, in which code counts by its name alone. The user's code that it holds is added to ``met``."""
    stream = io.BytesIO()
    try:
        _NamingCode(stream, [] if met is None else met).dump(value)
    except Exception:  # a lock, an open file or the like, which is no setting
        return type(value).__name__
    # A drop-in's name changes with its comments, and a logger or any other value may hold that name.
    return hash_of(MODULE_NAME.sub(b"", stream.getvalue()))


def exact_fingerprint(value: Any) -> str:
    """Hash a value as it travels to a worker, with the exact source of any drop-in that it needs."""
    stream = io.BytesIO()
    _SortingSets(stream).dump(value)
    return hash_of(stream.getvalue())


def bytecode(code: CodeType) -> list[Any]:
    """Describe compiled code without its file and line numbers."""
    constants = [bytecode(x) if isinstance(x, CodeType) else x for x in code.co_consts]
    return [code.co_code, code.co_names, constants]


class _SortingSets(ForWorkers):
    def persistent_id(self, value: Any) -> Any:
        # The order of a set of strings differs from process to process.
        return sorted(map(exact_fingerprint, value)) if isinstance(value, set | frozenset) else None


class _NamingCode(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, met: list[Code]) -> None:
        super().__init__(stream, protocol=5)
        self._met = met
        self._opened: list[FunctionType] = []  # a closure may enclose itself

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            return self._describe_code(value)
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, PurePath):  # whose pickle differs between versions of Python
            return value.as_posix()
        if isinstance(value, set | frozenset):
            return sorted(fingerprint(item, self._met) for item in value)
        if value is np.random.mtrand._rand:  # every scipy.stats distribution holds it
            return "the global generator"
        if type(value).__name__ == "_lru_cache_wrapper":
            return [value.__wrapped__]
        if hasattr(type(value), "data_ptr"):  # a tensor, whose pickle holds its address
            return [value.tolist()]
        return None

    def _describe_code(self, code: Code) -> Any:
        self._met += filter(is_users, [code, getattr(code, "__wrapped__", None)])
        is_own = is_users(code)
        package = "" if is_own else str(code.__module__).partition(".")[0]
        name = f"{package} {code.__qualname__}"
        if not is_own or isinstance(code, type) or is_found_by_name(code) or code in self._opened:
            return name
        self._opened.append(code)
        return [name, *_distinctions(code)]


def _distinctions(function: FunctionType) -> list[Any]:
    """Return what tells a lambda or a closure from others of its name: its body, and the values that it encloses."""
    code = function.__code__
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    if code.co_name != "<lambda>":
        return enclosed
    # Bytecode differs between versions of Python, so it is used only if the source leaves a doubt.
    written = lambdas_on_line(code.co_filename, code.co_firstlineno)
    return [written if len(written) == 1 else bytecode(code), *enclosed]
