"""The variables that a user's code reads. A script can set them without changing any file, so they count in a key."""

import dis
import inspect
import io
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cached_property
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from dre_bench.plugins.digests import hash_of, lambdas_on_line
from dre_bench.plugins.sources import drop_in_source, is_found_by_name, pack
from dre_bench.plugins.user_code import is_users_module

Code = type | FunctionType
Place = tuple[str, str]  # a module or class, and a name in it
_applied: dict[Place, str] = {}  # the fingerprint of the value that this process last gave to each variable


class Variable(NamedTuple):
    """A value that the user's code reads, with where it is held."""

    reader: Code
    owner: Any  # the module or class that holds it, where a worker could find that by name
    name: str
    value: Any
    fingerprint: str


def reach(value: Any) -> tuple[list[Code], list[Variable]]:
    """Return the user's code that a value holds or calls, and the globals, class attributes and defaults it reads."""
    met: list[Code] = []
    _fingerprint(value, met)
    code: list[Code] = []
    variables = []
    while met:
        if (reader := met.pop()) not in code:
            code.append(reader)
            for owner, name, held in _of_class(reader, met) if isinstance(reader, type) else _of_function(reader, met):
                variables.append(Variable(reader, owner, name, held, _fingerprint(held, met)))
    return code, variables


def pack_with_variables(value: Any) -> bytes:
    """Pickle for a worker, which imports the user's modules afresh and so would lack what a script has set in them."""
    settings = []
    for _, owner, name, held, fingerprint in reach(value)[1]:
        module = owner.__module__ if isinstance(owner, type) else getattr(owner, "__name__", "__main__")
        if module != "__main__" and not drop_in_source(module):  # those two travel whole
            with suppress(Exception):  # a lock or a connection cannot travel, and the import makes one anyway
                place = f"{module}.{getattr(owner, '__qualname__', '')}", name
                settings.append((pack((owner, held)), place, fingerprint))
                _applied[place] = fingerprint
    return pack(_WithSettings(settings, value))


class _WithSettings(NamedTuple):
    settings: list[tuple[bytes, Place, str]]
    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _apply, tuple(self)


def _apply(settings: list[tuple[bytes, Place, str]], value: Any) -> Any:
    for packed, place, fingerprint in settings:
        if _applied.get(place) != fingerprint:  # once only, or a cache would be emptied before every task
            _applied[place] = fingerprint
            owner, held = pickle.loads(packed)
            if _fingerprint(getattr(owner, place[1], None), []) != fingerprint:
                setattr(owner, place[1], held)
    return value


def _of_class(cls: type, met: list[Code]) -> Iterator[tuple[Any, str, Any]]:
    """Yield the owner, name and value of each class attribute, and add the methods and bases to ``met``."""
    met += filter(_is_users, cls.__bases__)
    for name, member in vars(cls).items():
        if isinstance(member, FunctionType | staticmethod | classmethod | property | cached_property):
            met += filter(_is_users, (getattr(member, link, member) for link in ("__func__", "fget", "func")))
        elif not (_is_bookkeeping(cls, name) or inspect.isdatadescriptor(member)):
            yield cls if is_found_by_name(cls) else None, name, member


def _is_bookkeeping(cls: type, name: str) -> bool:
    """Whether an attribute changes no fit. Python's own also differ between its versions."""
    return name.startswith("_" if issubclass(cls, Enum) else ("__", "_abc_")) or name in ("search_space", "cites")


def _of_function(function: FunctionType, met: list[Code]) -> Iterator[tuple[Any, str, Any]]:
    """Yield the owner, name and value of each variable that a function reads, in its module or another."""
    with suppress(ValueError):  # a cell that is still empty
        met += filter(_is_users, [cell.cell_contents for cell in function.__closure__ or ()])
    if function.__module__ in sys.modules and "__file__" not in function.__globals__:  # a notebook's
        yield None, "code", _bytecode(function.__code__)
    if function.__defaults__ or function.__kwdefaults__:
        yield None, "defaults", (function.__defaults__, function.__kwdefaults__)
    steps, scope = list(_instructions(function.__code__)), function.__globals__

    def names(*operations: str) -> list[str]:
        return sorted({x.argval for x in steps if x.opname in operations and not x.argval.startswith("__")})

    used = {name: scope[name] for name in names("LOAD_GLOBAL", "LOAD_NAME") if name in scope}
    yield from ((sys.modules.get(scope.get("__name__", "")), *item) for item in used.items())
    modules = [*used.values(), *map(sys.modules.get, names("IMPORT_NAME"))]
    for module in modules:  # which grows by submodules
        if isinstance(module, ModuleType) and is_users_module(module.__name__):
            for name in filter(vars(module).__contains__, names("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")):
                yield module, name, (held := vars(module)[name])
                modules += [held] * all(held is not known for known in modules)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        yield from _instructions(inner) if isinstance(inner, CodeType) else ()


def _bytecode(code: CodeType) -> list[Any]:
    constants = [_bytecode(x) if isinstance(x, CodeType) else x for x in code.co_consts]
    return [code.co_code, code.co_names, constants]


def _distinctions(function: FunctionType) -> list[Any]:
    """Return what tells a lambda or a closure from others of its name: its body, and the values that it encloses."""
    code, enclosed = function.__code__, [cell.cell_contents for cell in function.__closure__ or ()]
    if code.co_name != "<lambda>":
        return enclosed
    # Bytecode differs between versions of Python, so it is used only if the source leaves a doubt.
    written = lambdas_on_line(code.co_filename, code.co_firstlineno)
    return [written if len(written) == 1 else _bytecode(code), *enclosed]


def _is_users(code: Any) -> TypeGuard[Code]:
    if isinstance(code, FunctionType):
        return is_users_module(code.__globals__.get("__name__", "__main__"))
    return isinstance(code, type) and is_users_module(code.__module__)


class _Fingerprinter(pickle.Pickler):
    """Pickles a value to the same bytes in every process, and adds the user's code that it holds to ``met``."""

    met: list[Code]
    opened: list[FunctionType]  # a closure may enclose itself

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            self.met += filter(_is_users, [value, getattr(value, "__wrapped__", None)])
            name = f"{'' if _is_users(value) else str(value.__module__).partition('.')[0]} {value.__qualname__}"
            if not _is_users(value) or isinstance(value, type) or is_found_by_name(value) or value in self.opened:
                return name
            self.opened.append(value)
            return [name, *_distinctions(value)]
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, PurePath):  # whose pickle differs between versions of Python
            return value.as_posix()
        if isinstance(value, set | frozenset):
            return sorted(_fingerprint(item, self.met) for item in value)
        if value is np.random.mtrand._rand:  # every scipy.stats distribution holds it
            return "the global generator"
        if type(value).__name__ == "_lru_cache_wrapper":
            return [value.__wrapped__]
        # A tensor's pickle holds its address.
        return [value.tolist()] if hasattr(type(value), "data_ptr") else None


def _fingerprint(value: Any, met: list[Code]) -> str:
    pickler = _Fingerprinter(stream := io.BytesIO(), protocol=5)
    pickler.met, pickler.opened = met, []
    try:
        pickler.dump(value)
    except Exception:  # a lock, an open file or the like, which is no setting
        return type(value).__name__
    return hash_of(stream.getvalue())
